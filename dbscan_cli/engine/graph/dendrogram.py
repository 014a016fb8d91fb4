"""The order in which a spanning tree's edges join the points, as a binary tree."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.graph.edges import Edges
from dbscan_cli.errors import CompileError
from dbscan_cli.native.runtime import Kernel, inline
from dbscan_cli.threads import for_each, slices

_SMALL = 20_000  # points that plain Python gets through in the time that loading the kernels takes
_PARENT, _NODE = 0, 1


class Dendrogram(NamedTuple):
    """A binary tree with a node for each point, and then one for each edge. A parent follows its children."""

    parents: Ints  # [node]: -1 at the top
    lengths: Floats  # [edge]: rising
    members: Ints  # [edge]: one of the points that it joins
    sizes: Ints  # [edge]: how many points it joins
    smaller: Ints  # [edge]: how many of those are on its smaller side

    @property
    def points(self) -> int:
        return len(self.parents) - len(self.lengths)


def single_linkage(points: int, edges: Edges) -> Dendrogram:
    edges = _sorted(edges)
    count = len(edges.lengths)
    sets = np.empty((points, 2), np.int32)  # side by side, since a lookup wants both
    sets[:, _PARENT], sets[:, _NODE] = -1, np.arange(points, dtype=np.int32)
    parents, sizes, smaller = (
        np.full(points + count, -1, np.int32),
        np.empty(count, np.int32),
        np.empty(count, np.int32),
    )
    _run(_link, points, count, edges.first, edges.second, sets, parents, sizes, smaller)
    return Dendrogram(parents, edges.lengths, edges.first, sizes, smaller)


def _sorted(edges: Edges) -> Edges:
    """Sorts by length. Sorting numbers is several times as fast as finding their order, so each carries its index."""
    index_bits = max(len(edges.lengths) - 1, 1).bit_length()
    keys = edges.lengths.view(np.int64) >> index_bits << index_bits  # such floats sort as their bits do
    keys |= np.arange(len(keys))
    keys.sort()
    keys &= (1 << index_bits) - 1
    result = Edges(np.empty_like(edges.first), np.empty_like(edges.second), np.empty_like(edges.lengths))

    def gather(part: slice) -> None:
        for source, target in zip(edges, result, strict=True):
            target[part] = source.take(keys[part])

    for_each(gather, slices(len(keys), 2**17))
    if (result.lengths[1:] < result.lengths[:-1]).any():  # some differed only in the bits that the index took
        return result.select(np.argsort(result.lengths, kind="stable"))
    return result


def inherit(parents: Ints, values: Ints) -> None:
    """Gives each node whose value is -1 that of its nearest ancestor with one. A parent must follow its children."""
    _run(_inherit, len(parents), parents, values)


def subtree_sums(dendrogram: Dendrogram, weights: Floats) -> Floats:
    """Returns the weight of each node's points."""
    sums = np.concatenate([weights, np.zeros(len(dendrogram.lengths))])
    _run(_add_upward, len(sums), dendrogram.parents, sums)
    return sums


def _run(kernel: Kernel[...], size: int, *args: Any) -> None:
    """Runs a kernel that is one loop. It runs as Python on a small tree, or where it cannot be compiled."""
    if size > 2 * _SMALL or kernel.is_loaded:
        with suppress(CompileError):
            kernel(1, size, *args)
            return
    kernel.function(0, size, *(arg.data if isinstance(arg, np.ndarray) else arg for arg in args))


@inline
def _root(sets: Ints, point: int) -> int:
    """Finds a point's root, whose parent is minus the size of its set."""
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
