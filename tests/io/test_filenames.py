"""The column `filename`."""

import json

import pytest

PAIRS = "-e 1 -m 2"


@pytest.fixture(params=["csv", "jsonl", "parquet"])
def files(shell, request):
    for name, values in {"a": [0, 0, 9], "b": [0, 0]}.items():
        text = [json.dumps({"x": x}) for x in values] if request.param == "jsonl" else ["x", *map(str, values)]
        shell.write(name, {"x": values} if request.param == "parquet" else "\n".join(text) + "\n")
    return "a b"


def test_options_name_it_and_only_add_writes_it(shell, files):
    result = shell(f"cluster {files} {PAIRS} --by filename --format csv")
    assert result.labels == [0, 0, -1, 1, 1] and list(result.rows[0]) == ["x", "cluster", "cluster_role"]
    result = shell(f"cluster {files} {PAIRS} --where filename=a --add filename --format csv")
    assert result.column("filename") == list("aaabb") and result.column("cluster", int) == [0, 0, -1, None, None]


@pytest.mark.parametrize("files", ["csv"], indirect=True)
def test_every_command_takes_it(shell, files):
    shell(f"cluster {files} {PAIRS} --by filename --save-model m --plot p.html --show filename")
    assert shell("predict m b --add filename").labels == [1, 1]
    assert shell(f"kdist {files} -k 2 --by filename -o -").column("kdist", float)[:3] == [9, 9, 9]
    assert shell.report(f"compare {files} -e 1,2 -m 2 --by filename")["by"] == ["filename"]
    shell(f"cluster {files} {PAIRS} --aggregate filename:distinct --cluster-table t.parquet")
    assert shell.parquet("t.parquet")["filename_distinct"].to_pylist() == [2]


def test_a_column_of_that_name_wins(shell):
    table = "x,filename\n0,a\n0,b\n"
    assert shell(f"cluster {PAIRS} --by filename", table).labels == [-1, -1]
    shell.fails(f"cluster {PAIRS} --add filename", table, 2, "already has a column filename")
