import numpy as np
import pytest
from hypothesis import given
from problems import cloud_of, problems
from searches import lumpy, searches

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.kdtree.search import KDTreeSearch
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.wide.search import WideSearch


@given(problems())
def test_k_distances_equal_the_oracle_and_decide_who_is_core(problem):
    expected, core = problem.k_distances(), problem.dbscan()[1]
    tolerance = 1e-3 if problem.metric == "haversine" else 1e-7
    for search in searches(cloud_of(problem)):
        found = NeighborIndex(search.cloud, search).k_distances(problem.min_samples)
        # Far from the origin, the slack for ties may round a k-distance by up to a millionth.
        assert found == pytest.approx(expected, rel=1e-6, abs=tolerance)
        assert (found <= float(problem.eps)).tolist() == core


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev"])
@pytest.mark.parametrize("min_samples", [41, 3000, 11_000])
def test_k_distances_for_a_large_k(metric, min_samples):
    points = np.concatenate([np.round(lumpy(6000, 2) * 9), np.zeros((5000, 2)), [[1e7, 0]]])
    search = KDTreeSearch(Cloud(points, Metric(metric)))
    found = NeighborIndex(search.cloud, search).k_distances(min_samples)
    for row in [*range(0, len(points), 97), -1]:
        lengths = np.linalg.norm(points - points[row], 2 if metric == "euclidean" else np.inf, axis=1)
        assert found[row] == pytest.approx(np.sort(lengths)[min_samples - 1], rel=1e-7)


@pytest.mark.parametrize("min_samples", [5, 60])
@pytest.mark.parametrize("kind", [KDTreeSearch, WideSearch])
def test_k_distances_of_chosen_points(kind, min_samples):
    rng = np.random.default_rng(0)
    search, chosen = kind(Cloud(rng.normal(size=(300, 32)))), rng.random(300) < 0.1
    points = search.cloud.coords[search.rows]
    squares = np.square(points[chosen, None] - points).sum(axis=2)
    assert search.k_distances(min_samples, chosen) == pytest.approx(np.sort(squares)[:, min_samples - 1])
