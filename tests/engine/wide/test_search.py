"""The search for wide vectors: against the oracle on small tables, and against the k-d tree on larger ones."""

import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import cloud_of, problems
from searches import falling_spectrum, lumpy, outcome

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex, as_distances
from dbscan_cli.engine.kdtree.search import KDTreeSearch
from dbscan_cli.engine.methods.dbscan import Border, dbscan
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.search import in_row_order
from dbscan_cli.engine.wide import scanner, shortlists
from dbscan_cli.engine.wide.search import WideSearch
from dbscan_cli.native.runtime import interpreted
from dbscan_cli.threads import limit

METRICS = [Metric.EUCLIDEAN, Metric.MANHATTAN, Metric.CHEBYSHEV, Metric.COSINE]


def widened(problem, dims):
    """The problem's cloud, with its axes strewn among axes of zeros."""
    cloud = cloud_of(problem)
    coords = np.zeros((len(cloud), dims))
    coords[:, sorted(random.Random(dims).sample(range(dims), cloud.dims))] = cloud.coords
    return replace(cloud, coords=coords)


@pytest.fixture
def small_tiles(monkeypatch):
    """Many tiles, batches that fill, and lists in many strips."""
    for name, value in {"_BLOCK": 64, "_LONGEST_TILE": 1024, "_BATCH": 200}.items():
        monkeypatch.setattr(scanner, name, value)
    monkeypatch.setattr(shortlists, "_ENTRIES", 20_000)


@pytest.mark.usefixtures("small_tiles")
@given(problems(metrics=METRICS, most_rows=75), st.sampled_from([20, 32, 33, 50]), st.booleans())
def test_it_equals_the_oracle(problem, dims, keeps_pairs):
    cloud, eps = widened(problem, dims), float(problem.eps)
    search = WideSearch(cloud)
    if not keeps_pairs:
        search._crowded_radius = 0
    for border in Border:
        assert outcome(dbscan(search, eps, problem.min_samples, border)) == problem.dbscan(border)

    index, (labels, core) = NeighborIndex(cloud, search), problem.dbscan()
    assert index.k_distances(problem.min_samples) == pytest.approx(problem.k_distances(), rel=1e-6, abs=1e-7)
    tree, firsts = index.spanning_tree(problem.min_samples), {}
    expected = [firsts.setdefault(labels[row], row) if core[row] else -1 for row in problem.rows]
    assert in_row_order(search, tree.cut(cloud.radius(eps))[1]).tolist() == expected
    reached = as_distances(cloud, np.minimum(tree.cores, search.reach_distances(tree.cores)))
    assert in_row_order(search, reached > eps).tolist() == [label == -1 for label in labels]


def awkward_cloud(seed, rows):
    """Vectors with piles of duplicates and near duplicates, and by chance with all else that makes a search hard."""
    rng = np.random.default_rng(seed)
    metric, dims = METRICS[seed % 4], rng.choice([12, 32, 45, 70, 96])
    points = falling_spectrum(rows, dims, seed) if rng.random() < 0.7 else rng.normal(size=(rows, dims)) / dims**0.5
    copies = rng.random(rows) < rng.choice([0.02, 0.3])
    points[copies] = points[rng.integers(6, size=copies.sum())]
    points += rng.normal(size=points.shape) * rng.choice([0, 0, 0, 1e-9, 1e-5], (rows, 1))
    if rng.random() < 0.25:
        points = np.round(points * 6) + 0.5  # ties
    points[0] *= rng.choice([1, 1, 1e9])
    points += rng.choice([0, 0, 3, 1e7]) * (rng.random((rows, 1)) < rng.choice([0.3, 1]))
    points = points.astype(np.float32) if rng.random() < 0.4 else points * rng.choice([1, 1, 1e-140, 1e130])
    return Cloud(
        points,
        metric,
        weights=rng.choice([rng.choice([0, 0.01]), 0.5, 1, 3], rows) if rng.random() < 0.35 else None,
        groups=rng.integers(rng.choice([2, 60]), size=rows) if rng.random() < 0.25 else None,
        times=rng.integers(100, size=rows) if rng.random() < 0.25 else None,
        time_eps=15,
    )


def answers(search, min_samples):
    """All that a search can tell, by row."""
    cloud, index = search.cloud, NeighborIndex(search.cloud, search)
    _, cores, edges = index.spanning_tree(min_samples)
    distances = index.k_distances(min_samples)
    usual = np.sort(distances[(distances > 0) & (distances < np.inf)])
    eps = float(usual[len(usual) // 2]) if len(usual) else 1.0
    labels = np.where(search.rows % 7 == 0, search.rows, -1).astype(np.int32)
    nearest = search.nearest_points(np.inf, labels, np.ones(len(cloud), bool)).reduced
    return {
        "cores": in_row_order(search, cores).tolist(),
        "edges": np.sort(edges.lengths).tolist(),
        "reach": in_row_order(search, search.reach_distances(cores)).tolist(),
        "nearest": in_row_order(search, nearest).tolist(),
        "counts": index.neighbour_counts(eps).round(6).tolist(),
        "dbscan": outcome(dbscan(search, eps, min_samples)),
    }


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("seed", range(40))
def test_it_agrees_with_the_tree_to_the_last_bit(seed):
    cloud, min_samples = awkward_cloud(seed, 900), random.Random(seed).choice([1, 2, 5, 5, 5, 30, 150])
    assert answers(WideSearch(cloud), min_samples) == answers(KDTreeSearch(cloud), min_samples)


def test_many_threads_share_the_lists():
    cloud = Cloud(falling_spectrum(6000, 64).astype(np.float32), Metric.COSINE)
    with limit(8):
        found = answers(WideSearch(cloud), 5)
    assert found == answers(KDTreeSearch(cloud), 5)


def test_pairs_are_reused_for_a_smaller_eps(monkeypatch):
    cloud = Cloud(lumpy(6000, 8))
    tree, wide = KDTreeSearch(cloud), WideSearch(cloud)
    searched, within = set(), wide._scanner.within

    def recording(radii, *args, **kwargs):
        searched.add(round(radii.max() ** 0.5, 6))
        return within(radii, *args, **kwargs)

    monkeypatch.setattr(wide._scanner, "within", recording)
    for eps in (0.6, 0.7, 0.65, 0.5, 9.0, 0.4):
        assert outcome(dbscan(wide, eps, 6, Border.FIRST)) == outcome(dbscan(tree, eps, 6, Border.FIRST))
    assert searched == {0.6, 0.7, 9.0}


@pytest.mark.parametrize(("seed", "dims"), [(0, 35), (1, 35), (0, 9)])
def test_the_kernel_stays_inside_its_arrays(seed, dims):
    cloud = Cloud(falling_spectrum(45, dims, seed), METRICS[seed], groups=np.arange(45) // 40)
    with interpreted():
        found = answers(WideSearch(cloud), 3)
    assert found == answers(KDTreeSearch(cloud), 3)
