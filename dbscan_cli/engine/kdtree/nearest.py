"""Finds the nearest labelled points, however far away they are."""

from typing import NamedTuple

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.kdtree.attach import NO_LABEL, Labels
from dbscan_cli.engine.kdtree.geometry import (
    lane_box_distances,
    leaf_distances,
    min_box_distance,
    neighbours,
    point_box_distances,
)
from dbscan_cli.engine.kdtree.nodes import (
    KDTree,
    flagged_lanes,
    is_leaf,
    leaf_of,
    right_child,
    step,
    walk_from,
)
from dbscan_cli.native.lanes import (
    LANES,
    broadcast,
    less,
    load,
    lowest_bit,
    reduce_min,
    stack_array,
    store,
    where,
)
from dbscan_cli.native.runtime import Kernel, inline

QUERIES_PER_TASK = 256
_LARGE_SUBTREE = 32  # nodes


class Queries(NamedTuple):
    """The arguments and the result of `Search.next_label`."""

    size: int
    slots: Ints  # [query]
    reduced_radii: Floats  # [query]
    above: Ints  # [query]
    result: Ints  # [query]


@inline
def _likely_leaf(tree: KDTree, labels: Labels, leaf: int, node: int) -> int:
    """Returns a leaf under the node that is likely to hold the labelled points nearest to `leaf`."""
    while not is_leaf(tree, node):
        left, right = node + 1, right_child(tree, node)
        right_distance = min_box_distance(tree, leaf, right)
        may_go_right = labels.highest[right] >= 0 and right_distance >= 0  # NaN is not
        goes_left = labels.highest[left] >= 0 and min_box_distance(tree, leaf, left) <= right_distance
        node = right if may_go_right and not goes_left else left
    return node


@inline
def _try_leaf(tree: KDTree, labels: Labels, leaf: int, lanes: int, other: int, best: Floats) -> None:
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        reduced = leaf_distances(tree, tree.start[leaf] + lane, other)
        nearer = less(reduced, best[0, lane]) & labels.lanes[other]
        if nearer:
            best[0, lane] = reduce_min(where(nearer, reduced, best[0, lane]))


@inline
def _search_from_leaf(tree: KDTree, labels: Labels, leaf: int, lanes: int, best: Floats) -> None:
    """Lowers each lane of `best` to the distance of its nearest labelled point."""
    walk = walk_from(leaf)
    while walk.node >= 0:
        node, near = walk.node, 0
        if labels.highest[node] >= 0:
            near = lanes & less(lane_box_distances(tree, leaf, node), load(best, 0, 0))
        # A walk goes from left to right, and may start at a large cluster's far end. A good guess spares it the way.
        if near and (is_leaf(tree, node) or tree.subtree_end[node] - node > _LARGE_SUBTREE):
            _try_leaf(tree, labels, leaf, near, _likely_leaf(tree, labels, leaf, node), best)
        walk = step(tree, walk, near != 0)


@Kernel
def find_nearest_distances(
    task: int, tree: KDTree, labels: Labels, limit: float, queries: Flags, result: Floats
) -> None:
    """Does `Search.nearest_distances` for one task's subtree. The result is by slot."""
    best = stack_array(1, LANES)
    for leaf in range(tree.task_roots[task], tree.subtree_end[tree.task_roots[task]]):
        lanes = flagged_lanes(tree, leaf, queries) if is_leaf(tree, leaf) else 0
        if lanes:
            store(best, 0, 0, broadcast(limit))
            _search_from_leaf(tree, labels, leaf, lanes, best)
        while lanes:
            result[tree.start[leaf] + lowest_bit(lanes)] = best[0, lowest_bit(lanes)]
            lanes &= lanes - 1


@inline
def _lowest_label_above(tree: KDTree, labels: Labels, slot: int, reduced_radius: float, above: int) -> int:
    """Returns the lowest label above `above` within the radius of a point, or -1.

    Nodes that cannot improve on the best so far are passed over, so a pile of duplicates costs one leaf.
    """
    best = NO_LABEL
    walk = walk_from(leaf_of(tree, slot))
    while walk.node >= 0:
        node = walk.node
        near = labels.highest[node] > above and labels.lowest[node] < best
        near = near and point_box_distances(tree, slot, node)[0] <= reduced_radius
        if near and is_leaf(tree, node):
            lanes = neighbours(tree, slot, node, reduced_radius) & labels.lanes[node]
            while lanes:
                label = labels.of_slot[tree.start[node] + lowest_bit(lanes)]
                lanes &= lanes - 1
                if above < label < best:
                    best = label
        walk = step(tree, walk, near)
    return best if best < NO_LABEL else -1


@Kernel
def find_next_labels(task: int, tree: KDTree, labels: Labels, queries: Queries) -> None:
    """Does `Search.next_label` for one batch of queries."""
    for query in range(task * QUERIES_PER_TASK, min(queries.size, (task + 1) * QUERIES_PER_TASK)):
        slot, reduced_radius = queries.slots[query], queries.reduced_radii[query]
        queries.result[query] = _lowest_label_above(tree, labels, slot, reduced_radius, queries.above[query])
