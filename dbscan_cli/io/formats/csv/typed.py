"""Infers the types of CSV columns for typed outputs. A column becomes numeric only if nothing is lost."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa

from dbscan_cli.diagnostics import warn
from dbscan_cli.errors import quoted
from dbscan_cli.io import arrow
from dbscan_cli.io.formats.csv.dialect import Dialect
from dbscan_cli.io.table import distinct_names
from dbscan_cli.threads import in_parallel

# A leading zero or a plus sign marks a code or a telephone number, which must stay text.
_WHOLE = r"-?(?:0|[1-9]\d*)"
_MEASURE = r"^[+-]?(?:0|[1-9]\d{0,14}|(?:0|[1-9]\d*)?\.\d+|\d+\.)(?:[eE][+-]?\d+)?$"
_SHORTEST = rf"^{_WHOLE}(?:\.0|\.\d*[1-9])?$|^-?[1-9](?:\.\d+)?[eE][+-]\d+$"
_DIGITS_KEPT = 15


def typed_table(names: list[str], texts: list[pa.ChunkedArray], dialect: Dialect, measures: set[int]) -> pa.Table:
    """Returns the columns with types. `measures` were clustered as numbers, so their format does not matter."""
    if names[-1] == "" and len(names) > 1 and not arrow.byte_lengths(texts[-1]).any():
        names, texts = names[:-1], texts[:-1]  # a trailing separator
    columns = [typed_column(text, dialect, place in measures) for place, text in enumerate(texts)]
    for name, column in zip(names, columns, strict=True):
        if column.type in (pa.binary(), pa.large_binary()):
            warn(f"Column {quoted(name)} is not UTF-8, so it is written as bytes. Pass --encoding to keep it as text.")
    return pa.Table.from_arrays(columns, distinct_names(names))


def typed_column(text: pa.ChunkedArray, dialect: Dialect, is_measure: bool) -> pa.ChunkedArray:
    """Returns a column in the first type that loses nothing: integers, floats, or else text."""

    def cells(chunk: pa.Array) -> pa.Array:
        bare = arrow.trimmed(chunk)
        if dialect.decimal == ",":
            bare = arrow.replace(arrow.replace(bare, ".", "?"), ",", ".")
        filled = arrow.byte_lengths(bare) > 0
        return bare if filled.all() else arrow.where(filled, bare)

    def attempt(convert: Callable[[pa.Array], pa.Array]) -> pa.ChunkedArray:
        convert(cells(text.chunk(0)[:64]))  # most columns fail at once
        return pa.chunked_array(list(in_parallel(lambda chunk: convert(cells(chunk)), text.chunks)))

    first = next((cell for cell in cells(text.chunk(0)[:64]) if cell.is_valid), None)
    decimals = len(first.as_buffer().to_pybytes().partition(b".")[2]) if first is not None else 0
    conversions: list[Callable[[pa.Array], pa.Array]] = [_integers]
    may_be_thousands = dialect.delimiter == ";" and not dialect.decimal and decimals == 3  # 1.200 may well be 1200
    if is_measure:
        conversions.append(_measures)
    elif not may_be_thousands:
        conversions += [_floats, lambda cells: _floats(cells, decimals)]
    for convert in conversions:
        with suppress(pa.ArrowInvalid):
            column = attempt(convert)
            if column.null_count < len(column):
                return column
    return arrow.decoded(text)


def _require(holds: np.ndarray, cells: pa.Array) -> None:
    if np.count_nonzero(holds) < len(cells) - cells.null_count:
        raise pa.ArrowInvalid("a cell would change")


def _unchanged_by(values: pa.Array, cells: pa.Array) -> np.ndarray:
    return arrow.to_numpy(arrow.call("equal", arrow.cast(values, cells.type), cells), False)


def _integers(cells: pa.Array) -> pa.Array:
    values = arrow.cast(cells, pa.int64())
    _require(_unchanged_by(values, cells), cells)
    return values


def _measures(cells: pa.Array) -> pa.Array:
    _require(arrow.matches(cells, _MEASURE), cells)
    return arrow.cast(cells, pa.float64())


def _floats(cells: pa.Array, decimals: int | None = None) -> pa.Array:
    """Converts cells that are all in shortest form, or all have `decimals` digits. 1.10 next to 1.1 stays text."""
    values = arrow.cast(cells, pa.float64())
    _require(arrow.matches(cells, _SHORTEST if decimals is None else rf"^{_WHOLE}\.\d{{{min(decimals, 99)}}}$"), cells)
    floats = arrow.to_numpy(values)
    short = arrow.byte_lengths(cells) <= _DIGITS_KEPT
    doubtful = ~np.isnan(floats) & ~(short & (np.abs(floats) > 1e-300) & np.isfinite(floats))
    doubtful[doubtful] = ~_unchanged_by(arrow.select(values, doubtful), arrow.select(cells, doubtful))
    if doubtful.any():
        from decimal import Decimal

        for cell, value in zip(arrow.select(cells, doubtful).to_pylist(), floats[doubtful].tolist(), strict=True):
            if Decimal(cell) != Decimal(repr(value)):
                raise pa.ArrowInvalid("digits would be lost")
    return values
