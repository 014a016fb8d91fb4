"""Finds the rows that cannot be clustered, and says why."""

import re
from collections.abc import Callable

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats
from dbscan_cli.engine.cloud import largest_magnitude
from dbscan_cli.engine.metrics import LARGEST_COORDINATE
from dbscan_cli.errors import DataError, listed, quoted
from dbscan_cli.points.columns import Selection
from dbscan_cli.points.totals import sums_of, totals_row
from dbscan_cli.io.text.numbers import is_missing, is_number
from dbscan_cli.io.settled import Undecided
from dbscan_cli.io.table import Kind, Table

SKIP_HINT = "Mend it, or pass --on-invalid skip."


def _problem(cell: str, expected: str) -> str:
    """Says why a cell is not what is expected."""
    if is_missing(cell):
        return f"the value is missing ({quoted(cell)})" if cell else "the value is missing"
    if not is_number(cell) or expected != "a number":
        return f"{quoted(cell)} is not {expected}"
    if "inf" in cell.lower():
        return f"{quoted(cell)} is infinite"
    if re.search(r"[eE]|\d{150}", cell):
        return f"{quoted(cell)} is past the limit of {LARGEST_COORDINATE:g}"
    return f"{quoted(cell)} does not fit --decimal"


class Validity:
    """Either fails on the first invalid row, or collects them all."""

    def __init__(self, table: Table, skip: bool, warnings: list[str]) -> None:
        self._table, self._skip, self._warnings = table, skip, warnings
        self.valid: Flags | None = None  # None while all are

    def reject(self, invalid: Flags, explain: Callable[[int], str], warn: bool = False) -> None:
        """Fails on the flagged rows, or skips them. `warn` is for what may be a fault of the whole table."""
        invalid = invalid if self.valid is None else invalid & self.valid
        if not invalid.any():
            return
        row = int(invalid.argmax())
        if not self._skip:
            raise DataError(f"{self._table.place(row)}{explain(row)}")
        if warn:
            self._warnings.append(
                f"{self._table.place(row)}{explain(row).partition(SKIP_HINT)[0]}Such rows are skipped."
            )
        self.valid = ~invalid if self.valid is None else self.valid & ~invalid

    def bad_cell(self, row: int, column: int, expected: str = "a number") -> str:
        """Returns the part of a message that follows the row's place."""
        table = self._table
        cells, name = table.cells(row), table.names[column]
        cell = cells[column].strip()
        if cell.lstrip("\ufeff").casefold() == name.casefold() and name:
            return ": the header is repeated here. Name the files as separate inputs, or pass --on-invalid skip."
        hint = ""
        is_first = row == 0 and (table.settled is None or not table.settled.rows)
        if is_first and table.rows > 1 and not any(map(is_number, cells)) and any(map(str.strip, cells)):
            hint = " Is this a row of units, or a second header (see --skip-rows)?"
        return f", column {quoted(name)}: {_problem(cell, expected)}.{hint} {SKIP_HINT}"

    def check_size(self, coords: Floats, selection: Selection) -> None:
        """Rejects missing, unreadable, infinite and absurdly large coordinates."""
        if largest_magnitude(coords) <= LARGEST_COORDINATE:
            return
        fine = np.abs(coords) <= np.float64(LARGEST_COORDINATE)

        def explain(row: int) -> str:
            if selection.kind is Kind.NUMBER:
                return self.bad_cell(row, selection.coordinates[fine[row].argmin()])
            if selection.kind is Kind.VECTOR:
                whole = f"a list of {coords.shape[1]} finite numbers"
            else:
                whole = "a point with a z, as most are" if fine[row, :2].all() else "a point"
            return self.bad_cell(row, selection.coordinates[0], whole)

        self.reject(~np.asarray(fine.all(axis=1)), explain)

    def check_scaled(self, scaled: Floats) -> None:
        if not largest_magnitude(scaled) <= LARGEST_COORDINATE:
            message = f": scaling takes a coordinate past the limit of {LARGEST_COORDINATE:g}. {SKIP_HINT}"
            self.reject(np.abs(scaled).max(axis=1) > LARGEST_COORDINATE, lambda _: message)

    def check_degrees(self, coords: Floats, selection: Selection) -> None:
        def beyond(axis: int, name: str, limit: int, hint: str) -> None:
            column = quoted(self._table.names[selection.coordinates[axis % len(selection.coordinates)]])
            self.reject(
                np.abs(coords[:, axis]) > limit,
                lambda row: (
                    f", column {column}: {name} {coords[row, axis]:.10g} is beyond ±{limit}. {hint} {SKIP_HINT}"
                ),
                warn=True,
            )

        beyond(0, "latitude", 90, "Are latitude and longitude swapped (see --lat and --lon)?")
        beyond(1, "longitude", 360, "Is it in degrees?")

    def check_directions(self, coords: Floats, selection: Selection) -> None:
        names = listed((self._table.names[column] for column in selection.coordinates), 4)
        self.reject(
            ~np.asarray(coords.any(axis=1)),
            lambda _: f" ({names}): a zero vector has no direction for cosine. {SKIP_HINT}",
        )

    def check_totals(self, coords: Floats) -> None:
        """Rejects a spreadsheet's row of totals, and any notes below it."""
        for rows in self._table.file_ranges():
            row = totals_row(self._table, rows, coords)
            if row is not None:
                if self._table.settled is not None and not self._table.settled.is_last:
                    raise Undecided(f"{self._table.place(row)}: this row may hold the columns' totals.", row)
                footer = np.zeros(len(coords), bool)
                footer[row : rows.stop] = True
                self.reject(footer, lambda _: f": this row holds the columns' totals, not a point. {SKIP_HINT}")
            if self._table.settled is not None:
                self._table.settled.sums = sums_of(coords, self._table.settled.sums)

    def check_weights(self, weights: Floats, column: int) -> None:
        """Rejects missing weights. A negative one is always an error."""
        negative = (weights < 0) & np.isfinite(weights)
        if negative.any():
            row = int(negative.argmax())
            name, cell = quoted(self._table.names[column]), quoted(self._table.cells(row)[column])
            raise DataError(f"{self._table.place(row)}, column {name}: {cell} is negative, and --weight cannot be.")
        self.reject(~(np.abs(weights) <= LARGEST_COORDINATE), lambda row: self.bad_cell(row, column))
