"""Reads any column of the table, for the points alone, as something that can be summed, ordered or counted."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Flags, Floats, Numbers
from dbscan_cli.errors import DataError, Failure, UsageError, counted, quoted
from dbscan_cli.points.categories import read_categories
from dbscan_cli.points.points import Points
from dbscan_cli.points.times import read_times
from dbscan_cli.tables import arrow, numbers
from dbscan_cli.tables.table import Kind
from dbscan_cli.tables.text import as_text
from dbscan_cli.tables.text_points import replace_pattern

_DATE = r"^(\d{1,4}[-/.]\w{1,9}[-/.]\d|\d{1,2} \pL{3,9}\.? \d{4}|\pL{3,9}\.? \d{1,2},? \d{4})"
_NEEDLESS_ZEROS = r"\.0+$|(\.\d*[1-9])0+$"
_TRUTH = "(?i)^(true|false)$"
_SAMPLE_CELLS = 2000
_MISSING = "(?i)^(" + "|".join(rf"\Q{word}\E" for word in sorted(numbers.MISSING)) + ")$"


class Cells(NamedTuple):
    values: Numbers  # [point]
    filled: Flags
    time_type: pa.DataType | None = None  # if the values are its ticks
    decimals: int = 0  # the values are whole numbers of this decimal place
    are_ranks: bool = False  # the values only order the cells


def read_codes(points: Points, column: int, skip_invalid: bool, warnings: list[str]) -> Cells:
    """Returns a number for each distinct value, and -1 for empty cells. NA is empty only among numbers."""
    codes, names = read_categories(points.table, column)
    text = names.view(pa.large_string())
    if arrow.matches(text, f"{_MISSING}|{_NEEDLESS_ZEROS}|^-0$").any() and points.table.kinds()[column] is Kind.NUMBER:
        shortest = replace_pattern(replace_pattern(text, _NEEDLESS_ZEROS, r"\1"), "^-0$", "0")
        merged = arrow.call("dictionary_encode", arrow.where(_is_filled(text), shortest))
        codes = np.append(arrow.to_numpy(merged.indices, -1), -1)[codes]
    codes = points.by_point(codes)
    return Cells(codes, codes >= 0)


def read_amounts(points: Points, column: int, skip_invalid: bool, warnings: list[str]) -> Cells:
    """Returns numbers, times, or true and false as 1 and 0. Refuses anything else."""
    cells = _amounts(points, column, skip_invalid, warnings)
    if cells is None:
        raise UsageError(
            f"--aggregate: column {quoted(points.table.names[column])} does not hold numbers. "
            "For text there are min, max, distinct and top."
        )
    return cells


def read_order(points: Points, column: int, skip_invalid: bool, warnings: list[str]) -> Cells:
    """Returns values that sort as the cells do: by amount, by time, or else by their characters' codes."""
    if cells := _amounts(points, column, skip_invalid, warnings):
        # A date stays a date, and a decimal keeps its digits.
        keeps_cell = cells.time_type is not None or points.table.declared_kind(column) is Kind.NUMBER
        return cells._replace(are_ranks=keeps_cell)
    codes, names = read_categories(points.table, column)
    ranks = np.append(np.argsort(arrow.to_numpy(arrow.call("array_sort_indices", names))), -1)
    return Cells(points.by_point(ranks[codes]), points.by_point(codes >= 0), are_ranks=True)


def _amounts(points: Points, column: int, skip_invalid: bool, warnings: list[str]) -> Cells | None:
    """Returns None for a column of words, or of anything else that is no amount."""
    table = points.table
    if points.times is not None and points.selection.time_columns == [column]:
        time_type = points.times.type if hasattr(points.times.type, "unit") else None
        return Cells(points.by_point(points.times.ticks), points.by_point(points.times.valid), time_type)
    if table.declared_kind(column) is not None:
        return _stored(points, column, warnings)
    if table.kinds()[column] is Kind.NUMBER:
        floats = points.by_point(table.numbers([column])[:, 0])
        cells = Cells(_whole_if_all_are(points, column, floats), ~np.isnan(floats))
        expected = "a number"
    else:
        text = _text(points, column)
        sample = text[:_SAMPLE_CELLS]
        if not _is_filled(sample).any():
            sample = arrow.select(text, _is_filled(text))[:_SAMPLE_CELLS]
        filled = np.count_nonzero(_is_filled(sample))
        if np.count_nonzero(arrow.matches(sample, _TRUTH)) == filled:
            cells = Cells(arrow.matches(text, "(?i)^true$").astype(np.int64), arrow.matches(text, _TRUTH))
            expected = "true or false"
        elif 2 * np.count_nonzero(arrow.matches(sample, _DATE)) >= filled:
            cells, expected = _dates(points, column, warnings), "a time"
        else:
            return None
    if not cells.filled.all():
        unread = np.flatnonzero(~cells.filled)
        _refuse(
            points,
            column,
            unread[_is_filled(arrow.take(_text(points, column), unread))],
            expected,
            skip_invalid,
            warnings,
        )
    return cells


