"""The kernels of K-Means. A task is one start on one group, and a table without groups is one group."""

from math import inf, sqrt
from typing import NamedTuple

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.native import lanes
from dbscan_cli.native.lanes import LANES, Lanes
from dbscan_cli.native.runtime import Kernel, inline

ROWS_PER_TASK = 2**12
_MANY_AXES = 128  # from here up, lanes hold the axes of one centre, and not one axis of many centres
_OF_CLUSTER_VARIANCE = 1e-2  # converged centres' squared shifts are below this share of the variance within clusters


class Grouped(NamedTuple):
    """The points, sorted by group."""

    points: Floats  # [row, axis]
    weights: Floats  # [row]: they add up to 1 in each group
    row_starts: Ints  # [group]: its first row; one more entry holds the total


class Centres(NamedTuple):
    """A range of centres for each start and group."""

    coords: Floats  # [centre, axis]
    by_axis: Floats  # [axis, centre]: the same, with LANES more columns
    dims: int
    firsts: Ints  # [start, group]
    stops: Ints  # [start, group]


class Work(NamedTuple):
    """The state of several starts."""

    starts: int
    labels: Ints  # [start, row]: the nearest centre
    costs: Floats  # [start, row]: the squared distance to it
    margins: Floats  # [start, row]: the second nearest centre is at least this much farther
    sums: Floats  # [centre, axis]: its rows' weighted offsets from it; the last column holds their weight
    shifts: Floats  # [centre]: how far it last moved
    inertias: Floats  # [start, group]


class _Run(NamedTuple):
    """The ranges of rows and of centres of one task."""

    start: int
    group: int
    first_row: int
    stop_row: int
    first_centre: int
    stop_centre: int


@inline
def _run_of(task: int, groups: Grouped, centres: Centres, work: Work) -> _Run:
    start, group = task % work.starts, task // work.starts
    first_row, stop_row = groups.row_starts[group], groups.row_starts[group + 1]
    return _Run(start, group, first_row, stop_row, centres.firsts[start, group], centres.stops[start, group])


@inline
def _squared_distance(points: Floats, row: int, centres: Centres, centre: int) -> float:
    total, in_lanes = 0.0, centres.dims - centres.dims % LANES
    if in_lanes:
        totals = lanes.broadcast(0.0)
        for axis in range(0, in_lanes, LANES):
            sides = lanes.load(points, row, axis) - lanes.load(centres.coords, centre, axis)
            totals = totals + sides * sides
        total = lanes.reduce_sum(totals)
    for axis in range(in_lanes, centres.dims):
        side = points[row, axis] - centres.coords[centre, axis]
        total += side * side
    return total


@inline
def _squared_distances(points: Floats, row: int, centres: Centres, first: int, stop: int) -> Lanes:
    """Measures a row against up to LANES centres. The lanes from `stop` on are infinite."""
    totals = lanes.broadcast(0.0)
    if centres.dims < _MANY_AXES:
        for axis in range(centres.dims):
            sides = lanes.load(centres.by_axis, axis, first) - points[row, axis]
            totals = totals + sides * sides
    else:
        for lane in range(min(LANES, stop - first)):
            total = _squared_distance(points, row, centres, first + lane)
            totals = lanes.where(1 << lane, lanes.broadcast(total), totals)
    return lanes.where(lanes.first_lanes(stop - first), totals, inf)


@inline
def _lowest_lane(values: Lanes) -> int:
    return lanes.lowest_bit(lanes.less_equal(values, lanes.reduce_min(values)))


@inline
def _nearest(points: Floats, row: int, centres: Centres, first: int, stop: int) -> tuple[int, float, float]:
    """Returns a row's nearest centre in a range, and the squared distances to that and to the second nearest."""
    nearest, least, second = -1, inf, inf
    for block in range(first, stop, LANES):
        costs = _squared_distances(points, row, centres, block, stop)
        if lanes.less(costs, second):
            lane, cost = _lowest_lane(costs), lanes.reduce_min(costs)
            second = min(second, max(cost, least), lanes.reduce_min(lanes.where(~(1 << lane), costs, inf)))
            if cost < least:
                nearest, least = block + lane, cost
    return nearest, least, second


