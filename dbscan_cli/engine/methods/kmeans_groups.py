"""K-Means for many small groups, one kernel task per group. It follows the same steps as `kmeans.py`."""

from math import inf
from typing import NamedTuple

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.native.lanes import is_cancelled
from dbscan_cli.native.runtime import Kernel, inline


class GroupedPoints(NamedTuple):
    """The points sorted by group, and each group's range of rows and of centres."""

    points: Floats  # [row, axis]
    weights: Floats  # [row]
    dims: int
    row_starts: Ints  # [group]: its first row; one more entry holds the total
    centre_starts: Ints  # [group]: its first centre, likewise
    tolerances: Floats  # [group]: convergence threshold on the sum of the centres' squared shifts


class Starts(NamedTuple):
    """The settings and random numbers for the `n_init` restarts."""

    draws: Floats  # [start, draw]: uniform numbers, one for the first centre and `trials` for each later one
    n_init: int
    trials: int
    max_iter: int
    of_cluster_variance: float  # the threshold is at most this fraction of the within-cluster variance


class Work(NamedTuple):
    """The state of the current restart, and the best result so far."""

    costs: Floats  # [row]: the squared distance to the nearest centre
    labels: Ints  # [row]: that centre
    centres: Floats  # [centre, axis]
    sums: Floats  # [centre, axis]: weighted offsets from the centre; the last column holds the total weight
    best_labels: Ints
    best_centres: Floats
    inertias: Floats  # [group]


@inline
def _squared_distance(groups: GroupedPoints, row: int, others: Floats, other: int) -> float:
    total = 0.0
    for axis in range(groups.dims):
        side = groups.points[row, axis] - others[other, axis]
        total += side * side
    return total


@inline
def _sample_row(groups: GroupedPoints, work: Work, group: int, target: float) -> int:
    """Samples a row in proportion to its weighted cost: the first whose cumulative cost exceeds `target`."""
    last = groups.row_starts[group + 1] - 1
    for row in range(groups.row_starts[group], last):
        target -= work.costs[row] * groups.weights[row]
        if target < 0:
            return row
    return last


@inline
def _place_centre(groups: GroupedPoints, work: Work, centre: int, row: int) -> None:
    for axis in range(groups.dims):
        work.centres[centre, axis] = groups.points[row, axis]


@inline
def _best_of_trials(
    groups: GroupedPoints, starts: Starts, work: Work, group: int, start: int, draw: int, total: float
) -> int:
    """Greedy k-means++: samples several rows, and returns the one that reduces the cost most as a new centre."""
    best, least = groups.row_starts[group], inf
    for trial in range(starts.trials):
        drawn, cost = _sample_row(groups, work, group, starts.draws[start, draw + trial] * total), 0.0
        for row in range(groups.row_starts[group], groups.row_starts[group + 1]):
            cost += groups.weights[row] * min(work.costs[row], _squared_distance(groups, row, groups.points, drawn))
        if cost < least:
            best, least = drawn, cost
    return best


@inline
def _kmeans_plusplus(groups: GroupedPoints, starts: Starts, work: Work, group: int, start: int, mass: float) -> int:
    """Picks the initial centres by k-means++, and returns the end of their range."""
    first = groups.centre_starts[group]
    for row in range(groups.row_starts[group], groups.row_starts[group + 1]):
        work.costs[row] = 1.0
    chosen = _sample_row(groups, work, group, starts.draws[start, 0] * mass)
    for centre in range(first, groups.centre_starts[group + 1]):
        _place_centre(groups, work, centre, chosen)
        total = 0.0
        for row in range(groups.row_starts[group], groups.row_starts[group + 1]):
            cost = _squared_distance(groups, row, groups.points, chosen)
            work.costs[row] = cost if centre == first else min(cost, work.costs[row])
            total += work.costs[row] * groups.weights[row]
        if total == 0 or centre + 1 == groups.centre_starts[group + 1]:
            return centre + 1
        chosen = _best_of_trials(groups, starts, work, group, start, 1 + (centre - first) * starts.trials, total)
    return first


