"""Formats delimited text: the input's records with added fields, or any Arrow table."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from dbscan_cli.io import arrow
from dbscan_cli.io.formats.csv.dialect import Dialect, in_quotes
from dbscan_cli.io.formats.csv.kernels import with_labels
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.io.formats.csv.split import body_ends
from dbscan_cli.io.formats.csv.table import CsvTable
from dbscan_cli.io.text.formatting import as_text, is_opaque
from dbscan_cli.io.text.text_output import batches_of
from dbscan_cli.threads import in_parallel


def _fields(values: pa.Array, dialect: Dialect, as_hex: bool = False, empty_is_null: bool = False) -> pa.Array:
    """Returns values as fields, quoted where necessary. An empty string is quoted too, unlike a null."""
    if pa.types.is_dictionary(values.type):
        text = arrow.call("take", _fields(values.dictionary, dialect, as_hex, empty_is_null), values.indices)
    elif pa.types.is_floating(values.type) and dialect.decimal == ",":
        text = _quoted_if_needed(arrow.replace(as_text(values), ".", ","), dialect, empty_is_null)
    elif arrow.is_number(values.type):
        text = as_text(values)
    else:
        text = _quoted_if_needed(as_text(values, as_hex), dialect, empty_is_null)
    if dialect.missing and text.null_count:
        return arrow.call("coalesce", text, arrow.from_bytes([dialect.missing])[0])
    return text


def _quoted_if_needed(text: pa.Array, dialect: Dialect, empty_is_null: bool) -> pa.Array:
    risky = np.zeros(len(text), bool)
    if not empty_is_null:
        risky |= arrow.to_numpy(arrow.call("binary_length", text), 1) == 0
    data = np.frombuffer(arrow.contents(text), np.uint8)
    if any((data == byte).any() for byte in b'"\r\n' + dialect.separators):
        risky |= arrow.matches(text, rf'["\r\n]|{dialect.separator_pattern}')
    if not risky.any():
        return text
    return arrow.where(risky, arrow.joined(b'"', arrow.replace(text, '"', '""'), b'"'), text)


def _header(names: list[str], dialect: Dialect, quote_all: bool = False) -> bytes:
    def field(name: str) -> bytes:
        raw = name.encode("utf-8", "surrogateescape")
        return in_quotes(raw) if quote_all or re.search(rf'["\r\n]|{dialect.separator_pattern}', name) else raw

    return dialect.delimiter.encode().join(map(field, names))


def _is_all_quoted(header: bytes, dialect: Dialect) -> bool:
    separator = dialect.separator_pattern.encode()
    return b'"' in header and not re.sub(rb'"[^"]*"| |' + separator, b"", header)


def _appended(data: np.ndarray, cuts: np.ndarray, columns: list[pa.Array], dialect: Dialect) -> Any:
    """Returns the bytes between successive cuts, each followed by its row's fields."""
    if _are_labels_and_roles(columns) and not dialect.missing and not dialect.delimiter.isalpha():
        labels, roles = arrow.to_numpy(columns[0], -2), arrow.to_numpy(columns[1].indices)
        return with_labels(data, cuts, dialect.delimiter, labels, roles, columns[1].dictionary.to_pylist())
    fields = (_fields(column, dialect) for column in columns)
    return arrow.contents(arrow.joined(arrow.spans(data, cuts), *fields, separator=dialect.delimiter.encode()))


def _are_labels_and_roles(columns: list[pa.Array]) -> bool:
    """Returns whether these are the usual two added columns, for which there is a kernel."""
    if [column.type for column in columns] != [pa.int32(), pa.dictionary(pa.int8(), pa.string())]:
        return False
    return not columns[1].null_count and all(map(str.isalpha, columns[1].dictionary.to_pylist()))


def appended_records(
    table: CsvTable, added: pa.Table, keep: np.ndarray | None, every_line: bool = False
) -> Iterator[bytes | pa.Buffer]:
    """Yields the input with the added fields. Each record's bytes are copied, so no value can change.

    With `every_line`, which needs a single input file, titles, comments and empty lines are kept too.
    """
    dialect, file = table.dialect, table.files[0]
    yield dialect.bom
    if every_line:
        yield from file.layout.titles
    if table.header is not None:
        # Some readers, such as PDAL, refuse a header in which only some names are quoted.
        names = _header(added.column_names, dialect, _is_all_quoted(table.header, dialect))
        yield table.header + dialect.delimiter.encode() + names + dialect.line_end
    if every_line:
        yield from file.layout.under_header
    skipped = _SkippedLines(file.skipped_lines if every_line else [], table.pieces)

    def extended(number: int) -> tuple[bytes | pa.Buffer, ...]:
        piece, rows = table.pieces[number], slice(*table.starts[number : number + 2])
        columns = [arrow.whole(column[rows]) for column in added.columns]
        if keep is not None and not keep[rows].all():
            piece, columns = piece.only(keep[rows]), [arrow.select(column, keep[rows]) for column in columns]
        if not len(piece):
            return ()
        data, row_ends = skipped.put_back(piece, number)
        # Cut just before each row's line end, so that the new fields can be appended to each span.
        cuts = np.append(0, body_ends(data, row_ends))
        return _appended(data, cuts, columns, dialect), data[cuts[-1] :].tobytes()

    for parts in in_parallel(extended, range(len(table.pieces))):
        yield from parts
    yield skipped.below_the_rows()


class _SkippedLines:
    """The comments and empty lines among a file's rows, each assigned to the piece that has the next row."""

    def __init__(self, skipped: list[Piece], pieces: list[Piece]) -> None:
        self._records = pa.concat_arrays([arrow.from_bytes([]), *(piece.records for piece in skipped)])
        self._lines = np.concatenate([np.empty(0, np.int64), *(piece.lines for piece in skipped)])
        self._starts = np.searchsorted(self._lines, [0, *(piece.lines[-1] for piece in pieces)]).tolist()

    def put_back(self, piece: Piece, number: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns a piece's bytes with its skipped lines put back, and where its rows then end."""
        own = slice(*self._starts[number : number + 2])
        if own.start == own.stop:
            return piece.data, piece.offsets[1:].astype(np.int64)
        order = np.argsort(np.concatenate([piece.lines, self._lines[own]]), kind="stable")
        records = arrow.take(pa.concat_arrays([piece.records, self._records[own]]), order)
        ends = np.cumsum(arrow.byte_lengths(records))
        return np.frombuffer(arrow.contents(records), np.uint8), ends[order < len(piece)]

    def below_the_rows(self) -> pa.Buffer:
        return arrow.contents(self._records[self._starts[-1] :])


def formatted_records(
    data: pa.Table, names: list[str] | None, dialect: Dialect, from_text: bool = False
) -> Iterator[bytes | pa.Buffer]:
    """Yields any table as text. With `from_text`, binary columns hold text, and empty cells are not quoted."""
    yield dialect.bom + (_header(names, dialect) + dialect.line_end if names else b"")
    as_hex = [not from_text and is_opaque(column) for column in data.columns]

    def formatted(rows: slice) -> pa.Buffer:
        columns = zip(data[rows].columns, as_hex, strict=True)
        *fields, last = (
            _fields(arrow.whole(arrow.plain(column)), dialect, opaque, from_text) for column, opaque in columns
        )
        ended = arrow.joined(last, dialect.line_end)
        return arrow.contents(arrow.joined(*fields, ended, separator=dialect.delimiter.encode()))

    yield from in_parallel(formatted, batches_of(data))
