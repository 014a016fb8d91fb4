"""Grows clusters one after another, each claiming only points that no earlier one has."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.kdtree.geometry import lanes_near, neighbours, point_box_distances
from dbscan_cli.engine.kdtree.nodes import KDTree, is_leaf, leaf_of, right_child, step, walk_from, weight_of
from dbscan_cli.native.lanes import LANES, lowest_bit
from dbscan_cli.native.runtime import Kernel, inline


class Growth(NamedTuple):
    counts: Floats  # [slot]: the weight of its neighbours
    labels: Ints  # [slot]: the slot of its cluster's seed, or -1 while it is free
    core: Flags  # [slot]
    free: Ints  # [node]: a leaf's free lanes; for other nodes, not 0 while any point is free
    frontier: Ints  # [leaf]: its lanes that are claimed and core, and have not yet claimed their neighbours
    waiting: Ints  # a stack of the leaves with a frontier


class Grower:
    """Clusters that claim only free points, and grow only through those whose count reaches their threshold."""

    def __init__(self, tree: KDTree, reduced_radius: float, counts: Floats) -> None:
        self.labels, self.core = np.full(len(counts), -1, np.int32), np.zeros(len(counts), bool)
        self._tree, self._limit = tree, reduced_radius
        self._growth = Growth(
            counts,
            self.labels,
            self.core,
            free=(1 << np.minimum(tree.stop - tree.start, LANES).astype(np.int64)) - 1,
            frontier=np.zeros(len(tree.start), np.int64),
            waiting=np.empty(len(tree.start) + 1, np.int32),
        )

    def grow(self, seeds: Ints, thresholds: Floats) -> None:
        """Lets each seed in turn start a cluster, if it is free and its free neighbours weigh its threshold."""
        grow_from_seeds(1, self._tree, self._growth, self._limit, seeds, thresholds, len(seeds))


class Seed(NamedTuple):
    slot: int
    threshold: float


@inline
def _has_enough_free(tree: KDTree, growth: Growth, seed: Seed, leaf: int, reduced_radius: float) -> bool:
    """Returns whether a seed's free neighbours weigh its threshold."""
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
def _claim(tree: KDTree, growth: Growth, seed: Seed, leaf: int, lanes: int, waiting: int) -> int:
    """Gives some lanes of a leaf to the seed's cluster, and returns the new height of the stack."""
    was_waiting = growth.frontier[leaf] != 0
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
    growth.waiting[waiting] = leaf
    return waiting + int(growth.frontier[leaf] != 0 and not was_waiting)


@inline
def _reached(tree: KDTree, leaf: int, sources: int, other: int, free: int, reduced_radius: float) -> int:
    """Returns the free lanes of `other` that are neighbours of a leaf's `sources`."""
    found = 0
    while sources and found != free:
        found |= neighbours(tree, tree.start[leaf] + lowest_bit(sources), other, reduced_radius) & free
        sources &= sources - 1
    return found


@inline
def _expand(tree: KDTree, growth: Growth, seed: Seed, leaf: int, reduced_radius: float, waiting: int) -> int:
    """Claims the free neighbours of a leaf's frontier, and returns the new height of the stack."""
    # The leaf is finished first, so that one walk serves all that it gains.
    sources = 0
    while growth.frontier[leaf] != sources:
        fresh, sources = growth.frontier[leaf] & ~sources, growth.frontier[leaf]
        _claim(tree, growth, seed, leaf, _reached(tree, leaf, fresh, leaf, growth.free[leaf], reduced_radius), waiting)
    growth.frontier[leaf] = 0
    walk = step(tree, walk_from(leaf), False)
    while walk.node >= 0:
        node = walk.node
        near = sources & lanes_near(tree, leaf, node, reduced_radius) if growth.free[node] else 0
        if near and is_leaf(tree, node):
            found = _reached(tree, leaf, near, node, growth.free[node], reduced_radius)
            waiting = _claim(tree, growth, seed, node, found, waiting)
        walk = step(tree, walk, near != 0)
    return waiting


@Kernel
def grow_from_seeds(
    _task: int, tree: KDTree, growth: Growth, reduced_radius: float, slots: Ints, thresholds: Floats, size: int
) -> None:
    for index in range(size):
        seed = Seed(slots[index], thresholds[index])
        if growth.labels[seed.slot] >= 0:
            continue
        leaf = leaf_of(tree, seed.slot)
        if _has_enough_free(tree, growth, seed, leaf, reduced_radius):
            waiting = _claim(tree, growth, seed, leaf, 1 << (seed.slot - tree.start[leaf]), 0)
            while waiting:
                waiting = _expand(tree, growth, seed, growth.waiting[waiting - 1], reduced_radius, waiting - 1)
