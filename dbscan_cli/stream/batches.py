"""Splits the arriving bytes of CSV or JSON Lines into records, and reads any of those records as a table."""

import io
import re
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.arrays import Ints
from dbscan_cli.errors import DataError
from dbscan_cli.io.files.sources import Opened, Source
from dbscan_cli.io.formats import CSV, JSON_LINES
from dbscan_cli.io.formats.csv.layout import SAMPLE_LINES, CsvLayout, detect_layout
from dbscan_cli.io.formats.csv.load import BLOCK_SIZE, CsvFile, CsvSplitter, check_count, check_length
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.io.formats.csv.ragged_rows import find_footer, footer_to_rows
from dbscan_cli.io.formats.csv.table import CsvTable
from dbscan_cli.io.formats.jsonl import JsonLinesTable
from dbscan_cli.io.formats.jsonl.records import whole_lines
from dbscan_cli.io.read import table_of
from dbscan_cli.io.table import ReadOptions, Table
from dbscan_cli.io.text.numbers import is_value

_FEW_ROWS = 8  # how many rows to wait for the model's columns to appear


class Batches(ABC):
    """The records of a stream that wait for their labels.

    The last few valid records are read again with each batch, as examples. They give a batch of odd rows the keys and
    kinds of values of the stream, and show whether a footer follows a gap.
    """

    def __init__(self, source: Source, options: ReadOptions, has_columns: Callable[[list[str]], bool]) -> None:
        self._source, self.options, self._has_columns = source, options, has_columns
        self.examples: list[Piece] = []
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
    def table(self, records: list[Piece], decimal: str | None) -> Table:
        """Reads records as if they were a whole file. `decimal` is the mark that earlier ones have shown."""

    def in_stream(self, lines: Any) -> Any:
        """Converts line numbers of the latest table to those of the stream."""
        return lines

    def lines_of(self, table: Table) -> Ints:
        """Returns the line in the stream of each row of the latest table."""
        assert isinstance(table, CsvTable | JsonLinesTable)
        return self.in_stream(_lines(table.pieces))  # type: ignore[no-any-return]

    def drop(self, records: list[Piece], examples: Ints) -> None:
        """Forgets the first waiting records, but keeps the last few of these lines as examples."""
        self.waiting = _split_at(self.waiting, records[-1].lines[-1] + 1)[1]
        self.examples = records_at(self.examples + records, examples[-_FEW_ROWS:])


def _lines(pieces: Sequence[Piece]) -> Ints:
    every = [piece.lines for piece in pieces]
    return np.concatenate([np.arange(own.start, own.stop) if isinstance(own, range) else own for own in every])


def records_at(pieces: Sequence[Piece], lines: Ints) -> list[Piece]:
    """Returns copies of the records that start on these lines."""
    flagged = ((piece, np.isin(_lines([piece]), lines)) for piece in pieces)
    return [piece.only(flags) for piece, flags in flagged if flags.any()]


def _split_at(pieces: Sequence[Piece], line: int) -> tuple[list[Piece], list[Piece]]:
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
        if self.examples or self.has_ended or self._next_line > _FEW_ROWS:
            return self.waiting
        has_keys = any(ord('"') in piece.data for piece in self.waiting)
        try:
            return self.waiting if has_keys and self._has_columns(self.table(self.waiting, None).names) else []
        except DataError:
            return self.waiting  # labelling them reports it, with its line in the stream

    def table(self, records: list[Piece], decimal: str | None) -> Table:
        options = self.options._replace(decimal=self.options.decimal or decimal)
        self._lines = _lines(records)
        content = io.BytesIO(b"".join(piece.data.data for piece in records))
        return table_of(self._source, Opened(JSON_LINES, b"", content), options)

    def in_stream(self, lines: Any) -> Any:
        return self._lines[lines - 1]


class CsvBatch(CsvTable):
    """A CSV table that does not end where its file does, so its last row is not checked for totals."""

    format = CSV

    def file_ranges(self) -> list[range]:
        return []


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
            layout = detect_layout(self._source.name, text, self.options)
        except DataError:
            lines = text.splitlines()[self.options.skip_rows :]
            if is_enough or sum(1 for line in lines if re.match(rb"[^#]*\d", line)) > _FEW_ROWS:
                raise
            return None
        if is_enough or len(below := text[layout.offset :].splitlines(keepends=True)) > SAMPLE_LINES:
            return layout
        rows = sum(any(map(is_value, cells)) for cells in layout.dialect.reader(below))
        return layout if rows >= (1 if self._has_columns(layout.names) else _FEW_ROWS) else None

    def ready(self) -> list[Piece]:
        """Holds back what is a footer if no row follows it."""
        pieces = self.examples + self.waiting
        if not self.waiting or not (footer := find_footer(pieces, self._layout.dialect, self._layout.names)):
            return self.waiting
        number, row = footer[0]
        return _split_at(self.waiting, pieces[number].lines[row])[0]

    def table(self, records: list[Piece], decimal: str | None) -> Table:
        options = self.options._replace(decimal=self.options.decimal or decimal)
        layout = self._layout._replace(dialect=self._layout.dialect._replace(decimal=options.decimal))
        return CsvBatch([CsvFile(self._source.name, layout, records, [])], options)
