"""Records that do not fit the header: trailing separators, footers, and rows that are broken."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from dbscan_cli.diagnostics import skips_invalid
from dbscan_cli.errors import DataError, counted, quoted
from dbscan_cli.io.formats.csv.dialect import Dialect, decode, in_quotes
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.io.formats.csv.split import body_ends, field_counts
from dbscan_cli.io.text.numbers import is_number

LONGEST_FOOTER = 200


class _Record(NamedTuple):
    piece: int
    row: int  # in that piece
    line: int
    cells: list[str]


def evened(piece: Piece, dialect: Dialect, names: list[str]) -> Piece:
    """Adds or drops a trailing separator where that makes a record fit the header. Any other misfit is an error."""
    delimiter = ord(dialect.delimiter)
    counts = field_counts(piece.data, dialect.separators, piece.offsets, dialect.aligned)
    ends = body_ends(piece.data, piece.offsets[1:])
    spare = (counts == len(names) + 1) & (piece.data[ends - 1] == delimiter)
    short = (counts == len(names) - 1) & (names[-1] == "")
    broken = counts != len(names)
    if not dialect.aligned:
        broken &= ~spare & ~short
    if broken.any():
        index = int(broken.argmax())
        record = piece.record(index)
        raise DataError(
            f"{quoted(record.rstrip())} has {counted(counts[index], 'field')} where "
            f"{len(names)} are expected. {_likely_cause(record, counts[index] > len(names), dialect)} "
            "If the table was misread, see --delimiter and --skip-rows.",
            piece.place(index),
        )
    data = np.delete(piece.data, ends[spare] - 1)
    dropped = np.cumsum(spare)
    data = np.insert(data, (ends - dropped)[short], delimiter)
    offsets = piece.offsets + np.append(0, np.cumsum(short) - dropped).astype(np.int32)
    return Piece(data, offsets, piece.file, piece.lines)


def _likely_cause(record: bytes, too_long: bool, dialect: Dialect) -> str:
    if record.startswith(b"#") and too_long:
        return "If it is a comment, put a space after the #."
    if not dialect.aligned and re.search(dialect.separator_pattern + ' +"', decode(record)):
        return "Quotes protect a separator only if no space comes before them."
    if too_long:
        return "Is a separator in the text unquoted?"
    if dialect.aligned:
        return "Is the row cut off? If two spaces mean an empty cell, pass -d ' '."
    return "Is the row cut off?"


def settle_footer(pieces: list[Piece], dialect: Dialect, names: list[str]) -> int:
    """Refuses a footer or, if invalid rows are skipped, makes each of its lines the first cell of a row.

    Returns the number of such rows.
    """
    footer = _footer(pieces, dialect, names)
    if footer and not skips_invalid():
        piece, row = pieces[footer[0].piece], footer[0].row
        raise DataError(
            f"{quoted(piece.record(row).rstrip())} starts a footer, unless it is a row that is "
            "cut off. Remove it, or pass --on-invalid skip.",
            piece.place(row),
        )
    for number in {record.piece for record in footer}:
        records = [record for record in footer if record.piece == number]
        bodies = []
        for record in records:
            text = pieces[number].record(record.row).rstrip(b"\r\n")
            cell = in_quotes(text) if len(record.cells) > 1 else text
            bodies.append(dialect.delimiter.encode().join([cell, *[dialect.missing] * (len(names) - 1)]))
        pieces[number] = pieces[number].with_fields([record.row for record in records], bodies)
    return len(footer)


def rows_above_footer(pieces: list[Piece], dialect: Dialect, names: list[str]) -> int:
    """Returns how many records come before a footer, which is all if there is none."""
    footer = _footer(pieces, dialect, names)
    if not footer:
        return sum(map(len, pieces))
    return sum(map(len, pieces[: footer[0].piece])) + footer[0].row


def _footer(pieces: list[Piece], dialect: Dialect, names: list[str]) -> list[_Record]:
    """Returns the misfits below the last row of numbers, unless one of them looks like a broken row."""

    def fits(cells: list[str]) -> bool:
        spare = max(len(cells), 1) - len(names)
        return spare == 0 or (spare == 1 and cells[-1] == "") or (spare == -1 and names[-1] == "")

    def is_prose(cells: list[str]) -> bool:
        numbers = sum(map(is_number, cells))
        return 2 * numbers < len(cells) if dialect.delimiter == " " else numbers == 0

    tail: list[_Record] = []
    follows_gap = False
    for record in islice(_backwards(pieces, dialect), LONGEST_FOOTER):
        if fits(record.cells) and not is_prose(record.cells):
            row_lines = len(pieces[record.piece].record(record.row).splitlines())
            follows_gap = bool(tail) and tail[0].line > record.line + row_lines
            break
        tail.insert(0, record)
    misfits = [record for record in tail if not fits(record.cells)]
    if all(is_prose(record.cells) or (follows_gap and not is_number(record.cells[0])) for record in misfits):
        return misfits
    return []


def _backwards(pieces: list[Piece], dialect: Dialect) -> Iterator[_Record]:
    for number, piece in reversed(list(enumerate(pieces))):
        for row in reversed(range(len(piece))):
            yield _Record(number, row, int(piece.lines[row]), dialect.cells(piece.record(row)))


def swallowed_rows(piece: Piece, dialect: Dialect) -> str | None:
    """Returns a warning if a quoted field holds what look like whole rows: valid CSV, but likely a stray quote."""
    if isinstance(piece.lines, range) and len(piece.record(len(piece) - 1).splitlines()) == 1:
        return None
    separator = None if dialect.aligned else dialect.delimiter
    for index in [*np.flatnonzero(np.diff(piece.lines) > 1)[:20].tolist(), len(piece) - 1]:
        numeric = list(map(is_number, dialect.cells(piece.record(index))))
        lines = [decode(line).split(separator) for line in piece.record(index).splitlines()]
        if len(lines) > 1 and any(numeric) and all(list(map(is_number, line)) == numeric for line in lines):
            return (
                f"{piece.place(index)}: quotes join {len(lines)} lines into one row, though each "
                "looks like a row itself. If the first quote is stray, remove it."
            )
    return None
