"""The keys of a schema's metadata that need care when rows pass from an input to an output."""

import pyarrow as pa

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
