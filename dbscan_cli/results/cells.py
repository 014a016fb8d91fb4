"""Reads a column for --aggregate: as numbers to add up, as values to sort, or as categories to count."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.diagnostics import skips_invalid, warn
from dbscan_cli.engine.arrays import Flags, Floats, Ints, Numbers
from dbscan_cli.errors import DataError, Failure, InvalidRow, UsageError, counted, printable, quoted
from dbscan_cli.io import arrow
from dbscan_cli.io.formats import CSV
from dbscan_cli.io.table import Kind
from dbscan_cli.io.text import numbers
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.io.text.text_points import replace_pattern
from dbscan_cli.points.categories import is_filled, read_categories
from dbscan_cli.points.points import Points
from dbscan_cli.points.samples import DATE
from dbscan_cli.points.times import Times, read_times

_TRUTH = "(?i)^(true|false)$"
_NEEDLESS_ZEROS = r"\.0+$|(\.\d*[1-9])0+$"
_SAMPLE_ROWS = 200


class Cells(NamedTuple):
    """A column's values for the clustered points."""

    values: Numbers
    filled: Flags
    time_type: pa.DataType | None = None  # set if the values are times of this type, as integers
    decimals: int = 0  # the values are integers, to be divided by 10**decimals
    are_ranks: bool = False  # the values serve only for sorting, so results are copied from the cells
    names: pa.Array | None = None  # for a text column, the text of each value


