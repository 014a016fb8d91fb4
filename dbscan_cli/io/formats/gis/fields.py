"""Adapts column names and types to a GIS format, because GDAL would silently truncate what does not fit."""

import re

import numpy as np
import pyarrow as pa

from dbscan_cli.diagnostics import warn
from dbscan_cli.errors import DataError, listed, quoted
from dbscan_cli.io import arrow
from dbscan_cli.io.formats import GEOPACKAGE, SHAPEFILE, FileFormat
from dbscan_cli.io.text.formatting import as_text, is_opaque

# The limits of a Shapefile's dBase table.
_NAME_BYTES, _TEXT_BYTES, _DECIMALS = 10, 254, 15
_LARGEST_INTEGER, _LARGEST_FLOAT = 10**17, 1e22


def fitted(data: pa.Table, written: FileFormat) -> pa.Table:
    """Returns the attributes with names and types that the format supports. Fails if a value would be lost."""
    columns = [_storable(arrow.plain(column), written) for column in data.columns]
    rounded = []
    for name, column in zip(data.column_names, columns, strict=True):
        if column.type in (pa.string(), pa.large_string()):
            _refuse(name, arrow.matches(column, r"\x00"), "a zero byte", "GDAL cannot write. Write .parquet")
        if written is SHAPEFILE and _is_rounded_in_dbase(name, column):
            rounded.append(name)
    if rounded:
        warn(f"A Shapefile keeps {_DECIMALS} decimals, which rounds {listed(rounded)}. A .gpkg does not.")
    names = _field_names(data.column_names, written)
    if changes := [f"{old} as {new}" for old, new in zip(data.column_names, names, strict=True) if old != new]:
        warn(f"Columns are renamed to fit a {written.name}: {listed(changes, len(changes), 200)}.")
    return pa.Table.from_arrays(columns, names)


def _storable(column: pa.ChunkedArray, written: FileFormat) -> pa.ChunkedArray | pa.Array:
    """Casts a column to a type that the format supports, or else to text."""
    kind = column.type
    if kind in (pa.string(), pa.large_string(), pa.bool_(), pa.float64(), pa.int16(), pa.int32(), pa.int64()):
        return column
    if pa.types.is_floating(kind):
        return arrow.cast(column, pa.float64() if written is SHAPEFILE else pa.float32())
    if pa.types.is_integer(kind) and arrow.to_numpy(column, 0).max(initial=0) < 2**63:
        return arrow.cast(column, pa.int64() if kind.bit_width > 16 else pa.int32())
    if pa.types.is_date32(kind) and written in (GEOPACKAGE, SHAPEFILE) and _fits_the_calendar(column):
        return column
    if written is not SHAPEFILE:
        if kind in (pa.binary(), pa.large_binary()):
            return column
        if pa.types.is_timestamp(kind) and _fits_the_calendar(column):
            return arrow.cast(column, pa.timestamp("ms", "UTC" if kind.tz else None))
    return arrow.decoded(as_text(arrow.whole(column), is_opaque(column)))


def _fits_the_calendar(column: pa.ChunkedArray) -> bool:
    """Returns whether all values are whole milliseconds in the years 1 to 9999, as GDAL requires."""
    try:
        times = arrow.whole(arrow.cast(column, pa.timestamp("ms", getattr(column.type, "tz", None))))
    except pa.ArrowInvalid:
        return False
    ticks = arrow.to_numpy(times.view(pa.int64()), 0).view("datetime64[ms]")
    return bool(((ticks >= np.datetime64("0001-01-01")) & (ticks < np.datetime64("10000-01-01"))).all())


def _refuse(name: str, flagged: np.ndarray, what: str, reason: str) -> None:
    if flagged.any():
        row = flagged.argmax() + 1
        raise DataError(f"Column {quoted(name)} has {what} in row {row} of the output, which {reason}.")


def _is_rounded_in_dbase(name: str, column: pa.ChunkedArray | pa.Array) -> bool:
    """Returns whether dBase would round a value. Fails if a value is too long or too large for it."""

    def refuse(too_much: np.ndarray, what: str) -> None:
        _refuse(name, too_much, what, "a Shapefile cannot hold. Write .gpkg or .fgb")

    if arrow.is_text(column.type):
        refuse(arrow.byte_lengths(column) > _TEXT_BYTES, f"over {_TEXT_BYTES} bytes of text")
    elif pa.types.is_int64(column.type):
        values = arrow.to_numpy(column, 0)
        refuse((values >= 10 * _LARGEST_INTEGER) | (values <= -_LARGEST_INTEGER), "an integer of over 18 characters")
    elif pa.types.is_floating(column.type):
        values = np.abs(arrow.to_numpy(column))
        refuse(np.isinf(values), "an infinite value")
        refuse(values >= _LARGEST_FLOAT, f"a number of {_LARGEST_FLOAT:g} or more")
        small = values[values < 8]  # 15 decimals identify any larger float exactly
        return bool((np.round(small, _DECIMALS) != small).any())
    return False


def _field_names(names: list[str], written: FileFormat) -> list[str]:
    """Returns names that are unique ignoring case. For a Shapefile they have at most 10 bytes, and no spaces."""
    longest = _NAME_BYTES if written is SHAPEFILE else None

    def cut(name: str, ending: str) -> str:
        stem = re.sub(r"[:\s]", "_", name) if longest else name
        return stem.encode()[: longest - len(ending) if longest else None].decode(errors="ignore") + ending

    result: list[str] = []
    taken: set[str] = set()
    fitting = {name.casefold() for name in names if cut(name, "") == name}  # these are not renamed
    for name in names:
        candidate, number = cut(name or "column", ""), 1
        while candidate.casefold() in taken or (candidate != name and candidate.casefold() in fitting):
            number += 1
            candidate = cut(name or "column", f"_{number}")
        result.append(candidate)
        taken.add(candidate.casefold())
    return result
