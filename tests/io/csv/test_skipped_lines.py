"""Empty rows and comments among the rows."""

import numpy as np
import pytest
from command import FIXTURES
from csv_samples import CLEAN, OPTIONS, read

from dbscan_cli.errors import DataError


@pytest.mark.parametrize(
    "content", ["x,y\n" + "1.5,2\n" * 5 + ",\n" * 95, "x\n" + "1.5\n" * 5 + "\n" * 95], ids=["commas", "one column"]
)
def test_a_dead_feed_fails_the_noise_limit(shell, content):
    result = shell("cluster --eps 1 --on-invalid skip --max-noise 10%", content, code=3)
    assert result.column("cluster_role") == ["core"] * 5 + ["skipped"] * 95


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('x,y\n,\n1.5,2\n\n  \n"",""\n,,,,\n', [None, 1.5, None, None]),
        ("x\ty\tz\n1.5\t2\t3\n\t\n\n", [1.5, None]),
        (",\n,\n1.5,2\n2.5,2\n", [None, None, 1.5, 2.5]),
        ('x\r\n\r\n1.5\r\n""\r\n \r\n\r\n', [None, 1.5, None, None, None]),
        ("x y\n1.5 2\n   \n\n2.5 2\n", [1.5, 2.5]),
    ],
)
def test_empty_rows_are_kept_only_to_be_skipped(content, expected):
    kept = read(content, skip_invalid=True).numbers([0])[:, 0]
    assert [None if np.isnan(value) else value for value in kept] == expected
    assert read(content).numbers([0])[:, 0].tolist() == [value for value in expected if value]


def test_a_comment_between_rows(shell):
    assert shell(f"cluster {FIXTURES}/comment-inside.csv --eps 0.5").labels == [0] * 10 + [1] * 10


@pytest.mark.parametrize("line", ["#", "#note", "## 2", "# pass 2", "# north, east, up", "// note"])
def test_comments_are_left_out_and_counted(line):
    table = read(f"{CLEAN}{line}\nd,4,4\n{line}\n")
    assert (table.numbers([2])[:, 0].tolist(), table.lines_left_out) == ([2, 2, 9, 4], 2)


@pytest.mark.parametrize("line", ["#f00,1,2", "#f00,,", "# 12 High St,1,2", "#N/A,#N/A,#N/A", "//host/a,1,2"])
def test_rows_that_start_like_comments_stay_rows(line):
    assert read(f"{CLEAN}{line}\nd,4,4\n").cells(3) == line.split(",")


def test_colours_start_rows_between_spaces_too():
    assert read("#f00 1.5 2\n#0f0 2.5 2\n#note\n#red 3.5 2\n").numbers([1])[:, 0].tolist() == [1.5, 2.5, 3.5]


def test_a_quote_in_a_comment_never_hides_rows():
    with pytest.raises(DataError, match="line 5"):
        read(CLEAN + '# a,"b\nd,1,2\n# c"\ne,1,2\n').numbers([1, 2])


def test_a_cut_off_row_that_starts_with_a_colour_is_an_error(shell):
    shell.fails(f"cluster {OPTIONS}", CLEAN + "#f00,1\nd,1,2\n", 1, "line 5", "2 fields where 3")
