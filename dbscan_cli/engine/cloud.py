"""The points to cluster, and everything that decides whether two of them are neighbours."""

from dataclasses import InitVar, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints, Numbers
from dbscan_cli.engine.metrics import (
    EARTH_RADIUS,
    LARGEST_COORDINATE,
    Metric,
    tie_slack,
    to_unit_vectors,
    vector_lengths,
)
from dbscan_cli.threads import cached_property, in_parallel, slices

WEIGHT_TOLERANCE = 1e-9


class Radius(NamedTuple):
    """eps, converted to the searched space. `metrics.py` defines length and reduced distance."""

    length: float  # includes the slack
    slack: float  # the rounding tolerance, which makes a point exactly eps away a neighbour
    reduced: float  # `length` as a reduced distance: squared under the L2 norm


class AxisLimit(NamedTuple):
    """A constraint on neighbours: their `values` differ by at most `max_difference`. Used for groups and time."""

    values: Floats
    max_difference: float


@dataclass(frozen=True, eq=False)
class Cloud:
    """A point cloud: coordinates, a metric, and optional weights, groups and times.

    Invalid values raise ValueError. The arrays may be strided or read-only, and are never modified.
    """

    coords: Floats  # one row per point; latitude and longitude in degrees for haversine; bits may be uint8
    metric: Metric = Metric.EUCLIDEAN
    weights: Floats | None = None
    groups: Ints | None = None  # numbered from 0
    times: Numbers | None = None  # int64 or float64
    time_eps: float = 0  # in the units of `times`; includes the rounding tolerance if those are floats
    known_magnitude: float | None = None  # overrides `magnitude`, for scaled points or part of a larger table
    known_extent: InitVar[float | None] = None  # `largest_magnitude(coords)`, to save a scan; `replace` drops it
    sphere_radius: float = EARTH_RADIUS  # sets the unit of haversine distances
    _largest: float = field(init=False, repr=False)

    def __post_init__(self, known_extent: float | None) -> None:
        if self.coords.ndim != 2 or not self.coords.shape[1]:
            raise ValueError(f"Points need one row each and at least one column, not the shape {self.coords.shape}.")
        if self.metric is Metric.HAVERSINE and self.coords.shape[1] != 2:
            raise ValueError("Haversine needs two columns: latitude and longitude.")
        if self.metric is Metric.COSINE:
            # The vector lengths are needed later anyway, and reveal NaN or infinity without another pass.
            largest = self._lengths.max(initial=0) / (2 * self.dims)
        else:
            largest = largest_magnitude(self.coords) if known_extent is None else known_extent
        if not largest <= LARGEST_COORDINATE:
            raise ValueError(f"Coordinates must not be NaN, infinity or beyond ±{LARGEST_COORDINATE:g}.")
        if self.metric is Metric.COSINE and not self._lengths.all():
            raise ValueError("A vector of zeros has no direction, so it has no cosine distance.")
        object.__setattr__(self, "_largest", float(largest))
        self._check_row_values()

    def _check_row_values(self) -> None:
        """Checks the weights, groups and times, and widens their types to those that the searches take."""
        for name, values in (("weights", self.weights), ("groups", self.groups), ("times", self.times)):
            if values is not None and values.shape != (len(self),):
                raise ValueError(f"There are {len(self)} points, but the {name} have the shape {values.shape}.")
        if self.weights is not None:
            object.__setattr__(self, "weights", self.weights.astype(np.float64, copy=False))
            if not (self.weights.min(initial=0) >= 0 and self.weights.max(initial=0) < np.inf):
                raise ValueError("Weights must not be negative, NaN or infinity.")
        if self.times is not None:
            is_float = self.times.dtype.kind == "f"
            object.__setattr__(self, "times", self.times.astype(np.float64 if is_float else np.int64, copy=False))
            if is_float and not np.isfinite(self.times).all():
                raise ValueError("Times must not be NaN or infinity.")

    def __len__(self) -> int:
        return len(self.coords)

    @property
    def dims(self) -> int:
        """The number of axes in the space that is searched."""
        return 3 if self.metric is Metric.HAVERSINE else self.coords.shape[1]

    @property
    def extent(self) -> float:
        """The largest absolute coordinate in the searched space."""
        return 1.0 if self.metric.is_angular else self._largest

    @property
    def magnitude(self) -> float:
        """The largest absolute coordinate in the original input, which determines the rounding tolerance."""
        return self.extent if self.known_magnitude is None or self.metric.is_angular else self.known_magnitude

    @cached_property
    def _lengths(self) -> Floats:
        return vector_lengths(self.coords)

    def positions(self, rows: Ints | slice) -> Floats:
        """Returns the rows' float64 coordinates in the searched space. Not cached, so wide data is held only once."""
        if self.metric is Metric.HAVERSINE:
            return to_unit_vectors(self.coords[rows])
        if self.metric is Metric.COSINE:
            return self.coords[rows] / self._lengths[rows, None]
        return self.coords[rows].astype(np.float64, copy=False)

    def chunks(self, length: int | None = None) -> list[slice]:
        """Returns slices of rows whose positions fit in the CPU cache."""
        return slices(len(self) if length is None else length, max(1, 2**17 // self.dims))

    def reduced_distances_between(self, first: Ints, second: Ints) -> Floats:
        """Returns the exact reduced distance of each pair of rows."""
        result = np.empty(len(first))
        for chunk in self.chunks(len(first)):
            result[chunk] = self.metric.reduced_between(self.positions(first[chunk]), self.positions(second[chunk]))
        return result

    def to_length(self, distance: Any) -> Any:
        """Converts a distance in the units of eps to a length in the searched space."""
        if self.metric is Metric.HAMMING:
            return distance * self.dims
        return self.metric.to_length(distance, self.sphere_radius)

    def from_length(self, length: Any) -> Any:
        """Converts a length in the searched space to a distance in the units of eps."""
        if self.metric is Metric.HAMMING:
            return length / self.dims
        return self.metric.from_length(length, self.sphere_radius)

    def from_reduced(self, reduced: Any) -> Any:
        """Converts a reduced distance to a distance in the units of eps."""
        return self.from_length(self.metric.reduced_to_length(reduced))

    def slack(self, length: Any) -> Any:
        """Returns the rounding tolerance at this length. Lengths that differ by less are tied."""
        return tie_slack(length, self.dims, self.magnitude)

    def radius(self, eps: float) -> Radius:
        """Converts eps, in the metric's units, to a radius in the searched space."""
        length = float(self.to_length(eps))
        slack = float(self.slack(length))
        length += slack
        return Radius(length, slack, self.metric.length_to_reduced(length))

    def min_weight(self, count: Any) -> Any:
        """Returns the smallest sum of weights that counts as reaching `count`, allowing for rounding."""
        return count * (1.0 if self.weights is None else 1 - WEIGHT_TOLERANCE)

    @cached_property
    def axis_limits(self) -> list[AxisLimit]:
        """The constraints on neighbours from groups and from time, in that order."""
        axis_limits = [] if self.groups is None else [AxisLimit(self.groups.astype(np.float64), 0.0)]
        if self.times is not None and self.times.dtype.kind == "f":
            axis_limits.append(AxisLimit(self.times, float(self.time_eps)))
        elif self.times is not None:
            axis_limits.append(_integer_time_limit(self.times, int(self.time_eps)))
        return axis_limits

    def in_coordinate_order(self, rows: Ints) -> Ints:
        """Returns the order that sorts `rows` by their coordinates, column by column, and then by time."""
        first = self.coords[rows, 0]
        order = np.argsort(first)
        if (np.diff(first[order]) != 0).all():
            return order
        keys = list(self.coords[rows].T)
        if self.times is not None:
            keys.append(self.times[rows])
        return np.lexsort(keys[::-1])

    def followed_by(self, other: "Cloud") -> "Cloud":
        """Concatenates two clouds. The result has no weights, and keeps this cloud's tolerance and time window."""

        def joined(first: Any, second: Any) -> Any:
            return None if first is None or second is None else np.concatenate([first, second])

        return replace(
            self,
            coords=joined(self.coords, other.coords),
            weights=None,
            groups=joined(self.groups, other.groups),
            times=joined(self.times, other.times),
            known_magnitude=self.magnitude,
        )

    def take(self, rows: Ints, coords: Floats | None = None) -> "Cloud":
        """Returns a cloud of these rows with the same rounding tolerance, optionally with other coordinates."""

        def part(values: Any) -> Any:
            return None if values is None else values[rows]

        return replace(
            self,
            coords=self.coords[rows] if coords is None else coords,
            weights=part(self.weights),
            groups=part(self.groups),
            times=part(self.times),
            known_magnitude=self.magnitude,
        )


def largest_magnitude(coords: Floats) -> float:
    """Returns the largest absolute value, or NaN if any value is NaN."""

    def largest_in(part: slice) -> float:
        return np.maximum(float(coords[part].max()), -float(coords[part].min()))

    parts = slices(len(coords), max(1, 2**20 // coords.shape[1]))
    return float(np.max([0, *in_parallel(largest_in, parts)]))


def _integer_time_limit(times: Ints, width: int) -> AxisLimit:
    """Returns a limit on integer times that is exact in float64, even for nanoseconds over many years."""
    offsets = times.view(np.uint64) - (times.min(keepdims=True) if len(times) else times).view(np.uint64)
    span = int(offsets.max(initial=0))
    if span < 2**53 or width >= span:
        return AxisLimit(offsets.astype(np.float64), float(min(width, span)))
    # Whether two times are within `width` depends only on whether their quotients by it are equal or
    # adjacent, and on the order of their remainders. Ranks keep both, and are small.
    quotients, remainders = np.divmod(offsets, np.uint64(max(width, 1)))
    windows, window = np.unique(quotients, return_inverse=True)
    phases, phase = np.unique(remainders, return_inverse=True)
    steps = np.minimum(np.diff(windows, prepend=windows[:1]), 2).astype(np.float64)
    return AxisLimit(np.cumsum(steps)[window] * len(phases) + phase, float(len(phases) if width else 0))
