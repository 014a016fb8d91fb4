"""A file's first rows under one dialect, and the rules that separate titles, the header and the data."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from dbscan_cli.io.formats.csv.dialect import Dialect
from dbscan_cli.io.formats.csv.skipped_lines import COMMENT_MARKS, is_comment
from dbscan_cli.io.text.numbers import is_missing, is_number, is_value

_SAMPLE_CELLS, _MIN_ROWS = 600, 30  # reading stops once it has both
_TYPICAL_ROWS = 20


class Row(NamedTuple):
    cells: list[str]
    lines: range  # from 0

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]

    @property
    def has_mark(self) -> bool:
        return self.cells[0].startswith(COMMENT_MARKS)

    @property
    def has_values(self) -> bool:
        return any(map(is_value, self.cells))

    @property
    def is_count(self) -> bool:
        """Whether the row is a single integer, like the row count at the top of a point cloud."""
        return len(self.cells) == 1 and bool(re.fullmatch(r"\s*[0-9]{1,18}\s*", self.cells[0]))


class Sample:
    """The first non-empty rows. The last of them show the table's width, and which columns hold values."""

    def __init__(self, lines: list[bytes], first: int, dialect: Dialect) -> None:
        self.dialect, self.rows = dialect, _parse_rows(lines, first, dialect)
        # Opening comments are not typical of the table.
        self.body = self.rows[next((index for index, row in enumerate(self.rows) if not row.has_mark), 0) :]
        with_values = [row for row in self.body if row.has_values and not self._is_comment(row, len(row.cells))]
        typical = (with_values or self.body)[-_TYPICAL_ROWS:]
        votes, all_votes = (Counter(len(row.cells) for row in reversed(rows)) for rows in (typical, self.body))
        self.width = max(votes, key=lambda width: (votes[width], all_votes[width]), default=0)
        self.typical = [row for row in typical if self.fits(row)]
        self.value_columns = [column for column in range(self.width) if self._holds_values(column)]

    def _holds_values(self, column: int) -> bool:
        cells = [row.cells[column] for row in self.typical if not is_missing(row.cells[column])]
        return 0 < len(cells) <= 2 * sum(map(is_value, cells))

    def _is_comment(self, row: Row, width: int) -> bool:
        return is_comment(row.cells, width, self.dialect)

    def is_comment(self, row: Row) -> bool:
        return self._is_comment(row, self.width)

    def fits(self, row: Row) -> bool:
        """Returns whether a row has the table's number of fields, ignoring a trailing separator."""
        return len(row.cells) == self.width or (len(row.cells) == self.width + 1 and not row.cells[-1].strip())

    def _value_cells(self, row: Row) -> list[str]:
        return [row.cells[column].strip() for column in self.value_columns if column < len(row.cells)]

    def is_complete(self, row: Row) -> bool:
        """Returns whether a row has no text in the columns of values."""
        cells = self._value_cells(row)
        return bool(cells) and all(is_value(cell) or is_missing(cell) for cell in cells)

    def is_data(self, row: Row) -> bool:
        """Returns whether a row is data, not names. An integer next to a word may be a name, but a fraction is not."""
        if self._is_pandas_header(row):
            return False
        return self.is_complete(row) or any(is_value(cell) and not cell.isdigit() for cell in self._value_cells(row))

    def _is_pandas_header(self, row: Row) -> bool:
        """Returns whether a first row has no name for its index, and then words above words, or 0, 1, 2 and so on."""
        first, *others = row.cells
        if first or not others or not self.body or row is not self.body[0]:
            return False
        return self.value_columns == [0] or (len(others) > 2 and others == list(map(str, range(len(others)))))

    def is_record(self, row: Row) -> bool:
        return self.fits(row) and row.has_values and self.is_data(row) and not self.is_comment(row)

    def could_be_header(self, row: Row) -> bool:
        lacks_trailing_separator = len(row.cells) == self.width - 1 and not any(
            other.cells[self.width - 1].strip() for other in self.typical
        )
        return (self.fits(row) or lacks_trailing_separator) and not self.is_data(row)

    def _is_padded(self, row: Row) -> bool:
        """Returns whether a row looks like a title that a spreadsheet filled up with empty cells."""
        has_gaps = len(row.filled) == 1 or "" in self._value_cells(row)
        return len(row.cells) > 1 and bool(row.cells[0].strip()) and has_gaps

    def top(self, likely_names: Collection[str]) -> int:
        """Returns the index of the header, or of the first row if there is no header. All above it are titles."""
        rows = self.rows
        records = [index for index, row in enumerate(rows) if self.is_record(row)]
        plain = [index for index, row in enumerate(rows) if not self.is_comment(row)]
        headers = [index for index in plain if self.could_be_header(rows[index])]
        # A line such as `# version,2` is a title if an unmarked header follows it, and otherwise a row.
        unmarked = next((index for index in sorted(records + headers) if not rows[index].has_mark), 0)
        limit = next((index for index in records if index > unmarked or unmarked not in headers), len(rows))
        candidates = [index for index in headers if index < limit]
        most_names = max((len(rows[index].filled) for index in candidates), default=0)

        def rank(index: int) -> tuple[int, bool, bool, int]:
            """Prefers likely names, then no padding, then no comment mark. Of several comments, the last wins."""
            row = rows[index]
            likely = len({cell.strip().casefold() for cell in row.cells}.intersection(likely_names))
            is_title = self._is_padded(row) and len(row.filled) < most_names
            follows_gap = index > candidates[0] and row.lines.start > rows[index - 1].lines.stop
            return likely, not is_title, not row.has_mark, index if row.has_mark else follows_gap

        if candidates:
            return max(candidates, key=rank)
        first_row = next((index for index in plain if self.fits(rows[index])), len(rows) - 1)
        # NumPy writes its header as a comment. A count line may follow it.
        above = [index for index in range(first_row) if not rows[index].is_count]
        if above and self.could_be_header(last := rows[above[-1]]):
            is_sentence = self.width == 1 and len(last.cells[0].split()) > 2
            if not is_sentence:
                return above[-1]
        return first_row

    def may_be_names(self, row: Row) -> bool:
        """Returns whether a first row of integers could be column names: 0,1,2, years, or integers above fractions."""
        columns = [column for column in self.value_columns if column < len(row.cells) and row.cells[column].strip()]
        names = [int(cell) for cell in self._value_cells(row) if cell.isdecimal() and len(cell) < 10]
        if not names or len(set(names)) < len(columns):
            return False
        others = [other for other in self.typical if other is not row]
        below = [other.cells[column].strip() for other in others for column in columns]
        above_fractions = len(others) > 1 and not any(cell.lstrip("-").isdecimal() for cell in below)
        years_below = any(len(cell) == 4 and "1900" <= cell <= "2100" for cell in below)
        are_years = bool(others) and all(1900 <= name <= 2100 for name in names) and not years_below
        return above_fractions or are_years or (len(names) > 1 and names == list(range(len(names))))


def _parse_rows(lines: list[bytes], first: int, dialect: Dialect) -> list[Row]:
    reader = dialect.reader(lines[first:])
    rows: list[Row] = []
    start, cells_seen, rows_seen = first, 0, 0
    for cells in reader:
        row = Row(_join_words(cells) if dialect.delimiter == " " else cells, range(start, first + reader.line_num))
        start = row.lines.stop
        if not row.filled:
            continue
        opens_quote = len(row.lines) > 1 and not dialect.is_well_quoted(lines[row.lines.start : start])
        if opens_quote and row.has_mark and all(above.has_mark for above in rows):
            return _parse_rows(lines, row.lines.start + 1, dialect)  # a stray quote in an opening comment
        rows.append(row)
        if rows_seen or not row.has_mark:
            cells_seen, rows_seen = cells_seen + len(cells), rows_seen + 1
        if cells_seen > _SAMPLE_CELLS and rows_seen > _MIN_ROWS:
            break
    return rows


def _join_words(words: list[str]) -> list[str]:
    """Joins words that are not cells of their own: a comment mark to the next word, and a unit as in `x [nm]`."""
    if len(words) > 1 and words[0] in COMMENT_MARKS:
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
