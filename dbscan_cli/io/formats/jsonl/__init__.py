"""JSON Lines: one object on each line. Its keys are the columns, and so are inner keys, named like `place.lat`."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import DataError, Place
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.parts import Part
from dbscan_cli.io.columnar.table import ArrowTable
from dbscan_cli.io.files.sources import Opened, Source
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.io.formats.jsonl.parse import parse_records
from dbscan_cli.io.formats.jsonl.records import read_pieces, with_members
from dbscan_cli.io.table import ReadOptions
from dbscan_cli.io.targets import Target
from dbscan_cli.io.text.json_text import ObjectFormatter
from dbscan_cli.io.text.text_output import batches_of, write_text
from dbscan_cli.threads import in_parallel


class JsonLinesTable(ArrowTable):
    """The parsed records, together with their original bytes."""

    def __init__(self, pieces: Sequence[Piece], decimal: str | None) -> None:
        self.pieces = pieces
        self.starts = np.cumsum([0, *map(len, pieces)])
        self._records = parse_records(pieces)
        names, columns = zip(*_flattened(self._records.column_names, self._records.columns), strict=True)
        super().__init__([Part(pieces[0].file, pa.Table.from_arrays(list(columns), list(names)))], decimal)

    def place(self, row: int) -> Place:
        number = int(np.searchsorted(self.starts, row, side="right")) - 1
        return self.pieces[number].place(row - int(self.starts[number]))

    def typed(self) -> pa.Table:
        return self._records


def _flattened(names: list[str], columns: list[pa.ChunkedArray]) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Yields the columns, and then the columns inside objects."""
    yield from zip(names, columns, strict=True)
    for name, column in zip(names, columns, strict=True):
        if pa.types.is_struct(column.type):
            yield from _flattened([f"{name}.{field.name}" for field in column.type], column.flatten())


def read_file(source: Source, file: Opened, options: ReadOptions) -> list[Piece]:
    if options.encoding not in (None, "utf-8", "utf-8-sig"):
        raise DataError(f"{source.name} is JSON Lines, which is always UTF-8. Leave out --encoding.")
    return list(read_pieces(source.name, file.head, file.stream.read))


def join_files(files: Sequence[list[Piece]], options: ReadOptions) -> JsonLinesTable:
    """Returns the records as one table. Like records, files may have different keys."""
    return JsonLinesTable(list(chain(*files)), options.decimal)


def write_table(target: Target, data: pa.Table) -> None:
    formatter = ObjectFormatter(data)

    def records(rows: slice) -> pa.Buffer:
        return arrow.contents(arrow.joined(b"{", *formatter.parts(rows), b"}\n"))

    write_text(target, in_parallel(records, batches_of(data)))


def write_records(target: Target, table: JsonLinesTable, added: pa.Table, keep: np.ndarray | None) -> None:
    """Writes the input's records with the added keys. Their bytes are copied, so no value can change."""

    def extended(number: int) -> list[bytes | pa.Buffer]:
        piece, rows = table.pieces[number], slice(*table.starts[number : number + 2])
        ours = added[rows]
        if keep is not None:
            piece, ours = piece.only(keep[rows]), arrow.select(ours, keep[rows])
        return with_members(piece, ObjectFormatter(ours).parts(slice(None))) if len(piece) else []

    write_text(target, chain.from_iterable(in_parallel(extended, range(len(table.pieces)))))
