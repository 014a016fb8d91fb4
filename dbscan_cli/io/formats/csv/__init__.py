"""Delimited text: CSV, TSV, and columns separated by spaces."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from dbscan_cli.io import arrow
from dbscan_cli.io.files.sources import Opened, Source
from dbscan_cli.io.formats.csv.dialect import Dialect
from dbscan_cli.io.formats.csv.load import CsvFile, load_csv
from dbscan_cli.io.formats.csv.table import CsvTable
from dbscan_cli.io.formats.csv.write import appended_records, formatted_records
from dbscan_cli.io.table import ReadOptions, check_same_columns
from dbscan_cli.io.targets import Target
from dbscan_cli.io.text.text_output import refuse_to_drop_lines, write_text


def read_file(source: Source, file: Opened, options: ReadOptions) -> CsvFile:
    return load_csv(source.name, file, options)


def join_files(files: Sequence[CsvFile], options: ReadOptions) -> CsvTable:
    check_same_columns(files)
    return CsvTable(list(files), options)


def write_table(target: Target, data: pa.Table) -> None:
    write_text(target, formatted_records(data, data.column_names, Dialect(_delimiter(target, Dialect()))))


def write_records(target: Target, table: CsvTable, added: pa.Table, keep: np.ndarray | None) -> None:
    write_text(target, _output_records(target, table, added, keep), table.dialect.encoding)


def _output_records(
    target: Target, table: CsvTable, added: pa.Table, keep: np.ndarray | None
) -> Iterator[bytes | pa.Buffer]:
    """Returns the input's records with the added fields. They are reformatted only if the delimiter changes."""
    delimiter = _delimiter(target, table.dialect)
    if delimiter == table.dialect.delimiter:
        return appended_records(table, added, keep, every_line=target.output.replaces_input)
    refuse_to_drop_lines(target, table)
    columns = [*table.parsed_as(range(len(table.names)), pa.large_binary()), *map(arrow.plain, added.columns)]
    data = pa.Table.from_arrays(columns, [""] * len(columns))
    names = None if table.header is None else [*table.names, *added.column_names]
    dialect = table.dialect._replace(delimiter=delimiter, aligned=False)
    return formatted_records(data if keep is None else arrow.select(data, keep), names, dialect, from_text=True)


def _delimiter(target: Target, own: Dialect) -> str:
    """Returns the requested delimiter, or else the input's. A .csv file never gets tabs or runs of spaces."""
    if target.suffix == ".tsv":
        return "\t"
    if target.is_asked:
        return ","
    if target.suffix == ".csv" and not target.output.replaces_input and (own.delimiter == "\t" or own.aligned):
        return ","
    return own.delimiter
