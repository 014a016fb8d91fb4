"""One Parquet file keeps its types and values on the way through."""

import datetime
import decimal
import json
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import FIXTURES

ALL_CORE = "--eps 100 -m 1"


def varied_table():
    columns = {
        "x": pa.array([0.1, 1 / 3], pa.float32()),
        "y": [1e-300, 0.1 + 0.2],
        "text": ['a,"b"\n', ""],
        "kind": pa.array(["u", None]).dictionary_encode(),
        "big": pa.array([2**64 - 1, 0], pa.uint64()),
        "money": [decimal.Decimal("1.10"), None],
        "when": pa.array([1_700_000_000_123_456_789, 0], pa.timestamp("ns", "Europe/Berlin")),
        "day": [datetime.date(2024, 1, 2), None],
        "list": [[0.1, 2.0], None],
        "nested": [{"a": ["é"]}, {"a": []}],
        "blob": [b"\x00\xff", b"a"],
    }
    return pa.table(columns).replace_schema_metadata({"source": "test"})


def test_parquet_keeps_types_and_metadata(shell):
    shell(f"cluster {shell.write('in.parquet', varied_table())} {ALL_CORE} -o out.parquet")
    assert (
        shell.parquet("out.parquet")
        .drop_columns(["cluster", "cluster_role"])
        .equals(shell.parquet("in.parquet"), check_metadata=True)
    )


def test_parquet_to_csv_round_trips(shell):
    first, second = shell(f"cluster {ALL_CORE}", (shell / shell.write("in.parquet", varied_table())).read_bytes()).rows
    assert [np.float32(second["x"]), float(first["y"]), float(second["y"])] == [np.float32(1 / 3), 1e-300, 0.1 + 0.2]
    assert [first[name] for name in ("text", "kind", "big", "money", "day", "blob")] == [
        'a,"b"\n',
        "u",
        str(2**64 - 1),
        "1.10",
        "2024-01-02",
        "00ff",
    ]
    assert first["when"] == "2023-11-14 22:13:20.123456789Z"
    assert [json.loads(first["list"]), json.loads(first["nested"]), second["list"]] == [[0.1, 2.0], {"a": ["é"]}, ""]


@pytest.mark.parametrize(
    "kind", [pa.int8(), pa.uint64(), pa.float16(), pa.float32(), pa.decimal128(9, 2), pa.string()], ids=str
)
def test_parquet_coordinates_of_any_type(shell, kind):
    shell.write("in.parquet", {"x": pa.array([1.0, 2.0, None, 9.0]).cast(kind)})
    shell.fails("cluster in.parquet -c x --eps 1", "", 1, "in.parquet, row 3", "missing")
    assert shell("cluster in.parquet -c x --eps 1 -m 2 --on-invalid skip").labels == [0, 0, None, -1]


def test_a_cut_off_parquet_file(shell):
    whole = (shell / shell.write("in.parquet", varied_table())).read_bytes()
    shell.fails("cluster --eps 1", whole[:-20], 1, "cut off")


def test_what_pandas_keeps_in_metadata_survives(shell):
    kinds = pd.Categorical(["b", "a", "b"], categories=["z", "b", "a"], ordered=True)
    pd.DataFrame({"v": [1, 1, 9], "kind": kinds}, pd.RangeIndex(100, 103, name="sid")).to_parquet(
        shell / "named.parquet"
    )
    shell("cluster named.parquet --eps 1 -m 2 --only noise -o out.parquet")
    written = pd.read_parquet(shell / "out.parquet")
    assert written.index.tolist() == [102] and written["kind"].dtype == kinds.dtype
    assert shell("cluster named.parquet --eps 1").column("sid", int) == [100, 101, 102]
    pd.DataFrame(np.ones((3, 2)), pd.Index([5, 900, 7], name="customer")).to_parquet(shell / "numbered.parquet")
    shell("cluster numbered.parquet --eps 1 -m 3 -o out.parquet")
    assert pd.read_parquet(shell / "out.parquet")["cluster"].tolist() == [0, 0, 0]


@pytest.mark.parametrize(("codec", "name"), [("zstd", "ZSTD"), ("none", "UNCOMPRESSED")])
def test_the_compression_is_kept(shell, codec, name):
    pq.write_table(pa.table({"x": [1.0]}), shell / "in.parquet", compression=codec)
    shell("cluster in.parquet --eps 1 -o out.parquet")
    written = pq.read_metadata(shell / "out.parquet")
    assert {written.row_group(0).column(place).compression for place in range(3)} == {name}
    assert set(written.metadata) == {b"ARROW:schema"}


def test_times_past_the_calendar_as_text(shell):
    most, day = 2**63 - 1, 86_400_000_000
    far = int(np.datetime64("40000-01-02", "D").astype(int))
    table = {
        "x": [1.0] * 5,
        "at": pa.array([most, -most, far * day, day, None], pa.timestamp("us", "UTC")),
        "on": pa.array([2**31 - 1, 1 - 2**31, far, 1, None], pa.date32()),
    }
    result = shell(f"cluster {shell.write('in.parquet', table)} --eps 1")
    midnight = " 00:00:00.000000Z"
    assert result.column("at") == ["infinity", "-infinity", f"40000-01-02{midnight}", f"1970-01-02{midnight}", None]
    assert result.column("on") == ["infinity", "-infinity", "40000-01-02", "1970-01-02", None]


def test_types_of_duckdb_are_kept_or_named(shell):
    warnings = shell(f"cluster {FIXTURES}/duckdb-types.parquet --eps 1 -o out.parquet").err
    assert re.search("'span'.*INTERVAL", warnings) and re.search("'anything'.*VARIANT", warnings)
    (zoned,) = (column for column in pq.ParquetFile(shell / "out.parquet").schema if column.name == "zoned")
    assert json.loads(zoned.logical_type.to_json())["isAdjustedToUTC"] and "TIMETZ" not in warnings


def test_zoned_and_plain_times_of_day_cannot_both_be_kept(shell):
    for name, zoned in (("a", True), ("b", False)):
        table = pa.table({"x": [1.0], "at": [datetime.time(12)]})
        pq.write_table(table, shell / f"{name}.parquet", write_time_adjusted_to_utc=zoned)
    assert re.search("'at'.*TIMETZ", shell("cluster a.parquet b.parquet --eps 1 -o out.parquet").err)
