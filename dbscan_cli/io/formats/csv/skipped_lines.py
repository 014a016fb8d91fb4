"""Finds the lines between a table's rows that are not rows: comments and empty lines."""

import re

import numpy as np

from dbscan_cli.io import arrow
from dbscan_cli.io.formats.csv.dialect import Dialect
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.io.formats.csv.split import field_counts
from dbscan_cli.io.text.numbers import is_missing, is_value

COMMENT_MARKS = ("#", "//")
_PADDING_DEPTH = 12  # leading bytes to check with NumPy, before a regular expression takes over


def is_comment(cells: list[str], width: int, dialect: Dialect) -> bool:
    """Returns whether a line is a comment: it starts with # or //, and cannot be a row of `width` fields.

    Rows start with these marks too: colours, Markdown titles, `#12`, or a spreadsheet's `#N/A`.
    """
    first, *others = cells
    if not first.startswith(COMMENT_MARKS):
        return False
    mark_stands_alone = bool(re.match(r"(#+|//)(\s|$)", first))
    has_values = any(is_value(cell) or is_missing(cell) for cell in others)
    if not others:
        return mark_stands_alone or width > 1
    if dialect.delimiter == " ":
        is_row = (len(cells) == width and has_values) or re.fullmatch("#[0-9a-fA-F]+", first)
        return mark_stands_alone or not is_row
    if not mark_stands_alone:
        return False
    if has_values:  # one field more or less may be a trailing separator, or a row that is cut off
        return abs(len(cells) - width) > 1
    is_sentence = all(cell.startswith(" ") for cell in others)
    return len(cells) != width or is_sentence


def separate_rows(
    block: Piece, dialect: Dialect, names: list[str], keep_empty_rows: bool
) -> tuple[Piece, Piece | None]:
    """Returns a block's rows, and its other lines if it has any.

    An empty row has fields with nothing in them. A blank line counts as one only in a table of one column.
    """
    width = len(names)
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
        ragged = places[is_kept & (counts != width)]
        empty_row = dialect.delimiter.encode().join([dialect.missing] * width)
        block = block.with_fields(ragged.tolist(), [empty_row] * len(ragged))
    is_skipped = np.zeros(len(block), bool)
    is_skipped[places] = (is_empty & ~is_kept) | _are_comments(suspects, dialect, names)
    if not is_skipped.any():
        return block, None
    return block.only(~is_skipped), block.only(is_skipped)


def _starts_unlike_a_row(block: Piece, dialect: Dialect) -> np.ndarray:
    """Flags the records that are only padding (spaces, quotes, separators), or padding and then a comment mark."""
    padding, mark = 1, 2
    classes = np.zeros(256, np.uint8)
    classes[list(b"#/")] = mark
    classes[list(b' \t"\r\n' + dialect.separators)] = padding
    found = classes.take(block.data.take(block.offsets[:-1]))
    padded, depth = np.flatnonzero(found == padding), 1
    while len(padded) and depth < _PADDING_DEPTH:
        found[padded] = deeper = classes.take(block.data.take(block.offsets.take(padded) + depth, mode="clip"))
        # A record that ended was all padding, and the byte just read belongs to the next one.
        ended = block.offsets.take(padded) + depth >= block.offsets.take(padded + 1)
        found[padded[ended]] = padding
        padded, depth = padded[(deeper == padding) & ~ended], depth + 1
    return found != 0


def _are_comments(piece: Piece, dialect: Dialect, names: list[str]) -> np.ndarray:
    # Rule out most rows in bulk first: every row of a large file may start with a colour such as #f00.
    if dialect.aligned:
        found = arrow.matches(piece.records, r"^[ \t]*(?:#|//)") & ~arrow.matches(piece.records, r"^\s*#[0-9a-fA-F]+\s")
    else:
        has_no_separator = ~arrow.matches(piece.records, dialect.separator_pattern)
        found = arrow.matches(piece.records, r"^(?:#+|//) ") | (
            arrow.matches(piece.records, "^#|^//") & has_no_separator
        )
    for index in np.flatnonzero(found).tolist():
        record = piece.record(index)
        cells = dialect.cells(record)
        repeats_header = len(cells) > 1 and cells[1:] == names[1:] and cells[0].lstrip("#/ ") == names[0]
        is_one_line = len(record.splitlines()) == 1  # otherwise a quote joins it to rows, which must not be lost
        found[index] = is_one_line and (repeats_header or is_comment(cells, len(names), dialect))
    return found
