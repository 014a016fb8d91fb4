"""The silhouette and DBCV, which share their layout and their sampling."""

import numpy as np
import pytest
from problems import METRICS
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn import metrics

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import Clustering
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.scores.dbcv import dbcv
from dbscan_cli.engine.scores.silhouette import mean_silhouette, silhouettes


def scattered(size, count, dims=2, seed=0, spread=0.7):
    rng = np.random.default_rng(seed)
    labels = np.append(np.arange(count), rng.integers(-1, count, size - count)).astype(np.int32)
    points = rng.uniform(-20, 20, (count + 1, dims))[labels] + rng.normal(size=(size, dims)) * spread
    return points, Clustering(labels, count)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("size", "count"), [(700, 5), (90, 60)])
def test_silhouettes_equal_scikit_learns(metric, size, count):
    points, clustering = scattered(size, count)
    labels, theirs = clustering.labels, np.radians(points) if metric == "haversine" else points
    found = silhouettes(Cloud(points, metric), clustering, 0)
    assert found.with_noise == pytest.approx(metrics.silhouette_samples(theirs, labels, metric=metric), abs=1e-9)
    expected = metrics.silhouette_samples(theirs[labels >= 0], labels[labels >= 0], metric=metric)
    assert found.without_noise[labels >= 0] == pytest.approx(expected, abs=1e-9)
    assert np.isnan(found.without_noise[labels < 0]).all()


def test_one_cluster_has_no_scores():
    cloud, clustering = Cloud(np.arange(5.0)[:, None]), Clustering(np.zeros(5, np.int32), 1)
    assert list(map(mean_silhouette, silhouettes(cloud, clustering, 0))) == [None, None]
    assert dbcv(cloud, clustering, 0) is None


def test_clusters_are_compared_only_within_their_group():
    points, one = scattered(300, 4)
    labels = np.concatenate([one.labels, np.where(one.labels < 0, -1, one.labels + 4)])
    twice = Cloud(np.tile(points, (2, 1)), groups=np.repeat([1, 0], 300))
    for alone, grouped in zip(
        silhouettes(Cloud(points), one, 0), silhouettes(twice, Clustering(labels, 8), 0), strict=True
    ):
        assert grouped == pytest.approx(np.tile(alone, 2), nan_ok=True)
    assert dbcv(twice, Clustering(labels, 8), 0) == pytest.approx(dbcv(Cloud(points), one, 0))


@pytest.mark.parametrize("count", [6, 400])
def test_sampled_scores_are_near_the_exact_ones(count):
    points, clustering = scattered(12_000, count, dims=3, spread=0.2)
    expected = metrics.silhouette_score(points, clustering.labels)
    for every_row in (False, True):
        found = silhouettes(Cloud(points), clustering, 0, every_row).with_noise
        assert mean_silhouette(found) == pytest.approx(expected, abs=0.02)
    assert dbcv(Cloud(points), clustering, 0) == pytest.approx(plain_dbcv(points, clustering.labels), abs=0.1)


def plain_dbcv(points, labels):
    parts = []
    for cluster in range(labels.max() + 1):
        members = points[labels == cluster]
        squares = cdist(members, members, "sqeuclidean")
        np.fill_diagonal(squares, np.inf)
        cores = ((1 / squares) ** points.shape[1]).sum(axis=1) / (len(members) - 1)
        cores **= -1 / points.shape[1]
        reachability = np.maximum(squares, np.maximum.outer(cores, cores))
        keys, parents, joined, edges = reachability[0].copy(), np.zeros(len(members), int), [0], []
        while len(joined) < len(members):
            keys[joined] = np.inf
            joined.append(keys.argmin())
            edges.append((joined[-1], parents[joined[-1]], keys[joined[-1]]))
            parents[reachability[joined[-1]] < keys] = joined[-1]
            keys = np.minimum(keys, reachability[joined[-1]])
        assert sum(edge[2] for edge in edges) == pytest.approx(minimum_spanning_tree(reachability).sum())
        inner = np.bincount([end for edge in edges for end in edge[:2]]) > 1
        widest = max([w for a, b, w in edges if inner[a] and inner[b]] or [edge[2] for edge in edges])
        parts.append((members[inner], cores[inner], widest, len(members)))
    everyone, all_cores = (np.concatenate([part[field] for part in parts]) for field in (0, 1))
    owner, total = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts]), 0
    for cluster, (members, cores, widest, size) in enumerate(parts):
        reachability = np.maximum(cdist(members, everyone, "sqeuclidean"), np.maximum.outer(cores, all_cores))
        gap = reachability[:, owner != cluster].min()
        total += size / len(points) * (gap - widest) / max(gap, widest)
    return total


@pytest.mark.parametrize("dims", [2, 3, 7])
def test_dbcv_equals_a_plain_version(dims):
    points, clustering = scattered(500, 6, dims, spread=2)
    assert dbcv(Cloud(points), clustering, 0) == pytest.approx(plain_dbcv(points, clustering.labels), abs=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_the_silhouettes_of_many_small_clusters_in_groups_are_scikit_learns(metric):
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.arange(3000, dtype=np.int32) % 701 - 1)
    points, groups = rng.random((701, 3))[labels] + rng.normal(0, 0.03, (3000, 3)), labels % 3
    cloud = Cloud(points, Metric(metric), groups=groups)
    found = silhouettes(cloud, Clustering(labels, 700), 0, every_row=True).without_noise
    assert np.isnan(found[labels < 0]).all()
    for group in range(3):
        rows = (groups == group) & (labels >= 0)
        assert found[rows] == pytest.approx(metrics.silhouette_samples(points[rows], labels[rows], metric=metric))
