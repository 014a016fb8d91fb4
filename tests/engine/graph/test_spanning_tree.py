"""The spanning tree of both searches."""

import numpy as np
import pytest
from hypothesis import given
from problems import cloud_of, indexes, problems
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import as_distances
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.search import in_row_order
from dbscan_cli.native.runtime import interpreted


@given(problems())
def test_a_cut_gives_dbscans_core_clusters(problem):
    labels, core = problem.dbscan()
    firsts = {}
    expected = [firsts.setdefault(labels[row], row) if core[row] else -1 for row in problem.rows]
    for index in indexes(cloud_of(problem)):
        tree = index.spanning_tree(problem.min_samples)
        found_core, first_rows = tree.cut(index.cloud.radius(float(problem.eps)))
        assert in_row_order(tree.search, found_core).tolist() == core
        assert in_row_order(tree.search, first_rows).tolist() == expected


@given(problems())
def test_reach_distances_tell_who_is_noise(problem):
    expected = [label == -1 for label in problem.dbscan()[0]]
    for index in indexes(cloud_of(problem)):
        search, cores = index.search(None, 1), index.cores(problem.min_samples)
        reached = as_distances(index.cloud, np.minimum(cores, search.reach_distances(cores)))
        assert in_row_order(search, reached > float(problem.eps)).tolist() == expected


@pytest.mark.parametrize(("dims", "metric"), [(2, "euclidean"), (3, "chebyshev"), (9, "manhattan"), (30, "euclidean")])
@pytest.mark.parametrize("min_samples", [1, 10, 60])
def test_the_edges_are_those_of_a_minimum_spanning_tree(dims, metric, min_samples):
    points = make_blobs(1200, dims, centers=9, cluster_std=0.4, random_state=dims)[0]
    distances = cdist(points, points, metric.replace("manhattan", "cityblock"))
    cores = np.sort(distances)[:, min_samples - 1]
    weights = np.maximum(distances, np.maximum.outer(cores, cores))
    expected = np.sort(minimum_spanning_tree(weights).data)
    for index in indexes(Cloud(points, Metric(metric))):
        search, _, edges = index.spanning_tree(min_samples)
        lengths = index.cloud.metric.reduced_to_length(edges.lengths)
        assert np.sort(lengths) == pytest.approx(expected, rel=1e-12)
        assert weights[search.rows[edges.first], search.rows[edges.second]] == pytest.approx(lengths, rel=1e-12)


def test_the_kernels_stay_inside_their_arrays():
    cloud = Cloud(np.round(make_blobs(150, 2, random_state=0)[0]), groups=np.arange(150) % 2)
    expected = np.sort(indexes(cloud)[0].spanning_tree(4).edges.lengths)
    with interpreted():
        assert np.array_equal(np.sort(indexes(cloud)[0].spanning_tree(4).edges.lengths), expected)
