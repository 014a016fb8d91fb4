"""Recognises a spreadsheet's row of totals, which would otherwise be clustered as a point."""

import re

import numpy as np

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.io.table import Table
from dbscan_cli.io.text.numbers import printed_precision

_LABEL = re.compile(
    r"\W*((grand |sub-?)?total(s|e|es)?|sum(s|me|a|ma)?|gesamt\w*|totaal|somme)\b.{0,20}", re.IGNORECASE
)
_LAST_ROWS = 5


def totals_row(table: Table, rows: range, coords: Floats) -> int | None:
    """Returns the row near the end of one file's `rows` that is labelled as totals and holds the sums above it."""
    for row in _last_filled(rows[1:], coords):
        cells = table.cells(row)
        labelled = any(_LABEL.fullmatch(cell.strip()) for cell in cells)
        if labelled and _holds_sums(cells, coords[row], coords[rows.start : row]):
            return row
    return None


def _last_filled(rows: range, coords: Floats) -> list[int]:
    """Returns the last few rows that have any coordinate. Any number of empty rows may follow the totals."""
    last = rows[-_LAST_ROWS:]
    if not np.isnan(coords[last.start : last.stop]).any():
        return list(last)
    filled = np.flatnonzero(~np.isnan(coords[rows.start : rows.stop]).all(axis=1))
    return (filled[-_LAST_ROWS:] + rows.start).tolist()


def _holds_sums(cells: list[str], point: Floats, above: Floats) -> bool:
    """Returns whether each coordinate of the row equals its column's sum, to the printed precision."""
    for axis in np.flatnonzero(~np.isnan(point)):
        unit = printed_precision(cells, float(point[axis]))
        if unit is None:
            return False
        with np.errstate(over="ignore", invalid="ignore"):
            values = above[np.isfinite(above[:, axis]), axis]
            total, float_error = values.sum(dtype=float), 1e-14 * np.abs(values).sum(dtype=float)
            # The cells above may be shown rounded too, and their errors add up like a random walk. The cap keeps
            # that allowance from covering ordinary points where the sum is near zero.
            rounding_above = min(unit * np.sqrt(len(values)), 0.01 * abs(total))
            if not abs(total - point[axis]) <= unit / 2 + rounding_above + float_error:
                return False
    return True
