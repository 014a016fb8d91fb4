"""--where: excludes the rows that fail a condition."""

import operator
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Flags
from dbscan_cli.errors import UsageError, quoted
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.points.categories import loose_name, read_categories
from dbscan_cli.points.columns import find_column
from dbscan_cli.points.samples import DATE
from dbscan_cli.points.times import EPOCH_SECONDS, read_times

_CONDITION = re.compile(r"(.+?)(!=|<=|>=|==|=|<|>)(.*)", re.DOTALL)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_CODE = re.compile(r"0\d+|\d{16,}")  # as numbers, these would equal other codes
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
        if not match or (match[2] in _ORDERINGS and not match[3].strip()):
            raise UsageError(f"--where takes a condition such as 'depth<70' or 'class!=2,7', not {quoted(entry)}.")
        values = [match[3]] if match[2] in _ORDERINGS else match[3].split(",")
        conditions.append(Condition(match[1].strip(), match[2], [value.strip() for value in values]))
    return conditions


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
    if is_ordering and texts and table.rows and table.kinds()[column] is Kind.NUMBER:
        problem = f"column {quoted(condition.column)} holds numbers, and {quoted(texts[0])} is not one."
        raise UsageError(problem, option="--where")
    matches = [
        *(_compare_numbers(table, column, compare, numbers) if numbers else []),
        *(_compare_times(table, column, compare, dates, time_format) if dates else []),
        *(_compare_text(table, column, compare, texts) if texts else []),
    ]
    found: Flags = np.logical_or.reduce(matches)
    return ~found if condition.operator == "!=" else found


def _compare_numbers(table: Table, column: int, compare: Comparison, values: list[str]) -> list[Flags]:
    if table.declared_kind(column) not in (None, Kind.NUMBER):
        problem = f"column {quoted(table.names[column])} holds no numbers. Write a time as 2024-01-31T14:05."
        raise UsageError(problem, option="--where")
    cells = table.numbers([column])[:, 0]
    if table.declared_kind(column) and table.column(column).type == pa.float32():
        cells = cells.astype(np.float32)  # so that a stored 5.1 equals 5.1
    with np.errstate(over="ignore"):
        return [compare(cells, float(value)) for value in values]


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
