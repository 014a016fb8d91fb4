"""Grows multi-density clusters one at a time from seeds. Each claims only points that are still free."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.kdtree.geometry import lanes_near, neighbours, point_box_distances
from dbscan_cli.engine.kdtree.nodes import KDTree, is_leaf, leaf_of, right_child, step, walk_from, weight_of
from dbscan_cli.native.lanes import LANES, lowest_bit
from dbscan_cli.native.runtime import Kernel, inline


class Growth(NamedTuple):
    """The state of the growth. A point is "free" until a cluster claims it."""

    counts: Floats  # [slot]: the weight of its neighbours
    labels: Ints  # [slot]: the slot of its cluster's seed, or -1 while it is free
    core: Flags  # [slot]
    free: Ints  # [node]: for a leaf, the mask of its free points; otherwise non-zero while any point is free
    frontier: Ints  # [leaf]: mask of the claimed core points that have not been expanded yet
    stack: Ints  # a stack of the leaves with a non-empty frontier


class Grower:
    """Grows clusters that expand only through points whose neighbour count reaches the cluster's threshold."""

    def __init__(self, tree: KDTree, reduced_radius: float, counts: Floats) -> None:
        self.labels, self.core = np.full(len(counts), -1, np.int32), np.zeros(len(counts), bool)
        self._tree, self._limit = tree, reduced_radius
        self._growth = Growth(
            counts,
            self.labels,
            self.core,
            free=(1 << np.minimum(tree.stop - tree.start, LANES).astype(np.int64)) - 1,
            frontier=np.zeros(len(tree.start), np.int64),
            stack=np.empty(len(tree.start) + 1, np.int32),
        )

    def grow(self, seeds: Ints, thresholds: Floats) -> None:
        """Starts a cluster at each seed in turn, if it is free and has enough free neighbours."""
        grow_from_seeds(1, self._tree, self._growth, self._limit, seeds, thresholds, len(seeds))


class ClusterSeed(NamedTuple):
    slot: int
    threshold: float


@inline
def _has_enough_free(tree: KDTree, growth: Growth, seed: ClusterSeed, leaf: int, reduced_radius: float) -> bool:
    """Returns whether the weight of a seed's free neighbours reaches its threshold."""
    weight = 0.0
    walk = walk_from(leaf)
    while walk.node >= 0 and weight < seed.threshold:
        node = walk.node
        near = growth.free[node] != 0 and point_box_distances(tree, seed.slot, node)[0] <= reduced_radius
        if near and is_leaf(tree, node):
            weight += weight_of(tree, node, neighbours(tree, seed.slot, node, reduced_radius) & growth.free[node])
        walk = step(tree, walk, near)
    return weight >= seed.threshold


@inline
def _claim(tree: KDTree, growth: Growth, seed: ClusterSeed, leaf: int, lanes: int, stack_size: int) -> int:
    """Assigns the given lanes of a leaf to the seed's cluster, and returns the new size of the stack."""
    was_stacked = growth.frontier[leaf] != 0
    growth.free[leaf] &= ~lanes
    while lanes:
        slot = tree.start[leaf] + lowest_bit(lanes)
        growth.labels[slot], growth.core[slot] = seed.slot, growth.counts[slot] >= seed.threshold
        growth.frontier[leaf] |= growth.core[slot] << lowest_bit(lanes)
        lanes &= lanes - 1
    node = leaf
    while node and not growth.free[node]:
        node = tree.parent[node]
        growth.free[node] = growth.free[node + 1] | growth.free[right_child(tree, node)]
    growth.stack[stack_size] = leaf
    return stack_size + int(growth.frontier[leaf] != 0 and not was_stacked)


@inline
def _reached(tree: KDTree, leaf: int, sources: int, other: int, free: int, reduced_radius: float) -> int:
    """Returns a mask of the `free` points of the leaf `other` that neighbour one of `sources`, a mask over `leaf`."""
    found = 0
    while sources and found != free:
        found |= neighbours(tree, tree.start[leaf] + lowest_bit(sources), other, reduced_radius) & free
        sources &= sources - 1
    return found


@inline
def _expand(tree: KDTree, growth: Growth, seed: ClusterSeed, leaf: int, reduced_radius: float, stack_size: int) -> int:
    """Claims the free neighbours of a leaf's frontier, and returns the new size of the stack."""
    # Expand within the leaf first, so that one traversal serves all of its new core points.
    sources = 0
    while growth.frontier[leaf] != sources:
        fresh, sources = growth.frontier[leaf] & ~sources, growth.frontier[leaf]
        found = _reached(tree, leaf, fresh, leaf, growth.free[leaf], reduced_radius)
        _claim(tree, growth, seed, leaf, found, stack_size)
    growth.frontier[leaf] = 0
    walk = step(tree, walk_from(leaf), False)
    while walk.node >= 0:
        node = walk.node
        near = sources & lanes_near(tree, leaf, node, reduced_radius) if growth.free[node] else 0
        if near and is_leaf(tree, node):
            found = _reached(tree, leaf, near, node, growth.free[node], reduced_radius)
            stack_size = _claim(tree, growth, seed, node, found, stack_size)
        walk = step(tree, walk, near != 0)
    return stack_size


@Kernel
def grow_from_seeds(
    _task: int, tree: KDTree, growth: Growth, reduced_radius: float, slots: Ints, thresholds: Floats, size: int
) -> None:
    """Implements `Grower.grow`. It is a single task, because each cluster depends on those before it."""
    for index in range(size):
        seed = ClusterSeed(slots[index], thresholds[index])
        if growth.labels[seed.slot] >= 0:
            continue
        leaf = leaf_of(tree, seed.slot)
        if _has_enough_free(tree, growth, seed, leaf, reduced_radius):
            stack_size = _claim(tree, growth, seed, leaf, 1 << (seed.slot - tree.start[leaf]), 0)
            while stack_size:
                stack_size = _expand(tree, growth, seed, growth.stack[stack_size - 1], reduced_radius, stack_size - 1)
