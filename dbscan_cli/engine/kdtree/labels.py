"""Kernels that find labels near unlabelled points: the lowest label in a radius, and the nearest labelled point."""

from math import inf, nan
from typing import NamedTuple

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.kdtree.geometry import (
    lane_box_distances,
    lanes_near,
    leaf_distances,
    min_box_distance,
    neighbours,
    point_box_distances,
)
from dbscan_cli.engine.kdtree.nodes import Bits, KDTree, flagged_lanes, is_leaf, leaf_of, right_child, step, walk_from
from dbscan_cli.engine.search import Nearest
from dbscan_cli.native.lanes import (
    LANES,
    broadcast,
    less,
    less_equal,
    load,
    lowest_bit,
    maximum,
    minimum,
    reduce_min,
    stack_array,
    store,
    where,
)
from dbscan_cli.native.runtime import Kernel, inline

NO_LABEL = 2**31 - 1
_LOWEST, _HIGHEST = 0, 1
_FIRST, _SECOND, _TARGET = 0, 1, 2  # rows of a scratch array: the two least distances, and the nearest point's slot
QUERIES_PER_TASK = 256
_LARGE_SUBTREE = 1024  # nodes


class LabelSummary(NamedTuple):
    """The points' labels, with per-node summaries that let a traversal skip subtrees."""

    of_slot: Ints  # [slot]: negative if unlabelled
    lanes: Ints  # [leaf]: mask of its labelled points
    extreme_lanes: Ints  # [leaf, _LOWEST or _HIGHEST]: mask of its points that have that label
    lowest: Ints  # [node]: the lowest label in its subtree
    highest: Ints  # [node]: the highest; negative if there is none


@inline
def _lanes_with(tree: KDTree, labels: LabelSummary, leaf: int, label: int) -> int:
    lanes = 0
    for slot in range(tree.start[leaf], tree.stop[leaf]):
        lanes |= int(labels.of_slot[slot] == label) << (slot - tree.start[leaf])
    return lanes


@inline
def _summarise_node(tree: KDTree, labels: LabelSummary, node: int) -> None:
    if is_leaf(tree, node):
        lanes, lowest, highest = 0, NO_LABEL, -1
        for slot in range(tree.start[node], tree.stop[node]):
            label = labels.of_slot[slot]
            lanes |= int(label >= 0) << (slot - tree.start[node])
            lowest, highest = min(lowest, label & NO_LABEL), max(highest, label)
        labels.lanes[node], labels.lowest[node], labels.highest[node] = lanes, lowest, highest
        with_lowest = lanes if lowest >= highest else _lanes_with(tree, labels, node, lowest)
        with_highest = lanes if lowest >= highest else _lanes_with(tree, labels, node, highest)
        labels.extreme_lanes[node, _LOWEST], labels.extreme_lanes[node, _HIGHEST] = with_lowest, with_highest
    else:
        left, right = node + 1, right_child(tree, node)
        labels.lowest[node] = min(labels.lowest[left], labels.lowest[right])
        labels.highest[node] = max(labels.highest[left], labels.highest[right])


@Kernel
def summarise_labels(task: int, tree: KDTree, labels: LabelSummary) -> None:
    """Fills in the summaries of one task's subtree, children before parents."""
    for node in range(tree.subtree_end[tree.task_roots[task]] - 1, tree.task_roots[task] - 1, -1):
        _summarise_node(tree, labels, node)


@inline
def _widen_ranges(ranges: Floats, lanes: int, label: int) -> None:
    seen = where(lanes, broadcast(float(label)), nan)
    store(ranges, _LOWEST, 0, minimum(seen, load(ranges, _LOWEST, 0)))
    store(ranges, _HIGHEST, 0, maximum(seen, load(ranges, _HIGHEST, 0)))


