"""Finds k-distances: the distance from each point to its k-th nearest neighbour, counting the point itself.

For small k without weights, each point keeps a sorted list of its k nearest distances. Otherwise a ring search uses
memory that does not grow with k: it guesses an inner and an outer radius, only sums the weight inside the inner one,
and selects the answer among the points between the two.
"""

from math import inf
from typing import NamedTuple

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.kdtree.geometry import (
    lane_box_distances,
    leaf_distances,
    may_have_neighbours,
    min_box_distance,
    point_box_distances,
)
from dbscan_cli.engine.kdtree.nodes import Bits, KDTree, all_lanes, flagged_lanes, is_leaf, step, walk_from, weight_of
from dbscan_cli.native.lanes import (
    LANES,
    broadcast,
    less,
    less_equal,
    load,
    lowest_bit,
    maximum,
    minimum,
    reduce_max,
    reduce_min,
    stack_array,
    store,
    where,
)
from dbscan_cli.native.runtime import Kernel, inline

MAX_SMALL_K = 40
_LIST_ROWS = MAX_SMALL_K + 1  # the last row holds one leaf's distances
_RING_SIZE = 4096
_RING_ROOM = _RING_SIZE + 8  # with spare columns, where entries that overflow the ring are written
_DISTANCE, _WEIGHT, _LEAF = 0, 1, 2  # rows of a scratch array: the ring's entries, and one leaf's distances


@inline
def _init_from_own_leaf(tree: KDTree, leaf: int, k: int, best: Floats) -> None:
    """Initialises each point's sorted list from its own leaf, by a branch-free insertion sort in all lanes at once."""
    for rank in range(k):
        store(best, rank, 0, broadcast(inf))
    for slot in range(tree.start[leaf], tree.stop[leaf]):
        reduced = leaf_distances(tree, slot, leaf)
        reduced = where(less_equal(reduced, inf), reduced, inf)
        for rank in range(min(k, slot - tree.start[leaf] + 1)):
            kept = load(best, rank, 0)
            store(best, rank, 0, minimum(kept, reduced))
            reduced = maximum(kept, reduced)


@inline
def _insert_nearer(tree: KDTree, slot: int, other: int, lane: int, k: int, best: Floats) -> None:
    """Updates `best[:k, lane]`, the k smallest distances from the point at `slot`, with the leaf `other`."""
    if not may_have_neighbours(tree, slot, other, best[k - 1, lane]):
        return
    reduced = leaf_distances(tree, slot, other)
    nearer = less(reduced, best[k - 1, lane]) & all_lanes(tree, other)
    store(best, MAX_SMALL_K, 0, reduced)
    while nearer:
        reduced_distance, previous = best[MAX_SMALL_K, lowest_bit(nearer)], 0.0
        nearer &= nearer - 1
        # No step needs the result of the one before, so the processor overlaps them.
        for rank in range(k):
            kept = best[rank, lane]
            best[rank, lane], previous = min(kept, max(previous, reduced_distance)), kept


@Kernel
def k_distances_by_lists(task: int, tree: KDTree, k: int, chosen: Bits, result: Floats) -> None:
    """Finds unweighted k-distances for k up to MAX_SMALL_K. `best[rank, lane]` holds the sorted lists."""
    best = stack_array(_LIST_ROWS, LANES)
    for leaf in range(tree.task_roots[task], tree.subtree_end[tree.task_roots[task]]):
        lanes = flagged_lanes(tree, leaf, chosen) if is_leaf(tree, leaf) else 0
        if not lanes:
            continue
        _init_from_own_leaf(tree, leaf, k, best)
        walk = step(tree, walk_from(leaf), False)
        worst = reduce_max(where(lanes, load(best, k - 1, 0), 0.0))
        while walk.node >= 0:
            node, near = walk.node, 0
            if min_box_distance(tree, leaf, node) < worst:
                near = lanes & less(lane_box_distances(tree, leaf, node), load(best, k - 1, 0))
            if near and is_leaf(tree, node):
                while near:
                    _insert_nearer(tree, tree.start[leaf] + lowest_bit(near), node, lowest_bit(near), k, best)
                    near &= near - 1
                worst = reduce_max(where(lanes, load(best, k - 1, 0), 0.0))
            walk = step(tree, walk, near != 0)
        for slot in range(tree.start[leaf], tree.stop[leaf]):
            result[slot] = best[k - 1, slot - tree.start[leaf]]


class SearchRing(NamedTuple):
    """What lies between an inner and an outer radius around one point."""

    inside: float  # the total weight within the inner radius
    weight: float  # the total weight between the two radii
    size: int  # the number of entries between them; only the first _RING_SIZE are stored
    beyond: float  # a lower bound on the distance to any point outside the outer radius


@inline
def _collect_ring(tree: KDTree, slot: int, leaf: int, inner: float, outer: float, entries: Floats) -> SearchRing:
    """Sums the weight within `inner` of a point, and lists in `entries` what lies between `inner` and `outer`."""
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
            size = _add_entry(entries, size, gap, tree.node_weight[node])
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
                size = _add_entry(entries, size, entries[_LEAF, lowest_bit(lanes)], point_weight)
                weight, lanes = weight + point_weight, lanes & (lanes - 1)
        else:
            descend = True
        walk = step(tree, walk, descend)
    return SearchRing(inside, weight, size, beyond)


@inline
def _add_entry(entries: Floats, size: int, reduced_distance: float, weight: float) -> int:
    """Adds an entry to the ring, and returns its new size."""
    entries[_DISTANCE, min(size, _RING_SIZE)], entries[_WEIGHT, min(size, _RING_SIZE)] = reduced_distance, weight
    return size + int(weight > 0)


@inline
def _quickselect(entries: Floats, size: int, missing: float) -> float:
    """Returns the smallest distance at which the entries' cumulative weight reaches `missing`, by quickselect."""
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

    The ring starts around `guess`. It moves and widens until it contains the answer, and is bisected if it overflows.
    """
    width = 2 / (1 + min(min_weight, tree.stop[0]) ** 0.5)
    inner, outer, low, high = guess / (1 + width), guess * (1 + width), 0.0, inf
    while True:
        ring = _collect_ring(tree, slot, leaf, inner, outer, entries)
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
            return _quickselect(entries, ring.size, min_weight - ring.inside)
        else:
            low, high, outer, width = inner, outer, (inner + outer) / 2, 1e6
            if not low < outer < high:
                return high


@Kernel
def k_distances_by_rings(task: int, tree: KDTree, min_weight: float, chosen: Bits, result: Floats) -> None:
    """Finds the k-distances for any k and any weights. Each point's answer is the guess for the next."""
    entries, guess = stack_array(3, _RING_ROOM), 0.0
    for leaf in range(tree.task_roots[task], tree.subtree_end[tree.task_roots[task]]):
        lanes = flagged_lanes(tree, leaf, chosen) if is_leaf(tree, leaf) else 0
        while lanes:
            slot = tree.start[leaf] + lowest_bit(lanes)
            lanes &= lanes - 1
            result[slot] = _kth_by_rings(tree, slot, leaf, min_weight, guess, entries)
            guess = result[slot] if result[slot] < inf else 0.0
