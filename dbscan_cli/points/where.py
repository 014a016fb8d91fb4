"""--where: excludes the rows that fail a condition."""

import operator
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.arrays import Flags, Numbers
from dbscan_cli.errors import UsageError, counted, quoted
from dbscan_cli.io import arrow
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.points.categories import loose_name, missing_cells, read_categories
from dbscan_cli.points.lookup import find_column
from dbscan_cli.points.samples import DATE
from dbscan_cli.points.times import EPOCH_SECONDS, read_times

_CONDITION = re.compile(r"(.+?)([!<=>]+)(.*)", re.DOTALL)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_CODE = re.compile(r"0\d+|\d{16,}")  # as numbers, these would equal other codes
_TIME_OF_DAY = re.compile(r"(\d?\d):(\d\d)(?::(\d\d(?:\.\d+)?))?", re.ASCII)
_LIST_ENTRY = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,]*?))\s*(?:,|\Z)""")
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

Comparison = Callable[[Any, Any], Any]


class Condition(NamedTuple):
    column: str
    operator: str
    values: list[str]  # several only for = and !=


def parse_conditions(entries: Sequence[str]) -> list[Condition]:
    """Reads the values of --where. An empty one sets no condition."""
    conditions = []
    for entry in filter(None, entries):
        match = _CONDITION.fullmatch(entry)
        if not match or not (match[2] in ("=", "==", "!=") or (match[2] in _ORDERINGS and match[3].strip())):
            raise UsageError(f"--where takes a condition such as 'depth<70' or 'class!=2,7', not {quoted(entry)}.")
        values = _list_entries(match[3])
        if match[2] in _ORDERINGS and len(values) > 1:
            raise UsageError(f"{match[2]} takes one value, not {quoted(match[3])}.", option="--where")
        conditions.append(Condition(match[1].strip(), match[2], values))
    return conditions


def _list_entries(text: str) -> list[str]:
    """Splits a list at its commas. An entry may be in quotes, and then may hold commas."""
    entries = []
    for match in _LIST_ENTRY.finditer(text):
        entries.append(match[1] or match[2] or match[3] or "")
        if not match[0].endswith(","):
            break
    return entries


def exclude_rows(table: Table, entries: Sequence[str], time_format: str | None) -> None:
    """Adds the rows that fail any condition to the table's excluded rows."""
    for condition in parse_conditions(entries):
        holds = _evaluate(table, condition, time_format)
        table.excluded = ~holds if table.excluded is None else table.excluded | ~holds


def _evaluate(table: Table, condition: Condition, time_format: str | None) -> Flags:
    """Compares the column as numbers, times or text, depending on what each of the condition's values is."""
    column, is_ordering = find_column(table.names, condition.column, "--where"), condition.operator in _ORDERINGS
    compare = _ORDERINGS.get(condition.operator, operator.eq)
    codes = [value for value in condition.values if _CODE.fullmatch(value) and not is_ordering]
    numbers = [value for value in condition.values if _NUMBER.fullmatch(value) and value not in codes]
    dates = [value for value in condition.values if re.match(DATE, value) and (is_ordering or _iso_time(value))]
    texts = [value for value in condition.values if value not in numbers + dates]
    if is_ordering and texts:
        return _order_text(table, column, compare, texts[0])
    if len(texts) > 1:  # the commas may be part of one value
        texts += [", ".join(condition.values), ",".join(condition.values)]
    matches = [
        *(_compare_numbers(table, column, compare, numbers) if numbers else []),
        *(_compare_times(table, column, compare, dates, time_format) if dates else []),
        *(_compare_text(table, column, compare, texts) if texts else []),
    ]
    found: Flags = np.logical_or.reduce(matches)
    return ~found if condition.operator == "!=" else found


