"""Kernels for the two steps that take most of a run on a large file: parsing coordinates, and appending labels."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.io.formats.csv.dialect import Dialect
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.io.formats.csv.split import CR, LF, QUOTE
from dbscan_cli.native.lanes import LANES, load, store
from dbscan_cli.native.runtime import Kernel, inline

_ZERO, _MINUS, _PLUS, _E, _CAPITAL_E = b"0-+eE"
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])  # all that a float holds exactly
_MOST_DIGITS = 10**17  # with one more digit, a number still fits in 63 bits
_LONGEST_LABEL = 11
_FAILED = -1


class NumberFields(NamedTuple):
    """Records, and where in a matrix their numbers go."""

    text: np.ndarray  # int8
    offsets: np.ndarray
    rows: int
    width: int
    delimiter: int
    decimal_mark: int
    powers_of_ten: np.ndarray
    targets: np.ndarray  # [field]: the index in `values` of its number in the first record, or -1 to pass over it
    row_step: int
    values: np.ndarray  # flat


def parse_plain_numbers(
    piece: Piece, dialect: Dialect, width: int, columns: list[int], values: np.ndarray, first_row: int
) -> bool:
    """Fills in a piece's rows of `values`, if all have `width` fields and these columns hold plain numbers or nothing.

    Returns whether they do. Anything else, such as spaces, NA or over 18 digits, is for Arrow's slower parser.
    """
    if len(set(columns)) < len(columns):
        return False
    row_step, column_step = (stride // values.itemsize for stride in values.strides)
    targets, is_done = np.full(width, -1), np.zeros(1, bool)
    targets[columns] = first_row * row_step + np.arange(len(columns)) * column_step
    fields = NumberFields(
        text=piece.data.view(np.int8),
        offsets=piece.offsets,
        rows=len(piece),
        width=width,
        delimiter=ord(dialect.delimiter),
        decimal_mark=ord(dialect.decimal or "."),
        powers_of_ten=_POWERS_OF_TEN,
        targets=targets,
        row_step=row_step,
        values=values.ravel("K"),
    )
    _parse_records(1, fields, is_done)
    return bool(is_done[0])


@Kernel
def _parse_records(_task: int, fields: NumberFields, is_done: np.ndarray) -> None:
    """Parses field after field. Every record has a line end, which stops each loop over its bytes."""
    for row in range(fields.rows):
        at = fields.offsets[row]
        for field in range(fields.width):
            if fields.targets[field] < 0:
                at = _pass_field(fields, at, fields.offsets[row + 1])
            else:
                at = _parse_number(fields, at, fields.targets[field] + row * fields.row_step)
            if at == _FAILED:
                return
            is_last = field == fields.width - 1
            if not (_is_line_end(fields.text[at]) if is_last else fields.text[at] == fields.delimiter):
                return
            at += 1
    is_done[0] = True


@inline
def _is_line_end(byte: int) -> bool:
    return (byte == LF) | (byte == CR)


@inline
def _pass_field(fields: NumberFields, at: int, record_end: int) -> int:
    """Returns where the field ends."""
    while fields.text[at] == QUOTE:  # a doubled quote closes the text and opens it again
        at += 1
        while at < record_end and fields.text[at] != QUOTE:
            at += 1
        at += 1
        if at >= record_end:
            return _FAILED
    while fields.text[at] != fields.delimiter and not _is_line_end(fields.text[at]):
        at += 1
    return at


@inline
def _digits(fields: NumberFields, at: int, number: int) -> tuple[int, int]:
    """Returns where the digits end, and `number` with them appended. It stops at a digit that would not fit."""
    while 0 <= fields.text[at] - _ZERO <= 9 and number < _MOST_DIGITS:
        number = 10 * number + fields.text[at] - _ZERO
        at += 1
    return at, number


@inline
def _parse_number(fields: NumberFields, start: int, target: int) -> int:
    """Stores the number that starts here, or NaN if there is none, and returns where it ends."""
    text = fields.text
    is_negative = text[start] == _MINUS
    at, digits = _digits(fields, start + is_negative, 0)
    has_digits, decimals = at > start + is_negative, 0
    if text[at] == fields.decimal_mark and text[at] != fields.delimiter:
        end, digits = _digits(fields, at + 1, digits)
        at, decimals = end, end - at - 1
    if not has_digits and not decimals:
        fields.values[target] = np.nan
        return start
    if (text[at] == _E or text[at] == _CAPITAL_E) and (text[at + 1] == _MINUS or text[at + 1] == _PLUS):
        end, exponent = _digits(fields, at + 2, 0)
        decimals += exponent if text[at + 1] == _MINUS else -exponent
        at = end if end > at + 2 else _FAILED
    if not 0 <= decimals <= 22:
        return _FAILED
    value = _quotient(digits, fields.powers_of_ten[decimals])
    fields.values[target] = -value if is_negative else value
    return at if value >= 0 else _FAILED


@inline
def _quotient(digits: int, divisor: float) -> float:
    """Returns the float nearest the quotient, or -1 if it is too near the middle between two floats to tell."""
    rounded = float(digits)
    estimate = rounded / divisor
    if digits <= 2**53:  # both are exact, so the division rounds correctly
        return estimate
    product = estimate * divisor
    remainder = (rounded - product) - _product_error(estimate, divisor, product) + (digits - int(rounded))
    correction = remainder / divisor
    nearest = estimate + correction * (1 + 1e-9)
    return nearest if nearest == estimate + correction * (1 - 1e-9) else -1.0


@inline
def _product_error(first: float, second: float, product: float) -> float:
    """Returns exactly what rounding took from a product, by Dekker's method."""
    first_high, second_high = _high_half(first), _high_half(second)
    first_low, second_low = first - first_high, second - second_high
    error = first_high * second_high - product
    return error + first_high * second_low + first_low * second_high + first_low * second_low


