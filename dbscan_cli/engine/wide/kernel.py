"""The wide search's kernel: filters pairs, computes float32 distances for the survivors, and keeps the near ones."""

from math import inf, sqrt
from typing import NamedTuple

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.kdtree.geometry import add_lanes
from dbscan_cli.engine.metrics import L2, L_INF
from dbscan_cli.engine.wide.filter import LeftBlock, RightBatch, filter_limit, near_box, set_limit, surviving_pairs
from dbscan_cli.engine.wide.vectors import BOXED_AXES, STAGE, WideVectors
from dbscan_cli.native.lanes import LANES, compare_and_swap, first_lanes, load, lowest_bit, store, where
from dbscan_cli.native.runtime import Kernel, inline

NO_KEY = -(2**31)


class PairRules(NamedTuple):
    """Defines which pairs to keep. Arrays are indexed by slot."""

    is_symmetric: bool  # left and right are the same points, and each pair is visited once
    cutoffs: Floats  # each point's search radius; the kernel shrinks it as the point's heap fills
    floors: Floats  # in k-NN queries, distances to this point are raised to at least this: its core distance
    keys: Ints  # pairs with equal keys are skipped, unless the key is NO_KEY
    limited_axes: int
    limit_values: Floats  # [limited axis, slot]
    max_differences: Floats


class Heaps(NamedTuple):
    """The output of a k-NN query: for each left point, a max-heap of `size` candidates. Shared by the threads."""

    size: int  # 0 for a radius query, which writes to `FoundPairs` instead
    targets: Ints  # [left index, entry]: the candidate's slot
    lows: Floats  # [left index, entry]: a lower bound on its distance; entry 0 is the largest
    locks: Ints  # [left index]: a spin lock


class FoundPairs(NamedTuple):
    """The output of a radius query: candidate pairs, with lower bounds on their distances."""

    capacity: int  # the kernel stops early once it has found more pairs than this
    progress: Ints  # [number of pairs found, next right index]
    first: Ints
    second: Ints
    lows: Floats


@inline
def _lower_bound(vectors: WideVectors, sums: Floats, first: int, second: int) -> float:
    """Returns a lower bound on a pair's length, from its float32 distance over all axes."""
    norm, points, last = vectors.norm, vectors.points, vectors.dims - LANES
    differences = load(points, first, last) - load(points, second, last)
    # Unless LANES divides the dimension, the last load overlaps the one before, so the overlap is zeroed.
    zeros = differences * 0.0
    lanes = add_lanes(norm, zeros, where(first_lanes(-last % LANES), zeros, differences))
    for axis in range(0, last, LANES):
        lanes = add_lanes(norm, lanes, load(points, first, axis) - load(points, second, axis))
    store(sums, 0, 0, lanes)
    length = 0.0
    for lane in range(0, LANES, 4):
        a, b, c, d = sums[0, lane], sums[0, lane + 1], sums[0, lane + 2], sums[0, lane + 3]
        length = max(length, max(max(a, b), max(c, d))) if norm == L_INF else length + ((a + b) + (c + d))
    if norm == L2:
        length = sqrt(length)
    return max(length * (1 - vectors.precision) - vectors.errors[first] - vectors.errors[second], 0.0)


@inline
def _push(heaps: Heaps, rules: PairRules, left_index: int, slot: int, target: int, low: float) -> None:
    """Replaces the farthest entry of a point's heap with `target`, if that is nearer."""
    while not compare_and_swap(heaps.locks, left_index, 0, 1):
        pass
    if low < heaps.lows[left_index, 0]:
        hole, child = 0, 1
        while child < heaps.size:
            if child + 1 < heaps.size and heaps.lows[left_index, child + 1] > heaps.lows[left_index, child]:
                child += 1
            if heaps.lows[left_index, child] <= low:
                break
            heaps.lows[left_index, hole], heaps.targets[left_index, hole] = (
                heaps.lows[left_index, child],
                heaps.targets[left_index, child],
            )
            hole, child = child, 2 * child + 1
        heaps.lows[left_index, hole], heaps.targets[left_index, hole] = low, target
        rules.cutoffs[slot] = heaps.lows[left_index, 0]
    compare_and_swap(heaps.locks, left_index, 1, 0)


@inline
def _may_pair(rules: PairRules, first: int, second: int) -> bool:
    for axis in range(rules.limited_axes):
        if abs(rules.limit_values[axis, first] - rules.limit_values[axis, second]) > rules.max_differences[axis]:
            return False
    return rules.keys[first] != rules.keys[second] or rules.keys[first] == NO_KEY


