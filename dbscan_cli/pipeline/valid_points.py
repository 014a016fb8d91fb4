"""Reads a table's points, and refuses a table that has rows but not one point."""

from dbscan_cli.diagnostics import collecting_warnings, skipping_invalid
from dbscan_cli.errors import DataError, InvalidRow
from dbscan_cli.io.table import Table
from dbscan_cli.points.advice import warn_of_dominant_column
from dbscan_cli.points.columns import Selection
from dbscan_cli.points.points import Points, Preprocessing, read_points

EVERY_ROW_SKIPPED = "Every row was skipped."


def read_valid_points(
    table: Table, selection: Selection, preprocessing: Preprocessing, may_skip_all: bool = False
) -> Points:
    points = read_points(table, selection, preprocessing)
    if table.rows and not len(points.cloud) and not may_skip_all:
        raise every_row_skipped(points)
    warn_of_dominant_column(points)
    return points


def every_row_skipped(points: Points) -> DataError:
    fault = _first_fault(points.table, points.selection, points.preprocessing)
    return DataError(f"{EVERY_ROW_SKIPPED} {fault}".strip())


def _first_fault(table: Table, selection: Selection, preprocessing: Preprocessing) -> str:
    try:
        with skipping_invalid(False), collecting_warnings():
            read_points(table, selection, preprocessing)
    except InvalidRow as error:
        return f"{error.place}: {error.problem}"
    return ""
