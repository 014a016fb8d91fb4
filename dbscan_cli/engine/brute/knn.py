"""Exact nearest-neighbour queries by brute force, for one strip (a batch of up to 256 query points) at a time."""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.brute.pairs import PairFinder
from dbscan_cli.engine.brute.screen import Screen
from dbscan_cli.threads import in_parallel, serial_blas, slices

_STRIP_CELLS = 2**23
_NO_LABEL = np.iinfo(np.int32).max


class Reachability(NamedTuple):
    """Makes a query use reachability distance, max(core(b), d(a, b)), and ignore points of the same component."""

    components: Ints
    core_dists: Floats


class KnnPairs(NamedTuple):
    """A strip's nearest neighbours as (query, slot) pairs, sorted by query and distance. Complete below `kth`."""

    rows: Ints  # the query's index in the strip
    ranks: Ints  # 0 for the query's nearest neighbour, 1 for the next, and so on
    slots: Ints
    reduced: Floats
    kth: Floats  # [query]: the reduced distance at which the cumulative weight reaches `min_weight`, or infinity


def k_distances(
    finder: PairFinder, slots: Ints, weights: Floats, min_weight: float, reachability: Reachability | None = None
) -> Floats:
    """Returns the reduced distance from each of `slots` within which the weights reach `min_weight`, or infinity."""
    result = np.full(len(weights), np.inf)
    for strip, nearest in knn_by_strip(finder, slots, weights, min_weight, reachability):
        result[strip] = nearest.kth
    return result[slots]


