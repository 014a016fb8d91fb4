import numpy as np
import pytest
from searches import lumpy
from sklearn.neighbors import KDTree

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.kdtree.search import KDTreeSearch
from dbscan_cli.engine.methods.dbscan import dbscan


@pytest.mark.parametrize("min_samples", [400, 1500])
@pytest.mark.parametrize("weight", [None, 2])
def test_a_large_min_samples_weighs_whole_nodes(min_samples, weight):
    points = lumpy(12_000, 2)
    weights = None if weight is None else np.full(len(points), weight)
    eps = (min_samples / (weight or 1) / 600) ** 0.5
    expected = KDTree(points).query_radius(points, eps, count_only=True) * (weight or 1) >= min_samples
    assert 0.02 < expected.mean() < 0.98
    search = KDTreeSearch(Cloud(points, weights=weights))
    assert (dbscan(search, eps, min_samples).core == expected).all()
    # Counting point by point is exact below the threshold. Only the bounds from whole nodes overshoot.
    radius = search.cloud.radius(eps)
    assert (search.count(radius, min_samples) > search.count(radius, np.inf)).any()
