"""Counts the neighbours within a radius, with one traversal for all the points of a leaf."""

from math import inf

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.kdtree.geometry import lanes_near, max_box_distance, min_box_distance, neighbours
from dbscan_cli.engine.kdtree.nodes import Bits, KDTree, all_lanes, flagged_lanes, is_leaf, step, walk_from, weight_of
from dbscan_cli.native.lanes import LANES, broadcast, less, load, lowest_bit, stack_array, store
from dbscan_cli.native.runtime import Kernel, inline

_LARGE_MIN_WEIGHT = 400  # from this `min_weight` up, a first pass over bounding boxes saves more than it costs


@inline
def _bounds_for_leaf(tree: KDTree, leaf: int, reduced_radius: float, min_weight: float) -> tuple[float, float]:
    """Returns a lower and an upper bound on the counts of the leaf's points, from bounding boxes alone."""
    sure = unsure = 0.0
    walk = walk_from(leaf)
    while sure < min_weight and walk.node >= 0:
        node, descend = walk.node, False
        if max_box_distance(tree, leaf, node) <= reduced_radius:
            sure += tree.node_weight[node]
        elif min_box_distance(tree, leaf, node) <= reduced_radius:
            descend = not is_leaf(tree, node) and tree.node_weight[node] * 200 > min_weight
            unsure += 0.0 if descend else tree.node_weight[node]
        walk = step(tree, walk, descend)
    return sure, sure + unsure


@inline
def _count_for_leaf(
    tree: KDTree, leaf: int, counting: int, reduced_radius: float, min_weight: float, sums: Floats
) -> None:
    """Writes to `sums` the count of each lane in `counting`. A lane stops counting once it reaches `min_weight`."""
    if _LARGE_MIN_WEIGHT <= min_weight < inf:
        lower_bound, upper_bound = _bounds_for_leaf(tree, leaf, reduced_radius, min_weight)
        if not lower_bound < min_weight <= upper_bound:
            store(sums, 0, 0, broadcast(upper_bound))
            return
    store(sums, 0, 0, broadcast(0.0))
    is_compact = max_box_distance(tree, leaf, leaf) <= 2 * reduced_radius
    walk = walk_from(leaf)
    while counting and walk.node >= 0:
        node, near = walk.node, 0
        if is_compact and max_box_distance(tree, leaf, node) <= reduced_radius:
            store(sums, 0, 0, load(sums, 0, 0) + tree.node_weight[node])
            counting &= less(load(sums, 0, 0), min_weight)
        else:
            near = counting & lanes_near(tree, leaf, node, reduced_radius)
        if is_leaf(tree, node):
            present = all_lanes(tree, node)
            while near:
                lane = lowest_bit(near)
                near &= near - 1
                found = neighbours(tree, tree.start[leaf] + lane, node, reduced_radius) & present
                sums[0, lane] += weight_of(tree, node, found)
                counting ^= int(sums[0, lane] >= min_weight) << lane
        walk = step(tree, walk, near != 0)


@Kernel
def count_neighbours(
    task: int, tree: KDTree, reduced_radius: float, min_weight: float, chosen: Bits, counts: Floats
) -> None:
    """Implements `Search.count` for the chosen points in one task's subtree. The others' counts are garbage."""
    sums = stack_array(1, LANES)
    for leaf in range(tree.task_roots[task], tree.subtree_end[tree.task_roots[task]]):
        lanes = flagged_lanes(tree, leaf, chosen) if is_leaf(tree, leaf) else 0
        if lanes:
            _count_for_leaf(tree, leaf, lanes, reduced_radius, min_weight, sums)
            for slot in range(tree.start[leaf], tree.stop[leaf]):
                counts[slot] = sums[0, slot - tree.start[leaf]]
