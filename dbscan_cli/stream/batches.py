"""Splits the arriving bytes of CSV or JSON Lines into records, and reads any of those records as a table."""

import io
import re
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Sequence

import numpy as np

from dbscan_cli.diagnostics import warn
from dbscan_cli.errors import DataError, Place
from dbscan_cli.io.files.sources import Opened, Source
from dbscan_cli.io.formats import CSV, JSON_LINES
from dbscan_cli.io.formats.csv.layout import SAMPLE_LINES, CsvLayout, detect_layout
from dbscan_cli.io.formats.csv.load import BLOCK_SIZE, CsvFile, CsvSplitter, check_count, check_length
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.io.formats.csv.ragged_rows import find_footer, footer_to_rows
from dbscan_cli.io.formats.csv.table import CsvTable
from dbscan_cli.io.formats.jsonl.records import whole_lines
from dbscan_cli.io.read import table_of
from dbscan_cli.io.table import ReadOptions, Table
from dbscan_cli.io.text.numbers import is_value

FEW_ROWS = 8  # how many rows to wait for the model's columns to appear


class Batches(ABC):
    """The records of a stream: those that wait for their labels, and a few earlier ones that are kept as examples."""

    def __init__(self, source: Source, options: ReadOptions, has_columns: Callable[[list[str]], bool]) -> None:
        self._source, self._options, self._has_columns = source, options, has_columns
        self.examples: list[Piece] = []  # one record each, in the order of their lines
        self.waiting: list[Piece] = []
        self.lines_left_out = 0
        self.has_ended = False

    @abstractmethod
    def add(self, data: bytes, final: bool) -> None:
        """Takes the next bytes, which may end anywhere."""

    @abstractmethod
    def ready(self) -> list[Piece]:
        """Returns the waiting records that can be read now."""

    @abstractmethod
    def table(self, records: list[Piece]) -> Table:
        """Reads the examples and then these records, as if they were a whole file."""

    def in_stream(self, place: Place | None) -> Place | None:
        """Converts a place in the latest table to its place in the stream."""
        return place

    def drop(self, table: Table, records: list[Piece]) -> None:
        """Forgets the first waiting records, which have been labelled as this table."""
        if records:
            self.waiting = split_at(self.waiting, records[-1].lines[-1] + 1)[1]


def split_at(pieces: Sequence[Piece], line: int) -> tuple[list[Piece], list[Piece]]:
    """Returns the records that start before a line, and the others."""
    counts = [bisect_left(piece.lines, line) for piece in pieces]
    before = [piece.part(0, count) for piece, count in zip(pieces, counts, strict=True) if count]
    after = [piece.part(count, len(piece)) for piece, count in zip(pieces, counts, strict=True) if count < len(piece)]
    return before, after


class JsonLinesBatches(Batches):
    _rest, _next_line = b"", 1
    _lines: np.ndarray  # in the stream, for each line of the latest table

    def add(self, data: bytes, final: bool) -> None:
        text = self._rest + data + (b"\n" if final else b"")
        lines, self._rest = whole_lines(self._source.name, text, self._next_line)
        if lines:
            self.waiting.append(lines)
        self._next_line, self.has_ended = self._next_line + len(lines), final
        check_length(self._source.name, self._next_line, len(self._rest))

    def ready(self) -> list[Piece]:
        if self.examples or self.has_ended or self._next_line > FEW_ROWS:
            return self.waiting
        has_keys = any(ord('"') in piece.data for piece in self.waiting)
        return self.waiting if has_keys and self._has_columns(self.table(self.waiting).names) else []

    def table(self, records: list[Piece]) -> Table:
        pieces = self.examples + records
        self._lines = np.concatenate([np.arange(len(piece)) + piece.lines[0] for piece in pieces])
        content = io.BytesIO(b"".join(piece.data.data for piece in pieces))
        return table_of(self._source, Opened(JSON_LINES, b"", content), self._options)

    def in_stream(self, place: Place | None) -> Place | None:
        return place and place._replace(number=int(self._lines[place.number - 1]))


class CsvBatch(CsvTable):
    """A CSV table that does not end where its file does, so only the stream can find its row of totals."""

    def __init__(self, file: CsvFile, options: ReadOptions) -> None:
        super().__init__([file], options)
        self.format = CSV
        self._numbers: dict[tuple[int, ...], np.ndarray] = {}

    def file_ranges(self) -> list[range]:
        return []

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """Parses the columns once, for both the check for totals and the labels."""
        if tuple(columns) not in self._numbers:
            self._numbers[tuple(columns)] = super().numbers(columns)
        return self._numbers[tuple(columns)]


class CsvBatches(Batches):
    _layout: CsvLayout
    _splitter: CsvSplitter | None = None
    _head, _rows = b"", 0

    def add(self, data: bytes, final: bool) -> None:
        if self._splitter is None:
            self._head += data
            if (layout := self._detect_layout(final)) is None:
                return
            if layout.warning:
                warn(layout.warning.text, layout.warning.place, urgent=True)
            self._layout, self._splitter = layout._replace(warning=None), CsvSplitter(self._source.name, layout)
            self.lines_left_out = len(layout.titles) + len(layout.under_header)
            data, self._head = self._head[layout.offset :], b""
        rows, skipped = self._splitter.split(np.frombuffer(self._splitter.rest + data, np.uint8), final)
        self.waiting += rows
        self._rows += sum(map(len, rows))
        self.lines_left_out += sum(map(len, skipped))
        if final:
            pieces = self.examples + self.waiting
            footer_lines = footer_to_rows(pieces, self._layout.dialect, self._layout.names)
            self.waiting, self.has_ended = pieces[len(self.examples) :], True
            check_count(self._source.name, self._layout, self._rows - footer_lines)

    def _detect_layout(self, final: bool) -> CsvLayout | None:
        """Returns the layout, or None while the lines so far may all be titles and a header."""
        head = self._head + b"\n" if final and not self._head.endswith((b"\n", b"\r")) else self._head
        text = head[: max(head.rfind(b"\n"), head.rfind(b"\r", 0, None if final else -1)) + 1]
        if not text:
            check_length(self._source.name, 1, len(head))
            return None
        is_enough = final or len(head) >= BLOCK_SIZE
        try:
            layout = detect_layout(self._source.name, text, self._options)
        except DataError:
            lines = text.splitlines()[self._options.skip_rows :]
            if is_enough or sum(1 for line in lines if re.match(rb"[^#]*\d", line)) > FEW_ROWS:
                raise
            return None
        if is_enough or len(below := text[layout.offset :].splitlines(keepends=True)) > SAMPLE_LINES:
            return layout
        rows = sum(any(map(is_value, cells)) for cells in layout.dialect.reader(below))
        return layout if rows >= (1 if self._has_columns(layout.names) else FEW_ROWS) else None

    def ready(self) -> list[Piece]:
        """Holds back what is a footer if no row follows it."""
        pieces = self.examples + self.waiting
        if not self.waiting or not (footer := find_footer(pieces, self._layout.dialect, self._layout.names)):
            return self.waiting
        number, row = footer[0]
        return split_at(self.waiting, pieces[number].lines[row])[0]

    def table(self, records: list[Piece]) -> Table:
        return CsvBatch(CsvFile(self._source.name, self._layout, self.examples + records, []), self._options)

    def drop(self, table: Table, records: list[Piece]) -> None:
        assert isinstance(table, CsvTable)
        self._layout = self._layout._replace(dialect=table.dialect)  # keeps a decimal mark that the rows have shown
        super().drop(table, records)
