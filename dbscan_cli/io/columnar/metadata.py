"""Adjusts a schema's metadata, pandas' included, for an output that has other rows and columns than the input."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from dbscan_cli.io import arrow

GEO_KEY = b"geo"  # GeoParquet's description of the geometry columns
SPARK_KEY = b"org.apache.spark.sql.parquet.row.metadata"
# These two pass information from a reader to a writer, and are never written.
STORAGE_KEY = b"dbscan_cli.storage"
FEATURE_ID_KEY = b"dbscan_cli.feature_id"  # names the column that holds a GIS layer's own ids
# Readers that find one of these copies of the input's schema would not see the added columns.
_SCHEMA_COPIES = (SPARK_KEY, b"parquet.avro.schema", b"avro.schema")


def with_entry(schema: pa.Schema, key: bytes, value: str | bytes) -> pa.Schema:
    return schema.with_metadata({**(schema.metadata or {}), key: value})


def written_metadata(schema: pa.Schema) -> dict[bytes, bytes]:
    """Returns the input's metadata, without entries that are wrong for an output."""
    left_out = (STORAGE_KEY, FEATURE_ID_KEY, *_SCHEMA_COPIES)
    return {key: value for key, value in (schema.metadata or {}).items() if key not in left_out}


def _metadata(schema: pa.Schema) -> dict[str, Any]:
    with suppress(ValueError, KeyError, TypeError):
        return dict(json.loads((schema.metadata or {})[b"pandas"]))
    return {}


def _with_metadata(data: pa.Table, metadata: dict[str, Any]) -> pa.Table:
    return data.replace_schema_metadata({**data.schema.metadata, b"pandas": json.dumps(metadata)})


def stored_index(schema: pa.Schema) -> list[str]:
    """Returns the names of the columns that hold the index."""
    return [name for name in _metadata(schema).get("index_columns", []) if isinstance(name, str)]


def with_index_stored(data: pa.Table, first_row: int = 0, file_rows: int | None = None) -> pa.Table:
    """Returns the table with a named range index as a column. The table may be a slice of a longer file's rows.

    Such an index exists only in the metadata, so it would be lost in CSV, or when rows are filtered, joined or split.
    """
    metadata = _metadata(data.schema)
    for index in metadata.get("index_columns", []):
        if isinstance(index, dict) and isinstance(name := index.get("name"), str) and name not in data.column_names:
            whole = range(index["start"], index["stop"], index["step"])
            if len(whole) == (len(data) if file_rows is None else file_rows):
                values = whole.start + whole.step * np.arange(first_row, first_row + len(data))
                types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
                entry = {"name": name, "field_name": name, **types}
                metadata |= {"index_columns": [name], "columns": [*metadata["columns"], entry]}
                return _with_metadata(data.append_column(name, arrow.from_numpy(values)), metadata)
    return data


def without_dtypes(data: pa.Table, names: list[str]) -> pa.Table:
    """Returns the table without these columns' recorded dtypes, to which pandas would cast them back."""
    metadata = _metadata(data.schema)
    if not names or "columns" not in metadata:
        return data
    for entry in metadata["columns"]:
        if entry.get("field_name") in names:
            entry["numpy_type"] = "object"
    return _with_metadata(data, metadata)


def with_text_names(data: pa.Table) -> pa.Table:
    """Returns the table with its column names marked as text, since the names that we add are not numbers or tuples."""
    metadata = _metadata(data.schema)
    kinds = [level.get("pandas_type") for level in metadata.get("column_indexes", [])]
    return data if kinds in ([], ["unicode"], ["object"]) else _with_metadata(data, metadata | {"column_indexes": []})
