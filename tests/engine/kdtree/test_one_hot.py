"""A tree that holds each category as one axis answers as brute force does on the one-hot coordinates."""

import numpy as np
import pytest
from searches import outcome

from dbscan_cli.engine.choose_search import choose_search
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.kdtree.one_hot import find_one_hot
from dbscan_cli.engine.kdtree.search import KDTreeSearch
from dbscan_cli.engine.methods.dbscan import dbscan
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.wide.search import WideSearch


def mixed(rows, rng, height=0.5):
    """A category of 6 values, two numbers on a grid, for ties, and a category of 3 values."""
    first, second = (np.eye(size)[rng.integers(size, size=rows)] for size in (6, 3))
    return np.hstack([first * height, rng.integers(1, 40, (rows, 2)) / 4, second])


@pytest.mark.parametrize("metric", [Metric.EUCLIDEAN, Metric.MANHATTAN, Metric.CHEBYSHEV])
@pytest.mark.parametrize("seed", range(4))
def test_the_answers_equal_those_of_brute_force(metric, seed):
    rng = np.random.default_rng(seed)
    groups, weights = rng.integers(2, size=700) if seed % 2 else None, rng.random(700) * 2 if seed > 1 else None
    cloud = Cloud(mixed(700, rng, height=0.5**0.5 if metric is Metric.EUCLIDEAN else 0.5), metric, weights, groups)
    categories = find_one_hot(cloud)
    assert [category.axes for category in categories] == [range(8, 11), range(6)]
    tree, brute = (
        NeighborIndex(cloud, KDTreeSearch(cloud, None, categories)),
        NeighborIndex(cloud, WideSearch(cloud)),
    )
    for eps in (0.5, 1, 1.25, 2.25):
        assert outcome(dbscan(tree.search(eps, 4), eps, 4)) == outcome(dbscan(brute.search(eps, 4), eps, 4))
    for min_samples in (4, 50):
        assert tree.k_distances(min_samples) == pytest.approx(brute.k_distances(min_samples))
        ours, theirs = (np.sort(index.spanning_tree(min_samples).edges.lengths) for index in (tree, brute))
        assert ours == pytest.approx(theirs)


@pytest.mark.parametrize("last_row", [[0, 0, 0], [1, 1, 0], [2, 0, 0], [-0.1, -0.1, -0.1]])
def test_one_odd_row_makes_plain_axes_of_a_category(last_row):
    points = mixed(500, np.random.default_rng(0))
    points[-1, 8:] = last_row
    assert [category.axes for category in find_one_hot(Cloud(points))] == [range(6)]


def test_a_table_of_categories_alone_keeps_an_axis():
    points = np.delete(mixed(3000, np.random.default_rng(0)), [6, 7], axis=1)
    search = choose_search(Cloud(points), 0.1, 5)
    assert (search.tree.dims, search.tree.limited_axes, dbscan(search, 0.1, 5).count) == (3, 1, 18)
