"""Finds the labelled points around unlabelled ones."""

from math import inf, sqrt
from typing import NamedTuple

from dbscan_cli.engine.arrays import Flags, Ints
from dbscan_cli.engine.cloud import Reach
from dbscan_cli.engine.metrics import SQUARES
from dbscan_cli.engine.native.lanes import (
    LANES,
    at_most,
    below,
    choose,
    least,
    load,
    lowest_bit,
    scratch,
    spread,
    store,
)
from dbscan_cli.engine.native.runtime import Kernel, inline
from dbscan_cli.engine.neighbors.kdtree.geometry import distances, lanes_near, neighbours, point_bounds
from dbscan_cli.engine.neighbors.kdtree.nodes import (
    Tree,
    flagged_lanes,
    is_leaf,
    leaf_of,
    right_child,
    step,
    walk_from,
)

_NONE = 2**31 - 1
_LOWEST, _HIGHEST = 0, 1
SEEKERS_PER_TASK = 256


class Labels(NamedTuple):
    of_slot: Ints  # negative where there is none
    lanes: Ints  # [leaf]: those that have one
    lowest: Ints  # [node]
    highest: Ints  # [node]: negative if it has none


class Ties(NamedTuple):
    """Each seeker's nearest labelled points."""

    seekers: Ints
    size: int
    starts: Ints  # [seeker]: of its room in `found`
    found: Ints
    counts: Ints  # [seeker]: how many there are, even if the room is too small


@inline
def _summarise(tree: Tree, labels: Labels, node: int) -> None:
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
def summarise_labels(piece: int, tree: Tree, labels: Labels) -> None:
    for node in range(tree.after[tree.pieces[piece]] - 1, tree.pieces[piece] - 1, -1):
        _summarise(tree, labels, node)


@inline
def _widen_ranges(tree: Tree, labels: Labels, leaf: int, seeking: int, limit: float, ranges: Ints) -> None:
    """A point passes over any node whose labels all lie in the range that it has already seen."""
    store(ranges, _LOWEST, 0, spread(inf))
    store(ranges, _HIGHEST, 0, spread(-1.0))
    walk = walk_from(leaf)
    while walk.node >= 0:
        node, near = walk.node, 0
        if labels.highest[node] >= 0:
            near = seeking & lanes_near(tree, leaf, node, limit)
        if near:
            has_lower = ~at_most(load(ranges, _LOWEST, 0), float(labels.lowest[node]))
            near &= has_lower | below(load(ranges, _HIGHEST, 0), float(labels.highest[node]))
        while near and is_leaf(tree, node):
            lane = lowest_bit(near)
            near &= near - 1
            found = neighbours(tree, tree.start[leaf] + lane, node, limit) & labels.lanes[node]
            while found:
                label = float(labels.of_slot[tree.start[node] + lowest_bit(found)])
                found = found & (found - 1) if labels.lowest[node] < labels.highest[node] else 0
                ranges[_LOWEST, lane] = min(ranges[_LOWEST, lane], label)
                ranges[_HIGHEST, lane] = max(ranges[_HIGHEST, lane], label)
        walk = step(tree, walk, near != 0)


@Kernel
def take_lowest_label(
    piece: int, tree: Tree, labels: Labels, limit: float, seekers: Flags, result: Ints, contested: Flags
) -> None:
    ranges = scratch(2, LANES)
    for leaf in range(tree.pieces[piece], tree.after[tree.pieces[piece]]):
        seeking = flagged_lanes(tree, leaf, seekers) if is_leaf(tree, leaf) else 0
        if seeking:
            _widen_ranges(tree, labels, leaf, seeking, limit, ranges)
            seeking &= ~below(load(ranges, _HIGHEST, 0), 0.0)
        while seeking:
            lane = lowest_bit(seeking)
            seeking &= seeking - 1
            result[tree.start[leaf] + lane] = int(ranges[_LOWEST, lane])
            contested[tree.start[leaf] + lane] = ranges[_LOWEST, lane] < ranges[_HIGHEST, lane]


@inline
def _tie_limit(tree: Tree, labels: Labels, reach: Reach, slot: int, leaf: int) -> float:
    best = reach.limit
    walk = walk_from(leaf)
    while walk.node >= 0:
        node = walk.node
        near = labels.highest[node] >= 0 and point_bounds(tree, slot, node)[0] < best
        if near and is_leaf(tree, node):
            totals = distances(tree, slot, node)
            best = least(choose(below(totals, best) & labels.lanes[node], totals, best))
        walk = step(tree, walk, near)
    tied = (sqrt(best) + reach.slack) ** 2 if tree.norm == SQUARES else best + reach.slack
    return min(max(tied, best), reach.limit)


@Kernel
def list_nearest(task: int, tree: Tree, labels: Labels, reach: Reach, ties: Ties) -> None:
    for index in range(task * SEEKERS_PER_TASK, min(ties.size, (task + 1) * SEEKERS_PER_TASK)):
        slot, place = ties.seekers[index], ties.starts[index]
        walk = walk_from(leaf_of(tree, slot))
        limit = _tie_limit(tree, labels, reach, slot, walk.node)
        while walk.node >= 0:
            node = walk.node
            near = labels.highest[node] >= 0 and point_bounds(tree, slot, node)[0] <= limit
            lanes = neighbours(tree, slot, node, limit) & labels.lanes[node] if near and is_leaf(tree, node) else 0
            while lanes:
                if place < ties.starts[index + 1]:
                    ties.found[place] = tree.start[node] + lowest_bit(lanes)
                place, lanes = place + 1, lanes & (lanes - 1)
            walk = step(tree, walk, near)
        ties.counts[index] = place - ties.starts[index]
