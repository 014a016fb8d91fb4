"""Reads any inputs as one table."""

from collections.abc import Sequence

from dbscan_cli.errors import DataError
from dbscan_cli.io.files.sources import Opened, Source, opened
from dbscan_cli.io.formats import CSV, FileFormat
from dbscan_cli.io.table import ReadOptions, Table, check_size
from dbscan_cli.progress import status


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
            files.append(_read_file(source, file, options))
    return _joined(common, files, options)


def table_of(source: Source, file: Opened, options: ReadOptions) -> Table:
    """Reads one input that is open already."""
    return _joined(file.format, [_read_file(source, file, options)], options)


def _read_file(source: Source, file: Opened, options: ReadOptions) -> object:
    file.format.check_installed()
    return file.format.module.read_file(source, file, options)


def _joined(common: FileFormat, files: list[object], options: ReadOptions) -> Table:
    table = common.module.join_files(files, options)
    table.format = common
    check_size("The input", table.rows)
    return table
