"""Records with another number of fields than the header: trailing separators, footers and broken rows."""

import re
from itertools import islice

import numpy as np

from dbscan_cli.diagnostics import Notice, skips_invalid
from dbscan_cli.errors import DataError, counted, quoted
from dbscan_cli.io.formats.csv.dialect import Dialect, decode, in_quotes
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.io.formats.csv.split import body_ends, field_counts
from dbscan_cli.io.text.numbers import is_number

_LONGEST_FOOTER = 200  # lines


def fix_trailing_separators(piece: Piece, dialect: Dialect, names: list[str]) -> Piece:
    """Adds or drops a trailing separator where that makes a record fit the header. Other ragged rows are errors."""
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


def find_footer(pieces: list[Piece], dialect: Dialect, names: list[str]) -> list[tuple[int, int]]:
    """Returns the piece and the row of each footer line, or raises an error unless invalid rows are skipped.

    A footer is the ragged lines below the last row of numbers, provided that none looks like a broken row.
    """

    def is_text(cells: list[str]) -> bool:
        numbers = sum(map(is_number, cells))
        return 2 * numbers < len(cells) if dialect.delimiter == " " else numbers == 0

    backwards = (
        (number, row) for number in reversed(range(len(pieces))) for row in reversed(range(len(pieces[number])))
    )
    ragged: dict[tuple[int, int], list[str]] = {}
    follows_gap, line_below = False, 0
    for number, row in islice(backwards, _LONGEST_FOOTER):
        record, line = pieces[number].record(row), int(pieces[number].lines[row])
        cells = dialect.cells(record)
        extra = max(len(cells), 1) - len(names)
        if not (extra == 0 or (extra == 1 and cells[-1] == "") or (extra == -1 and names[-1] == "")):
            ragged[number, row] = cells
        elif not is_text(cells):
            follows_gap = line_below > line + len(record.splitlines())
            break
        line_below = line
    if not all(is_text(cells) or (follows_gap and not is_number(cells[0])) for cells in ragged.values()):
        return []
    if ragged and not skips_invalid():
        number, row = min(ragged)
        raise DataError(
            f"{quoted(pieces[number].record(row).rstrip())} starts a footer, or is a row that is cut off. "
            "Remove it, or pass --on-invalid skip.",
            pieces[number].place(row),
        )
    return sorted(ragged)


def footer_to_rows(pieces: list[Piece], dialect: Dialect, names: list[str]) -> int:
    """Replaces each footer line with a row that has its text in the first cell. Returns the number of lines."""
    footer = find_footer(pieces, dialect, names)
    for number, row in footer:
        text = pieces[number].record(row).rstrip(b"\r\n")
        cells = [in_quotes(text) if len(dialect.cells(text)) > 1 else text, *[dialect.missing] * (len(names) - 1)]
        pieces[number] = pieces[number].with_fields([row], [dialect.delimiter.encode().join(cells)])
    return len(footer)


def stray_quote_warning(piece: Piece, dialect: Dialect) -> Notice | None:
    """Returns a warning if a quoted field holds what look like whole rows: valid CSV, but likely a stray quote."""
    if isinstance(piece.lines, range) and len(piece.record(len(piece) - 1).splitlines()) == 1:
        return None
    separator = None if dialect.aligned else dialect.delimiter
    for index in [*np.flatnonzero(np.diff(piece.lines) > 1)[:20].tolist(), len(piece) - 1]:
        numeric = list(map(is_number, dialect.cells(piece.record(index))))
        lines = [decode(line).split(separator) for line in piece.record(index).splitlines()]
        if len(lines) > 1 and any(numeric) and all(list(map(is_number, line)) == numeric for line in lines):
            problem = f"quotes join {len(lines)} lines into one row, though each looks like a row."
            return Notice(f"{problem} If the first quote is a mistake, remove it.", piece.place(index))
    return None
