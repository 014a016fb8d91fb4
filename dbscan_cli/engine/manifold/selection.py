"""Step 5: runs HDBSCAN on the layout at many minimum cluster sizes, and keeps the result that fits the graph best."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.graph.condensed_tree import condense
from dbscan_cli.engine.graph.spanning_tree import SpanningTree, spanning_tree
from dbscan_cli.engine.graph.tree_selection import beats_descendants, child_counts, flat_labels, level_nearest
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.manifold.graph import Graph, spread, votes
from dbscan_cli.engine.search import in_row_order, in_slot_order

SMALLEST_SIZE = 5  # also HDBSCAN's min_samples
_SIZE_STEP = 1.5
_NEAR_TIE = 0.9  # of the best score


class ScoredLabels(NamedTuple):
    labels: Ints
    modularity: float = 0
    score: float = 0


def select_clusters(graph: Graph, layout: Floats, weights: Floats, min_size: int | None, count: int | None) -> Ints:
    """Returns the best clustering of the layout, or one cluster if none is found. Only `min_size` counts weights."""
    candidates = list(_candidates(_spanning_tree(layout, None if min_size is None else weights), min_size, count))
    if count is not None:
        misses = [abs(labels.max() + 1 - count) for labels in candidates]
        candidates = [labels for labels, miss in zip(candidates, misses, strict=True) if miss == min(misses)]
    scored, needed = [], 0.0
    for labels in candidates:
        if (1 - 1 / (labels.max() + 1)) * _coverage(labels) >= needed:  # an upper bound on the score
            scored.append(_scored(graph, labels))
            needed = max(needed, _NEAR_TIE * scored[-1].score)
    # Near ties go to modularity alone, so that the seed seldom decides between a coarse level and a fine one.
    contenders = (each for each in scored if each.score >= needed)
    best = max(contenders, key=lambda each: each.modularity, default=ScoredLabels(np.zeros(len(weights), np.int32)))
    # The layout leaves some points between the clusters although most of their edges lead into one.
    found = votes(graph, best.labels)
    joins = (best.labels == NOISE) & (found.for_winner > graph.degrees / 2)
    return np.where(joins, found.winners, best.labels)


def _spanning_tree(layout: Floats, weights: Floats | None) -> SpanningTree:
    """Returns HDBSCAN's tree. Core distances ignore the weights, or each much repeated row would be a density peak."""
    index = NeighborIndex(Cloud(layout))
    if weights is None:
        return index.spanning_tree(SMALLEST_SIZE)
    search = NeighborIndex(Cloud(layout, weights=weights)).search(None, SMALLEST_SIZE)
    return spanning_tree(search, in_slot_order(search, index.k_distances(SMALLEST_SIZE) ** 2))


def _candidates(spanning: SpanningTree, min_size: int | None, count: int | None) -> Iterator[Ints]:
    """Yields labels for rising minimum sizes: of the most stable clusters and of the leaves, or of about `count`."""
    size = min_size or SMALLEST_SIZE
    while len((tree := condense(spanning, np.array([size]))).parents) > 1:
        if count is None:
            stable, leaves = beats_descendants(tree, tree.parents >= 0), child_counts(tree) == 0
            choices = [leaves] if np.array_equal(stable, leaves) else [stable, leaves]
        else:
            choices = [level_nearest(tree, count)]
        for chosen in choices:
            yield in_row_order(spanning.search, flat_labels(tree, chosen)[1])
        if min_size is not None and count is None:
            return
        size = round(size * _SIZE_STEP)


def _scored(graph: Graph, labels: Ints) -> ScoredLabels:
    """Scores labels by Newman's modularity, once they are spread to the noise.

    Modularity alone splits broad clusters, because k clusters cannot score above 1 - 1 / k. So it is multiplied by
    the square of assortativity, which has no such limit, and by `_coverage`.
    """
    full, total = spread(graph, labels), graph.degrees.sum()
    by_chance = np.square(np.bincount(full + 1, graph.degrees) / total).sum()
    modularity = max(votes(graph, full).for_own.sum() / total - by_chance, 0)
    assortativity = modularity / (1 - by_chance)  # 1 if no edge joins two clusters, 0 if as many do as by chance
    return ScoredLabels(labels, modularity, modularity * assortativity**2 * _coverage(labels))


def _coverage(labels: Ints) -> float:
    """Returns the fourth root of the share of points in clusters. The share itself varies too much with the seed."""
    return float(np.mean(labels != NOISE) ** 0.25)
