"""What --scheduler refuses."""

from dataclasses import fields, is_dataclass
from inspect import signature

import pytest

from dbscan_cli.cli.cluster import cluster
from dbscan_cli.distributed.command import SUPPORTED_OPTIONS, refuse_unsupported_options
from dbscan_cli.errors import UsageError
from dbscan_cli.options.flags import OUTPUT, OptionGroup, flag, flag_of

GROUPS = [entry.annotation for entry in signature(cluster).parameters.values() if is_dataclass(entry.annotation)]
OPTIONS = {option.name: (group, option) for group in GROUPS for option in fields(group)}


def test_the_supported_options_exist():
    assert SUPPORTED_OPTIONS.issubset(OPTIONS)


@pytest.mark.parametrize("name", sorted(OPTIONS.keys() - SUPPORTED_OPTIONS))
def test_every_other_option_is_refused_by_name(name, monkeypatch):
    kind, option = OPTIONS[name]
    groups = {other: other() for other in GROUPS}
    monkeypatch.setattr(kind, "__post_init__", lambda _: None)  # so that any value will do
    groups[kind] = kind(**{name: "given"})
    with pytest.raises(UsageError, match=f"^{flag_of(option).names[0]} does not work with --scheduler"):
        refuse_unsupported_options(groups.values())


def test_a_new_option_is_refused():
    class NewOptions(OptionGroup):
        new: int | None = flag(OUTPUT, "--new", help="")

    refuse_unsupported_options([NewOptions()])
    with pytest.raises(UsageError, match="--new"):
        refuse_unsupported_options([NewOptions(new=0)])


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("in.parquet -o out", 2, ["--eps"]),
        ("in.parquet --eps 1", 2, ["-o FOLDER"]),
        ("in.parquet --eps 1 -o out --metric cosine", 2, ["cosine"]),
        ("in.parquet --eps 1 -o out --add size", 2, ["--add"]),
        ("in.parquet --eps 1 -o out --decimal ,", 2, ["--decimal"]),
        ("in.parquet --eps 1 -o out --save-model m", 2, ["--save-model"]),
        ("in.parquet --eps 1 -o out --scale robust", 2, ["--scale robust"]),
        ("in.parquet -o out --method kmeans --n-clusters 2", 2, ["--method kmeans"]),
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
