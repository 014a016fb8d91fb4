"""Encodes categorical columns, such as groups and known labels, as integer codes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.arrays import Flags, Ints
from dbscan_cli.errors import UsageError, quoted
from dbscan_cli.io import arrow
from dbscan_cli.io.table import Table
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.io.text.numbers import MISSING, PADDING

Key = tuple[bytes, ...]

_MISSING = "(?i)^(" + "|".join(rf"\Q{word}\E" for word in sorted(MISSING)) + ")$"


class Categories(NamedTuple):
    codes: Ints  # [row]: from 0, or -1 for an empty cell
    names: pa.Array  # [code]: as text, so that 7 in Parquet is 7 in CSV


def read_categories(table: Table, column: int) -> Categories:
    """Encodes a column's values, compared as text in Unicode NFC and without outer spaces: 007 is not 7."""
    values = table.column(column)
    if pa.types.is_nested(values.type):
        raise UsageError(f"Column {quoted(table.names[column])} is nested, so it cannot name groups or labels.")
    cells = arrow.whole(values)
    if cells.type == pa.null():
        cells = as_text(cells)
    encoded = arrow.call("dictionary_encode", cells)
    names = plain_names(as_text(encoded.dictionary))
    filled = arrow.byte_lengths(names) > 0
    if pa.types.is_floating(values.type):
        filled &= ~np.isnan(arrow.to_numpy(encoded.dictionary))
    merged = arrow.call("dictionary_encode", arrow.where(filled, names))
    codes = np.append(arrow.to_numpy(merged.indices, -1), np.int32(-1)).take(arrow.to_numpy(encoded.indices, -1))
    return Categories(codes, merged.dictionary)


def composed(text: bytes) -> bytes:
    """Returns text in Unicode NFC, in which an accented letter has one spelling."""
    return unicodedata.normalize("NFC", text.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape")


def plain_names(text: pa.Array) -> pa.Array:
    """Returns text in Unicode NFC and without outer spaces."""
    names = arrow.trimmed(text).view(pa.large_binary())
    # No character below U+0300 has another form. Arrow's own utf8_normalize refuses text that is not UTF-8.
    if np.frombuffer(arrow.contents(names), np.uint8).max(initial=0) < 0xCC:
        return names
    return arrow.from_bytes([composed(name or b"") for name in names.to_pylist()])


def warn_of_spellings(column_name: str, values: Iterable[bytes]) -> None:
    """Warns of values that differ only in case, which are more often one value than several."""
    spellings = defaultdict(list)
    for value in sorted(values):
        spellings[value.decode("utf-8", "replace").casefold()].append(quoted(value))
    if found := [", ".join(each) for each in spellings.values() if len(each) > 1]:
        warn(f"In column {quoted(column_name)}, these count as different values: {'; '.join(found[:3])}.")


def is_filled(text: pa.Array) -> Flags:
    """Flags the cells that are neither null nor a marker for a missing value, such as NA."""
    return arrow.is_valid(text) & ~arrow.matches(text, _MISSING)


def missing_cells(table: Table, column: int, rows: Ints) -> Flags:
    """Flags those of the rows in which a column has no value."""
    return ~is_filled(arrow.trimmed(as_text(arrow.take(arrow.whole(table.column(column)), rows)), PADDING))


class Groups(NamedTuple):
    codes: Ints  # [row]: from 0. Rows with an empty cell are a group too
    columns: list[Categories]

    def first_rows(self) -> Ints:
        """Returns the first row of each group."""
        firsts = np.zeros(self.codes.max(initial=-1) + 1, np.intp)
        firsts[self.codes[::-1]] = np.arange(len(self.codes))[::-1]
        return firsts

    def names_at(self, rows: Ints) -> list[pa.Array]:
        """Returns these rows' values, as one array of text per column."""
        with_empty = (pa.concat_arrays([arrow.from_bytes([b""]), column.names]) for column in self.columns)
        return [
            arrow.take(names, column.codes[rows] + 1) for names, column in zip(with_empty, self.columns, strict=True)
        ]

    def keys(self) -> list[Key]:
        """Returns the values of each group, in the order of the codes."""
        return list(zip(*(names.to_pylist() for names in self.names_at(self.first_rows())), strict=True))


def read_groups(table: Table, columns: Sequence[int]) -> Groups:
    """Encodes the distinct combinations of these columns' values."""
    return combined([read_categories(table, column) for column in columns])


def combined(categories: list[Categories]) -> Groups:
    codes = categories[0].codes
    if codes.min(initial=0) < 0:
        codes = np.where(codes < 0, np.int32(len(categories[0].names)), codes)
    for more in categories[1:]:
        codes = dense_codes(codes.astype(np.int64) * (len(more.names) + 1) + more.codes + 1)
    return Groups(codes, categories)


def dense_codes(numbers: Ints) -> Ints:
    """Renumbers from 0, in the order of first appearance."""
    return arrow.to_numpy(arrow.call("dictionary_encode", arrow.from_numpy(numbers)).indices)


def matching_codes(known: Mapping[Key, int], keys: list[Key]) -> Ints:
    """Looks the keys up, with `len(known)` for an unknown one. Another format may write 1 as 1.0, or true as True."""
    loose = {}
    if not all(key in known for key in keys):
        loose = {tuple(map(loose_name, key)): code for key, code in known.items()}
    codes = [known[key] if key in known else loose.get(tuple(map(loose_name, key)), len(known)) for key in keys]
    return np.array(codes, np.int32)


def loose_name(name: bytes) -> bytes:
    """Returns text that is the same for equal values, whichever type or program they were stored with."""
    name = composed(name)
    if name in (b"True", b"False", b"TRUE", b"FALSE"):
        return name.lower()
    if re.fullmatch(rb"-?\d{1,7}\.\d{9,}(e-\d+)?", name) and float(np.float32(float(name))) == float(name):
        widened = np.array([float(name)], np.float32)
        return bytes(as_text(arrow.from_numpy(widened))[0].as_py())
    name = re.sub(rb"(:\d\d)(?:\.0+|(\.\d*[1-9])0*)(Z?)$", rb"\1\2\3", name)  # each unit of time has its own decimals
    return re.sub(rb"(?<=\d)(?: 00:00:00|\.0)$", b"", name)
