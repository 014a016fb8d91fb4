"""A line with the table's number of fields is a row, whatever it starts with."""

import csv
import io
import random

import pytest
from command import FIXTURES
from csv_samples import OPTIONS, read

STARTS = ["", "#", "# ", "## ", "//", "// ", " ", '"', "sep=", "Total ", "#1 ", "-", "é"]
TEXTS = ["", "a", "two words", "a, b", "a;b", "a\tb", "a|b", 'say "hi"', "one\ntwo", "one\r\n# two", "7 up", "#N/A"]


def test_markdown_titles_next_to_embeddings(shell):
    result = shell(f"cluster {FIXTURES}/hash-title.csv --metric cosine -e 0.01 -m 2")
    assert (result.column("title"), result.labels) == (["Intro", "# Install", "Usage", "// Notes"], [0, 1, 0, 1])


@pytest.mark.parametrize("option", ["", "--no-header"])
def test_first_rows_that_start_with_a_hash(shell, option):
    lines = shell(f"cluster {FIXTURES}/hash-first-rows.csv {option} -e 1 -m 2").out.decode().splitlines()
    assert [line.split(",")[3] for line in lines] == ["0", "0", "0", "-1"]


def test_a_bad_row_that_starts_with_a_hash_is_an_error_and_not_a_comment(shell):
    shell.fails(f"cluster {OPTIONS}", "name,x,y\na,1.5,2\n# b,oops,oops\nc,2.5,2\n", 1, "line 3", "'oops'")


@pytest.mark.parametrize(
    ("first", "name"),
    [("# of visits", "# of visits"), ("# x", "x"), ("#x", "x"), ("//X", "X"), ("# t (s)", "t (s)"), ("#", "#")],
)
def test_a_comment_mark_is_dropped_only_before_a_single_word(first, name):
    assert read(f"{first},b\n1.5,2\n2.5,2\n").names == [name, "b"]


@pytest.mark.parametrize(
    ("first", "asked"), [("# of visits", "# of visits"), ("# visits", "# visits"), ("# leaf size", "leaf size")]
)
def test_an_option_may_name_the_first_column_with_or_without_its_mark(shell, first, asked):
    assert shell.report(f"cluster -e 1 -c '{asked},b'", f"{first},b\n1.5,2\n2.5,2\n")["columns"] == [asked, "b"]


def test_comments_with_values_above_a_header_and_a_repeated_comment_header():
    assert read("# version,2\n# gain,1.5\na,b\n1.5,2\n2.5,2\n").rows == 2
    assert read("# made,today\n# a,b\n1.5,2\n2.5,2\n").names == ["a", "b"]
    assert read("# a,b\n1.5,2\n# a,b\n2.5,2\n").rows == 2


@pytest.mark.parametrize("seed", range(24))
def test_every_row_that_a_csv_writer_emits_comes_back(shell, seed):
    rng = random.Random(seed)
    has_header, has_vectors, delimiter = seed % 2, seed % 3 == 0, rng.choice(",,;\t|")
    rows = []
    for _ in range(rng.choice([3, 10, 80])):
        point = [f"{rng.uniform(1, 9):.2f}" for _ in range(2)]
        before, after = (rng.choice(STARTS) + rng.choice(TEXTS) for _ in range(2))
        rows.append([before, *([f"[{', '.join(point)}]"] if has_vectors else point), after])
    if has_header:
        rows.insert(0, [rng.choice(["name", "# of visits", "#id"]), *(["v"] if has_vectors else ["x", "y"]), "note"])
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=rng.choice([csv.QUOTE_MINIMAL] * 3 + [csv.QUOTE_ALL])).writerows(rows)
    output = shell(f"cluster -e 1 -c {'2' if has_vectors else '2,3'}", text.getvalue()).out.decode()
    assert [row[:-2] for row in csv.reader(io.StringIO(output, newline=""), delimiter=delimiter)] == rows


def test_a_scanner_file_has_its_coordinates_in_the_first_three_columns(shell):
    content = (FIXTURES / "scanner-colours.pts").read_text()
    shell.write("scan.xyz", content.partition("\n")[2])
    for source, stdin in [(FIXTURES / "scanner-colours.pts", ""), ("scan.xyz", ""), ("", content)]:
        report = shell.report(f"cluster {source} -e 0.5 -m 3", stdin)
        assert report["columns"] == ["column_1", "column_2", "column_3"]
        assert [cluster["size"] for cluster in report["largest"]] == [8, 8]
