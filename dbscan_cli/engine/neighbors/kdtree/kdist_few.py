"""k-distances for a small k, from a sorted list per point."""

from math import inf

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.native.lanes import (
    LANES,
    at_most,
    below,
    choose,
    greatest,
    larger,
    load,
    lowest_bit,
    scratch,
    smaller,
    spread,
    store,
)
from dbscan_cli.engine.native.runtime import Kernel, inline
from dbscan_cli.engine.neighbors.kdtree.geometry import box_gap, distances, lane_gaps, may_have_neighbours
from dbscan_cli.engine.neighbors.kdtree.nodes import (
    Tree,
    all_lanes,
    is_leaf,
    step,
    walk_from,
)

FEW = 40
_FEW_ROOM = FEW + 1


@inline
def _seed_from_own_leaf(tree: Tree, leaf: int, k: int, best: Floats) -> None:
    """Sorts each point's distances within the leaf, all lanes at once and without a branch."""
    for rank in range(k):
        store(best, rank, 0, spread(inf))
    for slot in range(tree.start[leaf], tree.stop[leaf]):
        totals = distances(tree, slot, leaf)
        totals = choose(at_most(totals, inf), totals, inf)
        for rank in range(min(k, slot - tree.start[leaf] + 1)):
            kept = load(best, rank, 0)
            store(best, rank, 0, smaller(kept, totals))
            totals = larger(kept, totals)


@inline
def _improve(tree: Tree, slot: int, other: int, lane: int, k: int, best: Floats) -> None:
    if not may_have_neighbours(tree, slot, other, best[k - 1, lane]):
        return
    totals = distances(tree, slot, other)
    nearer = below(totals, best[k - 1, lane]) & all_lanes(tree, other)
    store(best, FEW, 0, totals)
    while nearer:
        total = best[FEW, lowest_bit(nearer)]
        nearer &= nearer - 1
        for rank in range(k):
            kept = best[rank, lane]
            best[rank, lane], total = min(kept, total), max(kept, total)


@Kernel
def kth_of_few(piece: int, tree: Tree, k: int, result: Floats) -> None:
    """For k up to FEW, without weights: each point of a leaf keeps a sorted list of its k nearest."""
    best = scratch(_FEW_ROOM, LANES)
    for leaf in range(tree.pieces[piece], tree.after[tree.pieces[piece]]):
        if not is_leaf(tree, leaf):
            continue
        lanes = all_lanes(tree, leaf)
        _seed_from_own_leaf(tree, leaf, k, best)
        walk = step(tree, walk_from(leaf), False)
        worst = greatest(choose(lanes, load(best, k - 1, 0), 0.0))
        while walk.node >= 0:
            node, near = walk.node, 0
            if box_gap(tree, leaf, node) < worst:
                near = lanes & below(lane_gaps(tree, leaf, node), load(best, k - 1, 0))
            if near and is_leaf(tree, node):
                while near:
                    _improve(tree, tree.start[leaf] + lowest_bit(near), node, lowest_bit(near), k, best)
                    near &= near - 1
                worst = greatest(choose(lanes, load(best, k - 1, 0), 0.0))
            walk = step(tree, walk, near != 0)
        for slot in range(tree.start[leaf], tree.stop[leaf]):
            result[slot] = best[k - 1, slot - tree.start[leaf]]
