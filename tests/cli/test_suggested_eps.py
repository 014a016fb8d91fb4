"""The default eps survives duplicate rows, a single large cluster, and far groups such as rows of -999."""

import numpy as np
import pytest
from command import FIXTURES, table_of


def two_towns(rows=600):
    """Addresses in two towns that are 12 apart."""
    return (np.random.default_rng(0).normal(size=(rows, 2)) + [[0, 0], [12, 0]] * (rows // 2)).round(3)


@pytest.mark.parametrize("options", ["", "--weight w", "--by g", "--time t --time-eps 4", "--metric cosine"])
def test_repeating_rows_leaves_eps_as_it_is(shell, options):
    rows = [(x, y, 1 + row % 3, row % 5, row % 7) for row, (x, y) in enumerate(two_towns().tolist())]
    once, *repeated = (
        shell.report(f"cluster -c x,y {options}", table_of("x,y,w,g,t", *table))["eps"]
        for table in (rows, rows * 6, rows + rows[:40] * 30)
    )
    assert repeated == [once, once]


@pytest.mark.parametrize("options", ["", "--time t --time-eps 100"])
def test_repeated_addresses_are_not_the_clusters(shell, options):
    rows = [(x, y, visit) for x, y in two_towns().tolist() for visit in range(8)]
    report = shell.report(f"cluster -c x,y {options}", table_of("x,y,t", *rows))
    assert report["eps"] > 0.5 and report["clusters"] <= 4


@pytest.mark.parametrize("options", ["--by g", "--time g --time-eps 0.5"])
def test_the_same_place_in_another_group_or_time_is_no_duplicate(shell, options):
    towns = two_towns().tolist()
    rows = [(0, *place) for place in towns] + [(group, *place) for group in range(1, 9) for place in towns[:60]]
    shifted = [(group, x + 100 * group, y) for group, x, y in rows]
    same, apart = (shell.report(f"cluster -c x,y {options}", table_of("g,x,y", *table)) for table in (rows, shifted))
    assert same["eps"] == apart["eps"]


def test_kdist_counts_the_clusters_of_all_the_rows(shell):
    table = table_of("x,y", *two_towns().tolist() * 5, *[(50, 50)] * 5)
    report = shell("kdist --report - --plot chart.svg", table).json
    assert report["lasting"][0]["clusters"] == shell.report("cluster", table)["clusters"] > 2


@pytest.mark.parametrize(("rows", "dims", "seed"), [(20_000, 2, 0), (20_000, 2, 1), (2000, 2, 1), (100_000, 3, 0)])
def test_one_round_blob_is_one_cluster(shell, rows, dims, seed):
    points = np.random.default_rng(seed).normal(size=(rows, dims))
    report = shell.report("cluster " + shell.write("blob.parquet", dict(zip("xyz", points.T, strict=False))))
    assert report["clusters"] == 1 and report["noise"] < 0.1 * rows


def test_a_far_group_is_a_cluster_of_its_own(shell):
    labels = shell(f"cluster {FIXTURES}/far-group.csv").labels
    assert max(labels) == 1 and labels[-10:] == [-1] * 10


def test_sentinel_rows_do_not_hide_anomalies(shell):
    shell(f"cluster {FIXTURES}/sentinels.csv --scale robust --save-model m.model -o /dev/null")
    assert shell(f"predict m.model {FIXTURES}/sentinels-new.csv").labels == [0, -1, -1, -1]


@pytest.mark.parametrize("missing", [40, 300, 900])
def test_a_sentinel_in_one_column_barely_moves_eps(shell, missing):
    points = np.random.default_rng(0).normal(size=(2000 + missing, 2))
    points[2000:, 0] = -999
    clean, with_them = (shell.report("cluster", table_of("x,y", *rows.tolist())) for rows in (points[:2000], points))
    assert with_them["clusters"] == 2 and with_them["eps"] == pytest.approx(clean["eps"], rel=0.5)
