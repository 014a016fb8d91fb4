"""Reads and writes the GeoParquet and GeoArrow metadata that describes geometry columns."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import pyarrow as pa

from dbscan_cli.geo.crs import LON_LAT, check_same_crs, parsed
from dbscan_cli.io.columnar.metadata import GEO_KEY, with_entry

_NAME_KEY, _DETAILS_KEY = b"ARROW:extension:name", b"ARROW:extension:metadata"
_WKB = "geoarrow.wkb"
_POINT_ENCODINGS = ("wkb", "point", "multipoint")


class GeometryColumn(NamedTuple):
    crs: str | None
    encoding: str  # in lower case: wkb, or one of GeoArrow's layouts, such as point
    types: Sequence[str] = ()  # empty if they are not listed

    @property
    def may_hold_points(self) -> bool:
        return self.encoding in _POINT_ENCODINGS and (not self.types or any("Point" in kind for kind in self.types))


class _WkbType(pa.ExtensionType):
    """Geometry as WKB. Arrow keeps Parquet's own geometry types only if an extension of this name is registered."""

    def __init__(self, storage: pa.DataType, metadata: bytes) -> None:
        self.metadata = metadata
        super().__init__(storage, _WKB)

    def __arrow_ext_serialize__(self) -> bytes:
        return self.metadata

    @classmethod
    def __arrow_ext_deserialize__(cls, storage: pa.DataType, metadata: bytes) -> "_WkbType":
        return cls(storage, metadata)


@cache
def keep_geometry_types() -> None:
    with suppress(pa.ArrowKeyError):
        pa.register_extension_type(_WkbType(pa.binary(), b"{}"))


def _extension(field: pa.Field) -> tuple[str, bytes]:
    """Returns the name and the details of a field's extension type, whether or not that is registered."""
    if isinstance(field.type, pa.ExtensionType):
        return field.type.extension_name, field.type.__arrow_ext_serialize__()
    metadata = field.metadata or {}
    return metadata.get(_NAME_KEY, b"").decode(errors="replace"), metadata.get(_DETAILS_KEY, b"")


def as_plain_wkb(field: pa.Field) -> pa.Field:
    """Turns a WKB extension field into binary with metadata, so pyarrow does not write Parquet's GEOMETRY type."""
    name, details = _extension(field)
    if name != _WKB or not isinstance(field.type, pa.ExtensionType):
        return field
    metadata = {**(field.metadata or {}), _NAME_KEY: name, _DETAILS_KEY: details}
    return field.with_type(field.type.storage_type).with_metadata(metadata)


def wkb_field(name: str, kind: pa.DataType, crs: str | None) -> pa.Field:
    details = {} if crs is None else {"crs": parsed(crs).to_json_dict()}
    return pa.field(name, kind, metadata={_NAME_KEY: _WKB, _DETAILS_KEY: json.dumps(details)})


def _geo(schema: pa.Schema) -> dict[str, Any]:
    """Returns the GeoParquet metadata, with no columns if it is missing or damaged."""
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        geo = json.loads((schema.metadata or {})[GEO_KEY])
        if all(isinstance(column, dict) for column in geo["columns"].values()):
            return geo
    return {"columns": {}}


def _crs_text(crs: Any, schema: pa.Schema) -> str | None:
    """Converts any of Parquet's CRS notations to text that pyproj accepts."""
    if not crs or crs == "srid:0":
        return None
    if not isinstance(crs, str):
        return json.dumps(crs)
    scheme, _, key = crs.partition(":")
    if scheme == "projjson":
        return (schema.metadata or {}).get(key.encode(), b"").decode(errors="replace") or None
    return f"EPSG:{key}" if scheme == "srid" else crs


def geometry_columns(schema: pa.Schema) -> dict[int, GeometryColumn]:
    """Returns the geometry columns by column index."""
    described, found = _geo(schema)["columns"], {}
    for place, field in enumerate(schema):
        if (column := described.get(field.name)) is not None:
            crs, encoding = _crs_text(column.get("crs", LON_LAT), schema), str(column.get("encoding", "WKB"))
            found[place] = GeometryColumn(crs, encoding.lower(), column.get("geometry_types") or ())
        elif (extension := _extension(field))[0].startswith("geoarrow.") and extension[0] != "geoarrow.wkt":
            with suppress(ValueError, AttributeError):
                crs = _crs_text(json.loads(extension[1] or "{}").get("crs"), schema)
                found[place] = GeometryColumn(crs, extension[0].removeprefix("geoarrow."))
    return found


def primary_geometry(schema: pa.Schema) -> int | None:
    """Returns the index of the primary geometry column, or else of the first geometry column."""
    places, name = list(geometry_columns(schema)), _geo(schema).get("primary_column")
    return next((place for place in places if schema.field(place).name == name), places[0] if places else None)


def merged_geo(schema: pa.Schema, named_schemas: Sequence[tuple[str, pa.Schema]]) -> pa.Schema:
    """Returns the schema with the bounds and geometry types of all the files. They must agree on the CRS."""
    (name, first), *others = named_schemas
    ours = geometry_columns(first)
    for other_name, other in others:
        theirs = geometry_columns(other)
        for place in ours.keys() | theirs.keys():
            crs, other_crs = (columns[place].crs if place in columns else None for columns in (ours, theirs))
            check_same_crs(name, crs, other_name, other_crs)
    geo, all_columns = _geo(first), [_geo(other)["columns"] for _, other in named_schemas]
    for column_name, column in geo["columns"].items():
        described = [columns.get(column_name, {}) for columns in all_columns]
        types = [entry.get("geometry_types") for entry in described]
        column["geometry_types"] = sorted(set().union(*types)) if all(types) else []
        column.pop("bbox", None)
        if bounds := _union_of_boxes([entry.get("bbox") for entry in described]):
            column["bbox"] = bounds
    return with_entry(schema, GEO_KEY, json.dumps(geo)) if geo["columns"] else schema


def _union_of_boxes(boxes: list[Any]) -> list[float] | None:
    """Returns the overall bounding box. None if a box is missing, has other axes, or crosses the antimeridian."""
    if not all(boxes) or len(set(map(len, boxes))) > 1:
        return None
    axes = len(boxes[0]) // 2
    if not all(box[0] <= box[axes] for box in boxes):
        return None
    sides = list(zip(*boxes, strict=True))
    return [*map(min, sides[:axes]), *map(max, sides[axes:])]


def with_geo(schema: pa.Schema, types: Sequence[str] = ()) -> pa.Schema:
    """Adds GeoParquet 1.1 metadata for the WKB fields, unless the schema already has it."""
    if GEO_KEY in (schema.metadata or {}):
        return schema
    columns = {
        schema.field(place).name: {
            "encoding": "WKB",
            "geometry_types": list(types),
            "crs": None if column.crs is None else parsed(column.crs).to_json_dict(),
        }
        for place, column in geometry_columns(schema).items()
        if column.encoding == "wkb"
    }
    if not columns:
        return schema
    geo = {"version": "1.1.0", "primary_column": next(iter(columns)), "columns": columns}
    return with_entry(schema, GEO_KEY, json.dumps(geo))