def _order_text(table: Table, column: int, compare: Comparison, value: str) -> Flags:
    """Compares with a time of day, or else alphabetically. Refuses what would not sort that way, such as 2min."""
    if not table.rows:
        return np.zeros(0, bool)
    if _TIME_OF_DAY.fullmatch(value):
        codes, names = read_categories(table, column)
        seconds = np.array([_seconds_of_day(name.decode("latin-1")) for name in names.to_pylist()])
        if not len(seconds) or not np.isnan(seconds).all():
            return np.append(compare(seconds, _seconds_of_day(value)), False)[codes]
    if value[:1].isdecimal() or table.kinds()[column] is Kind.NUMBER:
        problem = f"column {quoted(table.names[column])} cannot be ordered against {quoted(value)}."
        raise UsageError(f"{problem} Give a number, a date or a time of day, as the column holds.", option="--where")
    return _compare_text(table, column, compare, [value])[0]


def _seconds_of_day(text: str) -> float:
    if not (match := _TIME_OF_DAY.fullmatch(text.strip())):
        return np.nan
    return 3600 * int(match[1]) + 60 * int(match[2]) + float(match[3] or 0)


def _compare_numbers(table: Table, column: int, compare: Comparison, values: list[str]) -> list[Flags]:
    if table.declared_kind(column) not in (None, Kind.NUMBER):
        problem = f"column {quoted(table.names[column])} holds no numbers. Write a time as 2024-01-31T14:05."
        raise UsageError(problem, option="--where")
    cells = table.numbers([column])[:, 0]
    if table.declared_kind(column) and table.column(column).type == pa.float32():
        cells = cells.astype(np.float32)  # so that a stored 5.1 equals 5.1
    if compare is not operator.eq and len(rows := np.flatnonzero(np.isnan(cells))):
        unread = int(np.count_nonzero(~missing_cells(table, column, rows)))
        if unread:
            warn(f"--where excludes {counted(unread, 'row')} in which {quoted(table.names[column])} is not a number.")
    return [_compare_number(table, column, cells, compare, value) for value in values]


def _compare_number(table: Table, column: int, cells: Numbers, compare: Comparison, value: str) -> Flags:
    with np.errstate(over="ignore"):
        holds = compare(cells, float(value))
    if _CODE.fullmatch(value):  # a float cannot tell such a number from its neighbours
        rows = np.flatnonzero(cells == float(value))
        texts = as_text(arrow.take(arrow.whole(table.column(column)), rows))
        for row, cell in zip(rows, texts.to_pylist(), strict=True):
            if cell.strip().isdigit():
                holds[row] = compare(int(cell), int(value))
    return holds


def _iso_time(text: str) -> datetime | None:
    """Parses ISO 8601, and converts a time with an offset to UTC."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time


def _compare_times(
    table: Table, column: int, compare: Comparison, values: list[str], time_format: str | None
) -> list[Flags]:
    if _iso_time(values[0]) is None:
        raise UsageError(f"write a time as 2024-01-31 or 2024-01-31T14:05, not {quoted(values[0])}.", option="--where")
    if time_format == EPOCH_SECONDS and table.kinds()[column] is not Kind.NUMBER:
        time_format = None  # it is meant for another column
    times = read_times(table, [column], time_format)
    if not times.valid.any():
        return [times.valid]
    if not pa.types.is_timestamp(times.type):
        problem = f"column {quoted(table.names[column])} holds no dates. For seconds since 1970, pass --time-format %s."
        raise UsageError(problem, option="--where")
    stamps = times.ticks.view(f"datetime64[{times.type.unit}]").astype("datetime64[us]")
    return [compare(stamps, np.datetime64(_iso_time(value), "us")) & times.valid for value in values]


def _compare_text(table: Table, column: int, compare: Comparison, values: list[str]) -> list[Flags]:
    codes, names = read_categories(table, column)
    cells = list(map(loose_name, names.to_pylist()))

    def matching(value: bytes) -> Flags:
        empty_matches = not value  # an empty cell has no order
        return np.array([*(compare(cell, value) for cell in cells), empty_matches])[codes]

    return [matching(loose_name(value.encode("utf-8", "surrogateescape"))) for value in values]
