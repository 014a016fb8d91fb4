"""Chooses the delimiter under which a file's first lines read best."""

import re
from typing import NamedTuple

from dbscan_cli.errors import DataError
from dbscan_cli.io.formats.csv.dialect import Dialect
from dbscan_cli.io.formats.csv.header import Row, Rows, is_point
from dbscan_cli.io.table import ReadOptions
from dbscan_cli.io.text.numbers import is_number

DELIMITERS = "\t;|,"  # where two fit equally, the first is the less likely to be there by chance
_SAMPLE_CELLS, _LEAST_ROWS = 600, 30
_ALIGNED = Dialect(" ", aligned=True)


class Reading(NamedTuple):
    """The first lines under one delimiter."""

    dialect: Dialect
    found: Rows
    top: int  # the place in `found` of the header, or of the first data if there is none

    @property
    def rows(self) -> list[Row]:
        return self.found.rows[self.top :]

    @property
    def titles(self) -> list[Row]:
        return self.found.rows[: self.top]


def best_reading(name: str, lines: list[bytes], first: int, delimiter: str | None, options: ReadOptions) -> Reading:
    """Reads the lines from `first` on, under the delimiter that is given or else the likeliest."""

    def read(dialect: Dialect) -> Reading:
        return _read(lines, first, dialect, options)

    if delimiter == " ":
        return _single_or_runs(read(Dialect(" ")), read(_ALIGNED))
    if delimiter:
        return read(Dialect(delimiter))
    present = [mark for mark in DELIMITERS if any(mark.encode() in line for line in lines[first:])]
    if ";" in present and not any(b";" in re.sub(rb"(?i)SRID=\d+;", b"", line) for line in lines[first:]):
        present.remove(";")  # it is only part of WKT points
    readings = [read(Dialect(mark)) for mark in present or ","]
    best = max(readings, key=_merit) if len(readings) > 1 else readings[0]
    if _has_spaced_columns(best):
        return read(_ALIGNED)
    if best.found.width < 2 and best.dialect.delimiter != ",":
        best = read(Dialect(","))
    if best.dialect.delimiter == ",":
        _refuse_doubtful_spaces(name, best.rows)
    return best


def _read(lines: list[bytes], first: int, dialect: Dialect, options: ReadOptions) -> Reading:
    reader = dialect.reader(lines[first:])
    rows: list[Row] = []
    start, seen = first, 0
    for cells in reader:
        stop = first + reader.line_num
        row = Row(_joined_words(cells) if dialect.delimiter == " " else cells, range(start, stop))
        start = stop
        if row.filled:
            rows.append(row)
            seen += len(cells)
        if seen > _SAMPLE_CELLS and len(rows) > _LEAST_ROWS:
            break
    found = Rows(rows)
    top = found.top(options.likely_names) if rows and options.skip_rows is None else 0
    return Reading(dialect, found, top)


def _joined_words(words: list[str]) -> list[str]:
    """Joins the words that are not cells of their own: a comment's mark, and a unit as in `x [nm]`."""
    if len(words) > 1 and words[0] in ("#", "//"):
        words = [f"{words[0]} {words[1]}", *words[2:]]
    if any(map(is_number, words)):
        return words
    cells: list[str] = []
    for word in words:
        if cells and cells[-1][-1:].isalnum() and re.fullmatch(r"\[\S+\]|\(\S+\)", word):
            cells[-1] += f" {word}"
        else:
            cells.append(word)
    return cells


def _merit(reading: Reading) -> tuple[bool, bool, bool, float]:
    """Ranks a reading: by rows of even width, then any numbers, then a header, then the share of numbers."""
    rows, width = reading.rows, reading.found.width
    if width < 2:
        return False, False, False, 0
    cells = [cell for row in rows[-12:] for cell in row.filled]
    even = 2 * sum(len(row.cells) == width for row in rows) >= len(rows)
    share = sum(map(is_number, cells)) / len(cells)
    named = len(rows[0].cells) > 1 and abs(len(rows[0].cells) - width) <= 1 and not reading.found.is_data(rows[0])
    return even, share > 0, named, share or width


def _single_or_runs(single: Reading, runs: Reading) -> Reading:
    """Chooses what `-d ' '` means. Two spaces enclose an empty cell, unless the rows are even without such cells."""

    def widths(reading: Reading) -> set[int]:
        return {len(row.cells) for row in reading.rows if not row.is_comment and len(row.filled) > 1}

    has_runs = any("" in row.cells[:-1] for row in single.found.rows if not row.is_comment)
    return runs if has_runs and (len(widths(runs)) == 1 or len(widths(single)) > 1) else single


def _has_spaced_columns(reading: Reading) -> bool:
    """Tells whether half of the later rows are one cell with several numbers, and cannot all be like 1 234."""
    # A line of words alone, such as a title or a footer, says nothing of the columns.
    rows = [
        row
        for row in reading.found.rows
        if not row.is_comment and (len(row.cells) > 1 or re.search(r"\d", row.cells[0]))
    ]
    later = rows[len(rows) // 2 :]
    cells = [row.cells[0] for row in later if len(row.cells) == 1 and not is_point(row.cells[0])]
    spaced = [cell for cell in cells if sum(map(is_number, cell.split())) > 1]
    return 2 * len(spaced) >= len(later) and not all(map(is_number, spaced))


def _refuse_doubtful_spaces(name: str, rows: list[Row]) -> None:
    """Refuses rows such as `1 234` and `1,5 2,5`, which can be read in two ways."""

    def is_spaced(row: Row) -> bool:
        line = ",".join(row.cells)
        words = line.split()
        return len(words) > 1 and all(map(is_number, words)) and not re.search(", | ,", line)

    if rows and all(map(is_spaced, rows[1:][-5:] or rows)):
        raise DataError(
            f"{name} seems to have spaces between its columns. If so, pass -d ' '; "
            "if they only group thousands, -d ';'."
        )
