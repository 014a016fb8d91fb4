"""Formats values of any Arrow type as text that reads back as the same values."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import DataError
from dbscan_cli.io import arrow


def as_text(values: pa.Array, binary_as_hex: bool = False) -> pa.Array:
    """Returns the values' text as large binary, with nulls kept. Nested values become JSON."""
    values = arrow.plain(values)
    kind = values.type
    if binary_as_hex:
        return _each(values, bytes.hex)
    if arrow.is_list(kind) and arrow.is_number(kind.value_type) and not _needs_json(arrow.call("list_flatten", values)):
        texts = arrow.cast(arrow.cast(values, pa.large_list(pa.large_string())), pa.large_list(pa.large_binary()))
        inner = arrow.call("binary_join", texts, arrow.from_bytes([b","])[0])
        return arrow.where(arrow.is_valid(values), arrow.joined(b"[", inner, b"]"))
    if pa.types.is_run_end_encoded(kind):
        return as_text(arrow.call("run_end_decode", values))
    if pa.types.is_nested(kind) or pa.types.is_interval(kind):
        return _each(
            values, lambda value: json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_json_default)
        )
    if arrow.is_text(kind) or pa.types.is_fixed_size_binary(kind):
        return arrow.cast(values, pa.large_binary())
    if pa.types.is_timestamp(kind) and kind.tz:
        values = arrow.cast(values, pa.timestamp(kind.unit, "UTC"))  # needs no time zone database
    texts = arrow.cast(arrow.cast(values, pa.large_string()), pa.large_binary())
    if pa.types.is_date32(kind) or (pa.types.is_timestamp(kind) and kind.unit != "ns"):
        return _with_distant_times(values, texts)
    return texts


def _with_distant_times(values: pa.Array, texts: pa.Array) -> pa.Array:
    """Fixes the text of dates that lie outside Arrow's calendar, which ends near the year 32767."""
    is_date = pa.types.is_date32(values.type)
    unit: Any = "D" if is_date else values.type.unit
    ticks = arrow.to_numpy(values.view(pa.int32() if is_date else pa.int64()), 0)
    limit = int(np.datetime64("30000-01-01", unit).astype(np.int64))
    distant = (ticks > limit) | (ticks < -limit)
    if not distant.any():
        return texts
    zone = "Z" if not is_date and values.type.tz else ""

    def format_tick(tick: int) -> str:
        if abs(tick) >= np.iinfo(ticks.dtype).max:  # as DuckDB and PostgreSQL store infinity
            return "infinity" if tick > 0 else "-infinity"
        return str(np.datetime64(tick, unit)).replace("T", " ") + zone

    return arrow.where(distant, _each(arrow.from_numpy(ticks, distant), format_tick), texts)


def is_opaque(column: pa.ChunkedArray) -> bool:
    """Returns whether a column holds bytes that are not text, such as geometry or a hash."""
    kind = arrow.plain(column[:0]).type
    if kind not in (pa.binary(), pa.large_binary()) and not pa.types.is_fixed_size_binary(kind):
        return False
    try:
        return bool(arrow.matches(arrow.cast(arrow.plain(column), pa.large_string()), r"[\x00-\x08\x0e-\x1f]").any())
    except pa.ArrowInvalid:
        return True


def _needs_json(numbers: pa.Array) -> bool:
    return bool(numbers.null_count) or (
        pa.types.is_floating(numbers.type) and not (abs(arrow.to_numpy(numbers)) < float("inf")).all()
    )


def _json_default(value: Any) -> str:
    return value.hex() if isinstance(value, bytes) else str(value)


def _each(values: pa.Array, format_value: Callable[[Any], str]) -> pa.Array:
    try:
        texts = arrow.from_bytes(
            [b"" if value is None else format_value(value).encode() for value in values.to_pylist()]
        )
    except (OverflowError, ValueError) as error:
        raise DataError(f"A nested value cannot be written as text ({error}). Write Parquet instead.") from error
    return arrow.where(arrow.is_valid(values), texts)
