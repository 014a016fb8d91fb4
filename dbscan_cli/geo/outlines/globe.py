"""Shapes in longitude and latitude: clipping at the antimeridian and the poles, and geodesic areas."""

from typing import Any

import numpy as np
import shapely

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.threads import in_parallel, slices

_WORLD = shapely.box(-180, -90, 180, 90)


def wrapped(longitudes: Floats) -> Floats:
    """Returns the longitudes from -180 to 180."""
    return longitudes - 360 * np.round(longitudes / 360)


def within_the_map(polygons: Any) -> Any:
    """Cuts off what is past a pole, and moves what is past the antimeridian to the other side."""
    west, south, east, north = shapely.bounds(polygons).T
    polygons = polygons.copy()
    for place in np.flatnonzero((west < -180) | (east > 180) | (south < -90) | (north > 90)):
        turns = range(round(west[place] / 360), round(east[place] / 360) + 1)
        moved = [shapely.transform(polygons[place], lambda xy, turn=turn: xy - [360 * turn, 0]) for turn in turns]
        pieces = np.concatenate([_pieces_on_map(polygon) for polygon in moved])
        may_overlap = east[place] - west[place] > 359
        polygons[place] = shapely.union_all(pieces) if may_overlap else _joined(pieces)
    return polygons


def cropped(polygon: Any) -> Any:
    """Returns the part that is on the map."""
    return _joined(_pieces_on_map(polygon))


def _pieces_on_map(polygon: Any) -> Any:
    pieces = shapely.get_parts(shapely.intersection(polygon, _WORLD))
    return pieces[shapely.area(pieces) > 0]


def _joined(pieces: Any) -> Any:
    return pieces[0] if len(pieces) == 1 else shapely.multipolygons(pieces)


def longitudes_within(degrees: Floats, latitudes: Floats) -> Floats:
    """Returns a circle's half-width in degrees of longitude, given its radius in degrees; 180 if it covers a pole."""
    sines = np.sin(np.radians(degrees)) / np.maximum(np.cos(np.radians(latitudes)), 1e-30)
    return np.where(sines < 1, np.degrees(np.arcsin(np.minimum(sines, 1))), 180)


def _on_equal_area_map(degrees: Floats) -> Floats:
    """Projects to a cylindrical equal-area map whose total area is 1."""
    return np.stack([degrees[:, 0] / 360, np.sin(np.radians(degrees[:, 1])) / 2], axis=1)


def geodesic_areas(shapes: Any, in_degrees: bool) -> Floats:
    """Returns the areas in square metres on WGS 84, or else in square degrees on a sphere."""
    from pyproj import Geod

    geod = Geod(a=np.degrees(1), f=0) if in_degrees else Geod(ellps="WGS84")
    polygons, owners = shapely.get_parts(shapely.orient_polygons(shapes), return_index=True)
    rings, polygon_of = shapely.get_rings(polygons, return_index=True)
    west, _, east, _ = shapely.bounds(rings).T
    is_wide = east - west >= 180  # a geodesic between the ends of a very long edge would go the other way round
    rings[is_wide] = shapely.segmentize(rings[is_wide], 2)
    longitudes, latitudes = np.ascontiguousarray(shapely.get_coordinates(rings).T)
    edges = np.append(0, np.cumsum(shapely.get_num_coordinates(rings))).tolist()

    def measure(part: slice) -> list[float]:
        spans = (slice(edges[ring], edges[ring + 1]) for ring in range(part.start, part.stop))
        return [geod.polygon_area_perimeter(longitudes[span], latitudes[span])[0] for span in spans]

    signed = np.concatenate([[], *in_parallel(measure, slices(len(rings), 256))])
    areas: Floats = np.bincount(polygon_of, signed, len(polygons)).astype(np.float64)
    # pyproj gives areas modulo the globe's: for a ring around more than half of it, it measures the outside.
    globe = 2 * geod.polygon_area_perimeter([0, 90, 180, 270], [0, 0, 0, 0])[0]
    large = np.flatnonzero(shapely.area(polygons) > _WORLD.area / 8)
    shares = shapely.area(shapely.transform(polygons[large], _on_equal_area_map))
    areas[large] += globe * np.round(shares - areas[large] / globe)
    return np.bincount(owners, np.abs(areas), len(shapes)).astype(np.float64)
