"""Nothing is lost on the way out, and files appear whole or not at all."""

import datetime
import decimal
import json
import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ALL_CORE = "--eps 100 -m 1"


def test_csv_keeps_its_bytes_and_dialect(shell):
    content = b'\xef\xbb\xbfTitle\r\nzip;x;y;land\r\n00731;1,50;"2";NA\n\r\n"0";1,0;2; \xe9 '
    result = shell(f"cluster {ALL_CORE} --add distance", content)
    assert result.out == (
        b"\xef\xbb\xbfzip;x;y;land;cluster;cluster_role;cluster_distance\r\n"
        b'00731;1,50;"2";NA;0;core;0,25\n"0";1,0;2; \xe9 ;0;core;0,25\r\n'
    )
    assert "2 title or empty lines" in " ".join(result.err.split())


def test_other_dialects_and_encodings(shell):
    assert shell(f"cluster {ALL_CORE}", "1.5,2\n").out == b"1.5,2,0,core\n"
    assert (
        shell(f"cluster {ALL_CORE} --format tsv", 'x,t\n1,"a,\tb"\n').out
        == b'x\tt\tcluster\tcluster_role\n1\t"a,\tb"\t0\tcore\n'
    )
    result = shell(f"cluster {ALL_CORE} --encoding utf-16", "x,t\n1,é\n".encode("utf-16"))
    assert result.out.decode("utf-16") == "x,t,cluster,cluster_role\n1,é,0,core\n"


def test_csv_to_parquet_makes_numbers_only_where_nothing_is_lost(shell):
    columns = {
        "x": (["1.50", "2"], [1.5, 2.0]),
        "count": (["7", ""], [7, None]),
        "price": (["1.10", "2.00"], [1.1, 2.0]),
        "precise": (["0.30000000000000004", "1e-07"], [0.30000000000000004, 1e-07]),
        "zip": (["00731", "10115"], None),
        "phone": (["+49", "1"], None),
        "land": (["NA", "1"], None),
        "version": (["1.10", "1.2"], None),
        "gene": (["2310009E13", "1"], None),
        "long": (["12345678901234567890123", "1"], None),
        "digits": (["0.1234567890123456789", "1"], None),
    }
    rows = [columns, *zip(*(texts for texts, _ in columns.values()), strict=True)]
    shell(f"cluster -c x {ALL_CORE} -o out.parquet", "".join(",".join(row) + "\n" for row in rows))
    written = shell.parquet("out.parquet").to_pydict()
    assert written == {name: values or texts for name, (texts, values) in columns.items()} | {
        "cluster": [0, 0],
        "cluster_role": ["core"] * 2,
    }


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


def test_a_partitioned_folder(shell):
    shell.write("data/year=2024/zip=10115/b.parquet", {"x": [3.0], "y": [0.0]})
    shell.write("data/year=2023/zip=007/a.parquet", {"x": [1.0], "y": [0.0]})
    shell.write("data/_SUCCESS", "")
    shell("cluster data --eps 5 -m 1 --by year -o out.parquet")
    written = shell.parquet("out.parquet").to_pydict()
    assert [written[name] for name in ("x", "year", "zip", "cluster")] == [
        [1, 3],
        [2023, 2024],
        ["007", "10115"],
        [0, 1],
    ]


def test_a_cut_off_parquet_file(shell):
    whole = (shell / shell.write("in.parquet", varied_table())).read_bytes()
    shell.fails("cluster --eps 1", whole[:-20], 1, "cut off")


@pytest.mark.parametrize("suffix", ["gz", "bz2", "zst"])
def test_compressed_output(shell, suffix):
    content = "x\n" + "1.25\n" * 400_000
    shell(f"cluster {ALL_CORE} -o out.csv.{suffix}", content)
    assert (
        pa.input_stream(str(shell / f"out.csv.{suffix}")).read()
        == b"x,cluster,cluster_role\n" + b"1.25,0,core\n" * 400_000
    )


def test_writing_in_place_through_a_link_keeps_permissions(shell):
    (shell / shell.write("in.csv", "x\n1\n")).chmod(0o640)
    (shell / "link.csv").symlink_to("in.csv")
    shell(f"cluster in.csv {ALL_CORE} -o link.csv --report new.json", umask=0o022)
    assert (shell / "in.csv").read_text() == "x,cluster,cluster_role\n1,0,core\n" and (shell / "link.csv").is_symlink()
    assert [(shell / name).stat().st_mode & 0o777 for name in ("in.csv", "new.json")] == [0o640, 0o644]


@pytest.mark.parametrize(
    "line",
    [
        "cluster in.csv --only noise -o in.csv",
        "cluster in.csv in.csv -o in.csv",
        "cluster in.csv -o o.csv --report ./in.csv",
        "compare in.csv -o in.csv",
    ],
)
def test_an_input_is_never_lost(shell, line):
    shell.write("in.csv", "x\n1\n")
    shell.fails(f"{line} --eps 1", "", 2, "overwrite the input")
    assert (shell / "in.csv").read_text() == "x\n1\n"


def test_a_failure_leaves_the_old_output(shell):
    shell.write("out.csv", "old")
    shell.fails("cluster --eps 1 -o out.csv --report r.json", "x\n1\nbad\n", 1, "'bad'")
    assert (shell / "out.csv").read_text() == "old"


def test_an_unwritable_output_is_reported_before_reading(shell):
    shell.fails("cluster -o nowhere/out.csv", "", 1, "Cannot write nowhere/out.csv")
    shell.fails("cluster --report -", "", 2, "-o FILE")


def test_named_pipes(shell):
    os.mkfifo(shell / "in"), os.mkfifo(shell / "out")
    result = shell.bash(
        f"printf 'x\\n1\\n' > in & dbscan cluster in {ALL_CORE} -o out --format parquet & cat out; wait"
    )
    assert pq.read_table(pa.BufferReader(result.out))["cluster"].to_pylist() == [0]


def test_titles_are_not_lost_in_place(shell):
    shell.write("in.csv", "# licence\nx,y\n1,2\n")
    shell.fails("cluster in.csv --eps 1 -o in.csv", "", 2, "above its header")


def test_an_open_descriptor_is_appended_to(shell):
    result = shell.bash(
        f"echo old > log; printf 'x\\n1' | dbscan cluster {ALL_CORE} -o /dev/fd/3 3>>log 2>/dev/null; cat log"
    )
    assert result.out == b"old\nx,cluster,cluster_role\n1,0,core\n"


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


def test_inputs_of_compatible_types_and_string_views(shell):
    for name, x, kind in (("a", 1, pa.string()), ("b", 1.5, pa.large_string())):
        codes = pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), [f"{name}{n}" for n in range(100)])
        views = pa.array([name] * 100, pa.string_view())
        shell.write(
            f"in/{name}.parquet", {"x": [x] * 100, "text": pa.array([name] * 100, kind), "code": codes, "view": views}
        )
    result = shell("cluster in --eps 1 --by view --propagate view --only representative")
    assert result.out.splitlines()[1:] == [b"1,a,a0,a,0,core,a", b"1.5,b,b0,b,1,core,b"]
