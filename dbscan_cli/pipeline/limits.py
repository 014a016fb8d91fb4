"""Fails a run whose input was read but is unusable: every row is invalid, or the noise exceeds --max-noise."""

from dbscan_cli.diagnostics import collecting_warnings, skipping_invalid
from dbscan_cli.errors import DataError, InvalidRow, TooMuchNoise, counted
from dbscan_cli.io.table import Table
from dbscan_cli.points.columns import Selection
from dbscan_cli.points.points import Points, Preprocessing, read_points
from dbscan_cli.points.profile import ColumnProfile
from dbscan_cli.points.units import parse_noise_limit, rows_allowed
from dbscan_cli.results.report import ClusterReport

EVERY_ROW_SKIPPED = "Every row was skipped."


def read_valid_points(
    table: Table,
    selection: Selection,
    preprocessing: Preprocessing,
    may_skip_all: bool = False,
    profile: ColumnProfile | None = None,
) -> Points:
    points = read_points(table, selection, preprocessing, profile)
    if points.skipped and not len(points.cloud) and not may_skip_all:
        raise every_row_skipped(points)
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


def exceeds(max_noise: str | None, found: int, rows: int) -> bool:
    return max_noise is not None and found > rows_allowed(parse_noise_limit(max_noise), rows)


def noise_error(max_noise: str | None, report: ClusterReport) -> TooMuchNoise | None:
    """Returns the error for a run that is past the limit. One with no rows is too: a stopped feed must not pass."""
    rows, found = report["rows"] - report["excluded"], report["noise"] + report["skipped"]
    if max_noise is not None and not rows:
        return TooMuchNoise("There are no rows to cluster, so --max-noise cannot be met.")
    if not exceeds(max_noise, found, rows):
        return None
    roles = "noise or skipped" if report["skipped"] else "noise"
    return TooMuchNoise(
        f"{found:,} of {counted(rows, 'row')} ({found / rows:.2%}) are {roles}, more than --max-noise {max_noise}."
    )


def check_noise(max_noise: str | None, report: ClusterReport) -> None:
    if error := noise_error(max_noise, report):
        raise error
