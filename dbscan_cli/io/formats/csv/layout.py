"""Detects a file's dialect, its header and where its rows start.

Everything above the header is a title. Without a header, a line above the rows is a title only if it could not be a
damaged header or row; otherwise the file is refused, so that nothing is dropped unnoticed.
"""

import re
from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

import numpy as np

from dbscan_cli.diagnostics import Notice, skips_invalid
from dbscan_cli.errors import DataError, Place, counted, quoted
from dbscan_cli.io.formats.csv.delimiter import DELIMITERS, best_sample
from dbscan_cli.io.formats.csv.dialect import BOM, LINE, Dialect, decode
from dbscan_cli.io.formats.csv.sample import Row, Sample
from dbscan_cli.io.formats.csv.split import split_records
from dbscan_cli.io.table import ReadOptions, check_size

OPEN_QUOTE = "a quote opens a field and is never closed"
SAMPLE_LINES = 400
_SEP_LINE = re.compile(rb'"?sep=([\t -~])"?[,;\t|]*\s*', re.IGNORECASE)
_SCANNER_FILE = re.compile(r"\.(pts|xyz)(\.(gz|bz2|zst))?$", re.IGNORECASE)


class CsvLayout(NamedTuple):
    """A file's dialect, and everything above its first row."""

    dialect: Dialect
    names: list[str]
    titles: list[bytes]  # the lines above the header, or above the rows if there is no header
    header: bytes | None  # as written, without its line end
    under_header: list[bytes]  # the lines from the header down to a count line
    offset: int  # of the first row, in bytes
    lines: int  # before the first row
    count_line: Row | None
    is_point_cloud: bool  # a laser scanner's file without a header, which starts with x, y and z
    warning: Notice | None


def detect_layout(name: str, head: bytes | memoryview, options: ReadOptions) -> CsvLayout:
    """Reads the layout from a file's first megabytes. If `head` is the whole file, it must end with a line end."""
    opening = bytes(head[:64])
    if opening.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in opening:
        raise DataError(f"{name} is not CSV in UTF-8, or has NUL bytes. If it is UTF-16, pass --encoding utf-16.")
    bom = BOM if opening.startswith(BOM) else b""
    lines, first, delimiter = _first_lines(head, len(bom), options)
    sample = best_sample(name, lines, first, delimiter)
    if not sample.rows:
        raise DataError(f"{name} has no header and no rows" + (" after --skip-rows." if options.skip_rows else "."))
    index = sample.top(options.likely_names) if options.skip_rows is None else 0
    titles, top = sample.rows[:index], sample.rows[index]
    check_size(name, columns=len(top.cells))
    record = b"".join(lines[top.lines.start : top.lines.stop])
    if not len(split_records(np.frombuffer(record, np.uint8), sample.dialect.separators).ends):
        raise DataError(f"{OPEN_QUOTE}. If it is in a title, see --skip-rows.", Place(name, top.lines.start + 1))

    above_rows = sample.rows[index + 1 : index + 2] if _is_header(sample, top, options) else titles[-1:]
    count_line = next((row for row in above_rows if row.is_count and len(top.cells) > 1), None)
    if options.skip_rows is None:
        _check_preamble(name, sample, index, count_line)
    if options.header is None and sample.is_data(top) and sample.may_be_names(top):
        problem = f"{_shown(sample, top)} could be a header or data. Pass --header or --no-header."
        raise DataError(problem, Place(name, top.lines.start + 1))

    line_end = record[len(record.rstrip(b"\r\n")) :]
    table_start = rows_start = top.lines.start
    header, names = None, [f"column_{column + 1}" for column in range(len(top.cells))]
    if _is_header(sample, top, options):
        header, names = record.removesuffix(line_end), _column_names(top, options.likely_names)
        rows_start = (count_line or top).lines.stop
    elif skips_invalid():  # empty rows above the first values are skipped rows, not titles
        gap = range(titles[-1].lines.stop if titles else first, top.lines.start)
        empty_rows = (line for line in gap if len(names) == 1 or lines[line].strip(b" \r\n"))
        table_start = rows_start = next(empty_rows, rows_start)
    is_from_scanner = count_line is not None or bool(_SCANNER_FILE.search(name))
    may_have_missed_header = options.skip_rows is None and options.header is not False
    return CsvLayout(
        sample.dialect._replace(decimal=options.decimal, line_end=line_end, bom=bom, encoding=options.encoding),
        names,
        titles=lines[:table_start],
        header=header,
        under_header=lines[top.lines.stop : rows_start],
        offset=len(bom) + sum(map(len, lines[:rows_start])),
        lines=rows_start,
        count_line=count_line,
        is_point_cloud=header is None and is_from_scanner and sample.value_columns[:3] == [0, 1, 2],
        warning=_title_warning(name, titles, header, options.likely_names) if may_have_missed_header else None,
    )


