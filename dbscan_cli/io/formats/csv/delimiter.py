"""Detects the delimiter, by parsing a file's first lines with each candidate."""

import re

from dbscan_cli.errors import DataError
from dbscan_cli.io.formats.csv.dialect import Dialect
from dbscan_cli.io.formats.csv.sample import Row, Sample
from dbscan_cli.io.text.numbers import is_number, is_point, is_value

DELIMITERS = "\t;|,"  # a tie goes to the earlier one, which is less likely to occur by chance
_ALIGNED = Dialect(" ", aligned=True)


def best_sample(name: str, lines: list[bytes], first: int, delimiter: str | None) -> Sample:
    """Parses the lines from `first` on, with the given delimiter or else the one that fits best."""
    if delimiter == " ":
        return _single_spaces_or_runs(Sample(lines, first, Dialect(" ")), Sample(lines, first, _ALIGNED))
    if delimiter:
        return Sample(lines, first, Dialect(delimiter))
    text = re.sub(rb"(?i)SRID=\d+;", b"", b"".join(lines[first:]))  # this semicolon is part of a WKT point
    samples = [Sample(lines, first, Dialect(mark)) for mark in DELIMITERS if mark.encode() in text or mark == ","]
    best = max(samples, key=_score)
    rows = [row for row in best.body if not re.match(r"(#+|//)\s", row.cells[0])]
    if _has_spaced_columns(rows):
        return Sample(lines, first, _ALIGNED)
    if best.width < 2:
        best = samples[-1]
    if best.dialect.delimiter == "," and rows and all(map(_has_ambiguous_spaces, rows[1:][-5:] or rows)):
        raise DataError(
            f"{name} seems to have spaces between its columns. If so, pass -d ' '. "
            "If the spaces are thousands separators, pass -d ';'."
        )
    return best


def _score(sample: Sample) -> tuple[bool, bool, bool, float]:
    """Ranks a delimiter by: rows of equal width, any values, a header, and then the share of values."""
    if sample.width < 2:
        return False, False, False, 0
    rows = [row for row in sample.rows[sample.top(()) :] if not sample.is_comment(row)] or sample.rows
    cells = [cell for row in rows[-12:] for cell in row.filled]
    is_even = 2 * sum(len(row.cells) == sample.width for row in rows) >= len(rows)
    share = sum(map(is_value, cells)) / len(cells)
    return is_even, share > 0, sample.could_be_header(rows[0]), share or sample.width


def _single_spaces_or_runs(single: Sample, runs: Sample) -> Sample:
    """Decides what `-d ' '` means. Two spaces enclose an empty cell, unless the rows are even without such cells."""

    def widths(sample: Sample) -> set[int]:
        return {len(row.cells) for row in sample.rows[sample.top(()) :] if not row.has_mark and len(row.filled) > 1}

    has_runs = any("" in row.cells[:-1] for row in single.rows if not single.is_comment(row))
    return runs if has_runs and (len(widths(runs)) == 1 or len(widths(single)) > 1) else single


def _has_spaced_columns(rows: list[Row]) -> bool:
    """Returns whether most later rows are a single cell with several numbers, and not just numbers like `1 234`."""
    rows = [row for row in rows if len(row.cells) > 1 or re.search(r"\d", row.cells[0])]  # no titles or footers
    later = rows[len(rows) // 2 :]
    cells = [row.cells[0] for row in later if len(row.cells) == 1 and not is_point(row.cells[0])]
    spaced = [cell for cell in cells if sum(map(is_number, cell.split())) > 1]
    return 2 * len(spaced) >= len(later) and not all(map(is_number, spaced))


def _has_ambiguous_spaces(row: Row) -> bool:
    """Returns whether a row is like `1 234` or `1,5 2,5`, which can be read in two ways."""
    line = ",".join(row.cells)
    words = line.split()
    return len(words) > 1 and all(map(is_number, words)) and not re.search(", | ,", line)
