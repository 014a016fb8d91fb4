"""Handles what Spark, Hive and Impala put in Parquet files: INT96 timestamps, and Spark's copy of the schema."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dbscan_cli.errors import DataError
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.metadata import SPARK_KEY

_SPARK_TYPES = {
    pa.bool_(): "boolean",
    pa.int8(): "byte",
    pa.int16(): "short",
    pa.int32(): "integer",
    pa.int64(): "long",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.string(): "string",
    pa.large_string(): "string",
}


def types_in_utc(in_micros: pq.ParquetFile, in_nanos: pq.ParquetFile) -> dict[str, pa.DataType]:
    """Returns the types of the columns that hold INT96 timestamps, marked as UTC. Takes one file in both units."""
    pairs = zip(in_micros.schema_arrow, in_nanos.schema_arrow, strict=True)
    return {coarse.name: _in_utc(coarse.type, fine.type) for coarse, fine in pairs if coarse.type != fine.type}


def _in_utc(coarse: pa.DataType, fine: pa.DataType) -> pa.DataType:
    if pa.types.is_timestamp(coarse) and coarse != fine:
        return pa.timestamp("us", "UTC")
    return arrow.with_children(coarse, list(map(_in_utc, arrow.children(coarse), arrow.children(fine))))


def is_from_spark(reader: pq.ParquetFile) -> bool:
    return not {SPARK_KEY, b"org.apache.spark.version"}.isdisjoint(reader.metadata.metadata or {})


def needs_nanoseconds(name: str, in_micros: pq.ParquetFile, in_nanos: pq.ParquetFile) -> bool:
    """Returns whether some INT96 timestamp has digits past the microsecond, as Hive's and Impala's may."""
    columns = list(types_in_utc(in_micros, in_nanos))
    has_nanos = overflows = False
    for batches in zip(in_micros.iter_batches(columns=columns), in_nanos.iter_batches(columns=columns), strict=True):
        for coarse, fine in zip(*(arrow.leaves(batch.to_struct_array()) for batch in batches), strict=True):
            if coarse.type != fine.type:
                micros, nanos = (arrow.to_numpy(values.view(pa.int64()), 0) for values in (coarse, fine))
                has_nanos |= bool((nanos != micros * 1000).any())  # both sides overflow in the same way
                overflows |= bool((np.abs(micros) > 2**63 // 1000).any())
    if has_nanos and overflows:
        raise DataError(
            f"{name} has INT96 timestamps with nanoseconds, and others outside the years 1678 to 2261. "
            "No Arrow type holds both. Export them as microseconds or as text."
        )
    return has_nanos


def updated_schema(stored: bytes, schema: pa.Schema) -> bytes | None:
    """Returns Spark's schema with the added columns, or None if it cannot be updated.

    Spark trusts its own schema over the file's. It is worth keeping for comments and for types such as ML vectors.
    """
    try:
        known = {field["name"]: field for field in json.loads(stored)["fields"]}
        fields = [
            known.get(field.name)
            or {"name": field.name, "type": _SPARK_TYPES[field.type], "nullable": True, "metadata": {}}
            for field in schema
        ]
    except (ValueError, KeyError, TypeError):
        return None
    return json.dumps({"type": "struct", "fields": fields}).encode()
