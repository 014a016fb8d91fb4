"""The k-d tree's memory layout, and a stackless traversal."""

from typing import NamedTuple, TypeAlias

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.native.lanes import count_bits, is_cancelled, lowest_bit
from dbscan_cli.native.runtime import inline

Bits: TypeAlias = Ints  # a flag per slot, as `as_bits` packs them


class KDTree(NamedTuple):
    """A k-d tree as flat arrays. Nodes are in preorder: a subtree is a range, and a left child is `node + 1`."""

    columns: Floats  # [axis, slot]: the coordinates, then the codes of the categories, then the axis limits' values
    columns32: Floats  # a float32 copy, to prefilter pairs cheaply in many dimensions; may be empty
    float32_error: float  # bounds its error in a reduced distance, beyond a relative 0.1%; inf without a copy
    rows: Ints  # [slot]
    weights: Floats  # [slot], if `weighted`
    max_differences: Floats  # [axis]: how far points may differ along a limited axis at no cost
    separations: Floats  # [axis]: the reduced distance that more adds: finite for a category, NaN for an axis limit
    dims: int
    limited_axes: int  # how many categories and axis limits there are
    norm: int
    weighted: int
    start: Ints  # [node]: its first slot
    stop: Ints  # [node]: one past its last slot
    subtree_end: Ints  # [node]: the first node past its subtree
    parent: Ints  # [node]
    node_weight: Floats  # [node]: the weight of its points
    low: Floats  # [node, axis]: `low` and `high` are the corners of its bounding box
    high: Floats
    task_roots: Ints  # [task]: the root of the subtree that one task processes


class Walk(NamedTuple):
    """The state of a traversal outward from a leaf: the leaf itself, then the sibling subtree of each ancestor."""

    node: int  # the current node; -1 at the end
    stop: int  # the end of the sibling subtree being traversed
    done: int  # the ancestor whose whole subtree has been visited once `stop` is reached


@inline
def is_leaf(tree: KDTree, node: int) -> bool:
    return tree.subtree_end[node] == node + 1


@inline
def right_child(tree: KDTree, node: int) -> int:
    return tree.subtree_end[node + 1]


@inline
def all_lanes(tree: KDTree, leaf: int) -> int:
    """Returns the mask of a leaf's points."""
    return (1 << (tree.stop[leaf] - tree.start[leaf])) - 1


def as_bits(flags: Flags) -> Bits:
    """Packs a flag per slot into 32 bits per word, with a spare word at the end."""
    packed = np.packbits(flags, bitorder="little")
    return np.append(packed, np.zeros(8 - len(packed) % 4, np.uint8)).view("<u4").astype(np.int64)


@inline
def flagged_lanes(tree: KDTree, leaf: int, flags: Bits) -> int:
    """Returns the mask of a leaf's points that are flagged."""
    word, shift = tree.start[leaf] >> 5, tree.start[leaf] & 31
    return (flags[word] >> shift | flags[word + 1] << (32 - shift)) & all_lanes(tree, leaf)


@inline
def weight_of(tree: KDTree, leaf: int, mask: int) -> float:
    """Returns the total weight of some of a leaf's points."""
    if not tree.weighted:
        return float(count_bits(mask))
    total = 0.0
    while mask:
        total += tree.weights[tree.start[leaf] + lowest_bit(mask)]
        mask &= mask - 1
    return total


@inline
def leaf_of(tree: KDTree, slot: int) -> int:
    """Returns the leaf that holds a slot."""
    node = 0
    while not is_leaf(tree, node):
        node = node + 1 if slot < tree.stop[node + 1] else right_child(tree, node)
    return node


@inline
def walk_from(leaf: int) -> Walk:
    """Starts a traversal of the whole tree that visits the subtrees nearest to the leaf first."""
    return Walk(leaf, leaf + 1, leaf)


@inline
def step(tree: KDTree, walk: Walk, descend: bool) -> Walk:
    """Advances into the node's children if `descend` is set, else skips its subtree. Cancelling ends the walk."""
    node = walk.node + 1 if descend else tree.subtree_end[walk.node]
    if node < walk.stop:
        return Walk(node, walk.stop, walk.done)
    if walk.done == 0 or is_cancelled(tree):
        return Walk(-1, 0, 0)
    parent = tree.parent[walk.done]
    sibling = tree.subtree_end[walk.done] if walk.done == parent + 1 else parent + 1
    return Walk(sibling, tree.subtree_end[sibling], parent)