@inline
def _high_half(value: float) -> float:
    scaled = value * (2.0**27 + 1)
    return scaled - (scaled - value)


class Spans(NamedTuple):
    text: np.ndarray  # [0, byte], as int8
    offsets: np.ndarray
    size: int  # of the text


class Labels(NamedTuple):
    rows: int
    delimiter: int
    clusters: np.ndarray
    roles: np.ndarray
    endings: Spans  # [role]: the delimiter and its name


def with_labels(
    data: np.ndarray, cuts: np.ndarray, delimiter: str, labels: np.ndarray, roles: np.ndarray, role_names: list[str]
) -> memoryview:
    """Returns the bytes between successive cuts, each with two more fields. A label below -1 stands for none."""
    fields = [(delimiter + name).encode() for name in role_names]
    padded = np.frombuffer(b"".join(fields) + bytes(LANES), np.int8)
    endings = Spans(padded[None], np.cumsum([0, *map(len, fields)]), len(padded))
    most_added = 1 + _LONGEST_LABEL + max(map(len, fields))
    output, size = np.empty(len(data) + len(labels) * most_added + LANES, np.int8), np.zeros(1, np.int64)
    records = Spans(data.view(np.int8)[None], cuts, len(data))
    _append_labels(1, records, Labels(len(labels), ord(delimiter), labels, roles, endings), output[None], size)
    return output[: size[0]].data


@Kernel
def _append_labels(_task: int, records: Spans, labels: Labels, output: np.ndarray, size: np.ndarray) -> None:
    at = 0
    for row in range(labels.rows):
        at = _copy_span(records, row, output, at)
        output[0, at] = labels.delimiter
        at = _write_label(labels.clusters[row], output, at + 1)
        at = _copy_span(labels.endings, labels.roles[row], output, at)
    size[0] = at


@inline
def _copy_span(spans: Spans, index: int, output: np.ndarray, at: int) -> int:
    """Copies whole lanes where the text has them. What they bring past the span's end is overwritten later."""
    start, stop = spans.offsets[index], spans.offsets[index + 1]
    if stop + LANES <= spans.size:
        for done in range(0, stop - start, LANES):
            store(output, 0, at + done, load(spans.text, 0, start + done))
    else:
        for done in range(stop - start):
            output[0, at + done] = spans.text[0, start + done]
    return at + stop - start


@inline
def _write_label(label: int, output: np.ndarray, at: int) -> int:
    if label < -1:
        return at
    if label < 0:
        output[0, at] = _MINUS
        at, label = at + 1, 1
    length, limit = 1, 10
    while label >= limit:
        length, limit = length + 1, 10 * limit
    for place in range(at + length - 1, at - 1, -1):
        output[0, place] = _ZERO + label % 10
        label //= 10
    return at + length
