"""Reads any inputs as one table."""

from collections.abc import Sequence

from dbscan_cli.errors import DataError, listed
from dbscan_cli.progress import status
from dbscan_cli.tables.formats.csv.load import CsvFile, load_csv
from dbscan_cli.tables.formats.csv.table import CsvTable
from dbscan_cli.tables.sources import Source, opened
from dbscan_cli.tables.table import ReadOptions, Table, check_size


def read_table(sources: Sequence[Source], options: ReadOptions) -> Table:
    status.begin("Reading")
    texts: list[CsvFile] = []
    parquets = []
    for source in sources:
        with opened(source) as file:
            if file.is_parquet:
                from dbscan_cli.tables.formats.parquet import load_parquet

                parquets.append(load_parquet(source, file))
            else:
                texts.append(load_csv(source.name, file, options))
        if texts and parquets:
            raise DataError(f"{texts[0].name} is CSV and {parquets[0].name} is Parquet. Inputs must be of one kind.")
    if len(parquets) > 1:
        parquets = [part.with_index_stored() for part in parquets]
    first, *others = texts or parquets
    for other in others:
        check_same_columns(first.name, first.names, other.name, other.names)
    if texts:
        table: Table = CsvTable(texts, options)
    else:
        from dbscan_cli.tables.formats.parquet import ParquetTable

        table = ParquetTable(parquets, options.decimal)
    check_size("The input", table.rows)
    return table


def check_same_columns(name: str, columns: list[str], other_name: str, other_columns: list[str]) -> None:
    if [column.strip().casefold() for column in columns] != [column.strip().casefold() for column in other_columns]:
        raise DataError(
            f"{other_name} has the columns {listed(other_columns)}, but {name} has {listed(columns)}. "
            "Inputs must have the same columns in the same order."
        )
