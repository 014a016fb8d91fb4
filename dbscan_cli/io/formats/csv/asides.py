"""Finds the lines among a table's rows that are not rows: empty ones and comments."""

import re

import numpy as np

from dbscan_cli.io import arrow
from dbscan_cli.io.formats.csv.dialect import Dialect
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.io.formats.csv.split import field_counts
from dbscan_cli.io.text.numbers import is_missing, is_number

_PADDING_DEPTH = 12  # bytes looked at with numpy, before a regular expression takes over
_MARK_AND_SPACE = r"^(?:#|//)\s"


def set_aside(block: Piece, dialect: Dialect, width: int, keep_empty_rows: bool) -> tuple[Piece, Piece | None]:
    """Returns a block's rows, and its other lines if it has any.

    An empty row has fields with nothing in them. A blank line is such a row only in a table of one column.
    """
    is_suspect = _starts_unlike_a_row(block, dialect)
    if not is_suspect.any():
        return block, None
    suspects, places = block.only(is_suspect), np.flatnonzero(is_suspect)
    field = r'[ \t]*(?:" *")?[ \t]*'
    is_empty = arrow.matches(suspects.records, rf"^{field}(?:{dialect.separator_pattern}{field})*[\r\n]*$")
    if keep_empty_rows and width == 1:
        is_kept = is_empty
    elif keep_empty_rows:
        marks_a_field = '"' if dialect.aligned else f'"|{dialect.separator_pattern}'
        is_kept = is_empty & arrow.matches(suspects.records, marks_a_field)
    else:
        is_kept = np.zeros(len(suspects), bool)
    if is_kept.any():
        counts = field_counts(suspects.data, dialect.separators, suspects.offsets, dialect.aligned)
        misfits = places[is_kept & (counts != width)]
        empty_row = dialect.delimiter.encode().join([dialect.missing] * width)
        block = block.with_fields(misfits.tolist(), [empty_row] * len(misfits))
    is_aside = np.zeros(len(block), bool)
    is_aside[places] = (is_empty & ~is_kept) | _are_comments(suspects, dialect, width)
    if not is_aside.any():
        return block, None
    return block.only(~is_aside), block.only(is_aside)


def _starts_unlike_a_row(block: Piece, dialect: Dialect) -> np.ndarray:
    """Flags the records that start with padding alone, or with padding and then a comment's mark."""
    padding, mark = 1, 2
    classes = np.zeros(256, np.uint8)
    classes[list(b"#/")] = mark
    classes[list(b' \t"\r\n' + dialect.separators)] = padding
    found = classes.take(block.data.take(block.offsets[:-1]))
    padded, depth = np.flatnonzero(found == padding), 1
    while len(padded) and depth < _PADDING_DEPTH:
        found[padded] = deeper = classes.take(block.data.take(block.offsets.take(padded) + depth, mode="clip"))
        # A record that has run out was all padding, and what was read is from the next.
        ended = block.offsets.take(padded) + depth >= block.offsets.take(padded + 1)
        found[padded[ended]] = padding
        padded, depth = padded[(deeper == padding) & ~ended], depth + 1
    return found != 0


def _are_comments(piece: Piece, dialect: Dialect, width: int) -> np.ndarray:
    """Flags the comments. A row may start with # too: a colour, a number such as #12, or a spreadsheet's #N/A."""
    records = piece.records
    if dialect.aligned:
        found = arrow.matches(records, r"^[ \t]*(?:#|//\s)") & ~arrow.matches(records, r"^[ \t]*#[0-9a-fA-F]+\s")
    else:
        found = arrow.matches(records, _MARK_AND_SPACE)
        if width > 1:
            found = found | (arrow.matches(records, "^#") & ~arrow.matches(records, dialect.separator_pattern))
    found = found.copy()
    for index in np.flatnonzero(found).tolist():
        found[index] = not _could_be_a_row(piece.record(index), dialect, width)
    return found


def _could_be_a_row(record: bytes, dialect: Dialect, width: int) -> bool:
    if len(record.splitlines()) > 1:  # a quote has joined the lines below to it
        return True
    first, *others = dialect.cells(record)
    if dialect.delimiter == " " and re.fullmatch("#+|//", first):
        return False
    # Between delimiters, a row may have a trailing one that the header lacks, or lack the header's.
    slack = 0 if dialect.aligned else 1
    return abs(1 + len(others) - width) <= slack and any(is_number(cell) or is_missing(cell) for cell in others)
