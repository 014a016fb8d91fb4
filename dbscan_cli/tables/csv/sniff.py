"""Works out a file's dialect, and where its table starts, from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, NamedTuple

from dbscan_cli.errors import DataError, quoted
from dbscan_cli.tables.numbers import is_missing, is_number, likely_mark, mostly_numbers
from dbscan_cli.tables.table import ReadOptions, check_size

BOM = b"\xef\xbb\xbf"
_DELIMITERS = "\t;|,"  # where two fit equally, the first is the less likely to be there by chance
_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 1000
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n|$)")


@dataclass(frozen=True)
class Dialect:
    delimiter: str = ","
    decimal: str = "."
    line_end: bytes = b"\n"
    bom: bytes = b""
    encoding: str | None = None


class Start(NamedTuple):
    dialect: Dialect
    names: list[str]
    header: bytes | None  # the header's own bytes, without its line end
    offset: int  # of the first row of data
    lines: int  # before that row
    titles: int  # how many of them are not the header


class _Row(NamedTuple):
    cells: list[str]
    lines: range

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]

    @property
    def has_numbers(self) -> bool:
        return any(map(is_number, self.cells))


class _Reading(NamedTuple):
    """The first lines under one delimiter."""

    delimiter: str
    titles: list[_Row]
    rows: list[_Row]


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
    found = (match[0] for match in _LINE.finditer(head, len(bom)) if match[0])
    lines = list(islice(found, options.skip_rows or 0))
    delimiter, first = options.delimiter, len(lines)
    for line in found:
        lines.append(line)
        if declared := re.fullmatch(rb'"?sep=([\t -~])"?[,;\t|]*\s*', line, re.IGNORECASE):
            delimiter, first = delimiter or decode(declared[1]), len(lines)
        elif line.strip() and not line.startswith(b"#"):
            break
    lines += islice(found, 2 * _SAMPLE_ROWS)

    present = (
        [delimiter] if delimiter else [d for d in _DELIMITERS if any(d.encode() in line for line in lines[first:])]
    )
    readings = [_read(lines, first, candidate, options) for candidate in present or ","]
    reading = max(readings, key=_merit) if len(readings) > 1 else readings[0]
    if not delimiter and _width(reading.rows) == 1:
        reading = _read(lines, first, ",", options)
    if not reading.rows:
        raise DataError(f"{name} has no header and no rows" + (" after --skip-rows." if options.skip_rows else "."))
    top, *below = reading.rows
    check_size(name, columns=len(top.cells))
    if not delimiter:
        _refuse_spaced_columns(name, reading.rows)
    has_header = _has_header(name, top, below) if options.header is None else options.header
    if not has_header and options.header is None:
        _refuse_title_over_bare_data(name, reading)

    decimal = options.decimal or likely_mark(cell for row in reading.rows[has_header:] for cell in row.cells)
    line_end = lines[top.lines[-1]][len(lines[top.lines[-1]].rstrip(b"\r\n")) :]
    before = top.lines.stop if has_header else top.lines.start
    header = b"".join(lines[top.lines.start : before]).removesuffix(line_end) if has_header else None
    return Start(
        Dialect(reading.delimiter, decimal, line_end, bom, options.encoding),
        _names(top) if has_header else [f"column_{place + 1}" for place in range(len(top.cells))],
        header,
        offset=len(bom) + sum(map(len, lines[:before])),
        lines=before,
        titles=top.lines.start,
    )


def _names(header: _Row) -> list[str]:
    # numpy writes its header as a comment.
    first, *others = header.cells
    return [re.sub(r'^"(.*)"$', r"\1", name.strip()) for name in (re.sub(r"^# ?(?=\S)", "", first), *others)]


def _width(rows: list[_Row]) -> int:
    """The usual number of cells, by the later rows: titles may outnumber a short table's."""
    data = [row for row in rows if row.has_numbers and not row.cells[0].startswith("#")] or rows
    return Counter(len(row.cells) for row in reversed(data[len(data) // 2 :])).most_common(1)[0][0] if data else 0


def _read(lines: list[bytes], first: int, delimiter: str, options: ReadOptions) -> _Reading:
    reader = parse_records(lines[first:], delimiter)
    rows: list[_Row] = []
    start, numbers = first, 0
    for cells in reader:
        row = _Row(cells, range(start, start := first + reader.line_num))
        if row.filled:
            rows.append(row)
            numbers += len(cells) * (not cells[0].startswith("#"))
        if numbers > _SAMPLE_CELLS and len(rows) > 24:
            break
    top = 0 if options.skip_rows is not None else _top_row(rows)
    return _Reading(delimiter, rows[:top], rows[top:])


def _top_row(rows: list[_Row]) -> int:
    """Passes over titles and comments, but never over a row that could be data or the header."""
    width = _width(rows)
    for place, (row, below) in enumerate(pairwise(rows)):
        fits = _fits(row, width)
        if row.cells[0].startswith("#"):
            names = fits and len(row.filled) >= min(width, 2) and (width > 1 or len(row.cells[0].split()) <= 2)
            is_title = not (names and _is_data(below, rows[place + 2 :]))
        else:
            # A spreadsheet pads a title with empty cells, to the table's width.
            looks_like_title = not fits or len(row.filled) < len(_filled_columns(rows[place + 1 :])) - 1
            looks_like_title |= len(row.filled) == 1 and not is_number(row.filled[0])
            is_title = looks_like_title and ((len(row.filled) == 1 and not fits) or _header_follows(rows, place, width))
        if not is_title:
            return place
    return max(len(rows) - 1, 0)


def _filled_columns(rows: list[_Row]) -> set[int]:
    return {place for row in rows[-8:] for place, cell in enumerate(row.cells) if cell.strip()}


def _fits(row: _Row, width: int) -> bool:
    """A trailing separator may be on the header alone, or on the data alone."""
    return len(row.cells) == width or (len(row.cells) == width + 1 and not row.cells[-1].strip())


def _header_follows(rows: list[_Row], place: int, width: int) -> bool:
    for later, row in enumerate(rows[place + 1 :], place + 1):
        if len(row.cells) >= width - 1 and len(row.filled) >= max(min(width, 2), len(rows[place].filled)):
            if row.has_numbers and len(row.filled) >= len(_filled_columns(rows)):
                return not _is_data(row, rows[later + 1 :])
            if not row.has_numbers:
                return not _is_data(row, rows[later + 1 :])
    return False


def _over_numbers(row: _Row, below: list[_Row]) -> list[str]:
    """The row's cells in the columns that hold numbers further down."""
    below = below[-12:]
    columns = ([other.cells[place] for other in below if place < len(other.cells)] for place in range(len(row.cells)))
    return [cell for cell, column in zip(row.cells, columns, strict=True) if mostly_numbers(column)]


def _is_data(row: _Row, below: list[_Row]) -> bool:
    cells = _over_numbers(row, below) or row.cells
    if any(is_number(cell) and not cell.strip().isdigit() for cell in cells):
        return any(map(is_number, cells))
    return any(map(is_number, cells)) and all(is_number(cell) or is_missing(cell) for cell in cells)


def _has_header(name: str, top: _Row, below: list[_Row]) -> bool:
    if not _is_data(top, below):
        return True
    numbers = [cell.strip() for cell in top.cells if is_number(cell)]
    if len(numbers) > 1 and all(cell.isdigit() for cell in numbers):
        values = list(map(int, numbers))
        steps = {second - first for first, second in pairwise(values)}
        unlike_the_rest = bool(below) and not any(all(map(str.isdigit, filter(is_number, r.cells))) for r in below)
        counts_up = steps == {1} and (values[0] == 0 or unlike_the_rest)
        if counts_up or (min(steps) > 0 and values[0] >= 1900 and values[-1] <= 2100):
            raise DataError(
                f"{name}, line {top.lines.start + 1}: {quoted(','.join(top.cells))} could be a header or data. "
                "Pass --header or --no-header."
            )
    return False


def _refuse_title_over_bare_data(name: str, reading: _Reading) -> None:
    """`x` over `1,5` is a title over two columns, or a header over a decimal comma."""
    title = next((row for row in reversed(reading.titles) if not row.cells[0].startswith("#")), None)
    whole_numbers = all(re.fullmatch(r"-?\d+,\d+", ",".join(row.cells)) for row in reading.rows[:8])
    if title and (title.has_numbers or (reading.delimiter == "," and whole_numbers)):
        raise DataError(
            f"{name}, line {title.lines.start + 1}: {quoted(title.cells[0])} has fewer fields than the rows below. "
            f"If it is a title, pass --skip-rows {title.lines.stop}; for one column with decimal commas, -d ';'."
        )


def _refuse_spaced_columns(name: str, rows: list[_Row]) -> None:
    last = rows[-1]
    if len(last.cells) == 1 and not is_number(last.cells[0]) and sum(map(is_number, last.cells[0].split())) > 1:
        raise DataError(f"{name} seems to have spaces between its columns. If it is one space each, pass -d ' '.")


def _merit(reading: _Reading) -> tuple[bool, bool, bool, float]:
    if _width(reading.rows) < 2:
        return False, False, False, 0
    top, *below = reading.rows
    width, cells = _width(reading.rows), [cell for row in reading.rows[-12:] for cell in row.filled]
    even = 2 * sum(len(row.cells) == width for row in reading.rows) >= len(reading.rows)
    share = sum(map(is_number, cells)) / len(cells)
    named = len(top.cells) > 1 and abs(len(top.cells) - width) <= 1 and not _is_data(top, below)
    return even, share > 0, named, share if share else width
