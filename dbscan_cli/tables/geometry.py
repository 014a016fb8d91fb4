"""GeoParquet columns: which they are, whether they are in degrees, and their points."""

import json
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from dbscan_cli.tables import arrow

_DEGREES = ("OGC:CRS84", "EPSG:4326", "EPSG:4269", "EPSG:4258", "srid:4326")


class _WkbType(pa.ExtensionType):
    """Geometry as WKB. Arrow keeps Parquet's own geometry types only if an extension of this name is registered."""

    def __init__(self, storage: pa.DataType, metadata: bytes) -> None:
        self.metadata = metadata
        super().__init__(storage, "geoarrow.wkb")

    def __arrow_ext_serialize__(self) -> bytes:
        return self.metadata

    @classmethod
    def __arrow_ext_deserialize__(cls, storage: pa.DataType, metadata: bytes) -> "_WkbType":
        return cls(storage, metadata)


@cache
def keep_geometry_types() -> None:
    with suppress(pa.ArrowKeyError):
        pa.register_extension_type(_WkbType(pa.binary(), b"{}"))


def geometry_columns(schema: pa.Schema) -> dict[int, bool]:
    """Returns, for each column that may hold points, whether they are longitudes and latitudes."""
    found = {}
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        geo = json.loads((schema.metadata or {})[b"geo"])
        for name, column in geo["columns"].items():
            kinds = column.get("geometry_types") or ["Point"]
            if any(kind.startswith("Point") for kind in kinds):
                found[schema.names.index(name)] = _is_geographic(column.get("crs", _DEGREES[0]))
    for place, field in enumerate(schema):
        if getattr(field.type, "extension_name", "") == "geoarrow.wkb" and b"geo" not in (schema.metadata or {}):
            found[place] = _is_geographic(json.loads(field.type.__arrow_ext_serialize__() or "{}").get("crs"))
    return found


def _is_geographic(crs: Any) -> bool:
    if isinstance(crs, dict):
        inner = crs.get("source_crs") or (crs.get("components") or [None])[0]
        return _is_geographic(inner) if inner else crs.get("type") == "GeographicCRS"
    return isinstance(crs, str) and (crs in _DEGREES or crs.startswith(("GEOGCRS", "GEOGCS")))


def points_of(column: pa.ChunkedArray) -> np.ndarray:
    """Returns [row, x y], and z if any point has one, with NaN for what is not a point."""
    if pa.types.is_struct(column.type):
        fields = dict(zip((field.name for field in column.type), column.flatten(), strict=True))
        return np.stack([arrow.to_numpy(fields[axis]) for axis in "xyz" if axis in fields], axis=1)
    import shapely

    shapes = shapely.from_wkb(np.array(column.to_pylist(), object), on_invalid="ignore")
    shapes[shapely.is_empty(shapes)] = None
    axes = [shapely.get_x(shapes), shapely.get_y(shapes), shapely.get_z(shapes)]
    return np.stack(axes[: 3 if shapely.has_z(shapes).any() else 2], axis=1)
