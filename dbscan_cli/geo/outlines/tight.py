"""Tight (concave) outlines: the area within a set distance of a cluster's points.

The distance to the nearest point is computed on a grid, and its contour is traced. The points in a cell are replaced by
their mean. The contour's radius exceeds a cell's diagonal, so the whole cell is still covered.
"""

from typing import Any, NamedTuple

import numpy as np
import shapely

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.metrics import L1, L2
from dbscan_cli.geo.outlines.contours import Rings, trace
from dbscan_cli.geo.outlines.globe import cropped, longitudes_within, within_the_map, wrapped
from dbscan_cli.geo.outlines.grids import GlobeGrids, Grids
from dbscan_cli.geo.outlines.members import ClusterPoints
from dbscan_cli.threads import in_parallel, slices

_RADIUS = 0.62  # as a fraction of the reach. Over 0.5 joins neighbours; the rest allows for the grid's error
_SMALLEST_HOLE = 0.5  # in units of the radius squared. Smaller holes are filled
_BATCH = 2**15  # points per batch. With MAX_CELLS, this keeps node numbers within 64 bits
_MOST_POINTS_DRAWN_FINELY = 250_000


class _Cells(NamedTuple):
    """The cells that hold points."""

    clusters: Ints
    columns: Floats  # the grid column of the mean of each cell's points
    rows: Floats


def tight_outlines(members: ClusterPoints, reaches: Floats, norm: int, magnitude: float = 0) -> Any:
    """Returns a polygon or multipolygon per cluster, extending at most about its reach beyond the points.

    `magnitude` is the size of any offset that will be added to the coordinates, which limits their precision.
    """
    radius = _radius_in_cells(members, norm)
    cells = reaches * _RADIUS / radius

    def outline(batch: tuple[slice, ClusterPoints]) -> Any:
        clusters, own = batch
        return _outlines(own, Grids.over(own, cells[clusters], norm, magnitude), radius)

    return np.concatenate(list(in_parallel(outline, members.batches(_BATCH))))


def tight_outlines_on_globe(members: ClusterPoints, degrees: Floats) -> Any:
    """Returns tight outlines under great-circle distances. They are cut at the antimeridian and the poles."""
    radius = _radius_in_cells(members, L2)
    cells = degrees * _RADIUS / radius
    members, circles_globe = _unwrapped(members, degrees)

    def outline(batch: tuple[slice, ClusterPoints]) -> Any:
        clusters, own = batch
        return _outlines(own, GlobeGrids.around(own, cells[clusters]), radius)

    outlines = np.concatenate(list(in_parallel(outline, members.batches(_BATCH))))
    for cluster in np.flatnonzero(circles_globe):
        outlines[cluster] = cropped(outlines[cluster])
    return within_the_map(outlines)


def _unwrapped(members: ClusterPoints, degrees: Floats) -> tuple[ClusterPoints, Flags]:
    """Unwraps longitudes so that no cluster has a 360° jump, and flags the clusters that may circle the globe.

    Those keep their longitudes, and their points near the antimeridian are duplicated on its other side.
    """
    firsts = np.repeat(members.x[members.starts], members.sizes)
    x = members.x - 360 * np.round((members.x - firsts) / 360)
    west, east = members.ranges(x)
    circles_globe = east - west > 180
    places = np.flatnonzero(np.repeat(circles_globe, members.sizes))
    clusters = np.repeat(np.flatnonzero(circles_globe), members.sizes[circles_globe])
    x[places] = wrapped(members.x[places])
    is_near = np.abs(x[places]) + longitudes_within(degrees[clusters], members.y[places]) >= 180
    near = places[is_near]
    x, y = np.insert(x, near, x[near] - np.copysign(360, x[near])), np.insert(members.y, near, members.y[near])
    return ClusterPoints(x, y, members.sizes + np.bincount(clusters[is_near], minlength=len(degrees))), circles_globe


def _radius_in_cells(members: ClusterPoints, norm: int) -> float:
    """Returns the contour's radius in cells: larger is finer and slower. It must exceed a cell's diagonal."""
    if len(members.x) <= _MOST_POINTS_DRAWN_FINELY:
        return 2.9
    return 2.1 if norm == L1 else 1.6


