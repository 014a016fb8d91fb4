"""The automatic choice of search, beside each of the two."""

from functools import partial

import numpy as np
import workloads
from measure import best_time, table

from dbscan_cli.engine.brute.search import BruteForceSearch
from dbscan_cli.engine.choose_search import choose_search
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.kdtree.search import KDTreeSearch
from dbscan_cli.engine.methods.dbscan import dbscan

MIN_SAMPLES = 10


def on_a_sheet(rows, dims, rng):
    """Blobs that fill only three dimensions."""
    return workloads.blobs(rows, 3, rng) @ np.linalg.qr(rng.normal(size=(dims, 3)))[0].T


def typical_eps(points):
    """Makes about two thirds of the rows core."""
    squares = (points[:300] ** 2).sum(axis=1)[:, None] + (points**2).sum(axis=1) - 2 * points[:300] @ points.T
    return float(np.sqrt(np.quantile(np.partition(squares, MIN_SAMPLES, axis=1)[:, MIN_SAMPLES], 0.67)))


def k_distances(search, min_samples):
    return NeighborIndex(search.cloud, search).k_distances_by_slot(min_samples)


def run():
    for work in (partial(dbscan, eps=1.5), k_distances):  # compiles
        work(KDTreeSearch(Cloud(workloads.uniform(30_000, 2, np.random.default_rng(0)))), min_samples=8)
    shapes = {"blobs": workloads.blobs, "uniform": workloads.uniform, "3-D sheet": on_a_sheet}
    results = []
    for rows, dims in ((50_000, 10), (50_000, 20), (50_000, 50), (30_000, 100)):
        for name, shape in shapes.items():
            points = shape(rows, dims, np.random.default_rng(dims))
            eps = typical_eps(points)
            jobs = {"DBSCAN": (eps, partial(dbscan, eps=eps)), "k-distances": (None, k_distances)}
            for job, (hint, work) in jobs.items():
                tree, brute, auto = (
                    best_time(lambda make=make, p=points, w=work: w(make(Cloud(p)), min_samples=MIN_SAMPLES))[0]
                    for make in (
                        KDTreeSearch,
                        BruteForceSearch,
                        partial(choose_search, eps=hint, min_samples=MIN_SAMPLES),
                    )
                )
                results.append([f"{name} {dims}-D", rows, job, tree, brute, auto, f"{auto / min(tree, brute):.2f}x"])
    table(["Points", "Rows", "Job", "k-d tree", "Brute force", "Automatic", "Against the better"], results)
