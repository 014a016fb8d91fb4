"""Parquet: reading files, joining them into a table, and writing one back as it was stored."""

from collections.abc import Sequence

import pyarrow as pa

from dbscan_cli.errors import DataError, printable
from dbscan_cli.io.columnar.parts import Part, comparable
from dbscan_cli.io.files.sources import Opened, Source
from dbscan_cli.io.formats.parquet.read import load_parquet
from dbscan_cli.io.formats.parquet.storage import ParquetTable, parquet_schema
from dbscan_cli.io.formats.parquet.write import write_parquet
from dbscan_cli.io.table import ReadOptions
from dbscan_cli.io.targets import Target


def read_file(source: Source, file: Opened, options: ReadOptions) -> Part:
    return load_parquet(source, file)


def join_files(files: Sequence[Part], options: ReadOptions) -> ParquetTable:
    parts = comparable(files)
    return ParquetTable(parts, options.decimal, parquet_schema(parts))


def write_table(target: Target, data: pa.Table) -> None:
    try:
        with target.output.writing() as file:
            write_parquet(file, data)
    except pa.ArrowNotImplementedError as error:
        raise DataError(f"Parquet lacks a column's type ({printable(str(error))}). Write .arrow.") from error