def _stored(points: Points, column: int, warnings: list[str]) -> Cells | None:
    """Returns the amounts of a column that has a type."""
    stored = arrow.whole(arrow.plain(points.table.column(column)))
    kind = stored.type
    if pa.types.is_temporal(kind):
        return _times(points, column, warnings)
    if not (arrow.is_number(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind)):
        return None
    if not pa.types.is_floating(kind):
        with suppress(pa.ArrowInvalid):  # decimals past 64 bits
            whole, decimals = stored, max(getattr(kind, "scale", 0), 0)
            if decimals:
                whole = arrow.cast(stored, pa.decimal128(38, decimals)).view(pa.decimal128(38))
            if kind != pa.uint64():
                whole = arrow.cast(whole, pa.int64())
            values, filled = arrow.to_numpy(whole, 0), arrow.is_valid(whole)
            return Cells(points.by_point(values), points.by_point(filled), decimals=decimals)
    floats = points.by_point(arrow.to_floats(stored)).astype(np.float64, copy=False)
    return Cells(floats, ~np.isnan(floats))


def _times(points: Points, column: int, warnings: list[str]) -> Cells:
    times = read_times(points.table, [column], None, warnings)
    time_type = times.type if hasattr(times.type, "unit") else None
    return Cells(points.by_point(times.ticks), points.by_point(times.valid), time_type)


def _dates(points: Points, column: int, warnings: list[str]) -> Cells:
    try:
        return _times(points, column, warnings)
    except Failure as failure:
        raise DataError(
            f"--aggregate: the dates in column {quoted(points.table.names[column])} can be read in more than one way. "
            "Write them as YYYY-MM-DD."
        ) from failure


def _text(points: Points, column: int) -> pa.Array:
    text = arrow.trimmed(as_text(arrow.whole(points.table.column(column))), numbers.PADDING)
    return text if points.valid is None else arrow.select(text, points.valid)


def _is_filled(text: pa.Array) -> Flags:
    return arrow.is_valid(text) & ~arrow.matches(text, _MISSING)


def _whole_if_all_are(points: Points, column: int, floats: Floats) -> Numbers:
    """Returns integers if the numbers are all whole and fit 64 bits, with 0 for empty cells."""
    is_empty = np.isnan(floats)
    if not (is_empty | (floats == np.rint(floats))).all():
        return floats
    numbers = np.where(is_empty, 0, floats)
    if np.abs(numbers).max(initial=0) < 2**53:
        return numbers.astype(np.int64)
    for kind in (pa.int64(), pa.uint64()):
        with suppress(pa.ArrowInvalid):
            exact = arrow.cast(arrow.where(~is_empty, _text(points, column)), pa.decimal128(38))
            return arrow.to_numpy(arrow.cast(exact, kind), 0)
    return floats


def _refuse(points: Points, column: int, bad: Numbers, expected: str, skip_invalid: bool, warnings: list[str]) -> None:
    """Stops at the first of the points whose cell cannot be read, or warns that they are left out."""
    if not len(bad):
        return
    table, row = points.table, int(points.rows_of(bad[:1])[0])
    name, cell = quoted(table.names[column]), quoted(table.cells(row)[column])
    fault = f"{table.place(row)}, column {name}: {cell} is not {expected}."
    if not skip_invalid:
        raise DataError(f"{fault} Mend it, or pass --on-invalid skip to leave it out of --aggregate.")
    warning = f"{fault} --aggregate leaves out {counted(len(bad), 'such cell')}."
    if warning not in warnings:
        warnings.append(warning)