@inline
def _add_labels_of_leaf(
    tree: KDTree, labels: LabelSummary, leaf: int, lanes: int, other: int, reduced_radius: float, ranges: Floats
) -> None:
    """Widens the ranges of the given lanes of `leaf` to include the labels of their neighbours in `other`.

    Most leaves have at most two labels. Those are handled by masks, which avoids unpredictable branches.
    """
    with_lowest, with_highest = labels.extreme_lanes[other, _LOWEST], labels.extreme_lanes[other, _HIGHEST]
    near_lowest = near_highest = 0
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        found = neighbours(tree, tree.start[leaf] + lane, other, reduced_radius) & labels.lanes[other]
        near_lowest |= int(found & with_lowest != 0) << lane
        near_highest |= int(found & with_highest != 0) << lane
        found &= ~(with_lowest | with_highest)
        while found:
            label = float(labels.of_slot[tree.start[other] + lowest_bit(found)])
            found &= found - 1
            ranges[_LOWEST, lane] = min(ranges[_LOWEST, lane], label)
            ranges[_HIGHEST, lane] = max(ranges[_HIGHEST, lane], label)
    _widen_ranges(ranges, near_lowest, labels.lowest[other])
    _widen_ranges(ranges, near_highest, labels.highest[other])


@inline
def _find_label_ranges(
    tree: KDTree, labels: LabelSummary, leaf: int, candidate_lanes: int, reduced_radius: float, ranges: Floats
) -> None:
    """Writes to `ranges` the lowest and highest label within the radius of each candidate in a leaf.

    A point skips any node whose labels all lie within the range that it has already seen.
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
        if near and is_leaf(tree, node):
            _add_labels_of_leaf(tree, labels, leaf, near, node, reduced_radius, ranges)
        walk = step(tree, walk, near != 0)


@Kernel
def take_lowest_label(
    task: int,
    tree: KDTree,
    labels: LabelSummary,
    reduced_radius: float,
    border_candidates: Bits,
    result: Ints,
    contested: Flags,
) -> None:
    """Implements `Search.lowest_label` for one task's subtree."""
    for slot in range(tree.start[tree.task_roots[task]], tree.stop[tree.task_roots[task]]):
        result[slot] = labels.of_slot[slot]
    ranges = stack_array(2, LANES)
    for leaf in range(tree.task_roots[task], tree.subtree_end[tree.task_roots[task]]):
        candidate_lanes = flagged_lanes(tree, leaf, border_candidates) if is_leaf(tree, leaf) else 0
        if candidate_lanes:
            _find_label_ranges(tree, labels, leaf, candidate_lanes, reduced_radius, ranges)
            candidate_lanes &= ~less(load(ranges, _HIGHEST, 0), 0.0)
        while candidate_lanes:
            lane = lowest_bit(candidate_lanes)
            candidate_lanes &= candidate_lanes - 1
            result[tree.start[leaf] + lane] = int(ranges[_LOWEST, lane])
            contested[tree.start[leaf] + lane] = ranges[_LOWEST, lane] < ranges[_HIGHEST, lane]


class LabelQueries(NamedTuple):
    """The arguments and the result of `Search.next_label`."""

    size: int
    slots: Ints  # [query]
    reduced_radii: Floats  # [query]
    above: Ints  # [query]
    result: Ints  # [query]


@inline
def _likely_leaf(tree: KDTree, labels: LabelSummary, leaf: int, node: int) -> int:
    """Descends greedily from `node` to a leaf that probably holds the labelled points nearest to `leaf`."""
    while not is_leaf(tree, node):
        left, right = node + 1, right_child(tree, node)
        right_distance = min_box_distance(tree, leaf, right)
        may_go_right = labels.highest[right] >= 0 and right_distance >= 0  # false for NaN
        goes_left = labels.highest[left] >= 0 and min_box_distance(tree, leaf, left) <= right_distance
        node = right if may_go_right and not goes_left else left
    return node


