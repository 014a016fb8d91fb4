"""The minimum spanning tree under mutual reachability, by Borůvka's algorithm.

In each round every component finds its lightest edge to another, and those edges join them. Equal edges may close a
cycle, in which union-find then leaves one out. An edge weighs max(core(a), core(b), d(a, b)), as a reduced distance.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.graph.edges import Edges
from dbscan_cli.engine.kdtree.connect import find, union
from dbscan_cli.engine.kdtree.geometry import (
    lane_box_distances,
    leaf_distances,
    may_have_neighbours,
    min_box_distance,
)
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

_MIXED = _NONE = -1
_LIMIT, _WEIGHT, _TARGET = 0, 1, 2  # the rows of a leaf's search, by lane


class Forest(NamedTuple):
    """The components so far. Each is named by its root in the union-find."""

    cores: Floats  # [0, slot]
    components: Floats  # [0, slot]: as floats, to be compared in lanes
    bounds: Floats  # [0, slot]: no edge from this point to another component is lighter
    targets: Ints  # [slot]: the other end of an edge that weighs just the bound, if one is known
    lightest: Ints  # [component]: its point with the lightest known edge
    parents: Ints  # [slot]: the union-find
    node_components: Ints  # [node]: that of all its points, or _MIXED
    node_cores: Floats  # [node]: the least among its points
    edges: Edges  # [component]: the edge by which it joined another
    joins: Ints  # [task]: how many edges it added in this round


def spanning_tree(tree: KDTree, cores: Floats) -> Edges:
    """Returns the edges by slot. Groups, time and infinite cores may leave several trees."""
    forest, tasks = _single_points(tree, cores, bounds=cores), len(tree.task_roots)
    while True:
        update_components(tasks, tree, forest)
        # The others will find its edges, and it has the most points to search from.
        sample = forest.components[0, : len(cores) : 1 + len(cores) // 1024]
        names, counts = np.unique(sample, return_counts=True)
        largest = int(names[counts.argmax()])
        find_lightest_edges(tasks, tree, forest, largest)
        forest.lightest[largest] = _NONE  # an edge known from before, which need not be the lightest
        join_components(tasks, tree, forest)
        if not forest.joins.any():
            return forest.edges.select(forest.edges.first >= 0)


def reach_distances(tree: KDTree, cores: Floats) -> Floats:
    """Returns the least reduced distance at which each point has another, core point in reach."""
    forest, tasks = _single_points(tree, cores, bounds=np.zeros(len(cores))), len(tree.task_roots)
    update_components(tasks, tree, forest)
    find_lightest_edges(tasks, tree, forest, _NONE)
    return forest.bounds[0, : len(cores)]


def _single_points(tree: KDTree, cores: Floats, bounds: Floats) -> Forest:
    size, nodes = len(cores), len(tree.start)
    padding = np.full(LANES, inf)
    return Forest(
        cores=np.concatenate([cores, padding])[None],
        components=np.zeros((1, size + LANES)),
        bounds=np.concatenate([bounds, padding])[None],
        targets=np.full(size, _NONE, np.int32),
        lightest=np.full(size, _NONE, np.int32),
        parents=np.arange(size, dtype=np.int32),
        node_components=np.full(nodes, _MIXED, np.int32),  # the nodes above the tasks keep these two
        node_cores=np.zeros(nodes),
        edges=Edges(np.full(size, _NONE, np.int32), np.empty(size, np.int32), np.empty(size)),
        joins=np.zeros(len(tree.task_roots), np.int64),
    )


@inline
def _offer(forest: Forest, slot: int, component: int) -> None:
    """Makes the point's edge its component's lightest, unless another thread knows a lighter one."""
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
        least_core = min(least_core, forest.cores[0, slot])
        if forest.targets[slot] == _NONE:
            continue
        if find(forest.parents, forest.targets[slot]) == component:
            forest.targets[slot] = _NONE
        else:
            _offer(forest, slot, component)
    forest.node_components[leaf], forest.node_cores[leaf] = shared, least_core


@Kernel
def update_components(task: int, tree: KDTree, forest: Forest) -> None:
    """Names each point's and node's component, and offers the known edges that still lead out of it."""
    top = tree.task_roots[task]
    for node in range(tree.subtree_end[top] - 1, top - 1, -1):
        if is_leaf(tree, node):
            _update_leaf(tree, forest, node)
        else:
            left, right = node + 1, right_child(tree, node)
            shared = forest.node_components[left]
            forest.node_components[node] = shared if shared == forest.node_components[right] else _MIXED
            forest.node_cores[node] = min(forest.node_cores[left], forest.node_cores[right])


@inline
def _outside(components: Lanes, component: float) -> int:
    return less(components, component) | less(broadcast(component), components)


@inline
def _set_limits(tree: KDTree, forest: Forest, leaf: int, skipped: int, search: Floats) -> int:
    """Limits each lane to its component's lightest known edge. Returns the lanes that might beat that."""
    searching = 0
    for slot in range(tree.start[leaf], tree.stop[leaf]):
        component, lane = int(forest.components[0, slot]), slot - tree.start[leaf]
        known = forest.lightest[component]
        limit = inf if known == _NONE else forest.bounds[0, known]
        search[_LIMIT, lane], search[_WEIGHT, lane] = limit, inf
        searching |= int(forest.bounds[0, slot] < limit and component != skipped) << lane
    return searching


@inline
def _try_leaf(tree: KDTree, forest: Forest, leaf: int, lane: int, other: int, search: Floats) -> None:
    """Looks in another leaf for an edge below the lane's limit, which then limits all the lanes of its component."""
    slot, start, limit = tree.start[leaf] + lane, tree.start[other], search[_LIMIT, lane]
    if limit <= forest.bounds[0, slot] or not may_have_neighbours(tree, slot, other, limit):
        return
    weights = maximum(load(forest.cores, 0, start), leaf_distances(tree, slot, other))
    lighter = less(weights, limit) & all_lanes(tree, other)
    if lighter and forest.node_components[other] == _MIXED:
        lighter &= _outside(load(forest.components, 0, start), forest.components[0, slot])
    if not lighter:
        return
    # The bound is at least the point's own core distance, and no edge can be lighter.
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
    """Returns those of the lanes that may have an edge below their limit into the node."""
    if forest.node_components[node] != _MIXED:
        lanes &= _outside(load(forest.components, 0, tree.start[leaf]), float(forest.node_components[node]))
    least = maximum(broadcast(forest.node_cores[node]), lane_box_distances(tree, leaf, node))
    return lanes & less(least, load(search, _LIMIT, 0))


@inline
def _search_from_leaf(tree: KDTree, forest: Forest, leaf: int, lanes: int, search: Floats) -> None:
    shared, widest = forest.node_components[leaf], reduce_max(where(lanes, load(search, _LIMIT, 0), 0.0))
    walk = walk_from(leaf)
    while lanes and walk.node >= 0:
        node, near = walk.node, 0
        is_other = shared == _MIXED or shared != forest.node_components[node]
        if is_other and forest.node_cores[node] < widest and min_box_distance(tree, leaf, node) < widest:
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
                _offer(forest, slot, int(forest.components[0, slot]))


@Kernel
def join_components(task: int, tree: KDTree, forest: Forest) -> None:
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
