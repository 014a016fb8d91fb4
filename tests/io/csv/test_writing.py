"""Text is written back with nothing lost, and never under the name of another format."""

import random

import numpy as np
import pyarrow as pa
import pytest
from csv_samples import CLEAN, OPTIONS, read
from hypothesis import given
from hypothesis import strategies as st

from dbscan_cli.errors import UsageError
from dbscan_cli.io.files.outputs import Output
from dbscan_cli.io.formats.csv import load
from dbscan_cli.io.formats.csv.write import appended_records
from dbscan_cli.io.targets import target_for

UNTIDY = "Survey\n# by hand\nx,y{}\n3\n\n1.5,2{}\n,\n# second pass\n1.75,2{}\n9.5,9{}\n\n"


def test_in_place_every_line_stays_and_the_file_reads_the_same(shell):
    shell.write("in.csv", UNTIDY.format(*[""] * 4))
    shell(f"cluster in.csv {OPTIONS} -o in.csv")
    assert (shell / "in.csv").read_text() == UNTIDY.format(",cluster,cluster_role", ",0,core", ",0,core", ",-1,noise")
    assert shell(f"cluster in.csv {OPTIONS} --label-column again").column("again", int) == [0, 0, -1]


@pytest.mark.parametrize("other", ["tsv", "parquet"])
def test_in_place_another_format_may_not_drop_lines(shell, other):
    content = CLEAN + ",,\n"
    shell.fails(f"cluster {shell.write('in', content)} {OPTIONS} -o in --format {other}", "", 2, "would lose 1")
    assert (shell / "in").read_text() == content


@given(st.integers(0, 2**32), st.integers(64, 200))
def test_skipped_lines_return_to_their_places_across_block_edges(seed, block_size):
    rng = random.Random(seed)
    end = rng.choice(["\n", "\r\n", "\r"])
    given_lines, expected = ["x,y"], ["x,y,n"]
    for row in range(60):
        skipped = rng.choices(["", " ", ",", "# note"], k=rng.choice([0, 0, 1, 40 if row > 20 else 2]))
        given_lines += [f"{row}.5,1", *skipped]
        expected += [f"{row}.5,1,{row}", *skipped]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(load, "BLOCK_SIZE", block_size)
        table = read(end.join(given_lines) + end)
    parts = appended_records(table, pa.table({"n": np.arange(60)}), None, every_line=True)
    assert b"".join(map(bytes, parts)).decode() == end.join(expected) + end


@pytest.mark.parametrize(
    ("header", "added"), [('"n ""a""","x","y"', '"cluster","cluster_role"'), ('"n",x,y', "cluster,cluster_role")]
)
def test_added_names_are_quoted_if_all_the_others_are(shell, header, added):
    out = shell(f"cluster {OPTIONS}", CLEAN.replace("name,x,y", header)).out
    assert out.decode().splitlines()[0] == f"{header},{added}"


def test_the_name_of_another_format_is_refused(shell):
    shell.fails(f"cluster {OPTIONS} -o out.kml", CLEAN, 2, "cannot write .kml")
    for name in ["a.gpx", "a.DBF", "a.npy", "a.html", "a.json.gz", "a.ply", "a.h5"]:
        with pytest.raises(UsageError, match="cannot write"):
            target_for(Output("-o", name))
    for name in ["a", "a.txt", "a.xyz", "a.pts", "a.dat", "a.txt.gz"]:
        assert target_for(Output("-o", name)).format is None
