"""Finds k-distances in strips: a few points at a time against all that their axis limits allow."""

from math import ceil

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.neighbors.brute.pairs import PairFinder
from dbscan_cli.engine.neighbors.brute.screen import Screen
from dbscan_cli.threads import in_parallel, serial_blas, slices

_STRIP_CELLS = 2**23


def k_distances(finder: PairFinder, weights: Floats, min_weight: float) -> Floats:
    """Returns the k-distances by slot, as reduced distances."""
    result = np.full(len(weights), np.inf)
    slots, blocks = np.arange(len(weights)), finder.blocks(np.flatnonzero(weights > 0))
    strips = [slots[part] for part in slices(len(slots), int(np.clip(_STRIP_CELLS // len(weights), 16, 256)))]
    tasks = list(zip(strips, finder.overlapping(strips, blocks, np.inf), strict=True))

    def solve(task: tuple[Ints, Ints]) -> Floats | float:
        others = [blocks[number] for number in task[1]]
        return _in_strip(finder, finder.screens.float32(), weights, min_weight, task[0], others) if others else np.inf

    with serial_blas():
        for strip, found in zip(strips, in_parallel(solve, tasks), strict=True):
            result[strip] = found
    return result


def _in_strip(
    finder: PairFinder, screen: Screen, weights: Floats, min_weight: float, strip: Ints, blocks: list[Ints]
) -> Floats:
    """Returns one strip's k-distances.

    The exact distances to the seemingly nearest points give an upper bound, and the estimates say which may beat it.
    """
    others = np.concatenate(blocks)
    estimates, start = np.empty((len(strip), len(others)), screen.dtype), 0
    for block in blocks:
        screen.between_blocks(strip, block, out=estimates[:, start : start + len(block)])
        start += len(block)
    for limit in finder.axis_limits:
        estimates[np.abs(limit.values[strip, None] - limit.values[others]) > limit.max_difference] = np.inf

    def measured(row: Ints, column: Ints) -> tuple[Ints, Floats, Floats]:
        return row, finder.exact(strip[row], others[column]), weights[others[column]]

    likely = _likely_nearest(estimates, weights[others], min_weight)
    first = measured(*likely)
    bound = _weighted_quantiles(*first, min_weight, len(strip))
    estimates[likely] = np.inf
    beyond = finder.screens.bounds(finder.cloud.metric.reduced_to_length(bound))[1]
    rivals = np.flatnonzero(estimates <= np.where(bound > 0, beyond, -np.inf).astype(screen.dtype)[:, None])
    if screen.dtype is np.float32 and len(rivals) > len(first[0]) + estimates.size / 100:
        return _in_strip(finder, finder.screens.float64(), weights, min_weight, strip, blocks)
    second = measured(*np.divmod(rivals, len(others)))
    row = np.concatenate([first[0], second[0]])
    reduced = np.concatenate([first[1], second[1]])
    pair_weights = np.concatenate([first[2], second[2]])
    return _weighted_quantiles(row, reduced, pair_weights, min_weight, len(strip))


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


def _weighted_quantiles(row: Ints, reduced: Floats, weights: Floats, min_weight: float, rows: int) -> Floats:
    """Returns, for each row, the least of its reduced distances up to which its weights add up to `min_weight`."""
    order = np.lexsort([reduced, row])
    row, reduced = row[order], reduced[order]
    place = np.arange(len(row)) - np.searchsorted(row, np.arange(rows))[row]
    table = np.zeros((rows, place.max(initial=0) + 1))
    table[row, place] = weights[order]
    reached = np.cumsum(table, axis=1)[row, place] >= min_weight
    result = np.full(rows, np.inf)
    np.minimum.at(result, row[reached], reduced[reached])
    return result