@Kernel
def find_nearest(
    task: int, points: Floats, groups: Ints, centres: Centres, rows: int, labels: Ints, costs: Floats
) -> None:
    """Gives each row the nearest centre of its group, or -1 if that has none, and the squared distance to it."""
    for row in range(task * ROWS_PER_TASK, min(rows, (task + 1) * ROWS_PER_TASK)):
        first, stop = centres.firsts[0, groups[row]], centres.stops[0, groups[row]]
        labels[row], costs[row], _ = _nearest(points, row, centres, first, stop)


@inline
def _place_centre(points: Floats, row: int, centres: Centres, centre: int) -> None:
    for axis in range(centres.dims):
        centres.coords[centre, axis] = centres.by_axis[axis, centre] = points[row, axis]


@inline
def _drawn_row(groups: Grouped, work: Work, run: _Run, target: float) -> int:
    """Draws a row in proportion to its weighted cost: the first whose cumulative cost exceeds `target`."""
    for row in range(run.first_row, run.stop_row - 1):
        target -= work.costs[run.start, row] * groups.weights[row]
        if target < 0:
            return row
    return run.stop_row - 1


@inline
def _best_candidate(groups: Grouped, centres: Centres, work: Work, run: _Run, first: int, trials: int) -> int:
    """Returns which of the candidates from `first` on would leave the lowest cost."""
    totals = lanes.broadcast(0.0)
    for row in range(run.first_row, run.stop_row):
        costs = _squared_distances(groups.points, row, centres, first, first + trials)
        totals = totals + lanes.minimum(costs, work.costs[run.start, row]) * groups.weights[row]
    return _lowest_lane(lanes.where(lanes.first_lanes(trials), totals, inf))


@Kernel
def seed_centres(task: int, groups: Grouped, centres: Centres, work: Work, draws: Floats, trials: int) -> None:
    """Greedy k-means++: each centre is the best of a few rows, drawn by their squared distance from the others.

    `draws` has uniform numbers for each start. The candidates need room for `trials` more centres after each range.
    """
    run = _run_of(task, groups, centres, work)
    for row in range(run.first_row, run.stop_row):
        work.costs[run.start, row] = 1.0
    chosen = _drawn_row(groups, work, run, draws[run.start, 0])
    for centre in range(run.first_centre, run.stop_centre):
        _place_centre(groups.points, chosen, centres, centre)
        total = 0.0
        for row in range(run.first_row, run.stop_row):
            cost = _squared_distance(groups.points, row, centres, centre)
            work.costs[run.start, row] = cost if centre == run.first_centre else min(cost, work.costs[run.start, row])
            total += work.costs[run.start, row] * groups.weights[row]
        if total == 0 or centre + 1 == run.stop_centre or lanes.is_cancelled(groups):
            centres.stops[run.start, run.group] = centre + 1
            return
        draw = 1 + (centre - run.first_centre) * trials
        for trial in range(trials):
            candidate = _drawn_row(groups, work, run, draws[run.start, draw + trial] * total)
            _place_centre(groups.points, candidate, centres, centre + 1 + trial)
        best = _best_candidate(groups, centres, work, run, centre + 1, trials)
        chosen = _drawn_row(groups, work, run, draws[run.start, draw + best] * total)


@inline
def _add_row(groups: Grouped, centres: Centres, work: Work, row: int, centre: int, weight: float) -> None:
    """Adds a row to a centre's sums. Offsets keep the digits that sums of large coordinates would lose."""
    for axis in range(centres.dims):
        work.sums[centre, axis] += weight * (groups.points[row, axis] - centres.coords[centre, axis])
    work.sums[centre, centres.dims] += weight


