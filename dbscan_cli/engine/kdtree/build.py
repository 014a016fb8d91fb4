"""Builds the k-d tree: partitions the points in place recursively, then computes the nodes' boxes and links."""

from math import ceil, inf, nan
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import AxisLimit, Cloud
from dbscan_cli.engine.kdtree.nodes import KDTree, all_lanes, right_child, weight_of
from dbscan_cli.engine.kdtree.one_hot import OneHot, plain_axes
from dbscan_cli.engine.metrics import L2
from dbscan_cli.native.lanes import (
    LANES,
    count_bits,
    first_lanes,
    less_equal,
    load,
    lowest_bit,
    maximum,
    minimum,
    reduce_max,
    reduce_min,
    stack_array,
    where,
)
from dbscan_cli.native.runtime import Kernel, inline
from dbscan_cli.threads import for_each, in_parallel, slices, thread_count

_MAX_POINTS_PER_TASK, _MIN_PARALLEL_SPAN, _NODES_PER_TASK = 2**15, 2**11, 2**12
_SAMPLED_RUNS = 32  # of LANES points each
_BLOCK = 62  # points per mask while partitioning: nearly all that a positive int64 holds
_FLOAT32_DIMS = range(6, 4096)  # with more dimensions, the float32 sum's relative error could exceed 0.1%


class TreeBuilder(NamedTuple):
    """The points while they are being partitioned. A "span" is a range of slots that becomes one subtree."""

    columns: Floats
    rows: Ints
    axes: int
    axis_scale: Floats  # [axis]: makes lengths in different units, such as time, comparable
    max_side: Floats  # [axis]: a category's side counts as the distance between two of its values
    split_first_above: Floats  # [axis]: a side longer than this is split before any other
    nodes_starting: Ints  # [slot]: how many nodes start here, which determines the tree's shape


def build_tree(cloud: Cloud, radius: float | None, categories: list[OneHot]) -> KDTree:
    """Builds the tree. `radius` only tunes how time is scaled against space; any radius can be queried."""
    size, plain = len(cloud), plain_axes(cloud, categories)
    limits = [AxisLimit(category.codes.astype(np.float64), 0.0) for category in categories] + cloud.axis_limits
    dims, axes = len(plain), len(plain) + len(limits)
    max_differences = np.array([0.0] * dims + [limit.max_difference for limit in limits])
    separations, max_side = np.full(axes, nan), np.full(axes, inf)
    axis_scale, split_first_above = np.ones(axes), np.full(axes, inf)
    for axis, category in enumerate(categories, dims):
        separations[axis], max_side[axis] = category.separation, 1
        axis_scale[axis] = cloud.metric.reduced_to_length(category.separation)
    for axis in range(dims + len(categories), axes):
        if radius and max_differences[axis]:
            axis_scale[axis] = min(radius / max_differences[axis], 1e100)
        else:
            axis_scale[axis], split_first_above[axis] = 1e-100, max_differences[axis]
    columns, rows = _to_columns(cloud, plain, limits)
    builder = TreeBuilder(columns, rows, axes, axis_scale, max_side, split_first_above, np.zeros(size, np.int16))
    builder.nodes_starting[0] = 1
    firsts = np.zeros(1, np.int32)
    # Early rounds split only the top levels, to make enough spans to keep every thread busy in the last round.
    for largest in _span_limits(size):
        split_spans(len(firsts), builder, np.append(firsts, size), largest)
        firsts = _span_starts(builder)
    start = np.repeat(firsts, builder.nodes_starting[firsts])
    nodes = len(start)
    tree = KDTree(
        columns,
        *_in_float32(cloud, columns, bool(limits)),
        rows,
        np.empty(0) if cloud.weights is None else cloud.weights[rows],
        max_differences,
        separations,
        dims=dims,
        limited_axes=axes - dims,
        norm=cloud.metric.norm,
        weighted=cloud.weights is not None,
        start=start,
        stop=np.append(start[1:], np.int32(size)),  # correct for leaves; `link_nodes` fixes the others
        subtree_end=np.empty(nodes, np.int32),
        parent=np.zeros(nodes, np.int32),
        node_weight=np.empty(nodes),
        low=np.empty((nodes, axes)),
        high=np.empty((nodes, axes)),
        task_roots=np.empty(0, np.int32),
    )
    describe_leaves(ceil(nodes / _NODES_PER_TASK), tree, nodes)
    link_nodes(1, tree, nodes)
    return tree._replace(task_roots=_task_roots(tree, size))


