"""Distances between points, leaves and boxes, as totals of the norm.

Bounds add up their axes in the same order as distances do. Rounding is monotonic, so they hold exactly.
What a gate keeps apart is at a distance of NaN, which no comparison finds near.
"""

from math import nan

from dbscan_cli.engine.metrics import SQUARES, SUM
from dbscan_cli.engine.native.lanes import Lanes, at_most, choose, larger, load, magnitude, spread
from dbscan_cli.engine.native.runtime import inline
from dbscan_cli.engine.neighbors.tree.nodes import Tree


@inline
def _add(norm: int, total: float, side: float) -> float:
    if norm == SQUARES:
        return total + side * side
    return total + side if norm == SUM else max(total, side)


@inline
def add_lanes(norm: int, totals: Lanes, differences: Lanes) -> Lanes:
    if norm == SQUARES:
        return totals + differences * differences
    return totals + magnitude(differences) if norm == SUM else larger(totals, magnitude(differences))


@inline
def box_gap(tree: Tree, node: int, other: int) -> float:
    """No point of `node` is nearer than this to a point of `other`."""
    total = 0.0
    for axis in range(tree.dims + tree.gates):
        side = max(tree.low[node, axis] - tree.high[other, axis], tree.low[other, axis] - tree.high[node, axis])
        if axis < tree.dims:
            total = _add(tree.norm, total, max(side, 0.0))
        elif side > tree.widths[axis]:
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
def lane_gaps(tree: Tree, leaf: int, node: int) -> Lanes:
    """The gap from each point of a leaf to a node. Lanes past the leaf's end hold rubbish."""
    totals = spread(0.0)
    for axis in range(tree.dims + tree.gates):
        values = load(tree.columns, axis, tree.start[leaf])
        sides = larger(larger(tree.low[node, axis] - values, values - tree.high[node, axis]), 0.0)
        if axis < tree.dims:
            totals = add_lanes(tree.norm, totals, sides)
        else:
            totals = choose(at_most(sides, tree.widths[axis]), totals, nan)
    return totals


@inline
def distances(tree: Tree, slot: int, leaf: int) -> Lanes:
    """From a point to each point of a leaf. Lanes past the leaf's end hold rubbish."""
    totals = spread(0.0)
    for axis in range(tree.dims + tree.gates):
        differences = load(tree.columns, axis, tree.start[leaf]) - tree.columns[axis, slot]
        if axis < tree.dims:
            totals = add_lanes(tree.norm, totals, differences)
        else:
            totals = choose(at_most(magnitude(differences), tree.widths[axis]), totals, nan)
    return totals


@inline
def neighbours(tree: Tree, slot: int, leaf: int, limit: float) -> int:
    return at_most(distances(tree, slot, leaf), limit)


@inline
def lanes_near(tree: Tree, leaf: int, node: int, limit: float) -> int:
    """The points of a leaf that may have neighbours in a node."""
    return at_most(lane_gaps(tree, leaf, node), limit) if box_gap(tree, leaf, node) <= limit else 0
