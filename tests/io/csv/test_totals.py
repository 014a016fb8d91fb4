"""A row is one of totals only if it is labelled so and every coordinate is its column's sum."""

import numpy as np
import pytest
from command import FIXTURES
from csv_samples import CLEAN, OPTIONS, read

from dbscan_cli.points.totals import totals_row


def test_centred_data_with_a_row_called_total_keeps_every_row(shell):
    report = shell.report(f"cluster {FIXTURES}/false-total.csv --eps 0.5 --on-invalid skip")
    assert (report["rows"], report["skipped"]) == (300, 0)


def test_one_matching_sum_is_not_enough(shell):
    assert shell(f"cluster {OPTIONS}", CLEAN + "Total,12.75,2\n").labels == [0, 0, -1, -1]


@pytest.mark.parametrize(
    ("content", "row"),
    [
        (CLEAN + "Total,12.75,13\n", 3),
        (CLEAN + "Total,12.8,13.0\n", 3),
        (CLEAN + "Total,1.275e1,\n", 3),
        (CLEAN + "Total,12.75,13\n" + ",,\n" * 20, 3),
        ("n;x;y\na;1.000,5;2\nb;2,5;2\nSomme;1.003,0;4\n", 2),
        ("n,x,y\n" + "a,3.33,1\n" * 3 + "Total,10.00,3\n", 3),
        (CLEAN + "Total,12.80,13\n", None),
        (CLEAN + "Total,12.75,14\n", None),
        (CLEAN + "Total,1.6,2\n", None),
        (CLEAN + "d,12.75,13\n", None),
        ("n,x,y\n" + "a,1,1\nb,-1,-1\n" * 200 + "Total,1,0\n", None),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else None,
)
def test_sums_match_to_the_printed_precision(content, row):
    table = read(content, skip_invalid=True)
    assert totals_row(table, range(table.rows), np.array(table.numbers([1, 2]))) == row
