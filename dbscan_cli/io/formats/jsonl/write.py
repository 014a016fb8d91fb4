"""Writes JSON Lines: the input's own records with more keys, or any Arrow table."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dbscan_cli.io import arrow
from dbscan_cli.io.formats.jsonl.records import are_empty, closing_braces
from dbscan_cli.io.formats.jsonl.table import JsonLinesTable
from dbscan_cli.io.targets import Target
from dbscan_cli.io.text.json_text import Members
from dbscan_cli.io.text.text_output import batches_of, write_text
from dbscan_cli.threads import in_parallel


def write_table(target: Target, data: pa.Table) -> None:
    members = Members(data)

    def records(rows: slice) -> pa.Buffer:
        return arrow.contents(arrow.joined(b"{", *members.parts(rows), b"}\n"))

    write_text(target, in_parallel(records, batches_of(data)))


def write_records(target: Target, table: JsonLinesTable, added: pa.Table, keep: np.ndarray | None) -> None:
    write_text(target, appended_records(table, added, keep))


def appended_records(table: JsonLinesTable, added: pa.Table, keep: np.ndarray | None) -> Iterator[bytes | pa.Buffer]:
    """Yields the records with the added keys. Their bytes are copied, so no value can change."""

    def extended(number: int) -> tuple[bytes | pa.Buffer, ...]:
        piece, rows = table.pieces[number], slice(*table.starts[number : number + 2])
        ours = added[rows]
        if keep is not None:
            piece, ours = piece.only(keep[rows]), arrow.select(ours, keep[rows])
        if not len(piece):
            return ()
        # Cut just before each last brace, and every span ends in one open record.
        braces = closing_braces(piece)
        commas = arrow.take(arrow.from_bytes([b",", b""]), are_empty(piece, braces).view(np.int8))
        records = arrow.joined(arrow.spans(piece.data, np.append(0, braces)), commas, *Members(ours).parts(slice(None)))
        return arrow.contents(records), piece.data[braces[-1] :].tobytes()

    for parts in in_parallel(extended, range(len(table.pieces))):
        yield from parts
