"""Each cluster's outline and its area, in the table's own coordinates."""

from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.metrics import LARGEST_COORDINATE, Metric
from dbscan_cli.geo.outlines.convex import convex_hulls, convex_hulls_on_globe, widened
from dbscan_cli.geo.outlines.globe import geodesic_areas, within_the_map
from dbscan_cli.geo.outlines.members import ClusterPoints
from dbscan_cli.geo.outlines.tight import tight_outlines, tight_outlines_on_globe
from dbscan_cli.io import arrow
from dbscan_cli.points.points import Points
from dbscan_cli.progress import status
from dbscan_cli.results.labelled import Labelled, Outline, is_on_globe

_FARTHEST_DEGREES = 20


def outlines_of(labelled: Labelled, kind: Outline | None = None) -> Any:
    """Returns a shape for each cluster, or None for one with no rows. The points must have two axes or more.

    The plane is that of the first two, or of longitude (from -180 to 180) and latitude.
    """
    points = labelled.points
    present = labelled.clustering.sizes > 0
    outlines = np.full(len(present), None, object)
    if not present.any():
        return outlines
    status.begin("Drawing outlines")
    reaches = labelled.fit.neighbour_distances()
    if kind is Outline.CONVEX or (kind is None and reaches is None):
        shapes = _convex(labelled)
    elif reaches is not None and points.cloud.metric is not Metric.COSINE:
        shapes = _tight(labelled, reaches[present])
    else:  # nothing says how far apart neighbours are in the plane
        shapes = _widened(points, _convex(labelled))
    outlines[present] = shapely.orient_polygons(shapes)
    return outlines


def as_one_type(points: Points, shapes: Any) -> Any:
    """Returns the shapes all as polygons, or else all as multipolygons."""
    shapes, is_thin = shapes.copy(), np.isin(shapely.get_dimensions(shapes), (0, 1))
    shapes[is_thin] = _widened(points, shapes[is_thin])
    is_single = shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON
    if is_single.any() and (shapely.get_type_id(shapes) == shapely.GeometryType.MULTIPOLYGON).any():
        shapes[is_single] = shapely.multipolygons(shapes[is_single, None])
    return shapely.orient_polygons(shapes)


def _widened(points: Points, shapes: Any) -> Any:
    """Returns the shapes as polygons that are very slightly wider, so that points and lines get an area."""
    polygons = widened(shapes)
    return within_the_map(polygons) if is_on_globe(points) else polygons


def areas_of(points: Points, shapes: Any) -> Floats:
    """Returns the shapes' areas: in m² on the Earth, in square degrees on the sky, else in the coordinates' units."""
    if is_on_globe(points):
        return geodesic_areas(shapes, in_degrees=_is_on_sky(points))
    return shapely.area(shapes)


def densities(labelled: Labelled, areas: Floats) -> pa.Array:
    """Returns each cluster's rows, or weight, per km² on the Earth, and elsewhere per unit of `areas`."""
    points, clustering = labelled.points, labelled.clustering
    amounts = clustering.sizes if points.cloud.weights is None else clustering.weighed(points.cloud.weights)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        values = amounts / (areas / 1e6 if is_on_globe(points) and not _is_on_sky(points) else areas)
    return arrow.from_numpy(values, np.isfinite(values))


def _is_on_sky(points: Points) -> bool:
    return points.selection.in_degrees and points.crs is None


def _plane_axes(points: Points) -> list[int]:
    return [1, 0] if points.selection.geographic else [0, 1]


def _members(labelled: Labelled, coords: Floats) -> ClusterPoints:
    rows, sizes = labelled.clustering.rows_by_cluster, labelled.clustering.sizes
    x, y = (coords[:, axis][rows].astype(np.float64, copy=False) for axis in _plane_axes(labelled.points))
    return ClusterPoints(x, y, sizes[sizes > 0])


def _convex(labelled: Labelled) -> Any:
    points = labelled.points
    members = _members(labelled, points.unscaled)
    if not is_on_globe(points):
        return convex_hulls(members)
    if points.cloud.metric is not Metric.HAVERSINE:
        return convex_hulls_on_globe(members, None)
    return convex_hulls_on_globe(members, labelled.shapes.centre_coords()[labelled.clustering.sizes > 0, ::-1])


def _tight(labelled: Labelled, reaches: Floats) -> Any:
    points, cloud = labelled.points, labelled.points.cloud
    members = _members(labelled, cloud.coords)
    if cloud.metric is Metric.HAVERSINE:
        degrees = np.minimum(np.degrees(reaches / cloud.sphere_radius), _FARTHEST_DEGREES)
        return tight_outlines_on_globe(members, degrees)
    # An eps much larger than the table's extent would make every outline a disc.
    axes = _plane_axes(points)
    reaches = np.minimum(reaches, 10 * max(np.ptp(cloud.coords[:, axis]) for axis in axes) or 1)
    if points.scaling is None:
        shapes = tight_outlines(members, reaches, cloud.metric.norm)
    else:
        scaling = points.scaling.of_columns(axes)
        shapes = tight_outlines(members, reaches, cloud.metric.norm, np.abs(scaling.centre / scaling.spread).max())
        with np.errstate(over="ignore"):
            limit = 100 * LARGEST_COORDINATE
            shapes = shapely.transform(shapes, lambda scaled: scaling.undo(scaled).clip(-limit, limit))
    return within_the_map(shapes) if is_on_globe(points) else shapes
