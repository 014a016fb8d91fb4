"""Feature scaling, with rows weighted by --weight."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.errors import UsageError, quoted

_DIVISOR = r"(?a)(.+?)=\s*\+?((?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*(?:,|$)"


class Scale(StrEnum):
    NONE = "none"
    STANDARD = "standard"
    MINMAX = "minmax"
    ROBUST = "robust"
    LOG = "log"
    DIVIDE = "divide"  # asked for as COL=N


class Divisors(NamedTuple):
    """The columns and numbers of --scale COL=N."""

    columns: list[str]
    numbers: list[float]


def parse_scale(entries: Sequence[str]) -> Scale | Divisors:
    """Reads the values of --scale: one method, or any number of COL=N."""
    text = ",".join(dict.fromkeys(entries))
    methods = [method for method in Scale if method is not Scale.DIVIDE]
    if not entries or text.lower() in methods:
        return Scale(text.lower() or Scale.NONE)
    pairs = re.findall(_DIVISOR, text)
    if not pairs or re.sub(_DIVISOR, "", text) or not all(0 < float(number) < np.inf for _, number in pairs):
        raise UsageError(
            f"--scale takes one of {', '.join(methods)}, or numbers above 0 to divide columns by, "
            f"as in z=130,t=60. It cannot be {quoted(text)}."
        )
    return Divisors([column for column, _ in pairs], [float(number) for _, number in pairs])


def _signed_log(values: Floats) -> Floats:
    return np.copysign(np.log1p(np.abs(values), dtype=np.float64), values)


class Scaling(NamedTuple):
    method: Scale
    centre: Floats
    spread: Floats

    def apply(self, coords: Floats) -> Floats:
        if self.method is Scale.LOG:
            coords = _signed_log(coords)
        with np.errstate(over="ignore"):
            scaled = coords - self.centre
            return np.divide(scaled, self.spread, out=scaled)

    def undo(self, scaled: Floats) -> Floats:
        values = scaled * self.spread + self.centre
        if self.method is Scale.LOG:
            return np.copysign(np.expm1(np.abs(values)), values)
        return values


class Moments(NamedTuple):
    """The total weight, mean, standard deviation and range of some rows. `plus` merges those of two chunks."""

    weight: float
    mean: Floats
    deviation: Floats
    low: Floats
    high: Floats

    @staticmethod
    def of(coords: Floats, weights: Floats | None) -> "Moments":
        low, high = coords.min(axis=0).astype(float), coords.max(axis=0).astype(float)
        weight = len(coords) if weights is None else float(weights.sum())
        shares = None if weights is None or not weight else weights / weight
        offsets = coords - low
        mean = np.average(offsets, axis=0, weights=shares)
        offsets -= mean
        # Divided first, so that the squares neither overflow nor underflow.
        offsets /= np.where(high > low, high - low, 1)
        deviation = np.sqrt(np.average(np.square(offsets, out=offsets), axis=0, weights=shares)) * (high - low)
        return Moments(weight, low + mean, deviation, low, high)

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


def _scaling(method: Scale, centre: Floats, spread: Floats) -> Scaling:
    return Scaling(method, centre, np.where(spread > 0, spread, 1.0))


def fit_scaling(method: Scale, coords: Floats, weights: Floats | None) -> tuple[Scaling, float]:
    """Returns the scaling, and the magnitude that sets the tie tolerance."""
    if not len(coords):
        return Scaling(method, np.zeros(coords.shape[1]), np.ones(coords.shape[1])), 0.0
    moments = Moments.of(_signed_log(coords) if method is Scale.LOG else coords, weights)
    if method is Scale.ROBUST:
        lower, median, upper = np.array([_quartiles(column.astype(float), weights) for column in coords.T]).T
        # A column that is mostly one value has no interquartile range, but must still lose its units.
        scaling = _scaling(method, median, np.where(upper > lower, upper - lower, moments.deviation))
    else:
        scaling = moments.scaling(method)
    return scaling, moments.magnitude(scaling)


def _quartiles(values: Floats, weights: Floats | None) -> Floats:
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
