"""What pandas notes in a Parquet file. Some of it is data, and some goes wrong when rows or columns change."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from dbscan_cli.tables import arrow


def _notes(schema: pa.Schema) -> dict[str, Any]:
    with suppress(ValueError, KeyError, TypeError):
        return dict(json.loads((schema.metadata or {})[b"pandas"]))
    return {}


def _with_notes(data: pa.Table, notes: dict[str, Any]) -> pa.Table:
    return data.replace_schema_metadata({**data.schema.metadata, b"pandas": json.dumps(notes)})


def stored_index(schema: pa.Schema) -> list[str]:
    return [name for name in _notes(schema).get("index_columns", []) if isinstance(name, str)]


def with_index_stored(data: pa.Table) -> pa.Table:
    """A named index of consecutive numbers is only noted, so it would not survive CSV or a choice of rows."""
    notes = _notes(data.schema)
    for index in notes.get("index_columns", []):
        if isinstance(index, dict) and isinstance(name := index.get("name"), str) and name not in data.column_names:
            values = np.arange(index["start"], index["stop"], index["step"])
            if len(values) == len(data):
                entry = {
                    "name": name,
                    "field_name": name,
                    "pandas_type": "int64",
                    "numpy_type": "int64",
                    "metadata": None,
                }
                notes |= {"index_columns": [name], "columns": [*notes["columns"], entry]}
                return _with_notes(data.append_column(name, arrow.from_numpy(values)), notes)
    return data


def with_text_names(data: pa.Table) -> pa.Table:
    """pandas cannot read a file whose column names it expects to be numbers or tuples, once one is a word."""
    notes = _notes(data.schema)
    kinds = [level.get("pandas_type") for level in notes.get("column_indexes", [])]
    return data if kinds in ([], ["unicode"], ["object"]) else _with_notes(data, notes | {"column_indexes": []})
