"""Reads a layer of points with GDAL."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import copyfile
from tempfile import TemporaryDirectory
from typing import Any
from warnings import catch_warnings, simplefilter

import pyarrow as pa

from dbscan_cli.diagnostics import warn
from dbscan_cli.errors import DataError, printable, shortened
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.geo_metadata import wkb_field
from dbscan_cli.io.columnar.metadata import FEATURE_ID_KEY
from dbscan_cli.io.columnar.parts import Part, comparable
from dbscan_cli.io.columnar.table import ArrowTable
from dbscan_cli.io.files.sidecars import sidecars_of
from dbscan_cli.io.files.sources import Opened, Snapshot, Source, unchanged
from dbscan_cli.io.formats import FLATGEOBUF, GEOPACKAGE, SHAPEFILE, ZIP_START
from dbscan_cli.io.table import ReadOptions, check_size, chosen_layer, distinct_names

_LONGEST_MESSAGE = 200
_MOST_WARNINGS = 3


@contextmanager
def gdal_messages(action: str, name: str) -> Iterator[None]:
    """Turns GDAL's errors and warnings about a file into ours. `action` is "read" or "write"."""
    from pyogrio.errors import DataLayerError, DataSourceError

    with catch_warnings(record=True) as caught:
        simplefilter("ignore")
        simplefilter("always", RuntimeWarning)  # pyogrio's category for GDAL's warnings
        try:
            yield
        except (DataSourceError, DataLayerError, UnicodeError) as error:
            cause = shortened(str(error).partition("; It might help")[0].rstrip(". "), _LONGEST_MESSAGE)
            raise DataError(f"Cannot {action} {name}: {cause}.") from error
    messages = dict.fromkeys(shortened(str(warning.message), _LONGEST_MESSAGE) for warning in caught)
    for message in list(messages)[:_MOST_WARNINGS]:
        if "/vsimem/" not in message:  # these are about the name of GDAL's in-memory copy
            warn(f"{name}: {message}")


def read_file(source: Source, file: Opened, options: ReadOptions) -> Part:
    if file.head.startswith(ZIP_START):
        from dbscan_cli.io.formats.archive import unpacked_shapefile

        with unpacked_shapefile(source.name, file.read(), options.layer) as unpacked:
            return _read_layer(source, file, unpacked, options)
    path = source.path.absolute() if source.path is not None and file.stream.seekable() else None
    return _read_layer(source, file, path, options)


def _read_layer(source: Source, file: Opened, path: Path | None, options: ReadOptions) -> Part:
    import pyogrio

    sidecars = _sidecars(source.name, path) if file.format is SHAPEFILE else {}
    # GDAL picks its driver by the suffix, and pyogrio reads ! as a path inside an archive.
    is_by_path = path is not None and file.format.names(path) and "!" not in str(path)
    settings = {"encoding": options.encoding} if file.format is SHAPEFILE else {}
    if file.format is FLATGEOBUF:  # its own Arrow reader gives broken offsets where a row has no geometry
        pyogrio.set_gdal_config_options({"OGR_FLATGEOBUF_STREAM_BASE_IMPL": "YES"})
    snapshots = [Snapshot(printable(other.name), other) for other in sidecars.values()]
    has_ids = file.format is GEOPACKAGE
    with unchanged(snapshots), gdal_messages("read", source.name), _named_alike(path, sidecars) as readable:
        content: Any = str(readable) if is_by_path or file.format is SHAPEFILE else file.read()
        layer = _point_layer(source.name, content, options.layer) if file.format is GEOPACKAGE else None
        about, data = pyogrio.read_arrow(content, layer=layer, return_fids=has_ids, datetime_as_string=True, **settings)
        rows = pyogrio.read_info(content, layer=layer)["features"]
        if len(data) < rows and sidecars:
            rows -= _deleted_records(sidecars[".dbf"])
        if len(data) < rows:
            raise DataError(
                f"{source.name} is cut off or damaged: only {len(data):,} of its {rows:,} rows can be read."
            )
    check_size(source.name, columns=data.num_columns)
    try:
        data.validate(full=True)
    except pa.ArrowInvalid as error:
        raise DataError(f"{source.name} holds text that is not UTF-8. For a Shapefile, pass --encoding.") from error
    if about["geometry_type"] is None:
        raise DataError(f"{source.name} has no geometries.")
    wkb, data = arrow.plain(data.columns[-1]), _with_times(data.remove_column(data.num_columns - 1))
    if has_ids:
        data = data.replace_schema_metadata({FEATURE_ID_KEY: data.column_names[0]})
    return layer_part(source.name, data, about["geometry_name"] or "geometry", wkb, about["crs"])


