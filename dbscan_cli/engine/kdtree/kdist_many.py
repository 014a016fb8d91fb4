"""Finds k-distances for a large k or with weights, in memory that does not grow with k.

Whole nodes well inside the answer are only weighed. Single points are looked at in a thin ring around it.
"""

from math import inf
from typing import NamedTuple

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.kdtree.geometry import leaf_distances, point_box_distances
from dbscan_cli.engine.kdtree.nodes import (
    KDTree,
    all_lanes,
    is_leaf,
    step,
    walk_from,
    weight_of,
)
from dbscan_cli.native.lanes import (
    broadcast,
    less,
    less_equal,
    lowest_bit,
    reduce_min,
    stack_array,
    store,
    where,
)
from dbscan_cli.native.runtime import Kernel, inline

_RING_SIZE = 4096
_RING_ROOM = _RING_SIZE + 8
_DISTANCE, _WEIGHT, _LEAF = 0, 1, 2


class Ring(NamedTuple):
    inside: float  # the weight up to the inner radius
    weight: float  # the weight from there up to the outer radius
    size: int  # how many entries hold that weight; past _RING_SIZE they are not kept
    beyond: float  # no point outside the ring is nearer than this


@inline
def _collect(tree: KDTree, slot: int, leaf: int, inner: float, outer: float, entries: Floats) -> Ring:
    """Weighs what lies up to `inner` from a point, and lists in `entries` what lies from there to `outer`."""
    inside, weight, size, beyond = 0.0, 0.0, 0, inf
    walk = walk_from(leaf)
    while walk.node >= 0:
        node, descend = walk.node, False
        if tree.node_weight[node] == 0:
            walk = step(tree, walk, False)
            continue
        gap, span = point_box_distances(tree, slot, node)
        if not gap <= outer:
            beyond = gap if gap < beyond else beyond
        elif span <= inner:
            inside += tree.node_weight[node]
        elif gap == span or (size > _RING_SIZE and inner < gap and span <= outer):
            size = _enter(entries, size, gap, tree.node_weight[node])
            weight += tree.node_weight[node]
        elif is_leaf(tree, node):
            reduced, present = leaf_distances(tree, slot, node), all_lanes(tree, node)
            store(entries, _LEAF, 0, reduced)
            inside += weight_of(tree, node, less_equal(reduced, inner) & present)
            if size == 0:
                beyond = min(beyond, reduce_min(where(less(broadcast(outer), reduced) & present, reduced, inf)))
            elif less(broadcast(outer), reduced) & present:
                beyond = outer
            lanes = less_equal(reduced, outer) & ~less_equal(reduced, inner) & present
            while lanes:
                point_weight = weight_of(tree, node, lanes & -lanes)
                size = _enter(entries, size, entries[_LEAF, lowest_bit(lanes)], point_weight)
                weight, lanes = weight + point_weight, lanes & (lanes - 1)
        else:
            descend = True
        walk = step(tree, walk, descend)
    return Ring(inside, weight, size, beyond)


@inline
def _enter(entries: Floats, size: int, reduced_distance: float, weight: float) -> int:
    """Adds an entry to the ring, and returns its new size."""
    entries[_DISTANCE, min(size, _RING_SIZE)], entries[_WEIGHT, min(size, _RING_SIZE)] = reduced_distance, weight
    return size + int(weight > 0)


@inline
def _select(entries: Floats, size: int, missing: float) -> float:
    """Returns the least distance up to which the entries weigh `missing`, by quickselect."""
    while True:
        pivot, under, equal = entries[_DISTANCE, size >> 1], 0.0, 0.0
        for index in range(size):
            under += entries[_WEIGHT, index] * (entries[_DISTANCE, index] < pivot)
            equal += entries[_WEIGHT, index] * (entries[_DISTANCE, index] == pivot)
        lower = under >= missing
        if not lower:
            missing -= under + equal
        kept = 0
        for index in range(size):
            reduced_distance = entries[_DISTANCE, index]
            entries[_DISTANCE, kept], entries[_WEIGHT, kept] = reduced_distance, entries[_WEIGHT, index]
            kept += reduced_distance < pivot if lower else reduced_distance > pivot
        if missing <= 0 or kept == 0:
            return pivot
        size = kept


@inline
def _kth_by_rings(tree: KDTree, slot: int, leaf: int, min_weight: float, guess: float, entries: Floats) -> float:
    """Returns one point's k-distance.

    A ring moves and widens from the guess until it holds the answer, and is halved while it is too full.
    """
    width = 2 / (1 + min(min_weight, tree.stop[0]) ** 0.5)
    inner, outer, low, high = guess / (1 + width), guess * (1 + width), 0.0, inf
    while True:
        ring = _collect(tree, slot, leaf, inner, outer, entries)
        width = min(width * (2 + width), 1e6)
        if ring.inside >= min_weight:
            if inner == low:
                return inner
            high = outer = inner
            inner = max(low, outer / (1 + width)) if width < 1e3 else low
        elif ring.inside + ring.weight < min_weight:
            if ring.beyond == inf or outer == high:
                return high
            low = inner = outer
            outer = min(high, max(inner * (1 + width), ring.beyond, 1e-300))
        elif ring.size <= _RING_SIZE:
            return _select(entries, ring.size, min_weight - ring.inside)
        else:
            low, high, outer, width = inner, outer, (inner + outer) / 2, 1e6
            if not low < outer < high:
                return high


@Kernel
def kth_of_many(task: int, tree: KDTree, min_weight: float, result: Floats) -> None:
    """Finds the k-distances for any k and any weights. Each point's answer is the guess for the next."""
    entries, guess = stack_array(3, _RING_ROOM), 0.0
    for leaf in range(tree.task_roots[task], tree.subtree_end[tree.task_roots[task]]):
        if not is_leaf(tree, leaf):
            continue
        for slot in range(tree.start[leaf], tree.stop[leaf]):
            result[slot] = _kth_by_rings(tree, slot, leaf, min_weight, guess, entries)
            guess = result[slot] if result[slot] < inf else 0.0
