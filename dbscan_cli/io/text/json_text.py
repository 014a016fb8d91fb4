"""Formats values of any Arrow type as JSON, a column at a time."""

import json
import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from dbscan_cli.io import arrow
from dbscan_cli.io.text.formatting import as_text, is_opaque


def json_values(values: pa.Array, as_hex: bool = False) -> pa.Array:
    """Returns each value's JSON as large binary. Missing and non-finite values become null."""
    kind = values.type
    if pa.types.is_dictionary(kind):
        text = arrow.call("take", json_values(values.dictionary, as_hex), values.indices)
    elif pa.types.is_run_end_encoded(kind):
        text = json_values(arrow.call("run_end_decode", values))
    elif pa.types.is_floating(kind):
        text = _floats(values)
    elif pa.types.is_nested(kind):
        text = as_text(values)
        text = _reformatted(text, arrow.matches(text, "NaN|Infinity"), _one_line)
    elif isinstance(kind, pa.JsonType):
        text = _reformatted(as_text(values), arrow.is_valid(values), _one_line)
    elif arrow.is_number(kind) or pa.types.is_boolean(kind):
        text = as_text(values)
    elif pa.types.is_timestamp(kind):
        text = _strings(arrow.replace(as_text(values), " ", "T"))
    else:
        text = _strings(as_text(values, as_hex))
    return arrow.call("coalesce", text, arrow.from_bytes([b"null"])[0]) if text.null_count else text


def _floats(values: pa.Array) -> pa.Array:
    """Returns floats that read back as floats: 1.0, not 1."""
    text, numbers = as_text(values), arrow.to_numpy(values)
    if (np.trunc(numbers) == numbers).any():
        text = arrow.where(arrow.matches(text, r"^-?\d+$"), arrow.joined(text, b".0"), text)
    is_finite = np.isfinite(numbers)
    return text if is_finite.all() else arrow.where(is_finite, text)


def _strings(text: pa.Array) -> pa.Array:
    quoted = arrow.joined(b'"', text, b'"')
    data = np.frombuffer(arrow.contents(text), np.uint8)
    if ((data < ord(" ")) | (data == ord('"')) | (data == ord("\\"))).any():
        needs_escapes = arrow.matches(text, r'[\x00-\x1f"\\]')
        quoted = _reformatted(quoted, needs_escapes, lambda cell: _quoted(cell[1:-1]))
    return arrow.where(arrow.is_valid(text), quoted) if text.null_count else quoted


def _one_line(cell: str) -> bytes:
    """Returns JSON without line breaks, and with null for NaN. What is not JSON becomes a string."""
    try:
        json.loads(cell)
    except ValueError:
        return _quoted(cell)
    # The text is edited, since parsing and writing it again would round long numbers.
    tokens = r'("(?:[^"\\]|\\.)*")|(NaN|-?Infinity)|\s+'
    return re.sub(tokens, lambda found: found[1] or ("null" if found[2] else ""), cell).encode()


def _reformatted(text: pa.Array, chosen: np.ndarray, reformat: Callable[[str], bytes]) -> pa.Array:
    """Returns the text with `reformat` applied to the chosen cells."""
    if not chosen.any():
        return text
    cells = [reformat(cell.decode("utf-8", "replace")) for cell in arrow.select(text, chosen).to_pylist()]
    return arrow.call("replace_with_mask", text, arrow.from_numpy(chosen), arrow.from_bytes(cells))


def _quoted(text: str) -> bytes:
    return json.dumps(text, ensure_ascii=False).encode("utf-8", "backslashreplace")


class ObjectFormatter:
    """Formats a table's rows as the members of JSON objects: `"a":1,"b":2`."""

    def __init__(self, data: pa.Table) -> None:
        self._columns = data.columns
        self._as_hex = list(map(is_opaque, data.columns))
        self._keys = [_quoted(name) + b":" for name in data.column_names]

    def parts(self, rows: slice) -> list[pa.Array | bytes]:
        """Returns those rows' keys and values, to be passed to `arrow.joined`."""
        parts: list[pa.Array | bytes] = []
        for key, column, as_hex in zip(self._keys, self._columns, self._as_hex, strict=True):
            parts += [b"," + key if parts else key, json_values(arrow.whole(column[rows]), as_hex)]
        return parts
