"""Blocked brute force against the k-d tree, in the cases that are hard for it."""

import numpy as np
import pytest
from searches import lumpy, outcome

from dbscan_cli.engine.brute import search as brute_search
from dbscan_cli.engine.brute.search import BruteForceSearch
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.kdtree.search import KDTreeSearch
from dbscan_cli.engine.methods.dbscan import dbscan
from dbscan_cli.engine.metrics import Metric


@pytest.mark.parametrize("eps", [1e-9, 1e-7, 0.03, 0.3])
def test_wide_vectors_with_piles_of_near_duplicates(eps, monkeypatch):
    monkeypatch.setattr(brute_search, "_PAIRS_KEPT_ANYWAY", 0)
    rng = np.random.default_rng(1)
    vectors = rng.normal(size=(4, 96))[rng.integers(4, size=2600)]
    vectors += rng.normal(size=vectors.shape) * rng.choice([0, 3e-4, 0.17, 0.6, 5], (2600, 1))
    cloud = Cloud(vectors.astype(np.float32), Metric.COSINE)
    tree, brute = KDTreeSearch(cloud), BruteForceSearch(cloud)
    assert outcome(dbscan(brute, eps, 4)) == outcome(dbscan(tree, eps, 4))
    assert (NeighborIndex(cloud, brute).k_distances(4) == NeighborIndex(cloud, tree).k_distances(4)).all()


def test_pairs_are_reused_for_a_smaller_eps(monkeypatch):
    cloud = Cloud(lumpy(3000, 3))
    tree, brute = KDTreeSearch(cloud), BruteForceSearch(cloud)
    searched, find = set(), brute.finder.find

    def recording_find(radius, *args, **kwargs):
        searched.add(round(radius.length, 6))
        return find(radius, *args, **kwargs)

    monkeypatch.setattr(brute.finder, "find", recording_find)
    for eps in (0.3, 0.5, 0.4, 0.2, 4.0, 0.1):
        assert outcome(dbscan(brute, eps, 6)) == outcome(dbscan(tree, eps, 6))
    assert searched == {0.3, 0.5, 4.0}
