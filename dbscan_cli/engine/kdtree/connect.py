"""Finds the connected components of the core points with a lock-free union-find, from the leaves up.

Each node records whether all its core points are connected. Two such nodes in the same set are never compared, so the
inside of a dense cluster costs almost nothing.
"""

from typing import NamedTuple

from dbscan_cli.engine.arrays import Ints
from dbscan_cli.engine.kdtree.geometry import lanes_near, max_box_distance, min_box_distance, neighbours
from dbscan_cli.engine.kdtree.nodes import Bits, KDTree, flagged_lanes, is_leaf, right_child
from dbscan_cli.native.lanes import compare_and_swap, is_cancelled, lowest_bit
from dbscan_cli.native.runtime import Kernel, inline

NO_CORES, MIXED = -1, -2


class UnionFind(NamedTuple):
    """Disjoint sets of core points, with summaries by leaf and by node."""

    parents: Ints  # [slot]: leads to the set's root, which is always its lowest slot
    leaf_component_mask: Ints  # [slot]: mask of the points connected to it within its own leaf
    core_mask: Ints  # [leaf]: mask of its core points
    representative: Ints  # [node]: one core point if all are known to be connected, else NO_CORES or MIXED
    first_row: Ints  # [slot]: the lowest row of a within-leaf component, stored at that component's lowest slot


@inline
def find(parents: Ints, slot: int) -> int:
    """Returns the root of a slot's set, with path halving."""
    while True:
        parent = parents[slot]
        grandparent = parents[parent]
        if grandparent == parent:
            return parent
        parents[slot] = grandparent
        slot = grandparent


@inline
def union(parents: Ints, first: int, second: int) -> int:
    """Merges two points' sets. Returns the root that was absorbed, or -1 if they were already in one set.

    Thread-safe: links always point to a lower slot, and a root changes only by compare-and-swap.
    """
    while True:
        first, second = find(parents, first), find(parents, second)
        if first == second:
            return -1
        upper = max(first, second)
        if compare_and_swap(parents, upper, upper, min(first, second)):
            return upper


@inline
def _connected(sets: UnionFind, node: int, other: int) -> bool:
    """Returns whether all the core points of two nodes are known to be in one set."""
    first, second = sets.representative[node], sets.representative[other]
    return min(first, second) >= 0 and find(sets.parents, first) == find(sets.parents, second)


@inline
def _flood_fill(tree: KDTree, leaf: int, reduced_radius: float, unreached: int) -> int:
    """Flood-fills within a leaf from the lowest lane of `unreached`, and returns the mask of the lanes reached."""
    reached = frontier = unreached & -unreached
    while frontier and reached != unreached:
        found = neighbours(tree, tree.start[leaf] + lowest_bit(frontier), leaf, reduced_radius) & unreached & ~reached
        frontier = (frontier & (frontier - 1)) | found
        reached |= found
    return reached


@inline
def _connect_leaf(tree: KDTree, sets: UnionFind, leaf: int, reduced_radius: float, core: Bits) -> None:
    """Creates a set for each connected component of a leaf's core points."""
    start, unreached = tree.start[leaf], flagged_lanes(tree, leaf, core)
    sets.core_mask[leaf], sets.representative[leaf] = unreached, NO_CORES
    while unreached:
        if max_box_distance(tree, leaf, leaf) <= reduced_radius:
            reached = unreached
        else:
            reached = _flood_fill(tree, leaf, reduced_radius, unreached)
        root, lanes = start + lowest_bit(reached), reached
        first_row = tree.rows[root]
        while lanes:
            slot = start + lowest_bit(lanes)
            lanes &= lanes - 1
            sets.parents[slot], sets.leaf_component_mask[slot] = root, reached
            first_row = min(first_row, tree.rows[slot])
        sets.first_row[root] = first_row
        sets.representative[leaf] = root if reached == sets.core_mask[leaf] else MIXED
        unreached &= ~reached


@inline
def _refresh_leaf(tree: KDTree, sets: UnionFind, leaf: int) -> None:
    """Gives a leaf a representative if its components have since been connected through other leaves."""
    if sets.representative[leaf] != MIXED:
        return
    start, lanes = tree.start[leaf], sets.core_mask[leaf]
    root = find(sets.parents, start + lowest_bit(lanes))
    while lanes and find(sets.parents, start + lowest_bit(lanes)) == root:
        lanes &= ~sets.leaf_component_mask[start + lowest_bit(lanes)]
    if not lanes:
        sets.representative[leaf] = root


@inline
def _join_leaves(tree: KDTree, sets: UnionFind, leaf: int, other: int, near: int, reduced_radius: float) -> None:
    """Joins the points of `leaf` in the mask `near` to their core neighbours in the leaf `other`."""
    while near:
        slot = tree.start[leaf] + lowest_bit(near)
        near &= near - 1
        representative = sets.representative[other]
        if representative >= 0 and find(sets.parents, slot) == find(sets.parents, representative):
            near &= ~sets.leaf_component_mask[slot]
            continue
        found = neighbours(tree, slot, other, reduced_radius) & sets.core_mask[other]
        while found:
            neighbour = tree.start[other] + lowest_bit(found)
            found &= ~sets.leaf_component_mask[neighbour]
            union(sets.parents, slot, neighbour)


