"""Records come back byte for byte, wherever the blocks happen to end."""

import csv
import io
import random

import numpy as np
import pyarrow as pa
import pytest
from csv_samples import read
from hypothesis import example, given
from hypothesis import strategies as st

from dbscan_cli.io.formats.csv import load
from dbscan_cli.io.formats.csv.split import split_records
from dbscan_cli.io.formats.csv.write import appended_records

TEXTS = [
    "\ufeff",
    '\ufeff"',
    "",
    "a",
    " b ",
    "é",
    '""',
    '"x\ny"',
    '"x\r\ny"',
    '"\r"',
    '"a""b"',
    '5" nail',
    '"a"b"c',
    '",;"',
    'x""',
    '"""\n"""',
]


def ends_by_python(text):
    lines = io.StringIO(text + "~", newline="").readlines()
    reader = csv.reader(lines)
    return [len("".join(lines[: reader.line_num])) for _ in reader][:-1]


@given(st.text('"""",,\n\n\ra ', max_size=40))
@example('"a"b"\n"\n')
@example('a"\n"\n""\n"\n')
@example('""""\r\n,"\r"\r')
def test_the_splitter_agrees_with_pythons_csv(text):
    assert split_records(np.frombuffer(text.encode(), np.uint8), b",").ends.tolist() == ends_by_python(text)


def generated(seed, rows):
    """The file, and what must come back with each row's number appended."""
    rng = random.Random(seed)
    delimiter, ends = rng.choice(",;\t|"), rng.choice([["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"]])
    header = delimiter.join(["before", "x", "after"])
    given_text, expected = [header + ends[0]], [f"{header}{delimiter}n{ends[0]}"]
    for row in range(rows):
        record, end = (
            delimiter.join([rng.choice(TEXTS), rng.choice(["{}", '"{}"', " {} "]).format(row), rng.choice(TEXTS)]),
            rng.choice(ends),
        )
        given_text.append(record + end + rng.choice([""] * 9 + [end, delimiter * 2 + end]))
        expected.append(f"{record}{delimiter}{row}{end}")
    return "".join(given_text).encode(), "".join(expected).encode(), delimiter


@given(st.integers(0, 2**32), st.integers(64, 200))
def test_round_trip_across_block_edges(seed, block_size):
    content, expected, delimiter = generated(seed, 60)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(load, "BLOCK_SIZE", block_size)
        patch.setattr(load, "PIECE_SIZE", 50)
        table = read(content, delimiter=delimiter, header=True)
    numbers = table.numbers([1])[:, 0].astype(int)
    assert b"".join(map(bytes, appended_records(table, pa.table({"n": numbers}), None))) == expected
    by_python = [row[2] for row in csv.reader(io.StringIO(expected.decode(), newline=""), delimiter=delimiter)]
    assert [cell.decode() for cell in table.column(2).to_pylist()] == by_python[1:]


@pytest.mark.parametrize("shift", [0, 1])
def test_a_large_file_of_quoted_line_breaks(shell, shift):
    record = b'"' + b"\r\n" * 500 + b'",1,2'
    content = b"t" * (1 + shift) + b",x,y\r\n" + (record + b"\r\n") * 9000
    assert len(content) > load.BLOCK_SIZE
    assert shell("cluster --eps 1", content).out.partition(b"\n")[2] == (record + b",0,core\r\n") * 9000
    shell("cluster --eps 1 -o out.parquet", content)
    assert set(shell.parquet("out.parquet")[0].to_pylist()) == {"\r\n" * 500}
