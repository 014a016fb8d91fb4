"""Finds the rows that cannot be clustered, and says why."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from dbscan_cli.diagnostics import skips_invalid, warn
from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import largest_magnitude
from dbscan_cli.engine.metrics import LARGEST_COORDINATE, Metric
from dbscan_cli.errors import DataError, InvalidRow, listed, quoted
from dbscan_cli.io import arrow
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.io.text.numbers import is_missing, is_number
from dbscan_cli.points.columns import Selection
from dbscan_cli.points.samples import columns_of_pairs
from dbscan_cli.points.totals import totals_row

_LARGEST_EXACT = 2.0**53
_LONG_INTEGER = r"(?<![\d.])(\d{16,150})(?:\.0*)?(?![\d.eE])"
_GROUPED_INTEGER = r"[+-]?\d{1,3}([^\w])\d{3}(?:\1\d{3}){4,}"
_MANY_WHOLE_DIGITS = r"(?:^|[^\d.])\d{16}|(?:\D{1,4}\d{3}){5}"  # either of those, in a pattern that Arrow can run


def without_excluded(table: Table, column: int) -> pa.ChunkedArray:
    """Returns a column with nulls in the excluded rows, so that their cells cannot affect how the others are read."""
    stored = table.column(column)
    return stored if table.excluded is None else pa.chunked_array([arrow.where(~table.excluded, arrow.whole(stored))])


def _is_rounded(cell: str) -> bool:
    if grouped := re.match(_GROUPED_INTEGER, cell):
        cell = cell.replace(grouped[1], "")
    return any(int(digits) != float(digits) for digits in re.findall(_LONG_INTEGER, cell))


def _problem(cell: str, expected: str) -> str:
    """Describes what is wrong with a cell."""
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
    """Tracks which rows are points. An invalid row is an error, or is skipped under --on-invalid skip."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self.valid: Flags | None = None  # None while all are
        self.fillable: set[int] = set()  # the columns whose gaps --on-invalid fill would fill
        if table.excluded is not None and table.excluded.any():
            self.valid = ~table.excluded

    def kept(self, by_row: Any) -> Any:
        """Returns the values of the rows that are still valid. None stays None."""
        return by_row if by_row is None or self.valid is None else by_row[self.valid]

    def reject(self, invalid: Flags, explain: Callable[[int], InvalidRow], warning: str = "") -> None:
        """Fails on the flagged rows, or skips them. Give a `warning` if the whole column may be at fault.

        It must not quote the row, since reports and pages hold the warnings.
        """
        invalid = invalid if self.valid is None else invalid & self.valid
        if not invalid.any():
            return
        row = int(invalid.argmax())
        if not skips_invalid():
            raise explain(row)
        if warning:
            warn(f"{warning} Such rows are skipped.", explain(row).place)
        self.valid = ~invalid if self.valid is None else self.valid & ~invalid

    def bad_cell(self, row: int, column: int, expected: str = "a number") -> InvalidRow:
        """Returns the error for a cell that does not hold what is expected."""
        table = self._table
        cells, name = table.cells(row), table.names[column]
        cell = cells[column].strip()
        if cell.lstrip("\ufeff").casefold() == name.casefold() and name:
            return InvalidRow("the header is repeated here. Name the files as separate inputs.", table.place(row))
        hint = ""
        if row == 0 and table.rows > 1 and not any(map(is_number, cells)) and any(map(str.strip, cells)):
            hint = " Is this a row of units, or a second header (see --skip-rows)?"
        error = InvalidRow(f"{_problem(cell, expected)}.{hint}", table.place(row).in_column(name))
        if column in self.fillable:
            error.remedy = (
                "pass --on-invalid fill or skip" if is_missing(cell) else f"{error.remedy}, or --exclude the column"
            )
        return error

    def reject_cells(self, invalid: Flags, column: int) -> None:
        self.reject(invalid, lambda row: self.bad_cell(row, column))

    def _reject_as(self, invalid: Flags, problem: str) -> None:
        self.reject(invalid, lambda row: InvalidRow(problem, self._table.place(row)))

    def check_coordinates(self, coords: Floats, selection: Selection) -> float:
        """Rejects the rows that have no usable point, and returns the largest absolute coordinate of all rows."""
        largest = largest_magnitude(coords)
        if not largest <= LARGEST_COORDINATE:
            self._check_finite(coords, selection)
        if not largest < _LARGEST_EXACT:
            self.check_rounding(selection.coordinates, coords)
        if selection.metric is Metric.HAVERSINE:
            swapped = "Are latitude and longitude swapped (see --lat and --lon)?"
            if selection.kind is Kind.GEOMETRY and columns_of_pairs(self._table, selection.coordinates):
                swapped = "Pairs are read as (latitude, longitude) unless the column has a name like lon_lat."
            self._check_angle(coords[:, 0], selection.coordinates[0], "latitude", 90, swapped)
            self._check_angle(coords[:, 1], selection.coordinates[-1], "longitude", 360, "Is it in degrees?")
        return largest

    def _check_finite(self, coords: Floats, selection: Selection) -> None:
        """Rejects missing, unreadable, infinite and absurdly large coordinates."""
        fine = np.abs(coords) <= np.float64(LARGEST_COORDINATE)

        def explain(row: int) -> InvalidRow:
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
            problem = f"scaling takes a coordinate past the limit of {LARGEST_COORDINATE:g}."
            self._reject_as(np.abs(scaled).max(axis=1) > LARGEST_COORDINATE, problem)

    def _check_angle(self, degrees: Floats, column: int, name: str, limit: int, hint: str) -> None:
        def explain(row: int) -> InvalidRow:
            place = self._table.place(row).in_column(self._table.names[column])
            return InvalidRow(f"{name} {degrees[row]:.10g} is beyond ±{limit}. {hint}", place)

        is_beyond = np.abs(degrees) > limit
        if is_beyond.any():
            self._check_not_scaled(self.kept(degrees), column)
        self.reject(is_beyond, explain, f"the {name} is beyond ±{limit}. {hint}")

    def _check_not_scaled(self, degrees: Floats, column: int) -> None:
        """Refuses a column of degrees times a power of ten, as GPS loggers write them."""
        sizes = np.abs(degrees)
        if not len(sizes) or np.median(sizes) < 1e5 or np.any(np.floor(sizes) < sizes):
            return
        power, parts = (6, "millionths") if np.median(sizes) <= 9e7 else (7, "ten-millionths")
        raise DataError(
            f"Column {quoted(self._table.names[column])} holds whole numbers such as {degrees[sizes.argmax()]:.0f}, "
            f"which look like {parts} of a degree. If so, name the columns lat_e{power} and lon_e{power}. "
            "If they are lengths on a map, pass --metric euclidean."
        )

    def check_directions(self, coords: Floats, selection: Selection) -> None:
        names = listed((self._table.names[column] for column in selection.coordinates), 4)
        self._reject_as(~np.asarray(coords.any(axis=1)), f"a zero vector ({names}) has no direction for cosine.")

    def check_totals(self, coords: Floats) -> None:
        """Rejects a spreadsheet's row of totals, and any notes below it."""
        for rows in self._table.file_ranges():
            row = totals_row(self._table, rows, coords)
            if row is not None:
                footer = np.zeros(len(coords), bool)
                footer[row : rows.stop] = True
                self._reject_as(footer, "this row holds the columns' totals, not a point.")

    def check_weights(self, weights: Floats, column: int) -> None:
        """Rejects missing weights. A negative one is always an error."""
        negative = (weights < 0) & np.isfinite(weights)
        if self._table.excluded is not None:
            negative &= ~self._table.excluded
        if negative.any():
            row = int(negative.argmax())
            place, cell = self._table.place(row).in_column(self._table.names[column]), self._table.cells(row)[column]
            raise DataError(f"{quoted(cell)} is negative, and --weight cannot be.", place)
        self.reject_cells(~(np.abs(weights) <= LARGEST_COORDINATE), column)

    def check_rounding(self, columns: list[int], values: Floats) -> None:
        """Rejects integers that float64 has rounded. Floats, and numbers with an exponent, may be rounded."""
        is_large = np.abs(values) >= _LARGEST_EXACT
        if len(columns) == 1:
            is_large = np.asarray(is_large.any(axis=1, keepdims=True))
        for axis in np.flatnonzero(is_large.any(axis=0)).tolist():
            self._reject_rounded(columns[axis], np.flatnonzero(is_large[:, axis]))

    def _reject_rounded(self, column: int, rows: Ints) -> None:
        table, stored = self._table, self._table.column(column)
        item_type = stored.type.value_type if arrow.is_list(stored.type) else stored.type
        if pa.types.is_floating(item_type) or table.declared_kind(column) is Kind.GEOMETRY:
            return
        texts = as_text(arrow.take(arrow.whole(stored), rows))
        is_suspect = arrow.matches(texts, _MANY_WHOLE_DIGITS)
        rows, cells = rows[is_suspect], arrow.select(texts, is_suspect).to_pylist()
        rounded = np.zeros(table.rows, bool)
        rounded[rows] = [_is_rounded(cell.decode("utf-8", "replace").strip()) for cell in cells]

        def explain(row: int) -> InvalidRow:
            return InvalidRow(
                f"{quoted(table.cells(row)[column])} is a whole number past 2^53, which would be rounded. "
                "Subtract an offset from the column, or store it as floats.",
                table.place(row).in_column(table.names[column]),
            )

        self.reject(rounded, explain, "a whole number past 2^53 would be rounded.")
