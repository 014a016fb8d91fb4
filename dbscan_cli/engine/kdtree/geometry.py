"""Reduced distances between points, and bounds on them from the nodes' bounding boxes.

Bounds sum their axes in the same order as distances do, and rounding is monotonic, so the bounds hold exactly. Pairs
that an axis limit (group or time) excludes get a distance of NaN, which fails every comparison. A category is a
milder limit: points that differ in it are a fixed distance farther apart.
"""

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.kdtree.nodes import KDTree, all_lanes
from dbscan_cli.engine.metrics import L1, L2, L_INF
from dbscan_cli.native.lanes import Lanes, absolute, less_equal, load, maximum, minimum, where
from dbscan_cli.native.runtime import inline


@inline
def _add(norm: int, reduced_distance: float, side: float) -> float:
    """Adds one more axis to a reduced distance."""
    if norm == L2:
        return reduced_distance + side * side
    return reduced_distance + side if norm == L1 else max(reduced_distance, side)


@inline
def _separated(tree: KDTree, axis: int, reduced_distance: float) -> float:
    """Adds a limited axis along which the points differ by too much."""
    separation = tree.separations[axis]
    if tree.norm != L_INF:
        return reduced_distance + separation
    return reduced_distance if reduced_distance > separation else separation


@inline
def _first_term(norm: int, differences: Lanes) -> Lanes:
    return differences * differences if norm == L2 else absolute(differences)


@inline
def add_lanes(norm: int, reduced: Lanes, differences: Lanes) -> Lanes:
    """Adds one more axis to the reduced distances of all lanes."""
    if norm == L2:
        return reduced + differences * differences
    return reduced + absolute(differences) if norm == L1 else maximum(reduced, absolute(differences))


@inline
def _side_gap(tree: KDTree, node: int, other: int, axis: int) -> float:
    return max(tree.low[node, axis] - tree.high[other, axis], tree.low[other, axis] - tree.high[node, axis])


@inline
def min_box_distance(tree: KDTree, node: int, other: int) -> float:
    """Returns a lower bound on the distance from any point of `node` to any of `other`."""
    reduced_distance = 0.0
    for axis in range(tree.dims):
        reduced_distance = _add(tree.norm, reduced_distance, max(_side_gap(tree, node, other, axis), 0.0))
    for axis in range(tree.dims, tree.dims + tree.limited_axes):
        if _side_gap(tree, node, other, axis) > tree.max_differences[axis]:
            reduced_distance = _separated(tree, axis, reduced_distance)
    return reduced_distance


@inline
def max_box_distance(tree: KDTree, node: int, other: int) -> float:
    """Returns an upper bound on the distance from any point of `node` to any of `other`."""
    reduced_distance = 0.0
    for axis in range(tree.dims + tree.limited_axes):
        side = max(tree.high[node, axis] - tree.low[other, axis], tree.high[other, axis] - tree.low[node, axis])
        if axis < tree.dims:
            reduced_distance = _add(tree.norm, reduced_distance, side)
        elif side > tree.max_differences[axis]:
            reduced_distance = _separated(tree, axis, reduced_distance)
    return reduced_distance


@inline
def point_box_distances(tree: KDTree, slot: int, node: int) -> tuple[float, float]:
    """Returns the minimum and maximum distance from one point to a node's box."""
    gap = span = 0.0
    for axis in range(tree.dims + tree.limited_axes):
        under = tree.low[node, axis] - tree.columns[axis, slot]
        over = tree.columns[axis, slot] - tree.high[node, axis]
        if axis < tree.dims:
            gap = _add(tree.norm, gap, max(max(under, over), 0.0))
            span = _add(tree.norm, span, -min(under, over))
        elif max(under, over) > tree.max_differences[axis]:
            gap, span = _separated(tree, axis, gap), _separated(tree, axis, span)
        elif -min(under, over) > tree.max_differences[axis]:
            span = _separated(tree, axis, span)
    return gap, span


