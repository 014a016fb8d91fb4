"""Coordinate reference systems (CRSs), held as text that pyproj accepts. pyproj is slow to import, so it is lazy."""

from functools import cache
from math import degrees, isclose
from typing import TYPE_CHECKING

import numpy as np

from dbscan_cli.errors import DataError, quoted, shortened

if TYPE_CHECKING:
    import pyproj

LON_LAT = "OGC:CRS84"
_WGS_84 = (LON_LAT, "EPSG:4326")


@cache
def parsed(crs: str) -> "pyproj.CRS":
    import pyproj

    try:
        return pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError as error:
        raise DataError(f"The CRS {quoted(crs)} is not known. Save the file with an EPSG code, or none.") from error


def crs_name(crs: str | None) -> str:
    """Returns a name for messages."""
    return "an unknown CRS" if crs is None else shortened(parsed(crs).name)


def same_crs(first: str | None, second: str | None) -> bool:
    """Returns whether two CRSs are equivalent. Axis order is ignored, because files always store x first."""
    if first == second or (first in _WGS_84 and second in _WGS_84):
        return True
    if first is None or second is None:
        return False
    one, other = parsed(first), parsed(second)
    if len(one.axis_info) != len(other.axis_info):  # only one has a vertical axis
        one, other = one.to_2d(), other.to_2d()
    return one.equals(other, ignore_axis_order=True)


def check_same_crs(name: str, crs: str | None, other_name: str, other_crs: str | None) -> None:
    if not same_crs(crs, other_crs):
        raise DataError(
            f"{other_name} is in {crs_name(other_crs)}, but {name} is in {crs_name(crs)}. "
            "Inputs must have the same CRS: reproject one first."
        )


def is_geographic(crs: str | None) -> bool:
    return crs is not None and (crs in _WGS_84 or parsed(crs).is_geographic)


def is_northing_first(crs: str) -> bool:
    """Returns whether a projected CRS lists its northing before its easting."""
    axes = parsed(crs).axis_info
    return bool(axes) and axes[0].name.lower().startswith(("northing", "southing"))


def metres_per_unit(crs: str | None) -> float | None:
    """Returns the unit of x and y in metres, or None if the CRS is unknown or geographic."""
    if crs is None or is_geographic(crs) or not parsed(crs).axis_info:
        return None
    if parsed(crs).is_engineering and parsed(crs).name.lower().startswith(("undefined", "unknown")):
        return None  # the placeholders of GeoPackage and GDAL
    return parsed(crs).axis_info[0].unit_conversion_factor


def heights_per_unit(crs: str | None) -> float:
    """Returns the horizontal unit divided by the vertical unit: 0.3048 if x and y are in feet and z in metres."""
    across = metres_per_unit(crs)
    if crs is None or across is None or len(parsed(crs).axis_info) < 3:
        return 1.0
    return across / parsed(crs).axis_info[2].unit_conversion_factor


def degrees_per_unit(crs: str | None) -> float:
    """Returns the size of a geographic CRS's unit, such as 0.9 for grads. It is 1 for any other CRS."""
    if crs is None or crs in _WGS_84 or not is_geographic(crs):
        return 1.0
    size = degrees(parsed(crs).axis_info[0].unit_conversion_factor)
    return 1.0 if isclose(size, 1) else size


def with_degrees(crs: str | None) -> str | None:
    """Returns the CRS, converted to degrees if its angles are in another unit."""
    if crs is None or degrees_per_unit(crs) == 1:
        return crs
    from pyproj.crs import GeographicCRS

    return GeographicCRS(f"{parsed(crs).name}, in degrees", parsed(crs).datum).to_json()


def to_lon_lat(crs: str, coords: np.ndarray) -> np.ndarray:
    """Converts rows of x, y and perhaps z to longitude and latitude in WGS 84, with z in metres."""
    import pyproj

    source, heights = parsed(crs), coords[:, 2:]
    if source.is_geocentric and not heights.shape[1]:
        raise DataError(
            f"{crs_name(crs)} is geocentric, so x and y without z have no latitude. Write .gpkg or .parquet."
        )
    try:
        if source.is_geocentric:
            transformer = pyproj.Transformer.from_crs(source, "OGC:CRS84h", always_xy=True)
            return np.column_stack(transformer.transform(coords[:, 0], coords[:, 1], coords[:, 2], errcheck=True))
        transformer = pyproj.Transformer.from_crs(source, LON_LAT, always_xy=True)
        lon, lat = transformer.transform(coords[:, 0], coords[:, 1], errcheck=True)
        return np.column_stack([lon, lat, heights * _metres_up(crs)])
    except pyproj.exceptions.ProjError as error:
        raise DataError(
            f"GeoJSON holds longitude and latitude, and the coordinates in {crs_name(crs)} cannot be converted. "
            "Write .gpkg or .parquet."
        ) from error


def _metres_up(crs: str) -> float:
    """Returns the height in metres of one unit of z. Without a vertical axis, z has the unit of x and y."""
    if len(axes := parsed(crs).axis_info) < 3:
        return metres_per_unit(crs) or 1.0
    return axes[2].unit_conversion_factor * (-1 if axes[2].direction == "down" else 1)


def largest_distortion(crs: str, points: np.ndarray) -> float:
    """Returns the projection's worst scale error at these points, as a factor of 1 or more."""
    import pyproj

    if not parsed(crs).is_projected or not len(points):
        return 1.0
    try:
        projection = pyproj.Proj(parsed(crs))
        factors = projection.get_factors(*projection(points[:, 0], points[:, 1], inverse=True))
    except pyproj.exceptions.ProjError:  # a projection with no inverse
        return 1.0
    scales = np.concatenate([factors.tissot_semimajor, factors.tissot_semiminor])
    scales = scales[np.isfinite(scales) & (scales > 0)]
    return float(np.maximum(scales, 1 / scales).max(initial=1))
