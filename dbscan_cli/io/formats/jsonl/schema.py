"""Infers Arrow types that hold JSON values without loss, and converts values to them.

Numbers keep their source text until their column's type is known, so a column that becomes text has every digit.
"""

import json
import re
from collections import defaultdict
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from dbscan_cli.io import arrow

_MAX_INNER_KEYS = 200  # an inner object with more is a map keyed by id, which would add columns with every record
# Decimals that a float may round: those of 18 digits or more, and large ones, such as sums of money, of 16 or more.
_SPLITS = [(whole, 18 - whole) for whole in range(1, 12)] + [(whole, max(1, 16 - whole)) for whole in range(12, 16)]
_LONG = "|".join(rf"[1-9]\d{{{whole - 1},}}\.\d{{{fraction}}}" for whole, fraction in _SPLITS)
LONG_DECIMAL = rf"-?(?:0\.0*[1-9]\d{{17}}|{_LONG})"
_is_long = re.compile(rf"{LONG_DECIMAL}|-?\d{{16}}").match
_encode = json.JSONEncoder(ensure_ascii=False).encode


class JsonInteger(str):
    """The source text of a number without a fraction or exponent."""


class JsonFloat(str):
    """The source text of any other number."""


class InferredType:
    """What is known so far about the values at one path in the records."""

    def __init__(self, is_root: bool = False) -> None:
        self._is_root = is_root
        self._kinds: set[type] = set()
        self._fields: dict[str, InferredType] = defaultdict(InferredType)
        self._items: InferredType | None = None
        self._count = 0
        self._fits_int = self._fits_float = True
        self._is_map = False

    def add(self, values: list[Any]) -> None:
        """Widens the type to hold these values too."""
        self._kinds |= set(map(type, values)) - {type(None)}
        self._count += len(values)
        if self._kinds == {dict} and not self._is_map:
            by_key = defaultdict(list)
            for key, value in chain.from_iterable(item.items() for item in values if item):
                by_key[key].append(value)
            self._is_map = not self._is_root and len(by_key.keys() | self._fields.keys()) > _MAX_INNER_KEYS
            if not self._is_map:
                for key, found in by_key.items():
                    self._fields[key].add(found)
        elif self._kinds == {list}:
            self._items = self._items or InferredType()
            self._items.add([item for value in values for item in value or ()])
        elif self._kinds <= {JsonInteger, JsonFloat}:
            long = [value for value in values if value and len(value) > 15 and _is_long(value)]
            self._fits_int &= all(-(2**63) <= Decimal(value) < 2**63 for value in long)
            self._fits_float &= all(map(fits_float, long))

    def arrow_type(self, in_list: bool = False) -> pa.DataType | None:
        """Returns the type, or None if only text holds the values. A list becomes text as a whole or not at all."""
        if self._kinds == {dict} and self._fields and not self._is_map:
            types = {key: field.arrow_type(in_list) for key, field in self._fields.items()}
            if in_list and any(kind is None for kind in types.values()):
                return None
            return pa.struct([(_utf8(key), pa.string() if kind is None else kind) for key, kind in types.items()])
        if self._kinds == {list} and self._items:
            kind = self._items.arrow_type(in_list=True)
            return None if kind is None else pa.list_(kind)
        if self._kinds == {JsonInteger}:
            return pa.int64() if self._fits_int else None
        if self._kinds in ({JsonFloat}, {JsonInteger, JsonFloat}):
            return pa.float64() if self._fits_float else None
        return {(): pa.null(), (bool,): pa.bool_(), (str,): pa.string()}.get(tuple(self._kinds))

    def size(self, rows: int) -> tuple[int, int]:
        """Returns the number of keys below this path, and how many cells they take for so many rows."""
        if self._kinds == {list} and self._items:
            return self._items.size(self._items._count)
        sizes = [field.size(rows) for field in self._fields.values() if not self._is_map]
        return sum(1 + keys for keys, _ in sizes), sum(rows + cells for _, cells in sizes)


def fits_float(text: str | Decimal) -> bool:
    """Returns whether the nearest float prints as the same number, in its shortest form or with as many digits."""
    number, rounded = Decimal(text), float(text)
    digits = len(number.as_tuple().digits)
    return number in (Decimal(repr(rounded)), Decimal(f"{rounded:.{digits - 1}e}"))


def to_array(values: list[Any], kind: pa.DataType) -> pa.Array:
    """Converts parsed values to a type that was inferred from them."""
    if pa.types.is_null(kind):
        return pa.nulls(len(values))
    valid = np.array([value is not None for value in values], bool)
    if pa.types.is_struct(kind):
        objects = [{_utf8(key): item for key, item in value.items()} if value else {} for value in values]
        columns = [to_array([item.get(name) for item in objects], kind.field(name).type) for name in kind.names]
        return pa.StructArray.from_arrays(columns, kind.names, mask=arrow.from_numpy(~valid))
    if pa.types.is_list(kind):
        offsets = arrow.from_numpy(np.cumsum([0, *(len(value or ()) for value in values)], dtype=np.int32))
        items = to_array([item for value in values for item in value or ()], kind.value_type)
        return pa.ListArray.from_arrays(offsets, items, mask=arrow.from_numpy(~valid))
    texts = [_utf8(value if isinstance(value, str) else to_json(value)) for value in values if value is not None]
    return arrow.from_strings(texts).cast(kind).take(arrow.from_numpy(np.cumsum(valid) - 1, valid))


def to_json(value: Any) -> str:
    """Returns compact JSON, with numbers as they were written."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{to_json(key)}:{to_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(to_json, value)) + "]"
    return str(value) if isinstance(value, JsonInteger | JsonFloat | Decimal) else _encode(value)


def _utf8(text: str) -> str:
    """Returns the text with unpaired surrogates escaped, since UTF-8 cannot hold them."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()