@inline
def _assign(groups: Grouped, centres: Centres, work: Work, run: _Run, shift: float) -> tuple[bool, bool]:
    """Gives each row its nearest centre, after none has moved by more than `shift`, and updates the sums.

    As in Hamerly's algorithm, a row is measured again only once the centres may have used up its margin. Returns
    whether any row changed, and whether the sums need `_add_up`: at first, or if a cluster has lost nearly all.
    """
    has_changed = is_stale = shift == inf
    for row in range(run.first_row, run.stop_row):
        own, weight = work.labels[run.start, row], groups.weights[row]
        work.margins[run.start, row] -= shift + work.shifts[own]
        if work.margins[run.start, row] > 0:
            continue
        nearest, least, second = _nearest(groups.points, row, centres, run.first_centre, run.stop_centre)
        work.labels[run.start, row], work.margins[run.start, row] = nearest, sqrt(second) - sqrt(least)
        if nearest != own and shift < inf:
            _add_row(groups, centres, work, row, own, -weight)
            _add_row(groups, centres, work, row, nearest, weight)
            has_changed, is_stale = True, is_stale or work.sums[own, centres.dims] < weight
    return has_changed, is_stale


@inline
def _add_up(groups: Grouped, centres: Centres, work: Work, run: _Run) -> None:
    """Computes the centres' sums, the rows' costs and the inertia from scratch."""
    for centre in range(run.first_centre, run.stop_centre):
        for axis in range(centres.dims + 1):
            work.sums[centre, axis] = 0.0
    inertia = 0.0
    for row in range(run.first_row, run.stop_row):
        _add_row(groups, centres, work, row, work.labels[run.start, row], groups.weights[row])
        work.costs[run.start, row] = _squared_distance(groups.points, row, centres, work.labels[run.start, row])
        inertia += groups.weights[row] * work.costs[run.start, row]
    work.inertias[run.start, run.group] = inertia


@inline
def _restart_empty_cluster(groups: Grouped, centres: Centres, work: Work, run: _Run, centre: int) -> None:
    """Moves a centre to the row with the highest weighted cost."""
    worst = run.first_row
    for row in range(run.first_row, run.stop_row):
        if work.costs[run.start, row] * groups.weights[row] > work.costs[run.start, worst] * groups.weights[worst]:
            worst = row
    work.costs[run.start, worst] = 0.0
    _place_centre(groups.points, worst, centres, centre)


@inline
def _move_centres(groups: Grouped, centres: Centres, work: Work, run: _Run) -> tuple[float, float]:
    """Moves each centre to the mean of its rows. Returns the sum of the squared shifts, and the largest shift."""
    total = largest = 0.0
    for centre in range(run.first_centre, run.stop_centre):
        weight, shift = work.sums[centre, centres.dims], 0.0
        if weight == 0:
            _restart_empty_cluster(groups, centres, work, run, centre)
            shift = inf
        else:
            for axis in range(centres.dims):
                side = work.sums[centre, axis] / weight
                centres.coords[centre, axis] = centres.by_axis[axis, centre] = centres.coords[centre, axis] + side
                work.sums[centre, axis] = 0.0
                shift += side * side
        work.shifts[centre] = sqrt(shift)
        total, largest = total + shift, max(largest, work.shifts[centre])
    return total, largest


@Kernel
def lloyd(task: int, groups: Grouped, centres: Centres, work: Work, max_iter: int, tolerances: Floats) -> None:
    """Lloyd's algorithm. It ends when no label changes, or the squared shifts are within the group's tolerance."""
    run, shifts, largest = _run_of(task, groups, centres, work), inf, inf
    for iteration in range(max_iter + 1):
        has_changed, is_stale = _assign(groups, centres, work, run, largest)
        is_last = not has_changed or iteration == max_iter or lanes.is_cancelled(groups)
        if is_stale or is_last or shifts <= tolerances[run.group]:
            _add_up(groups, centres, work, run)
        variance = work.inertias[run.start, run.group] / centres.dims
        if is_last or shifts <= min(tolerances[run.group], _OF_CLUSTER_VARIANCE * variance):
            return
        shifts, largest = _move_centres(groups, centres, work, run)
