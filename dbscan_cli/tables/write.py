"""Writes tables in the format that the options and the file's name ask for."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import DataError, UsageError, counted
from dbscan_cli.progress import status
from dbscan_cli.tables import arrow
from dbscan_cli.tables.formats.csv.dialect import Dialect
from dbscan_cli.tables.formats.csv.table import CsvTable
from dbscan_cli.tables.formats.csv.write import appended_records, formatted_records
from dbscan_cli.tables.outputs import Output
from dbscan_cli.tables.pandas_metadata import with_index_stored, with_text_names
from dbscan_cli.tables.sources import has_parquet_suffix
from dbscan_cli.tables.table import Table
from dbscan_cli.threads import in_parallel

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
# Names that promise a format which is not delimited text or Parquet.
_FOREIGN = frozenset(
    f".{suffix}"
    for suffixes in (
        "xlsx xlsm xlsb xls ods numbers doc docx odt rtf pdf html htm xml yaml yml toml",
        "json jsonl ndjson geojson geojsonl geojsons topojson bson msgpack",
        "feather arrow arrows ipc orc avro lance db sqlite sqlite3 duckdb mdb accdb sql",
        "gpkg shp shx dbf fgb gdb kml kmz gml gpx osm pbf mbtiles pmtiles dxf dwg",
        "las laz e57 ply pcd obj stl vtk vtp vtu",
        "npy npz pkl pickle joblib pt safetensors h5 hdf5 hdf h5ad nc zarr mat fits",
        "rds rda rdata sav dta sas7bdat xpt arff",
        "png jpg jpeg gif svg tif tiff",
        "zip xz lzma lz4 br snappy 7z rar tar tgz",
    )
    for suffix in suffixes.split()
)


class Format(StrEnum):
    CSV = "csv"
    TSV = "tsv"
    PARQUET = "parquet"


class Target(NamedTuple):
    output: Output
    format: Format | None  # None is the input's own dialect
    codec: str | None


def target_for(output: Output, asked: Format | None = None) -> Target:
    """Returns how to write an output, or refuses a name or a place that cannot have that format."""
    codec = _CODECS.get(output.path.suffix.lower())
    path = output.path.with_suffix("") if codec else output.path
    named = Format.PARQUET if has_parquet_suffix(path) else {".tsv": Format.TSV}.get(path.suffix.lower())
    if not asked and path.suffix.lower() in _FOREIGN:
        raise UsageError(f"{output.option} cannot write {path.suffix} files. Use .csv, .tsv or .parquet.")
    if (asked or named) is Format.PARQUET and output.is_terminal:
        raise UsageError("Parquet is binary, and the output is a terminal. Pass -o FILE, or use a pipe.")
    if (asked or named) is Format.PARQUET and codec:
        raise UsageError(f"Parquet is compressed inside. Leave {output.path.suffix} off the name of {output.name}.")
    return Target(output, asked or named, codec)


def write_rows(target: Target, table: Table, added: pa.Table, keep: np.ndarray | None, warnings: list[str]) -> None:
    """Writes the table's rows that are kept, with the added columns."""
    status.begin("Writing")
    if isinstance(table, CsvTable) and target.format is not Format.PARQUET:
        _write_text(target, _text_records(target, table, added, keep), table.dialect.encoding)
        return
    _refuse_to_drop_lines(target, table)
    if target.output.replaces_input and not target.format:
        target = target._replace(format=Format.PARQUET)  # it stays Parquet, whatever its name
    data = table.typed(warnings)
    if keep is not None or target.format is not Format.PARQUET:
        data = with_index_stored(data)
    write_table(target, extended(data, added, keep))


def _text_records(target: Target, table: CsvTable, added: pa.Table, keep: np.ndarray | None) -> Iterable[Any]:
    """Returns the input's own records or, under another delimiter, its cells."""
    delimiter = _delimiter(target, table.dialect)
    if delimiter == table.dialect.delimiter:
        return appended_records(table, added, keep, every_line=target.output.replaces_input)
    _refuse_to_drop_lines(target, table)
    cells = table.parsed_as(range(len(table.names)), pa.large_binary())
    data = extended(pa.Table.from_arrays(cells, [""] * len(cells)), added, keep)
    names = None if table.header is None else [*table.names, *added.column_names]
    return formatted_records(data, names, replace(table.dialect, delimiter=delimiter, aligned=False), from_text=True)


def _refuse_to_drop_lines(target: Target, table: Table) -> None:
    """Refuses to replace an input with its rows alone, if it has other lines."""
    if target.output.replaces_input and table.lines_left_out:
        raise UsageError(
            f"Writing over {target.output.name} in another format would lose "
            f"{counted(table.lines_left_out, 'title, comment or empty line')}. Name another file."
        )


def write_table(target: Target, data: pa.Table) -> None:
    if target.format is Format.PARQUET:
        from dbscan_cli.tables.formats.parquet import write_parquet

        with target.output.writing() as file:
            write_parquet(file, data)
    else:
        _write_text(target, formatted_records(data, data.column_names, Dialect(_delimiter(target, Dialect()))))


def _delimiter(target: Target, own: Dialect) -> str:
    """Returns the delimiter that is asked for, or else the input's. Nobody expects tabs or runs of spaces in a .csv."""
    if target.format:
        return "\t" if target.format is Format.TSV else ","
    named_csv = ".csv" in map(str.lower, target.output.path.suffixes[-2:])
    if named_csv and not target.output.replaces_input and (own.delimiter == "\t" or own.aligned):
        return ","
    return own.delimiter


def extended(data: pa.Table, added: pa.Table, keep: np.ndarray | None) -> pa.Table:
    """Returns the rows that are kept, with the added columns."""
    for name, column in zip(added.column_names, added.columns, strict=True):
        data = data.append_column(name, arrow.plain(column))
    return with_text_names(data if keep is None else arrow.select(data, keep))


def _write_text(target: Target, parts: Iterable[Any], encoding: str | None = None) -> None:
    if encoding:
        parts = codecs.iterencode((bytes(part).decode() for part in parts), encoding)
    try:
        with target.output.writing() as file:
            for part in _compressed(parts, target.codec) if target.codec else parts:
                file.write(part)
    except UnicodeError as error:
        raise DataError(f"A new column's name cannot be written in {encoding}. Change --label-column.") from error


def _compressed(parts: Iterable[Any], codec: str) -> Iterable[pa.Buffer]:
    """Compresses the parts side by side, since all three formats allow one stream after another."""
    import bz2

    def compress(part: bytes) -> Any:
        # Arrow offers bzip2 only as a stream. Its codecs have state, so threads must not share one.
        return bz2.compress(part) if codec == "bz2" else pa.Codec(codec, compression_level=3).compress(part)

    return in_parallel(compress, _gathered(parts))


def _gathered(parts: Iterable[Any]) -> Iterator[bytes]:
    """Joins small parts, which would compress badly."""
    batch: list[Any] = []
    for part in parts:
        batch.append(part)
        if sum(map(len, batch)) >= 2**19:
            yield b"".join(batch)
            batch = []
    yield b"".join(batch)
