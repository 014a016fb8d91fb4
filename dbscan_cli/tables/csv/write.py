"""Writes delimited text: the input's own records with more fields, or any Arrow table."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dbscan_cli.tables import arrow
from dbscan_cli.tables.csv.sniff import Dialect
from dbscan_cli.tables.csv.split import body_ends
from dbscan_cli.tables.csv.table import CsvTable
from dbscan_cli.tables.text import as_text, is_opaque
from dbscan_cli.threads import in_parallel, slices

_BATCH_BYTES = 2**21


def _fields(values: pa.Array, dialect: Dialect, as_hex: bool = False, empty_is_null: bool = False) -> pa.Array:
    """Quoted where they must be. An empty string is quoted too, to tell it from a null."""
    if pa.types.is_dictionary(values.type):
        return arrow.call("take", _fields(values.dictionary, dialect, as_hex, empty_is_null), values.indices)
    text = as_text(values, as_hex)
    if pa.types.is_floating(values.type) and dialect.decimal == ",":
        text = arrow.replace(text, ".", ",")
    elif arrow.is_number(values.type):
        return text
    data = np.frombuffer(arrow.contents(text), np.uint8)
    special = any((data == byte).any() for byte in b'"\r\n' + dialect.delimiter.encode())
    empty = (arrow.to_numpy(arrow.call("binary_length", text), 1) == 0) & (not empty_is_null)
    risky = empty | arrow.matches(text, rf'["\r\n\x{ord(dialect.delimiter):02x}]') if special else empty
    if not risky.any():
        return text
    return arrow.where(risky, arrow.joined(b'"', arrow.replace(text, '"', '""'), b'"'), text)


def _header(names: list[str], dialect: Dialect) -> bytes:
    def field(name: str) -> str:
        risky = re.search(rf'["\r\n{re.escape(dialect.delimiter)}]', name)
        return '"' + name.replace('"', '""') + '"' if risky else name

    return dialect.delimiter.join(map(field, names)).encode("utf-8", "surrogateescape")


def appended_records(table: CsvTable, added: pa.Table, keep: np.ndarray | None) -> Iterator[bytes | pa.Buffer]:
    """Copies each record's bytes, so no value can change."""
    dialect = table.dialect
    delimiter = dialect.delimiter.encode()
    yield dialect.bom
    if table.header is not None:
        yield table.header + delimiter + _header(added.column_names, dialect) + dialect.line_end

    def extended(number: int) -> tuple[bytes | pa.Buffer, ...]:
        piece, rows = table.pieces[number], slice(*table.starts[number : number + 2])
        columns = [arrow.whole(column[rows]) for column in added.columns]
        if keep is not None:
            piece, columns = piece.only(keep[rows]), [arrow.select(column, keep[rows]) for column in columns]
        if not len(piece):
            return ()
        # Cut just before each line end, and every span is the previous line end and one bare record.
        cuts = np.append(0, body_ends(piece.data, piece.offsets[1:].astype(np.int64)))
        fields = [_fields(column, dialect) for column in columns]
        records = arrow.joined(arrow.spans(piece.data, cuts), *fields, separator=delimiter)
        return arrow.contents(records), piece.data[cuts[-1] :].tobytes()

    for parts in in_parallel(extended, range(len(table.pieces))):
        yield from parts


def formatted_records(
    data: pa.Table, names: list[str] | None, dialect: Dialect, from_text: bool = False
) -> Iterator[bytes | pa.Buffer]:
    """With `from_text`, bytes are text in some encoding, and an empty cell is just empty."""
    yield dialect.bom + (_header(names, dialect) + dialect.line_end if names else b"")
    as_hex = [not from_text and is_opaque(column) for column in data.columns]

    def formatted(rows: slice) -> pa.Buffer:
        columns = zip(data[rows].columns, as_hex, strict=True)
        *fields, last = (_fields(arrow.whole(column), dialect, opaque, from_text) for column, opaque in columns)
        ended = arrow.joined(last, dialect.line_end)
        return arrow.contents(arrow.joined(*fields, ended, separator=dialect.delimiter.encode()))

    size = max(1024, len(data) * _BATCH_BYTES // max(data.get_total_buffer_size(), 1))
    yield from in_parallel(formatted, slices(len(data), size))