def layer_part(file_name: str, attributes: pa.Table, geometry_name: str, wkb: Any, crs: str | None) -> Part:
    """Returns a file's rows, with the geometry as the last column."""
    name = distinct_names([*attributes.column_names, geometry_name])[-1]
    return Part(file_name, attributes.append_column(wkb_field(name, wkb.type, crs), wkb))


def _sidecars(name: str, path: Path | None) -> dict[str, Path]:
    """Returns a Shapefile's other files by suffix. Fails if it is incomplete."""
    if path is None or not SHAPEFILE.names(path):
        raise DataError(f"{name} is part of a Shapefile, which is several files. Name its .shp file.")
    with path.open("rb") as file:
        stated_size = 2 * int.from_bytes(file.read(28)[24:])
    if path.stat().st_size < stated_size:  # GDAL would read the missing geometries as empty
        raise DataError(f"{name} is cut off: it is shorter than its header says.")
    found = {other.suffix.lower(): other for other in sidecars_of(path)}
    for suffix in (".shx", ".dbf"):
        if suffix not in found:
            raise DataError(f"{name} lacks its {suffix} file.")
    return found


@contextmanager
def _named_alike(path: Path | None, sidecars: dict[str, Path]) -> Iterator[Path | None]:
    """Yields a Shapefile's path, or that of a copy if GDAL would miss a sidecar for the case of its name."""
    if path is None or all(other == path.with_suffix(suffix) for suffix, other in sidecars.items()):
        yield path
        return
    with TemporaryDirectory() as folder:
        for suffix, file in {".shp": path, **sidecars}.items():
            copyfile(file, Path(folder, f"layer{suffix}"))
        yield Path(folder, "layer.shp")


def _deleted_records(dbf: Path) -> int:
    """Counts the records of a dBase table that start with *, the mark of deletion. GDAL counts but skips them."""
    content = dbf.read_bytes()
    header_size, record_size = struct.unpack("<HH", content[8:12].ljust(4, b"\0"))
    return content[header_size :: record_size or 1].count(b"*")


def _point_layer(name: str, content: Any, asked: str | None) -> str:
    """Returns the layer asked for, or else the only one that has points, or else the only one with geometries."""
    import pyogrio

    spatial = {layer: kind for layer, kind in pyogrio.list_layers(content) if kind}
    of_points = [layer for layer, kind in spatial.items() if "Point" in kind or kind == "Unknown"]
    if asked is None and len(of_points) > 1:
        counts = {layer: pyogrio.read_info(content, layer, force_feature_count=True)["features"] for layer in of_points}
        of_points = [layer for layer in of_points if counts[layer]] or of_points[:1]
    return chosen_layer(name, "layer", asked, list(spatial), of_points)


def _with_times(data: pa.Table) -> pa.Table:
    """Parses each DateTime column whose values all have a time zone, or all lack one. GDAL would make all UTC."""
    for place, field in enumerate(data.schema):
        if (field.metadata or {}).get(b"GDAL:OGR:type") == b"DateTime":
            for zone in (None, "UTC"):
                with suppress(pa.ArrowInvalid):
                    data = data.set_column(place, field.name, arrow.cast(data.column(place), pa.timestamp("ms", zone)))
                    break
    return data


def join_files(files: Sequence[Part], options: ReadOptions) -> ArrowTable:
    table = ArrowTable(comparable(files), options.decimal)
    table.own_coordinates = [len(table.names) - 1]
    return table
