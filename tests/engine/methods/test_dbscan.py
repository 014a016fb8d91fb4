"""DBSCAN on both searches, against the oracle and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from command import table_of
from hypothesis import given
from memory import peak_megabytes
from problems import cloud_of, problems
from searches import lumpy, outcome, searches
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.kdtree.search import KDTreeSearch
from dbscan_cli.engine.methods.dbscan import Border, dbscan
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.wide.search import WideSearch
from dbscan_cli.threads import limit


@given(problems())
def test_dbscan_equals_the_oracle(problem):
    expected = {border: problem.dbscan(border) for border in Border}
    for search in searches(cloud_of(problem)):
        for border in Border:
            assert outcome(dbscan(search, float(problem.eps), problem.min_samples, border)) == expected[border]


@given(problems())
def test_whole_weights_equal_repeated_rows(problem):
    cloud, eps = cloud_of(problem), float(problem.eps)
    weights = np.random.default_rng(len(cloud)).integers(1, 4, len(cloud))
    repeated = replace(cloud, weights=None).take(np.repeat(np.arange(len(cloud)), weights))
    expected = dbscan(KDTreeSearch(repeated), eps, problem.min_samples).labels
    for search in searches(replace(cloud, weights=weights.astype(float))):
        assert np.repeat(dbscan(search, eps, problem.min_samples).labels, weights).tolist() == expected.tolist()


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize(("rows", "dims"), [(20_000, 2), (6000, 3), (3000, 8), (2500, 40)])
def test_first_border_rule_gives_scikit_learns_labels(metric, rows, dims):
    points = lumpy(rows, dims)
    cloud = Cloud(points, Metric(metric))
    tree = KDTreeSearch(cloud)
    eps = float(np.quantile(NeighborIndex(tree.cloud, tree).k_distances(8), 0.6)) * 1.0001
    expected = DBSCAN(eps, min_samples=8, metric=metric, algorithm="kd_tree").fit_predict(points)
    for search in (tree, WideSearch(cloud)):
        assert (dbscan(search, eps, 8, Border.FIRST).labels == expected).all()


@pytest.mark.parametrize("threads", [1, 3, 8])
def test_row_order_and_threads_do_not_change_the_grouping(threads):
    points = np.round(lumpy(60_000, 2) * 30)
    order = np.random.default_rng(threads).permutation(len(points))
    expected = dbscan(KDTreeSearch(Cloud(points)), 2, 9)
    with limit(threads):
        shuffled = dbscan(KDTreeSearch(Cloud(points[order])), 2, 9)
    assert expected.count > 100
    assert adjusted_rand_score(expected.labels[order], shuffled.labels) == 1
    assert (expected.core[order] == shuffled.core).all()


def test_tied_border_points_between_piles_of_duplicates_take_little_memory(shell):
    """Each 0 is as near to every -1 as to every 1, and just short of being core."""
    values = np.repeat([2, 1, 0, -1, -2], [9000, 4000, 4000, 4000, 9000])
    shell.write("in.csv", table_of("x", *values.tolist()))
    peak = peak_megabytes(shell, "cluster in.csv --eps 1 -m 12001 -o out.parquet")
    assert shell.parquet("out.parquet")["cluster"].to_pylist() == np.where(values > 0, 0, 1).tolist()
    assert peak < 800
