"""The engine alone, on arrays in memory."""

from importlib import import_module

import numpy as np
import workloads
from measure import alone, best_time, table

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods import dbscan

_CHECKED_ROWS = 1000
_MOST_PAIRS = 150e6  # scikit-learn holds them all; past this it takes a minute and gigabytes


def check_by_sample(points, workload, clustering):
    """The definition, for some rows, by brute force."""
    labels, core, columns = clustering.labels, clustering.core, points.T.copy()
    for row in range(0, len(points), len(points) // _CHECKED_ROWS):
        close = np.flatnonzero(np.abs(columns[0] - columns[0, row]) <= workload.eps)
        near = close[np.linalg.norm(points[close] - points[row], axis=1) <= workload.eps]
        reached = set(labels[near[core[near]]])
        assert core[row] == (len(near) >= workload.min_samples)
        assert reached == {labels[row]} if core[row] else labels[row] in (reached or {-1})


def by_us(points, eps, min_samples):
    return best_time(
        lambda: dbscan.DBSCAN(eps=eps, min_samples=min_samples).fit(NeighborIndex(Cloud(points))).clustering, warm=True
    )


def by_pypi_dbscan(points, eps, min_samples):
    from dbscan import DBSCAN

    return best_time(lambda: DBSCAN(points, eps, min_samples))


def by_scikit_learn(points, eps, min_samples):
    from sklearn.cluster import DBSCAN

    return best_time(lambda: DBSCAN(eps, min_samples=min_samples, n_jobs=-1).fit(points))


def clustering_row(workload):
    points, eps, min_samples = workload.points(), workload.eps, workload.min_samples
    (ours, clustering), peers = alone(by_us, points, eps, min_samples), {}
    if workload.dims <= 20:
        peers["dbscan"] = alone(by_pypi_dbscan, points, eps, min_samples)[0]
    if NeighborIndex(Cloud(points)).neighbour_counts(eps).sum() < _MOST_PAIRS:
        peers["sklearn"], model = alone(by_scikit_learn, points, eps, min_samples)
        assert np.array_equal(np.flatnonzero(clustering.core), model.core_sample_indices_)
        assert np.array_equal(clustering.labels[clustering.core], model.labels_[clustering.core])
        assert np.array_equal(clustering.labels < 0, model.labels_ < 0)
    else:
        check_by_sample(points, workload, clustering)
    times = [peers.get("dbscan", "refuses"), peers.get("sklearn", "not run")]
    return [workload.name, workload.rows, f"{eps}, {min_samples}", ours, *times, min(peers.values()) / ours]


def run():
    rows = [clustering_row(workload) for workload in workloads.ENGINE]
    mean = np.exp(np.log([row[-1] for row in rows]).mean())
    rows = [[*row[:-1], f"{row[-1]:.1f}x"] for row in rows] + [["geometric mean", *[""] * 5, f"{mean:.1f}x"]]
    table(["Points", "Rows", "eps, m", "Ours", "PyPI dbscan", "scikit-learn", "Against the faster"], rows)


def k_distance_row(workload):
    from pykdtree.kdtree import KDTree
    from scipy.spatial import cKDTree

    points, k = workload.points(), workload.min_samples
    ours, found = best_time(lambda: NeighborIndex(Cloud(points)).k_distances(k), warm=True)
    by_scipy, expected = best_time(lambda: cKDTree(points).query(points, [k], workers=-1)[0][:, 0])
    by_pykdtree = best_time(lambda: KDTree(points).query(points, k))[0]
    assert np.allclose(found, expected, rtol=0, atol=1e-11)
    return [workload.name, workload.rows, k, ours, by_scipy, by_pykdtree, f"{min(by_scipy, by_pykdtree) / ours:.1f}x"]


def run_k_distances():
    chosen = [workload for workload in workloads.ENGINE if workload.name in ("blobs 2-D", "blobs 3-D", "blobs 8-D")]
    table(["Points", "Rows", "m", "Ours", "cKDTree", "pykdtree", "Against the faster"], map(k_distance_row, chosen))


def _fit_seconds(library, name, points, parameters):
    estimator = getattr(import_module(library), name)(**parameters)
    return best_time(lambda: estimator.fit(points), most=30, warm=True)[0]


def run_estimators():
    rows = []
    for name, size in (("DBSCAN", 1000), ("DBSCAN", 100_000), ("HDBSCAN", 1000), ("HDBSCAN", 20_000)):
        points = workloads.blobs(size, 2, np.random.default_rng(0))
        parameters = {"eps": 50 / size**0.5, "min_samples": 10} if name == "DBSCAN" else {"copy": False}
        ours, theirs = (
            alone(_fit_seconds, each, name, points, parameters) for each in ("dbscan_cli", "sklearn.cluster")
        )
        rows.append([f"`{name}.fit`", size, 1000 * ours, 1000 * theirs, f"{theirs / ours:.1f}x"])
    table(["2-D blobs", "Rows", "Ours (ms)", "scikit-learn", "Speed"], rows)
