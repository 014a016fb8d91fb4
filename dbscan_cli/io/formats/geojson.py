"""GeoJSON (RFC 7946). It is parsed here because GDAL rounds long integers, drops ids and reorders features."""

import json
import struct
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from dbscan_cli.diagnostics import warn
from dbscan_cli.errors import DataError, Place
from dbscan_cli.geo.crs import LON_LAT, same_crs, to_lon_lat
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.geometry import POINT_CODES, layer_parts, shapes_of
from dbscan_cli.io.columnar.metadata import FEATURE_ID_KEY
from dbscan_cli.io.columnar.parts import Part
from dbscan_cli.io.files.sources import Opened, Source
from dbscan_cli.io.formats.gis.read import join_files, layer_part
from dbscan_cli.io.formats.jsonl.schema import fits_float, to_json
from dbscan_cli.io.table import ReadOptions, check_size
from dbscan_cli.io.targets import Target
from dbscan_cli.io.text.formatting import is_opaque
from dbscan_cli.io.text.json_text import json_values
from dbscan_cli.io.text.text_output import batches_of, write_text

__all__ = ["join_files", "read_file", "write_table"]

_RAW_JSON = {b"dbscan_cli.raw_json": b"true"}  # marks a column that holds JSON text, and perhaps bare strings


def read_file(source: Source, file: Opened, options: ReadOptions) -> Part:
    try:
        document = json.loads(file.read(), parse_float=Decimal, strict=False)
        features = _features(source.name, document)
        attributes = _attributes(source.name, features)
        wkb = pa.array([_wkb(feature.get("geometry")) for feature in features], pa.binary())
    except json.JSONDecodeError as error:
        problem = f"this is not JSON ({error.msg.removesuffix(' at').lower()} at character {error.colno})."
        raise DataError(problem, Place(source.name, error.lineno)) from error
    except UnicodeError as error:
        raise DataError(f"{source.name} holds text that is not UTF-8, as GeoJSON must be.") from error
    except (RecursionError, ValueError, ArithmeticError) as error:
        raise DataError(f"{source.name} is nested too deeply, or has too long a number.") from error
    return layer_part(source.name, attributes, "geometry", wkb, _crs(source.name, document.get("crs")))


def _features(name: str, document: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns the features of a FeatureCollection, or a single Feature."""
    features = [document] if document.get("type") == "Feature" else document.get("features")
    if not isinstance(features, list):
        raise DataError(f"{name} has no list of features.")
    for row, feature in enumerate(features, 1):
        if not isinstance(feature, dict) or not isinstance(feature.get("properties") or {}, dict):
            raise DataError("a feature and its properties must be JSON objects.", Place(name, row, "row"))
    return features


def _crs(name: str, member: Any) -> str:
    """Returns the CRS in the `crs` member, which GeoJSON had before RFC 7946."""
    match member:
        case None:
            return "EPSG:4326"
        case {"properties": {"name": str(crs)} | {"urn": str(crs)}}:
            return crs
        case {"properties": {"code": code}}:
            return f"EPSG:{code}"
    raise DataError(f"{name} gives its CRS as a link, or in an unknown form. Name it there instead, as in EPSG:4326.")


def _attributes(name: str, features: list[dict[str, Any]]) -> pa.Table:
    """Returns a column for the features' ids, if any has one, and a column for each property."""
    properties = [feature.get("properties") or {} for feature in features]
    keys = dict.fromkeys(chain.from_iterable(properties))
    check_size(name, columns=len(keys))
    columns, metadata = [_column(key, [each.get(key) for each in properties]) for key in keys], {}
    if any("id" in feature for feature in features):
        id_name = _unused("id", keys)
        columns.insert(0, _column(id_name, [feature.get("id") for feature in features]))
        metadata[FEATURE_ID_KEY] = id_name
    if not columns:
        return pa.table([pa.nulls(len(features))], ["rows"]).select([])
    fields, arrays = zip(*columns, strict=True)
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields, metadata))


def _unused(name: str, taken: Any) -> str:
    while name in taken:
        name = f"feature_{name}"
    return name


def _column(name: str, values: list[Any]) -> tuple[pa.Field, pa.Array]:
    """Returns the values in an Arrow type that holds them exactly, or else as JSON text."""
    with suppress(pa.ArrowException, OverflowError, TypeError):
        array = _typed(values)
        return pa.field(name, array.type), array
    # Strings lose their quotes, as in any text column, unless they would then look like another type.
    texts = [v if v is None or (isinstance(v, str) and not _looks_like_json(v)) else to_json(v) for v in values]
    kind = pa.string() if str in set(map(type, values)) else pa.json_()
    return pa.field(name, kind, metadata=_RAW_JSON), pa.array(texts, kind)


