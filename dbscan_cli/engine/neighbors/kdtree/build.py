"""Builds the tree: sorts the points in place by repeated splits, then describes the nodes."""

from math import inf
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.metrics import SQUARES
from dbscan_cli.engine.native.lanes import (
    LANES,
    at_most,
    choose,
    count_bits,
    first_lanes,
    greatest,
    larger,
    least,
    load,
    lowest_bit,
    scratch,
    smaller,
)
from dbscan_cli.engine.native.runtime import Kernel, inline
from dbscan_cli.engine.neighbors.kdtree.nodes import Tree, all_lanes, right_child, weigh
from dbscan_cli.threads import for_each, slices, thread_count

_LARGEST_PIECE = 2**15
_COARSE_DIMS = range(6, 4096)  # past that, the rounding of the sum would need more than a thousandth


class Sorting(NamedTuple):
    columns: Floats
    rows: Ints
    axes: int
    stretch: Floats  # [axis]: makes sides of different units comparable
    urgent: Floats  # [axis]: a side longer than this is split before any other
    opens: Ints  # [slot]: how many nodes start here. This alone gives the tree's shape


def build_tree(cloud: Cloud, radius: float | None) -> Tree:
    """`radius` only tunes how time is weighed against space: the tree is right for any."""
    size, dims = len(cloud), cloud.dims
    axes = dims + len(cloud.gates)
    widths = np.array([0.0] * dims + [gate.width for gate in cloud.gates])
    stretch, urgent = np.ones(axes), np.full(axes, inf)
    for axis in range(dims, axes):
        if radius and widths[axis]:
            stretch[axis] = min(radius / widths[axis], 1e100)
        else:
            stretch[axis], urgent[axis] = 1e-100, widths[axis]
    sorting = Sorting(*_lay_out(cloud, axes), axes, stretch, urgent, np.zeros(size, np.int16))
    sorting.opens[0] = 1
    # The first rounds make enough spans to keep every thread busy in the last.
    for largest in (size * 3 // 4, size // (4 * thread_count()), LANES):
        edges = np.append(np.flatnonzero(sorting.opens != 0), size)
        split_spans(len(edges) - 1, sorting, edges, max(largest, LANES))

    firsts = np.flatnonzero(sorting.opens != 0).astype(np.int32)
    start = np.repeat(firsts, sorting.opens[firsts])
    nodes = len(start)
    tree = Tree(
        sorting.columns,
        *_coarsened(cloud, sorting.columns),
        sorting.rows,
        np.empty(0) if cloud.weights is None else cloud.weights[sorting.rows],
        widths,
        dims=dims,
        gates=axes - dims,
        norm=cloud.metric.norm,
        weighted=cloud.weights is not None,
        start=start,
        stop=np.append(start[1:], np.int32(size)),  # right for the leaves; `link_nodes` mends the rest
        after=np.empty(nodes, np.int32),
        parent=np.zeros(nodes, np.int32),
        mass=np.empty(nodes),
        low=np.empty((nodes, axes)),
        high=np.empty((nodes, axes)),
        pieces=np.empty(0, np.int32),
    )
    link_nodes(1, tree, nodes)
    return tree._replace(pieces=_pieces(tree, size))


def _lay_out(cloud: Cloud, axes: int) -> tuple[Floats, Ints]:
    columns = np.empty((axes, len(cloud) + LANES))
    columns[:, len(cloud) :] = 0
    rows, chunks = np.empty(len(cloud), np.int32), cloud.chunks()

    def fill(stretch: slice) -> None:
        for chunk in chunks[stretch]:
            columns[: cloud.dims, chunk] = cloud.positions(chunk).T
            rows[chunk] = np.arange(chunk.start, chunk.stop, dtype=np.int32)
            for axis, gate in enumerate(cloud.gates, cloud.dims):
                columns[axis, chunk] = gate.values[chunk]

    # Long stretches, or two threads would wait on each other for the same huge page.
    for_each(fill, slices(len(chunks), 8))
    return columns, rows


def _coarsened(cloud: Cloud, columns: Floats) -> tuple[Floats, float]:
    if cloud.dims not in _COARSE_DIMS or cloud.gates or not 1e-9 < cloud.extent < 1e15:
        return np.empty((0, 0), np.float32), inf
    # Rounding moves a difference by at most this. For squares, (r + e)² ≤ r²·1.001 + e²·1001.
    error = 2.0**-22 * cloud.extent
    return columns.astype(np.float32), cloud.dims * (1002 * error**2 if cloud.metric.norm == SQUARES else error)


def _pieces(tree: Tree, size: int) -> Ints:
    small = tree.stop - tree.start <= np.clip(size // (16 * thread_count()), LANES, _LARGEST_PIECE)
    return np.flatnonzero(small & ~small[tree.parent] if not small[0] else [True]).astype(np.int32)


@inline
def _extent(columns: Floats, axis: int, start: int, stop: int) -> tuple[float, float]:
    if stop - start < LANES:
        low = high = choose(first_lanes(stop - start), load(columns, axis, start), columns[axis, start])
    else:
        low = high = load(columns, axis, stop - LANES)
    while start + LANES < stop:
        values = load(columns, axis, start)
        low, high = smaller(low, values), larger(high, values)
        start += LANES
    return least(low), greatest(high)


@inline
def _widest_side(sorting: Sorting, start: int, stop: int) -> tuple[int, float, float]:
    widest, widest_low, widest_high, longest = 0, 0.0, 0.0, -1.0
    for axis in range(sorting.axes):
        low, high = _extent(sorting.columns, axis, start, stop)
        if high - low > sorting.urgent[axis]:
            return axis, low, high
        if (high - low) * sorting.stretch[axis] > longest:
            widest, widest_low, widest_high, longest = axis, low, high, (high - low) * sorting.stretch[axis]
    return widest, widest_low, widest_high


@inline
def _sampled_pivot(columns: Floats, axis: int, start: int, stop: int) -> float:
    quarter = (stop - start) >> 2
    a, b, c = (
        columns[axis, start + quarter],
        columns[axis, start + 2 * quarter],
        columns[axis, stop - quarter],
    )
    return max(min(a, b), min(max(a, b), c))


@inline
def _swap(sorting: Sorting, left: int, right: int) -> None:
    columns, rows = sorting.columns, sorting.rows
    rows[left], rows[right] = rows[right], rows[left]
    for axis in range(sorting.axes):
        columns[axis, left], columns[axis, right] = columns[axis, right], columns[axis, left]


@inline
def _partition(sorting: Sorting, axis: int, pivot: float, start: int, stop: int) -> int:
    """Moves the points at or below the pivot to the front. Masks find the misplaced without branching."""
    columns, middle = sorting.columns, start
    for block in range(start, stop, LANES):
        middle += count_bits(at_most(load(columns, axis, block), pivot) & first_lanes(stop - block))
    left, right, too_high, too_low = start - LANES, middle - LANES, 0, 0
    while True:
        while not too_high:
            left += LANES
            if left >= middle:
                return middle
            too_high = ~at_most(load(columns, axis, left), pivot) & first_lanes(middle - left)
        while not too_low:
            right += LANES
            too_low = at_most(load(columns, axis, right), pivot) & first_lanes(stop - right)
        while too_high and too_low:
            _swap(sorting, left + lowest_bit(too_high), right + lowest_bit(too_low))
            too_high &= too_high - 1
            too_low &= too_low - 1


@inline
def _split(sorting: Sorting, start: int, stop: int, by_sample: bool) -> int:
    axis, low, high = _widest_side(sorting, start, stop)
    if low == high:
        return (start + stop) >> 1
    pivot = _sampled_pivot(sorting.columns, axis, start, stop) if by_sample else (low + high) * 0.5
    if pivot >= high:
        pivot = high - abs(high) * 2.0**-52 - 5e-324
    return _partition(sorting, axis, max(pivot, low), start, stop)


@Kernel
def split_spans(span: int, sorting: Sorting, edges: Ints, largest: int) -> None:
    """Splits at midpoints, which keeps boxes compact. On exponentially spaced points those would only
    peel off a few at a time, so after many lopsided splits the pivot comes from the points instead."""
    waiting = scratch(64, 3)  # the larger side waits, so 31 rows would do
    depth, start, stop, lopsided = 0, edges[span], edges[span + 1], 0
    while stop - start > largest or depth:
        if stop - start <= largest:
            depth -= 1
            start, stop, lopsided = int(waiting[depth, 0]), int(waiting[depth, 1]), int(waiting[depth, 2])
            continue
        middle = _split(sorting, start, stop, lopsided > 4 * sorting.axes)
        sorting.opens[start] += 1
        sorting.opens[middle] = 1
        lopsided += 8 * min(middle - start, stop - middle) < stop - start
        if middle - start < stop - middle:
            waiting[depth, 0], waiting[depth, 1], stop = middle, stop, middle
        else:
            waiting[depth, 0], waiting[depth, 1], start = start, middle, middle
        waiting[depth, 2] = lopsided
        depth += 1


@Kernel
def link_nodes(_task: int, tree: Tree, nodes: int) -> None:
    """Goes backward, so that children come before their parents."""
    for node in range(nodes - 1, -1, -1):
        if tree.stop[node] > tree.start[node]:
            tree.after[node] = node + 1
            tree.mass[node] = weigh(tree, node, all_lanes(tree, node))
            for axis in range(tree.dims + tree.gates):
                extent = _extent(tree.columns, axis, tree.start[node], tree.stop[node])
                tree.low[node, axis], tree.high[node, axis] = extent
            continue
        left, right = node + 1, right_child(tree, node)
        tree.parent[left] = tree.parent[right] = node
        tree.after[node], tree.stop[node] = tree.after[right], tree.stop[right]
        tree.mass[node] = tree.mass[left] + tree.mass[right]
        for axis in range(tree.dims + tree.gates):
            tree.low[node, axis] = min(tree.low[left, axis], tree.low[right, axis])
            tree.high[node, axis] = max(tree.high[left, axis], tree.high[right, axis])
