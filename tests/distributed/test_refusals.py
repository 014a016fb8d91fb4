"""What --scheduler refuses."""

import pytest


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("in.parquet -o out", 2, ["--eps"]),
        ("in.parquet --eps 1", 2, ["-o FOLDER"]),
        ("in.parquet --eps 1 -o out --metric cosine", 2, ["cosine"]),
        ("in.parquet --eps 1 -o out --add size", 2, ["--add"]),
        ("sample_data/moons.csv --eps 1 -o out", 2, ["only Parquet"]),
        ("in.parquet --eps 1 -o out --time t --time-eps 1d", 1, ["--time-format"]),
        ("in.parquet --eps 1 -o mine", 2, ["no earlier run wrote"]),
        ("in.parquet --eps 1 -o .", 2, ["overlaps the input"]),
        ("in.parquet --eps 1 -o out --scheduler tcp://127.0.0.1:1", 1, ["No Dask scheduler"]),
    ],
)
def test_refusals(shell, options, code, words):
    shell.write("in.parquet", {"x": [1.0], "t": ["13/01/2024"]})
    shell.write("mine/notes.txt", "keep")
    shell.fails(f"cluster --scheduler local {options}", "", code, *words)


def test_a_missing_extra(shell):
    shell.write("in.parquet", {"x": [1.0]})
    script = "import sys; sys.modules['dask'] = None; from dbscan_cli.__main__ import main; main()"
    assert (
        "[dask]" in shell.bash(f'python -c "{script}" cluster in.parquet --eps 1 --scheduler local -o out', code=1).err
    )