def _first_lines(head: bytes | memoryview, start: int, options: ReadOptions) -> tuple[list[bytes], int, str | None]:
    """Returns the lines to sample, how many of them to ignore, and the delimiter if an option or `sep=` gives it."""
    found = (match[0] for match in LINE.finditer(head, start))
    lines = list(islice(found, options.skip_rows or 0))
    delimiter, first = options.delimiter, len(lines)
    for line in found:  # opening comments do not use up the sample
        lines.append(line)
        if declared := _SEP_LINE.fullmatch(line):
            delimiter, first = delimiter or decode(declared[1]), len(lines)
        elif not re.match(rb"#|//|\s*$", line) or len(lines) > first + 25 * SAMPLE_LINES:
            break
    return [*lines, *islice(found, SAMPLE_LINES)], first, delimiter


def _is_header(sample: Sample, top: Row, options: ReadOptions) -> bool:
    return not sample.is_data(top) if options.header is None else options.header


def _shown(sample: Sample, row: Row) -> str:
    return quoted(sample.dialect.delimiter.join(row.cells))


def _column_names(header: Row, likely_names: Collection[str]) -> list[str]:
    """Returns the names without surrounding spaces and quotes.

    A comment mark before a single word is dropped, so `# x` is x but `# of visits` stays. An option may ask for either.
    """
    first, *others = (cell.strip() for cell in header.cells)
    bare = re.sub(r"^(?:#|//) ?(?=\S)", "", first)
    is_one_word = re.fullmatch(r"\S+(?: [\[(].*[\])])?", bare)
    if first.casefold() not in likely_names and (is_one_word or bare.casefold() in likely_names):
        first = bare
    return [re.sub(r'^"(.*)"$', r"\1", name) for name in (first, *others)]


def _check_preamble(name: str, sample: Sample, top: int, count_line: Row | None) -> None:
    """Refuses a line above the rows that has another number of fields, unless it is clearly a title."""
    start = next((row for row in sample.rows[top:] if sample.is_record(row) and sample.is_complete(row)), None)
    if start is None:
        return
    # `x` above `1,5` is a title above two columns, or a header above one column with decimal commas.
    texts = (sample.dialect.delimiter.join(row.cells) for row in sample.typical)
    may_be_one_column = all(re.fullmatch(r"-?\d+,\d+", text) for text in texts)
    has_header = not sample.is_data(sample.rows[top])
    for index, row in enumerate(sample.rows[: sample.rows.index(start)]):
        if row is count_line or row.has_mark or sample.fits(row) or sample.could_be_header(row):
            continue
        if index >= top:  # between spaces, any line with the right number of words passes for a header
            is_suspect = sample.dialect.aligned and not row.has_values
        else:
            has_other_delimiter = len(re.split(f"[{DELIMITERS}]", row.cells[0])) == sample.width
            is_plain_title = len(row.filled) == 1 and not (row.has_values or has_other_delimiter or may_be_one_column)
            is_suspect = not has_header and not is_plain_title
        if is_suspect:
            raise DataError(
                f"{_shown(sample, row)} has {counted(len(row.cells), 'field')}, but the rows from line "
                f"{start.lines.start + 1} have {sample.width}. If it is part of a preamble, pass --skip-rows "
                f"{start.lines.start}. If it is the header or a row, separate and quote its fields like the rows."
                + (" For one column with decimal commas, pass -d ';'." if may_be_one_column else ""),
                Place(name, row.lines.start + 1),
            )


def _title_warning(name: str, titles: list[Row], header: bytes | None, likely_names: Collection[str]) -> Notice | None:
    """Returns a warning if a title may be the real header: there is no other, or it has more likely names."""

    def likely_words(text: str) -> int:
        return len(set(re.findall(r"\w+", text.casefold())).intersection(likely_names))

    texts = [(" ".join(row.filled), row.lines.start + 1) for row in titles if not row.is_count]
    ranked = [(likely_words(text), line, text) for text, line in texts if re.search(r"[^\W\d]", text)]
    if not ranked:
        return None
    likely, line, text = max(ranked)
    if header is None:
        advice = "so the columns have no names. Give the header one name for each column, or pass --no-header."
    elif likely > 1 and not likely_words(decode(header)):
        advice = "and a later line as the header. If that is wrong, see --skip-rows."
    else:
        return None
    return Notice(f"{quoted(text)} is read as a title, {advice}", Place(name, line))
