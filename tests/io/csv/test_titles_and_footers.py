"""The lines above and below a table."""

import pytest
from command import FIXTURES
from csv_samples import CLEAN, read

from dbscan_cli.errors import DataError

TWO_CLUSTERS = [0] * 10 + [1] * 10


def test_a_count_line_under_the_header(shell):
    out = shell(f"cluster {FIXTURES}/slash-header-count.txt -c 1,2,3 --eps 0.5").out.decode().splitlines()
    assert [int(line.split(";")[6]) for line in out[1:]] == TWO_CLUSTERS


@pytest.mark.parametrize(
    ("content", "words"), [("x,y\n7\n1.5,2\n2.5,2\n", "line 2.*2 rows"), ("3\n1.5 2\n2.5 2\n", "--skip-rows 1")]
)
def test_a_count_line_must_count_the_rows(content, words):
    with pytest.raises(DataError, match=words):
        read(content)


def test_a_preamble_is_named_with_its_length(shell):
    command = f"cluster {FIXTURES}/wide-preamble.plt --lat 1 --lon 2 --eps 50m"
    shell.fails(command, "", 1, "preamble", "--skip-rows 6")
    assert shell.report(f"{command} --skip-rows 6")["clusters"] == 2


def test_a_preamble_of_words_above_spaced_columns():
    content = "ply\nformat ascii 1.0\nelement vertex 9\nend_header\n" + "1.5 2 3\n" * 9
    with pytest.raises(DataError, match="preamble, pass --skip-rows 4"):
        read(content)
    assert read(content, skip_rows=4).rows == 9


def test_a_header_in_one_pair_of_quotes_is_refused(shell):
    shell.fails(f"cluster {FIXTURES}/quoted-header.csv --eps 0.5", "", 1, "line 1", "header")


def test_a_title_that_may_be_the_header_is_pointed_out(shell):
    content = "# id x y\n1,1.5,2\n2,1.75,2\n"
    assert "'# id x y' is read as a title" in " ".join(shell("cluster -c 2,3 --eps 1", content).err.split())
    assert not read(content, header=False).warnings
    assert "line 1" in read("# x y\n# east north\n1.5 2\n2.5 2\n").warnings[0]
    assert not read("Survey\n" + CLEAN).warnings


def test_a_footer_is_named_or_skipped(shell):
    command = f"cluster {FIXTURES}/footer.txt --eps 0.5"
    shell.fails(command, "", 1, "line 23", "footer", "--on-invalid skip")
    result = shell(f"{command} --on-invalid skip --format csv")
    assert result.labels == [*TWO_CLUSTERS, None, None]
    assert result.column("n")[20:] == ["Pixel size : 0.1", "Width : 512"]


@pytest.mark.parametrize(
    ("content", "footer"),
    [
        (CLEAN, "Source: us, them, others, and more"),
        (CLEAN + "\n", "Count,3"),
        (CLEAN.replace(",", " "), 'Pixel size : 0.1 "nm"'),
        (CLEAN.replace(",", " "), "END"),
    ],
)
def test_a_skipped_footer_keeps_its_text_in_the_first_cell(content, footer):
    with pytest.raises(DataError, match="footer"):
        read(content + footer)
    assert read(content + footer, skip_invalid=True).column(0).to_pylist() == [b"a", b"b", b"c", footer.encode()]


@pytest.mark.parametrize("last", ["d,1", "\n7", "d,e,1,2"])
def test_a_broken_last_row_is_no_footer(last):
    with pytest.raises(DataError, match="where 3 are expected"):
        read(CLEAN + "d,1,2\n" + last, skip_invalid=True).numbers([1, 2])
