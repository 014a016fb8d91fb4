"""Converts between geometry columns, coordinates and shapely's geometries."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import UsageError
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.geo_metadata import geometry_columns, primary_geometry, with_geo, wkb_field
from dbscan_cli.io.columnar.metadata import GEO_KEY
from dbscan_cli.io.table import Locations, distinct_names
from dbscan_cli.io.text.text_points import vectors_of

TYPE_NAMES = {
    0: "Point",
    1: "LineString",
    3: "Polygon",
    4: "MultiPoint",
    5: "MultiLineString",
    6: "MultiPolygon",
    7: "GeometryCollection",
}  # by shapely's type id
POINT_CODES = {2: 1, 3: 1001, 4: 3001}  # WKB's type codes for xy, xyz and xyzm
_LITTLE_ENDIAN = 1


class Geometries(NamedTuple):
    shapes: Any  # an array of shapely's geometries, with x or the longitude first
    crs: str | None


def _point_record(axes: int) -> np.dtype:
    """Returns the layout of a point in WKB."""
    return np.dtype([("byte_order", "u1"), ("code", "<u4"), ("coords", "<f8", (axes,))])


def plain_points(wkb: pa.ChunkedArray) -> np.ndarray | None:
    """Returns coordinates by row and axis if all rows are little-endian WKB points, or else None. A fast path."""
    cells = arrow.cast(arrow.whole(arrow.plain(wkb)), pa.large_binary())
    lengths = arrow.byte_lengths(cells)
    for axes in (2, 3):
        if (lengths == _point_record(axes).itemsize).all():
            records = np.frombuffer(arrow.contents(cells), _point_record(axes))
            if ((records["byte_order"] == _LITTLE_ENDIAN) & (records["code"] == POINT_CODES[axes])).all():
                return np.array(records["coords"], order="F")
    return None


def shapes_of(wkb: pa.ChunkedArray | pa.Array) -> Any:
    """Parses WKB into shapely geometries, with None for missing or invalid values."""
    import shapely

    return shapely.from_wkb(np.array(arrow.plain(wkb).to_pylist(), object), on_invalid="ignore")


def points_of(column: pa.ChunkedArray) -> np.ndarray:
    """Returns each row's x and y, and z if any point has one. Rows that are not single points get NaN."""
    if not arrow.is_text(column.type):
        return _geoarrow_points(arrow.whole(column))
    if (points := plain_points(column)) is not None:
        return points
    import shapely

    shapes = shapes_of(column)
    is_wrapped = (shapely.get_type_id(shapes) == 4) & (shapely.get_num_geometries(shapes) == 1)
    shapes[is_wrapped] = shapely.get_geometry(shapes[is_wrapped], 0)
    shapes[shapely.is_empty(shapes)] = None
    points = np.stack([shapely.get_x(shapes), shapely.get_y(shapes), shapely.get_z(shapes)], axis=1)
    return points[:, :2] if np.isnan(points[:, 2]).all() else points


def _geoarrow_points(values: pa.Array) -> np.ndarray:
    """Returns the coordinates of points or multipoints, with separate or interleaved axes."""
    if pa.types.is_struct(values.type):
        fields = dict(zip((field.name for field in values.type), values.flatten(), strict=True))
        return np.stack([arrow.to_numpy(fields[axis]) for axis in "xyz" if axis in fields], axis=1)
    if arrow.is_number(values.type.value_type):
        points = vectors_of(pa.chunked_array([values]), getattr(values.type, "list_size", None))
        return points[:, : 2 if values.type.value_field.name == "xym" else 3]
    is_single = arrow.to_numpy(arrow.call("list_value_length", values), 0) == 1
    singles = _geoarrow_points(arrow.call("list_flatten", arrow.select(values, is_single)))
    points = np.full((len(values), singles.shape[1]), np.nan)
    points[is_single] = singles
    return points


