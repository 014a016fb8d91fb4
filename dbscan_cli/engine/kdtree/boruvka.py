"""The minimum spanning tree under mutual reachability, by Borůvka's algorithm on the k-d tree.

An edge weighs max(core(a), core(b), d(a, b)). In each round, every component finds its lightest outgoing edge, and the
components are merged along those edges. Tied edges can form a cycle, which union-find breaks.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.graph.components import Edges
from dbscan_cli.engine.kdtree.connect import find, union
from dbscan_cli.engine.kdtree.geometry import lane_box_distances, leaf_distances, may_have_neighbours, min_box_distance
from dbscan_cli.engine.kdtree.nodes import KDTree, all_lanes, is_leaf, right_child, step, walk_from
from dbscan_cli.native.lanes import (
    LANES,
    Lanes,
    broadcast,
    compare_and_swap,
    less,
    less_equal,
    load,
    lowest_bit,
    maximum,
    reduce_max,
    reduce_min,
    stack_array,
    store,
    where,
)
from dbscan_cli.native.runtime import Kernel, inline
from dbscan_cli.threads import for_each, slices

_MIXED = _NONE = -1
_LIMIT, _WEIGHT, _TARGET = 0, 1, 2  # rows of the per-leaf scratch array: pruning bound, best weight, its endpoint


class Forest(NamedTuple):
    """The state of Borůvka's algorithm. A component is identified by its root slot in the union-find."""

    core_dists: Floats  # [0, slot]: core distances
    components: Floats  # [0, slot]: stored as floats, so that they can be compared in SIMD lanes
    bounds: Floats  # [0, slot]: a lower bound on the point's edges to other components
    targets: Ints  # [slot]: the other end of an edge whose weight equals that bound, or _NONE
    lightest: Ints  # [component]: the slot with its lightest known outgoing edge
    parents: Ints  # [slot]: the union-find
    node_components: Ints  # [node]: the component of all its points, or _MIXED
    node_core_dists: Floats  # [node]: the minimum core distance of its points
    edges: Edges  # [component]: the edge by which it joined another
    joins: Ints  # [task]: how many edges it added in this round


