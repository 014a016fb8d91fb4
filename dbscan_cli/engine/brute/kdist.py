"""Nearest neighbours from strips of estimates: a few points against all that their groups and times allow."""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.brute.pairs import PairFinder
from dbscan_cli.engine.brute.screen import Screen
from dbscan_cli.threads import in_parallel, serial_blas, slices

_STRIP_CELLS = 2**23


class Reachability(NamedTuple):
    """Changes who is near: only the points of other components, and each no nearer than its core distance."""

    components: Ints
    cores: Floats


class Nearest(NamedTuple):
    """Pairs of a row of the strip and a slot, by row and then by distance. They include all that are below `kth`."""

    rows: Ints
    ranks: Ints  # within the row
    slots: Ints
    reduced: Floats
    kth: Floats  # [row]: the least reduced distance within which the weights add up, or infinity


def k_distances(finder: PairFinder, weights: Floats, min_weight: float) -> Floats:
    """Returns the k-distances by slot, as reduced distances."""
    result = np.full(len(weights), np.inf)
    for strip, nearest in nearest_by_strip(finder, np.arange(len(weights)), weights, min_weight):
        result[strip] = nearest.kth
    return result


def nearest_by_strip(
    finder: PairFinder, slots: Ints, weights: Floats, min_weight: float, reachability: Reachability | None = None
) -> Iterator[tuple[Ints, Nearest]]:
    """Yields a few of the slots at a time, with as many of their nearest points as weigh `min_weight`."""
    blocks = finder.blocks(np.flatnonzero(weights > 0))
    strips = [slots[part] for part in slices(len(slots), int(np.clip(_STRIP_CELLS // len(weights), 16, 256)))]

    def solve(task: tuple[Ints, Ints]) -> tuple[Ints, Nearest]:
        strip, others = task[0], [blocks[number] for number in task[1]]
        if reachability is not None and np.ptp(own := reachability.components[strip]) == 0:
            others = [block[reachability.components[block] != own[0]] for block in others]
        if not any(map(len, others)):
            return strip, _ranked(strip[:0], strip[:0], weights[:0], weights, min_weight, len(strip))
        return strip, _in_strip(finder, finder.screens.float32(), weights, min_weight, strip, others, reachability)

    with serial_blas():
        yield from in_parallel(solve, list(zip(strips, finder.overlapping(strips, blocks, np.inf), strict=True)))


def _in_strip(
    finder: PairFinder,
    screen: Screen,
    weights: Floats,
    min_weight: float,
    strip: Ints,
    blocks: list[Ints],
    reachability: Reachability | None,
) -> Nearest:
    """Measures the seemingly nearest, which gives an upper bound, and then those whose estimates may beat it."""
    others = np.concatenate(blocks)

    def as_estimates(reduced: Floats) -> Floats:
        return finder.screens.bounds(finder.cloud.metric.reduced_to_length(reduced))[1].astype(screen.dtype)

    def measured(rows: Ints, slots: Ints) -> Floats:
        reduced = finder.exact(strip[rows], slots)
        return reduced if reachability is None else np.maximum(reduced, reachability.cores[slots])

    estimates = np.empty((len(strip), len(others)), screen.dtype)
    for part in slices(len(others), 4096):
        screen.between_blocks(strip, others[part], out=estimates[:, part])
    for limit in finder.axis_limits:
        estimates[np.abs(limit.values[strip, None] - limit.values[others]) > limit.max_difference] = np.inf
    if reachability is not None:
        np.maximum(estimates, as_estimates(reachability.cores[others]), out=estimates)
        np.putmask(estimates, reachability.components[strip, None] == reachability.components[others], np.inf)

    rows, columns = _likely_nearest(estimates, weights[others], min_weight)
    likely = _ranked(rows, others[columns], measured(rows, others[columns]), weights, min_weight, len(strip))
    estimates[rows, columns] = np.inf
    rivals = np.flatnonzero(estimates <= np.where(likely.kth > 0, as_estimates(likely.kth), -np.inf)[:, None])
    if screen.dtype is np.float32 and len(rivals) > len(rows) + estimates.size / 100:
        return _in_strip(finder, finder.screens.float64(), weights, min_weight, strip, blocks, reachability)
    rows, columns = np.divmod(rivals, len(others))
    reduced = measured(rows, others[columns])
    nearer = reduced < likely.kth[rows]
    if not nearer.any():
        return likely
    return _ranked(
        np.concatenate([likely.rows, rows[nearer]]),
        np.concatenate([likely.slots, others[columns[nearer]]]),
        np.concatenate([likely.reduced, reduced[nearer]]),
        weights,
        min_weight,
        len(strip),
    )


def _likely_nearest(estimates: Floats, weights: Floats, min_weight: float) -> tuple[Ints, Ints]:
    """Returns the places of each row's lowest estimates that hold `min_weight`, or of all its finite ones."""
    size = ceil(min(min_weight / weights.mean(), len(weights)))
    while True:
        # Among the minima of several columns each, the cutoff is as good and far quicker to find.
        folds = int(np.clip(len(weights) // (16 * size), 1, 32))
        minima = estimates[:, : len(weights) // folds * folds].reshape(len(estimates), folds, -1).min(axis=1)
        cutoffs = np.partition(minima, size - 1, axis=1)[:, size - 1, None]
        tied = estimates <= np.minimum(cutoffs, np.finfo(estimates.dtype).max)
        row, column = np.divmod(np.flatnonzero(tied), len(weights))
        # A pile of duplicates ties with the cutoff, and a few of them are as good as all.
        few = np.arange(len(row)) - np.searchsorted(row, np.arange(len(estimates)))[row] < size
        row, column = row[few], column[few]
        short = np.bincount(row, weights[column], len(estimates)) < min_weight
        if size == len(weights) or not (short & np.isfinite(cutoffs[:, 0])).any():
            return row, column
        size = min(2 * size, len(weights))


def _ranked(rows: Ints, slots: Ints, reduced: Floats, weights: Floats, min_weight: float, count: int) -> Nearest:
    """Sorts the pairs of `count` rows, and finds where each row's weights add up."""
    order = np.lexsort([reduced, rows])
    rows, slots, reduced = rows[order], slots[order], reduced[order]
    ranks = np.arange(len(rows)) - np.searchsorted(rows, np.arange(count))[rows]
    table = np.zeros((count, ranks.max(initial=0) + 1))
    table[rows, ranks] = weights[slots]
    reached = np.cumsum(table, axis=1)[rows, ranks] >= min_weight
    kth = np.full(count, np.inf)
    np.minimum.at(kth, rows[reached], reduced[reached])
    return Nearest(rows, ranks, slots, reduced, kth)
