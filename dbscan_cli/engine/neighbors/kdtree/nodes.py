"""The tree's layout, and how to walk it."""

from typing import NamedTuple

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.native.lanes import count_bits, lowest_bit
from dbscan_cli.engine.native.runtime import inline


class Tree(NamedTuple):
    """Nodes are numbered in preorder, so a subtree is a range of nodes and no walk needs a stack."""

    columns: Floats  # [axis, slot]: the coordinates, then the gates
    coarse: Floats  # the same in float32, which rules out most pairs at a third of the cost in many dimensions
    blur: float  # the most that its rounding adds to a total, beyond a thousandth; infinite if it is not kept
    rows: Ints  # [slot]
    weights: Floats  # [slot], if `weighted`
    widths: Floats  # [axis]: of the gates
    dims: int
    gates: int
    norm: int
    weighted: int
    start: Ints  # [node]: its first slot
    stop: Ints  # [node]: one past its last slot
    after: Ints  # [node]: the first node past its subtree
    parent: Ints  # [node]
    mass: Floats  # [node]: the weight of its points
    low: Floats  # [node, axis]: the corners of its tight box
    high: Floats
    pieces: Ints  # the roots of the subtrees that threads take one at a time


class Walk(NamedTuple):
    """A place in a tour from a leaf outward: the leaf itself, then the sibling of each ancestor."""

    node: int  # -1 at the end
    stop: int  # the end of the subtree being toured
    done: int  # the ancestor whose whole subtree is toured when `stop` is reached


@inline
def is_leaf(tree: Tree, node: int) -> bool:
    return tree.after[node] == node + 1


@inline
def right_child(tree: Tree, node: int) -> int:
    return tree.after[node + 1]


@inline
def all_lanes(tree: Tree, leaf: int) -> int:
    return (1 << (tree.stop[leaf] - tree.start[leaf])) - 1


@inline
def flagged_lanes(tree: Tree, leaf: int, flags: Ints) -> int:
    mask = 0
    for slot in range(tree.start[leaf], tree.stop[leaf]):
        mask |= flags[slot] << (slot - tree.start[leaf])
    return mask


@inline
def weigh(tree: Tree, leaf: int, mask: int) -> float:
    if not tree.weighted:
        return float(count_bits(mask))
    total = 0.0
    while mask:
        total += tree.weights[tree.start[leaf] + lowest_bit(mask)]
        mask &= mask - 1
    return total


@inline
def leaf_of(tree: Tree, slot: int) -> int:
    node = 0
    while not is_leaf(tree, node):
        node = node + 1 if slot < tree.stop[node + 1] else right_child(tree, node)
    return node


@inline
def walk_from(leaf: int) -> Walk:
    return Walk(leaf, leaf + 1, leaf)


@inline
def step(tree: Tree, walk: Walk, descend: bool) -> Walk:
    """Goes into the node's children if it has any and `descend` is set, else past them."""
    node = walk.node + 1 if descend else tree.after[walk.node]
    if node < walk.stop:
        return Walk(node, walk.stop, walk.done)
    if walk.done == 0:
        return Walk(-1, 0, 0)
    parent = tree.parent[walk.done]
    sibling = tree.after[walk.done] if walk.done == parent + 1 else parent + 1
    return Walk(sibling, tree.after[sibling], parent)
