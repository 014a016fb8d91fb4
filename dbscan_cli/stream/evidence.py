"""Chooses the earlier rows that every batch repeats, so that it is read in the same way as a whole file.

For example, a kept row with `13/02/2024` shows that `01/02/2024` in a later batch is day-first.
"""

from collections.abc import Hashable, Iterator

import numpy as np

from dbscan_cli.io import arrow
from dbscan_cli.io.table import Kind
from dbscan_cli.points.lookup import find_column
from dbscan_cli.points.points import Points
from dbscan_cli.points.times import PER_SECOND
from dbscan_cli.points.where import parse_conditions
from dbscan_cli.stream.batches import FEW_ROWS

_DECIMAL_MARK = r"""[.,](?:\d{0,2}|\d{4,})[\s"]*$|^[\s"+-]*(?:0?|\d{4,})[.,]\d|\.\d+,|,\d+\.|[.,]\d*[eE]"""
_ANY_MARK = r"\d[.,]\d"
_DAYS_PAST_12 = (r"^\W*(?:1[3-9]|[23]\d)[-/.]", r"^\W*\d\d?[-/.](?:1[3-9]|[23]\d)[-/.]")
_UTC_OFFSETS = (r":\d\d.*(?:Z|UTC|GMT|[+-]\d)", r":\d\d.*[+-][0:]*[1-9]")


class Evidence:
    """For each fact about the columns, the first row that shows it."""

    def __init__(self) -> None:
        self._found: set[Hashable] = set()

    def new_rows(self, points: Points) -> set[int]:
        """Returns the rows of a batch that show something that no earlier row did."""
        found = dict(self._typical_rows(points))
        for column, patterns in _patterns(points):
            name = points.table.names[column]
            if (name, patterns[0]) in self._found and patterns[0] == _DECIMAL_MARK:
                continue
            missing = [pattern for pattern in patterns if (name, pattern) not in self._found]
            if not missing or not arrow.is_text((text := points.table.column(column)).type):
                continue
            for pattern in missing:
                matches = arrow.matches(arrow.whole(text), pattern)
                if points.valid is not None and column in points.selection.used:
                    matches = matches & points.valid
                if matches.any():
                    found[name, pattern] = int(matches.argmax())
        rows = {row for fact, row in found.items() if fact not in self._found}
        self._found.update(found)
        return rows

    def _typical_rows(self, points: Points) -> Iterator[tuple[Hashable, int]]:
        """Yields the first rows, which show the keys and the kinds of values, and a row for each day of the month."""
        for row in range(min(FEW_ROWS, points.table.rows)):
            yield ("row", row), row
        for point, row in enumerate(points.rows_of(np.arange(min(FEW_ROWS, len(points.cloud)))).tolist()):
            yield ("point", point), row
        if points.times is not None and (unit := getattr(points.times.type, "unit", None)):
            dates = points.times.ticks.view(f"datetime64[{unit}]").astype("datetime64[D]")
            rows = np.flatnonzero(points.times.valid)
            rows = rows[np.unique(dates[rows], return_index=True)[1]]
            days = dates[rows] - dates[rows].astype("datetime64[M]")
            yield from zip(days.tolist(), rows.tolist(), strict=True)


def _patterns(points: Points) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Yields each column whose text matters to later rows, with a regular expression for each thing to look for."""
    selection, times = points.selection, points.times
    for column in selection.number_columns:
        yield column, (_DECIMAL_MARK, _ANY_MARK)
    if selection.kind is Kind.GEOMETRY:
        yield selection.coordinates[0], ("(?i)SRID=0*[1-9]",)
    for condition in parse_conditions(points.preprocessing.where):
        yield find_column(points.table.names, condition.column, "--where"), (*_DAYS_PAST_12, _DECIMAL_MARK, _ANY_MARK)
    if times is not None and times.ticks.dtype.kind == "f":
        yield selection.times_source[0], (_DECIMAL_MARK, _ANY_MARK)
    elif times is not None and getattr(times.type, "tz", None):
        yield selection.times_source[-1], _UTC_OFFSETS


def values_of(points: Points, row: int) -> list[float] | None:
    """Returns a row's coordinates and its time in seconds, to compare between batches. None if the row is invalid."""
    if points.valid is not None and not points.valid[row]:
        return None
    point = row if points.valid is None else np.count_nonzero(points.valid[:row])
    values: list[float] = points.unscaled[point].tolist()
    if points.times is not None:
        values.append(points.times.ticks[row].item() / PER_SECOND[getattr(points.times.type, "unit", "s")])
    return values