class CellReader:
    """Reads and caches columns. Parsing one column of a text file costs a pass over the whole file."""

    def __init__(self, points: Points, amounts: Sequence[int]) -> None:
        """Parses the numeric columns among `amounts` in one pass, ahead of the calls to `amounts` and `order`."""
        self._points, self._table = points, points.table
        self._kinds = self._table.kinds()
        written = [c for c in dict.fromkeys(amounts) if self._is_text(c) and self._kinds[c] is Kind.NUMBER]
        self._floats = dict(zip(written, self._table.numbers(written).T, strict=True)) if written else {}
        self._known_amounts: dict[int, Cells | None] = {}
        self._known_codes: dict[int, Cells] = {}

    def codes(self, column: int) -> Cells:
        """Returns a code for each distinct value, and -1 for empty cells. `NA` is empty only in a numeric column."""
        if column not in self._known_codes:
            codes, names = read_categories(self._table, column)
            text = names.view(pa.large_string())
            if self._kinds[column] is Kind.NUMBER and arrow.matches(text, r"\D").any():
                shortest = replace_pattern(replace_pattern(text, _NEEDLESS_ZEROS, r"\1"), "^-0$", "0")
                merged = arrow.call("dictionary_encode", arrow.where(is_filled(text), shortest))
                codes, names = np.append(arrow.to_numpy(merged.indices, -1), -1)[codes], merged.dictionary
            codes = self._points.by_point(codes)
            self._known_codes[column] = Cells(codes, codes >= 0, names=names if self._is_text(column) else None)
        return self._known_codes[column]

    def texts(self, column: int) -> Cells:
        """Returns each point's row, with every row's text in `names`."""
        values = arrow.whole(arrow.plain(self._table.column(column)))
        if not (arrow.is_text(values.type) or pa.types.is_null(values.type)):
            raise UsageError(f"--aggregate: column {self._name(column)} does not hold text, so it has no keywords.")
        rows = self._points.by_point(np.arange(self._table.rows))
        return Cells(rows, np.ones(len(rows), bool), names=as_text(values))

    def amounts(self, column: int) -> Cells:
        """Returns numbers, times, or true and false as 1 and 0. Refuses anything else."""
        cells = self._amounts(column)
        if cells is None:
            raise UsageError(
                f"--aggregate: column {self._name(column)} does not hold numbers. "
                "For text there are min, max, distinct, top, typical, keywords and share."
            )
        return cells

    def order(self, column: int) -> Cells:
        """Returns values that sort as the cells do: by amount, by time, or else by their characters' codes."""
        if cells := self._amounts(column):
            # Copying the cell keeps a date's format and a decimal's digits.
            return cells._replace(are_ranks=cells.time_type is not None or not self._is_text(column))
        cells = self.codes(column)
        if cells.names is None:
            raise UsageError(f"--aggregate: the values in column {self._name(column)} have no order.")
        order = arrow.to_numpy(arrow.call("array_sort_indices", cells.names))
        ranks = np.append(np.argsort(order), -1)[cells.values]
        return Cells(ranks, cells.filled, are_ranks=True, names=arrow.take(cells.names, order))

    def _is_text(self, column: int) -> bool:
        return self._table.declared_kind(column) is None

    def _name(self, column: int) -> str:
        return quoted(self._table.names[column])

    def _amounts(self, column: int) -> Cells | None:
        """Returns the column as numbers or times, or None if it holds neither."""
        if column not in self._known_amounts:
            times = self._points.times
            if times is not None and self._points.selection.times_source == [column]:
                self._known_amounts[column] = self._ticks(times)
            else:
                self._known_amounts[column] = self._parsed(column) if self._is_text(column) else self._stored(column)
        return self._known_amounts[column]

    def _ticks(self, times: Times) -> Cells:
        time_type = times.type if hasattr(times.type, "unit") else None
        return Cells(self._points.by_point(times.ticks), self._points.by_point(times.valid), time_type)

    def _stored(self, column: int) -> Cells | None:
        """Converts a column that the file stores with a type."""
        stored, by_point = arrow.whole(arrow.plain(self._table.column(column))), self._points.by_point
        kind = stored.type
        if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
            return self._ticks(read_times(self._table, [column], None))
        if not (arrow.is_number(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind)):
            return None
        if not pa.types.is_floating(kind):
            with suppress(pa.ArrowInvalid):  # decimals past 64 bits
                whole, decimals = stored, max(getattr(kind, "scale", 0), 0)
                if decimals:
                    whole = arrow.cast(stored, pa.decimal128(38, decimals)).view(pa.decimal128(38))
                if kind != pa.uint64():
                    whole = arrow.cast(whole, pa.int64())
                return Cells(by_point(arrow.to_numpy(whole, 0)), by_point(arrow.is_valid(whole)), decimals=decimals)
        floats = by_point(arrow.to_floats(stored)).astype(np.float64, copy=False)
        return Cells(floats, ~np.isnan(floats))

    def _parsed(self, column: int) -> Cells | None:
        """Parses a text column as numbers, booleans or dates."""
        if column in self._floats:
            floats = self._points.by_point(self._floats[column])
            return self._checked(column, Cells(self._whole_if_all_are(column, floats), ~np.isnan(floats)), "a number")
        sample = self._sample(column)
        if arrow.matches(sample, _TRUTH).all():
            text = self._text(column)
            truths = Cells(arrow.matches(text, "(?i)^true$").astype(np.int64), arrow.matches(text, _TRUTH))
            return self._checked(column, truths, "true or false")
        if 2 * np.count_nonzero(arrow.matches(sample, DATE)) <= len(sample):
            return None
        try:
            dates = self._ticks(read_times(self._table, [column], None))
        except Failure as failure:
            raise DataError(
                f"--aggregate: the dates in column {self._name(column)} can be read in more than one way. "
                "Write them as YYYY-MM-DD."
            ) from failure
        # Versions and codes may look like dates.
        return self._checked(column, dates, "a time") if dates.filled.any() else None

    def _sample(self, column: int) -> pa.Array:
        """Returns some cells that are not empty."""
        if self._table.format is CSV:  # a few rows are quicker to read than one column
            count = len(self._points.cloud)
            rows = self._points.rows_of(np.arange(0, count, count // _SAMPLE_ROWS + 1)).tolist()
            sample = _trimmed(arrow.from_strings([printable(self._table.cells(row)[column]) for row in rows]))
            if is_filled(sample).any():
                return arrow.select(sample, is_filled(sample))
        text = self._text(column)
        filled = np.flatnonzero(is_filled(text))
        return arrow.take(text, filled[:: len(filled) // _SAMPLE_ROWS + 1])

    def _text(self, column: int) -> pa.Array:
        text, valid = _trimmed(as_text(arrow.whole(self._table.column(column)))), self._points.valid
        return text if valid is None else arrow.select(text, valid)

    def _whole_if_all_are(self, column: int, floats: Floats) -> Numbers:
        """Returns integers if the numbers are all whole and fit 64 bits, with 0 for empty cells."""
        is_empty = np.isnan(floats)
        if not (is_empty | (floats == np.rint(floats))).all():
            return floats
        whole = np.where(is_empty, 0, floats)
        if np.abs(whole).max(initial=0) < 2**53:
            return whole.astype(np.int64)
        for kind in (pa.int64(), pa.uint64()):
            with suppress(pa.ArrowInvalid):
                exact = arrow.cast(arrow.where(~is_empty, self._text(column)), pa.decimal128(38))
                return arrow.to_numpy(arrow.cast(exact, kind), 0)
        return floats

    def _checked(self, column: int, cells: Cells, expected: str) -> Cells:
        """Fails on a filled cell that could not be parsed, or under --on-invalid skip warns that it is ignored."""
        bad: Ints = np.flatnonzero(~cells.filled)
        if len(bad):
            bad = bad[is_filled(arrow.take(self._text(column), bad))]
        if not len(bad):
            return cells
        row = int(self._points.rows_of(bad[:1])[0])
        cell = quoted(self._table.cells(row)[column])
        place = self._table.place(row).in_column(self._table.names[column])
        if not skips_invalid():
            raise InvalidRow(f"{cell} is not {expected}, so --aggregate cannot use it.", place)
        warn(f"{cell} is not {expected}. --aggregate leaves out {counted(len(bad), 'such cell')}.", place)
        return cells


def _trimmed(text: pa.Array) -> pa.Array:
    return arrow.trimmed(text, numbers.PADDING)
