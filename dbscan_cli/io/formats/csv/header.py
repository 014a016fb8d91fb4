"""Tells titles, the header and data apart among a file's first rows."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from dbscan_cli.io.text.numbers import is_missing, is_number, mostly_numbers

_POINT = re.compile(r"\s*(?:(?:SRID=\d+;)?POINT\s*[ZM]*\s*\(|[\[(])[\s+.-]*\d", re.IGNORECASE)


def is_point(cell: str) -> bool:
    """Tells whether a cell starts like a vector or a WKT point, whose numbers are not cells of their own."""
    return bool(_POINT.match(cell))


class Row(NamedTuple):
    cells: list[str]
    lines: range

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]

    @property
    def is_comment(self) -> bool:
        """Whether the row starts with # or //, but not as a colour or a number such as #12 does."""
        first = self.cells[0]
        if not first.startswith(("#", "// ")):
            return False
        word, *others = first.split()
        if len(self.cells) == 1 and word.strip("#/") and sum(map(is_number, others)) >= max(2, len(others) - 1):
            return False  # a row with spaces between its columns
        return " " in first or not self.has_numbers

    @property
    def has_numbers(self) -> bool:
        return any(map(is_number, self.cells))

    @property
    def is_count(self) -> bool:
        """Whether the row is one whole number, as point clouds have above their rows."""
        return len(self.cells) == 1 and bool(re.fullmatch(r"\s*[0-9]{1,18}\s*", self.cells[0]))


class Rows:
    """A file's first rows that are not empty. The later ones show what the data looks like."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        data = [row for row in rows if row.has_numbers and not row.is_comment] or rows
        widths = Counter(len(row.cells) for row in reversed(data[len(data) // 2 :]))  # a tie goes to the last row
        self.width = widths.most_common(1)[0][0] if data else 0
        self._late = [row for row in data[-12:] if self._fits(row)]
        self._numeric = [place for place in range(self.width) if mostly_numbers(self._column(place, self._late))]
        last_cells = self._late[-1].cells[: self.width] if self._late else []
        self._points = [place for place, cell in enumerate(last_cells) if is_point(cell)]

    @staticmethod
    def _column(place: int, rows: list[Row]) -> list[str]:
        return [row.cells[place] for row in rows if place < len(row.cells)]

    def _fits(self, row: Row) -> bool:
        """Tells whether a row is as wide as the data, but for a trailing separator."""
        spare = len(row.cells) - self.width
        return not spare or (spare == 1 and not row.cells[-1].strip())

    def _over_numbers(self, row: Row) -> list[str]:
        return [row.cells[place].strip() for place in self._numeric if place < len(row.cells)]

    def is_data(self, row: Row) -> bool:
        """Tells data from names. A fraction is never a name, but a whole number beside a word may be."""
        cells = self._over_numbers(row)
        if any(is_number(cell) and not cell.isdigit() for cell in cells):
            return True
        over_points = [row.cells[place] for place in self._points if place < len(row.cells)]
        if not all(map(is_missing, over_points)) and not any(map(is_number, cells)):
            return any(map(is_point, over_points))
        return bool(cells) and all(is_number(cell) or is_missing(cell) for cell in cells)

    def is_record(self, row: Row) -> bool:
        """Tells whether a row is data, with numbers and of the table's width."""
        return self._fits(row) and not row.is_comment and row.has_numbers and self.is_data(row)

    def is_complete(self, row: Row) -> bool:
        """Tells whether a row is a record with no word in any column of numbers."""
        return self.is_record(row) and all(is_number(cell) or is_missing(cell) for cell in self._over_numbers(row))

    def fits_as_header(self, row: Row) -> bool:
        """Tells whether a row is as wide as the data, which alone may have a trailing separator."""
        last_is_empty = not any(cell.strip() for cell in self._column(self.width - 1, self._late))
        return self._fits(row) or (len(row.cells) == self.width - 1 and last_is_empty)

    def _could_name_the_columns(self, row: Row) -> bool:
        # A spreadsheet pads a title with empty cells, to the table's width.
        padded = (
            bool(row.cells[0].strip())
            and len(row.cells) > 1
            and (len(row.filled) == 1 or "" in self._over_numbers(row))
        )
        return self.fits_as_header(row) and not padded and not self.is_data(row)

    def top(self, likely_names: Collection[str]) -> int:
        """Returns the place of the header, or of the first data if there is none. All above it are titles."""
        rows = self.rows
        data = next((place for place, row in enumerate(rows) if self.is_record(row)), len(rows))
        plain = [place for place in range(data) if not rows[place].is_comment]
        if any(self._could_name_the_columns(rows[place]) for place in plain):
            return self._likeliest_header(plain, likely_names)
        # What might be a misshapen header or data is kept, and so is reported.
        kept = [place for place in plain if len(rows[place].filled) > 1 or self._fits(rows[place])]
        if kept:
            return kept[0]
        # numpy writes its header as a comment. A count line may come between that and the data.
        last = max((place for place in range(data) if not rows[place].is_count), default=None)
        if last is not None and rows[last].is_comment and self._could_name_the_columns(rows[last]):
            is_sentence = self.width == 1 and len(rows[last].cells[0].split()) > 2
            if not is_sentence:
                return last
        return min(data, len(rows) - 1)

    def _likeliest_header(self, above_data: list[int], likely_names: Collection[str]) -> int:
        """Returns the header's place. A title may have as many cells, and so may a row of units below it."""
        rows, first = self.rows, self.rows[above_data[0]]
        named = [place for place in above_data if self._could_name_the_columns(rows[place])]
        if self._fits(first) and not self.is_data(first) and len(first.filled) >= len(rows[named[0]].filled):
            named = sorted({above_data[0], *named})  # it has unnamed columns, and is no padded title

        def merit(place: int) -> tuple[int, bool]:
            names = {cell.strip().casefold() for cell in rows[place].cells}
            follows_gap = place != named[0] and rows[place].lines.start > rows[place - 1].lines.stop
            return len(names.intersection(likely_names)), follows_gap

        return max(named, key=merit)

    def may_be_names(self, row: Row) -> bool:
        """Tells whether a first row of whole numbers is as likely to be names, such as 0,1,2 or years."""
        cells, below = self._over_numbers(row), [other for other in self._late if other is not row]
        places = [place for place in self._numeric if place < len(row.cells) and row.cells[place].strip()]
        names = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 10]
        if not names or len(set(names)) < len(places):
            return False
        under = [cell.strip() for place in places for cell in self._column(place, below)]
        over_fractions = len(below) > 1 and not any(cell.lstrip("-").isdecimal() for cell in under)
        years = all(1900 <= name <= 2100 for name in names) and not any(
            len(cell) == 4 and "1900" <= cell <= "2100" for cell in under
        )
        return over_fractions or (years and bool(below)) or (len(names) > 1 and names == list(range(len(names))))
