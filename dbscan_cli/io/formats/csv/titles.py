"""Checks the lines above a table, so that no header or row is taken for a title unnoticed."""

import re
from collections.abc import Collection
from itertools import islice

from dbscan_cli.errors import DataError, Place, counted, quoted
from dbscan_cli.io.formats.csv.delimiter import Reading
from dbscan_cli.io.formats.csv.dialect import decode
from dbscan_cli.io.formats.csv.header import Row
from dbscan_cli.io.text.numbers import is_number


def refuse_preamble(name: str, reading: Reading) -> None:
    """Refuses lines above the data that have another number of fields, and cannot be passed over as titles."""
    top, found = reading.rows[0], reading.found
    records = list(islice(filter(found.is_complete, reading.rows), 2))
    if len(records) < 2:
        return
    data = records[0]
    suspects = [top]
    if reading.dialect.aligned:  # any line of as many words as there are columns passes for a header
        above_data = reading.rows[: reading.rows.index(data)]
        suspects += [row for row in above_data if not row.is_comment and not row.has_numbers]
    misfit = next((row for row in suspects if not found.fits_as_header(row)), None)
    # In a short file the odd ones out may be the last rows, which get their own message.
    later = reading.rows[len(reading.rows) // 2 :]
    if misfit is None or (misfit is top and any(len(row.cells) == len(top.cells) for row in later)):
        return
    raise DataError(
        f"{quoted(reading.dialect.delimiter.join(misfit.cells))} has "
        f"{counted(len(misfit.cells), 'field')}, but the rows from line {data.lines.start + 1} have {found.width}. "
        f"If it is part of a preamble, pass --skip-rows {data.lines.start}; if it is the header or a row, mend it.",
        Place(name, misfit.lines.start + 1),
    )


def count_line(reading: Reading, has_header: bool) -> Row | None:
    """Returns the line just above the data, if it holds nothing but a whole number, which should count the rows."""
    above_data = reading.rows[1:2] if has_header else reading.titles[-1:]
    if above_data and above_data[0].is_count and len(reading.rows[0].cells) > 1:
        return above_data[0]
    return None


def refuse_doubtful_title(name: str, reading: Reading) -> None:
    """Refuses a title above a table with no header, if it could as well be the header or a row."""
    title = next((row for row in reversed(reading.titles) if not row.is_comment), None)
    if title is None:
        return
    start = f"{name}, line {title.lines.start + 1}: {quoted(title.cells[0])}"
    mend = f"If it is a title, pass --skip-rows {title.lines.stop}"
    # `x` over `1,5` is a title over two columns, or a header over a decimal comma.
    decimal_commas = reading.dialect.delimiter == "," and all(
        re.fullmatch(r"-?\d+,\d+", ",".join(row.cells)) for row in reading.rows[:8]
    )
    if decimal_commas or (title.has_numbers and title is not count_line(reading, has_header=False)):
        raise DataError(
            f"{start} has fewer fields than the rows below. {mend}; for one column with decimal commas, -d ';'."
        )
    if len(re.split(r"[\t;|,]", title.cells[0])) == reading.found.width > 1:
        raise DataError(
            f"{start} looks like the header, but is one field where the rows have {reading.found.width}. "
            f"Separate and quote its names as in the rows. {mend}."
        )


def dropped_header(name: str, titles: list[bytes], names: list[str] | None, likely: Collection[str]) -> str | None:
    """Returns a warning if a title may be the header: there is no other, or its words are likelier names."""

    def likely_words(text: str) -> int:
        return len(set(re.findall(r"\w+", text.casefold())).intersection(likely))

    texts = [(decode(line).strip(), number) for number, line in enumerate(titles, 1)]
    worded = [
        (likely_words(text), number, text)
        for text, number in texts
        if re.search(r"[^\W\d]", text) and not is_number(text) and not re.match(r'(?i)"?sep=', text)
    ]
    if not worded:
        return None
    likely_count, number, text = max(worded)
    start = f"{name}, line {number}: {quoted(text)} is taken for a title"
    if names is None:
        return f"{start}, so the columns have no names. Give a header one name a column, or pass --no-header."
    if likely_count > 1 and not likely_words(" ".join(names)):
        return f"{start}, and a later line for the header. If that is wrong, see --skip-rows."
    return None
