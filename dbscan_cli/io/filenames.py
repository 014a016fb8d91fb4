"""The column `filename`, which options may name although no input holds it."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import Place, UsageError
from dbscan_cli.io import arrow
from dbscan_cli.io.table import Kind, Table

FILENAME = "filename"


def includes_filename(names: Iterable[str]) -> bool:
    return any(name.strip().casefold() == FILENAME for name in names)


def with_filenames(table: Table) -> Table:
    """Returns the table with a last column `filename`, unless it has one of that name."""
    return table if includes_filename(table.names) else _TableWithFilenames(table)


def filenames(table: Table) -> pa.Array:
    """Returns the input that each row came from."""
    if not table.inputs:
        raise UsageError(f"{FILENAME} names the file that a row came from, and these rows came from no one file.")
    names, counts = zip(*table.inputs, strict=True)
    codes = np.repeat(np.arange(len(names), dtype=np.int32), counts)
    return pa.DictionaryArray.from_arrays(arrow.from_numpy(codes), arrow.from_strings(names))


class _TableWithFilenames(Table):
    """A table with one more column, which is not among those that are written."""

    def __init__(self, table: Table) -> None:
        self._table, self._own = table, len(table.names)
        self.names, self.rows, self.lines_left_out = [*table.names, FILENAME], table.rows, table.lines_left_out
        self.excluded, self.format, self.own_coordinates = table.excluded, table.format, table.own_coordinates
        self.inputs, self.track_columns = table.inputs, table.track_columns

    @property
    def stored(self) -> Table:
        return self._table

    def kinds(self) -> list[Kind]:
        return [*self._table.kinds(), Kind.OTHER]

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        if self._own not in columns:
            return self._table.numbers(columns)
        values = np.full((self.rows, len(columns)), np.nan)
        if others := [column for column in columns if column != self._own]:
            values[:, np.not_equal(columns, self._own)] = self._table.numbers(others)
        return values

    def column(self, column: int) -> pa.ChunkedArray:
        return pa.chunked_array([arrow.plain(filenames(self))]) if column == self._own else self._table.column(column)

    def values(self, column: int) -> pa.ChunkedArray:
        return self.column(column) if column == self._own else self._table.values(column)

    def column_as(self, column: int, kind: pa.DataType) -> pa.ChunkedArray:
        return arrow.cast(self.column(column), kind) if column == self._own else self._table.column_as(column, kind)

    def cells(self, row: int) -> list[str]:
        ends = np.cumsum([rows for _, rows in self.inputs])
        return [*self._table.cells(row), self.inputs[int(ends.searchsorted(row, side="right"))][0]]

    def declared_kind(self, column: int) -> Kind | None:
        return None if column == self._own else self._table.declared_kind(column)

    def is_categorical(self, column: int) -> bool:
        return column == self._own or self._table.is_categorical(column)

    def crs(self, columns: Sequence[int]) -> str | None:
        return None if self._own in columns else self._table.crs(columns)

    def place(self, row: int) -> Place:
        return self._table.place(row)

    def typed(self) -> pa.Table:
        return self._table.typed()

    def file_ranges(self) -> list[range]:
        return self._table.file_ranges()
