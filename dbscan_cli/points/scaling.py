"""Feature scaling, with rows weighted by --weight, and the one-hot encoding of categories."""

import re
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.metrics import L1, L2, L_INF
from dbscan_cli.errors import UsageError, quoted
from dbscan_cli.threads import in_parallel, slices


class Scale(StrEnum):
    AUTO = "auto"  # standard, but a column of two values is put 2 apart. The plan decides whether to apply it
    NONE = "none"
    STANDARD = "standard"
    MINMAX = "minmax"
    ROBUST = "robust"
    LOG = "log"
    DIVIDE = "divide"  # asked for as COL=N


Rule = Scale | float  # a method, or a divisor

STANDARDISING = (Scale.AUTO, Scale.STANDARD, Scale.LOG)  # the methods whose unit is the standard deviation
_METHODS = [method for method in Scale if method is not Scale.DIVIDE]
_RULE = re.compile(
    rf"\s*(?:({'|'.join(_METHODS)})|(.+?)=\s*({'|'.join(_METHODS)}|\+?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?))\s*(?:,|$)",
    re.ASCII | re.IGNORECASE,
)
_BLOCK_VALUES = 2**18
_ONE_HOT = {L2: 0.5**0.5, L1: 0.5, L_INF: 1.0}  # the height that puts two one-hot vectors 1 apart under each norm


class ScaleRules(NamedTuple):
    """The value of --scale: a method for all columns, and other rules for those that it names."""

    method: Scale = Scale.NONE
    by_column: Sequence[tuple[str, Rule]] = ()

    @property
    def changes_columns(self) -> bool:
        return self.method is not Scale.NONE or bool(self.by_column)

    @property
    def needs_fitting(self) -> bool:
        return any(map(is_fitted, [self.method, *(rule for _, rule in self.by_column)]))

    def __str__(self) -> str:
        return ",".join([self.method, *(f"{name}={rule}" for name, rule in self.by_column)])


NO_SCALING = ScaleRules()


def is_fitted(rule: Rule) -> bool:
    """Returns whether a rule depends on the rows, and so removes the column's unit."""
    return isinstance(rule, Scale) and rule not in (Scale.NONE, Scale.DIVIDE)


def parse_scale(entries: Sequence[str]) -> ScaleRules:
    """Reads the values of --scale: at most one method, and any number of COL=METHOD and COL=N."""
    text = ",".join(dict.fromkeys(entries))
    found = _RULE.findall(text)
    methods = {Scale(method.lower()) for method, _, _ in found if method}
    rules = [(name, Scale(rule.lower()) if rule.isalpha() else float(rule)) for _, name, rule in found if name]
    has_bad_divisor = any(isinstance(rule, float) and not 0 < rule < np.inf for _, rule in rules)
    if _RULE.sub("", text) or len(methods) > 1 or has_bad_divisor or any(rule is Scale.AUTO for _, rule in rules):
        raise UsageError(
            f"--scale takes one of {', '.join(_METHODS)}, and for single columns a method or a divisor above 0, "
            f"as in standard,income=log,z=3. It cannot be {quoted(text)}."
        )
    return ScaleRules(methods.pop() if methods else Scale.NONE, tuple(rules))


def _signed_log(values: Floats) -> Floats:
    return np.copysign(np.log1p(np.abs(values), dtype=np.float64), values)


