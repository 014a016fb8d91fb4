"""Numbers written as text."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import AmbiguousData, DataError, Place, quoted
from dbscan_cli.io import arrow

MISSING = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "-", ".", "?"])
PADDING = ' \t"'
_GROUPERS = "' \u00a0\u202f\u2019"  # besides the other decimal mark


def _plain(mark: str) -> str:
    return rf"[+-]?(?:\d+[{mark}]?\d*|[{mark}]\d+)(?:[eE][+-]?\d+)?"


def _grouped(mark: str) -> str:
    """Returns the pattern of a number with thousands separators."""
    return rf"[+-]?[1-9]\d{{0,2}}(?:[{other_mark(mark)}{_GROUPERS}]\d{{3}})+(?:[{mark}]\d*)?"


def other_mark(mark: str) -> str:
    return "," if mark == "." else "."


def spelling(mark: str) -> str:
    return f"{_plain(mark)}|{_grouped(mark)}"


_SPELLINGS = {mark: re.compile(spelling(mark), re.ASCII) for mark in ".,"}
_ANY = re.compile(rf"{spelling('.')}|{spelling(',')}|(?i:[+-]?inf(?:inity)?)", re.ASCII)


def is_number(cell: str) -> bool:
    """Tells whether a cell is a number, with either decimal mark."""
    return bool(_ANY.fullmatch(cell.strip(PADDING)))


def is_missing(cell: str) -> bool:
    return cell.strip(PADDING).lower() in MISSING


def mostly_numbers(cells: Iterable[str]) -> bool:
    found = [is_number(cell) for cell in cells if not is_missing(cell)]
    return 0 < len(found) <= 2 * sum(found)


def printed_precision(cells: Iterable[str], value: float) -> float | None:
    """Returns the unit of the last digit in the cell that spells `value`, such as 0.01 for 1.50. None if none does."""
    from decimal import Decimal

    units = []
    for cell in (cell.strip(PADDING) for cell in cells):
        for mark in ".,":
            if _SPELLINGS[mark].fullmatch(cell):
                plain = re.sub(f"[{other_mark(mark)}{_GROUPERS}]", "", cell).replace(",", ".")
                if float(plain) == value:
                    units.append(float(f"1e{Decimal(plain).as_tuple().exponent}"))
    return min(units, default=None)


def proven_mark(cells: Iterable[str]) -> str | None:
    """Returns the decimal mark that some cell cannot do without. A point, if there are cells of both kinds."""
    cells = [cell.strip(PADDING) for cell in cells if "," in cell or "." in cell]
    for mark in ".,":
        if any(_SPELLINGS[mark].fullmatch(cell) and not _SPELLINGS[other_mark(mark)].fullmatch(cell) for cell in cells):
            return mark
    return None


def to_floats(text: pa.Array, mark: str, grouped: bool = False) -> np.ndarray:
    """Parses text, with NaN for whatever is not a number under this decimal mark."""
    text = arrow.trimmed(text, PADDING)
    text = arrow.where(arrow.matches(text, f"^(?:{spelling(mark) if grouped else _plain(mark)})$"), text)
    if grouped:
        for separator in other_mark(mark) + _GROUPERS:
            text = arrow.replace(text, separator, "")
    return arrow.to_numpy(arrow.cast(text if mark == "." else arrow.replace(text, ",", "."), pa.float64()))


def read_floats(
    text: pa.Array,
    mark: str | None,
    place: Callable[[int], Place],
    points_usual: bool = True,
) -> np.ndarray:
    """Parses a whole column. With no mark given, its own cells must show which it uses.

    Where points are usual, 1.000 is doubted only beside a number such as 999.
    """
    if mark:
        return to_floats(text, mark, grouped=True)
    text = arrow.trimmed(text, PADDING)
    fits = {mark: arrow.matches(text, f"^(?:{spelling(mark)})$") for mark in ".,"}
    proofs = {mark: np.flatnonzero(fits[mark] & ~fits[other_mark(mark)]) for mark in ".,"}
    proven = [mark for mark in ".," if len(proofs[mark])]

    def message(rows: np.ndarray, problem: str) -> tuple[str, Place]:
        cell = text[int(rows[0])].as_buffer().to_pybytes()
        return f"{quoted(cell)} {problem}. Pass --decimal , or --decimal .", place(int(rows[0]))

    if len(proven) == 2:
        odd = min(proofs.values(), key=len)
        raise DataError(*message(odd, "has a decimal mark unlike the rest of its column"))
    if proven:
        return to_floats(text, proven[0], grouped=True)
    marks = "," if points_usual and not arrow.matches(text, r"^-?\d{1,3}$").any() else "[,.]"
    if len(doubtful := np.flatnonzero(fits[","] & arrow.matches(text, marks))):
        raise AmbiguousData(*message(doubtful, "could hold a decimal mark or a thousands separator"))
    return to_floats(text, ".", grouped=True)


def read_column(
    text: pa.Array,
    usual_mark: str,
    given_mark: str | None,
    place: Callable[[int], Place],
) -> np.ndarray:
    """Parses a column quickly under the usual mark, and again with care if it has other spellings."""
    values = to_floats(text, usual_mark)
    if spelled_otherwise(text, values):
        return read_floats(text, given_mark, place)
    return values


def spelled_otherwise(text: pa.Array, values: np.ndarray) -> bool:
    """Tells whether any of the cells that failed is a number under another mark, or with separators."""
    failed = arrow.trimmed(arrow.select(text, np.isnan(values)), PADDING)
    return bool(arrow.matches(failed, f"^(?:{spelling('.')}|{spelling(',')})$").any())
