"""Reads a LAS header's CRS, including the units in its GeoTIFF keys, which laspy ignores."""

from contextlib import suppress
from math import isclose

import laspy
import numpy as np
import pyproj

_PROJECTION_KEY, _LINEAR_UNIT_KEY, _VERTICAL_CRS_KEY, _VERTICAL_UNIT_KEY = 3072, 3076, 4096, 4099
_USER_DEFINED = 32767
_UNITS = {9001: ("metre", 1.0), 9002: ("foot", 0.3048), 9003: ("US survey foot", 1200 / 3937)}  # by EPSG code


def crs_of(header: laspy.LasHeader) -> str | None:
    """Returns the CRS as WKT. None if it is missing or unreadable, or the rest of the header contradicts it."""
    keys = {key.id: key.value_offset for record in header.vlrs.get("GeoKeyDirectoryVlr") for key in record.geo_keys}
    crs = None
    with suppress(pyproj.exceptions.CRSError):
        crs = header.parse_crs()
    # For a projection with no EPSG code, laspy returns the geographic CRS that it is based on.
    is_projected = keys.get(_PROJECTION_KEY) == _USER_DEFINED or np.abs([header.mins[:2], header.maxs[:2]]).max() > 360
    if crs is not None and crs.is_geographic and not is_projected:
        return crs.to_wkt()
    unit = _UNITS.get(keys.get(_LINEAR_UNIT_KEY, 0))
    if crs is None or crs.is_geographic or not crs.axis_info:
        if unit is None:
            return None
        crs = pyproj.CRS(f'LOCAL_CS["User-defined projection",UNIT["{unit[0]}",{unit[1]}]]')
    metres = crs.axis_info[0].unit_conversion_factor
    if unit and not isclose(unit[1], metres, rel_tol=1e-5):
        return None
    vertical = _vertical_crs(keys)
    if vertical and len(crs.axis_info) == 2 and not isclose(vertical.axis_info[0].unit_conversion_factor, metres):
        crs = pyproj.crs.CompoundCRS(f"{crs.name} + {vertical.name}", [crs, vertical])
    return crs.to_wkt()


def _vertical_crs(keys: dict[int, int]) -> pyproj.CRS | None:
    """Returns the CRS of z. The unit key wins, since files in feet often name a vertical CRS in metres."""
    unit = _UNITS.get(keys.get(_VERTICAL_UNIT_KEY, 0))
    with suppress(KeyError, pyproj.exceptions.CRSError):
        crs = pyproj.CRS.from_epsg(keys[_VERTICAL_CRS_KEY])
        if crs.is_vertical and (unit is None or isclose(unit[1], crs.axis_info[0].unit_conversion_factor)):
            return crs
    if unit is None:
        return None
    return pyproj.CRS(f'VERT_CS["height ({unit[0]})",VERT_DATUM["unknown",2005],UNIT["{unit[0]}",{unit[1]}]]')
