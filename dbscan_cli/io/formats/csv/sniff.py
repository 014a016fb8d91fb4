"""Works out a file's dialect, and where its table starts, from its first lines."""

import re
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from dbscan_cli.diagnostics import skips_invalid
from dbscan_cli.errors import DataError, Place, quoted
from dbscan_cli.io.formats.csv import titles
from dbscan_cli.io.formats.csv.delimiter import DELIMITERS, Reading, best_reading
from dbscan_cli.io.formats.csv.dialect import BOM, LINE, Dialect, decode
from dbscan_cli.io.formats.csv.header import Row
from dbscan_cli.io.formats.csv.split import split_records
from dbscan_cli.io.table import ReadOptions, check_size
from dbscan_cli.io.text.numbers import is_number, proven_mark

OPEN_QUOTE = "a quote opens a field and is never closed"
SAMPLE_LINES = 400
_DECLARATION = re.compile(rb'"?sep=([\t -~])"?[,;\t|]*\s*', re.IGNORECASE)


class Start(NamedTuple):
    """All that a file has above its first row of data."""

    dialect: Dialect
    names: list[str]
    titles: list[bytes]  # the lines above the header, or above the data if there is none
    header: bytes | None  # the header's own bytes, without its line end
    under_header: list[bytes]  # the lines down to a count line
    offset: int  # of the first row of data
    lines: int  # before that row
    count_line: Row | None
    has_doubtful_points: bool  # as in 1.000 between semicolons
    warning: str | None


def sniff(name: str, head: bytes | memoryview, options: ReadOptions) -> Start:
    """Reads the start of a file from `head`, its first megabytes. If that is all of it, it ends at a line end."""
    opening = bytes(head[:64])
    if opening.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in opening:
        raise DataError(f"{name} is not CSV or Parquet. If it is text in UTF-16, pass --encoding utf-16.")
    bom = BOM if opening.startswith(BOM) else b""
    lines, first, delimiter = _first_lines(head, len(bom), options)
    reading = best_reading(name, lines, first, delimiter, options)
    if not reading.rows:
        raise DataError(f"{name} has no header and no rows" + (" after --skip-rows." if options.skip_rows else "."))
    top = reading.rows[0]
    check_size(name, columns=len(top.cells))
    record = b"".join(lines[top.lines.start : top.lines.stop])
    if not len(split_records(np.frombuffer(record, np.uint8), reading.dialect.separators).ends):
        raise DataError(f"{OPEN_QUOTE}. If it is in a title, see --skip-rows.", Place(name, top.lines.start + 1))
    if options.skip_rows is None:
        titles.refuse_preamble(name, reading)
    has_header = _has_header(name, reading) if options.header is None else options.header
    names = _names(top) if has_header else [f"column_{place + 1}" for place in range(len(top.cells))]
    count_line = titles.count_line(reading, has_header)

    table_start = data_start = top.lines.start
    if has_header:
        data_start = (count_line or top).lines.stop
    elif skips_invalid():
        table_start = data_start = _first_empty_row(lines, first, reading)
    warning = None
    if options.skip_rows is None and options.header is not False:
        warning = titles.dropped_header(name, lines[:table_start], names if has_header else None, options.likely_names)

    # Between commas, a decimal comma has to be quoted. That is rare, and is settled column by column.
    delimiter = reading.dialect.delimiter
    data = reading.rows[1:] if has_header else reading.rows
    cells = [] if delimiter == "," else [cell for row in data if not row.is_comment for cell in row.cells]
    decimal = options.decimal or proven_mark(cells)
    line_end = record[len(record.rstrip(b"\r\n")) :]
    return Start(
        replace(reading.dialect, decimal=decimal, line_end=line_end, bom=bom, encoding=options.encoding),
        names,
        titles=lines[:table_start],
        header=record.removesuffix(line_end) if has_header else None,
        under_header=lines[top.lines.stop : data_start],
        offset=len(bom) + sum(map(len, lines[:data_start])),
        lines=data_start,
        count_line=count_line,
        has_doubtful_points=delimiter == ";" and not decimal and any("." in cell and is_number(cell) for cell in cells),
        warning=warning,
    )


def _first_lines(head: bytes | memoryview, start: int, options: ReadOptions) -> tuple[list[bytes], int, str | None]:
    """Returns the lines, how many of them are certainly not the table, and the delimiter if it is declared."""
    found = (match[0] for match in LINE.finditer(head, start))
    lines = list(islice(found, options.skip_rows or 0))
    delimiter, first = options.delimiter, len(lines)
    comment = None
    for line in found:
        lines.append(line)
        if declared := _DECLARATION.fullmatch(line):
            delimiter, first = delimiter or decode(declared[1]), len(lines)
        elif Row(re.split(f"[{DELIMITERS}]", decode(line).rstrip()), range(0)).is_comment:
            comment = len(lines) - 1
        elif line.strip():
            break
    # Of the opening comments only the last can be the header, and not if it leaves a quote open.
    if comment is not None and options.skip_rows is None:
        first = max(first, comment + lines[comment].count(b'"') % 2)
    return [*lines, *islice(found, SAMPLE_LINES)], first, delimiter


def _first_empty_row(lines: list[bytes], first: int, reading: Reading) -> int:
    """Returns the line on which a table with no header starts, counting the empty rows above its first values."""
    top = reading.rows[0]
    after_titles = reading.titles[-1].lines.stop if reading.titles else first
    for line in range(after_titles, top.lines.start):
        if len(top.cells) == 1 or lines[line].strip(b" \r\n"):
            return line
    return top.lines.start


def _names(header: Row) -> list[str]:
    """Returns the names without spaces, quotes or a comment's mark around them."""
    first, *others = header.cells
    first = re.sub(r"^(?:# ?|// )(?=\S)", "", first)
    return [re.sub(r'^"(.*)"$', r"\1", name.strip()) for name in (first, *others)]


def _has_header(name: str, reading: Reading) -> bool:
    top = reading.rows[0]
    if not reading.found.is_data(top):
        return True
    if reading.found.may_be_names(top):
        raise DataError(
            f"{quoted(reading.dialect.delimiter.join(top.cells))} could be a "
            "header or data. Pass --header or --no-header.",
            Place(name, top.lines.start + 1),
        )
    titles.refuse_doubtful_title(name, reading)
    return False
