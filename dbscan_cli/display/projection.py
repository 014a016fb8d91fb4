"""Projects points onto two dimensions, for every kind of plot."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.display.geography.places import is_on_earth
from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import shortened
from dbscan_cli.points.names import PLANAR_AXES, axis_name
from dbscan_cli.points.points import Points
from dbscan_cli.points.scaling import Scale
from dbscan_cli.points.times import PER_SECOND
from dbscan_cli.threads import cached_property, in_parallel

_MAX_STACKS = 400  # in the dot plot of one column
_FOCUS_MARGIN = 0.1  # around the clusters, as a share of their extent
_MAX_ELONGATION = 8  # a frame with a more extreme ratio of sides is not drawn to scale
_SAMPLE = 2**21  # coordinates that the principal components are fitted on
LAYOUT_NOTE = "Similar rows are drawn close together. Directions and long distances have no meaning."

Layout = Callable[[], Floats | None]  # as `Fit.layout`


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


class AxisKind(StrEnum):
    """How an axis places and labels its values."""

    LINEAR = "linear"
    LOG = "log"  # at log(1 + x), with the sign of x, as --scale log has them
    TIME = "time"  # in days since 1970
    CATEGORY = "category"  # at the codes of its values
    LONGITUDE = "longitude"
    LATITUDE = "latitude"
    LAYOUT = "layout"  # only closeness has a meaning, so there are no ticks

    def place(self, values: Floats) -> Floats:
        """Converts a column's values to plot coordinates."""
        return np.copysign(np.log1p(np.abs(values)), values) if self is AxisKind.LOG else values

    def value_at(self, place: float) -> float:
        return float(np.copysign(np.expm1(abs(place)), place)) if self is AxisKind.LOG else place


class PlotAxis(NamedTuple):
    name: str
    values: Floats  # [point]; plot coordinates
    kind: AxisKind = AxisKind.LINEAR
    categories: Sequence[str] = ()  # by code


class Projection:
    """The plot coordinates of the points: up to three of their columns, a layout, or two principal components."""

    def __init__(self, points: Points, focus: Flags | None = None, layout: Layout | None = None) -> None:
        """`focus` flags the points to frame, if not all. `layout` is called only if the columns cannot be shown."""
        self.points, self._focus = points, focus
        names = points.axis_names
        self.is_map = points.selection.geographic
        self.is_on_earth = is_on_earth(points)
        columns = [1, 0] if self.is_map else _spatial_order(names) or list(range(len(names)))
        self.is_reduced = len(names) > 2 and _spatial_order(names) is None and len(points.cloud) > 0
        self.is_reduced |= points.cloud.metric.is_given
        self.is_stacked = len(names) == 1
        if self.is_reduced and layout and (positions := layout()) is not None:
            self.axes = [PlotAxis("", values, AxisKind.LAYOUT) for values in positions.T]
        elif self.is_reduced:
            self.axes = _principal_axes(points)
        elif self.is_stacked:
            self.axes = [axis := self.column_axis(0), PlotAxis("rows", _stack_heights(axis.values, focus))]
        else:
            self.axes = [self.column_axis(column) for column in columns[:3]]
        self.x, self.y = (axis.values for axis in self.axes[:2])
        self.z = self.axes[2].values if len(self.axes) == 3 else None  # the height, in a view from above
        self.names = [axis.name for axis in self.axes]
        self.is_layout = self.axes[0].kind is AxisKind.LAYOUT
        # Outlines are computed in the first two coordinates, and their edges are straight only on linear axes.
        is_linear = not self.is_reduced and all(axis.kind is AxisKind.LINEAR for axis in self.axes[:2])
        self.shows_outlines = self.is_map or (is_linear and columns[:2] == [0, 1])

    def column_axis(self, column: int) -> PlotAxis:
        """Returns an axis that shows one coordinate in its own units."""
        points, kind = self.points, AxisKind.LINEAR
        name, values = shortened(points.axis_names[column], 40), points.unscaled[:, column]
        if column in points.categories:
            return PlotAxis(name, values, AxisKind.CATEGORY, [shortened(own, 20) for own in points.categories[column]])
        if points.selection.is_time and points.times is not None and pa.types.is_timestamp(points.times.type):
            days = points.by_point(points.times.ticks) / (86_400 * PER_SECOND[points.times.type.unit])
            return PlotAxis(f"{name} (UTC)" if points.times.type.tz else name, days, AxisKind.TIME)
        if points.scaling is not None and points.scaling.methods[column] is Scale.LOG:
            kind = AxisKind.LOG
        elif self.is_on_earth:
            kind = AxisKind.LONGITUDE if column == 1 else AxisKind.LATITUDE
        # Points on both sides of the antimeridian are drawn together, if that makes the map much narrower.
        if self.is_map and column == 1 and len(values) and np.ptp(values % 360) < np.ptp(values) / 2:
            values = values % 360
        return PlotAxis(name, kind.place(values), kind)

    @cached_property
    def frame(self) -> Viewport:
        """Returns the bounding box of the points, or of the focus if that is much smaller. Outliers are ignored."""
        if not len(self.x):
            return Viewport(0, 1, 0, 1)
        if self.is_stacked:
            near = is_inlier(self.x)
            return Viewport(float(self.x[near].min()), float(self.x[near].max()), 0, float(self.y[near].max()))
        whole = _bounds(self.x, self.y)
        if self._focus is None or not self._focus.any():
            return whole
        x, y = self.x[self._focus], self.y[self._focus]
        # A few distant clusters must not shrink all the others to a dot.
        near = is_inlier(x, tail=0.1, reach=15) & is_inlier(y, tail=0.1, reach=15)
        left, right, bottom, top = _bounds(x[near], y[near])
        width, height = whole.right - whole.left, whole.top - whole.bottom
        # Both axes get the same margin, so that a thin cluster does not get a thin frame.
        across, up = (1, 1) if self.is_map else (width or 1, height or 1)
        margin = _FOCUS_MARGIN * max((right - left) / across, (top - bottom) / up)
        left, right = max(left - margin * across, whole.left), min(right + margin * across, whole.right)
        bottom, top = max(bottom - margin * up, whole.bottom), min(top + margin * up, whole.top)
        is_smaller = left < right and bottom < top and (right - left) * (top - bottom) < width * height / 2
        return Viewport(left, right, bottom, top) if is_smaller else whole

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
        is_plane = self.is_reduced or self.z is not None or points.scaling is None
        if not len(self.x) or self.is_stacked or self.is_layout or not is_plane:
            return None
        aspect = 1.0
        if points.cloud.metric is Metric.HAVERSINE:
            aspect = 1 / max(float(np.cos(np.radians((bottom + top) / 2))), 0.1)
        if (
            self.is_on_earth
            or (right - left) / _MAX_ELONGATION < (top - bottom) * aspect < (right - left) * _MAX_ELONGATION
        ):
            return aspect
        return None

    @property
    def shape(self) -> float | None:
        """Returns the frame's height over its width when it is drawn to scale, or None if it has no scale."""
        aspect, (left, right, bottom, top) = self.aspect, self.frame
        if aspect is None or left == right:
            return None
        return float(np.clip(aspect * (top - bottom) / (right - left), 1 / _MAX_ELONGATION, _MAX_ELONGATION))