@inline
def _assign(groups: GroupedPoints, work: Work, group: int, stop: int) -> tuple[int, float]:
    """Gives each row its nearest centre. Returns how many rows changed, and the inertia."""
    changes, inertia = 0, 0.0
    for row in range(groups.row_starts[group], groups.row_starts[group + 1]):
        nearest, least = groups.centre_starts[group], inf
        for centre in range(groups.centre_starts[group], stop):
            cost = _squared_distance(groups, row, work.centres, centre)
            nearest, least = (centre if cost < least else nearest), min(cost, least)
        changes += int(nearest != work.labels[row])
        work.labels[row], work.costs[row] = nearest, least
        inertia += least * groups.weights[row]
    return changes, inertia


@inline
def _reseed_empty_cluster(groups: GroupedPoints, work: Work, group: int, centre: int) -> None:
    """Moves an empty cluster's centre to the row with the highest weighted cost."""
    worst = groups.row_starts[group]
    for row in range(worst, groups.row_starts[group + 1]):
        if work.costs[row] * groups.weights[row] > work.costs[worst] * groups.weights[worst]:
            worst = row
    work.costs[worst] = 0.0
    _place_centre(groups, work, centre, worst)


@inline
def _move_centres(groups: GroupedPoints, work: Work, group: int, stop: int) -> float:
    """Moves each centre to the mean of its rows, and returns the sum of the squared shifts."""
    for centre in range(groups.centre_starts[group], stop):
        for axis in range(groups.dims + 1):
            work.sums[centre, axis] = 0.0
    for row in range(groups.row_starts[group], groups.row_starts[group + 1]):
        centre = work.labels[row]
        work.sums[centre, groups.dims] += groups.weights[row]
        for axis in range(groups.dims):
            work.sums[centre, axis] += groups.weights[row] * (groups.points[row, axis] - work.centres[centre, axis])
    shifts = 0.0
    for centre in range(groups.centre_starts[group], stop):
        if work.sums[centre, groups.dims] == 0:
            _reseed_empty_cluster(groups, work, group, centre)
            shifts = inf
            continue
        for axis in range(groups.dims):
            shift = work.sums[centre, axis] / work.sums[centre, groups.dims]
            work.centres[centre, axis] += shift
            shifts += shift * shift
    return shifts


@inline
def _lloyd(groups: GroupedPoints, starts: Starts, work: Work, group: int, stop: int, mass: float) -> float:
    """Runs Lloyd's algorithm until it converges, and returns the inertia."""
    inertia = _assign(groups, work, group, stop)[1]
    for _ in range(starts.max_iter):
        shifts = _move_centres(groups, work, group, stop)
        changes, inertia = _assign(groups, work, group, stop)
        tolerance = min(groups.tolerances[group], starts.of_cluster_variance * inertia / mass / groups.dims)
        if changes == 0 or shifts <= tolerance or is_cancelled(groups):
            break
    return inertia


@Kernel
def cluster_groups(group: int, groups: GroupedPoints, starts: Starts, work: Work) -> None:
    """Runs K-Means `n_init` times on one group, and keeps the result with the lowest inertia."""
    mass = 0.0
    for row in range(groups.row_starts[group], groups.row_starts[group + 1]):
        mass += groups.weights[row]
    for start in range(starts.n_init):
        stop = _kmeans_plusplus(groups, starts, work, group, start, mass)
        inertia = _lloyd(groups, starts, work, group, stop, mass)
        if start == 0 or inertia < work.inertias[group]:
            work.inertias[group] = inertia
            for row in range(groups.row_starts[group], groups.row_starts[group + 1]):
                work.best_labels[row] = work.labels[row]
            for centre in range(groups.centre_starts[group], stop):
                for axis in range(groups.dims):
                    work.best_centres[centre, axis] = work.centres[centre, axis]
