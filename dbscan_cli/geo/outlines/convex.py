"""Convex hulls of clusters. A degenerate hull is a point or a line."""

from typing import Any

import numpy as np
import shapely

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.geo.outlines.globe import wrapped
from dbscan_cli.geo.outlines.members import ClusterPoints

_POLAR = 80  # degrees of latitude
_MARGIN = 1e-9  # relative to the coordinates' magnitude


def convex_hulls(members: ClusterPoints) -> Any:
    """Returns each cluster's hull in the plane."""
    # A line needs two points, so each cluster's first is doubled. Lines are far quicker to make than multipoints.
    plane, starts = np.stack([members.x, members.y], axis=1), members.starts
    clusters = np.repeat(np.arange(len(starts)), members.sizes + 1)
    return shapely.convex_hull(shapely.linestrings(np.insert(plane, starts, plane[starts], axis=0), indices=clusters))


def convex_hulls_on_globe(members: ClusterPoints, centres: Floats | None) -> Any:
    """Returns the hulls in longitudes from -180 to 180. Near a pole, a hull also covers its centre, if given."""
    members = members._replace(x=wrapped(members.x))
    hulls, starts = convex_hulls(members), members.starts
    west, south, east, north = shapely.bounds(hulls).T
    is_polar = (south > _POLAR) | (north < -_POLAR)
    for wide in np.flatnonzero(east - west > np.where(is_polar, 10, 180)):
        own = slice(starts[wide], starts[wide] + members.sizes[wide])
        plane = np.stack([members.x[own], members.y[own]], axis=1)
        if is_polar[wide] and centres is not None:
            # Straight lines on the map bend away from the pole, and could leave the centre out.
            plane = np.vstack([plane, centres[wide]])
        hulls[wide] = _around_the_globe(plane)
    return hulls


def _around_the_globe(plane: Floats) -> Any:
    """Returns a polar cap for a cluster around a pole, and splits a hull that crosses the antimeridian."""
    longitudes, south, north = np.sort(plane[:, 0]), plane[:, 1].min(), plane[:, 1].max()
    gaps = np.diff(longitudes, append=longitudes[0] + 360)
    if south == north and abs(south) == 90:
        return shapely.Point(0, south)
    if gaps.max() <= 180 and (north > _POLAR or south < -_POLAR):
        return shapely.box(-180, -90 if south < -_POLAR else south, 180, 90 if north > _POLAR else north)
    if gaps[-1] == gaps.max():
        return shapely.convex_hull(shapely.linestrings(plane))
    unrolled = plane.copy()
    unrolled[plane[:, 0] <= longitudes[gaps.argmax()], 0] += 360
    hull = shapely.convex_hull(shapely.linestrings(unrolled))
    western = shapely.intersection(hull, shapely.box(-180, -90, 180, 90))
    eastern = shapely.transform(shapely.intersection(hull, shapely.box(180, -90, 540, 90)), lambda xy: xy - [360, 0])
    return shapely.union(western, eastern)


def widened(shapes: Any) -> Any:
    """Buffers the shapes by a tiny margin, which turns points and lines into polygons and covers rounding errors."""
    magnitudes = np.abs(shapely.bounds(shapes)).max(axis=1, initial=0)
    return shapely.buffer(shapes, _MARGIN * np.where(magnitudes > 0, magnitudes, 1), quad_segs=1)
