"""Several Parquet files become one table."""

import pandas as pd
import pyarrow as pa


def test_inputs_of_compatible_types_and_string_views(shell):
    for name, x, kind in (("a", 1, pa.string()), ("b", 1.5, pa.large_string())):
        codes = pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), [f"{name}{n}" for n in range(100)])
        views = pa.array([name] * 100, pa.string_view())
        shell.write(
            f"in/{name}.parquet", {"x": [x] * 100, "text": pa.array([name] * 100, kind), "code": codes, "view": views}
        )
    result = shell("cluster in --eps 1 --by view --propagate view --only representative")
    assert result.out.splitlines()[1:] == [b"1,a,a0,a,0,core,a", b"1.5,b,b0,b,1,core,b"]


def test_what_pandas_wrote_to_two_files_reads_back(shell):
    frames = []
    for name, start, count in (("a", 100, pd.array([1] * 75, "Int8")), ("b", 500, pd.array([300] * 75, "Int64"))):
        columns = {"x": 1.0, "kind": pd.Categorical([f"{name}{n}" for n in range(75)]), "count": count}
        frames.append(pd.DataFrame(columns, pd.RangeIndex(start, start + 150, 2, name="sid")))
        frames[-1].to_parquet(shell / f"{name}.parquet")
    shell("cluster a.parquet b.parquet -c x --eps 1 -o out.parquet")
    written, expected = pd.read_parquet(shell / "out.parquet"), pd.concat(frames)
    assert written.index.name == "sid" and written["kind"].dtype == "category"
    assert written[["kind", "count"]].to_dict() == expected[["kind", "count"]].to_dict()


def test_types_that_have_nothing_in_common(shell):
    shell.write("a.parquet", {"x": [1.0], "id": [1]})
    shell.write("b.parquet", {"x": [1.0], "id": ["one"]})
    shell.fails("cluster a.parquet b.parquet --eps 1", "", 1, "differ in type", "id")
