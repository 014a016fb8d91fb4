"""Finds the labelled points around unlabelled ones."""

from math import inf
from typing import NamedTuple

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.kdtree.geometry import lanes_near, neighbours
from dbscan_cli.engine.kdtree.nodes import (
    KDTree,
    flagged_lanes,
    is_leaf,
    right_child,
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
    stack_array,
    store,
)
from dbscan_cli.native.runtime import Kernel, inline

NO_LABEL = 2**31 - 1
_LOWEST, _HIGHEST = 0, 1


class Labels(NamedTuple):
    """Labels by slot, and their range in each node."""

    of_slot: Ints  # negative where there is none
    lanes: Ints  # [leaf]: those that have one
    lowest: Ints  # [node]
    highest: Ints  # [node]: negative if it has none


@inline
def _summarise(tree: KDTree, labels: Labels, node: int) -> None:
    if is_leaf(tree, node):
        lanes, lowest, highest = 0, NO_LABEL, -1
        for slot in range(tree.start[node], tree.stop[node]):
            label = labels.of_slot[slot]
            lanes |= int(label >= 0) << (slot - tree.start[node])
            lowest, highest = min(lowest, label & NO_LABEL), max(highest, label)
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
