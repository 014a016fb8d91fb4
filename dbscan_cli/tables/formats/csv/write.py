"""Writes delimited text: the input's own records with more fields, or any Arrow table."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from dbscan_cli.tables import arrow
from dbscan_cli.tables.formats.csv.sniff import Dialect
from dbscan_cli.tables.formats.csv.split import body_ends
from dbscan_cli.tables.formats.csv.table import CsvTable
from dbscan_cli.tables.text import as_text, is_opaque
from dbscan_cli.threads import in_parallel, slices

_BATCH_BYTES = 2**21
_MOST_COMBINATIONS = 2**17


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


def _appender(added: pa.Table, dialect: Dialect) -> Callable[[pa.Array, list[pa.Array]], pa.Array]:
    """Puts the added columns' fields after records. The usual two columns, a small number and a word, have
    few combinations: those are spelled once and then only copied, which is three times as fast."""
    delimiter = dialect.delimiter.encode()

    def join(records: pa.Array, columns: list[pa.Array]) -> pa.Array:
        return arrow.joined(records, *(_fields(column, dialect) for column in columns), separator=delimiter)

    if added.num_columns != 2 or added[0].type != pa.int32() or not pa.types.is_dictionary(added[1].type):
        return join
    low, high = (end.as_py() or 0 for end in arrow.call("min_max", added[0]).values())
    null, words = low - 1, arrow.whole(added[1]).dictionary
    if added[1].null_count or (high - null + 1) * len(words) > min(len(added), _MOST_COMBINATIONS):
        return join
    numbers, choices = np.divmod(np.arange((high - null + 1) * len(words)), len(words))
    combinations = [arrow.from_numpy(numbers + null, numbers > 0), arrow.take(words, choices)]
    suffixes = join(arrow.spans(b"", np.zeros(len(numbers) + 1, np.int64)), combinations)

    def copy(records: pa.Array, columns: list[pa.Array]) -> pa.Array:
        order = np.empty((len(records), 2), np.int32)
        order[:, 0] = np.arange(len(suffixes), len(suffixes) + len(records), dtype=np.int32)
        order[:, 1] = (arrow.to_numpy(columns[0], null) - null) * len(words) + arrow.to_numpy(columns[1].indices)
        return arrow.take(pa.concat_arrays([suffixes, records]), order.ravel())

    return copy


def appended_records(table: CsvTable, added: pa.Table, keep: np.ndarray | None) -> Iterator[bytes | pa.Buffer]:
    """Copies each record's bytes, so no value can change."""
    dialect = table.dialect
    delimiter = dialect.delimiter.encode()
    yield dialect.bom
    if table.header is not None:
        yield table.header + delimiter + _header(added.column_names, dialect) + dialect.line_end

    append = _appender(added, dialect)

    def extended(number: int) -> tuple[bytes | pa.Buffer, ...]:
        piece, rows = table.pieces[number], slice(*table.starts[number : number + 2])
        columns = [arrow.whole(column[rows]) for column in added.columns]
        if keep is not None:
            piece, columns = piece.only(keep[rows]), [arrow.select(column, keep[rows]) for column in columns]
        if not len(piece):
            return ()
        # Cut just before each line end, and every span is the previous line end and one bare record.
        cuts = np.append(0, body_ends(piece.data, piece.offsets[1:].astype(np.int64)))
        return arrow.contents(append(arrow.spans(piece.data, cuts), columns)), piece.data[cuts[-1] :].tobytes()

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
        *fields, last = (
            _fields(arrow.whole(arrow.plain(column)), dialect, opaque, from_text) for column, opaque in columns
        )
        ended = arrow.joined(last, dialect.line_end)
        return arrow.contents(arrow.joined(*fields, ended, separator=dialect.delimiter.encode()))

    size = max(1024, len(data) * _BATCH_BYTES // max(data.get_total_buffer_size(), 1))
    yield from in_parallel(formatted, slices(len(data), size))
