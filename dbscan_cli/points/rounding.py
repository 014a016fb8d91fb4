"""Finds whole numbers that are too long for float64, which would merge values that differ."""

import re

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.errors import InvalidRow, quoted
from dbscan_cli.io import arrow
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.points.checks import Validity

LARGEST_EXACT = 2.0**53
_LONG_INTEGER = r"(?<![\d.])(\d{16,150})(?:\.0*)?(?![\d.eE])"
_GROUPED_INTEGER = r"[+-]?\d{1,3}([^\w])\d{3}(?:\1\d{3}){4,}"
_MANY_WHOLE_DIGITS = r"(?:^|[^\d.])\d{16}|(?:\D{1,4}\d{3}){5}"  # either of those, in a pattern that Arrow can run


def check_rounding(table: Table, columns: list[int], values: Floats, validity: Validity) -> None:
    """Rejects the rows in which a whole number was rounded on its way to `values`.

    A number that is stored as a float, or written with an exponent, does not claim to be exact.
    """
    is_large = np.abs(values) >= LARGEST_EXACT
    if len(columns) == 1:
        is_large = np.asarray(is_large.any(axis=1, keepdims=True))
    for axis in np.flatnonzero(is_large.any(axis=0)).tolist():
        _check_column(table, columns[axis], np.flatnonzero(is_large[:, axis]), validity)


def _check_column(table: Table, column: int, rows: np.ndarray, validity: Validity) -> None:
    stored = table.column(column)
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

    validity.reject(rounded, explain, warns=True)


def _is_rounded(cell: str) -> bool:
    if grouped := re.match(_GROUPED_INTEGER, cell):
        cell = cell.replace(grouped[1], "")
    return any(int(digits) != float(digits) for digits in re.findall(_LONG_INTEGER, cell))
