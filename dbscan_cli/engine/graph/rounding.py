"""The spanning tree of rounded data, in which distances of about one rounding step say nothing about density."""

import numpy as np

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.graph.spanning_tree import SpanningTree, spanning_tree
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.suggest.ladder import largest_step

_STEPS = 1.5  # reaches the adjacent values even if other columns differ a little, but does not cross an empty step


def resolution(cloud: Cloud) -> float:
    """Returns the distance up to which rounding hides how far apart points are, or 0 if no column is rounded."""
    return _STEPS * largest_step(cloud) if len(cloud) else 0.0


def tree_allowing_for_rounding(index: NeighborIndex, min_samples: int) -> SpanningTree:
    """Returns the minimum spanning tree for rounded data, such as ages in whole years.

    Let r be `resolution(cloud)`, 1.5 times the largest rounding step. Points within r of each other count as being at
    distance 0. A point with n >= min_samples points within r gets the core distance r * (min_samples / n) ** (1 / d),
    as if they were spread evenly over the d columns that vary.
    """
    cloud, cores = index.cloud, index.cores(min_samples)
    step = resolution(cloud)
    radius = cloud.radius(step)
    is_dense = cores <= radius.reduced
    if not step or not is_dense.any():
        return index.spanning_tree(min_samples)
    search = index.search(None, min_samples)
    surplus = np.round(search.count(radius, np.inf)[is_dense] / min_samples, 9)  # equal sums of weights stay tied
    dims = np.count_nonzero(np.ptp(cloud.coords, axis=0))
    estimates = cloud.metric.length_to_reduced((radius.length - radius.slack) / surplus ** (1 / dims))

    # The search uses true distances. Core distances just above the resolution hide the shorter ones from it, and
    # in the order of the estimates they give the same tree.
    cores = cores.copy()
    cores[is_dense] = radius.reduced + np.unique(estimates, return_inverse=True)[1] * np.spacing(radius.reduced)
    edges = spanning_tree(search, cores).edges
    is_short = edges.lengths <= cores[is_dense].max()
    cores[is_dense] = estimates
    lengths = np.where(is_short, np.maximum(cores[edges.first], cores[edges.second]), edges.lengths)
    return SpanningTree(search, cores, edges._replace(lengths=lengths))
