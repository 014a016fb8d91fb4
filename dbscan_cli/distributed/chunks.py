"""Splits Parquet input into chunks of whole row groups, which the workers read directly."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from dbscan_cli.errors import DataError, UsageError
from dbscan_cli.io.columnar.parts import Part
from dbscan_cli.io.files.sources import Snapshot, Source, opened
from dbscan_cli.io.formats import PARQUET
from dbscan_cli.io.formats.parquet.read import ParquetReader
from dbscan_cli.io.formats.parquet.storage import ParquetTable, parquet_schema
from dbscan_cli.io.table import check_same_columns

_CHUNK_ROWS, _CHUNK_BYTES = 2_000_000, 2**27
_HEAD_ROWS = 1000


class Chunk(NamedTuple):
    place: Source  # with an absolute path
    source: Source  # as the user named it
    int96_unit: str
    row_groups: range
    first_row: int  # in the whole table
    rows: int


class Dataset(NamedTuple):
    chunks: list[Chunk]
    head: ParquetTable  # the first few rows
    schema: pa.Schema  # common to all chunks
    snapshots: list[Snapshot]  # to detect files that change during the run
    rows: int


def open_dataset(sources: Sequence[Source]) -> Dataset:
    """Splits the files into chunks. Only their footers and the first few rows are read."""
    chunks: list[Chunk] = []
    heads: list[Part] = []
    snapshots = []
    first_row = 0
    for source in sources:
        location = source.remote or source.path
        if location is None or (source.path and source.path.exists() and not source.path.is_file()):
            raise UsageError("--scheduler reads Parquet files or folders, not a pipe.")
        snapshots.append(Snapshot(source.name, location))
        with opened(source) as file:
            if file.format is not PARQUET or not file.stream.seekable():
                raise UsageError(f"--scheduler reads only Parquet, and {source.name} is not.")
            place = source._replace(path=source.path and source.path.absolute())
            reader = ParquetReader(source, _arrow_file(place))
            heads.append(reader.head(0 if first_row else _HEAD_ROWS).with_index_stored())
        check_same_columns([heads[0], heads[-1]])
        if heads[0].names != heads[-1].names:
            raise DataError(f"{source.name} and {heads[0].name} write their column names differently.")
        for row_groups, rows in _row_group_ranges(reader.metadata):
            chunks.append(Chunk(place, source, reader.int96_unit, row_groups, first_row, rows))
            first_row += rows
    schema = parquet_schema(heads)
    filled = [chunk for chunk in chunks if chunk.rows]
    return Dataset(filled or chunks[:1], ParquetTable(heads, None, schema), schema, snapshots, first_row)


def _arrow_file(source: Source) -> pa.NativeFile:
    return source.remote.open() if source.remote else pa.OSFile(str(source.path))


def _row_group_ranges(metadata: Any) -> Iterator[tuple[range, int]]:
    """Yields the row groups of each of a file's chunks, and its number of rows."""
    start = rows = size = 0
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        if rows and (rows + group.num_rows > _CHUNK_ROWS * 1.1 or size + group.total_byte_size > _CHUNK_BYTES):
            yield range(start, number), rows
            start, rows, size = number, 0, 0
        rows += group.num_rows
        size += group.total_byte_size
    yield range(start, metadata.num_row_groups), rows


def read_chunk(chunk: Chunk, schema: pa.Schema, columns: list[str] | None = None) -> ParquetTable:
    """Reads a chunk, cast to the common schema. With `columns`, only those are read."""
    with opened(chunk.place):
        reader = ParquetReader(chunk.source, _arrow_file(chunk.place), chunk.int96_unit)
        if columns is None:
            part = reader.read(chunk.row_groups).with_index_stored()
        else:
            stored = [name for name in columns if name in reader.schema.names]
            part = reader.read(chunk.row_groups, stored or reader.schema.names[:1])  # no columns would mean no rows
            part = part._replace(partition=tuple(pair for pair in part.partition if pair[0] in columns))
            if not set(columns) <= set(part.names):
                part = part.with_index_stored()
            schema = pa.schema([schema.field(name) for name in part.names], schema.metadata)
    return ParquetTable([part], None, schema)
