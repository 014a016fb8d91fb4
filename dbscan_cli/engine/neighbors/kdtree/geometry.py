"""Distances between points, leaves and boxes, as totals of the norm.

Bounds add up their axes in the same order as distances do. Rounding is monotonic, so they hold exactly.
What a gate keeps apart is at a distance of NaN, which no comparison finds near.
"""

from math import nan

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.metrics import SQUARES, SUM
from dbscan_cli.engine.native.lanes import Lanes, at_most, choose, larger, load, magnitude, smaller
from dbscan_cli.engine.native.runtime import inline
from dbscan_cli.engine.neighbors.kdtree.nodes import Tree, all_lanes


@inline
def _add(norm: int, total: float, side: float) -> float:
    if norm == SQUARES:
        return total + side * side
    return total + side if norm == SUM else max(total, side)


@inline
def _first_term(norm: int, differences: Lanes) -> Lanes:
    return differences * differences if norm == SQUARES else magnitude(differences)


@inline
def add_lanes(norm: int, totals: Lanes, differences: Lanes) -> Lanes:
    if norm == SQUARES:
        return totals + differences * differences
    return totals + magnitude(differences) if norm == SUM else larger(totals, magnitude(differences))


@inline
def _side_gap(tree: Tree, node: int, other: int, axis: int) -> float:
    return max(tree.low[node, axis] - tree.high[other, axis], tree.low[other, axis] - tree.high[node, axis])


@inline
def box_gap(tree: Tree, node: int, other: int) -> float:
    """No point of `node` is nearer than this to a point of `other`."""
    total = 0.0
    for axis in range(tree.dims):
        total = _add(tree.norm, total, max(_side_gap(tree, node, other, axis), 0.0))
    for axis in range(tree.dims, tree.dims + tree.gates):
        if _side_gap(tree, node, other, axis) > tree.widths[axis]:
            return nan
    return total


@inline
def box_span(tree: Tree, node: int, other: int) -> float:
    """No point of `node` is farther than this from a point of `other`."""
    total = 0.0
    for axis in range(tree.dims + tree.gates):
        side = max(tree.high[node, axis] - tree.low[other, axis], tree.high[other, axis] - tree.low[node, axis])
        if axis < tree.dims:
            total = _add(tree.norm, total, side)
        elif side > tree.widths[axis]:
            return nan
    return total


@inline
def point_bounds(tree: Tree, slot: int, node: int) -> tuple[float, float]:
    """The gap and the span from one point to a node."""
    gap = span = 0.0
    for axis in range(tree.dims + tree.gates):
        under = tree.low[node, axis] - tree.columns[axis, slot]
        over = tree.columns[axis, slot] - tree.high[node, axis]
        if axis < tree.dims:
            gap = _add(tree.norm, gap, max(max(under, over), 0.0))
            span = _add(tree.norm, span, -min(under, over))
        elif max(under, over) > tree.widths[axis]:
            return nan, nan
        elif -min(under, over) > tree.widths[axis]:
            span = nan
    return gap, span


@inline
def _lane_sides(tree: Tree, columns: Floats, leaf: int, node: int, axis: int) -> Lanes:
    values = load(columns, axis, tree.start[leaf])
    return values - smaller(larger(values, tree.low[node, axis]), tree.high[node, axis])


@inline
def _lane_gaps(tree: Tree, columns: Floats, leaf: int, node: int) -> Lanes:
    totals = _first_term(tree.norm, _lane_sides(tree, columns, leaf, node, 0))
    for axis in range(1, tree.dims):
        totals = add_lanes(tree.norm, totals, _lane_sides(tree, columns, leaf, node, axis))
    return totals


@inline
def lane_gaps(tree: Tree, leaf: int, node: int) -> Lanes:
    """The gap from each point of a leaf to a node. Lanes past the leaf's end hold rubbish."""
    totals = _lane_gaps(tree, tree.columns, leaf, node)
    for axis in range(tree.dims, tree.dims + tree.gates):
        totals = _gated(tree, axis, totals, _lane_sides(tree, tree.columns, leaf, node, axis))
    return totals


@inline
def _distances(tree: Tree, columns: Floats, slot: int, start: int) -> Lanes:
    totals = _first_term(tree.norm, load(columns, 0, start) - columns[0, slot])
    for axis in range(1, tree.dims):
        totals = add_lanes(tree.norm, totals, load(columns, axis, start) - columns[axis, slot])
    return totals


@inline
def distances(tree: Tree, slot: int, leaf: int) -> Lanes:
    """From a point to each point of a leaf. Lanes past the leaf's end hold rubbish."""
    totals = _distances(tree, tree.columns, slot, tree.start[leaf])
    for axis in range(tree.dims, tree.dims + tree.gates):
        totals = _gated(tree, axis, totals, load(tree.columns, axis, tree.start[leaf]) - tree.columns[axis, slot])
    return totals


@inline
def _gated(tree: Tree, axis: int, totals: Lanes, differences: Lanes) -> Lanes:
    return choose(at_most(magnitude(differences), tree.widths[axis]), totals, nan)


@inline
def _coarse_limit(tree: Tree, limit: float) -> float:
    """What is within `limit` is within this in float32. Negative where float32 is too blurred to help."""
    return 1.002 * limit + tree.blur if 16 * tree.blur < limit else -1.0


@inline
def may_have_neighbours(tree: Tree, slot: int, leaf: int, limit: float) -> bool:
    coarse = _coarse_limit(tree, limit)
    return (
        coarse < 0
        or at_most(_distances(tree, tree.coarse, slot, tree.start[leaf]), coarse) & all_lanes(tree, leaf) != 0
    )


@inline
def neighbours(tree: Tree, slot: int, leaf: int, limit: float) -> int:
    return at_most(distances(tree, slot, leaf), limit) if may_have_neighbours(tree, slot, leaf, limit) else 0


@inline
def lanes_near(tree: Tree, leaf: int, node: int, limit: float) -> int:
    """The points of a leaf that may have neighbours in a node."""
    coarse = _coarse_limit(tree, limit)
    if coarse >= 0:
        return at_most(_lane_gaps(tree, tree.coarse, leaf, node), coarse)
    return at_most(lane_gaps(tree, leaf, node), limit) if box_gap(tree, leaf, node) <= limit else 0
