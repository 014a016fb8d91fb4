"""Works out a file's dialect, and where its table starts, from its first lines."""

import csv
import re
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from dbscan_cli.errors import DataError, quoted
from dbscan_cli.tables.formats.csv.header import Row, Rows
from dbscan_cli.tables.formats.csv.split import split_records
from dbscan_cli.tables.numbers import is_number, proven_mark
from dbscan_cli.tables.table import ReadOptions, check_size

BOM = b"\xef\xbb\xbf"
OPEN_QUOTE = "a quote opens a field and is never closed"
_DELIMITERS = "\t;|,"  # where two fit equally, the first is the less likely to be there by chance
_SAMPLE_LINES, _SAMPLE_CELLS, _LEAST_ROWS = 400, 600, 30
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n|$)")
_DECLARATION = re.compile(rb'"?sep=([\t -~])"?[,;\t|]*\s*', re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    delimiter: str = ","
    decimal: str | None = None  # None if the first rows do not show it
    line_end: bytes = b"\n"
    bom: bytes = b""
    encoding: str | None = None


class Start(NamedTuple):
    dialect: Dialect
    names: list[str]
    header: bytes | None  # the header's own bytes, without its line end
    offset: int  # of the first row of data
    lines: int  # before that row
    titles: list[bytes]  # those of them that are not the header
    has_doubtful_points: bool  # as in 1.000 between semicolons


class _Reading(NamedTuple):
    """The first lines under one delimiter."""

    delimiter: str
    found: Rows
    top: int

    @property
    def rows(self) -> list[Row]:
        return self.found.rows[self.top :]


def decode(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogateescape")


def parse_records(lines: list[bytes], delimiter: str) -> Any:
    csv.field_size_limit(2**31 - 1)
    return csv.reader(map(decode, lines), delimiter=delimiter)


def sniff(name: str, head: bytes | memoryview, options: ReadOptions) -> Start:
    """`head` is the file's first megabytes. If it is the whole file, it ends at a line end."""
    opening = bytes(head[:64])
    if opening.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in opening:
        raise DataError(f"{name} is not CSV or Parquet. If it is text in UTF-16, pass --encoding utf-16.")
    bom = BOM if opening.startswith(BOM) else b""
    lines, first, delimiter = _first_lines(head, len(bom), options)
    reading = _best_reading(lines, first, delimiter, options)
    if not reading.rows:
        raise DataError(f"{name} has no header and no rows" + (" after --skip-rows." if options.skip_rows else "."))
    top = reading.rows[0]
    check_size(name, columns=len(top.cells))
    record = b"".join(lines[top.lines.start : top.lines.stop])
    if not len(split_records(np.frombuffer(record, np.uint8), ord(reading.delimiter)).ends):
        raise DataError(f"{name}, line {top.lines.start + 1}: {OPEN_QUOTE}. If it is in a title, see --skip-rows.")
    if not delimiter and reading.delimiter == ",":
        _refuse_spaced_columns(name, reading.rows)
    has_header = _has_header(name, reading) if options.header is None else options.header

    # Between commas, a decimal comma has to be quoted. That is rare, and is settled column by column.
    cells = [cell for row in reading.rows[has_header:] for cell in row.cells if reading.delimiter != ","]
    decimal = options.decimal or proven_mark(cells)
    line_end = record[len(record.rstrip(b"\r\n")) :]
    before = top.lines.stop if has_header else top.lines.start
    return Start(
        Dialect(reading.delimiter, decimal, line_end, bom, options.encoding),
        _names(top) if has_header else [f"column_{place + 1}" for place in range(len(top.cells))],
        record.removesuffix(line_end) if has_header else None,
        offset=len(bom) + sum(map(len, lines[:before])),
        lines=before,
        titles=lines[: top.lines.start],
        has_doubtful_points=reading.delimiter == ";" and not decimal and any("." in c and is_number(c) for c in cells),
    )


def _first_lines(head: bytes | memoryview, start: int, options: ReadOptions) -> tuple[list[bytes], int, str | None]:
    """The lines, how many of them are certainly not the table, and the delimiter if it is declared."""
    found = (match[0] for match in _LINE.finditer(head, start) if match[0])
    lines = list(islice(found, options.skip_rows or 0))
    delimiter, first = options.delimiter, len(lines)
    comment = None
    for line in found:
        lines.append(line)
        if declared := _DECLARATION.fullmatch(line):
            delimiter, first = delimiter or decode(declared[1]), len(lines)
        elif Row(re.split(f"[{_DELIMITERS}]", decode(line).rstrip()), range(0)).is_comment:
            comment = len(lines) - 1
        elif line.strip():
            break
    # Of the opening comments only the last can be the header, and not if it leaves a quote open.
    if comment is not None and options.skip_rows is None:
        first = max(first, comment + lines[comment].count(b'"') % 2)
    return [*lines, *islice(found, _SAMPLE_LINES)], first, delimiter


def _best_reading(lines: list[bytes], first: int, delimiter: str | None, options: ReadOptions) -> _Reading:
    present = delimiter or [mark for mark in _DELIMITERS if any(mark.encode() in line for line in lines[first:])]
    readings = [_read(lines, first, candidate, options) for candidate in present or ","]
    best = max(readings, key=_merit) if len(readings) > 1 else readings[0]
    return best if delimiter or best.found.width > 1 else _read(lines, first, ",", options)


def _read(lines: list[bytes], first: int, delimiter: str, options: ReadOptions) -> _Reading:
    reader = parse_records(lines[first:], delimiter)
    rows: list[Row] = []
    start, seen = first, 0
    for cells in reader:
        row = Row(cells, range(start, start := first + reader.line_num))
        if row.filled:
            rows.append(row)
            seen += len(cells)
        if seen > _SAMPLE_CELLS and len(rows) > _LEAST_ROWS:
            break
    found = Rows(rows)
    return _Reading(delimiter, found, found.top(options.likely_names) if rows and options.skip_rows is None else 0)


def _merit(reading: _Reading) -> tuple[bool, bool, bool, float]:
    rows, width = reading.rows, reading.found.width
    if width < 2:
        return False, False, False, 0
    cells = [cell for row in rows[-12:] for cell in row.filled]
    even = 2 * sum(len(row.cells) == width for row in rows) >= len(rows)
    share = sum(map(is_number, cells)) / len(cells)
    named = len(rows[0].cells) > 1 and abs(len(rows[0].cells) - width) <= 1 and not reading.found.is_data(rows[0])
    return even, share > 0, named, share or width


def _names(header: Row) -> list[str]:
    first, *others = header.cells
    return [re.sub(r'^"(.*)"$', r"\1", name.strip()) for name in (re.sub(r"^# ?(?=\S)", "", first), *others)]


def _has_header(name: str, reading: _Reading) -> bool:
    top = reading.rows[0]
    if not reading.found.is_data(top):
        return True
    if reading.found.may_be_names(top):
        raise DataError(
            f"{name}, line {top.lines.start + 1}: {quoted(reading.delimiter.join(top.cells))} could be a header or "
            "data. Pass --header or --no-header."
        )
    # `x` over `1,5` is a title over two columns, or a header over a decimal comma.
    title = next((row for row in reading.found.rows[: reading.top][::-1] if not row.is_comment), None)
    whole_numbers = all(re.fullmatch(r"-?\d+,\d+", ",".join(row.cells)) for row in reading.rows[:8])
    if title and (title.has_numbers or (reading.delimiter == "," and whole_numbers)):
        raise DataError(
            f"{name}, line {title.lines.start + 1}: {quoted(title.cells[0])} has fewer fields than the rows below. "
            f"If it is a title, pass --skip-rows {title.lines.stop}; for one column with decimal commas, -d ';'."
        )
    return False


def _refuse_spaced_columns(name: str, rows: list[Row]) -> None:
    def is_spaced(row: Row) -> bool:
        line = ",".join(row.cells)
        numbers = [word for word in line.split() if is_number(word)]
        is_bare = len(row.cells) == 1 or (len(numbers) == len(line.split()) and not re.search(", | ,", line))
        return len(numbers) > 1 and is_bare

    if all(map(is_spaced, rows[1:][-5:] or rows)):
        raise DataError(
            f"{name} seems to have spaces between its columns. If it is one space each, pass -d ' '; "
            "if they only group thousands, -d ';'."
        )
