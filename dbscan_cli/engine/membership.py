"""Soft membership: each cluster's share of a point's nearest neighbours, of which the point itself is one.

A neighbour's vote falls in a straight line from 1 at the point to 0 at the farthest neighbour. So ties for the last
place do not matter, and a point that is far from all others has little but its own vote.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.kdtree.geometry import leaf_distances, point_box_distances
from dbscan_cli.engine.kdtree.nodes import KDTree, all_lanes, is_leaf, leaf_of, step, walk_from
from dbscan_cli.engine.kdtree.search import KDTreeSearch
from dbscan_cli.engine.manifold.neighbours import InvertedFile, Neighbours, insert_neighbour, k_means_cells
from dbscan_cli.engine.manifold.reduce import Reducer, distinct_rows
from dbscan_cli.engine.methods.base import Capability, Fit, Prediction
from dbscan_cli.engine.metrics import SMALLEST_EPS
from dbscan_cli.engine.pairwise.dense import pairwise_search
from dbscan_cli.native.lanes import LANES, less, lowest_bit, stack_array, store
from dbscan_cli.native.runtime import Kernel
from dbscan_cli.threads import for_each, slices

NEIGHBOURS = 16
_MOST_TREE_DIMS = 6  # with more, the approximate search of the manifold method is faster
_BATCH_VALUES = 2**19  # in the table of votes

# The points to search for, in an order that is quick, and a function from a slice of them to their neighbours.
_Finder = tuple[Ints, Callable[[slice], Neighbours]]


def memberships(fit: Fit) -> Floats:
    """Returns the shares as [cluster, point]. In `predict`, a point's other neighbours are the model's points."""
    cloud, labels, start = fit.index.cloud, fit.clustering.labels, 0
    if not len(cloud) or not fit.clustering.count:
        return np.zeros((fit.clustering.count, len(cloud)))
    if isinstance(fit, Prediction):
        if Capability.CENTRES in fit.method.supports:
            return _by_centres(fit)
        model, start = fit.nearest_cores, fit.nearest_cores.start
        labels = np.append(model.labels[:start], labels)
        cloud = replace(model.cloud, weights=(np.arange(len(labels)) < start).astype(np.float64))
    uses_tree = cloud.dims <= _MOST_TREE_DIMS or bool(cloud.axis_limits)
    count = NEIGHBOURS - 1 if start else NEIGHBOURS
    finder = _tree_finder if uses_tree else _projected_finder
    queries, find = (finder if cloud.metric.has_norm else _pairwise_finder)(cloud, start, count)
    width = fit.clustering.count + 1  # the first is for the noise
    shares = np.empty((width - 1, len(queries)))

    def vote(part: slice) -> None:
        points, found = queries[part], find(part)
        votes = _votes(cloud, found)
        cells = np.arange(len(points))[:, None] * width + labels[found.points] + 1
        totals = np.bincount(cells.ravel(), votes.ravel(), len(points) * width).reshape(-1, width)
        if start:
            totals[np.arange(len(points)), labels[points] + 1] += 1
        sums = totals.sum(axis=1)
        shares[:, points - start] = totals[:, 1:].T / np.where(sums > 0, sums, 1)

    for_each(vote, slices(len(queries), _BATCH_VALUES // max(width, 2 * NEIGHBOURS)))
    return shares


def _votes(cloud: Cloud, found: Neighbours) -> Floats:
    is_found = found.points >= 0
    lengths = cloud.metric.reduced_to_length(np.where(is_found, found.reduced, 0).astype(np.float64))
    farthest = lengths.max(axis=1, keepdims=True)
    votes = is_found - lengths / np.where(farthest > 0, farthest, 1)
    return votes if cloud.weights is None else votes * cloud.weights[found.points]


def _by_centres(fit: Fit) -> Floats:
    """Lets the centres vote by their inverse squared distance, as in fuzzy c-means, for a model that has no points."""
    cloud, centres = fit.index.cloud, fit.clustering.per_cluster["centre"]
    points = cloud.positions(slice(None))
    lengths = np.array([np.linalg.norm(points - centre, axis=1) for centre in centres]).clip(SMALLEST_EPS)
    votes = np.square(lengths.min(axis=0) / lengths)
    return votes / votes.sum(axis=0)


def _projected_finder(cloud: Cloud, start: int, count: int) -> _Finder:
    known = np.arange(len(cloud)) if cloud.weights is None else np.flatnonzero(cloud.weights)
    known = known if len(known) else np.arange(len(cloud))
    # Copies of a point past `count` are never needed, and would make one huge cell.
    copies = distinct_rows(cloud, known)[1]
    order = np.argsort(copies, kind="stable")
    known = known[order[np.arange(len(order)) - np.searchsorted(copies[order], copies[order]) < count]]
    reducer = Reducer.fit(cloud, known)
    vectors = reducer.apply(cloud, known)
    index = InvertedFile(vectors, k_means_cells(vectors, cloud.metric.norm), cloud.metric.norm)
    queries = np.arange(start, len(cloud))

    def find(part: slice) -> Neighbours:
        found = index.nearest(reducer.apply(cloud, queries[part]), count)
        return found._replace(points=np.where(found.points < 0, -1, known[found.points]))

    return queries, find


def _pairwise_finder(cloud: Cloud, start: int, count: int) -> _Finder:
    points, reduced = pairwise_search(cloud).nearest_lists(count)
    return np.arange(start, len(cloud)), lambda part: Neighbours(points[start:][part], reduced[start:][part])


def _tree_finder(cloud: Cloud, start: int, count: int) -> _Finder:
    tree = KDTreeSearch(cloud).tree
    slots = np.flatnonzero(tree.rows >= start).astype(np.int32)

    def find(part: slice) -> Neighbours:
        shape = len(slots[part]), count
        found = Neighbours(np.full(shape, -1, np.int32), np.full(shape, np.inf))
        _find_in_tree(1, tree, slots[part], *shape, found)
        return found

    return tree.rows[slots], find


@Kernel
def _find_in_tree(_task: int, tree: KDTree, slots: Ints, size: int, count: int, found: Neighbours) -> None:
    """Lists the nearest points that have any weight, for each of the slots."""
    distances, last = stack_array(1, LANES), count - 1
    for query in range(size):
        slot = slots[query]
        walk = walk_from(leaf_of(tree, slot))
        while walk.node >= 0:
            node, limit = walk.node, found.reduced[query, last]
            is_near = tree.node_weight[node] > 0 and point_box_distances(tree, slot, node)[0] < limit
            if is_near and is_leaf(tree, node):
                reduced = leaf_distances(tree, slot, node)
                store(distances, 0, 0, reduced)
                nearer = less(reduced, limit) & all_lanes(tree, node)
                while nearer:
                    lane = lowest_bit(nearer)
                    nearer &= nearer - 1
                    other = tree.start[node] + lane
                    if not tree.weighted or tree.weights[other] > 0:
                        insert_neighbour(found, query, last, tree.rows[other], distances[0, lane])
            walk = step(tree, walk, is_near)