def _span_limits(size: int) -> list[int]:
    """Returns the maximum span length after each round of splits. Each round makes about four times as many spans."""
    limits = [size * 3 // 4]
    while limits[-1] > size // (4 * thread_count()) and limits[-1] > _MIN_PARALLEL_SPAN:
        limits.append(limits[-1] // 4)
    return [limit for limit in limits if limit > _MIN_PARALLEL_SPAN] + [LANES]


def _span_starts(builder: TreeBuilder) -> Ints:
    def starts_in(part: slice) -> Ints:
        return np.flatnonzero(builder.nodes_starting[part] != 0).astype(np.int32) + part.start

    return np.concatenate([*in_parallel(starts_in, slices(len(builder.rows), 2**19))])


def _to_columns(cloud: Cloud, plain: list[int], limits: list[AxisLimit]) -> tuple[Floats, Ints]:
    """Returns the points as [axis, slot], and the row in each slot."""
    columns = np.empty((len(plain) + len(limits), len(cloud) + _BLOCK))
    columns[:, len(cloud) :] = 0
    rows, chunks = np.empty(len(cloud), np.int32), cloud.chunks()

    def fill(run: slice) -> None:
        for chunk in chunks[run]:
            positions = cloud.positions(chunk).T
            columns[: len(plain), chunk] = positions if len(plain) == cloud.dims else positions[plain]
            rows[chunk] = np.arange(chunk.start, chunk.stop, dtype=np.int32)
            for axis, limit in enumerate(limits, len(plain)):
                columns[axis, chunk] = limit.values[chunk]

    # Give each thread a long stretch, or two threads would contend for the same huge page.
    for_each(fill, slices(len(chunks), 8))
    return columns, rows


def _in_float32(cloud: Cloud, columns: Floats, has_limits: bool) -> tuple[Floats, float]:
    """Returns a float32 copy of the points and its error bound, or an empty array and infinity if it would not help."""
    if cloud.dims not in _FLOAT32_DIMS or has_limits or not 1e-9 < cloud.extent < 1e15:
        return np.empty((0, 0), np.float32), inf
    # Rounding moves a difference by at most this. For squares, (r + e)² ≤ r²·1.001 + e²·1001.
    error = 2.0**-22 * cloud.extent
    return columns.astype(np.float32), cloud.dims * (1002 * error**2 if cloud.metric.norm == L2 else error)


def _task_roots(tree: KDTree, size: int) -> Ints:
    """Returns the roots of the subtrees that threads process as separate tasks."""
    small = tree.stop - tree.start <= np.clip(size // (16 * thread_count()), LANES, _MAX_POINTS_PER_TASK)
    if small[0]:
        return np.zeros(1, np.int32)
    return np.flatnonzero(small & ~small[tree.parent]).astype(np.int32)


@inline
def _extent(columns: Floats, axis: int, start: int, stop: int, stride: int) -> tuple[float, float]:
    """Returns the minimum and maximum along one axis of a range of slots, reading LANES of every `stride`."""
    if stop - start < LANES:
        low = high = where(first_lanes(stop - start), load(columns, axis, start), columns[axis, start])
    else:
        low = high = load(columns, axis, stop - LANES)
    while start + LANES < stop:
        values = load(columns, axis, start)
        low, high = minimum(low, values), maximum(high, values)
        start += stride
    return reduce_min(low), reduce_max(high)


@inline
def _widest_side(builder: TreeBuilder, start: int, stop: int, stride: int) -> tuple[int, float, float]:
    """Returns the axis to split, and the range of the points along it."""
    widest, widest_low, widest_high, longest = 0, 0.0, 0.0, -1.0
    for axis in range(builder.axes):
        low, high = _extent(builder.columns, axis, start, stop, stride)
        if high - low > builder.split_first_above[axis]:
            return axis, low, high
        side = min(high - low, builder.max_side[axis]) * builder.axis_scale[axis]
        if side > longest:
            widest, widest_low, widest_high, longest = axis, low, high, side
    return widest, widest_low, widest_high


@inline
def _sampled_pivot(columns: Floats, axis: int, start: int, stop: int) -> float:
    """Returns the median of three of the points."""
    quarter = (stop - start) >> 2
    a, b, c = columns[axis, start + quarter], columns[axis, start + 2 * quarter], columns[axis, stop - quarter]
    return max(min(a, b), min(max(a, b), c))


@inline
def _swap(builder: TreeBuilder, left: int, right: int) -> None:
    columns, rows = builder.columns, builder.rows
    rows[left], rows[right] = rows[right], rows[left]
    for axis in range(builder.axes):
        columns[axis, left], columns[axis, right] = columns[axis, right], columns[axis, left]


@inline
def _at_most(columns: Floats, axis: int, start: int, pivot: float) -> int:
    """Returns the mask of the points at or below the pivot, in the block of slots from `start`."""
    first, second = load(columns, axis, start), load(columns, axis, start + _BLOCK - LANES)
    return less_equal(first, pivot) | less_equal(second, pivot) << (_BLOCK - LANES)


@inline
def _first_slots(count: int) -> int:
    return (1 << min(count, _BLOCK)) - 1


@inline
def _partition(builder: TreeBuilder, axis: int, pivot: float, start: int, stop: int) -> int:
    """Moves the points at or below the pivot to the front, and returns where the rest start.

    Misplaced points are found a block at a time with bit masks, which avoids unpredictable branches.
    """
    columns, middle = builder.columns, start
    for block in range(start, stop, _BLOCK):
        middle += count_bits(_at_most(columns, axis, block, pivot) & _first_slots(stop - block))
    left, right, too_high, too_low = start - _BLOCK, middle - _BLOCK, 0, 0
    while True:
        while not too_high:
            left += _BLOCK
            if left >= middle:
                return middle
            too_high = ~_at_most(columns, axis, left, pivot) & _first_slots(middle - left)
        while not too_low:
            right += _BLOCK
            too_low = _at_most(columns, axis, right, pivot) & _first_slots(stop - right)
        while too_high and too_low:
            _swap(builder, left + lowest_bit(too_high), right + lowest_bit(too_low))
            too_high &= too_high - 1
            too_low &= too_low - 1


@inline
def _split(builder: TreeBuilder, start: int, stop: int, by_sample: bool) -> int:
    """Splits a span of slots in two, and returns where the second part starts."""
    # A sample shows a long span's shape well enough, unless it holds only copies of one point.
    axis, low, high = _widest_side(builder, start, stop, max(LANES, (stop - start) // _SAMPLED_RUNS))
    if low == high:
        axis, low, high = _widest_side(builder, start, stop, LANES)
    if low == high:
        return (start + stop) >> 1
    pivot = _sampled_pivot(builder.columns, axis, start, stop) if by_sample else (low + high) * 0.5
    if pivot >= high:
        pivot = high - abs(high) * 2.0**-52 - 5e-324
    return _partition(builder, axis, max(pivot, low), start, stop)


@Kernel
def split_spans(span: int, builder: TreeBuilder, edges: Ints, largest: int) -> None:
    """Splits one span recursively until no part is longer than `largest`.

    Splitting at the midpoint keeps boxes compact, but makes a very deep tree from exponentially spaced points. So after
    many unbalanced splits the pivot is a median of three instead.
    """
    stack = stack_array(64, 3)  # only the larger half is pushed, so the depth stays below 32
    depth, start, stop, unbalanced = 0, edges[span], edges[span + 1], 0
    while stop - start > largest or depth:
        if stop - start <= largest:
            depth -= 1
            start, stop, unbalanced = int(stack[depth, 0]), int(stack[depth, 1]), int(stack[depth, 2])
            continue
        middle = _split(builder, start, stop, unbalanced > 4 * builder.axes)
        builder.nodes_starting[start] += 1
        builder.nodes_starting[middle] = 1
        unbalanced += 8 * min(middle - start, stop - middle) < stop - start
        if middle - start < stop - middle:
            stack[depth, 0], stack[depth, 1], stop = middle, stop, middle
        else:
            stack[depth, 0], stack[depth, 1], start = start, middle, middle
        stack[depth, 2] = unbalanced
        depth += 1


@Kernel
def describe_leaves(task: int, tree: KDTree, nodes: int) -> None:
    """Computes the weight and bounding box of each leaf in one task's range of nodes."""
    for node in range(task * _NODES_PER_TASK, min(nodes, (task + 1) * _NODES_PER_TASK)):
        if tree.stop[node] > tree.start[node]:
            tree.subtree_end[node] = node + 1
            tree.node_weight[node] = weight_of(tree, node, all_lanes(tree, node))
            for axis in range(tree.dims + tree.limited_axes):
                extent = _extent(tree.columns, axis, tree.start[node], tree.stop[node], LANES)
                tree.low[node, axis], tree.high[node, axis] = extent


@Kernel
def link_nodes(_task: int, tree: KDTree, nodes: int) -> None:
    """Computes the inner nodes' links, weights and boxes. It runs backwards, so children come before parents."""
    for node in range(nodes - 1, -1, -1):
        if tree.stop[node] > tree.start[node]:
            continue
        left, right = node + 1, right_child(tree, node)
        tree.parent[left] = tree.parent[right] = node
        tree.subtree_end[node], tree.stop[node] = tree.subtree_end[right], tree.stop[right]
        tree.node_weight[node] = tree.node_weight[left] + tree.node_weight[right]
        for axis in range(tree.dims + tree.limited_axes):
            tree.low[node, axis] = min(tree.low[left, axis], tree.low[right, axis])
            tree.high[node, axis] = max(tree.high[left, axis], tree.high[right, axis])
