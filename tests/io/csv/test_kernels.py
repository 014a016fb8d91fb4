"""The kernels give what Python gives, or leave the work to Arrow."""

import random
from contextlib import nullcontext

import numpy as np
import pytest

from dbscan_cli.io import arrow
from dbscan_cli.io.formats.csv.dialect import Dialect
from dbscan_cli.io.formats.csv.kernels import parse_plain_numbers, with_labels
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.native.runtime import interpreted

both_ways = pytest.mark.parametrize("mode", [nullcontext, interpreted])


def parsed(*records, width=1, dialect=None):
    """Returns the numbers in the last field, or None if the kernel declines."""
    lines = arrow.from_bytes([f"{record}\n".encode() for record in records])
    piece, values = Piece.from_records(lines, "", range(len(records))), np.empty((len(records), 1))
    return values[:, 0] if parse_plain_numbers(piece, dialect or Dialect(), width, [width - 1], values, 0) else None


def test_numbers_are_rounded_correctly():
    rng, cells = random.Random(0), []
    for _ in range(20_000):
        value = rng.uniform(1, 10) * 10 ** rng.randint(-5, 9) * rng.choice([-1, 1])
        cells += [repr(value), f"{value:.17e}", f"{value:.{rng.randint(0, 8)}f}"]
    assert parsed(*cells).tolist() == list(map(float, cells))


@both_ways
def test_a_cell_is_read_as_python_reads_it_or_declined(mode):
    rng = random.Random(0)
    cells = ["".join(rng.choices('0123456789.-+e" é', [3] * 14 + [1] * 3, k=rng.randint(1, 6))) for _ in range(1500)]
    cells += [f"{2**53 + step}{tail}" for step in range(4) for tail in ("", ".0", ".01", "0" * 9)]
    with mode():
        read = {cell: found[0] for cell in cells if (found := parsed(cell)) is not None}
        assert np.isnan(parsed("")[0]) and np.signbit(parsed("-0.0")[0])
    assert len(read) > 300 and read == {cell: float(cell) for cell in read}


@both_ways
def test_other_fields_are_passed_over(mode):
    with mode():
        assert parsed('"a,""\n",1', 'é"b,2\r', '"a"b",3', ",4", width=2).tolist() == [1, 2, 3, 4]
        assert parsed("a;1,5", width=2, dialect=Dialect(";", decimal=",")).tolist() == [1.5]
        assert all(parsed(record, width=2) is None for record in ("1", "1,2,3", '"1,2', '"a"', "1,2,"))


@both_ways
def test_labels_are_appended(mode):
    records = [b"x" * length for length in (0, 31, 32, 33, 70, 5)]
    labels, roles = np.array([-2, -1, 0, 9, 10, 2**31 - 1], np.int32), np.arange(6, dtype=np.int8) % 2
    data, cuts = np.frombuffer(b"".join(records), np.uint8), np.cumsum([0, *map(len, records)])
    with mode():
        written = bytes(with_labels(data, cuts, ";", labels, roles, ["core", "noise"]))
    fields = [b";;core", b";-1;noise", b";0;core", b";9;noise", b";10;core", b";2147483647;noise"]
    assert written == b"".join(map(bytes.__add__, records, fields))
