import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dbscan_cli.io import arrow
from dbscan_cli.io.formats.csv.decimals import read_decimals
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.native.runtime import interpreted


def read(lines, order="F", delimiter=",", mark="."):
    piece = Piece.from_records(arrow.from_bytes([line.encode() for line in lines]), "", range(len(lines)))
    values = np.zeros((len(lines) + 1, 2), order=order)
    return values[1:] if read_decimals(piece, delimiter, mark, 3, [2, 0], values, 1) else None


decimals = st.from_regex(r"-?([0-9]{1,7}\.[0-9]{0,8}|\.[0-9]{1,15}|[0-9]{1,15})", fullmatch=True)


@given(
    st.lists(st.tuples(decimals, decimals), min_size=1), st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from("CF")
)
def test_every_bit_is_pythons(rows, end, order):
    expected = np.array([[float(last), float(first)] for first, last in rows]).tobytes()
    assert read([f'{first},é 5",{last}{end}' for first, last in rows], order).tobytes() == expected
    assert (
        read([f"{first};;{last}{end}".replace(".", ",") for first, last in rows], order, ";", ",").tobytes() == expected
    )


@pytest.mark.parametrize(
    "line",
    ["1,a", "1,a,2,", '1,"a,2', "1,a,", "-,a,1", ".,a,1", "1e3,a,1", "1.2.3,a,1", " 1,a,1", "1,a," + "9" * 16, ""],
)
def test_all_else_is_left_to_arrow(line):
    with interpreted():  # which checks every index
        assert read(["1,a,2\n", line + "\n"]) is None


def test_a_large_table_mixes_both_parsers(shell):
    rows = [f"{row}.5,a" for row in range(250_000)]
    rows[200_000:200_003] = ["2000005e-1,a", '"200001.5","a,b"', "200002.50000000000000,a"]
    shell.write("in.csv", "x,name\n" + "\n".join(rows))
    assert shell.report("cluster in.csv --eps 1 -m 3")["core"] == 249_998
    shell.fails("cluster --eps 1", "x,name\n" + "\n".join([*rows, "1-,a", "1,a"]), 1, "line 250002")