def _outlines(members: ClusterPoints, grids: Grids, radius: float) -> Any:
    """Returns the outlines of one batch of clusters. `radius` is in cells."""
    clusters = np.repeat(np.arange(len(members.sizes)), members.sizes)
    columns = (members.x - grids.west[clusters]) / grids.width[clusters]
    rows = (members.y - grids.south[clusters]) / grids.height[clusters]
    cells = _occupied(clusters, columns, rows)

    # The grids are stacked into one, with margins that keep them apart.
    tall = int(np.ceil(radius + 1))
    wide = grids.columns_within(radius + 1, cells.clusters, cells.rows)
    margin = int(wide.max()) + 2
    stride = int(columns.max()) + 2 * margin + 2
    heights = members.ranges(rows)[1].astype(np.int64) + 2 * tall + 4
    bottoms = np.cumsum(heights) - heights
    origins = (bottoms + tall + 1) * stride + margin
    corners = origins[cells.clusters] + cells.rows.astype(np.int64) * stride + cells.columns.astype(np.int64)

    nodes = _nodes_around(corners, wide, tall, stride)
    distances = np.full(len(nodes), (radius + 2) ** 2, np.float32)
    by_width = np.argsort(wide, kind="stable")
    for alike in np.split(by_width, np.flatnonzero(np.diff(wide[by_width])) + 1):
        width = int(wide[alike[0]])
        for part in slices(len(alike), max(1, 2**16 // width)):
            chosen = alike[part]
            some = _Cells(cells.clusters[chosen], cells.columns[chosen], cells.rows[chosen])
            _lower_distances(distances, nodes, corners[chosen], some, grids, width, tall, stride)
    rings = trace(nodes, np.sqrt(distances) if grids.norm == L2 else distances, radius, stride)

    owners = np.searchsorted(bottoms * stride, rings.nodes, side="right") - 1
    rows, columns = np.divmod(rings.nodes - origins[owners] + margin, stride)
    columns, rows = columns - margin + rings.offsets[:, 0], rows + rings.offsets[:, 1]
    x, y = grids.west[owners] + columns * grids.width[owners], grids.south[owners] + rows * grids.height[owners]
    kept = _without_small_holes(rings, columns, rows, _SMALLEST_HOLE * radius**2)
    return _polygons(rings, kept, np.stack([x, y], axis=1), owners[rings.starts])


def _occupied(clusters: Ints, columns: Floats, rows: Floats) -> _Cells:
    """Returns the occupied cells, sorted by cluster, row and column."""
    whole_columns, whole_rows = columns.astype(np.int64), rows.astype(np.int64)
    keys = (clusters * (whole_rows.max() + 1) + whole_rows) * (whole_columns.max() + 1) + whole_columns
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    counts, firsts = np.diff(starts, append=len(keys)), order[starts]

    def means(values: Floats, whole: Ints) -> Floats:
        fractions: Floats = np.add.reduceat((values - whole)[order], starts) / counts
        return np.minimum(fractions, 1 - 1e-6) + whole[firsts]

    return _Cells(clusters[firsts], means(columns, whole_columns), means(rows, whole_rows))


def _merged(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Returns the union of some ranges, as ranges in order."""
    starts, stops = np.sort(starts), np.sort(stops)
    gaps = starts[1:] > stops[:-1]
    return starts[np.append(True, gaps)], stops[np.append(gaps, True)]


def _nodes_around(corners: Ints, wide: Ints, tall: int, stride: int) -> Ints:
    """Returns, in order, the nodes that `_lower_distances` sets, and one more at each end of their rows."""
    starts, stops = _merged(corners - wide, corners + wide + 2)
    shifts = stride * np.arange(1 - tall, tall + 1)[:, None]
    starts, stops = _merged((starts + shifts).ravel(), (stops + shifts).ravel())
    lengths = stops - starts
    return np.repeat(stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())


def _lower_distances(
    distances: Floats, nodes: Ints, corners: Ints, cells: _Cells, grids: Grids, wide: int, tall: int, stride: int
) -> None:
    """Lowers the reduced distances of the nodes up to `wide` columns and `tall` rows from each cell's mean."""
    across, up = np.arange(1 - wide, wide + 1)[:, None], np.arange(1 - tall, tall + 1)[:, None]
    measured = grids.reduced_distances(
        cells.clusters,
        cells.rows,
        across.astype(np.float32) - (cells.columns % 1).astype(np.float32),
        up.astype(np.float32) - (cells.rows % 1).astype(np.float32),
    )
    for shift, reduced in zip(up * stride, measured, strict=True):
        np.minimum.at(distances, (np.searchsorted(nodes, corners + shift) + across).ravel(), reduced.ravel())


def _without_small_holes(rings: Rings, columns: Floats, rows: Floats, least: float) -> Ints:
    """Returns the rings to keep, with each shell before its holes."""
    ends = np.append(rings.starts[1:], len(rows)) - 1
    following = np.arange(1, len(rows) + 1)
    following[ends] = rings.starts
    areas = np.add.reduceat((columns - columns[following]) * (rows + rows[following]), rings.starts) / 2
    kept = np.flatnonzero((rings.shells == np.arange(len(areas))) | (areas < -least))
    return kept[np.argsort(rings.shells[kept], kind="stable")]


def _polygons(rings: Rings, kept: Ints, vertices: Floats, owners: Ints) -> Any:
    """Returns each cluster's shape. `owners` are the clusters of the rings."""
    lengths = np.diff(rings.starts, append=len(vertices))[kept]
    offsets = np.append(0, np.cumsum(lengths + 1))
    closed = np.repeat(rings.starts[kept] - offsets[:-1], lengths + 1) + np.arange(offsets[-1])
    closed[offsets[1:] - 1] = rings.starts[kept]
    shells = np.flatnonzero(rings.shells[kept] == kept)
    polygons = shapely.from_ragged_array(
        shapely.GeometryType.POLYGON, vertices[closed], (offsets, np.append(shells, len(kept)))
    )
    clusters = owners[kept[shells]]
    outlines = np.empty(clusters[-1] + 1, object)
    outlines[clusters] = polygons
    in_parts = np.bincount(clusters)[clusters] > 1
    if in_parts.any():
        shapely.multipolygons(polygons[in_parts], indices=clusters[in_parts], out=outlines)
    return outlines
