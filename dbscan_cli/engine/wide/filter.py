"""Rules out pairs of a block and a run by as few axes as it can, within the kernel. `vectors.py` has the proof.

A block is packed in panels of LANES points. A panel's box first rules out whole points of the run. The panel then meets
the others two at a time, all in registers, stage after stage until hardly a pair is left.
"""

from math import inf
from typing import NamedTuple

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.kdtree.geometry import add_lanes
from dbscan_cli.engine.metrics import L1, L2
from dbscan_cli.engine.wide.vectors import BOXED_AXES, STAGE, Vectors
from dbscan_cli.native.lanes import LANES, Lanes, absolute, count_bits, less_equal, load, maximum, minimum
from dbscan_cli.native.runtime import inline


class Block(NamedTuple):
    """Points of the left side, packed for one thread."""

    start: int  # the place of the first on its side
    size: int
    slots: Ints
    columns: Floats  # [panel, axis * LANES + lane]
    halves: Floats  # [panel, lane]
    rests: Floats  # [panel, stage * LANES + lane]
    low: Floats  # [panel, axis]: a box around the panel
    high: Floats
    keys: Ints  # [panel]: the key that all of its points have, or NO_KEY
    limits: Floats  # [panel, lane]: scratch, for `filter_limit`
    highest_limits: Floats  # [panel]: scratch


class Run(NamedTuple):
    """Scratch for up to LANES points of the right side."""

    slots: Ints
    columns: Floats  # [boxed axis, lane]
    errors: Floats  # [0, lane]
    limits: Floats  # [0, lane]
    floors: Floats  # [0, lane]: in the units of the limits
    sums: Floats  # [0, lane]: for a measurement


@inline
def filter_limit(vectors: Vectors, reach: float) -> float:
    """Returns the highest value of the filter that a pair nearer than `reach` can have."""
    if reach <= 0:
        return -inf
    limit = reach * reach / 2 if vectors.norm == L2 else reach
    return limit * (1 + vectors.precision) + vectors.slack


@inline
def set_limit(block: Block, index: int, limit: float) -> None:
    panel, highest = index // LANES, -inf
    block.limits[panel, index % LANES] = limit
    for lane in range(LANES):
        highest = max(highest, block.limits[panel, lane])
    block.highest_limits[panel] = highest


@inline
def near_box(vectors: Vectors, block: Block, panel: int, run: Run) -> int:
    """Returns the mask of the run's points that a panel's box and limits do not rule out."""
    errors = load(run.errors, 0, 0)
    gaps = errors * 0.0
    for axis in range(BOXED_AXES):
        values = load(run.columns, axis, 0)
        outside = maximum(block.low[panel, axis] - values, values - block.high[panel, axis]) - errors
        gaps = add_lanes(vectors.norm, gaps, maximum(outside, 0.0))
    least = maximum(gaps * 0.5 if vectors.norm == L2 else gaps, load(run.floors, 0, 0))
    return less_equal(least, maximum(load(run.limits, 0, 0), block.highest_limits[panel]))


@inline
def _excess(vectors: Vectors, block: Block, panel: int, run: Run, lane: int, stage: int, sums: Lanes) -> Lanes:
    """Returns by how much the filter is above its limit, for a panel and one point of the run."""
    bounds = sums - load(block.rests, panel, stage * LANES) * vectors.rests[run.slots[lane], stage]
    return bounds - maximum(load(block.limits, panel, 0), run.limits[0, lane])


@inline
def pairs_left(
    vectors: Vectors, block: Block, panel: int, run: Run, first: int, second: int, first_look: int
) -> tuple[int, int, int]:
    """Returns the masks of a panel's points that are left for two lanes of the run, and the stage that it took.

    It does not look at the filter before the stage `first_look`.
    """
    a, b = run.slots[first], run.slots[second]
    leading, halves, start, stage = vectors.leading, load(block.halves, panel, 0), 0, first_look
    for_a, for_b = halves + vectors.halves[a], halves + vectors.halves[b]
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
        excess_a = _excess(vectors, block, panel, run, first, stage, for_a)
        excess_b = _excess(vectors, block, panel, run, second, stage, for_b)
        left = count_bits(less_equal(minimum(excess_a, excess_b), 0.0))
        if not left:
            return 0, 0, stage
        # A few pairs that outlast the others are likely to be near, and must then be measured anyway.
        if left < stage - first_look or stop == vectors.width:
            return less_equal(excess_a, 0.0), less_equal(excess_b, 0.0), stage
        start, stage = stop, stage + 1
