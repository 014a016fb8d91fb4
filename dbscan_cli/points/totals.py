"""Recognises a spreadsheet's row of totals, which would otherwise be clustered as a point."""

import re
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.io.table import Table
from dbscan_cli.io.text.numbers import printed_precision

_LABEL = re.compile(
    r"\W*((grand |sub-?)?total(s|e|es)?|sum(s|me|a|ma)?|gesamt\w*|totaal|somme)\b.{0,20}", re.IGNORECASE
)
_LAST_ROWS = 5


class Sums(NamedTuple):
    """The finite values of each coordinate, added up."""

    total: np.ndarray
    absolute: np.ndarray
    count: np.ndarray  # type: ignore[assignment]


def totals_row(table: Table, rows: range, coords: Floats, earlier: Sums | None = None) -> int | None:
    """Returns the row near the end of one file's `rows` that is labelled as totals and holds the sums above it.

    `earlier` has the sums of any rows that came before `rows`.
    """
    for row in _last_filled(rows[1:] if earlier is None else rows, coords):
        cells = table.cells(row)
        labelled = any(_LABEL.fullmatch(cell.strip()) for cell in cells)
        if labelled and _holds_sums(cells, coords[row], sums_of(coords[rows.start : row], earlier)):
            return row
    return None


def sums_of(coords: Floats, earlier: Sums | None) -> Sums:
    """Returns the sums of each axis's finite values, added to those of earlier rows."""
    is_finite = np.isfinite(coords)
    values = coords if is_finite.all() else np.where(is_finite, coords, 0)
    with np.errstate(over="ignore", invalid="ignore"):
        sums = Sums(values.sum(axis=0, dtype=float), np.abs(values).sum(axis=0, dtype=float), is_finite.sum(axis=0))
        if earlier is None:
            return sums
        return Sums(sums.total + earlier.total, sums.absolute + earlier.absolute, sums.count + earlier.count)


def _last_filled(rows: range, coords: Floats) -> list[int]:
    """Returns the last few rows that have any coordinate. Any number of empty rows may follow the totals."""
    last = rows[-_LAST_ROWS:]
    if not np.isnan(coords[last.start : last.stop]).any():
        return list(last)
    filled = np.flatnonzero(~np.isnan(coords[rows.start : rows.stop]).all(axis=1))
    return (filled[-_LAST_ROWS:] + rows.start).tolist()


def _holds_sums(cells: list[str], point: Floats, above: Sums) -> bool:
    """Returns whether each coordinate of the row equals its column's sum, to the printed precision."""
    for axis in np.flatnonzero(~np.isnan(point)):
        unit = printed_precision(cells, float(point[axis]))
        if unit is None:
            return False
        with np.errstate(over="ignore", invalid="ignore"):
            total, float_error = above.total[axis], 1e-14 * above.absolute[axis]
            # The cells above may be shown rounded too, and their errors add up like a random walk. The cap keeps
            # that allowance from covering ordinary points where the sum is near zero.
            rounding_above = min(unit * np.sqrt(above.count[axis]), 0.01 * abs(total))
            if not abs(total - point[axis]) <= unit / 2 + rounding_above + float_error:
                return False
    return True
