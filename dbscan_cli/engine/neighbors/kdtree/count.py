"""Counts neighbours, for all the points of a leaf in one walk."""

from math import inf

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.native.lanes import LANES, below, load, lowest_bit, scratch, spread, store
from dbscan_cli.engine.native.runtime import Kernel, inline
from dbscan_cli.engine.neighbors.kdtree.geometry import box_gap, box_span, lanes_near, neighbours
from dbscan_cli.engine.neighbors.kdtree.nodes import Tree, all_lanes, is_leaf, step, walk_from, weigh

_MANY = 400  # from here on, weighing whole nodes first saves more than it costs


@inline
def _bounds_for_leaf(tree: Tree, leaf: int, limit: float, enough: float) -> tuple[float, float]:
    """The least and the most that any of the leaf's points can count, by boxes alone."""
    sure = unsure = 0.0
    walk = walk_from(leaf)
    while sure < enough and walk.node >= 0:
        node, descend = walk.node, False
        if box_span(tree, leaf, node) <= limit:
            sure += tree.mass[node]
        elif box_gap(tree, leaf, node) <= limit:
            descend = not is_leaf(tree, node) and tree.mass[node] * 200 > enough
            unsure += 0.0 if descend else tree.mass[node]
        walk = step(tree, walk, descend)
    return sure, sure + unsure


@inline
def _count_for_leaf(tree: Tree, leaf: int, limit: float, enough: float, sums: Floats) -> None:
    if _MANY <= enough < inf:
        least, most = _bounds_for_leaf(tree, leaf, limit, enough)
        if not least < enough <= most:
            store(sums, 0, 0, spread(most))
            return
    store(sums, 0, 0, spread(0.0))
    counting, is_compact = all_lanes(tree, leaf), box_span(tree, leaf, leaf) <= 2 * limit
    walk = walk_from(leaf)
    while counting and walk.node >= 0:
        node, near = walk.node, 0
        if is_compact and box_span(tree, leaf, node) <= limit:
            store(sums, 0, 0, load(sums, 0, 0) + tree.mass[node])
            counting &= below(load(sums, 0, 0), enough)
        else:
            near = counting & lanes_near(tree, leaf, node, limit)
        if is_leaf(tree, node):
            present = all_lanes(tree, node)
            while near:
                lane = lowest_bit(near)
                near &= near - 1
                sums[0, lane] += weigh(tree, node, neighbours(tree, tree.start[leaf] + lane, node, limit) & present)
                counting ^= int(sums[0, lane] >= enough) << lane
        walk = step(tree, walk, near != 0)


@Kernel
def count_neighbours(piece: int, tree: Tree, limit: float, enough: float, counts: Floats) -> None:
    sums = scratch(1, LANES)
    for leaf in range(tree.pieces[piece], tree.after[tree.pieces[piece]]):
        if is_leaf(tree, leaf):
            _count_for_leaf(tree, leaf, limit, enough, sums)
            for slot in range(tree.start[leaf], tree.stop[leaf]):
                counts[slot] = sums[0, slot - tree.start[leaf]]
