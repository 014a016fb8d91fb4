"""Delimited text in batches."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dbscan_cli.diagnostics import skips_invalid
from dbscan_cli.errors import DataError
from dbscan_cli.io.formats import CSV
from dbscan_cli.io.formats.csv import spelled_records
from dbscan_cli.io.formats.csv.header import is_point
from dbscan_cli.io.formats.csv.load import BLOCK_SIZE, CsvFile, Splitter, check_count, check_length
from dbscan_cli.io.formats.csv.misfits import LONGEST_FOOTER, rows_above_footer, settle_footer
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.io.formats.csv.sniff import SAMPLE_LINES, Start, sniff
from dbscan_cli.io.formats.csv.split import line_ends
from dbscan_cli.io.formats.csv.table import CsvTable
from dbscan_cli.io.table import ReadOptions, Table
from dbscan_cli.io.targets import Target
from dbscan_cli.io.text.numbers import is_number
from dbscan_cli.stream.batches import FEW_ROWS, Batches, divided


class CsvBatches(Batches):
    def __init__(self, name: str, options: ReadOptions, has_columns: Callable[[list[str]], bool]) -> None:
        super().__init__(name, options, has_columns)
        self._head = b""  # the input so far, while that is less than a whole read would judge it by
        self._is_sniffed = False
        self._splitter: Splitter | None = None
        self._above: list[Piece] = []  # the last rows that are done with, by which a footer is told
        self._written_mark: str | None = None

    def add(self, data: bytes) -> None:
        if self._splitter is not None:
            self._split(self._splitter, data)
        if not self._is_sniffed:
            self._head += data
            self._sniff(is_whole=False)

    def end(self) -> None:
        if not self._is_sniffed:
            self._sniff(is_whole=True)
        assert self._splitter is not None
        self._split(self._splitter, b"", final=True)
        self._splitter.check_closed()
        self.has_ended = True
        footer_lines = self._settle_footer(self._splitter.start)
        check_count(self.name, self._splitter.start, self.rows_done + self.rows - footer_lines)

    def _split(self, splitter: Splitter, data: bytes, final: bool = False) -> None:
        rows, asides = splitter.split(np.frombuffer(splitter.rest + data, np.uint8), final)
        self._pieces += rows
        self.lines_left_out += sum(map(len, asides))

    def _sniff(self, is_whole: bool) -> None:
        """Finds where the table starts, as soon as its first row shows that. The next may yet show the decimal mark."""
        head = self._head
        if is_whole and not head.endswith((b"\n", b"\r")):
            head += b"\n"
        ends = line_ends(np.frombuffer(head if is_whole else head.removesuffix(b"\r"), np.uint8))
        if not len(ends):
            check_length(self.name, 1, len(head))
            return
        lines = head[: ends[-1]]
        if self._splitter is not None:
            start = self._splitter.start
            with suppress(DataError):  # a bad row, which will get its own message
                again = sniff(self.name, lines, self._options)
                if again.names == start.names and again.dialect.delimiter == start.dialect.delimiter:
                    dialect = replace(start.dialect, decimal=start.dialect.decimal or again.dialect.decimal)
                    self._splitter.start = start._replace(
                        dialect=dialect, has_doubtful_points=again.has_doubtful_points
                    )
        else:
            self._begin(lines, is_whole or len(head) >= BLOCK_SIZE)
        if self._splitter is not None and (
            len(ends) > self._splitter.start.lines + SAMPLE_LINES or len(head) >= BLOCK_SIZE
        ):
            self._is_sniffed, self._head = True, b""

    def _begin(self, lines: bytes, is_all: bool) -> None:
        """Starts on the rows, unless these first lines may still be titles and a header."""
        try:
            start = sniff(self.name, lines, self._options)
        except DataError:
            unskipped = lines.splitlines()[self._options.skip_rows :]
            if is_all or sum(1 for line in unskipped if re.match(rb"[^#]*\d", line)) > FEW_ROWS:
                raise
            return
        below = lines[start.offset :].splitlines(keepends=True)[: SAMPLE_LINES + 1]
        records = sum(any(is_number(cell) or is_point(cell) for cell in cells) for cells in start.dialect.reader(below))
        if is_all or len(below) > SAMPLE_LINES or records >= (1 if self._has_columns(start.names) else FEW_ROWS):
            self._splitter = Splitter(self.name, start, self._options)
            self.lines_left_out = len(start.titles) + len(start.under_header)
            self._split(self._splitter, self._head[start.offset :])

    def _settle_footer(self, start: Start) -> int:
        pieces = self._above + self._pieces
        lines = settle_footer(pieces, start.dialect, start.names)
        self._pieces = pieces[len(self._above) :]
        return lines

    def ready(self) -> int:
        """Returns the waiting rows, less any that are a footer if no row follows them."""
        if self._splitter is None or self.has_ended:
            return self.rows
        start = self._splitter.start
        if not skips_invalid():
            self._settle_footer(start)  # such lines are an error whatever follows
            return self.rows
        return rows_above_footer(self._above + self._pieces, start.dialect, start.names) - sum(map(len, self._above))

    def table(self, rows: int) -> CsvTable:
        assert self._splitter is not None
        table = CsvTable([CsvFile(self.name, self._splitter.start, divided(self._pieces, rows)[0], [])], self._options)
        table.format = CSV
        return table

    def spelled(
        self, target: Target, table: Table, added: pa.Table, keep: np.ndarray | None
    ) -> Iterator[bytes | pa.Buffer]:
        assert isinstance(table, CsvTable)
        if self.rows_done:
            table.header, table.dialect = None, replace(table.dialect, bom=b"", decimal=self._written_mark)
        self._written_mark = table.dialect.decimal
        return spelled_records(target, table, added, keep)

    def drop(self, table: Table) -> None:
        done = self._above + divided(self._pieces, table.rows)[0]
        self._above = divided(done, sum(map(len, done)) - LONGEST_FOOTER)[1]
        super().drop(table)
