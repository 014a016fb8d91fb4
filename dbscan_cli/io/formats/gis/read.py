"""Reads a layer of points."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import DataError, listed, printable
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.geo_metadata import wkb_field
from dbscan_cli.io.columnar.metadata import FEATURE_ID_KEY
from dbscan_cli.io.columnar.parts import Part, comparable
from dbscan_cli.io.columnar.table import ArrowTable
from dbscan_cli.io.files.changes import Snapshot, unchanged
from dbscan_cli.io.files.sources import Opened, Source
from dbscan_cli.io.formats import FLATGEOBUF, GEOJSON, GEOPACKAGE, SHAPEFILE
from dbscan_cli.io.formats.gis.gdal import gdal_messages
from dbscan_cli.io.table import ReadOptions, check_size, distinct_names

_LINKED_CRS = re.compile(rb'"crs"\s*:\s*\{(?:[^{}]|\{[^{}]*\})*?"type"\s*:\s*"(?i:link|url)')


def read_file(source: Source, file: Opened, options: ReadOptions) -> Part:
    import pyogrio

    path = source.path.absolute() if source.path is not None and file.stream.seekable() else None
    sidecars = _sidecars(source.name, path) if file.format is SHAPEFILE else []
    # GDAL goes by the suffix, and pyogrio takes ! for a path inside an archive.
    is_by_path = path is not None and file.format is not GEOJSON and file.format.names(path) and "!" not in str(path)
    content: Any = str(path) if is_by_path or file.format is SHAPEFILE else file.read()
    settings: dict[str, Any] = {}
    if file.format is GEOJSON:
        if _LINKED_CRS.search(content):  # which GDAL would fetch
            raise DataError(f"{source.name} gives its CRS as a link. Name it there instead, as in EPSG:4326.")
        settings["DATE_AS_STRING"] = "YES"
    elif file.format is SHAPEFILE:
        settings["encoding"] = options.encoding
    elif file.format is FLATGEOBUF:  # whose own Arrow reader gives broken offsets where a row has no geometry
        pyogrio.set_gdal_config_options({"OGR_FLATGEOBUF_STREAM_BASE_IMPL": "YES"})
    with unchanged(sidecars), gdal_messages("read", source.name):
        layer = _point_layer(source.name, pyogrio.list_layers(content)) if file.format is GEOPACKAGE else None
        has_ids = file.format in (GEOPACKAGE, GEOJSON)
        about, data = pyogrio.read_arrow(content, layer=layer, return_fids=has_ids, datetime_as_string=True, **settings)
        if file.format is not GEOJSON:
            _check_complete(source.name, data, pyogrio.read_info(content, layer=layer)["features"])
    check_size(source.name, columns=data.num_columns)
    try:
        data.validate(full=True)
    except pa.ArrowInvalid as error:
        raise DataError(f"{source.name} holds text that is not UTF-8. For a Shapefile, pass --encoding.") from error
    if about["geometry_type"] is None:
        raise DataError(f"{source.name} has no geometries.")
    wkb, data = arrow.plain(data.columns[-1]), _with_times(data.remove_column(data.num_columns - 1))
    if has_ids:
        data = _with_feature_ids(data, about["fid_column"] if file.format is GEOPACKAGE else None)
    name = distinct_names([*data.column_names, about["geometry_name"] or "geometry"])[-1]
    data = data.append_column(wkb_field(name, wkb.type, about["crs"]), wkb)
    return Part(source.name, data)


def _sidecars(name: str, path: Path | None) -> list[Snapshot]:
    """Returns the other files of a Shapefile, or fails if it is not all there."""
    if path is None or not SHAPEFILE.names(path):
        raise DataError(f"{name} is part of a Shapefile, which is several files. Name its .shp file.")
    with path.open("rb") as file:
        stated_size = 2 * int.from_bytes(file.read(28)[24:])
    if path.stat().st_size < stated_size:  # GDAL would read the missing geometries as empty
        raise DataError(f"{name} is cut off: it is shorter than its header says.")
    found = []
    for suffix in (".shx", ".dbf", ".prj", ".cpg"):
        present = [other for other in map(path.with_suffix, (suffix, suffix.upper())) if other.exists()]
        if not present and suffix in (".shx", ".dbf"):
            raise DataError(f"{name} lacks its {suffix} file.")
        found += [Snapshot(printable(other.name), other) for other in present]
    return found


def _point_layer(name: str, layers: Any) -> str:
    """Returns the only layer with geometries, or else the only one of points."""
    spatial = {layer: kind for layer, kind in layers if kind}
    of_points = [layer for layer, kind in spatial.items() if "Point" in kind or kind == "Unknown"]
    candidates = of_points or list(spatial)
    if not candidates:
        raise DataError(f"{name} has no layer with geometries.")
    if len(candidates) > 1:
        raise DataError(
            f"{name} has several layers: {listed(candidates)}. Export one, as with: ogr2ogr one.gpkg FILE LAYER"
        )
    return candidates[0]


def _check_complete(name: str, data: pa.Table, features: int) -> None:
    if len(data) < features:
        raise DataError(f"{name} is cut off or damaged: only {len(data):,} of its {features:,} rows can be read.")


def _with_times(data: pa.Table) -> pa.Table:
    """Returns the table with timestamps where all of a column's have a zone, or none. GDAL would call all UTC."""
    for place, field in enumerate(data.schema):
        if (field.metadata or {}).get(b"GDAL:OGR:type") == b"DateTime":
            for zone in (None, "UTC"):
                with suppress(pa.ArrowInvalid):
                    data = data.set_column(place, field.name, arrow.cast(data.column(place), pa.timestamp("ms", zone)))
                    break
    return data


def _with_feature_ids(data: pa.Table, name: str | None) -> pa.Table:
    """Returns the table with its first column noted as the features' ids, or without it if GDAL made those up."""
    ids, data = data.column(0), data.remove_column(0)
    if name is None and np.array_equal(arrow.to_numpy(ids), np.arange(len(ids))):
        return data
    name = name or "id"
    if name in data.column_names:  # from which GDAL took them
        return data
    return data.add_column(0, name, ids).replace_schema_metadata({FEATURE_ID_KEY: name})


def join_files(files: Sequence[Part], options: ReadOptions) -> ArrowTable:
    parts = comparable(files)
    if len(parts) > 1:  # whose ids repeat, and so become a plain column
        parts = [part._replace(data=part.data.replace_schema_metadata()) for part in parts]
    table = ArrowTable(parts, options.decimal)
    table.own_coordinates = [len(table.names) - 1]
    return table