@inline
def _lane_offsets(tree: KDTree, columns: Floats, leaf: int, node: int, axis: int) -> Lanes:
    """Returns the signed offset along one axis from a node's box to each point of a leaf; 0 inside the box."""
    values = load(columns, axis, tree.start[leaf])
    return values - minimum(maximum(values, tree.low[node, axis]), tree.high[node, axis])


@inline
def _lane_box_distances(tree: KDTree, columns: Floats, leaf: int, node: int) -> Lanes:
    reduced = _first_term(tree.norm, _lane_offsets(tree, columns, leaf, node, 0))
    for axis in range(1, tree.dims):
        reduced = add_lanes(tree.norm, reduced, _lane_offsets(tree, columns, leaf, node, axis))
    return reduced


@inline
def lane_box_distances(tree: KDTree, leaf: int, node: int) -> Lanes:
    """Returns the distance from each point of a leaf to a node's box. Lanes past the leaf's end are garbage."""
    reduced = _lane_box_distances(tree, tree.columns, leaf, node)
    for axis in range(tree.dims, tree.dims + tree.limited_axes):
        reduced = _apply_axis_limit(tree, axis, reduced, _lane_offsets(tree, tree.columns, leaf, node, axis))
    return reduced


@inline
def _leaf_distances(tree: KDTree, columns: Floats, slot: int, start: int) -> Lanes:
    reduced = _first_term(tree.norm, load(columns, 0, start) - columns[0, slot])
    for axis in range(1, tree.dims):
        reduced = add_lanes(tree.norm, reduced, load(columns, axis, start) - columns[axis, slot])
    return reduced


@inline
def leaf_distances(tree: KDTree, slot: int, leaf: int) -> Lanes:
    """Returns the distance from a point to each point of a leaf. Lanes past the leaf's end are garbage."""
    reduced = _leaf_distances(tree, tree.columns, slot, tree.start[leaf])
    for axis in range(tree.dims, tree.dims + tree.limited_axes):
        reduced = _apply_axis_limit(
            tree, axis, reduced, load(tree.columns, axis, tree.start[leaf]) - tree.columns[axis, slot]
        )
    return reduced


@inline
def _apply_axis_limit(tree: KDTree, axis: int, reduced: Lanes, differences: Lanes) -> Lanes:
    separation = tree.separations[axis]
    separated = maximum(reduced, separation) if tree.norm == L_INF else reduced + separation
    return where(less_equal(absolute(differences), tree.max_differences[axis]), reduced, separated)


@inline
def _float32_radius(tree: KDTree, reduced_radius: float) -> float:
    """Returns the radius widened by float32's rounding error, or -1 if float32 is too coarse to be useful."""
    return 1.002 * reduced_radius + tree.float32_error if 16 * tree.float32_error < reduced_radius else -1.0


@inline
def may_have_neighbours(tree: KDTree, slot: int, leaf: int, reduced_radius: float) -> bool:
    """A float32 prefilter: returns False only if the point certainly has no neighbour in the leaf."""
    radius32 = _float32_radius(tree, reduced_radius)
    if radius32 < 0:
        return True
    near = less_equal(_leaf_distances(tree, tree.columns32, slot, tree.start[leaf]), radius32)
    return near & all_lanes(tree, leaf) != 0


@inline
def neighbours(tree: KDTree, slot: int, leaf: int, reduced_radius: float) -> int:
    """Returns the mask of a point's neighbours in a leaf. Lanes past the leaf's end may be set too."""
    if not may_have_neighbours(tree, slot, leaf, reduced_radius):
        return 0
    return less_equal(leaf_distances(tree, slot, leaf), reduced_radius)


@inline
def lanes_near(tree: KDTree, leaf: int, node: int, reduced_radius: float) -> int:
    """Returns the mask of a leaf's points that may have neighbours in a node."""
    radius32 = _float32_radius(tree, reduced_radius)
    if radius32 >= 0:
        return less_equal(_lane_box_distances(tree, tree.columns32, leaf, node), radius32)
    if min_box_distance(tree, leaf, node) <= reduced_radius:
        return less_equal(lane_box_distances(tree, leaf, node), reduced_radius)
    return 0
