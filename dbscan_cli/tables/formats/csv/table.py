"""CSV files as a table. Columns are parsed only when asked for."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.csv

from dbscan_cli.errors import DataError, quoted
from dbscan_cli.tables import arrow, numbers
from dbscan_cli.tables.formats.csv.load import CsvFile, evened, swallowed_rows
from dbscan_cli.tables.formats.csv.sniff import BOM, Dialect, decode
from dbscan_cli.tables.table import Kind, ReadOptions, Table
from dbscan_cli.threads import in_parallel

_SAMPLE_CELLS = 8000


def _common_dialect(files: list[CsvFile]) -> Dialect:
    for trait, words in (("delimiter", "separator"), ("decimal", "decimal mark")):
        found = {value: file.name for file in files[::-1] if (value := getattr(file.start.dialect, trait))}
        if len(found) > 1:
            uses = " and ".join(f"{name} has the {words} {quoted(value)}" for value, name in found.items())
            raise DataError(f"{uses}. Inputs must have the same dialect.")
    return replace(files[0].start.dialect, decimal=next(iter(found), None))


class CsvTable(Table):
    def __init__(self, files: list[CsvFile], options: ReadOptions) -> None:
        first = files[0]
        self.names, self.header, self.dialect = first.names, first.start.header, _common_dialect(files)
        self.has_titles = any(line.strip() for file in files for line in file.start.titles)
        self._has_doubtful_points = not self.dialect.decimal and any(file.start.has_doubtful_points for file in files)
        self._mark = self.dialect.decimal or "."
        self.pieces = [piece for file in files for piece in file.pieces]
        self.starts = np.cumsum([0, *map(len, self.pieces)])
        self.rows = int(self.starts[-1])
        self.lines_left_out = sum(file.lines_left_out for file in files)
        self._file_sizes = [sum(map(len, file.pieces)) for file in files]
        self.warnings = [found for piece in self.pieces if (found := swallowed_rows(piece, self.dialect.delimiter))][:1]
        self._given_mark = options.decimal
        self._read_as_numbers: set[int] = set()

    def _parse(self, number: int, columns: Sequence[int], kind: pa.DataType) -> pa.Table:
        """A piece is one block to Arrow, so it need not look for quoted line breaks at block edges."""
        wanted = list(map(str, columns))

        def parse() -> pa.Table:
            data = self.pieces[number].data
            if data[: len(BOM)].tobytes() == BOM:  # Arrow would drop it, but passes over an empty line
                data = np.insert(data, 0, ord("\n"))
            return pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(data)),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=list(map(str, range(len(self.names))))
                ),
                pyarrow.csv.ParseOptions(delimiter=self.dialect.delimiter),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, kind), include_columns=wanted, decimal_point=self._mark
                ),
            )

        try:
            return parse()
        except pa.ArrowInvalid as error:
            if "CSV parse error" not in str(error):
                raise
            self.pieces[number] = evened(self.pieces[number], self.dialect.delimiter, self.names)
            return parse()

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        self._read_as_numbers.update(columns)
        wide = len(columns) > 24
        values = np.empty((self.rows, len(columns)), order="C" if wide else "F")

        def fill(number: int) -> set[int]:
            """Returns the places of the columns that hold numbers in another spelling."""
            part = values[self.starts[number] : self.starts[number + 1]]
            try:
                (batch,) = self._parse(number, columns, pa.float64()).combine_chunks().to_batches()
                part[:] = batch.to_tensor(null_to_nan=True, row_major=wide).to_numpy()
                return set()
            except pa.ArrowInvalid:
                texts = self._parse(number, columns, pa.binary()).columns
            for place, text in enumerate(texts):
                part[:, place] = numbers.to_floats(text, self._mark)
            return {place for place, text in enumerate(texts) if numbers.spelled_otherwise(text, part[:, place])}

        unsettled = set().union(*in_parallel(fill, range(len(self.pieces))))
        for place in range(len(columns)) if self._has_doubtful_points else sorted(unsettled):
            name = quoted(self.names[columns[place]])
            values[:, place] = numbers.read_floats(
                self.column(columns[place]),
                self._given_mark,
                lambda row, name=name: f"{self.place(row)}, column {name}",  # type: ignore[misc]
                points_usual=self._mark == ".",
            )
        return values

    def parsed_as(self, columns: Sequence[int], kind: pa.DataType) -> list[pa.ChunkedArray]:
        """Raises ArrowInvalid if some cell is not of that type."""
        parts = list(in_parallel(lambda number: self._parse(number, columns, kind), range(len(self.pieces))))
        return pa.concat_tables(parts).columns if parts else [pa.chunked_array([pa.nulls(0, kind)])] * len(columns)

    def column(self, column: int) -> pa.ChunkedArray:
        return self.column_as(column, pa.large_binary())

    def values(self, column: int) -> pa.ChunkedArray:
        return arrow.decoded(pa.chunked_array([arrow.trimmed(self.column(column)).view(pa.large_binary())]))

    def column_as(self, column: int, kind: pa.DataType) -> pa.ChunkedArray:
        return self.parsed_as([column], kind)[0]

    def _locate(self, row: int) -> tuple[int, int]:
        number = int(np.searchsorted(self.starts, row, side="right")) - 1
        return number, row - int(self.starts[number])

    def place(self, row: int) -> str:
        number, index = self._locate(row)
        return f"{self.pieces[number].file}, line {self.pieces[number].lines[index]}"

    def cells(self, row: int) -> list[str]:
        number, index = self._locate(row)
        cells = self.pieces[number].cells(index, self.dialect.delimiter)
        return (cells + [""] * len(self.names))[: len(self.names)]

    def file_ranges(self) -> list[range]:
        return [range(*ends) for ends in pairwise(accumulate(self._file_sizes, initial=0))]

    def kinds(self) -> list[Kind]:
        """By rows from all over the table. In a table with no rows, any column may be numeric."""
        size = min(self.rows, max(20, min(400, _SAMPLE_CELLS // len(self.names))))
        sample = [self.cells(row) for row in np.linspace(0, self.rows - 1, size).astype(int).tolist()]
        kinds = []
        for column in range(len(self.names)):
            cells = [row[column] for row in sample]
            if size < self.rows and all(map(numbers.is_missing, cells)):
                cells = list(map(decode, arrow.call("unique", self.column(column))[:400].to_pylist()))
            kinds.append(Kind.NUMBER if numbers.mostly_numbers(cells) or not self.rows else Kind.OTHER)
        return kinds

    def typed(self, warnings: list[str]) -> pa.Table:
        from dbscan_cli.tables.formats.csv.typed import typed_table

        texts = self.parsed_as(range(len(self.names)), pa.binary())
        return typed_table(self.names, texts, self.dialect, self._read_as_numbers, warnings)