def spanning_tree(tree: KDTree, core_dists: Floats) -> Edges:
    """Returns the edges between slots. Groups, time limits and infinite core distances can make it a forest."""
    forest, tasks = _initial_forest(tree, core_dists, bounds=core_dists), len(tree.task_roots)
    while True:
        update_components(tasks, tree, forest)
        # Skip the largest component: it is the most expensive to search from, and the others find its edges.
        sample = forest.components[0, : len(core_dists) : 1 + len(core_dists) // 1024]
        names, counts = np.unique(sample, return_counts=True)
        largest = int(names[counts.argmax()])
        find_lightest_edges(tasks, tree, forest, largest)
        forest.lightest[largest] = _NONE  # left from an earlier round, so it may not be the lightest
        join_components(tasks, tree, forest)
        if not forest.joins.any():
            has_edge = forest.edges.first >= 0
            # A single tree has its root in slot 0, and then needs no copy.
            return forest.edges.select(slice(1, None) if has_edge[1:].all() else has_edge)


def reach_distances(tree: KDTree, core_dists: Floats) -> Floats:
    """Implements `Search.reach_distances`, as one round of Borůvka's algorithm that ignores a point's own core."""
    forest, tasks = _initial_forest(tree, core_dists, bounds=np.zeros(len(core_dists))), len(tree.task_roots)
    update_components(tasks, tree, forest)
    find_lightest_edges(tasks, tree, forest, _NONE)
    return forest.bounds[0, : len(core_dists)]


def _initial_forest(tree: KDTree, core_dists: Floats, bounds: Floats) -> Forest:
    """Returns the starting state, in which every point is its own component."""
    size, nodes = len(core_dists), len(tree.start)

    def padded() -> Floats:
        values = np.empty((1, size + LANES))
        values[0, size:] = inf
        return values

    def per_slot() -> Ints:
        return np.empty(size, np.int32)

    forest = Forest(
        core_dists=padded(),
        components=padded(),
        bounds=padded(),
        targets=per_slot(),
        lightest=per_slot(),
        parents=per_slot(),
        node_components=np.full(nodes, _MIXED, np.int32),  # nodes above the tasks' subtrees are never updated
        node_core_dists=np.zeros(nodes),
        edges=Edges(per_slot(), per_slot(), np.empty(size)),
        joins=np.zeros(len(tree.task_roots), np.int64),
    )

    def fill(part: slice) -> None:
        forest.core_dists[0, part], forest.bounds[0, part] = core_dists[part], bounds[part]
        forest.components[0, part] = forest.parents[part] = np.arange(part.start, part.stop, dtype=np.int32)
        forest.targets[part] = forest.lightest[part] = forest.edges.first[part] = _NONE

    for_each(fill, slices(size, 2**18))
    return forest


@inline
def _propose_edge(forest: Forest, slot: int, component: int) -> None:
    """Atomically records the point's edge as its component's lightest, unless a lighter one is known."""
    while True:
        known = forest.lightest[component]
        if known != _NONE and forest.bounds[0, known] <= forest.bounds[0, slot]:
            return
        if compare_and_swap(forest.lightest, component, known, slot):
            return


@inline
def _update_leaf(tree: KDTree, forest: Forest, leaf: int) -> None:
    shared, least_core = find(forest.parents, tree.start[leaf]), inf
    for slot in range(tree.start[leaf], tree.stop[leaf]):
        component = find(forest.parents, slot)
        forest.components[0, slot] = component
        shared = shared if component == shared else _MIXED
        least_core = min(least_core, forest.core_dists[0, slot])
        if forest.targets[slot] == _NONE:
            continue
        if find(forest.parents, forest.targets[slot]) == component:
            forest.targets[slot] = _NONE
        else:
            _propose_edge(forest, slot, component)
    forest.node_components[leaf], forest.node_core_dists[leaf] = shared, least_core


@Kernel
def update_components(task: int, tree: KDTree, forest: Forest) -> None:
    """Refreshes the components of points and nodes, and reuses edges from earlier rounds that are still outgoing."""
    top = tree.task_roots[task]
    for node in range(tree.subtree_end[top] - 1, top - 1, -1):
        if is_leaf(tree, node):
            _update_leaf(tree, forest, node)
        else:
            left, right = node + 1, right_child(tree, node)
            shared = forest.node_components[left]
            forest.node_components[node] = shared if shared == forest.node_components[right] else _MIXED
            forest.node_core_dists[node] = min(forest.node_core_dists[left], forest.node_core_dists[right])


@inline
def _outside(components: Lanes, component: float) -> int:
    """Returns the mask of the lanes that belong to another component."""
    return less(components, component) | less(broadcast(component), components)


@inline
def _limit(forest: Forest, component: int) -> float:
    known = forest.lightest[component]
    return inf if known == _NONE else forest.bounds[0, known]


@inline
def _set_limits(tree: KDTree, forest: Forest, leaf: int, skipped: int, search: Floats) -> int:
    """Bounds each point of the leaf by its component's lightest known edge. Returns a mask of those to search."""
    shared, start = forest.node_components[leaf], tree.start[leaf]
    if shared == _MIXED:
        for slot in range(start, tree.stop[leaf]):
            search[_LIMIT, slot - start] = _limit(forest, int(forest.components[0, slot]))
    else:
        store(search, _LIMIT, 0, broadcast(_limit(forest, shared)))
    store(search, _WEIGHT, 0, broadcast(inf))
    may_improve = less(load(forest.bounds, 0, start), load(search, _LIMIT, 0))
    return may_improve & _outside(load(forest.components, 0, start), float(skipped)) & all_lanes(tree, leaf)


@inline
def _try_leaf(tree: KDTree, forest: Forest, leaf: int, lane: int, other: int, search: Floats) -> None:
    """Searches the leaf `other` for a lighter edge from one point. A hit tightens its whole component's bound."""
    slot, start, limit = tree.start[leaf] + lane, tree.start[other], search[_LIMIT, lane]
    if limit <= forest.bounds[0, slot] or not may_have_neighbours(tree, slot, other, limit):
        return
    weights = maximum(load(forest.core_dists, 0, start), leaf_distances(tree, slot, other))
    lighter = less(weights, limit) & all_lanes(tree, other)
    if lighter and forest.node_components[other] == _MIXED:
        lighter &= _outside(load(forest.components, 0, start), forest.components[0, slot])
    if not lighter:
        return
    # No edge can be lighter than the point's lower bound, so one that reaches it needs no minimum.
    weight = forest.bounds[0, slot]
    if not lighter & less_equal(weights, weight):
        weight = reduce_min(where(lighter, weights, inf))
    search[_LIMIT, lane] = search[_WEIGHT, lane] = weight
    search[_TARGET, lane] = start + lowest_bit(lighter & less_equal(weights, weight))
    same = ~_outside(load(forest.components, 0, tree.start[leaf]), forest.components[0, slot]) & all_lanes(tree, leaf)
    if same & (same - 1):
        store(search, _LIMIT, 0, where(same, broadcast(weight), load(search, _LIMIT, 0)))


@inline
def _lanes_in_reach(tree: KDTree, forest: Forest, leaf: int, node: int, lanes: int, search: Floats) -> int:
    """Returns the subset of `lanes` that could have an edge into the node that is lighter than their bound."""
    if forest.node_components[node] != _MIXED:
        lanes &= _outside(load(forest.components, 0, tree.start[leaf]), float(forest.node_components[node]))
    least = maximum(broadcast(forest.node_core_dists[node]), lane_box_distances(tree, leaf, node))
    return lanes & less(least, load(search, _LIMIT, 0))


@inline
def _search_from_leaf(tree: KDTree, forest: Forest, leaf: int, lanes: int, search: Floats) -> None:
    """Traverses the tree to find the lightest outgoing edges from the given lanes of a leaf."""
    shared, widest = forest.node_components[leaf], reduce_max(where(lanes, load(search, _LIMIT, 0), 0.0))
    walk = walk_from(leaf)
    while lanes and walk.node >= 0:
        node, near = walk.node, 0
        is_other = shared == _MIXED or shared != forest.node_components[node]
        if is_other and forest.node_core_dists[node] < widest and min_box_distance(tree, leaf, node) < widest:
            near = _lanes_in_reach(tree, forest, leaf, node, lanes, search)
        if near and is_leaf(tree, node):
            while near:
                _try_leaf(tree, forest, leaf, lowest_bit(near), node, search)
                near &= near - 1
            lanes &= less(load(forest.bounds, 0, tree.start[leaf]), load(search, _LIMIT, 0))
            widest = reduce_max(where(lanes, load(search, _LIMIT, 0), 0.0))
        walk = step(tree, walk, near != 0)


@Kernel
def find_lightest_edges(task: int, tree: KDTree, forest: Forest, skipped: int) -> None:
    """Finds the lightest edge out of each component but `skipped`, and raises the bounds of the points searched."""
    search = stack_array(3, LANES)
    for leaf in range(tree.task_roots[task], tree.subtree_end[tree.task_roots[task]]):
        lanes = _set_limits(tree, forest, leaf, skipped, search) if is_leaf(tree, leaf) else 0
        if lanes:
            _search_from_leaf(tree, forest, leaf, lanes, search)
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            slot, limit = tree.start[leaf] + lane, search[_LIMIT, lane]
            forest.bounds[0, slot] = max(forest.bounds[0, slot], limit)
            if search[_WEIGHT, lane] == limit < inf:
                forest.targets[slot] = int(search[_TARGET, lane])
                _propose_edge(forest, slot, int(forest.components[0, slot]))


@Kernel
def join_components(task: int, tree: KDTree, forest: Forest) -> None:
    """Merges each component in one task's subtree along its lightest edge, and records the edge."""
    joins = 0
    for component in range(tree.start[tree.task_roots[task]], tree.stop[tree.task_roots[task]]):
        slot = forest.lightest[component]
        if slot == _NONE:
            continue
        forest.lightest[component] = _NONE
        absorbed = union(forest.parents, slot, forest.targets[slot])
        if absorbed >= 0:
            forest.edges.first[absorbed], forest.edges.second[absorbed] = slot, forest.targets[slot]
            forest.edges.lengths[absorbed] = forest.bounds[0, slot]
            joins += 1
    forest.joins[task] = joins
