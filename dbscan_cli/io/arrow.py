"""Helpers for Arrow data, and conversions to and from numpy and Python.

The conversions exist because `pyarrow.array`, `pyarrow.scalar` and `to_numpy` import pandas, which would double the
time of a short run.
"""

from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa

_LARGE_TYPES = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}
_OVERFLOW_SIGNS = ("offset overflow", "overflowed binary", "array cannot contain more than", "too large")


class _Compute:
    """`pyarrow.compute`, imported on first use. It takes a tenth of a short run, which may not need it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("pyarrow.compute"), name)


kernels = _Compute()


def call(function: str, *args: Any, options: Any = None) -> Any:
    """Calls one of Arrow's compute functions. If the result has over 2 GiB of text, it gets 64-bit offsets."""
    try:
        return kernels.call_function(function, list(args), options)
    except (pa.ArrowInvalid, pa.ArrowCapacityError) as error:
        if not any(sign in str(error) for sign in _OVERFLOW_SIGNS):
            raise
        return kernels.call_function(function, [cast(arg, _large(arg.type)) for arg in args], options)


def _large(kind: pa.DataType) -> pa.DataType:
    """Returns the type with 64-bit offsets for all the text in it."""
    return map_type(kind, lambda leaf: _LARGE_TYPES[leaf] if leaf in list(_LARGE_TYPES) else leaf)


def map_type(kind: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """Returns the type with `change` applied to every leaf type inside its structs, maps and lists."""
    inner = children(kind)
    return with_children(kind, [map_type(child, change) for child in inner]) if inner else change(kind)


def cast_leaves(data: pa.Table, change: Callable[[pa.DataType], pa.DataType]) -> pa.Table:
    """Returns the table with its columns cast to the types that `map_type` gives."""
    for index, field in enumerate(data.schema):
        if (kind := map_type(field.type, change)) != field.type:
            data = data.set_column(index, field.with_type(kind), data.column(index).cast(kind))
    return data


def leaves(values: pa.Array) -> Iterator[pa.Array]:
    """Yields the leaf arrays inside structs, maps and lists."""
    if pa.types.is_struct(values.type):
        for child in values.flatten():
            yield from leaves(child)
    elif children(values.type):
        yield from leaves(values.values)
    else:
        yield values


def children(kind: pa.DataType) -> list[pa.DataType]:
    """Returns the types directly inside a struct, map or list."""
    if pa.types.is_struct(kind) or pa.types.is_map(kind) or is_list(kind):
        return [kind.field(place).type for place in range(kind.num_fields)]
    return []


def with_children(kind: pa.DataType, types: list[pa.DataType]) -> pa.DataType:
    """Returns the type with these in place of its `children`."""
    if types == children(kind):
        return kind
    fields = [kind.field(place).with_type(child) for place, child in enumerate(types)]
    if pa.types.is_struct(kind):
        return pa.struct(fields)
    if pa.types.is_map(kind):
        return pa.map_(*fields[0].type, keys_sorted=kind.keys_sorted)
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(fields[0], kind.list_size)
    return pa.large_list(fields[0]) if pa.types.is_large_list(kind) else pa.list_(fields[0])


def cast(values: Any, target: pa.DataType, safe: bool = True) -> Any:
    return kernels.cast(values, target, safe)


def take(values: Any, indices: np.ndarray) -> Any:
    return call("take", values, from_numpy(indices))


def select(values: Any, keep: np.ndarray) -> Any:
    try:
        return call("filter", values, from_numpy(keep))
    except pa.ArrowNotImplementedError:  # string views cannot be filtered, but can be sliced
        edges = np.flatnonzero(np.diff(keep, prepend=False, append=False)).reshape(-1, 2)
        runs = [values[:0], *(values[start:stop] for start, stop in edges.tolist())]
        return pa.concat_tables(runs)


def matches(text: Any, pattern: str) -> np.ndarray:
    """Returns where the regular expression is found, with False for nulls."""
    return to_numpy(kernels.match_substring_regex(text, pattern), False)


def replace(text: Any, old: str, new: str) -> Any:
    return call("replace_substring", text, options=kernels.ReplaceSubstringOptions(old, new))


def trimmed(text: Any, characters: str = " \t") -> pa.Array:
    """Strips these ASCII characters from both ends. The text need not be UTF-8."""
    as_string = cast(whole(text), pa.large_binary()).view(pa.large_string())
    return kernels.ascii_trim(as_string, characters)


def decoded(text: Any) -> Any:
    """Returns strings if all of the text is UTF-8, else the text as it is."""
    try:
        text = cast(text, pa.large_string())
        return cast(text, pa.string())
    except pa.ArrowInvalid:  # not UTF-8, or past 2 GiB
        return text


def where(condition: np.ndarray, chosen: pa.Array, other: pa.Array | None = None) -> pa.Array:
    """Returns `chosen` where the condition holds, and elsewhere `other` or null."""
    return call("if_else", from_numpy(condition), chosen, pa.nulls(1, chosen.type)[0] if other is None else other)


def whole(values: Any) -> pa.Array:
    """Returns a column as one array. Text past 2 GiB comes back in the large type."""
    if not isinstance(values, pa.ChunkedArray):
        return values
    if values.num_chunks == 1:
        return values.chunk(0)
    if not values.num_chunks:
        return pa.nulls(0, values.type)
    try:
        return pa.concat_arrays(values.chunks)
    except pa.ArrowInvalid:
        return pa.concat_arrays(cast(values, _large(values.type)).chunks)


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view())


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def plain(values: Any) -> Any:
    """Returns the values without dictionary encoding or an extension type."""
    if pa.types.is_dictionary(values.type):
        try:
            return cast(values, values.type.value_type)
        except (pa.ArrowInvalid, pa.ArrowCapacityError):  # past 2 GiB once it is decoded
            large = _large(values.type.value_type)
            return cast(cast(values, pa.dictionary(values.type.index_type, large)), large)
    return cast(values, values.type.storage_type) if isinstance(values.type, pa.BaseExtensionType) else values