def _bounds(x: Floats, y: Floats) -> Viewport:
    near = is_inlier(x) & is_inlier(y)
    if near.any() and not near.all():
        x, y = x[near], y[near]
    return Viewport(float(x.min()), float(x.max()), float(y.min()), float(y.max()))


def _stack_heights(values: Floats, on_top: Flags | None) -> Floats:
    """Stacks the points of each bin as in a histogram, and returns their heights. Flagged points go on top."""
    if not len(values):
        return values
    near, count = is_inlier(values), min(2 * int(len(values) ** 0.5), _MAX_STACKS)
    stacks = np.where(near, bins(values, count, values[near].min(), values[near].max()), -1)
    order = np.lexsort([stacks] if on_top is None else [on_top, stacks])
    heights = np.empty(len(values))
    heights[order] = 1 + np.arange(len(values)) - np.searchsorted(stacks[order], stacks[order])
    return heights


def _spatial_order(names: list[str]) -> list[int] | None:
    """Returns the positions of x, y and z, if those are the three columns."""
    if len(names) != len(PLANAR_AXES):
        return None
    axes = [found.axis for found in map(axis_name, names) if found is not None]
    return [axes.index(axis) for axis in PLANAR_AXES] if set(axes) == set(PLANAR_AXES) else None


def _principal_axes(points: Points) -> list[PlotAxis]:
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
    shares = np.abs(variances[:2]) / (variances.sum() or 1)
    parts = in_parallel(lambda part: (cloud.positions(part) - origin) @ axes[:, :2], cloud.chunks())
    return [
        PlotAxis(f"principal component {place + 1} ({shares[place]:.0%} of variance)", values)
        for place, values in enumerate(np.concatenate(list(parts)).T)
    ]


def is_inlier(values: Floats, tail: float = 0.01, reach: float = 2) -> Flags:
    """Flags the values within `reach` times the range that is left when a share `tail` is cut from each end."""
    sample = np.sort(values[:: 1 + len(values) // 50_000]).astype(np.float64)
    cut = int(np.ceil(tail * len(sample)))
    if len(sample) < 5 or sample[cut] == sample[-1 - cut]:
        return np.ones(len(values), bool)
    low, high = sample[cut], sample[-1 - cut]
    return (values >= low - reach * (high - low)) & (values <= high + reach * (high - low))


def padded(low: float, high: float, share: float = 0.04) -> tuple[float, float]:
    """Returns a range with a margin. It is never empty."""
    margin = max((high - low) * share, abs(high) * 1e-12) if high > low else max(abs(high) * 1e-3, 0.5)
    return low - margin, high + margin


def bins(values: Floats, count: int, low: float, high: float) -> Ints:
    """Returns each value's bin, out of `count` equal bins from `low` to `high`."""
    scaled = (values - low) / (high - low) * count if high > low else np.full(len(values), count // 2)
    return np.clip(scaled, 0, count - 1).astype(np.int32)
