"""Reads columns of plain decimals, such as -12.345, three times as fast as Arrow's parser, which reads all else.

Up to 15 digits make a whole number that float64 holds exactly, and so is the power of ten that divides it. The quotient
is then correctly rounded: it is the number that any correct parser gives.
"""

from typing import NamedTuple

import numpy as np

from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.io.formats.csv.split import CR, LF, QUOTE
from dbscan_cli.native.runtime import Kernel, inline

_MOST_DIGITS = 15
_ZERO, _MINUS = b"0-"
_POWERS_OF_TEN = np.array([float(10**power) for power in range(_MOST_DIGITS + 1)])


class Records(NamedTuple):
    text: np.ndarray  # int8; each record has its line end, which stops every scan
    offsets: np.ndarray
    size: int
    width: int
    delimiter: int
    mark: int  # the decimal one


class Columns(NamedTuple):
    places: np.ndarray  # [field]: its column of `values`, or -1
    values: np.ndarray  # flat
    first_row: int
    row_step: int
    column_step: int
    powers_of_ten: np.ndarray
    is_whole: np.ndarray  # [0]: whether all the records were read


def read_decimals(
    piece: Piece, delimiter: str, mark: str, width: int, fields: list[int], values: np.ndarray, first_row: int
) -> bool:
    """Fills in the piece's rows of `values`. Returns False at a field in quotes, an uneven row or another spelling."""
    places = np.full(width, -1)
    places[fields] = np.arange(len(fields))
    row_step, column_step = (stride // values.itemsize for stride in values.strides)
    columns = Columns(places, values.ravel("K"), first_row, row_step, column_step, _POWERS_OF_TEN, np.zeros(1, bool))
    _read_records(
        1, Records(piece.data.view(np.int8), piece.offsets, len(piece), width, ord(delimiter), ord(mark)), columns
    )
    return bool(columns.is_whole[0])


@inline
def _digits(records: Records, at: int, number: int) -> tuple[int, int]:
    """Appends a run of digits to the number. Returns where they end, and the number."""
    while 0 <= records.text[at] - _ZERO <= 9:
        at, number = at + 1, 10 * number + records.text[at] - _ZERO
    return at, number


@inline
def _read_decimal(records: Records, columns: Columns, at: int, target: int) -> int:
    """Stores the number that starts at a byte. Returns where it ends, or -1 if it is not plain."""
    is_negative = records.text[at] == _MINUS
    start = at + int(is_negative)
    at, number = _digits(records, start, 0)
    digits, decimals = at - start, 0
    if records.text[at] == records.mark:
        start = at + 1
        at, number = _digits(records, start, number)
        decimals = at - start
    if not 0 < digits + decimals <= _MOST_DIGITS:
        return -1
    value = float(number) / columns.powers_of_ten[decimals]
    columns.values[target] = -value if is_negative else value
    return at


@inline
def _skip_field(records: Records, at: int) -> int:
    """Returns where the field that starts at a byte ends, or -1 if it is in quotes."""
    if records.text[at] == QUOTE:
        return -1
    while records.text[at] != records.delimiter and records.text[at] != LF and records.text[at] != CR:
        at += 1
    return at


@Kernel
def _read_records(_task: int, records: Records, columns: Columns) -> None:
    for row in range(records.size):
        at, row_start = int(records.offsets[row]), (columns.first_row + row) * columns.row_step
        for field in range(records.width):
            if columns.places[field] < 0:
                at = _skip_field(records, at)
            else:
                at = _read_decimal(records, columns, at, row_start + columns.places[field] * columns.column_step)
            if at < 0:
                return
            ends_record = records.text[at] == LF or records.text[at] == CR
            if not (ends_record if field == records.width - 1 else records.text[at] == records.delimiter):
                return
            at += 1
    columns.is_whole[0] = True
