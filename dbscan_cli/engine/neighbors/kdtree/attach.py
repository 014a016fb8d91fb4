"""Finds the labelled points around unlabelled ones."""

from math import inf, sqrt
from typing import NamedTuple

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Radius
from dbscan_cli.engine.metrics import L2
from dbscan_cli.engine.native.lanes import (
    LANES,
    broadcast,
    less,
    less_equal,
    load,
    lowest_bit,
    reduce_min,
    stack_array,
    store,
    where,
)
from dbscan_cli.engine.native.runtime import Kernel, inline
from dbscan_cli.engine.neighbors.kdtree.geometry import lanes_near, leaf_distances, neighbours, point_box_distances
from dbscan_cli.engine.neighbors.kdtree.nodes import (
    KDTree,
    flagged_lanes,
    is_leaf,
    leaf_of,
    right_child,
    step,
    walk_from,
)

_NONE = 2**31 - 1
_LOWEST, _HIGHEST = 0, 1
QUERIES_PER_TASK = 256


class Labels(NamedTuple):
    """Labels by slot, and their range in each node."""

    of_slot: Ints  # negative where there is none
    lanes: Ints  # [leaf]: those that have one
    lowest: Ints  # [node]
    highest: Ints  # [node]: negative if it has none


class Queries(NamedTuple):
    """The arguments and the result of `Search.next_nearest_label`."""

    size: int
    slots: Ints  # [query]
    above: Ints  # [query]
    result: Ints  # [query]


@inline
def _summarise(tree: KDTree, labels: Labels, node: int) -> None:
    if is_leaf(tree, node):
        lanes, lowest, highest = 0, _NONE, -1
        for slot in range(tree.start[node], tree.stop[node]):
            label = labels.of_slot[slot]
            lanes |= int(label >= 0) << (slot - tree.start[node])
            lowest, highest = min(lowest, label & _NONE), max(highest, label)
        labels.lanes[node], labels.lowest[node], labels.highest[node] = lanes, lowest, highest
    else:
        left, right = node + 1, right_child(tree, node)
        labels.lowest[node] = min(labels.lowest[left], labels.lowest[right])
        labels.highest[node] = max(labels.highest[left], labels.highest[right])


@Kernel
def summarise_labels(task: int, tree: KDTree, labels: Labels) -> None:
    for node in range(tree.subtree_end[tree.task_roots[task]] - 1, tree.task_roots[task] - 1, -1):
        _summarise(tree, labels, node)


@inline
def _widen_ranges(
    tree: KDTree, labels: Labels, leaf: int, candidate_lanes: int, reduced_radius: float, ranges: Floats
) -> None:
    """Leaves in `ranges` the lowest and highest label within the radius of each candidate of a leaf.

    A point passes over any node whose labels all lie in the range that it has already seen.
    """
    store(ranges, _LOWEST, 0, broadcast(inf))
    store(ranges, _HIGHEST, 0, broadcast(-1.0))
    walk = walk_from(leaf)
    while walk.node >= 0:
        node, near = walk.node, 0
        if labels.highest[node] >= 0:
            near = candidate_lanes & lanes_near(tree, leaf, node, reduced_radius)
        if near:
            has_lower = ~less_equal(load(ranges, _LOWEST, 0), float(labels.lowest[node]))
            near &= has_lower | less(load(ranges, _HIGHEST, 0), float(labels.highest[node]))
        while near and is_leaf(tree, node):
            lane = lowest_bit(near)
            near &= near - 1
            found = neighbours(tree, tree.start[leaf] + lane, node, reduced_radius) & labels.lanes[node]
            while found:
                label = float(labels.of_slot[tree.start[node] + lowest_bit(found)])
                found = found & (found - 1) if labels.lowest[node] < labels.highest[node] else 0
                ranges[_LOWEST, lane] = min(ranges[_LOWEST, lane], label)
                ranges[_HIGHEST, lane] = max(ranges[_HIGHEST, lane], label)
        walk = step(tree, walk, near != 0)


@Kernel
def take_lowest_label(
    task: int,
    tree: KDTree,
    labels: Labels,
    reduced_radius: float,
    border_candidates: Flags,
    result: Ints,
    contested: Flags,
) -> None:
    """Does `Search.lowest_label` for one task's subtree."""
    ranges = stack_array(2, LANES)
    for leaf in range(tree.task_roots[task], tree.subtree_end[tree.task_roots[task]]):
        candidate_lanes = flagged_lanes(tree, leaf, border_candidates) if is_leaf(tree, leaf) else 0
        if candidate_lanes:
            _widen_ranges(tree, labels, leaf, candidate_lanes, reduced_radius, ranges)
            candidate_lanes &= ~less(load(ranges, _HIGHEST, 0), 0.0)
        while candidate_lanes:
            lane = lowest_bit(candidate_lanes)
            candidate_lanes &= candidate_lanes - 1
            result[tree.start[leaf] + lane] = int(ranges[_LOWEST, lane])
            contested[tree.start[leaf] + lane] = ranges[_LOWEST, lane] < ranges[_HIGHEST, lane]


@inline
def _tie_radius(tree: KDTree, labels: Labels, radius: Radius, slot: int, leaf: int) -> float:
    """Returns the reduced distance within which labelled points tie for nearest to a point."""
    best = radius.reduced
    walk = walk_from(leaf)
    while walk.node >= 0:
        node = walk.node
        near = labels.highest[node] >= 0 and point_box_distances(tree, slot, node)[0] < best
        if near and is_leaf(tree, node):
            reduced = leaf_distances(tree, slot, node)
            best = reduce_min(where(less(reduced, best) & labels.lanes[node], reduced, best))
        walk = step(tree, walk, near)
    tied = (sqrt(best) + radius.slack) ** 2 if tree.norm == L2 else best + radius.slack
    return min(max(tied, best), radius.reduced)


@inline
def _lowest_label_above(tree: KDTree, labels: Labels, slot: int, leaf: int, reduced_radius: float, above: int) -> int:
    """Returns the lowest label above `above` within the radius of a point, or -1.

    Nodes that cannot improve on the best so far are passed over, so a pile of duplicates costs one leaf.
    """
    best = _NONE
    walk = walk_from(leaf)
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
    return best if best < _NONE else -1


@Kernel
def find_nearest_labels(task: int, tree: KDTree, labels: Labels, radius: Radius, queries: Queries) -> None:
    """Does `Search.next_nearest_label` for one batch of queries."""
    for query in range(task * QUERIES_PER_TASK, min(queries.size, (task + 1) * QUERIES_PER_TASK)):
        slot = queries.slots[query]
        leaf = leaf_of(tree, slot)
        tie_radius = _tie_radius(tree, labels, radius, slot, leaf)
        queries.result[query] = _lowest_label_above(tree, labels, slot, leaf, tie_radius, queries.above[query])
