"""Compares a block of points with many others: measures the pairs that the filter leaves, and keeps the near."""

from math import inf, sqrt
from typing import NamedTuple

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.kdtree.geometry import add_lanes
from dbscan_cli.engine.metrics import L2, L_INF
from dbscan_cli.engine.wide.filter import Block, Run, filter_limit, near_box, pairs_left, set_limit
from dbscan_cli.engine.wide.vectors import BOXED_AXES, STAGE, Vectors
from dbscan_cli.native.lanes import LANES, compare_and_swap, first_lanes, load, lowest_bit, store, where
from dbscan_cli.native.runtime import Kernel, inline

NO_KEY = -(2**31)


class Rules(NamedTuple):
    """Which pairs are wanted. Arrays are by slot."""

    is_mutual: bool  # the two sides are the same, and each pair is met once
    reaches: Floats  # a point wants the pairs that may be nearer than this; the kernel lowers it as a list fills
    floors: Floats  # in lists, the point is no nearer to anyone than this
    keys: Ints  # points with the same key are no pair, unless that is NO_KEY
    limited_axes: int
    limit_values: Floats  # [limited axis, slot]
    max_differences: Floats


class Lists(NamedTuple):
    """A heap for each left place, of the `size` pairs with the least lower bounds. Shared by the threads."""

    size: int  # 0 to have all pairs put in `Found` instead
    targets: Ints  # [place, entry]
    lows: Floats  # [place, entry]: the greatest first
    locks: Ints


class Found(NamedTuple):
    room: int  # the kernel stops early once it has found more
    progress: Ints  # [pairs found, the next place on the right]
    first: Ints
    second: Ints
    lows: Floats


@inline
def _lower_bound(vectors: Vectors, sums: Floats, first: int, second: int) -> float:
    """Measures a pair over all axes, and returns a length that is surely not above the true one."""
    norm, points, last = vectors.norm, vectors.points, vectors.dims - LANES
    differences = load(points, first, last) - load(points, second, last)
    # The last lanes overlap those before them, unless LANES divides the axes.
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
def _offer(lists: Lists, rules: Rules, place: int, slot: int, target: int, low: float) -> None:
    """Puts a pair in a point's heap, in place of the farthest, if it is nearer."""
    while not compare_and_swap(lists.locks, place, 0, 1):
        pass
    if low < lists.lows[place, 0]:
        hole, child = 0, 1
        while child < lists.size:
            if child + 1 < lists.size and lists.lows[place, child + 1] > lists.lows[place, child]:
                child += 1
            if lists.lows[place, child] <= low:
                break
            lists.lows[place, hole], lists.targets[place, hole] = lists.lows[place, child], lists.targets[place, child]
            hole, child = child, 2 * child + 1
        lists.lows[place, hole], lists.targets[place, hole] = low, target
        rules.reaches[slot] = lists.lows[place, 0]
    compare_and_swap(lists.locks, place, 1, 0)


@inline
def _may_pair(rules: Rules, first: int, second: int) -> bool:
    for axis in range(rules.limited_axes):
        if abs(rules.limit_values[axis, first] - rules.limit_values[axis, second]) > rules.max_differences[axis]:
            return False
    return rules.keys[first] != rules.keys[second] or rules.keys[first] == NO_KEY


@inline
def _follow_up(
    vectors: Vectors, rules: Rules, block: Block, index: int, run: Run, other: int, lists: Lists, found: Found
) -> None:
    """Measures a point of the block against the right side's place `other`, and keeps the pair if it is wanted."""
    place, first, second = block.start + index, block.slots[index], run.slots[other % LANES]
    if not _may_pair(rules, first, second):
        return
    low = _lower_bound(vectors, run.sums, first, second)
    if not lists.size:
        if low < rules.reaches[first]:
            count = found.progress[0]
            found.first[count], found.second[count], found.lows[count] = first, second, low
            found.progress[0] = count + 1
        return
    to_second, to_first = max(low, rules.floors[second]), max(low, rules.floors[first])
    if to_second < rules.reaches[first]:
        _offer(lists, rules, place, first, second, to_second)
        set_limit(block, index, filter_limit(vectors, rules.reaches[first]))
    if rules.is_mutual and to_first < rules.reaches[second]:
        _offer(lists, rules, other, second, first, to_first)
        run.limits[0, other % LANES] = filter_limit(vectors, rules.reaches[second])


@inline
def _gather(vectors: Vectors, rules: Rules, right: Ints, start: int, size: int, stage: int, run: Run) -> None:
    """Fills the run with `size` points of the right side, which the filter is likely to need up to `stage`."""
    for lane in range(size):
        slot = run.slots[lane] = right[start + lane]
        run.errors[0, lane] = 2 * vectors.errors[slot]
        run.limits[0, lane] = filter_limit(vectors, rules.reaches[slot]) if rules.is_mutual else -inf
        floor = 0.0 if rules.is_mutual else rules.floors[slot]
        run.floors[0, lane] = filter_limit(vectors, floor) * (1 - 2 * vectors.precision) - vectors.slack
    # Reading one value from each cache line of each point makes the processor fetch them side by side.
    for axis in range(0, min((stage + 2) * STAGE, vectors.width), STAGE):
        for lane in range(size):
            run.sums[0, lane] = vectors.leading[run.slots[lane], axis]
    for lane in range(size):
        slot = run.slots[lane]
        for axis in range(BOXED_AXES):
            run.columns[axis, lane] = vectors.leading[slot, axis]


@inline
def _without_key(rules: Rules, run: Run, lanes: int, key: int) -> int:
    """Returns the mask less the run's points that have the key."""
    kept = lanes
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        kept ^= (rules.keys[run.slots[lane]] == key) << lane
    return kept


@inline
def _met(rules: Rules, block: Block, other: int) -> int:
    """Returns how many of the block's points meet the right side's place `other`."""
    return min(block.size, other - block.start) if rules.is_mutual else block.size


@Kernel
def scan(
    _task: int,
    vectors: Vectors,
    rules: Rules,
    block: Block,
    run: Run,
    right: Ints,
    stop: int,
    lists: Lists,
    found: Found,
) -> None:
    """Meets the block with the right side's places from `found.progress[1]`, a multiple of LANES, up to `stop`."""
    for index in range(block.size):
        set_limit(block, index, filter_limit(vectors, rules.reaches[block.slots[index]]))
    first_look = 0
    while found.progress[1] < stop and found.progress[0] <= found.room:
        start = found.progress[1]
        size = min(LANES, stop - start)
        found.progress[1] = start + size
        _gather(vectors, rules, right, start, size, first_look, run)
        for panel in range((_met(rules, block, start + size) + LANES - 1) // LANES):
            waiting = near_box(vectors, block, panel, run) & first_lanes(size)
            if block.keys[panel] != NO_KEY:
                waiting = _without_key(rules, run, waiting, block.keys[panel])
            while waiting:
                first = lowest_bit(waiting)
                waiting &= waiting - 1
                second = lowest_bit(waiting) if waiting else first
                waiting &= waiting - 1
                for_first, for_second, stage = pairs_left(vectors, block, panel, run, first, second, first_look)
                # Looks cost time too, so the first one follows the stage at which the filter tends to end.
                first_look = first_look + 1 if stage > first_look else max(first_look - 1, 0)
                left = for_first if second == first else for_first | for_second << LANES
                while left:
                    bit = lowest_bit(left)
                    left &= left - 1
                    index, other = panel * LANES + bit % LANES, start + (first if bit < LANES else second)
                    if index < _met(rules, block, other):
                        _follow_up(vectors, rules, block, index, run, other, lists, found)