@inline
def _join_leaf(tree: KDTree, sets: UnionFind, leaf: int, subtree: int, reduced_radius: float) -> None:
    """Joins a leaf's core points to their core neighbours in a subtree."""
    node = subtree
    while node < tree.subtree_end[subtree]:
        near = 0
        if sets.representative[node] != NO_CORES and not _connected(sets, leaf, node):
            near = sets.core_mask[leaf] & lanes_near(tree, leaf, node, reduced_radius)
        if near and is_leaf(tree, node):
            _join_leaves(tree, sets, leaf, node, near, reduced_radius)
            _refresh_leaf(tree, sets, leaf)
            _refresh_leaf(tree, sets, node)
        node = node + 1 if near else tree.subtree_end[node]


@inline
def _join(tree: KDTree, sets: UnionFind, subtree: int, other: int, reduced_radius: float) -> None:
    """Merges the sets of all neighbouring core points between two subtrees."""
    node = subtree
    while node < tree.subtree_end[subtree] and sets.representative[other] != NO_CORES and not is_cancelled(tree):
        near = sets.representative[node] != NO_CORES and min_box_distance(tree, node, other) <= reduced_radius
        near = near and not _connected(sets, node, other)
        if near and is_leaf(tree, node):
            _join_leaf(tree, sets, node, other, reduced_radius)
        node = node + 1 if near else tree.subtree_end[node]


@inline
def _join_children(tree: KDTree, sets: UnionFind, node: int, reduced_radius: float) -> None:
    """Merges the sets between a node's children. If the node is no wider than the radius, that needs no search."""
    left, right = node + 1, right_child(tree, node)
    first, second = sets.representative[left], sets.representative[right]
    if min(first, second) >= 0 and max_box_distance(tree, node, node) <= reduced_radius:
        union(sets.parents, first, second)
    else:
        _join(tree, sets, left, right, reduced_radius)


@inline
def _summarise(tree: KDTree, sets: UnionFind, node: int) -> None:
    """Sets a node's representative from those of its children."""
    left, right = node + 1, right_child(tree, node)
    if sets.representative[left] == NO_CORES:
        sets.representative[node] = sets.representative[right]
    elif sets.representative[right] == NO_CORES or _connected(sets, left, right):
        sets.representative[node] = sets.representative[left]
    else:
        sets.representative[node] = MIXED


@Kernel
def connect_within(task: int, tree: KDTree, sets: UnionFind, reduced_radius: float, core: Bits) -> None:
    """Connects the core points inside one task's subtree."""
    top = tree.task_roots[task]
    for node in range(tree.subtree_end[top] - 1, top - 1, -1):
        if is_leaf(tree, node):
            _connect_leaf(tree, sets, node, reduced_radius, core)
        else:
            _join_children(tree, sets, node, reduced_radius)
            _summarise(tree, sets, node)
    for node in range(tree.subtree_end[top] - 1, top - 1, -1):
        if is_leaf(tree, node):
            _refresh_leaf(tree, sets, node)
        else:
            _summarise(tree, sets, node)


@Kernel
def connect_across(task: int, tree: KDTree, sets: UnionFind, reduced_radius: float) -> None:
    """Connects one task's subtree to those of all earlier tasks."""
    for other in range(task - 1, -1, -1):
        _join(tree, sets, tree.task_roots[task], tree.task_roots[other], reduced_radius)


@Kernel
def find_first_rows(task: int, tree: KDTree, sets: UnionFind) -> None:
    """Stores each set's lowest row at its root, by an atomic minimum."""
    for leaf in range(tree.task_roots[task], tree.subtree_end[tree.task_roots[task]]):
        lanes = sets.core_mask[leaf] if is_leaf(tree, leaf) else 0
        while lanes:
            slot = tree.start[leaf] + lowest_bit(lanes)
            lanes &= ~sets.leaf_component_mask[slot]
            root, row = find(sets.parents, slot), sets.first_row[slot]
            known = sets.first_row[root]
            while row < known and not compare_and_swap(sets.first_row, root, known, row):
                known = sets.first_row[root]


@Kernel
def label_cores(task: int, tree: KDTree, sets: UnionFind, labels: Ints) -> None:
    """Labels each core point with the first row of its set, and the other points with -1."""
    for slot in range(tree.start[tree.task_roots[task]], tree.stop[tree.task_roots[task]]):
        labels[slot] = -1
    for leaf in range(tree.task_roots[task], tree.subtree_end[tree.task_roots[task]]):
        lanes = sets.core_mask[leaf] if is_leaf(tree, leaf) else 0
        while lanes:
            slot = tree.start[leaf] + lowest_bit(lanes)
            component, label = sets.leaf_component_mask[slot] & lanes, sets.first_row[find(sets.parents, slot)]
            lanes &= ~component
            while component:
                labels[tree.start[leaf] + lowest_bit(component)] = label
                component &= component - 1
