"""JSON Lines in batches."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from dbscan_cli.io.formats import JSON_LINES
from dbscan_cli.io.formats.jsonl.parse import parse_piece, settle
from dbscan_cli.io.formats.jsonl.records import BLOCK_SIZE, Splitter, check_encoding
from dbscan_cli.io.formats.jsonl.table import JsonLinesTable
from dbscan_cli.io.formats.jsonl.write import appended_records
from dbscan_cli.io.table import ReadOptions, Table
from dbscan_cli.io.targets import Target
from dbscan_cli.stream.batches import FEW_ROWS, Batches, divided


class JsonLinesBatches(Batches):
    def __init__(self, name: str, options: ReadOptions, has_columns: Callable[[list[str]], bool]) -> None:
        check_encoding(name, options.encoding)
        super().__init__(name, options, has_columns)
        self._splitter = Splitter(name)
        self._earlier: pa.StructType | None = None  # the keys and types of the rows that are done with

    def add(self, data: bytes) -> None:
        for piece in self._splitter.split(data):
            self._pieces += piece.cut(BLOCK_SIZE)

    def end(self) -> None:
        self.add(b"\n")
        self.has_ended = True

    def ready(self) -> int:
        """Returns the waiting rows, or none while the very first few lack a key that is needed."""
        if self.rows_done or self.has_ended or not 0 < self.rows < FEW_ROWS:
            return self.rows
        has_keys = any(parse_piece(piece, None).type.num_fields for piece in self._pieces)
        return self.rows if has_keys and self._has_columns(self.table(self.rows).names) else 0

    def table(self, rows: int) -> JsonLinesTable:
        pieces = divided(self._pieces, rows)[0]
        table = JsonLinesTable(pieces, settle(pieces[0]), self._options.decimal, self._earlier)
        table.format = JSON_LINES
        return table

    def spelled(
        self, target: Target, table: Table, added: pa.Table, keep: np.ndarray | None
    ) -> Iterator[bytes | pa.Buffer]:
        assert isinstance(table, JsonLinesTable)
        return appended_records(table, added, keep)

    def drop(self, table: Table) -> None:
        self._earlier = pa.struct(table.typed([]).schema)
        super().drop(table)
