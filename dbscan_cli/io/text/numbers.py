"""Recognises and parses numbers in text, with either decimal mark and with thousands separators."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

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


def number_pattern(mark: str) -> str:
    """Returns a regular expression for any number with this decimal mark."""
    return f"{_plain(mark)}|{_grouped(mark)}"


_NUMBERS = {mark: re.compile(number_pattern(mark), re.ASCII) for mark in ".,"}
_ANY = re.compile(rf"{number_pattern('.')}|{number_pattern(',')}|(?i:[+-]?inf(?:inity)?)", re.ASCII)
_POINT = re.compile(r"\s*(?:(?:SRID=\d+;)?POINT\s*[ZM]*\s*\(|[\[({])[\s+.-]*\d", re.IGNORECASE)


def is_number(cell: str) -> bool:
    """Returns whether a cell is a number, with either decimal mark."""
    return bool(_ANY.fullmatch(cell.strip(PADDING)))


def is_point(cell: str) -> bool:
    """Returns whether a cell starts like a vector or a WKT point."""
    return bool(_POINT.match(cell))


@lru_cache(2**12)  # the rules for a layout ask about each cell many times
def is_value(cell: str) -> bool:
    """Returns whether a cell could hold coordinates: a number, a vector or a WKT point."""
    return is_number(cell) or is_point(cell)


def is_missing(cell: str) -> bool:
    return cell.strip(PADDING).lower() in MISSING


def mostly_numbers(cells: Iterable[str]) -> bool:
    found = [is_number(cell) for cell in cells if not is_missing(cell)]
    return 0 < len(found) <= 2 * sum(found)


def printed_precision(cells: Iterable[str], value: float) -> float | None:
    """Returns the unit of the last digit in the cell that holds `value`, such as 0.01 for 1.50, or None."""
    from decimal import Decimal

    units = []
    for cell in (cell.strip(PADDING) for cell in cells):
        for mark in ".,":
            if _NUMBERS[mark].fullmatch(cell):
                plain = re.sub(f"[{other_mark(mark)}{_GROUPERS}]", "", cell).replace(",", ".")
                if float(plain) == value:
                    units.append(float(f"1e{Decimal(plain).as_tuple().exponent}"))
    return min(units, default=None)


def proven_mark(cells: Iterable[str]) -> str | None:
    """Returns the decimal mark of a cell that can be read in only one way. If both marks occur, the point wins."""
    cells = [cell.strip(PADDING) for cell in cells if "," in cell or "." in cell]
    for mark in ".,":
        if any(_NUMBERS[mark].fullmatch(cell) and not _NUMBERS[other_mark(mark)].fullmatch(cell) for cell in cells):
            return mark
    return None


def to_floats(text: pa.Array, mark: str, grouped: bool = False) -> np.ndarray:
    """Parses text, with NaN for whatever is not a number under this decimal mark."""
    text = arrow.trimmed(text, PADDING)
    text = arrow.where(arrow.matches(text, f"^(?:{number_pattern(mark) if grouped else _plain(mark)})$"), text)
    if grouped:
        for separator in other_mark(mark) + _GROUPERS:
            text = arrow.replace(text, separator, "")
    return arrow.to_numpy(arrow.cast(text if mark == "." else arrow.replace(text, ",", "."), pa.float64()))


def read_floats(
    text: pa.Array, mark: str | None, place: Callable[[int], Place], expects_point: bool = True
) -> np.ndarray:
    """Parses a whole column. If no decimal mark is given, the cells must show which one they use.

    If a decimal point is expected, 1.000 counts as ambiguous only if the column also has a number such as 999.
    """
    if mark:
        return to_floats(text, mark, grouped=True)
    text = arrow.trimmed(text, PADDING)
    fits = {mark: arrow.matches(text, f"^(?:{number_pattern(mark)})$") for mark in ".,"}
    proofs = {mark: np.flatnonzero(fits[mark] & ~fits[other_mark(mark)]) for mark in ".,"}
    proven = [mark for mark in ".," if len(proofs[mark])]

    def message(rows: np.ndarray, problem: str) -> tuple[str, Place]:
        cell = text[int(rows[0])].as_buffer().to_pybytes()
        return f"{quoted(cell)} {problem}. Pass --decimal , or --decimal .", place(int(rows[0]))

    if len(proven) == 2:
        odd = min(proofs.values(), key=lambda rows: (len(rows), -rows[0]))  # the rarer mark, or else the later
        raise DataError(*message(odd, "has a decimal mark unlike the rest of its column"))
    if proven:
        return to_floats(text, proven[0], grouped=True)
    marks = "," if expects_point and not arrow.matches(text, r"^-?\d{1,3}$").any() else "[,.]"
    if len(doubtful := np.flatnonzero(fits[","] & arrow.matches(text, marks))):
        raise AmbiguousData(*message(doubtful, "could hold a decimal mark or a thousands separator"))
    return to_floats(text, ".", grouped=True)


def read_column(text: pa.Array, usual_mark: str, given_mark: str | None, place: Callable[[int], Place]) -> np.ndarray:
    """Parses a column with the usual decimal mark, and again more slowly if it has numbers in another format."""
    values = to_floats(text, usual_mark)
    if has_other_format(text, values):
        return read_floats(text, given_mark, place)
    return values


def has_other_format(text: pa.Array, values: np.ndarray) -> bool:
    """Returns whether a cell that failed to parse is a number with the other mark or with thousands separators."""
    failed = arrow.trimmed(arrow.select(text, np.isnan(values)), PADDING)
    return bool(arrow.matches(failed, f"^(?:{number_pattern('.')}|{number_pattern(',')})$").any())
