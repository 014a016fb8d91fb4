"""Puts columns on one scale. A row counts by its weight."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats


class Scale(StrEnum):
    NONE = "none"
    STANDARD = "standard"
    MINMAX = "minmax"
    ROBUST = "robust"


class Scaling(NamedTuple):
    method: Scale
    centre: Floats
    spread: Floats

    def apply(self, coords: Floats) -> Floats:
        with np.errstate(over="ignore"):
            scaled = coords - self.centre
            return np.divide(scaled, self.spread, out=scaled)

    def undo(self, scaled: Floats) -> Floats:
        return scaled * self.spread + self.centre


class Moments(NamedTuple):
    """Of some rows. Those of a table's parts add up to the whole's."""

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
        # Divided first, so that the squares neither overflow nor vanish.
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

    def scaling(self, method: Scale) -> Scaling:
        if method is Scale.MINMAX:
            return _scaling(method, self.low, self.high - self.low)
        return _scaling(method, self.mean, self.deviation)

    def magnitude(self, scaling: Scaling | None) -> float:
        """Rounding happened to the numbers as written, so the slack follows their size as well."""
        ends = np.array([self.low, self.high])
        if scaling is None:
            return float(np.abs(ends).max())
        return float(
            max(
                np.abs(scaling.apply(ends)).max(), np.abs(ends / scaling.spread)[:, self.high > self.low].max(initial=0)
            )
        )


def _scaling(method: Scale, centre: Floats, spread: Floats) -> Scaling:
    return Scaling(method, centre, np.where(spread > 0, spread, 1.0))


def fit_scaling(method: Scale, coords: Floats, weights: Floats | None) -> tuple[Scaling, float]:
    """The scaling, and the magnitude that sets the slack for ties."""
    if not len(coords):
        return Scaling(method, np.zeros(coords.shape[1]), np.ones(coords.shape[1])), 0.0
    moments = Moments.of(coords, weights)
    if method is Scale.ROBUST:
        lower, median, upper = np.array([_quartiles(column.astype(float), weights) for column in coords.T]).T
        scaling = _scaling(method, median, upper - lower)
    else:
        scaling = moments.scaling(method)
    return scaling, moments.magnitude(scaling)


def _quartiles(values: Floats, weights: Floats | None) -> Floats:
    """Interpolated, as if each row were repeated by its weight."""
    shares = np.array([0.25, 0.5, 0.75])
    if weights is None or not weights.any():
        return np.quantile(values, shares)
    order = np.argsort(values)
    # Weights that are shares of one are stretched, or all the rows would make up a single repeat.
    reached = np.cumsum(weights[order]) * max(1, np.count_nonzero(weights) / weights.sum())
    places = shares * (reached[-1] - 1)
    below, above = (
        values[order.take(np.searchsorted(reached, np.floor(places) + step, "right"), mode="clip")] for step in (0, 1)
    )
    return below + (above - below) * (places % 1)