class Scaling(NamedTuple):
    """Converts the coordinates as read, one per column, to the space that is clustered.

    A category is read as a code, and becomes one axis for each of its values.
    """

    method: Scale  # of the columns that are not in `overrides`
    centre: Floats
    spread: Floats
    overrides: Mapping[int, Scale] = {}  # by column
    category_sizes: Mapping[int, int] = {}  # the number of values, by column
    norm: int = L2
    is_automatic: bool = False  # then a printed eps has the unit sd, which asks for this scaling again

    @property
    def methods(self) -> list[Scale]:
        return [self.overrides.get(column, self.method) for column in range(len(self.centre))]

    @property
    def is_fitted(self) -> bool:
        return any(map(is_fitted, self.methods))

    @property
    def starts(self) -> Ints:
        """The first axis of each column in the scaled space, and then the number of axes."""
        return np.cumsum([0, *(max(1, self.category_sizes.get(column, 1)) for column in range(len(self.centre)))])

    def of_columns(self, columns: list[int]) -> "Scaling":
        """Returns the scaling of only these numeric columns."""
        methods = self.methods
        overrides = {place: methods[column] for place, column in enumerate(columns)}
        return Scaling(self.method, self.centre[columns], self.spread[columns], overrides)

    def apply(self, coords: Floats) -> Floats:
        coords = _with_logs(coords, self.methods)
        with np.errstate(over="ignore"):
            if self.category_sizes:
                return self._encoded(coords)
            scaled = coords - self.centre
            return np.divide(scaled, self.spread, out=scaled)

    def _encoded(self, coords: Floats) -> Floats:
        starts = self.starts
        encoded = np.empty((len(coords), starts[-1]), order="F")
        for column, values in enumerate(coords.T):
            axes = encoded[:, starts[column] : starts[column + 1]]
            if column in self.category_sizes:
                vertices = _vertices(axes.shape[1], self.norm) / self.spread[column]
                vertices.T.take(values.astype(np.intp), axis=1, out=axes.T, mode="clip")
            else:
                np.subtract(values[:, None], self.centre[column], out=axes)
                axes /= self.spread[column]
        return encoded

    def undo(self, scaled: Floats) -> Floats:
        """Converts back. A mean of a category's vectors becomes the code of the commonest value."""
        starts = self.starts
        values = scaled[:, starts[:-1]] * self.spread + self.centre
        for column, method in enumerate(self.methods):
            if column in self.category_sizes:
                values[:, column] = scaled[:, starts[column] : starts[column + 1]].argmax(axis=1)
            elif method is Scale.LOG:
                values[:, column] = np.copysign(np.expm1(np.abs(values[:, column])), values[:, column])
        return values


def _vertices(size: int, norm: int) -> Floats:
    """Returns a point for each value of a category, and a last one for unseen values. Any two are 1 apart."""
    height = _ONE_HOT[norm]
    unseen = {L2: (height - ((size + 1) / 2) ** 0.5) / size, L1: -0.5 / size, L_INF: 0.0}[norm]
    return np.vstack([height * np.eye(size), np.full(size, unseen)])


def _with_logs(coords: Floats, methods: Sequence[Scale]) -> Floats:
    columns = [column for column, method in enumerate(methods) if method is Scale.LOG]
    if not columns:
        return coords
    coords = coords.astype(np.float64)
    coords[:, columns] = _signed_log(coords[:, columns])
    return coords


