"""Finds k-distances for a small k, from a sorted list per point."""

from math import inf

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.kdtree.geometry import (
    lane_box_distances,
    leaf_distances,
    may_have_neighbours,
    min_box_distance,
)
from dbscan_cli.engine.kdtree.nodes import (
    KDTree,
    all_lanes,
    is_leaf,
    step,
    walk_from,
)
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
    stack_array,
    store,
    where,
)
from dbscan_cli.native.runtime import Kernel, inline

FEW = 40
_FEW_ROOM = FEW + 1


@inline
def _seed_from_own_leaf(tree: KDTree, leaf: int, k: int, best: Floats) -> None:
    """Sorts each point's distances within the leaf, all lanes at once and without a branch."""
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
def _improve(tree: KDTree, slot: int, other: int, lane: int, k: int, best: Floats) -> None:
    """Inserts the nearer points of the leaf `other` into one lane's sorted list."""
    if not may_have_neighbours(tree, slot, other, best[k - 1, lane]):
        return
    reduced = leaf_distances(tree, slot, other)
    nearer = less(reduced, best[k - 1, lane]) & all_lanes(tree, other)
    store(best, FEW, 0, reduced)
    while nearer:
        reduced_distance = best[FEW, lowest_bit(nearer)]
        nearer &= nearer - 1
        for rank in range(k):
            kept = best[rank, lane]
            best[rank, lane], reduced_distance = min(kept, reduced_distance), max(kept, reduced_distance)


@Kernel
def kth_of_few(task: int, tree: KDTree, k: int, result: Floats) -> None:
    """Finds the k-distances for k up to FEW, without weights. Each point keeps a sorted list of its k nearest."""
    best = stack_array(_FEW_ROOM, LANES)
    for leaf in range(tree.task_roots[task], tree.subtree_end[tree.task_roots[task]]):
        if not is_leaf(tree, leaf):
            continue
        lanes = all_lanes(tree, leaf)
        _seed_from_own_leaf(tree, leaf, k, best)
        walk = step(tree, walk_from(leaf), False)
        worst = reduce_max(where(lanes, load(best, k - 1, 0), 0.0))
        while walk.node >= 0:
            node, near = walk.node, 0
            if min_box_distance(tree, leaf, node) < worst:
                near = lanes & less(lane_box_distances(tree, leaf, node), load(best, k - 1, 0))
            if near and is_leaf(tree, node):
                while near:
                    _improve(tree, tree.start[leaf] + lowest_bit(near), node, lowest_bit(near), k, best)
                    near &= near - 1
                worst = reduce_max(where(lanes, load(best, k - 1, 0), 0.0))
            walk = step(tree, walk, near != 0)
        for slot in range(tree.start[leaf], tree.stop[leaf]):
            result[slot] = best[k - 1, slot - tree.start[leaf]]
