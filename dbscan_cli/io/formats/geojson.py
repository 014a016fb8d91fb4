"""GeoJSON (RFC 7946). GDAL reads it, and writing it needs no extra."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from dbscan_cli.diagnostics import warn
from dbscan_cli.geo.crs import LON_LAT, same_crs, to_lon_lat
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.geometry import layer_parts, shapes_of
from dbscan_cli.io.columnar.metadata import FEATURE_ID_KEY
from dbscan_cli.io.formats.gis import join_files, read_file
from dbscan_cli.io.targets import Target
from dbscan_cli.io.text.json_text import Members, json_values
from dbscan_cli.io.text.text_output import batches_of, write_text

__all__ = ["join_files", "read_file", "write_table"]


def write_table(target: Target, data: pa.Table) -> None:
    properties, wkb, crs = layer_parts(data)
    shapes = shapes_of(wkb)
    if crs is None:
        warn("The GeoJSON holds the table's own coordinates. Maps take them as longitude and latitude.")
    elif not same_crs(crs, LON_LAT):
        shapes = _reprojected(shapes, crs)
    write_text(target, _collection(properties, shapes))


def _collection(properties: pa.Table, shapes: Any) -> Iterator[bytes | pa.Buffer]:
    ids = None
    if name := (properties.schema.metadata or {}).get(FEATURE_ID_KEY):
        ids, properties = properties.column(name.decode()), properties.drop_columns([name.decode()])
    members = Members(properties)
    yield b'{"type":"FeatureCollection","features":['
    for rows in batches_of(properties):
        texts = shapely.to_geojson(shapely.orient_polygons(shapes[rows]))
        geometries = arrow.from_bytes([(text or "null").encode() for text in texts])
        named = [] if ids is None else [b'"id":', json_values(arrow.whole(ids[rows])), b","]
        parts = [b',\n{"type":"Feature",', *named, b'"properties":{', *members.parts(rows), b'},"geometry":']
        features = arrow.contents(arrow.joined(*parts, geometries, b"}"))
        yield features if rows.start else features[1:]
    yield b"\n]}\n"


def _reprojected(shapes: Any, crs: str) -> Any:
    """Returns the geometries in longitude and latitude. Polygons are cut at the antimeridian."""

    def transform(coords: np.ndarray) -> np.ndarray:
        return np.column_stack([*to_lon_lat(crs, coords[:, 0], coords[:, 1]), coords[:, 2:]])

    moved = shapely.transform(shapes, transform, include_z=None)
    west, _, east, _ = shapely.bounds(moved).T
    for place in np.flatnonzero((east - west > 180) & (shapely.get_dimensions(moved) == 2)):
        moved[place] = shapely.union_all([_cut_polygon(polygon) for polygon in shapely.get_parts(moved[place])])
    return moved


def _cut_polygon(polygon: Any) -> Any:
    shell, *holes = map(_inside_of, shapely.get_rings(polygon))
    return shapely.difference(shell, shapely.union_all(holes)) if holes else shell


def _inside_of(ring: Any) -> Any:
    """Returns what a ring encloses, within ±180 degrees. One that goes around the globe encloses the nearer pole."""
    coords = shapely.get_coordinates(ring)
    coords[:, 0] = np.unwrap(coords[:, 0], period=360)
    if abs(coords[-1, 0] - coords[0, 0]) > 180:
        pole = np.copysign(90, coords[:, 1].mean())
        coords = np.vstack([coords, [[coords[-1, 0], pole], [coords[0, 0], pole]]])
    copies = [shapely.Polygon(coords + np.array([shift, 0])) for shift in (-360, 0, 360)]
    inside = shapely.union_all(shapely.make_valid(copies, method="structure", keep_collapsed=False))
    return shapely.clip_by_rect(inside, -180, -91, 180, 91)
