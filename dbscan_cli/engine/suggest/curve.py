"""What DBSCAN finds at every eps, read from the spanning tree."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.graph.dendrogram import Dendrogram, inherit, single_linkage
from dbscan_cli.engine.graph.spanning_tree import SpanningTree
from dbscan_cli.engine.metrics import L2, SMALLEST_EPS
from dbscan_cli.engine.suggest.ladder import ladder


class EpsCurve(NamedTuple):
    """By rising eps: from about the least k-distance, to where nothing more can join."""

    eps: Floats
    core_share: Floats
    clusters: Ints
    # The logarithm of the effective number of clusters: of one over the chance that two core points share one.
    # Only pairs count that some eps joins, so groups and time do not raise it.
    diversity: Floats


def eps_curve(tree: SpanningTree, sorted_cores: Floats) -> EpsCurve:
    """Some core distance must be above 0 and finite."""
    cloud = tree.search.cloud
    dendrogram = single_linkage(len(cloud), tree.edges)
    positive = sorted_cores[np.searchsorted(sorted_cores, 0, side="right") : np.searchsorted(sorted_cores, np.inf)]
    ends = np.array([positive[len(positive) // 200], max(positive[-1], dendrogram.lengths.max(initial=0))])
    eps = ladder(*np.maximum(cloud.from_length(cloud.metric.reduced_to_length(ends)), SMALLEST_EPS))
    radii = _reduced_radii(cloud, eps)
    cores, joins = (np.searchsorted(values, radii, side="right") for values in (sorted_cores, dendrogram.lengths))
    # An edge adds this many ordered pairs to those that share a cluster. Each core point is a pair with itself.
    added = np.multiply(dendrogram.smaller, dendrogram.sizes - dendrogram.smaller, dtype=np.int64)
    together = 2 * np.append(0, np.cumsum(added))[joins] + cores
    is_one_tree = len(dendrogram.lengths) >= cores[-1] - 1
    joinable = np.square(cores, dtype=float) if is_one_tree else _pairs_within_trees(tree, dendrogram, radii)
    diversity = np.log(np.maximum(joinable, 1) / np.maximum(together, 1))
    return EpsCurve(eps, cores / len(cloud), cores - joins, diversity)


def noise_shares(tree: SpanningTree, eps: Floats) -> Floats:
    """Returns the share of the points that are neither core nor border, at each eps."""
    reached = np.sort(np.minimum(tree.cores, tree.search.reach_distances(tree.cores)))
    return 1 - np.searchsorted(reached, _reduced_radii(tree.search.cloud, eps), side="right") / len(reached)


def _reduced_radii(cloud: Cloud, eps: Floats) -> Floats:
    lengths = cloud.to_length(eps)
    lengths = lengths + cloud.slack(lengths)
    return lengths * lengths if cloud.metric.norm == L2 else lengths


def _pairs_within_trees(tree: SpanningTree, dendrogram: Dendrogram, radii: Floats) -> Floats:
    """Returns the sum, over the trees of the forest, of their number of core points squared."""
    tops = np.where(dendrogram.parents < 0, np.arange(len(dendrogram.parents)), -1).astype(np.int32)
    inherit(dendrogram.parents, tops)
    steps = len(radii) + 1
    keys = np.sort(tops[: dendrogram.points].astype(np.int64) * steps + np.searchsorted(radii, tree.cores))
    trees, first_steps = np.divmod(keys, steps)
    places = np.arange(len(keys))
    earlier = places - np.maximum.accumulate(np.where(np.diff(trees, prepend=-1) != 0, places, 0))
    return np.cumsum(np.bincount(first_steps, 2 * earlier + 1, steps))[:-1].astype(float)
