"""INT96 timestamps, and Spark's own copy of the schema."""

import datetime
import json

import pyarrow as pa
import pyarrow.parquet as pq
from command import FIXTURES

SCHEMA_KEY = b"org.apache.spark.sql.parquet.row.metadata"


def write_int96(shell, name, metadata=None, **columns):
    table = pa.table({"x": [1.0], **columns}, metadata=metadata)
    with pq.ParquetWriter(shell / name, table.schema, use_deprecated_int96_timestamps=True, store_schema=False) as file:
        file.write_table(table)
        file.add_key_value_metadata(metadata or {})


def test_a_file_from_spark(shell):
    shell(f"cluster {FIXTURES}/spark-int96.parquet --eps 1 -o out.parquet")
    written = shell.parquet("out.parquet")
    assert written["valid_to"].type == pa.timestamp("us", "UTC")
    assert written["valid_to"][0].as_py() == datetime.datetime(9999, 12, 31, tzinfo=datetime.UTC)
    fields = json.loads(pq.read_metadata(shell / "out.parquet").metadata[SCHEMA_KEY])["fields"]
    assert [field["name"] for field in fields] == written.column_names
    assert [field["type"] for field in fields[-3:]] == ["timestamp", "integer", "string"]


def test_nested_timestamps_and_a_schema_that_cannot_be_updated(shell):
    end = datetime.datetime(9999, 12, 31, tzinfo=datetime.UTC)
    by_name = pa.array([[("a", end)]], pa.map_(pa.string(), pa.timestamp("us", "UTC")))
    write_int96(shell, "in.parquet", {SCHEMA_KEY: "StructType()"}, spans=[[{"to": end}]], by_name=by_name)
    shell("cluster in.parquet --eps 1 -o out.parquet")
    (row,) = shell.parquet("out.parquet").to_pylist()
    assert (row["spans"], row["by_name"]) == ([{"to": end}], [("a", end)])
    assert SCHEMA_KEY not in pq.read_metadata(shell / "out.parquet").metadata


def test_other_writers_keep_their_nanoseconds_and_their_distant_dates(shell):
    fine, far = pa.array([123_456_789], pa.timestamp("ns")), [datetime.datetime(9999, 12, 31)]
    write_int96(shell, "fine.parquet", at=fine)
    write_int96(shell, "far.parquet", at=far)
    write_int96(shell, "both.parquet", at=fine, until=[far])
    assert shell("cluster fine.parquet --eps 1").column("at") == ["1970-01-01 00:00:00.123456789"]
    assert shell("cluster far.parquet --eps 1").column("at") == ["9999-12-31 00:00:00.000000"]
    shell.fails("cluster both.parquet --eps 1", "", 1, "INT96")
