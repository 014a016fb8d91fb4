"""Kernels that measure runs along a track, for `methods/stops.py`. Points are indexed in time order.

Following every point's run to its ends would take quadratic time for an object that stays still. Three things avoid it:
a walk skips whole blocks whose bounding box lies within eps, the test for a core point ends as soon as the run is long
enough, and a run is followed to its end only if it extends a stop.
"""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints, Numbers
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.metrics import L1, L2
from dbscan_cli.native.runtime import Kernel, inline

_BLOCK_BITS = 3  # a box at each level covers 2**3 boxes of the level below
_TASK_POINTS = 2**13
_FORWARD, _BACKWARD = 1, -1


class TimeOrdered(NamedTuple):
    """The points, and bounding boxes around consecutive blocks of them. The boxes of level 0 are the points."""

    low: Floats  # [box, axis]
    high: Floats
    level_starts: Ints  # [level]: its first box
    times: Numbers
    segments: Ints  # [point]: no run leaves a segment
    size: int
    dims: int
    levels: int
    norm: int
    reduced_radius: float


def find_runs(cloud: Cloud, order: Ints, breaks: Flags, eps: float, min_duration: float) -> tuple[Flags, Flags]:
    """Returns which points are core, and which share a core point's run with the point before them."""
    assert cloud.times is not None
    count, lows = len(order), [np.ascontiguousarray(cloud.positions(order), np.float64)]
    highs = lows.copy()
    while len(lows[-1]) > 1:
        starts = np.arange(0, len(lows[-1]), 2**_BLOCK_BITS)
        lows.append(np.minimum.reduceat(lows[-1], starts))
        highs.append(np.maximum.reduceat(highs[-1], starts))
    track = TimeOrdered(
        low=np.concatenate(lows),
        high=np.concatenate(highs),
        level_starts=np.cumsum([0, *map(len, lows)]),
        times=cloud.times[order],
        segments=np.cumsum(breaks, dtype=np.int32),
        size=count,
        dims=cloud.dims,
        levels=len(lows),
        norm=cloud.metric.norm,
        reduced_radius=cloud.radius(eps).reduced,
    )
    duration = float(min_duration) if cloud.times.dtype.kind == "f" else min(int(min_duration), 2**63 - 1)
    core, crosses = np.empty(count, bool), np.zeros((2, count), bool)
    _find_core_points(-(-count // _TASK_POINTS), track, duration, core)
    _find_covered_gaps(2, track, core, np.empty((2, count), np.int32), crosses)
    return core, np.append(False, crosses[0, :-1]) | crosses[1]


@inline
def _is_within(track: TimeOrdered, point: int, box: int) -> bool:
    """Returns whether all of a box lies within eps of the point."""
    total = 0.0
    for axis in range(track.dims):
        value = track.low[point, axis]
        gap = max(value - track.low[box, axis], track.high[box, axis] - value)
        if track.norm == L2:
            total += gap * gap
        elif track.norm == L1:
            total += gap
        else:
            total = max(total, gap)
    return total <= track.reduced_radius


@inline
def _can_reach(track: TimeOrdered, point: int, other: int) -> bool:
    return 0 <= other < track.size and track.segments[other] == track.segments[point]


@inline
def _run_end(track: TimeOrdered, point: int, step: int, anchor: int, duration: float) -> int:
    """Follows the point's run in one direction, and returns its last point.

    With an `anchor` point (else -1), it stops as soon as it is `duration` away from the anchor's time.
    """
    end, level = point, 0
    while level >= 0 and (anchor < 0 or abs(track.times[end] - track.times[anchor]) < duration):
        size = 1 << (level * _BLOCK_BITS)
        first = end + 1 if step == _FORWARD else end - size
        is_block = first & (size - 1) == 0 and _can_reach(track, point, end + step * size)
        if is_block and _is_within(track, point, track.level_starts[level] + (first >> (level * _BLOCK_BITS))):
            end += step * size
            level = min(level + 1, track.levels - 1)
        else:
            level -= 1
    return end


@Kernel
def _find_core_points(task: int, track: TimeOrdered, duration: float, core: Flags) -> None:
    for point in range(task * _TASK_POINTS, min((task + 1) * _TASK_POINTS, track.size)):
        first = _run_end(track, point, _BACKWARD, point, duration)
        last = _run_end(track, point, _FORWARD, first, duration)
        core[point] = track.times[last] - track.times[first] >= duration


@Kernel
def _find_covered_gaps(task: int, track: TimeOrdered, core: Flags, stacks: Ints, crosses: Flags) -> None:
    """Flags each point that a core point's run passes on its way to the next. Task 0 goes forward, task 1 backward.

    Core points wait on a stack. One is examined only when no run is known to reach the next point, the latest first.
    """
    step = _FORWARD if task == 0 else _BACKWARD
    point = reached = 0 if task == 0 else track.size - 1
    waiting = 0
    for _ in range(track.size - 1):
        if core[point]:
            stacks[task, waiting] = point
            waiting += 1
        while reached == point and waiting:
            waiting -= 1
            candidate = int(stacks[task, waiting])
            if _can_reach(track, candidate, point + step) and _is_within(track, candidate, point + step):
                end = _run_end(track, candidate, step, -1, 0)
                reached = end if (end - point) * step > 0 else point
        crosses[task, point] = reached != point
        if reached == point:
            reached += step
        point += step
