"""Reads a table's points, and refuses a table that has rows but not one point."""

from dataclasses import replace

from dbscan_cli.errors import DataError
from dbscan_cli.points.advice import dominant_column_warnings
from dbscan_cli.points.checks import SKIP_HINT
from dbscan_cli.points.columns import Selection
from dbscan_cli.points.points import Points, Preprocessing, read_points
from dbscan_cli.io.table import Table

EVERY_ROW_SKIPPED = "Every row was skipped."


def read_valid_points(
    table: Table, selection: Selection, preprocessing: Preprocessing, warnings: list[str], may_skip_all: bool = False
) -> Points:
    points = read_points(table, selection, preprocessing, warnings)
    if table.rows and not len(points.cloud) and not may_skip_all:
        raise every_row_skipped(points)
    warnings += dominant_column_warnings(points)
    return points


def every_row_skipped(points: Points) -> DataError:
    fault = _first_fault(points.table, points.selection, points.preprocessing)
    return DataError(f"{EVERY_ROW_SKIPPED} {fault}".strip())


def _first_fault(table: Table, selection: Selection, preprocessing: Preprocessing) -> str:
    try:
        read_points(table, selection, replace(preprocessing, skip_invalid=False), [])
    except DataError as error:
        return str(error).removesuffix(SKIP_HINT)
    return ""
