"""Finds the decimal mark and the order of day and month that a batch shows, so that later batches are read alike."""

import re
from typing import NamedTuple

import numpy as np

from dbscan_cli.io.text.numbers import is_number, proven_mark
from dbscan_cli.points.lookup import find_column
from dbscan_cli.points.points import Points
from dbscan_cli.points.samples import DATE
from dbscan_cli.points.times import read_times
from dbscan_cli.points.where import parse_conditions

_ORDERS = ("day-first", "month-first", "year-first")
_NUMERIC_DATE = re.compile(r"\D*\d\d?[-/. ]\d\d?[-/. ]\d")
_LAST_MARK = re.compile(r"([.,])[^.,]*$")


class Formats(NamedTuple):
    """Values for --decimal and --time-format. Each is None until a batch shows it, and stays None if it is given."""

    decimal: str | None = None
    date_order: str | None = None


def decimal_mark(points: Points) -> str | None:
    """Returns the mark in a number that was read as a fraction, or else the one that the first row proves."""
    table, selection = points.table, points.selection
    columns = [*selection.number_columns, *_tested_columns(points, dates=False)]
    if points.times is not None and points.times.ticks.dtype.kind == "f":
        columns += selection.times_source
    if not (columns := sorted({column for column in columns if table.declared_kind(column) is None})):
        return None
    values = table.numbers(columns)
    row, place = divmod(int((np.abs(np.modf(values)[0]) > 0).argmax()), len(columns))
    cells = table.cells(row)
    if abs(np.modf(values[row, place])[0]) > 0 and (found := _LAST_MARK.search(cells[columns[place]])):
        return found[1]
    return proven_mark(cells[column] for column in columns)


def date_order(points: Points) -> str | None:
    """Returns the order of day, month and year if only one reads the most dates in every column."""
    sources = [[column] for column in _tested_columns(points, dates=True)]
    if points.times is not None:
        if not hasattr(points.times.type, "unit"):  # with an order, plain numbers would be read as dates
            return None
        sources.append(points.selection.times_source)
    cells = points.table.cells(int(points.rows_of(np.array([0]))[0]))
    if not any(_NUMERIC_DATE.match(cells[columns[0]]) for columns in sources):
        return None
    counts = np.array([[read_times(points.table, each, order).valid.sum() for order in _ORDERS] for each in sources])
    best = np.flatnonzero((counts == counts.max(axis=1, keepdims=True)).all(axis=0))
    return _ORDERS[best[0]] if len(best) == 1 else None


def _tested_columns(points: Points, dates: bool) -> list[int]:
    """Returns the columns that --where compares with dates, or else with numbers."""
    return [
        find_column(points.table.names, condition.column, "--where")
        for condition in parse_conditions(points.preprocessing.where)
        if any(re.match(DATE, value) if dates else is_number(value) for value in condition.values)
    ]
