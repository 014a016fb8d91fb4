"""Excel and OpenDocument workbooks. A sheet is converted to CSV, so the same rules find its header and its rows."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import DataError, Place, printable, quoted
from dbscan_cli.io.files.sources import Opened, Source
from dbscan_cli.io.formats import CSV, WORKBOOK
from dbscan_cli.io.formats.csv.load import CsvFile, load_csv
from dbscan_cli.io.formats.csv.table import CsvTable
from dbscan_cli.io.table import ReadOptions, check_same_columns, chosen_layer
from dbscan_cli.io.text.numbers import is_value, proven_mark

_MAX_CELLS = 30_000_000
_TIME_TYPES = {datetime: pa.timestamp("us"), date: pa.date32(), time: pa.time64("us")}  # the first one present wins
_needs_quotes = re.compile(r'[",\r\n]').search


class Sheet(NamedTuple):
    csv: CsvFile
    cell_types: list[set[type]]  # by column

    @property
    def rows(self) -> int:
        return self.csv.rows


class SheetTable(CsvTable):
    def __init__(self, sheets: Sequence[Sheet], options: ReadOptions) -> None:
        super().__init__([sheet.csv for sheet in sheets], options)
        self._cell_types = [set().union(*types) for types in zip(*(sheet.cell_types for sheet in sheets), strict=True)]

    def place(self, row: int) -> Place:
        return super().place(row)._replace(unit="row")

    def typed(self) -> pa.Table:
        """Restores the types of dates and times, in columns that hold nothing else."""
        data = super().typed()
        for column, field in enumerate(data.schema):
            kind = next((kind for cell, kind in _TIME_TYPES.items() if cell in self._cell_types[column]), None)
            if kind and field.type in (pa.string(), pa.large_string()):
                with suppress(pa.ArrowInvalid):
                    data = data.set_column(column, field.name, self.column_as(column, kind))
        return data


def read_file(source: Source, file: Opened, options: ReadOptions) -> Sheet:
    name, rows = _read_sheet(source.name, file.read(), options.layer)
    columns = list(zip(*rows, strict=True))
    texts = [_column_text(column, options.decimal) for column in columns]
    records = [f"{','.join(cells)}\n".encode() for cells in zip(*texts, strict=True)]
    # A cell may hold line breaks, so the CSV's lines are not the sheet's rows.
    last_lines = np.cumsum([0, *(len(record.splitlines()) for record in records)])

    def in_sheet(place: Place | None) -> Place | None:
        return place and Place(name, int(last_lines.searchsorted(place.number)), "row")

    skipped_lines = options.skip_rows and int(last_lines[min(options.skip_rows, len(rows))])
    as_csv = options._replace(delimiter=",", encoding=None, skip_rows=skipped_lines)
    try:
        loaded = load_csv(name, Opened(CSV, b"", io.BytesIO(b"".join(records))), as_csv)
    except DataError as error:
        error.place = in_sheet(error.place)
        raise
    if warning := loaded.layout.warning:
        loaded = loaded._replace(layout=loaded.layout._replace(warning=warning._replace(place=in_sheet(warning.place))))
    for piece in loaded.pieces:
        piece.lines = last_lines.searchsorted(piece.lines)
    return Sheet(loaded, [set(map(type, column)) for column in columns])


def join_files(files: Sequence[Sheet], options: ReadOptions) -> SheetTable:
    check_same_columns([sheet.csv for sheet in files])
    return SheetTable(files, options)


def _read_sheet(file_name: str, content: bytes, layer: str | None) -> tuple[str, list[list[Any]]]:
    """Returns a sheet's name for messages, and its rows. The default is the only visible sheet with numbers."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    def rows_of(name: str) -> list[list[Any]]:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.end and (sheet.end[0] + 1) * sheet.width > _MAX_CELLS:
            raise DataError(
                f"Sheet {quoted(name)} of {file_name} spans more than the limit of {_MAX_CELLS:,} cells. "
                "Delete stray cells far from the table, or save it as CSV."
            )
        return list(sheet.iter_rows(preserve_errors=True)) if sheet.end else []

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {each.name: each.visible for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet}
        visible = {name: rows_of(name) for name in sheets if layer is None and sheets[name] == SheetVisibleEnum.Visible}
        filled = [name for name, rows in visible.items() if rows]
        with_numbers = [name for name in filled if any(_is_value(cell) for row in visible[name] for cell in row)]
        name = chosen_layer(file_name, "sheet", layer, list(sheets), with_numbers or filled)
        return f"{file_name}, sheet {quoted(name)}", visible.get(name) or rows_of(name)
    except CalamineError as error:
        if _is_encrypted(content):
            raise DataError(f"{file_name} is protected by a password. Save a copy without one.") from error
        raise DataError(f"Cannot read {file_name} as a workbook: {printable(str(error)).rstrip('.')}.") from error


def _is_encrypted(content: bytes) -> bool:
    """Returns whether a workbook needs a password. calamine says so only if a suffix tells it the format."""
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    with TemporaryDirectory() as folder:
        for suffix in WORKBOOK.suffixes:
            (path := Path(folder, f"book{suffix}")).write_bytes(content)
            try:
                CalamineWorkbook.from_path(path).close()
            except CalamineError as error:
                if isinstance(error, PasswordError):
                    return True
    return False


def _is_value(cell: Any) -> bool:
    return type(cell) in (int, float) or (isinstance(cell, str) and is_value(cell))


def _column_text(cells: Sequence[Any], decimal: str | None) -> list[str]:
    """Formats a column as CSV fields. Numbers take the decimal mark of any numbers that are stored as text."""
    mark = decimal or proven_mark(list({cell for cell in cells if isinstance(cell, str)})) or "."
    has_times = datetime in set(map(type, cells))
    texts = (cell if isinstance(cell, str) else _cell_text(cell, mark, has_times) for cell in cells)
    return ['"' + text.replace('"', '""') + '"' if text and _needs_quotes(text) else text for text in texts]


def _cell_text(cell: Any, mark: str, has_times: bool) -> str:
    match cell:
        case float() if cell.is_integer() and abs(cell) < 1e21:  # an id must not get an exponent
            return str(int(Decimal(repr(cell))))
        case float():
            return repr(cell).replace(".", mark)
        case int():  # or TRUE and FALSE
            return str(cell).upper()
        case datetime() | time():
            return str(cell)
        case date():  # calamine returns midnight as a date
            return f"{cell} 00:00:00" if has_times else str(cell)
        case timedelta():
            hours, rest = divmod(abs(cell), timedelta(hours=1))
            return f"{'-' if cell.days < 0 else ''}{hours}{str(rest).removeprefix('0')}"
    return cell.value  # an error, such as #DIV/0!
