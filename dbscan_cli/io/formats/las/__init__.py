"""Lidar points as LAS or LAZ, through laspy."""

from collections.abc import Sequence

import pyarrow as pa

from dbscan_cli.errors import UsageError
from dbscan_cli.io.formats.las.table import LasFile, LasTable, read_file
from dbscan_cli.io.formats.las.write import write_records
from dbscan_cli.io.table import ReadOptions, check_same_columns
from dbscan_cli.io.targets import Target

__all__ = ["join_files", "read_file", "write_records", "write_table"]


def join_files(files: Sequence[LasFile], options: ReadOptions) -> LasTable:
    check_same_columns(files)
    return LasTable(files)


def write_table(target: Target, data: pa.Table) -> None:
    raise UsageError(f"{target.output.name} would not hold lidar points, so it cannot be LAS. Use .csv or .parquet.")
