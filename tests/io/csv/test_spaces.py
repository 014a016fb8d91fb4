"""Columns separated by runs of spaces."""

import random
import shlex

import numpy as np
import pytest
from command import FIXTURES
from csv_samples import OPTIONS, read
from hypothesis import given
from hypothesis import strategies as st

from dbscan_cli.errors import DataError

ALIGNED = '  name     x   y\r\n  a      1.5\t2  \r\n  "b  c" 1.75  2\r\n  d      9.5   9\r\n'


@pytest.mark.parametrize(
    ("name", "options", "lines_above"),
    [
        ("aligned.xyz", "", 0),
        ("aligned.xyz", "-d ' '", 0),
        ("count-line.pts", "-c 1,2,3", 1),
        ("hash-header-spaces.txt", "", 1),
    ],
)
def test_point_clouds_come_back_with_their_bytes(shell, name, options, lines_above):
    content = (FIXTURES / name).read_bytes()
    records = content.splitlines()[lines_above:]
    expected = [record + b" %d core" % (row // 10) for row, record in enumerate(records)]
    assert shell(f"cluster --eps 0.5 {options}", content).out.splitlines()[-20:] == expected


def test_a_skipped_row_has_as_many_fields_as_the_others(shell):
    content = ALIGNED + "  e      ?     9\r\n"
    lines = shell(f"cluster {OPTIONS} --on-invalid skip", content).out.decode().splitlines()
    assert [shlex.split(line)[3:] for line in lines[1:]] == [
        ["0", "core"],
        ["0", "core"],
        ["-1", "noise"],
        ["NaN", "skipped"],
    ]


def test_a_file_named_csv_gets_commas(shell):
    shell(f"cluster {OPTIONS} -o out.csv", ALIGNED)
    assert (shell / "out.csv").read_text().splitlines()[:3] == [
        "name,x,y,cluster,cluster_role",
        "a,1.5,2,0,core",
        "b  c,1.75,2,0,core",
    ]


@pytest.mark.parametrize(
    ("above", "names"),
    [
        ("", ["column_1", "column_2"]),
        ("2\n", ["column_1", "column_2"]),
        ("x y\n", ["x", "y"]),
        ("#x y\n", ["x", "y"]),
        ("# made by hand, at noon\n#   x   y\n", ["x", "y"]),
        ("// x y\n2\n", ["x", "y"]),
        ("2\n# x y\n", ["x", "y"]),
        ("//X Y\n2\n", ["X", "Y"]),
        ("Scan of the north wall\nx [nm]  y (nm)\n", ["x [nm]", "y (nm)"]),
    ],
)
def test_what_may_stand_above_the_rows(above, names):
    table = read(above + " 1.5  2\n# scan 2\n-3.5  4\n")
    assert (table.names, table.numbers([0, 1]).tolist()) == (names, [[1.5, 2], [-3.5, 4]])


def test_with_the_option_two_spaces_still_enclose_an_empty_cell():
    content = "name note x y\na  1.5 2\nb hi 3.5 4\nc hi 5.5 6\n"
    assert read(content, delimiter=" ").column(1).to_pylist() == [b"", b"hi", b"hi"]
    with pytest.raises(DataError, match=r"line 2.*3 fields where 4.*-d ' '"):
        read(content).numbers([2, 3])


@pytest.mark.parametrize("cell", ["POINT Z (1 2 3)", "SRID=3857;POINT(1 2)", "[0.1 0.2 0.3 0.4]", "[ 1.  2.  3. ]"])
def test_a_vector_or_a_point_is_one_cell(cell):
    assert read(f"v\n{cell}\n{cell}\n").names == ["v"]
    assert read(f",v\n0,{cell}\n1,{cell}\n").names == ["", "v"]
    assert read(f"{cell}\n{cell}\n").rows == 2


@given(st.integers(0, 2**32))
def test_any_runs_of_blanks_split_as_in_a_shell(seed):
    rng = random.Random(seed)
    words, gaps = ["a", "#f00", '""', '"b  c"', '" "', '"d\t"', '"e \n f"'], [" ", "  ", "     ", " \t "]
    records = ["name x y z"]
    for row in range(30):
        fields = [rng.choice(words), f"{row}.5", str(-row), rng.choice(words)]
        gap = rng.choice(gaps if row % 4 == 0 else gaps[:3])
        records.append(rng.choice(["", " ", "   "]) + gap.join(fields) + rng.choice(["", " ", "  "]))
    table = read(rng.choice(["\n", "\r\n"]).join(records), delimiter=" ")
    columns = [[cell.decode() for cell in table.column(column).to_pylist()] for column in range(4)]
    assert np.transpose(columns).tolist() == [shlex.split(record) for record in records[1:]]