def points_as_wkb(coords: np.ndarray) -> pa.Array:
    """Encodes coordinates as WKB points, with null where a coordinate is missing."""
    records = np.empty(len(coords), _point_record(coords.shape[1]))
    records["byte_order"], records["code"], records["coords"] = _LITTLE_ENDIAN, POINT_CODES[coords.shape[1]], coords
    wkb = arrow.spans(records.view(np.uint8), np.arange(len(coords) + 1) * records.itemsize)
    return arrow.where(np.isfinite(coords).all(axis=1), wkb)


def _as_column(cells: Any) -> pa.Array:
    """Converts an array of bytes or None to an Arrow array."""
    return arrow.where(np.not_equal(cells, None), arrow.from_bytes([cell or b"" for cell in cells]))  # type: ignore[call-overload]


def type_names(shapes: Any) -> list[str]:
    """Returns the geometry types that occur, by their names in GeoParquet and GDAL."""
    import shapely

    found = set(zip(shapely.get_type_id(shapes).tolist(), shapely.has_z(shapes).tolist(), strict=True))
    return [TYPE_NAMES[kind] + (" Z" if has_z else "") for kind, has_z in sorted(found) if kind in TYPE_NAMES]


def _with_wkb(data: pa.Table, wkb: pa.Array, crs: str | None) -> pa.Table:
    """Appends a column `geometry`. An existing column of that name is renamed."""
    if "geometry" in data.column_names:
        data = data.rename_columns(distinct_names(["geometry", *data.column_names])[1:])
    if wkb.nbytes < 2**31:
        wkb = arrow.cast(wkb, pa.binary())
    return data.append_column(wkb_field("geometry", wkb.type, crs), wkb)


def with_shapes(data: pa.Table, geometries: Geometries) -> pa.Table:
    """Appends the geometries as WKB, with GeoParquet metadata."""
    import shapely

    shapes = np.asarray(geometries.shapes, object)
    data = _with_wkb(data, _as_column(shapely.to_wkb(shapes, flavor="iso")), geometries.crs)
    return data.replace_schema_metadata(with_geo(data.schema, type_names(shapes)).metadata)


def wkt_of(wkb: pa.ChunkedArray) -> pa.Array:
    """Converts WKB to WKT at full precision."""
    import shapely

    texts = shapely.to_wkt(shapes_of(wkb), rounding_precision=20)
    return arrow.decoded(_as_column(np.array([None if text is None else text.encode() for text in texts], object)))


def with_wkt(data: pa.Table, but: int | None = None) -> pa.Table:
    """Converts the WKB columns to WKT, except the column at index `but`."""
    for place, column in geometry_columns(data.schema).items():
        if column.encoding == "wkb" and place != but:
            data = data.set_column(place, data.column_names[place], wkt_of(data.column(place)))
    return data


def as_layer(data: pa.Table, locate: Callable[[], Locations] | None) -> pa.Table:
    """Puts a WKB geometry in the last column: the table's primary geometry, or else the points from `locate`."""
    place = primary_geometry(data.schema)
    if place is not None:
        column = geometry_columns(data.schema)[place]
        wkb, crs = arrow.plain(data.column(place)), column.crs
        if column.encoding != "wkb":
            if not column.may_hold_points:
                raise UsageError("GeoArrow's lines and polygons cannot be written to a GIS format. Use .parquet.")
            wkb = points_as_wkb(points_of(wkb))
        data = with_wkt(data, but=place).remove_column(place)
    elif locate is not None:
        coords, crs = locate()
        wkb = points_as_wkb(coords)
    else:
        raise UsageError("These rows have no points to write in a GIS format. Use .csv or .parquet.")
    metadata = {key: value for key, value in (data.schema.metadata or {}).items() if key != GEO_KEY}
    return _with_wkb(data, wkb, crs).replace_schema_metadata(metadata)


def layer_parts(data: pa.Table) -> tuple[pa.Table, pa.ChunkedArray, str | None]:
    """Returns the attributes, the WKB and the CRS of a table whose last column is its geometry."""
    last = data.num_columns - 1
    return data.remove_column(last), data.column(last), geometry_columns(data.schema)[last].crs
