"""The input as chunks of whole row groups, which workers read for themselves."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from dbscan_cli.errors import DataError, UsageError
from dbscan_cli.points.columns import Selection
from dbscan_cli.tables.formats.parquet import ParquetPart, ParquetTable, open_parquet, partition_types, read_row_groups
from dbscan_cli.tables.read import check_same_columns
from dbscan_cli.tables.sources import Source, opened

_CHUNK_ROWS, _CHUNK_BYTES = 2_000_000, 2**27
_HEAD_ROWS = 1000


class Chunk(NamedTuple):
    path: str  # absolute
    source: Source
    row_groups: range
    first_in_file: int
    first_row: int  # in the whole table
    rows: int


class Dataset(NamedTuple):
    chunks: list[Chunk]
    head: ParquetTable  # the first few rows
    partition_types: dict[str, pa.DataType]

    @property
    def rows(self) -> int:
        return self.chunks[-1].first_row + self.chunks[-1].rows


def open_dataset(sources: Sequence[Source]) -> Dataset:
    """Reads only the footers and a few rows."""
    chunks: list[Chunk] = []
    heads: list[ParquetPart] = []
    for source in sources:
        if source.path is None or (source.path.exists() and not source.path.is_file()):
            raise UsageError("--scheduler reads Parquet files or folders, not a pipe.")
        with opened(source) as file:
            if not (file.is_parquet and file.stream.seekable()):
                raise UsageError(f"--scheduler reads only Parquet, and {source.name} is not.")
            path = str(source.path.absolute())
            reader = open_parquet(pa.OSFile(path))
            wanted = not any(len(head.data) for head in heads) and reader.metadata.num_rows
            batches = [next(reader.iter_batches(_HEAD_ROWS))] if wanted else []
            heads.append(
                ParquetPart(source.name, pa.Table.from_batches(batches, reader.schema_arrow), source.partition)
            )
        check_same_columns(heads[0].name, heads[0].names, source.name, heads[-1].names)
        if heads[0].names != heads[-1].names:
            raise DataError(f"{source.name} and {heads[0].name} spell their columns' names differently.")
        chunks += _chunks_of(path, source, reader.metadata, chunks[-1].first_row + chunks[-1].rows if chunks else 0)
    types = partition_types([source.partition for source in sources])
    return Dataset([chunk for chunk in chunks if chunk.rows] or chunks[:1], ParquetTable(heads, None, types), types)


def _chunks_of(path: str, source: Source, metadata: Any, first_row: int) -> list[Chunk]:
    chunks, size = [Chunk(path, source, range(0), 0, first_row, 0)], 0
    for number in range(metadata.num_row_groups):
        group, last = metadata.row_group(number), chunks[-1]
        size += group.total_byte_size
        if last.rows and (last.rows + group.num_rows > _CHUNK_ROWS * 1.1 or size > _CHUNK_BYTES):
            done = last.first_in_file + last.rows
            chunks.append(last := Chunk(path, source, range(number, number), done, first_row + done, 0))
            size = group.total_byte_size
        chunks[-1] = last._replace(row_groups=range(last.row_groups.start, number + 1), rows=last.rows + group.num_rows)
    return chunks


def read_chunk(chunk: Chunk, types: dict[str, pa.DataType], columns: list[str] | None = None) -> ParquetTable:
    """With `columns`, just those and the folders' partition columns."""
    with opened(Source(Path(chunk.path))):
        reader = open_parquet(pa.OSFile(chunk.path))
        stored = columns and [name for name in columns if name in reader.schema_arrow.names]
        data = read_row_groups(reader, chunk.row_groups, stored)
    return ParquetTable(
        [ParquetPart(chunk.source.name, data, chunk.source.partition, chunk.first_in_file)], None, types
    )


def reselected(selection: Selection, names: list[str], table: ParquetTable) -> Selection:
    """The same columns, by their places in a table that has only some of `names`."""

    def place(column: int | None) -> int | None:
        return None if column is None else table.names.index(names[column])

    return replace(
        selection,
        coordinates=[table.names.index(names[column]) for column in selection.coordinates],
        by=[table.names.index(names[column]) for column in selection.by],
        weight=place(selection.weight),
        time=place(selection.time),
    )
