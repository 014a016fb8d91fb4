"""Which search serves a cloud. From 8 dimensions up, two are tried on a sample."""

import numpy as np
import pytest
from searches import falling_spectrum, lumpy

from dbscan_cli.engine.brute import search as brute_search
from dbscan_cli.engine.choose_search import choose_search
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.kdtree.search import KDTreeSearch
from dbscan_cli.engine.methods.dbscan import dbscan
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.wide.search import WideSearch
from dbscan_cli.native.runtime import Kernel


@pytest.fixture(scope="module")
def cloud():
    return Cloud(lumpy(19_000, 10))  # with its noise, too many rows to spare the compile


@pytest.mark.parametrize("eps", [1.5, None])
def test_both_estimates_are_finite(cloud, eps):
    radius = None if eps is None else cloud.radius(eps)
    assert 0 < brute_search.likely_seconds(cloud, radius) < np.inf
    assert 0 < KDTreeSearch(cloud).likely_seconds(radius, 5) < np.inf


@pytest.mark.parametrize(
    ("by_brute_force", "by_tree", "expected"),
    [(0, 0, brute_search.BruteForceSearch), (5, 9, brute_search.BruteForceSearch), (9, 5, KDTreeSearch)],
)
def test_the_lower_estimate_wins(cloud, monkeypatch, by_brute_force, by_tree, expected):
    monkeypatch.setattr(brute_search, "likely_seconds", lambda *_: by_brute_force)
    monkeypatch.setattr(KDTreeSearch, "likely_seconds", lambda *_: by_tree)
    assert isinstance(choose_search(cloud, 1.5, 5), expected)


def test_timing_the_tree_leaves_it_whole(cloud):
    tree = KDTreeSearch(cloud)
    tree.likely_seconds(cloud.radius(1.5), 5)
    expected = dbscan(brute_search.BruteForceSearch(cloud), 1.5, 5)
    assert expected.count > 5 and (dbscan(tree, 1.5, 5).labels == expected.labels).all()


@pytest.mark.parametrize(
    ("rows", "metric", "is_compiled", "expected"),
    [
        (2500, Metric.COSINE, True, brute_search.BruteForceSearch),
        (9000, Metric.COSINE, False, brute_search.BruteForceSearch),
        (9000, Metric.COSINE, True, WideSearch),
        (20_001, Metric.COSINE, False, WideSearch),
        (3000, Metric.MANHATTAN, False, WideSearch),
    ],
)
def test_wide_vectors_wait_for_a_compile_only_if_it_pays(monkeypatch, rows, metric, is_compiled, expected):
    monkeypatch.setattr(Kernel, "is_compiled", is_compiled)
    assert type(choose_search(Cloud(falling_spectrum(rows, 130), metric), 0.1, 5)) is expected


def test_clusters_too_tight_for_float32_are_left_to_float64():
    points = falling_spectrum(20_001, 130)
    points[::3] += 1e7
    assert type(choose_search(Cloud(points), 0.1, 5)) is brute_search.BruteForceSearch
    points[::3] = points[0]
    assert type(choose_search(Cloud(points), 0.1, 5)) is WideSearch