def _looks_like_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _typed(values: list[Any]) -> pa.Array:
    """Returns strings, booleans, numbers or lists of them as an array. Raises TypeError for objects or mixed types."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return pa.array(values, pa.string())
    if kinds == {list}:
        offsets = np.cumsum([0, *(len(value or ()) for value in values)], dtype=np.int32)
        items = _typed([item for value in values for item in value or ()])
        return pa.ListArray.from_arrays(offsets, items, mask=pa.array([value is None for value in values]))
    if kinds in ({bool}, {int}):
        with suppress(OverflowError):
            return pa.array(values)
    if not kinds <= {int, Decimal, float}:
        raise TypeError
    if all(fits_float(v) if isinstance(v, Decimal) else not isinstance(v, int) or abs(v) <= 2**53 for v in values):
        return pa.array([None if value is None else float(value) for value in values], pa.float64())
    return pa.array([None if value is None else Decimal(value) for value in values])


def _wkb(geometry: Any) -> bytes | None:
    """Returns a geometry as WKB, or None if it is missing or invalid."""
    if isinstance(geometry, dict) and geometry.get("type") == "Point":
        try:
            coords = geometry["coordinates"]
            return struct.pack(f"<BI{len(coords)}d", 1, POINT_CODES[len(coords)], *coords)
        except (KeyError, TypeError, struct.error):
            return None
    return shapely.to_wkb(shapely.from_geojson(to_json(geometry), on_invalid="ignore"), flavor="iso")


def write_table(target: Target, data: pa.Table) -> None:
    properties, wkb, crs = layer_parts(data)
    shapes = shapes_of(wkb)
    if shapely.has_m(shapes).any():  # GeoJSON's coordinates have no M
        measures = shapely.get_m(shapely.get_geometry(shapes, 0))
        properties = properties.append_column(_unused("m", properties.column_names), arrow.from_numpy(measures))
    if crs is None:
        warn("The GeoJSON holds the table's own coordinates. Maps take them as longitude and latitude.")
    elif not same_crs(crs, LON_LAT) or shapely.has_z(shapes).any():
        shapes = _reprojected(shapes, crs)
    write_text(target, _collection(properties, shapes))


def _collection(properties: pa.Table, shapes: Any) -> Iterator[bytes | pa.Buffer]:
    """Yields the text of a FeatureCollection, in pieces."""
    id_name = (properties.schema.metadata or {}).get(FEATURE_ID_KEY, b"").decode()
    as_hex = [is_opaque(column) for column in properties.columns]
    yield b'{"type":"FeatureCollection","features":['
    for rows in batches_of(properties):
        own_id: Any = b""
        members: list[Any] = []
        for field, column, is_hex in zip(properties.schema, properties[rows].columns, as_hex, strict=True):
            values = _raw_json(column) if field.metadata == _RAW_JSON else json_values(arrow.whole(column), is_hex)
            if id_name and field.name == id_name:
                own_id = arrow.where(arrow.is_valid(column), arrow.joined(b'"id":', values, b","))
            else:
                key = f"{',' if members else ''}{to_json(field.name)}:"
                members += [key.encode("utf-8", "backslashreplace"), values]
        texts = shapely.to_geojson(shapely.orient_polygons(shapes[rows]))
        geometries = arrow.from_bytes([(text or "null").encode() for text in texts])
        parts = [b',\n{"type":"Feature",', own_id, b'"properties":{', *members, b'},"geometry":']
        features = arrow.contents(arrow.joined(*parts, geometries, b"}"))
        yield features if rows.start else features[1:]
    yield b"\n]}\n"


def _raw_json(column: pa.ChunkedArray) -> pa.Array:
    """Returns the JSON that `_column` stored as text, with its bare strings quoted again."""
    texts = [text if text and _looks_like_json(text) else to_json(text) for text in arrow.plain(column).to_pylist()]
    return arrow.from_bytes([text.encode() for text in texts])


def _reprojected(shapes: Any, crs: str) -> Any:
    """Returns the geometries in longitude and latitude. Polygons are cut at the antimeridian."""
    moved = shapes.copy()
    for has_z in (False, True):
        if (chosen := (shapely.has_z(shapes) == has_z) & ~shapely.is_missing(shapes)).any():
            moved[chosen] = shapely.transform(shapes[chosen], lambda coords: to_lon_lat(crs, coords), include_z=has_z)
    west, _, east, _ = shapely.bounds(moved).T
    for place in np.flatnonzero((east - west > 180) & (shapely.get_dimensions(moved) == 2)):
        moved[place] = shapely.union_all([_cut_polygon(polygon) for polygon in shapely.get_parts(moved[place])])
    return moved


def _cut_polygon(polygon: Any) -> Any:
    shell, *holes = map(_inside_of, shapely.get_rings(polygon))
    return shapely.difference(shell, shapely.union_all(holes)) if holes else shell


def _inside_of(ring: Any) -> Any:
    """Returns the area inside a ring, cut at ±180 degrees. A ring around the globe encloses the nearer pole."""
    coords = shapely.get_coordinates(ring)
    coords[:, 0] = np.unwrap(coords[:, 0], period=360)
    if abs(coords[-1, 0] - coords[0, 0]) > 180:
        pole = np.copysign(90, coords[:, 1].mean())
        coords = np.vstack([coords, [[coords[-1, 0], pole], [coords[0, 0], pole]]])
    copies = [shapely.Polygon(coords + np.array([shift, 0])) for shift in (-360, 0, 360)]
    inside = shapely.union_all(shapely.make_valid(copies, method="structure", keep_collapsed=False))
    return shapely.clip_by_rect(inside, -180, -91, 180, 91)
