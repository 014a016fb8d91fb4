"""Parses records into typed columns, with one schema for the whole input.

Arrow's parser is fast, but its own type inference rounds numbers and gives every key of a map a column. So it only
parses with a given schema. Records that do not fit are parsed by Python, and widen the schema.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from dbscan_cli.errors import DataError
from dbscan_cli.io import arrow
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.io.formats.jsonl.schema import LONG_DECIMAL, InferredType, JsonFloat, JsonInteger, to_array
from dbscan_cli.io.table import MOST_COLUMNS
from dbscan_cli.threads import in_parallel

_MAX_DEPTH = 32  # Parquet and Arrow readers refuse types that are nested much deeper
_MAX_CELLS, _MAX_CELLS_PER_BYTE = 50_000_000, 10  # the larger applies
_SAMPLE_RECORDS = 20
_RETRY_BYTES = 2**16
_decode = json.JSONDecoder(parse_int=JsonInteger, parse_float=JsonFloat, parse_constant=JsonFloat).decode


def parse_records(pieces: Sequence[Piece]) -> pa.Table:
    """Returns a row for each record. The types do not depend on how the records are split into pieces."""
    parser = _RecordParser(pieces)
    parser.infer(pieces[0].part(0, min(len(pieces[0]), _SAMPLE_RECORDS)))
    parsed: dict[int, list[pa.Array]] = {}
    outdated = list(range(len(pieces)))
    while outdated:
        attempts = in_parallel(lambda number: parser.with_arrow(pieces[number]), outdated)
        for number, rows in zip(outdated, attempts, strict=True):
            parsed[number] = list(map(parser.parse, pieces[number].cut(_RETRY_BYTES))) if rows is None else [rows]
        outdated = [number for number, chunks in parsed.items() if any(c.type != parser.type for c in chunks)]
    if not parser.type.num_fields:
        raise DataError(f"The records of {pieces[0].file} have no keys.")
    return pa.Table.from_struct_array(pa.chunked_array([rows for chunks in parsed.values() for rows in chunks]))


class _RecordParser:
    """Holds the records' type, which only ever widens."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.type = pa.null()
        self._inferred = InferredType(is_root=True)
        self._rows = sum(map(len, pieces))
        self._max_cells = max(_MAX_CELLS, _MAX_CELLS_PER_BYTE * sum(len(piece.data) for piece in pieces))

    def parse(self, piece: Piece) -> pa.Array:
        rows = self.with_arrow(piece)
        return to_array(self.infer(piece), self.type) if rows is None else rows

    def infer(self, piece: Piece) -> list[dict[str, Any]]:
        """Parses the records with Python, and widens the type to hold them."""
        records = [_load(piece, index) for index in range(len(piece))]
        self._inferred.add(records)
        keys, cells = self._inferred.size(self._rows)
        if keys > MOST_COLUMNS or cells > self._max_cells:
            raise DataError(
                f"{piece.file} has too many different keys: at least {keys:,} in {self._rows:,} records. The limits "
                f"are {MOST_COLUMNS:,} keys and {self._max_cells:,} cells. Pick the keys first, as in jq -c '{{x, y}}'."
            )
        self.type = self._inferred.arrow_type() or pa.null()
        return records

    def with_arrow(self, piece: Piece) -> pa.Array | None:
        """Parses the records with Arrow. Returns None if they do not fit the type, or a number may be rounded."""
        kind = self.type  # another thread may widen it meanwhile
        if not kind.num_fields:
            return None
        try:
            data = pyarrow.json.read_json(
                pa.BufferReader(pa.py_buffer(piece.data)),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(piece.data) + 1),
                pyarrow.json.ParseOptions(pa.schema(kind), unexpected_field_behavior="error"),
            )
            data.validate(full=True)  # the parser does not check UTF-8
        except pa.ArrowException:
            return None
        rows = arrow.whole(data.to_struct_array())
        return None if len(rows) != len(piece) or _may_be_rounded(rows, piece) else rows


def _may_be_rounded(rows: pa.Array, piece: Piece) -> bool:
    """Returns whether a float column may have come from a number with more digits than a float holds."""
    floats = [arrow.to_numpy(leaf) for leaf in arrow.leaves(rows) if pa.types.is_floating(leaf.type)]
    if not floats:
        return False
    # A long integer matters only in a float column, where its size shows it.
    if any((np.abs(values) >= 2**53).any() for values in floats):
        return True
    return bool(arrow.matches(piece.records, rf"[:,\[]\s*{LONG_DECIMAL}").any())


def _load(piece: Piece, index: int) -> dict[str, Any]:
    too_deep = f"the record is nested too deeply. The limit is {_MAX_DEPTH} levels."
    try:
        text = piece.record(index).decode()
        record = _decode(text)
    except UnicodeError as error:
        raise DataError("the record is not UTF-8, as JSON must be.", piece.place(index)) from error
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").lower()
        raise DataError(f"this is not JSON ({cause} at character {error.pos + 1}).", piece.place(index)) from error
    except RecursionError as error:
        raise DataError(too_deep, piece.place(index)) from error
    if text.count("{") + text.count("[") > _MAX_DEPTH and _is_deeper(record, _MAX_DEPTH):
        raise DataError(too_deep, piece.place(index))
    return record


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(item, levels - 1) for item in items)
