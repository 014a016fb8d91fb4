"""Connects core points with union-find, from the leaves up.

Each node notes whether its core points are all connected. Two such nodes in one set are never compared,
so the inside of a dense cluster costs almost nothing.
"""

from typing import NamedTuple

from dbscan_cli.engine.arrays import Flags, Ints
from dbscan_cli.engine.native.lanes import lowest_bit, replace_if
from dbscan_cli.engine.native.runtime import Kernel, inline
from dbscan_cli.engine.neighbors.kdtree.geometry import box_gap, box_span, lanes_near, neighbours
from dbscan_cli.engine.neighbors.kdtree.nodes import Tree, flagged_lanes, is_leaf, right_child

NO_CORES, MIXED = -1, -2


class Forest(NamedTuple):
    link: Ints  # [slot]: towards the root of its set, which is always the set's lowest slot
    mates: Ints  # [slot]: the lanes of its leaf that were connected to it within the leaf
    cores: Ints  # [leaf]: its core lanes
    member: Ints  # [node]: one core point if all are known to be connected, else NO_CORES or MIXED
    first_row: Ints  # [slot]: of its mates, for the lowest of them


@inline
def _find(link: Ints, slot: int) -> int:
    while True:
        parent = link[slot]
        grandparent = link[parent]
        if grandparent == parent:
            return parent
        link[slot] = grandparent
        slot = grandparent


@inline
def _unite(link: Ints, first: int, second: int) -> None:
    """Safe among threads: links only ever lead down, and a root is changed by compare-and-swap."""
    while True:
        first, second = _find(link, first), _find(link, second)
        upper = max(first, second)
        if first == second or replace_if(link, upper, upper, min(first, second)):
            return


@inline
def _connected(forest: Forest, node: int, other: int) -> bool:
    first, second = forest.member[node], forest.member[other]
    return min(first, second) >= 0 and _find(forest.link, first) == _find(forest.link, second)


@inline
def _flood(tree: Tree, leaf: int, limit: float, unreached: int) -> int:
    """The lanes that the lowest of `unreached` is connected to within the leaf."""
    reached = frontier = unreached & -unreached
    while frontier and reached != unreached:
        found = neighbours(tree, tree.start[leaf] + lowest_bit(frontier), leaf, limit) & unreached & ~reached
        frontier = (frontier & (frontier - 1)) | found
        reached |= found
    return reached


@inline
def _connect_leaf(tree: Tree, forest: Forest, leaf: int, limit: float, core: Flags) -> None:
    start, unreached = tree.start[leaf], flagged_lanes(tree, leaf, core)
    forest.cores[leaf], forest.member[leaf] = unreached, NO_CORES
    while unreached:
        reached = unreached if box_span(tree, leaf, leaf) <= limit else _flood(tree, leaf, limit, unreached)
        root, lanes = start + lowest_bit(reached), reached
        first_row = tree.rows[root]
        while lanes:
            slot = start + lowest_bit(lanes)
            lanes &= lanes - 1
            forest.link[slot], forest.mates[slot] = root, reached
            first_row = min(first_row, tree.rows[slot])
        forest.first_row[root] = first_row
        forest.member[leaf] = root if reached == forest.cores[leaf] else MIXED
        unreached &= ~reached


@inline
def _review_leaf(tree: Tree, forest: Forest, leaf: int) -> None:
    """Notices when a leaf's parts have become connected through other leaves."""
    if forest.member[leaf] != MIXED:
        return
    start, lanes = tree.start[leaf], forest.cores[leaf]
    root = _find(forest.link, start + lowest_bit(lanes))
    while lanes and _find(forest.link, start + lowest_bit(lanes)) == root:
        lanes &= ~forest.mates[start + lowest_bit(lanes)]
    if not lanes:
        forest.member[leaf] = root


@inline
def _join_leaves(tree: Tree, forest: Forest, leaf: int, other: int, near: int, limit: float) -> None:
    while near:
        slot = tree.start[leaf] + lowest_bit(near)
        near &= near - 1
        if forest.member[other] >= 0 and _find(forest.link, slot) == _find(forest.link, forest.member[other]):
            near &= ~forest.mates[slot]
            continue
        found = neighbours(tree, slot, other, limit) & forest.cores[other]
        while found:
            neighbour = tree.start[other] + lowest_bit(found)
            found &= ~forest.mates[neighbour]
            _unite(forest.link, slot, neighbour)


@inline
def _join_leaf(tree: Tree, forest: Forest, leaf: int, subtree: int, limit: float) -> None:
    node = subtree
    while node < tree.after[subtree]:
        near = 0
        if forest.member[node] != NO_CORES and not _connected(forest, leaf, node):
            near = forest.cores[leaf] & lanes_near(tree, leaf, node, limit)
        if near and is_leaf(tree, node):
            _join_leaves(tree, forest, leaf, node, near, limit)
            _review_leaf(tree, forest, leaf)
            _review_leaf(tree, forest, node)
        node = node + 1 if near else tree.after[node]


@inline
def _join(tree: Tree, forest: Forest, subtree: int, other: int, limit: float) -> None:
    node = subtree
    while node < tree.after[subtree] and forest.member[other] != NO_CORES:
        near = forest.member[node] != NO_CORES and box_gap(tree, node, other) <= limit
        near = near and not _connected(forest, node, other)
        if near and is_leaf(tree, node):
            _join_leaf(tree, forest, node, other, limit)
        node = node + 1 if near else tree.after[node]


@inline
def _summarise(tree: Tree, forest: Forest, node: int) -> None:
    left, right = node + 1, right_child(tree, node)
    if forest.member[left] == NO_CORES:
        forest.member[node] = forest.member[right]
    elif forest.member[right] == NO_CORES or _connected(forest, left, right):
        forest.member[node] = forest.member[left]
    else:
        forest.member[node] = MIXED


@Kernel
def connect_within(piece: int, tree: Tree, forest: Forest, limit: float, core: Flags) -> None:
    top = tree.pieces[piece]
    for node in range(tree.after[top] - 1, top - 1, -1):
        if is_leaf(tree, node):
            _connect_leaf(tree, forest, node, limit, core)
        else:
            _join(tree, forest, node + 1, right_child(tree, node), limit)
            _summarise(tree, forest, node)
    for node in range(tree.after[top] - 1, top - 1, -1):
        if is_leaf(tree, node):
            _review_leaf(tree, forest, node)
        else:
            _summarise(tree, forest, node)


@Kernel
def connect_across(piece: int, tree: Tree, forest: Forest, limit: float) -> None:
    for other in range(piece - 1, -1, -1):
        _join(tree, forest, tree.pieces[piece], tree.pieces[other], limit)


@Kernel
def find_first_rows(piece: int, tree: Tree, forest: Forest) -> None:
    """Leaves at each set's root the first row of the whole set."""
    for leaf in range(tree.pieces[piece], tree.after[tree.pieces[piece]]):
        lanes = forest.cores[leaf] if is_leaf(tree, leaf) else 0
        while lanes:
            slot = tree.start[leaf] + lowest_bit(lanes)
            lanes &= ~forest.mates[slot]
            root, row = _find(forest.link, slot), forest.first_row[slot]
            known = forest.first_row[root]
            while row < known and not replace_if(forest.first_row, root, known, row):
                known = forest.first_row[root]


@Kernel
def label_cores(piece: int, tree: Tree, forest: Forest, core: Flags, labels: Ints) -> None:
    for slot in range(tree.start[tree.pieces[piece]], tree.stop[tree.pieces[piece]]):
        labels[slot] = forest.first_row[_find(forest.link, slot)] if core[slot] else -1
