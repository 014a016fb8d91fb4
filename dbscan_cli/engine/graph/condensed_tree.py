"""HDBSCAN's condensed tree: the single-linkage hierarchy without the splits that are below the minimum size."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints, Numbers
from dbscan_cli.engine.cloud import WEIGHT_TOLERANCE, Cloud
from dbscan_cli.engine.graph.dendrogram import Dendrogram, inherit, single_linkage, subtree_sums
from dbscan_cli.engine.graph.spanning_tree import SpanningTree
from dbscan_cli.engine.metrics import Metric


class CondensedTree(NamedTuple):
    """The clusters, children before parents. Distances are in the metric's units, and points are indexed by slot."""

    parents: Ints  # [cluster]: -1 for a root
    births: Floats  # [cluster]: the distance at which its parent splits; infinite for a root
    deaths: Floats  # [cluster]: the distance at which it splits or vanishes
    sizes: Floats  # [cluster]: its weight at birth
    stabilities: Floats  # [cluster]: its excess of mass: weight integrated over λ = 1 / distance
    groups: Ints  # [cluster]
    last_clusters: Ints  # [point]: the deepest cluster that contains it, or -1
    exits: Floats  # [point]: the distance at which it falls out of that cluster


def condense(tree: SpanningTree, min_sizes: Numbers) -> CondensedTree:
    """Returns the condensed tree. `min_sizes` is the minimum cluster weight for each group."""
    cloud, rows = tree.search.cloud, tree.search.rows
    dendrogram = single_linkage(len(cloud), tree.edges)
    nodes, parents, lengths, sizes = _large_nodes(tree, dendrogram, min_sizes)
    # From here on, a component is an index into `nodes`.
    components = np.full(len(dendrogram.parents) + 1, -1, np.int32)  # the extra entry stands for no parent
    components[nodes] = np.arange(len(nodes), dtype=np.int32)
    inherit(dendrogram.parents, components)
    above = components.take(parents)
    children = np.bincount(above + 1, minlength=len(nodes) + 1)
    children[0] = 2  # a root starts a cluster, as the child of a split does
    starts = np.flatnonzero(children.take(above + 1) > 1)
    ends = np.flatnonzero(children[1:] != 1)
    clusters = np.full(len(nodes) + 1, -1, np.int32)
    clusters[starts] = np.arange(len(starts), dtype=np.int32)
    inherit(above, clusters)

    # Duplicates are not infinitely dense: they stand for the space halfway to the points that they join.
    piles = np.flatnonzero((lengths == 0) & (above >= 0))
    lengths[piles] = lengths[above[piles]] / 2
    distances = np.append(cloud.from_length(lengths), np.inf)
    with np.errstate(divide="ignore", over="ignore"):
        densities = 1 / distances
        excess = sizes * (densities[:-1] - densities.take(above))
    deaths = np.empty(len(starts))
    deaths[clusters[ends]] = distances[ends]
    members = np.concatenate([np.arange(len(cloud), dtype=np.int32), dendrogram.members])[nodes[starts]]
    last_components = components[: len(cloud)]
    return CondensedTree(
        parents=clusters[above[starts]],
        births=distances[above[starts]],
        deaths=deaths,
        sizes=sizes[starts].astype(np.float64),
        stabilities=np.bincount(clusters[:-1], excess, len(starts)).astype(np.float64),
        groups=np.zeros(len(starts), np.int32) if cloud.groups is None else cloud.groups[rows[members]],
        last_clusters=clusters.take(last_components),
        exits=distances.take(last_components),
    )


class _LargeNodes(NamedTuple):
    nodes: Ints
    parents: Ints  # in the dendrogram
    lengths: Floats  # the length below which each node splits
    sizes: Numbers


def _large_nodes(tree: SpanningTree, dendrogram: Dendrogram, min_sizes: Numbers) -> _LargeNodes:
    """Returns the nodes that reach the minimum size. Tied edges are removed together, so a tie leaves one node."""
    cloud, rows, points = tree.search.cloud, tree.search.rows, dendrogram.points
    point_sizes: Numbers = np.ones(1, np.int32)
    edge_sizes: Numbers = dendrogram.sizes
    if cloud.weights is not None:
        point_sizes, edge_sizes = np.split(subtree_sums(dendrogram, cloud.weights[rows]), [points])
    needed = point_needs = edge_needs = min_sizes * (1 - WEIGHT_TOLERANCE)
    if cloud.groups is not None:
        point_needs = needed[cloud.groups[rows]]
        edge_needs = point_needs[dendrogram.members]
    # A single heavy point can be a cluster, at distances where it is a core point.
    heavy = np.flatnonzero((point_sizes >= point_needs) & (tree.cores < np.inf))
    edges = np.flatnonzero(edge_sizes >= edge_needs)

    levels = np.append(_levels(cloud, dendrogram.lengths), np.inf)
    nodes = np.concatenate([heavy, points + edges])
    lengths = np.concatenate([_lengths(cloud, tree.cores[heavy]), levels[edges]])
    sizes = np.concatenate([np.broadcast_to(point_sizes, points)[heavy], edge_sizes[edges]])
    parents = dendrogram.parents.take(nodes)
    is_distinct = levels.take(np.maximum(parents - points, -1)) > lengths + cloud.slack(lengths)
    if is_distinct.all():
        return _LargeNodes(nodes, parents, lengths, sizes)
    return _LargeNodes(nodes[is_distinct], parents[is_distinct], lengths[is_distinct], sizes[is_distinct])


def _lengths(cloud: Cloud, reduced: Floats) -> Floats:
    """Converts reduced distances to a new array of lengths."""
    lengths = cloud.metric.reduced_to_length(reduced).copy()
    if cloud.metric is Metric.COSINE:
        # Normalising leaves parallel vectors a few bits apart, but they are duplicates.
        lengths[lengths < 2.0**-50] = 0
    return lengths


def _levels(cloud: Cloud, reduced: Floats) -> Floats:
    """Converts sorted edges to lengths, and gives each run of tied lengths the value of its first."""
    lengths = _lengths(cloud, reduced)
    is_tied = lengths[1:] <= lengths[:-1] + cloud.slack(lengths[:-1])
    lengths[1:][is_tied] = 0
    return np.maximum.accumulate(lengths)
