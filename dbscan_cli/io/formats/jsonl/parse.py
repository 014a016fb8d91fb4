"""Parses records into typed columns. Text stays text, whatever it looks like, and no number loses digits."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from dbscan_cli.errors import DataError
from dbscan_cli.io import arrow
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.io.table import check_size

_SAMPLE_RECORDS = 1000
_MOST_KEYS = 200  # an inner object with more is a map from ids, which would give each record columns of its own
_LARGEST_EXACT = 2**53


def settle(first: Piece) -> pa.Schema | None:
    """Returns the columns that the first records have. None if Arrow's parser does not suit them."""
    with suppress(pa.ArrowException):
        schema = _inferred(first.part(0, min(len(first), _SAMPLE_RECORDS))).schema
        if not any(_has_map(field.type) for field in schema):
            return schema
    return None


def parse_piece(piece: Piece, settled: pa.Schema | None) -> pa.StructArray:
    """Returns a row for each record. They may have other keys and types than those settled, which is only slower."""
    if settled is not None:
        with suppress(pa.ArrowException):
            return _checked(_read(piece, settled), piece)
        with suppress(pa.ArrowException):
            return _checked(_inferred(piece), piece)
    return _struct_of([_record(piece, index) for index in range(len(piece))])


def _read(piece: Piece, schema: pa.Schema | None) -> pa.Table:
    return pyarrow.json.read_json(
        pa.BufferReader(pa.py_buffer(piece.data)),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(piece.data) + 1),
        pyarrow.json.ParseOptions(schema, unexpected_field_behavior="infer" if schema is None else "error"),
    )


def _inferred(piece: Piece) -> pa.Table:
    """Parses with Arrow's own types, but for timestamps, from which it would drop the zone."""
    data = _read(piece, None)
    schema = pa.schema([field.with_type(_without_timestamps(field.type)) for field in data.schema])
    return data if schema == data.schema else _read(piece, schema)


def _without_timestamps(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_timestamp(kind):
        return pa.string()
    return arrow.with_children(kind, [_without_timestamps(child) for child in arrow.children(kind)])


def _has_map(kind: pa.DataType) -> bool:
    return kind.num_fields > _MOST_KEYS or any(map(_has_map, arrow.children(kind)))


def _checked(data: pa.Table, piece: Piece) -> pa.StructArray:
    """Returns the rows, or raises ArrowInvalid for what Arrow's parser lets pass."""
    if len(data) != len(piece) or not data.num_columns:
        raise pa.ArrowInvalid("the lines are not the records")
    rows = arrow.whole(data.to_struct_array())
    rows.validate(full=True)  # for UTF-8
    if _may_be_rounded(rows):
        raise pa.ArrowInvalid("a long integer may have become a float")
    return rows


def _may_be_rounded(values: pa.Array) -> bool:
    if pa.types.is_struct(values.type):
        return any(map(_may_be_rounded, values.flatten()))
    if arrow.is_list(values.type):
        return _may_be_rounded(values.values)
    return pa.types.is_floating(values.type) and bool((np.abs(arrow.to_numpy(values)) >= _LARGEST_EXACT).any())


def _record(piece: Piece, index: int) -> dict[str, Any]:
    try:
        return json.loads(piece.record(index).decode())
    except UnicodeError as error:
        raise DataError("the record is not UTF-8, as JSON must be.", piece.place(index)) from error
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").lower()
        raise DataError(f"this is not JSON ({cause} at character {error.pos + 1}).", piece.place(index)) from error
    except (RecursionError, ValueError) as error:
        raise DataError("the record is nested too deeply, or has too long a number.", piece.place(index)) from error


def _struct_of(objects: list[dict[str, Any] | None]) -> pa.StructArray:
    keys = dict.fromkeys(key for item in objects for key in item or ())
    check_size("The input", columns=len(keys))
    columns = [_column_of([item.get(key) if item else None for item in objects]) for key in keys]
    missing = arrow.from_numpy(np.array([item is None for item in objects]))
    if not keys:
        return pa.array(objects, pa.struct([]))
    return pa.StructArray.from_arrays(columns, [_utf8(key) for key in keys], mask=missing)


def _column_of(values: list[Any]) -> pa.Array:
    """Returns values in the type that they share, or else as text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {dict}:
        if 0 < len({key for value in values for key in value or ()}) <= _MOST_KEYS:
            return _struct_of(values)
    elif len(kinds) <= 1 or kinds == {int, float}:
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.array(values)
    return pa.array([None if value is None else _spelled(value) for value in values], pa.string())


def _spelled(value: Any) -> str:
    return _utf8(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def _utf8(text: str) -> str:
    """Returns the text with any half of a surrogate pair spelled out."""
    return text.encode("utf-8", "backslashreplace").decode()
