"""Tells what whole columns hold: numbers, categories, fractions or serial numbers.

The answers depend neither on the order of the rows nor on excluded rows. A sample only decides what is read first.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.errors import DataError
from dbscan_cli.io import arrow
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.io.text.numbers import PADDING, is_number, mostly_numbers, number_pattern
from dbscan_cli.points.categories import is_filled, read_categories
from dbscan_cli.points.samples import filled_samples

_NUMBER = f"^(?:{number_pattern('.')}|{number_pattern(',')}|(?i:[+-]?inf(?:inity)?))$"
_MANY_WORDS = 10  # a few, such as "unknown" or "3+", are faults in a column of numbers
_MIN_SERIAL_ROWS = 30  # fewer whole numbers may well all differ by chance
_SERIAL_RANGE = 1.25  # times the number of rows, so that some may have been deleted


class ColumnProfile:
    """A table's columns. The numbers that it reads are kept for `take_numbers`, so that they are parsed only once."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._included: Flags | slice = slice(None) if table.excluded is None else ~table.excluded
        self.rows = table.rows - (0 if table.excluded is None else int(np.count_nonzero(table.excluded)))
        self._places: dict[int, int] = {}
        self._numbers: Floats = np.empty((table.rows, 0))

    def take_numbers(self, columns: Sequence[int]) -> Floats:
        """Returns the numbers as `Table.numbers` does. The caller may change them."""
        places, numbers = self._places, self._numbers
        self._places, self._numbers = {}, np.empty((self.table.rows, 0))
        if not places.keys() >= set(columns):
            return self.table.numbers(columns)
        if list(places) == list(columns):
            return numbers
        return numbers[:, [places[column] for column in columns]]

    def half_numbers(self, columns: Sequence[int]) -> list[int]:
        """Finds the columns among these that have a number in at least half of the rows."""
        if not columns:
            return []
        self._numbers = self.take_numbers(columns)
        self._places = {column: place for place, column in enumerate(columns)}
        if not np.isnan(self._numbers.min(initial=0)):
            return list(columns)
        gaps = np.isnan(self._numbers)[self._included].sum(axis=0)
        return [column for column, count in zip(columns, gaps, strict=True) if 2 * count <= self.rows]

    def numeric(self, columns: Sequence[int], kinds: list[Kind]) -> list[int]:
        """Finds the columns among these that may be numbers. `kinds` come from a sample, which can miss mixed ones."""
        texts = [c for c in columns if kinds[c] is Kind.OTHER and self.table.declared_kind(c) is None]
        samples = zip(texts, filled_samples(self.table, texts), strict=True)
        mixed = [column for column, cells in samples if len(set(map(is_number, cells))) == 2]
        return [c for c in columns if kinds[c] is Kind.NUMBER or (c in mixed and not self.is_mostly_text(c))]

    def categories(self, columns: Sequence[int]) -> list[int]:
        """Finds the columns among these that are boolean or categorical, or hold text that is mostly not numbers."""
        table = self.table
        found = {column for column in columns if table.is_categorical(column)}
        texts = [column for column in columns if table.declared_kind(column) is None and column not in found]
        if texts:
            samples = zip(texts, filled_samples(table, texts), strict=True)
            doubtful = {column for column, cells in samples if not mostly_numbers(cells)}
            numbers = set(self.half_numbers([c for c in columns if c not in found and c not in doubtful]))
            found |= {column for column in texts if column not in numbers and self.is_mostly_text(column)}
        return [column for column in columns if column in found]

    def is_mostly_text(self, column: int) -> bool:
        """Returns whether over half of the cells that have a value are not numbers."""
        names, counts = self._counts(column)
        return bool(2 * counts[arrow.matches(names, _NUMBER)].sum() < counts.sum())

    def _counts(self, column: int) -> tuple[pa.Array, Ints]:
        """Returns a column's values as text, without the missing ones, and how many rows have each."""
        codes, names = read_categories(self.table, column)
        counts = np.bincount(codes[self._included] + 1, minlength=len(names) + 1)[1:]
        names = arrow.trimmed(names, PADDING).view(names.type)
        is_used = is_filled(names) & (counts > 0)
        return arrow.select(names, is_used), counts[is_used]

    def has_fractions(self, column: int) -> bool:
        # A column of codes need not parse, so its text is searched first.
        if self.table.declared_kind(column) is None and not arrow.matches(self.table.column(column), r"[.,]\d").any():
            return False
        try:
            values = self.table.numbers([column])[self._included]
        except DataError:  # such as 1,001, in which the comma may separate thousands
            return False
        return bool(np.any(np.floor(values) < values))

    def is_flag(self, column: int) -> bool:
        """Returns whether a column holds both 0 and 1, and no other value."""
        if not set(filled_samples(self.table, [column])[0]) <= {"0", "1"}:  # spares counting a million ids
            return False
        return set(self._counts(column)[0].to_pylist()) == {b"0", b"1"}

    def has_many_words(self, column: int) -> bool:
        """Returns whether a column of `half_numbers` also has many different words, as ticket numbers do."""
        if not np.isnan(self._numbers[:, self._places[column]].min(initial=0)):
            return False
        names, _ = self._counts(column)
        return int(np.count_nonzero(~arrow.matches(names, _NUMBER))) >= _MANY_WORDS

    def is_serial(self, column: int) -> bool:
        """Returns whether a column of `half_numbers` numbers the rows, in any order and with few left out."""
        values = self._numbers[self._included, self._places[column]]
        if len(values) < _MIN_SERIAL_ROWS or np.any(np.floor(values[:_MIN_SERIAL_ROWS]) != values[:_MIN_SERIAL_ROWS]):
            return False
        if not len(values) - 1 <= values.max() - values.min() < _SERIAL_RANGE * len(values):
            return False
        return bool(np.all(np.floor(values) == values) and np.diff(np.sort(values)).all())