class Moments(NamedTuple):
    """The total weight, mean, standard deviation and range of some rows. `plus` merges those of two chunks."""

    weight: float
    mean: Floats
    deviation: Floats
    low: Floats
    high: Floats

    @staticmethod
    def of(coords: Floats, weights: Floats | None) -> "Moments":
        weight = len(coords) if weights is None else float(np.sort(weights).sum())
        shares = None if weights is None or not weight else weights / weight
        width = max(1, _BLOCK_VALUES // len(coords))
        blocks = in_parallel(lambda part: _moments(coords[:, part], shares), slices(coords.shape[1], width))
        return Moments(weight, *np.hstack(list(blocks)))

    def plus(self, other: "Moments") -> "Moments":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight if weight else 0.5
        within = np.hypot((1 - share) ** 0.5 * self.deviation, share**0.5 * other.deviation)
        deviation = np.hypot(within, (share * (1 - share)) ** 0.5 * gap)
        ends = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Moments(weight, self.mean + share * gap, deviation, *ends)

    def scaling(self, method: Scale | Scaling) -> Scaling:
        """Fits standard or min-max scaling. A scaling that is already fitted is returned unchanged."""
        if isinstance(method, Scaling):
            return method
        if method is Scale.MINMAX:
            return _scaling(method, self.low, self.high - self.low)
        return _scaling(method, self.mean, self.deviation)

    def magnitude(self, scaling: Scaling | None) -> float:
        """Returns the magnitude that sets the tie tolerance. It covers the rounding of the unscaled numbers too."""
        ends = np.array([self.low, self.high])
        if scaling is None:
            return float(np.abs(ends).max())
        scaled = np.abs(ends - scaling.centre) / scaling.spread
        as_written = np.abs(ends / scaling.spread)[:, self.high > self.low]
        return float(max(scaled.max(), as_written.max(initial=0)))


def _moments(coords: Floats, shares: Floats | None) -> Floats:
    """Returns each column's mean, deviation, minimum and maximum. Sums are of sorted terms, so row order is moot."""

    def average(terms: Floats) -> Floats:
        return terms.mean(axis=1) if shares is None else np.sort(terms * shares).sum(axis=1)

    offsets = np.array(coords.T, np.float64, order="C")
    if shares is None:
        offsets.sort()
    low, high = offsets.min(axis=1), offsets.max(axis=1)
    offsets -= low[:, None]
    mean = average(offsets)
    offsets -= mean[:, None]
    # Divided first, so that the squares neither overflow nor underflow.
    offsets /= np.where(high > low, high - low, 1)[:, None]
    deviation = np.sqrt(average(np.square(offsets, out=offsets))) * (high - low)
    return np.array([low + mean, deviation, low, high])


def _scaling(method: Scale, centre: Floats, spread: Floats) -> Scaling:
    return Scaling(method, centre, np.where(spread > 0, spread, 1.0))


def fit_scaling(
    method: Scale, rules: Mapping[int, Rule], coords: Floats, weights: Floats | None
) -> tuple[Scaling, float | None]:
    """Fits a method to all columns but those in `rules`. Also returns the magnitude that sets the tie tolerance."""
    if method is Scale.AUTO:
        scaling, magnitude = fit_scaling(Scale.STANDARD, _flag_divisors(coords) | dict(rules), coords, weights)
        return scaling._replace(is_automatic=True), magnitude
    count = coords.shape[1]
    overrides = {column: Scale(str(rule)) if is_fitted(rule) else Scale.DIVIDE for column, rule in rules.items()}
    scaling = Scaling(method if is_fitted(method) else Scale.DIVIDE, np.zeros(count), np.ones(count), overrides)
    for column, rule in rules.items():
        scaling.spread[column] = rule if isinstance(rule, float) else 1
    if not len(coords) or not scaling.is_fitted:
        return scaling, None
    methods = scaling.methods
    moments = Moments.of(_with_logs(coords, methods), weights)
    for each in filter(is_fitted, set(methods)):
        columns = [column for column in range(count) if methods[column] is each]
        fitted = moments.scaling(each).of_columns(columns)
        if each is Scale.ROBUST:
            lower, median, upper = np.array([quartiles(coords[:, c].astype(float), weights) for c in columns]).T
            # A column that is mostly one value has no interquartile range, but must still lose its units.
            fitted = _scaling(each, median, np.where(upper > lower, upper - lower, fitted.spread))
        scaling.centre[columns], scaling.spread[columns] = fitted.centre, fitted.spread
    return scaling, moments.magnitude(scaling)


def _flag_divisors(coords: Floats) -> dict[int, Rule]:
    """Returns the divisors that put each column of two values 2 apart. Standardised, a rare value would be far off."""
    divisors: dict[int, Rule] = {}
    head = np.sort(coords[:64], axis=0)
    for column in np.flatnonzero(np.count_nonzero(np.diff(head, axis=0), axis=0) <= 1).tolist():
        values = coords[:, column]
        low, high = float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))
        if low < high and np.all((values == low) | (values == high)):
            divisors[column] = (high - low) / 2
    return divisors


def quartiles(values: Floats, weights: Floats | None) -> Floats:
    """Returns the three quartiles, interpolated as if each row were repeated by its weight."""
    shares = np.array([0.25, 0.5, 0.75])
    if weights is None or not weights.any():
        return np.quantile(values, shares)
    order = np.argsort(values)
    # Weights are rescaled to a mean of at least 1, or fractions that sum to 1 would count as a single row.
    reached = np.cumsum(weights[order]) * max(1, np.count_nonzero(weights) / weights.sum())
    places = shares * (reached[-1] - 1)
    below, above = (
        values[order.take(np.searchsorted(reached, np.floor(places) + step, "right"), mode="clip")] for step in (0, 1)
    )
    return below + (above - below) * (places % 1)
