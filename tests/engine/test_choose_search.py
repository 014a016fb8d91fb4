"""Which search serves a cloud. From 8 dimensions up, two are tried on a sample."""

import numpy as np
import pytest
from searches import falling_spectrum, lumpy

from dbscan_cli.engine.choose_search import choose_search
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.kdtree import search as tree_search
from dbscan_cli.engine.kdtree.search import KDTreeSearch
from dbscan_cli.engine.methods.dbscan import dbscan
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.wide import cost
from dbscan_cli.engine.wide.search import WideSearch
from dbscan_cli.threads import limit


@pytest.fixture(scope="module")
def cloud():
    return Cloud(lumpy(19_000, 10))


@pytest.mark.parametrize(("eps", "whole_run"), [(1.5, 0.8), (None, 1)])
def test_the_trees_estimate_scales_a_sample_up_to_all_leaves(cloud, monkeypatch, eps, whole_run):
    clock = [0.0]

    def take_a_second_per_leaf(tree, *_):
        clock[0] += len(tree.task_roots)

    monkeypatch.setattr(tree_search, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(tree_search, "_counts" if eps else "_k_distances", take_a_second_per_leaf)
    search = KDTreeSearch(cloud)
    leaves = (len(search.tree.start) + 1) // 2
    assert search.likely_seconds(eps and cloud.radius(eps), 5) == pytest.approx(leaves * whole_run)


@pytest.mark.parametrize(("groups", "seconds"), [(1, 7.2), (2, 4.86624)])
def test_the_wide_searchs_estimate_counts_the_pairs_that_it_cannot_skip(monkeypatch, groups, seconds):
    # 20,000 rows cost 100,000 units each, and a pair 26. A row meets those of its group, and a block of 1024 more.
    unit = 1e-9
    monkeypatch.setattr(cost, "repeat", lambda *_, **__: [unit * 512**2 * 32])
    cloud = Cloud(np.random.default_rng(0).random((20_000, 10)), groups=np.arange(20_000) * groups // 20_000)
    with limit(1):
        assert cost.likely_seconds(cloud, 0) == pytest.approx(seconds, rel=1e-3)


@pytest.mark.parametrize(("dims", "expected"), [(2, KDTreeSearch), (31, KDTreeSearch), (32, WideSearch)])
def test_a_tiny_table_gets_the_tree_unless_it_is_wide(dims, expected):
    assert type(choose_search(Cloud(lumpy(100, dims)), 0.1, 5)) is expected


@pytest.mark.parametrize(
    ("by_wide_search", "by_tree", "expected"),
    [(0, 0, WideSearch), (5, 9, WideSearch), (9, 5, KDTreeSearch)],
)
def test_the_lower_estimate_wins(cloud, monkeypatch, by_wide_search, by_tree, expected):
    monkeypatch.setattr(cost, "likely_seconds", lambda *_: by_wide_search)
    monkeypatch.setattr(KDTreeSearch, "likely_seconds", lambda *_: by_tree)
    assert isinstance(choose_search(cloud, 1.5, 5), expected)


def test_timing_the_tree_leaves_it_whole(cloud):
    tree = KDTreeSearch(cloud)
    tree.likely_seconds(cloud.radius(1.5), 5)
    expected = dbscan(WideSearch(cloud), 1.5, 5)
    assert expected.count > 5 and (dbscan(tree, 1.5, 5).labels == expected.labels).all()


def test_very_wide_vectors_get_the_wide_search():
    assert type(choose_search(Cloud(falling_spectrum(3000, 130), Metric.COSINE), 0.1, 5)) is WideSearch


def test_the_tree_is_tried_on_clusters_too_tight_for_float32(monkeypatch):
    monkeypatch.setattr(KDTreeSearch, "likely_seconds", lambda *_: 0)
    points = falling_spectrum(20_001, 130)
    points[::3] += 1e7
    assert type(choose_search(Cloud(points), 0.1, 5)) is KDTreeSearch
    assert type(choose_search(Cloud(points), 1e6, 5)) is WideSearch
    points[::3] = points[0]
    assert type(choose_search(Cloud(points), 0.1, 5)) is WideSearch
