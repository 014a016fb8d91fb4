"""CSV files as a table. Columns are parsed only when asked for."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, islice, pairwise

import numpy as np
import pyarrow as pa

from dbscan_cli.diagnostics import warn
from dbscan_cli.errors import DataError, Place, quoted
from dbscan_cli.io import arrow
from dbscan_cli.io.formats.csv.dialect import BOM, decode
from dbscan_cli.io.formats.csv.kernels import parse_plain_numbers
from dbscan_cli.io.formats.csv.load import CsvFile
from dbscan_cli.io.formats.csv.ragged_rows import fix_trailing_separators, stray_quote_warning
from dbscan_cli.io.formats.csv.split import single_spaced
from dbscan_cli.io.table import Kind, ReadOptions, Table
from dbscan_cli.io.text import numbers
from dbscan_cli.threads import in_parallel

_SAMPLE_CELLS = 8000
_FIRST_CELLS, _FIRST_ROWS = 600, 30  # the decimal mark is detected from at least this many of both


def _first_cells(file: CsvFile) -> list[str]:
    """Returns the cells that show a file's decimal mark. Between commas, each column is left to show its own."""
    dialect = file.layout.dialect
    if dialect.delimiter == ",":
        return []
    records = (piece.record(row) for piece in file.pieces for row in range(len(piece)))
    count = max(_FIRST_ROWS, _FIRST_CELLS // len(file.names))
    return [cell for cells in dialect.reader(list(islice(records, count))) for cell in cells]


def _agreed(trait: str, by_file: dict[str, str | None]) -> str | None:
    """Returns the one value that the files have, or fails if they have several."""
    first_with: dict[str, str] = {}
    for name, value in by_file.items():
        if value:
            first_with.setdefault(value, name)
    if len(first_with) > 1:
        uses = " and ".join(f"{name} has the {trait} {quoted(value)}" for value, name in first_with.items())
        raise DataError(f"{uses}. Inputs must have the same dialect.")
    return next(iter(first_with), None)


class CsvTable(Table):
    def __init__(self, files: list[CsvFile], options: ReadOptions) -> None:
        self.files, layout = files, files[0].layout
        self.names, self.header = layout.names, layout.header
        if layout.is_point_cloud:
            self.own_coordinates = range(3)
        delimiter = _agreed("separator", {file.name: file.layout.dialect.delimiter for file in files})
        cells = {file.name: _first_cells(file) for file in files}
        decimal = layout.dialect.decimal or _agreed(
            "decimal mark", {name: numbers.proven_mark(own) for name, own in cells.items()}
        )
        aligned = any(file.layout.dialect.aligned for file in files)
        self.dialect = layout.dialect._replace(decimal=decimal, aligned=aligned)
        self._mark, self._given_mark = decimal or ".", options.decimal
        # Between semicolons, 1.000 may well be a thousand.
        has_points = any("." in cell and numbers.is_number(cell) for own in cells.values() for cell in own)
        self._has_ambiguous_points = delimiter == ";" and not decimal and has_points
        self.pieces = [piece for file in files for piece in file.pieces]
        self.starts = np.cumsum([0, *map(len, self.pieces)])
        self.rows = int(self.starts[-1])
        self.lines_left_out = sum(file.lines_left_out for file in files)
        titles = filter(None, (file.layout.warning for file in files))
        stray_quotes = filter(None, (stray_quote_warning(piece, self.dialect) for piece in self.pieces))
        for warning in (*islice(titles, 1), *islice(stray_quotes, 1)):
            warn(warning.text, warning.place)
        self._read_as_numbers: set[int] = set()

    def _parse(self, number: int, columns: Sequence[int], kind: pa.DataType) -> pa.Table:
        """Parses columns of one piece, as a single Arrow block so that quoted line breaks are safe."""
        import pyarrow.csv

        wanted, names = list(map(str, columns)), list(map(str, range(len(self.names))))

        def parse() -> pa.Table:
            data = self.pieces[number].data
            if self.dialect.aligned:
                data = single_spaced(data)
            skipped_lines = 0
            if data[: len(BOM)].tobytes() == BOM:  # Arrow would drop it from the first line
                data, skipped_lines = np.insert(data, 0, ord("\n")), 1
            return pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(data)),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=names, skip_rows=skipped_lines
                ),
                pyarrow.csv.ParseOptions(delimiter=self.dialect.delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, kind), include_columns=wanted, decimal_point=self._mark
                ),
            )

        try:
            return parse()
        except pa.ArrowInvalid as error:
            if "CSV parse error" not in str(error):
                raise
            self.pieces[number] = fix_trailing_separators(self.pieces[number], self.dialect, self.names)
            return parse()

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        self._read_as_numbers.update(columns)
        wide = len(columns) > 24
        values = np.empty((self.rows, len(columns)), order="C" if wide else "F")

        def fill(number: int) -> set[int]:
            """Fills in a piece's rows. Returns the positions of the columns with numbers in another format."""
            piece, first_row = self.pieces[number], int(self.starts[number])
            if not self.dialect.aligned and parse_plain_numbers(
                piece, self.dialect, len(self.names), list(columns), values, first_row
            ):
                return set()
            part = values[first_row : self.starts[number + 1]]
            try:
                (batch,) = self._parse(number, columns, pa.float64()).combine_chunks().to_batches()
                part[:] = batch.to_tensor(null_to_nan=True, row_major=wide).to_numpy()
                return set()
            except pa.ArrowInvalid:
                texts = self._parse(number, columns, pa.binary()).columns
            for place, text in enumerate(texts):
                part[:, place] = numbers.to_floats(text, self._mark)
            return {place for place, text in enumerate(texts) if numbers.has_other_format(text, part[:, place])}

        to_reparse = set().union(*in_parallel(fill, range(len(self.pieces))))
        if self._has_ambiguous_points:
            to_reparse = set(range(len(columns)))
        for place, column in enumerate(columns):
            if place in to_reparse:
                where = partial(self._cell_place, column)
                values[:, place] = numbers.read_floats(self.column(column), self._given_mark, where, self._mark == ".")
        return values

    def _cell_place(self, column: int, row: int) -> Place:
        return self.place(row).in_column(self.names[column])

    def parsed_as(self, columns: Sequence[int], kind: pa.DataType) -> list[pa.ChunkedArray]:
        """Returns the columns in that type, or raises ArrowInvalid if some cell is not of it."""
        parts = list(in_parallel(lambda number: self._parse(number, columns, kind), range(len(self.pieces))))
        return pa.concat_tables(parts).columns if parts else [pa.chunked_array([pa.nulls(0, kind)])] * len(columns)

    def column(self, column: int) -> pa.ChunkedArray:
        return self.column_as(column, pa.large_binary())

    def batches(self, columns: Sequence[int]) -> list[Callable[[], pa.Table]]:
        return [partial(self._parse, number, columns, pa.large_binary()) for number in range(len(self.pieces))]

    def values(self, column: int) -> pa.ChunkedArray:
        return arrow.decoded(pa.chunked_array([arrow.trimmed(self.column(column)).view(pa.large_binary())]))

    def column_as(self, column: int, kind: pa.DataType) -> pa.ChunkedArray:
        return self.parsed_as([column], kind)[0]

    def _locate(self, row: int) -> tuple[int, int]:
        number = int(np.searchsorted(self.starts, row, side="right")) - 1
        return number, row - int(self.starts[number])

    def place(self, row: int) -> Place:
        number, index = self._locate(row)
        return self.pieces[number].place(index)

    def cells(self, row: int) -> list[str]:
        return self._cells_of([row])[0]

    def _cells_of(self, rows: list[int]) -> list[list[str]]:
        records = [self.pieces[number].record(index) for number, index in map(self._locate, rows)]
        # Use one kind of line end, so that a CR followed by a blank line is not read as a CRLF.
        parsed = self.dialect.reader([record.rstrip(b"\r\n") + b"\n" for record in records])
        width = len(self.names)
        return [(cells + [""] * width)[:width] for cells in parsed]

    def file_ranges(self) -> list[range]:
        return [range(*ends) for ends in pairwise(accumulate((file.rows for file in self.files), initial=0))]

    def kinds(self) -> list[Kind]:
        """Infers each column's kind from evenly spaced rows. In a table with no rows, any column may be numeric."""
        size = min(self.rows, max(20, min(400, _SAMPLE_CELLS // len(self.names))))
        sample = self._cells_of(np.linspace(0, self.rows - 1, size).astype(int).tolist())
        kinds = []
        for column in range(len(self.names)):
            cells = [row[column] for row in sample]
            if size < self.rows and all(map(numbers.is_missing, cells)):
                cells = list(map(decode, arrow.call("unique", self.column(column))[:400].to_pylist()))
            kinds.append(Kind.NUMBER if numbers.mostly_numbers(cells) or not self.rows else Kind.OTHER)
        return kinds

    def typed(self) -> pa.Table:
        from dbscan_cli.io.formats.csv.typed import typed_table

        texts = self.parsed_as(range(len(self.names)), pa.binary())
        return typed_table(self.names, texts, self.dialect, self._read_as_numbers)
