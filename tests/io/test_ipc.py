"""Arrow files and streams."""

import io

import polars as pl
import pyarrow as pa

PAIRS = "--eps 1 -m 2"
FRAME = pl.DataFrame({"x": [1.0, 1.5, 9.0], "name": ["a", None, "c" * 20], "tags": [[1], [], None]}).with_columns(
    kind=pl.Series(["u", "v", "u"], dtype=pl.Categorical)
)


def test_a_file_keeps_its_types(shell):
    FRAME.write_ipc(shell / "in.arrow", compression="zstd")
    shell(f"cluster in.arrow -c x {PAIRS} -o out.feather")
    written = pl.read_ipc(shell / "out.feather")
    assert written.drop("cluster", "cluster_role").equals(FRAME) and written["cluster"].to_list() == [0, 0, -1]
    assert written.schema["kind"] == pl.Categorical


def test_a_stream_through_pipes(shell):
    content = FRAME.write_ipc_stream(None).getvalue()
    written = pl.read_ipc_stream(io.BytesIO(shell(f"cluster -c x {PAIRS} --format arrow --only noise", content).out))
    assert written.drop("cluster", "cluster_role").equals(FRAME[2:])
    shell.fails(f"cluster -c x {PAIRS}", content[:-40], 1, "cut off")


def test_from_parquet_with_its_metadata_and_none_of_ours(shell):
    for name in "ab":
        table = pa.table({"x": [1.0], "kind": pa.array([name]).dictionary_encode()})
        shell.write(f"{name}.parquet", table.replace_schema_metadata({"source": "test"}))
    shell(f"cluster a.parquet b.parquet {PAIRS} -o out.arrow")
    written = pa.ipc.open_file(shell / "out.arrow").read_all()
    assert written.schema.metadata == {b"source": b"test"} and written["kind"].to_pylist() == ["a", "b"]
    shell.fails(f"cluster a.parquet out.arrow {PAIRS}", "", 1, "a.parquet is Parquet and out.arrow is Arrow")


def test_types_that_only_arrow_has(shell):
    runs = pa.RunEndEncodedArray.from_arrays([2], ["a"])
    table = pa.table({"x": [1.0, 2.0], "run": runs, "span": pa.array([(1, 2, 3)] * 2, pa.month_day_nano_interval())})
    with pa.ipc.new_file(shell / "in.arrow", table.schema) as writer:
        writer.write_table(table)
    first = shell(f"cluster in.arrow {PAIRS}").rows[0]
    assert (first["run"], first["span"]) == ("a", "[1,2,3]")
    shell.fails(f"cluster in.arrow {PAIRS} -o out.parquet", "", 1, "Write .arrow")
