"""Reads any inputs as one table."""

from collections.abc import Sequence

from dbscan_cli.errors import DataError
from dbscan_cli.progress import status
from dbscan_cli.tables.formats import CSV
from dbscan_cli.tables.sources import Source, opened
from dbscan_cli.tables.table import ReadOptions, Table, check_size


def read_table(sources: Sequence[Source], options: ReadOptions) -> Table:
    status.begin("Reading")
    files: list[object] = []
    common = CSV
    for source in sources:
        with opened(source) as file:
            if files and file.format is not common:
                raise DataError(
                    f"{sources[0].name} is {common.name} and {source.name} is {file.format.name}. "
                    "Inputs must be of one kind."
                )
            common = file.format
            common.check_installed()
            files.append(common.module.read_file(source, file, options))
    table = common.module.join_files(files, options)
    table.format = common
    check_size("The input", table.rows)
    return table