@inline
def _check_pair(
    vectors: WideVectors,
    rules: PairRules,
    block: LeftBlock,
    index: int,
    batch: RightBatch,
    other: int,
    heaps: Heaps,
    found: FoundPairs,
) -> None:
    """Measures a block point against the right point at index `other`, and records the pair if it qualifies."""
    left_index, first, second = block.start + index, block.slots[index], batch.slots[other % LANES]
    if not _may_pair(rules, first, second):
        return
    low = _lower_bound(vectors, batch.sums, first, second)
    if not heaps.size:
        if low < rules.cutoffs[first]:
            count = found.progress[0]
            found.first[count], found.second[count], found.lows[count] = first, second, low
            found.progress[0] = count + 1
        return
    to_second, to_first = max(low, rules.floors[second]), max(low, rules.floors[first])
    if to_second < rules.cutoffs[first]:
        _push(heaps, rules, left_index, first, second, to_second)
        set_limit(block, index, filter_limit(vectors, rules.cutoffs[first]))
    if rules.is_symmetric and to_first < rules.cutoffs[second]:
        _push(heaps, rules, other, second, first, to_first)
        batch.limits[0, other % LANES] = filter_limit(vectors, rules.cutoffs[second])


@inline
def _load_batch(
    vectors: WideVectors, rules: PairRules, right: Ints, start: int, size: int, stage: int, batch: RightBatch
) -> None:
    """Loads `size` right points into the batch, and prefetches their axes up to about `stage`."""
    for lane in range(size):
        slot = batch.slots[lane] = right[start + lane]
        batch.errors[0, lane] = 2 * vectors.errors[slot]
        batch.limits[0, lane] = filter_limit(vectors, rules.cutoffs[slot]) if rules.is_symmetric else -inf
        floor = 0.0 if rules.is_symmetric else rules.floors[slot]
        batch.floors[0, lane] = filter_limit(vectors, floor) * (1 - 2 * vectors.precision) - vectors.slack
    # Reading one value from each cache line of each point makes the CPU fetch them in parallel.
    for axis in range(0, min((stage + 2) * STAGE, vectors.width), STAGE):
        for lane in range(size):
            batch.sums[0, lane] = vectors.leading[batch.slots[lane], axis]
    for lane in range(size):
        slot = batch.slots[lane]
        for axis in range(BOXED_AXES):
            batch.columns[axis, lane] = vectors.leading[slot, axis]


@inline
def _without_key(rules: PairRules, batch: RightBatch, lanes: int, key: int) -> int:
    """Returns the mask without the batch's points that have this key."""
    kept = lanes
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        kept ^= (rules.keys[batch.slots[lane]] == key) << lane
    return kept


@inline
def _points_compared(rules: PairRules, block: LeftBlock, other: int) -> int:
    """Returns how many of the block's points are compared with the right point at index `other`."""
    return min(block.size, other - block.start) if rules.is_symmetric else block.size


@Kernel
def scan(
    _task: int,
    vectors: WideVectors,
    rules: PairRules,
    block: LeftBlock,
    batch: RightBatch,
    right: Ints,
    stop: int,
    heaps: Heaps,
    found: FoundPairs,
) -> None:
    """Compares the block with the right points from index `found.progress[1]`, a multiple of LANES, up to `stop`."""
    for index in range(block.size):
        set_limit(block, index, filter_limit(vectors, rules.cutoffs[block.slots[index]]))
    first_check = 0
    while found.progress[1] < stop and found.progress[0] <= found.capacity:
        start = found.progress[1]
        size = min(LANES, stop - start)
        found.progress[1] = start + size
        _load_batch(vectors, rules, right, start, size, first_check, batch)
        for panel in range((_points_compared(rules, block, start + size) + LANES - 1) // LANES):
            waiting = near_box(vectors, block, panel, batch) & first_lanes(size)
            if block.keys[panel] != NO_KEY:
                waiting = _without_key(rules, batch, waiting, block.keys[panel])
            while waiting:
                first = lowest_bit(waiting)
                waiting &= waiting - 1
                second = lowest_bit(waiting) if waiting else first
                waiting &= waiting - 1
                for_first, for_second, stage = surviving_pairs(vectors, block, panel, batch, first, second, first_check)
                # Testing the bounds costs time too, so the first test tracks the stage where filtering usually ends.
                first_check = first_check + 1 if stage > first_check else max(first_check - 1, 0)
                left = for_first if second == first else for_first | for_second << LANES
                while left:
                    bit = lowest_bit(left)
                    left &= left - 1
                    index, other = panel * LANES + bit % LANES, start + (first if bit < LANES else second)
                    if index < _points_compared(rules, block, other):
                        _check_pair(vectors, rules, block, index, batch, other, heaps, found)
