"""Builds the single-linkage dendrogram from a spanning tree."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.graph.components import Edges
from dbscan_cli.native.runtime import Kernel, inline

_PARENT, _NODE = 0, 1


class Dendrogram(NamedTuple):
    """A binary tree with a node for each point, and then one for each edge. A parent follows its children."""

    parents: Ints  # [node]: -1 for a root
    lengths: Floats  # [edge]: in the order of linking
    members: Ints  # [edge]: one of the points that it joins
    sizes: Ints  # [edge]: how many points it joins
    smaller: Ints  # [edge]: how many of those are on its smaller side

    @property
    def points(self) -> int:
        return len(self.parents) - len(self.lengths)


def single_linkage(points: int, edges: Edges) -> Dendrogram:
    return link_in_order(points, edges.select(np.argsort(edges.lengths)))


def link_in_order(points: int, edges: Edges) -> Dendrogram:
    count = len(edges.lengths)
    sets = np.empty((points, 2), np.int32)  # a union-find; interleaved, since a lookup reads both columns
    sets[:, _PARENT], sets[:, _NODE] = -1, np.arange(points, dtype=np.int32)
    parents = np.full(points + count, -1, np.int32)
    sizes, smaller = np.empty(count, np.int32), np.empty(count, np.int32)
    _link(1, points, count, edges.first, edges.second, sets, parents, sizes, smaller)
    return Dendrogram(parents, edges.lengths, edges.first, sizes, smaller)


def inherit(parents: Ints, values: Ints) -> None:
    """Replaces each value of -1 with that of the nearest ancestor that has one. Parents must follow their children."""
    _inherit(1, len(parents), parents, values)


def subtree_sums(dendrogram: Dendrogram, weights: Floats) -> Floats:
    """Returns the weight of each node's points."""
    sums = np.concatenate([weights, np.zeros(len(dendrogram.lengths))])
    _add_upward(1, len(sums), dendrogram.parents, sums)
    return sums


@inline
def _root(sets: Ints, point: int) -> int:
    """Union-find lookup with path halving. A root's parent entry holds minus the size of its set."""
    while sets[point, _PARENT] >= 0:
        parent = sets[point, _PARENT]
        if sets[parent, _PARENT] < 0:
            return parent
        sets[point, _PARENT] = sets[parent, _PARENT]
        point = sets[parent, _PARENT]
    return point


@Kernel
def _link(
    _task: int,
    points: int,
    edges: int,
    first: Ints,
    second: Ints,
    sets: Ints,
    parents: Ints,
    sizes: Ints,
    smaller: Ints,
) -> None:
    """Merges the sets along each sorted edge, by size, and records the new dendrogram node."""
    for edge in range(edges):
        large, small = _root(sets, first[edge]), _root(sets, second[edge])
        if sets[large, _PARENT] > sets[small, _PARENT]:
            large, small = small, large
        smaller[edge] = -sets[small, _PARENT]
        sizes[edge] = smaller[edge] - sets[large, _PARENT]
        parents[sets[large, _NODE]] = parents[sets[small, _NODE]] = points + edge
        sets[small, _PARENT], sets[large, _PARENT], sets[large, _NODE] = large, -sizes[edge], points + edge


@Kernel
def _inherit(_task: int, nodes: int, parents: Ints, values: Ints) -> None:
    for node in range(nodes - 1, -1, -1):
        if values[node] < 0 and parents[node] >= 0:
            values[node] = values[parents[node]]


@Kernel
def _add_upward(_task: int, nodes: int, parents: Ints, sums: Floats) -> None:
    for node in range(nodes):
        if parents[node] >= 0:
            sums[parents[node]] += sums[node]
