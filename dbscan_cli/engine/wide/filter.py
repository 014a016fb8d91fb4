"""Prunes pairs by partial-distance bounds, inside the kernel. `vectors.py` proves the bounds.

The left points are packed in panels of LANES points. A panel's bounding box first prunes whole right points. The
remaining ones are compared with the panel two at a time, in registers, adding STAGE axes per stage until almost no pair
is left.
"""

from math import inf
from typing import NamedTuple

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.kdtree.geometry import add_lanes
from dbscan_cli.engine.metrics import L1, L2
from dbscan_cli.engine.wide.vectors import BOXED_AXES, STAGE, WideVectors
from dbscan_cli.native.lanes import LANES, Lanes, absolute, count_bits, less_equal, load, maximum, minimum
from dbscan_cli.native.runtime import inline


class LeftBlock(NamedTuple):
    """A block of left points, packed in panels for one thread."""

    start: int  # the index of its first point in the left array
    size: int
    slots: Ints
    columns: Floats  # [panel, axis * LANES + lane]
    half_norms: Floats  # [panel, lane]
    tail_norms: Floats  # [panel, stage * LANES + lane]
    low: Floats  # [panel, axis]: `low` and `high` are the corners of the panel's bounding box
    high: Floats
    keys: Ints  # [panel]: the key shared by all its points, or NO_KEY
    limits: Floats  # [panel, lane]: each point's current `filter_limit`
    highest_limits: Floats  # [panel]: the maximum of those


class RightBatch(NamedTuple):
    """Scratch space for up to LANES right points."""

    slots: Ints
    columns: Floats  # [boxed axis, lane]
    errors: Floats  # [0, lane]
    limits: Floats  # [0, lane]
    floors: Floats  # [0, lane]: in the units of the limits
    sums: Floats  # [0, lane]: partial sums of one full distance


@inline
def filter_limit(vectors: WideVectors, cutoff: float) -> float:
    """Returns the largest partial-distance bound that a pair closer than `cutoff` can have."""
    if cutoff <= 0:
        return -inf
    limit = cutoff * cutoff / 2 if vectors.norm == L2 else cutoff
    return limit * (1 + vectors.precision) + vectors.slack


@inline
def set_limit(block: LeftBlock, index: int, limit: float) -> None:
    panel, highest = index // LANES, -inf
    block.limits[panel, index % LANES] = limit
    for lane in range(LANES):
        highest = max(highest, block.limits[panel, lane])
    block.highest_limits[panel] = highest


@inline
def near_box(vectors: WideVectors, block: LeftBlock, panel: int, batch: RightBatch) -> int:
    """Returns the mask of the batch's points that the panel's bounding box cannot prune."""
    errors = load(batch.errors, 0, 0)
    gaps = errors * 0.0
    for axis in range(BOXED_AXES):
        values = load(batch.columns, axis, 0)
        outside = maximum(block.low[panel, axis] - values, values - block.high[panel, axis]) - errors
        gaps = add_lanes(vectors.norm, gaps, maximum(outside, 0.0))
    least = maximum(gaps * 0.5 if vectors.norm == L2 else gaps, load(batch.floors, 0, 0))
    return less_equal(least, maximum(load(batch.limits, 0, 0), block.highest_limits[panel]))


@inline
def _excess(
    vectors: WideVectors, block: LeftBlock, panel: int, batch: RightBatch, lane: int, stage: int, sums: Lanes
) -> Lanes:
    """Returns the lower bound minus its limit, for a panel against one right point. Positive lanes are pruned."""
    bounds = sums - load(block.tail_norms, panel, stage * LANES) * vectors.tail_norms[batch.slots[lane], stage]
    return bounds - maximum(load(block.limits, panel, 0), batch.limits[0, lane])


@inline
def surviving_pairs(
    vectors: WideVectors, block: LeftBlock, panel: int, batch: RightBatch, first: int, second: int, first_check: int
) -> tuple[int, int, int]:
    """Filters a panel against two right points. Returns the two masks of surviving lanes, and the last stage run.

    The bounds are not tested before the stage `first_check`.
    """
    a, b = batch.slots[first], batch.slots[second]
    leading, half_norms, start, stage = vectors.leading, load(block.half_norms, panel, 0), 0, first_check
    for_a, for_b = half_norms + vectors.half_norms[a], half_norms + vectors.half_norms[b]
    while True:
        stop = min((stage + 1) * STAGE, vectors.width)
        if vectors.norm == L2:
            for axis in range(start, stop):
                column = load(block.columns, panel, axis * LANES)
                for_a, for_b = for_a - column * leading[a, axis], for_b - column * leading[b, axis]
        elif vectors.norm == L1:
            for axis in range(start, stop):
                column = load(block.columns, panel, axis * LANES)
                for_a, for_b = for_a + absolute(column - leading[a, axis]), for_b + absolute(column - leading[b, axis])
        else:
            for axis in range(start, stop):
                column = load(block.columns, panel, axis * LANES)
                for_a = maximum(for_a, absolute(column - leading[a, axis]))
                for_b = maximum(for_b, absolute(column - leading[b, axis]))
        excess_a = _excess(vectors, block, panel, batch, first, stage, for_a)
        excess_b = _excess(vectors, block, panel, batch, second, stage, for_b)
        left = count_bits(less_equal(minimum(excess_a, excess_b), 0.0))
        if not left:
            return 0, 0, stage
        # A few pairs that survive several stages are probably near, and will need a full distance anyway.
        if left < stage - first_check or stop == vectors.width:
            return less_equal(excess_a, 0.0), less_equal(excess_b, 0.0), stage
        start, stage = stop, stage + 1
