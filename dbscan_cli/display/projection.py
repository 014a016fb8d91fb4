"""Projects points onto two dimensions, for every kind of plot."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.metrics import Metric, to_degrees
from dbscan_cli.errors import shortened
from dbscan_cli.points.names import PLANAR_AXES, axis_name
from dbscan_cli.points.points import Points
from dbscan_cli.threads import cached_property, in_parallel

_TAIL = 0.01  # the share of the rows, at each end of an axis, that may be outliers
_REACH = 2  # an outlier lies beyond the other rows by this many times their range
_MAX_ELONGATION = 8  # a frame with a more extreme ratio of sides is not drawn to scale
_SAMPLE = 2**21  # coordinates that the principal components are fitted on


class Viewport(NamedTuple):
    """The part of the plane that a plot shows."""

    left: float
    right: float
    bottom: float
    top: float

    def contains(self, x: Floats, y: Floats) -> Flags:
        return (x >= self.left) & (x <= self.right) & (y >= self.bottom) & (y <= self.top)

    def cells(self, x: Floats, y: Floats, columns: int, rows: int) -> Ints:
        """Returns each point's cell in a grid over the viewport, numbered row by row from the top left."""
        down = rows - 1 - bins(y, rows, self.bottom, self.top)
        return down * columns + bins(x, columns, self.left, self.right)

    def padded(self, share: float = 0.04) -> "Viewport":
        return Viewport(*padded(self.left, self.right, share), *padded(self.bottom, self.top, share))


class Projection:
    """The plot coordinates of the points: two of their columns, or else their first two principal components."""

    def __init__(self, points: Points) -> None:
        self.points = points
        names = [shortened(name, 40) for name in points.axis_names]
        self.is_map = points.selection.geographic
        self.z: Floats | None = None  # the height, in a view from above
        self._columns = [1, 0] if self.is_map else _spatial_order(points.axis_names)
        self._components: _PrincipalComponents | None = None
        self._wraps_longitude = False
        if self._columns is None and len(names) > 2 and len(points.cloud):
            components = self._components = _PrincipalComponents.of(points)
            self.names = [
                f"principal component {number} ({share:.0%} of variance)"
                for number, share in enumerate(components.shares, 1)
            ]
            parts = in_parallel(lambda part: components.project(points.cloud.positions(part)), points.cloud.chunks())
            self.x, self.y = np.concatenate(list(parts)).T
        elif len(names) == 1:
            self.names = [names[0], "row"]
            self.x, self.y = points.unscaled[:, 0], points.rows_of(np.arange(len(points.cloud))) + 1.0
        else:
            self._columns = self._columns or [0, 1]
            self.names = [names[column] for column in self._columns]
            self.x, self.y = (points.unscaled[:, column] for column in self._columns[:2])
            if len(self._columns) == 3:
                self.z = points.unscaled[:, self._columns[2]]
            if self.is_map and len(self.x):
                # Points on both sides of the antimeridian are drawn together, if that makes the map much narrower.
                self._wraps_longitude = bool(np.ptp(self.x % 360) < np.ptp(self.x) / 2)
                self.x = self._longitudes(self.x)

    @property
    def is_principal(self) -> bool:
        return self._components is not None

    @property
    def is_first_two_axes(self) -> bool:
        """Returns whether the plot shows the first two coordinates, in which outlines are computed."""
        return self.is_map or (self._columns is not None and self._columns[:2] == [0, 1])

    @cached_property
    def frame(self) -> Viewport:
        """Returns the bounding box of the points, ignoring extreme outliers."""
        if not len(self.x):
            return Viewport(0, 1, 0, 1)
        near = is_inlier(self.x) & is_inlier(self.y)
        x, y = (self.x, self.y) if near.all() or not near.any() else (self.x[near], self.y[near])
        return Viewport(float(x.min()), float(x.max()), float(y.min()), float(y.max()))

    @cached_property
    def inside(self) -> Flags:
        return self.frame.contains(self.x, self.y)

    @property
    def outside(self) -> int:
        """Returns the number of rows outside the frame."""
        return len(self.x) - int(np.count_nonzero(self.inside))

    @property
    def aspect(self) -> float | None:
        """Returns the drawn length of a unit of y relative to a unit of x, or None if the plot is not to scale."""
        points, (left, right, bottom, top) = self.points, self.frame
        is_plane = self.is_principal or self.z is not None or points.scaling is None
        if not len(self.x) or points.unscaled.shape[1] == 1 or not is_plane:
            return None
        aspect = 1.0
        if points.cloud.metric is Metric.HAVERSINE:
            aspect = 1 / max(float(np.cos(np.radians((bottom + top) / 2))), 0.1)
        if (right - left) / _MAX_ELONGATION < (top - bottom) * aspect < (right - left) * _MAX_ELONGATION:
            return aspect
        return None

    @property
    def shape(self) -> float | None:
        """Returns the frame's height over its width when it is drawn to scale, or None if it has no scale."""
        aspect, (left, right, bottom, top) = self.aspect, self.frame
        return None if aspect is None else aspect * (top - bottom) / (right - left)

    def of_centres(self, centres: Floats) -> tuple[Floats, Floats]:
        """Converts cluster centres from the scaled space that was clustered to plot coordinates."""
        if self._components is not None:
            return tuple(self._components.project(centres).T)
        if self.points.cloud.metric is Metric.HAVERSINE:
            centres = to_degrees(centres)
        if self.points.scaling is not None:
            centres = self.points.scaling.undo(centres)
        if self._columns is None:
            return centres[:, 0], np.full(len(centres), self.y.mean())
        return self._longitudes(centres[:, self._columns[0]]), centres[:, self._columns[1]]

    def _longitudes(self, x: Floats) -> Floats:
        return x % 360 if self._wraps_longitude else x


