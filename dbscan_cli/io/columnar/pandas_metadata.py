"""What pandas notes in a Parquet file. Some of it is data, and some goes wrong when rows or columns change."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from dbscan_cli.io import arrow


def _notes(schema: pa.Schema) -> dict[str, Any]:
    with suppress(ValueError, KeyError, TypeError):
        return dict(json.loads((schema.metadata or {})[b"pandas"]))
    return {}


def _with_notes(data: pa.Table, notes: dict[str, Any]) -> pa.Table:
    return data.replace_schema_metadata({**data.schema.metadata, b"pandas": json.dumps(notes)})


def stored_index(schema: pa.Schema) -> list[str]:
    """Returns the names of the columns that hold the index."""
    return [name for name in _notes(schema).get("index_columns", []) if isinstance(name, str)]


def with_index_stored(data: pa.Table, first_row: int = 0, file_rows: int | None = None) -> pa.Table:
    """Returns the table with a named range index as a column. The table may be a run of a longer file's rows.

    Such an index is only noted, so it would not survive CSV, a choice of rows, or joining and splitting files.
    """
    notes = _notes(data.schema)
    for index in notes.get("index_columns", []):
        if isinstance(index, dict) and isinstance(name := index.get("name"), str) and name not in data.column_names:
            whole = range(index["start"], index["stop"], index["step"])
            if len(whole) == (len(data) if file_rows is None else file_rows):
                values = whole.start + whole.step * np.arange(first_row, first_row + len(data))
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


def without_dtypes(data: pa.Table, names: list[str]) -> pa.Table:
    """Returns the table without the dtypes noted for these columns, to which pandas would narrow them again."""
    notes = _notes(data.schema)
    if not names or "columns" not in notes:
        return data
    for entry in notes["columns"]:
        if entry.get("field_name") in names:
            entry["numpy_type"] = "object"
    return _with_notes(data, notes)


def with_text_names(data: pa.Table) -> pa.Table:
    """Returns the table without the note that its names are numbers or tuples, which an added name would belie."""
    notes = _notes(data.schema)
    kinds = [level.get("pandas_type") for level in notes.get("column_indexes", [])]
    return data if kinds in ([], ["unicode"], ["object"]) else _with_notes(data, notes | {"column_indexes": []})
