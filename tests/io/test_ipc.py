"""Arrow files and streams."""

import io

import polars as pl
import pyarrow as pa
import pytest
from command import FIXTURES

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


def stream_of(*columns):
    batches = [pa.record_batch({"x": [1.0] * len(column), "kind": column}) for column in columns]
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, batches[0].schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return sink.getvalue()


def test_concatenated_streams_are_read_to_the_end(shell):
    content = stream_of(["a"]) + stream_of(["b", "c"])
    assert shell(f"cluster {PAIRS}", content).column("kind") == ["a", "b", "c"]
    assert shell(f"cluster {shell.write('in.arrows', content)} {PAIRS}").labels == [0, 0, 0]
    shell.fails(f"cluster {PAIRS}", content + stream_of([1]), 1, "differ in type")
    shell.fails(f"cluster {PAIRS}", content + b"more", 1, "damaged")


def test_concatenated_files_are_refused(shell):
    shell.fails(f"cluster {PAIRS}", FRAME.write_ipc(None).getvalue() * 2, 1, "several Arrow files")


@pytest.mark.parametrize("extra", [[], [None]])
@pytest.mark.parametrize("name", ["out.arrow", "out.parquet"])
def test_dictionaries_may_be_replaced_in_a_stream(shell, name, extra):
    first, second = ([f"{letter}{n}" for n in range(100)] + extra for letter in "ab")
    codes = pa.array(range(len(first)), pa.int8())
    content = stream_of(*(pa.DictionaryArray.from_arrays(codes, values) for values in (first, second)))
    shell(f"cluster {PAIRS} -o {name}", content)
    written = pl.read_ipc(shell / name) if name == "out.arrow" else pl.read_parquet(shell / name)
    assert written["kind"].to_list() == first + second


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "arrow", "geojson", "gpkg", "fgb", "shp"])
def test_a_polars_categorical_goes_to_every_format(shell, suffix):
    shell(f"cluster {FIXTURES}/polars-categorical.arrow -e 1 -m 1 -o out.{suffix}")
    assert shell(f"cluster out.{suffix} -c x -e 1 --label-column again --format csv").column("c") == ["a", "b"]