@inline
def _update_nearest(tree: KDTree, labels: LabelSummary, leaf: int, lanes: int, other: int, best: Floats) -> None:
    """Updates `best` for the points of `leaf` in the mask `lanes` with the leaf `other`. Repeats are harmless."""
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        reduced = leaf_distances(tree, tree.start[leaf] + lane, other)
        nearer = less(reduced, best[_SECOND, lane]) & labels.lanes[other]
        if not nearer or tree.start[other] <= best[_TARGET, lane] < tree.stop[other]:
            continue
        least = reduce_min(where(nearer, reduced, inf))
        if least < best[_FIRST, lane]:
            target = lowest_bit(nearer & less_equal(reduced, least))
            best[_SECOND, lane] = reduce_min(where(nearer ^ (1 << target), reduced, best[_FIRST, lane]))
            best[_FIRST, lane], best[_TARGET, lane] = least, tree.start[other] + target
        else:
            best[_SECOND, lane] = least


@inline
def _may_improve(tree: KDTree, leaf: int, node: int, best: Floats) -> int:
    """Returns the mask of a leaf's points for which the node's box is nearer than their second nearest point."""
    return less(lane_box_distances(tree, leaf, node), load(best, _SECOND, 0))


@inline
def _search_from_leaf(tree: KDTree, labels: LabelSummary, leaf: int, lanes: int, best: Floats) -> None:
    """Finds the two nearest labelled points of the given lanes of a leaf."""
    walk = walk_from(leaf)
    while walk.node >= 0:
        node, near = walk.node, 0
        if labels.highest[node] >= 0:
            near = lanes & _may_improve(tree, leaf, node, best)
        if near and is_leaf(tree, node):
            _update_nearest(tree, labels, leaf, near, node, best)
        elif near and tree.subtree_end[node] - node > _LARGE_SUBTREE:
            # The traversal may enter a large subtree at its far end. Trying a likely leaf first tightens the bound.
            likely = _likely_leaf(tree, labels, leaf, node)
            _update_nearest(tree, labels, leaf, near & _may_improve(tree, leaf, likely, best), likely, best)
        walk = step(tree, walk, near != 0)


@Kernel
def find_nearest_points(
    task: int, tree: KDTree, labels: LabelSummary, limit: float, queries: Bits, firsts: Ints, result: Nearest
) -> None:
    """Fills in `result` for the queries in one task's subtree, of which the first has the index `firsts[task]`."""
    best, query, hint = stack_array(3, LANES), firsts[task], -1
    for leaf in range(tree.task_roots[task], tree.subtree_end[tree.task_roots[task]]):
        lanes = flagged_lanes(tree, leaf, queries) if is_leaf(tree, leaf) else 0
        if lanes:
            store(best, _FIRST, 0, broadcast(limit))
            store(best, _SECOND, 0, broadcast(limit))
            store(best, _TARGET, 0, broadcast(-1.0))
            if hint >= 0 and limit == inf:  # the previous query's answer is usually a tight bound
                _update_nearest(tree, labels, leaf, lanes, leaf_of(tree, hint), best)
            _search_from_leaf(tree, labels, leaf, lanes, best)
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            result.reduced[query], result.runner_up[query] = best[_FIRST, lane], best[_SECOND, lane]
            result.targets[query] = hint = int(best[_TARGET, lane])
            query += 1


@inline
def _lowest_label_above(tree: KDTree, labels: LabelSummary, slot: int, reduced_radius: float, above: int) -> int:
    """Returns the lowest label greater than `above` within the radius of a point, or -1.

    Nodes that cannot improve on the best so far are pruned, so many duplicates cost only one leaf.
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
def find_next_labels(task: int, tree: KDTree, labels: LabelSummary, queries: LabelQueries) -> None:
    """Implements `Search.next_label` for one batch of queries."""
    for query in range(task * QUERIES_PER_TASK, min(queries.size, (task + 1) * QUERIES_PER_TASK)):
        slot, reduced_radius = queries.slots[query], queries.reduced_radii[query]
        queries.result[query] = _lowest_label_above(tree, labels, slot, reduced_radius, queries.above[query])