def _spatial_order(names: list[str]) -> list[int] | None:
    """Returns the positions of x, y and z, if those are the three columns."""
    if len(names) != len(PLANAR_AXES):
        return None
    axes = [found.axis for found in map(axis_name, names) if found is not None]
    return [axes.index(axis) for axis in PLANAR_AXES] if set(axes) == set(PLANAR_AXES) else None


class _PrincipalComponents(NamedTuple):
    origin: Floats
    axes: Floats  # [dimension, component]
    shares: Floats

    @staticmethod
    def of(points: Points) -> "_PrincipalComponents":
        """Fits two principal components to a sample. Outliers are dropped, since one could dominate a component."""
        cloud = points.cloud
        sample = cloud.positions(slice(0, None, 1 + len(cloud) * cloud.dims // _SAMPLE))
        sample = sample[is_inlier(np.abs(sample - np.median(sample[:: 1 + len(sample) // 1000], axis=0)).max(axis=1))]
        origin = sample.mean(axis=0)
        centred = (sample - origin) / (np.abs(sample - origin).max() or 1)
        if cloud.dims <= len(sample):
            variances, axes = np.linalg.eigh(centred.T @ centred)
            variances, axes = variances[::-1], axes[:, ::-1]
        else:
            # An extra row of zeros guarantees two components.
            _, singular, rows = np.linalg.svd(np.pad(centred, [(0, 1), (0, 0)]), full_matrices=False)
            variances, axes = singular**2, rows.T
        return _PrincipalComponents(origin, axes[:, :2], np.abs(variances[:2]) / (variances.sum() or 1))

    def project(self, positions: Floats) -> Floats:
        return (positions - self.origin) @ self.axes


def is_inlier(values: Floats) -> Flags:
    """Flags the values that are not extreme outliers."""
    sample = np.sort(values[:: 1 + len(values) // 50_000]).astype(np.float64)
    tail = int(np.ceil(_TAIL * len(sample)))
    if len(sample) < 5 or sample[tail] == sample[-1 - tail]:
        return np.ones(len(values), bool)
    low, high = sample[tail], sample[-1 - tail]
    return (values >= low - _REACH * (high - low)) & (values <= high + _REACH * (high - low))


def padded(low: float, high: float, share: float = 0.04) -> tuple[float, float]:
    """Returns a range with a margin. It is never empty."""
    margin = max((high - low) * share, abs(high) * 1e-12) if high > low else max(abs(high) * 1e-3, 0.5)
    return low - margin, high + margin


def bins(values: Floats, count: int, low: float, high: float) -> Ints:
    """Returns each value's bin, out of `count` equal bins from `low` to `high`."""
    scaled = (values - low) / (high - low) * count if high > low else np.full(len(values), count // 2)
    return np.clip(scaled, 0, count - 1).astype(np.int32)
