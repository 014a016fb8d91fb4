"""Every kind of neighbour search over one cloud, and points to try them on."""

import numpy as np

from dbscan_cli.engine.kdtree.search import KDTreeSearch
from dbscan_cli.engine.wide.search import WideSearch


def streaming_search(cloud):
    """The wide search with no cache of pairs, as on a table with too many neighbours to store."""
    search = WideSearch(cloud)
    search._crowded_radius = 0
    return search


def searches(cloud):
    return KDTreeSearch(cloud), KDTreeSearch(cloud, 0.5), WideSearch(cloud), streaming_search(cloud)


def outcome(clustering):
    return clustering.labels.tolist(), clustering.core.tolist()


def lumpy(rows, dims, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.random((12, dims)) * 12
    points = centres[rng.integers(12, size=rows)] + rng.normal(size=(rows, dims)) * rng.uniform(0.3, 1, (rows, 1))
    return np.concatenate([points, rng.random((rows // 10, dims)) * 12])


def falling_spectrum(rows, dims, seed=0):
    """Clusters that vary most along a few directions, none of which is an axis, as embeddings do."""
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(30, dims))[rng.integers(30, size=rows)]
    points += rng.normal(size=(rows, dims)) * rng.uniform(0.1, 0.8, (rows, 1))
    return points / np.arange(2, dims + 2) @ np.linalg.qr(rng.normal(size=(dims, dims)))[0]
