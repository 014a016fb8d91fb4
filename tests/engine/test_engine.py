"""Both searches against the oracle."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from problems import cloud_of, problems
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.kdist import k_distances
from dbscan_cli.engine.methods.dbscan import Border, dbscan
from dbscan_cli.engine.methods.multi_density import multi_density
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.neighbors.brute import search as blocks
from dbscan_cli.engine.neighbors.brute.search import BruteForceSearch
from dbscan_cli.engine.neighbors.kdtree.search import KDTreeSearch
from dbscan_cli.engine.neighbors.protocol import in_row_order
from dbscan_cli.threads import limit


def streaming_blocks(cloud):
    """Tiny blocks, and no room to keep pairs: the path that crowded tables take."""
    search = BruteForceSearch(cloud)
    search.finder.block_size, search._crowded_radius = 24, 0
    return search


def searches(cloud):
    return KDTreeSearch(cloud), KDTreeSearch(cloud, 0.5), BruteForceSearch(cloud), streaming_blocks(cloud)


def outcome(clustering):
    return clustering.labels.tolist(), clustering.core.tolist()


@given(problems())
def test_dbscan_equals_the_oracle(problem):
    expected = {border: problem.dbscan(border) for border in Border}
    for search in searches(cloud_of(problem)):
        for border in Border:
            assert outcome(dbscan(search, float(problem.eps), problem.min_samples, border)) == expected[border]


@given(problems())
def test_k_distances_equal_the_oracle_and_decide_who_is_core(problem):
    expected, core = problem.k_distances(), problem.dbscan()[1]
    tolerance = 1e-3 if problem.metric == "haversine" else 1e-7
    for search in searches(cloud_of(problem)):
        found = in_row_order(search, k_distances(search, problem.min_samples))
        # Far from the origin, the slack for ties may round a k-distance by up to a millionth.
        assert found == pytest.approx(expected, rel=1e-6, abs=tolerance)
        assert (found <= float(problem.eps)).tolist() == core


@given(problems())
def test_multi_density_equals_the_oracle(problem):
    problem.min_samples += 3
    expected = problem.multi_density()
    for search in searches(cloud_of(problem)):
        assert outcome(multi_density(search, float(problem.eps), problem.min_samples)[0]) == expected


@given(problems())
def test_whole_weights_equal_repeated_rows(problem):
    cloud, eps = cloud_of(problem), float(problem.eps)
    weights = np.random.default_rng(len(cloud)).integers(1, 4, len(cloud))
    repeated = replace(cloud, weights=None).take(np.repeat(np.arange(len(cloud)), weights))
    expected = dbscan(KDTreeSearch(repeated), eps, problem.min_samples).labels
    for search in searches(replace(cloud, weights=weights.astype(float))):
        assert np.repeat(dbscan(search, eps, problem.min_samples).labels, weights).tolist() == expected.tolist()


def lumpy(rows, dims, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.random((12, dims)) * 12
    points = centres[rng.integers(12, size=rows)] + rng.normal(size=(rows, dims)) * rng.uniform(0.3, 1, (rows, 1))
    return np.concatenate([points, rng.random((rows // 10, dims)) * 12])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize(("rows", "dims"), [(20_000, 2), (6000, 3), (3000, 8), (2500, 40)])
def test_first_border_rule_gives_scikit_learns_labels(metric, rows, dims):
    points = lumpy(rows, dims)
    cloud = Cloud(points, Metric(metric))
    tree = KDTreeSearch(cloud)
    eps = float(np.quantile(k_distances(tree, 8), 0.6)) * 1.0001
    expected = DBSCAN(eps, min_samples=8, metric=metric, algorithm="kd_tree").fit_predict(points)
    for search in (tree, BruteForceSearch(cloud)):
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


@pytest.mark.parametrize("eps", [1e-9, 1e-7, 0.03, 0.3])
def test_wide_vectors_with_piles_of_near_duplicates(eps, monkeypatch):
    monkeypatch.setattr(blocks, "_PAIRS_KEPT_ANYWAY", 0)
    rng = np.random.default_rng(1)
    vectors = rng.normal(size=(4, 96))[rng.integers(4, size=2600)]
    vectors += rng.normal(size=vectors.shape) * rng.choice([0, 3e-4, 0.17, 0.6, 5], (2600, 1))
    cloud = Cloud(vectors.astype(np.float32), Metric.COSINE)
    tree, block = KDTreeSearch(cloud), BruteForceSearch(cloud)
    assert outcome(dbscan(block, eps, 4)) == outcome(dbscan(tree, eps, 4))
    assert (in_row_order(block, k_distances(block, 4)) == in_row_order(tree, k_distances(tree, 4))).all()


def test_blocks_reuse_their_pairs_for_a_smaller_eps():
    cloud = Cloud(lumpy(3000, 3))
    tree, block = KDTreeSearch(cloud), BruteForceSearch(cloud)
    for eps in (0.3, 0.5, 0.4, 0.2, 4.0, 0.1):
        assert outcome(dbscan(block, eps, 6)) == outcome(dbscan(tree, eps, 6))


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev"])
@pytest.mark.parametrize("min_samples", [41, 3000, 11_000])
def test_k_distances_for_a_large_k(metric, min_samples):
    points = np.concatenate([np.round(lumpy(6000, 2) * 9), np.zeros((5000, 2)), [[1e7, 0]]])
    search = KDTreeSearch(Cloud(points, Metric(metric)))
    found = in_row_order(search, k_distances(search, min_samples))
    for row in [*range(0, len(points), 97), -1]:
        lengths = np.linalg.norm(points - points[row], 2 if metric == "euclidean" else np.inf, axis=1)
        assert found[row] == pytest.approx(np.sort(lengths)[min_samples - 1], rel=1e-7)


def test_exponentially_spaced_points_keep_the_tree_shallow():
    points = 10.0 ** np.random.default_rng(0).uniform(-140, 140, (50_000, 1))
    tree = KDTreeSearch(Cloud(points)).tree
    nodes, depth = np.arange(len(tree.parent)), 0
    while nodes.any():
        nodes, depth = tree.parent[nodes], depth + 1
    assert depth < 60
