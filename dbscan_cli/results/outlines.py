"""Each cluster's outline and its area, in the table's own coordinates."""

from typing import Any

import numpy as np
import shapely

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.methods.base import DensityMethod, Feature
from dbscan_cli.engine.methods.hdbscan import HDBSCANFit
from dbscan_cli.engine.metrics import LARGEST_COORDINATE, Metric
from dbscan_cli.geo.outlines.convex import convex_hulls, convex_hulls_on_globe, widened
from dbscan_cli.geo.outlines.globe import geodesic_areas, within_the_map
from dbscan_cli.geo.outlines.members import Members
from dbscan_cli.geo.outlines.tight import tight_outlines, tight_outlines_on_globe
from dbscan_cli.points.points import Points
from dbscan_cli.points.scaling import Scaling
from dbscan_cli.progress import status
from dbscan_cli.results.labelled import Labelled, Outline

_POLYGON_TYPES = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)
_FARTHEST_DEGREES = 20
_SHARE_WITHIN_SCALE = 0.95  # of an HDBSCAN cluster's rows. The last few may have joined from far away


def outlines_of(labelled: Labelled, kind: Outline | None = None) -> Any:
    """Returns a shape for each cluster, or None for one with no rows. The points must have two axes or more.

    The plane is that of the first two, or of longitude (from -180 to 180) and latitude.
    """
    points, method = labelled.points, labelled.fit.method
    present = labelled.clustering.sizes > 0
    outlines = np.full(len(present), None, object)
    if not present.any():
        return outlines
    status.begin("Drawing outlines")
    has_eps = isinstance(method, DensityMethod)
    if kind is Outline.CONVEX or (kind is None and not has_eps):
        shapes = _convex(labelled)
    elif has_eps and points.cloud.metric is not Metric.COSINE:
        shapes = _tight(labelled)
    else:  # nothing says how far apart in the plane neighbours are
        shapes = _widened(points, _convex(labelled))
    outlines[present] = shapely.orient_polygons(shapes)
    return outlines


def as_one_type(points: Points, shapes: Any) -> Any:
    """Returns the shapes all as polygons, or else all as multipolygons."""
    shapes, is_thin = shapes.copy(), ~np.isin(shapely.get_type_id(shapes), _POLYGON_TYPES)
    shapes[is_thin] = _widened(points, shapes[is_thin])
    is_single = shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON
    if is_single.any() and not is_single.all():
        shapes[is_single] = shapely.multipolygons(shapes[is_single, None])
    return shapely.orient_polygons(shapes)


def _widened(points: Points, shapes: Any) -> Any:
    """Returns the shapes as polygons that are a hair wider."""
    polygons = widened(shapes)
    return within_the_map(polygons) if _is_on_globe(points) else polygons


def areas_of(points: Points, shapes: Any) -> Floats:
    """Returns square metres on the Earth, square degrees on the sky, and elsewhere the coordinates' own units."""
    if _is_on_globe(points):
        return geodesic_areas(shapes, in_degrees=points.selection.in_degrees and points.crs is None)
    return shapely.area(shapes)


def _is_on_globe(points: Points) -> bool:
    # Only haversine has checked that the numbers are degrees.
    return points.selection.geographic and bool(np.abs(points.unscaled[:, 0]).max(initial=0) <= 90)


def _plane_axes(points: Points) -> list[int]:
    return [1, 0] if points.selection.geographic else [0, 1]


def _members(labelled: Labelled, coords: Floats) -> Members:
    rows, sizes = labelled.clustering.rows_by_cluster, labelled.clustering.sizes
    x, y = (coords[:, axis][rows].astype(np.float64, copy=False) for axis in _plane_axes(labelled.points))
    return Members(x, y, sizes[sizes > 0])


def _convex(labelled: Labelled) -> Any:
    points = labelled.points
    members = _members(labelled, points.unscaled)
    if not _is_on_globe(points):
        return convex_hulls(members)
    if points.cloud.metric is not Metric.HAVERSINE:
        return convex_hulls_on_globe(members, None)
    return convex_hulls_on_globe(members, labelled.shapes.centre_coords()[labelled.clustering.sizes > 0, ::-1])


def _tight(labelled: Labelled) -> Any:
    points, cloud = labelled.points, labelled.points.cloud
    members, reaches = _members(labelled, cloud.coords), _reaches(labelled)
    if cloud.metric is Metric.HAVERSINE:
        degrees = np.minimum(np.degrees(reaches / cloud.sphere_radius), _FARTHEST_DEGREES)
        return tight_outlines_on_globe(members, degrees)
    # An eps far beyond the table's breadth would draw one disc, whatever the shape.
    axes = _plane_axes(points)
    reaches = np.minimum(reaches, 10 * max(np.ptp(cloud.coords[:, axis]) for axis in axes) or 1)
    if points.scaling is None:
        shapes = tight_outlines(members, reaches, cloud.metric.norm)
    else:
        scaling = Scaling(points.scaling.method, points.scaling.centre[axes], points.scaling.spread[axes])
        shapes = tight_outlines(members, reaches, cloud.metric.norm, np.abs(scaling.centre / scaling.spread).max())
        with np.errstate(over="ignore"):
            limit = 100 * LARGEST_COORDINATE
            shapes = shapely.transform(shapes, lambda scaled: scaling.undo(scaled).clip(-limit, limit))
    return within_the_map(shapes) if _is_on_globe(points) else shapes


def _reaches(labelled: Labelled) -> Floats:
    """Returns eps for each cluster that has rows. For HDBSCAN it is the eps that nearly all of its rows need."""
    fit, clustering = labelled.fit, labelled.clustering
    assert isinstance(fit.method, DensityMethod)
    sizes = clustering.sizes[clustering.sizes > 0]
    if Feature.FIXED_EPS in fit.method.supports:
        return np.full(len(sizes), fit.method.required_eps())
    if isinstance(fit, HDBSCANFit):
        needed = fit.tree.exits
    else:  # new rows may be too few to show a scale, so the model's count as their neighbours too
        around = labelled.surroundings
        needed = around.index.k_distances(fit.method.min_samples)[around.start :]
    ordered = clustering.sorted_by_cluster(np.where(np.isfinite(needed), needed, 0))
    lasts = np.cumsum(sizes) - 1
    usual = ordered[lasts - (sizes * (1 - _SHARE_WITHIN_SCALE)).astype(np.int64)]
    return np.maximum(np.where(usual > 0, usual, ordered[lasts]), fit.method.eps or 0)