def from_numpy(values: np.ndarray, valid: np.ndarray | None = None) -> pa.Array:
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(data)])


def to_numpy(values: Any, null: Any = np.nan) -> np.ndarray:
    """Returns numbers or booleans, with `null` for nulls. The result may be a read-only view."""
    array = whole(values)
    if pa.types.is_boolean(array.type):
        return to_numpy(cast(array, pa.uint8()), null).view(bool)
    if pa.types.is_floating(array.type):
        letter = "f"
    elif pa.types.is_signed_integer(array.type):
        letter = "i"
    else:
        letter = "u"
    dtype = np.dtype(f"{letter}{array.type.byte_width}")
    if not len(array):
        return np.empty(0, dtype)
    data = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)
    return np.where(is_valid(array), data, null) if array.null_count else data


def to_floats(values: Any) -> np.ndarray:
    """Returns the values of any numeric or boolean type, with NaN for nulls."""
    if pa.types.is_decimal(values.type):
        # Through text, so that 0.3 becomes the float nearest 0.3.
        values = cast(cast(values, pa.string()), pa.float64())
    return to_numpy(cast(values, pa.uint8()) if values.type == pa.bool_() else values)


def is_valid(values: Any) -> np.ndarray:
    return to_numpy(values.is_valid())


def byte_lengths(text: Any) -> np.ndarray:
    """Returns each cell's length in bytes, with 0 for nulls."""
    return to_numpy(call("binary_length", text), 0)


def spans(data: Any, offsets: np.ndarray) -> pa.Array:
    """Returns the bytes between successive offsets, without copying them."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int64, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def from_bytes(items: Sequence[bytes]) -> pa.Array:
    return spans(b"".join(items), np.cumsum([0, *map(len, items)]))


def from_strings(items: Sequence[str]) -> pa.Array:
    encoded = [item.encode() for item in items]
    offsets = np.cumsum([0, *map(len, encoded)])
    kind, width = (pa.string(), np.int32) if offsets[-1] < 2**31 else (pa.large_string(), np.int64)
    buffers = [None, pa.py_buffer(offsets.astype(width)), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(kind, len(encoded), buffers)


def joined(*parts: Any, separator: bytes = b"") -> pa.Array:
    """Joins the parts row by row, treating nulls as empty. A part that is bytes is repeated in every row."""
    arrays = [from_bytes([part])[0] if isinstance(part, bytes) else part for part in (*parts, separator)]
    return call("binary_join_element_wise", *arrays, options=kernels.JoinOptions("replace", ""))


def contents(strings: pa.Array) -> pa.Buffer:
    """Returns all the bytes of a large binary array, end to end."""
    _, offsets, data = strings.buffers()
    if not len(strings):
        return pa.py_buffer(b"")
    start, stop = np.frombuffer(offsets, np.int64)[[strings.offset, strings.offset + len(strings)]]
    return data[start:stop]