def knn_by_strip(
    finder: PairFinder, slots: Ints, weights: Floats, min_weight: float, reachability: Reachability | None = None
) -> Iterator[tuple[Ints, KnnPairs]]:
    """A weighted k-nearest-neighbour query. Yields each strip of `slots` with its neighbours up to `min_weight`."""
    blocks = finder.blocks(np.flatnonzero(weights > 0))
    strips = [slots[part] for part in slices(len(slots), int(np.clip(_STRIP_CELLS // len(weights), 16, 256)))]

    def solve(task: tuple[Ints, Ints]) -> tuple[Ints, KnnPairs]:
        strip, others = task[0], [blocks[number] for number in task[1]]
        if reachability is not None and np.ptp(own := reachability.components[strip]) == 0:
            others = [block[reachability.components[block] != own[0]] for block in others]
        if not any(map(len, others)):
            return strip, ranked(strip[:0], strip[:0], weights[:0], weights, min_weight, len(strip))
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
) -> KnnPairs:
    """Solves one strip. Exact distances to the likely nearest points give an upper bound, which prunes the rest."""
    others = np.concatenate(blocks)

    def as_estimates(reduced: Floats) -> Floats:
        return finder.screens.bounds(finder.cloud.metric.reduced_to_length(reduced))[1].astype(screen.dtype)

    def measured(rows: Ints, slots: Ints) -> Floats:
        reduced = finder.exact(strip[rows], slots)
        return reduced if reachability is None else np.maximum(reduced, reachability.core_dists[slots])

    estimates = np.empty((len(strip), len(others)), screen.dtype)
    for part in slices(len(others), 4096):
        screen.between_blocks(strip, others[part], out=estimates[:, part])
    for limit in finder.axis_limits:
        estimates[np.abs(limit.values[strip, None] - limit.values[others]) > limit.max_difference] = np.inf
    if reachability is not None:
        np.maximum(estimates, as_estimates(reachability.core_dists[others]), out=estimates)
        np.putmask(estimates, reachability.components[strip, None] == reachability.components[others], np.inf)

    rows, columns = _likely_nearest(estimates, weights[others], min_weight)
    likely = ranked(rows, others[columns], measured(rows, others[columns]), weights, min_weight, len(strip))
    estimates[rows, columns] = np.inf
    candidates = np.flatnonzero(estimates <= np.where(likely.kth > 0, as_estimates(likely.kth), -np.inf)[:, None])
    if screen.dtype is np.float32 and len(candidates) > len(rows) + estimates.size / 100:
        return _in_strip(finder, finder.screens.float64(), weights, min_weight, strip, blocks, reachability)
    rows, columns = np.divmod(candidates, len(others))
    reduced = measured(rows, others[columns])
    nearer = reduced < likely.kth[rows]
    if not nearer.any():
        return likely
    return ranked(
        np.concatenate([likely.rows, rows[nearer]]),
        np.concatenate([likely.slots, others[columns[nearer]]]),
        np.concatenate([likely.reduced, reduced[nearer]]),
        weights,
        min_weight,
        len(strip),
    )


def _likely_nearest(estimates: Floats, weights: Floats, min_weight: float) -> tuple[Ints, Ints]:
    """Returns the indices of each row's lowest estimates, enough to weigh `min_weight`, or of all its finite ones."""
    size = ceil(min(min_weight / weights.mean(), len(weights)))
    while True:
        # Partitioning the minima of groups of columns is much faster, and still gives a valid cutoff.
        folds = int(np.clip(len(weights) // (16 * size), 1, 32))
        minima = estimates[:, : len(weights) // folds * folds].reshape(len(estimates), folds, -1).min(axis=1)
        cutoffs = np.partition(minima, size - 1, axis=1)[:, size - 1, None]
        tied = estimates <= np.minimum(cutoffs, np.finfo(estimates.dtype).max)
        row, column = np.divmod(np.flatnonzero(tied), len(weights))
        # Many duplicates can tie with the cutoff, and `size` of them are enough.
        few = np.arange(len(row)) - np.searchsorted(row, np.arange(len(estimates)))[row] < size
        row, column = row[few], column[few]
        short = np.bincount(row, weights[column], len(estimates)) < min_weight
        if size == len(weights) or not (short & np.isfinite(cutoffs[:, 0])).any():
            return row, column
        size = min(2 * size, len(weights))


def ranked(rows: Ints, slots: Ints, reduced: Floats, weights: Floats, min_weight: float, count: int) -> KnnPairs:
    """Sorts the pairs of `count` queries, and finds where each query's cumulative weight reaches `min_weight`."""
    order = np.lexsort([reduced, rows])
    rows, slots, reduced = rows[order], slots[order], reduced[order]
    ranks = np.arange(len(rows)) - np.searchsorted(rows, np.arange(count))[rows]
    table = np.zeros((count, ranks.max(initial=0) + 1))
    table[rows, ranks] = weights[slots]
    reached = np.cumsum(table, axis=1)[rows, ranks] >= min_weight
    kth = np.full(count, np.inf)
    np.minimum.at(kth, rows[reached], reduced[reached])
    return KnnPairs(rows, ranks, slots, reduced, kth)


def next_labels(finder: PairFinder, reduced_radii: Floats, labels: Ints, slots: Ints, above: Ints) -> Ints:
    """Implements `Search.next_label`."""
    lengths = finder.cloud.metric.reduced_to_length(reduced_radii)
    blocks, parts = finder.blocks(np.flatnonzero(labels >= 0)), slices(len(slots), 256)
    screen = finder.screens.float32()

    def solve(task: tuple[slice, Ints]) -> Ints:
        part, strip = task[0], slots[task[0]]
        lowest, beyond = np.full(len(strip), _NO_LABEL, np.int32), finder.screens.bounds(lengths[part])[1]
        for block in (blocks[number] for number in task[1]):
            rows, columns = np.nonzero(screen.between_blocks(strip, block) <= beyond[:, None])
            others = block[columns]
            wanted = (labels[others] > above[part][rows]) & (labels[others] < lowest[rows])
            for limit in finder.axis_limits:
                wanted &= np.abs(limit.values[strip[rows]] - limit.values[others]) <= limit.max_difference
            rows, others = rows[wanted], others[wanted]
            within = finder.exact(strip[rows], others) <= reduced_radii[part][rows]
            np.minimum.at(lowest, rows[within], labels[others[within]])
        return np.where(lowest == _NO_LABEL, np.int32(-1), lowest)

    near = finder.overlapping([slots[part] for part in parts], blocks, float(lengths.max(initial=0)))
    with serial_blas():
        return np.concatenate([labels[:0], *in_parallel(solve, list(zip(parts, near, strict=True)))])
