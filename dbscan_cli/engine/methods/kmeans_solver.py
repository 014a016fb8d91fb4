"""Runs the K-Means kernels: the best of several starts in each group, which for a large group compete on a sample."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.clustering import numbers_for
from dbscan_cli.engine.methods import kmeans_kernels as kernels
from dbscan_cli.native.lanes import LANES
from dbscan_cli.threads import slices

_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER = 20_000, 1000
_SMALL_TABLE = 2000  # up to this many rows, iterations go on until no label changes
_OF_TOTAL_VARIANCE = 1e-4  # on a larger one, they may end when the centres' squared shifts are below this share of it
_ROWS_AT_ONCE = 2**22  # times the starts that run together, which each need memory for every row


class KMeansSettings(NamedTuple):
    n_clusters: int
    n_init: int
    max_iter: int
    seed: int


class _Solution(NamedTuple):
    centres: Floats
    labels: Ints
    inertia: float


def solutions(
    settings: KMeansSettings, points: Floats, weights: Floats, groups: Ints | None
) -> Iterator[tuple[Any, _Solution]]:
    """Yields rows and their clusters: of all the groups that need no sample, and then of each of the others."""
    sizes = np.array([len(points)]) if groups is None else np.bincount(groups)
    sizes = sizes[sizes > 0]
    is_large = sizes > 2 * _sample_size(settings)
    if groups is None and is_large.any():  # spares a copy of the table
        yield slice(None), _solve_by_sample(settings, points, weights)
        return
    order = np.arange(len(points)) if groups is None else np.argsort(groups, kind="stable")
    if len(rows := order[np.repeat(~is_large, sizes)]):
        small, masses = _groups(points.take(rows, axis=0), weights[rows], sizes[~is_large])
        yield rows, _solution(*_best_start(settings, small, _tolerances(small)), masses)
    for stop, size in zip(np.cumsum(sizes)[is_large].tolist(), sizes[is_large].tolist(), strict=True):
        rows = order[stop - size : stop]
        yield rows, _solve_by_sample(settings, points.take(rows, axis=0), weights[rows])


def _sample_size(settings: KMeansSettings) -> int:
    return max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER * settings.n_clusters)


def _seeds(settings: KMeansSettings) -> list[np.random.SeedSequence]:
    """Returns a seed for the sample, and then one for each start."""
    return np.random.SeedSequence(settings.seed).spawn(settings.n_init + 1)


def _solve_by_sample(settings: KMeansSettings, points: Floats, weights: Floats) -> _Solution:
    """Clusters one large group. The starts compete on a sample, and only the winner sees every row."""
    whole, mass = _groups(points, weights, np.array([len(points)]))
    sample = _coreset(whole, settings.n_clusters, _sample_size(settings), np.random.default_rng(_seeds(settings)[0]))
    tolerances = _tolerances(sample)
    coords = _solution(*_best_start(settings, sample, tolerances), mass).centres
    centres = _centres(coords, np.array([[len(coords)]]))
    work = _work(whole, centres)
    kernels.lloyd(1, whole, centres, work, settings.max_iter, tolerances)
    return _solution(centres.coords, work.labels[0], work.inertias[0], mass)


def _best_start(settings: KMeansSettings, groups: kernels.Grouped, tolerances: Floats) -> tuple[Floats, Ints, Floats]:
    """Returns the centres, the labels and the groups' inertias, of each group's start with the lowest inertia."""
    sizes, seeds = np.diff(groups.row_starts), _seeds(settings)[1:]
    labels, inertias = np.zeros(len(groups.points), np.int32), np.full(len(sizes), np.inf)
    coords = np.empty((0, groups.points.shape[1]))
    for starts in slices(settings.n_init, max(1, _ROWS_AT_ONCE // len(labels))):
        centres, work = _seeded(groups, settings.n_clusters, list(map(np.random.default_rng, seeds[starts])))
        kernels.lloyd(work.inertias.size, groups, centres, work, settings.max_iter, tolerances)
        for start in range(work.starts):
            np.copyto(labels, work.labels[start] + len(coords), where=np.repeat(work.inertias[start] < inertias, sizes))
            inertias = np.minimum(inertias, work.inertias[start])
        coords, labels = _without_empty_clusters(np.concatenate([coords, centres.coords]), labels)
    return coords, labels, inertias


def _solution(centres: Floats, labels: Ints, inertias: Floats, masses: Floats) -> _Solution:
    with np.errstate(over="ignore"):
        return _Solution(*_without_empty_clusters(centres, labels), float(inertias @ masses))


def _without_empty_clusters(centres: Floats, labels: Ints) -> tuple[Floats, Ints]:
    used = np.bincount(labels, minlength=len(centres)) > 0
    return centres[used], numbers_for(used)[labels]


def _groups(points: Floats, weights: Floats, sizes: Ints) -> tuple[kernels.Grouped, Floats]:
    """Returns consecutive groups of these sizes, and the total weight of each. In one that has none, all rows count."""
    row_starts = np.append(0, np.cumsum(sizes))
    weights = np.where(np.repeat(np.add.reduceat(weights, row_starts[:-1]) > 0, sizes), weights, 1)
    masses = np.add.reduceat(weights, row_starts[:-1])
    return kernels.Grouped(np.ascontiguousarray(points), weights / np.repeat(masses, sizes), row_starts), masses


def _tolerances(groups: kernels.Grouped) -> Floats:
    """Returns, for each group, the sum of the centres' squared shifts at which they may have converged."""
    (points, weights, row_starts), sizes = groups, np.diff(groups.row_starts)
    offsets = points - np.repeat(np.add.reduceat(points * weights[:, None], row_starts[:-1]), sizes, axis=0)
    variances = np.add.reduceat(np.square(offsets, out=offsets).mean(axis=1) * weights, row_starts[:-1])
    return np.where(sizes > _SMALL_TABLE, _OF_TOTAL_VARIANCE * variances, 0)


def _centres(coords: Floats, sizes: Ints, spare: int = 0) -> kernels.Centres:
    """Divides centres into ranges of these sizes, by start and group, with `spare` centres after each."""
    stops = np.cumsum(sizes + spare, dtype=np.int64).reshape(sizes.shape) - spare
    by_axis = np.ascontiguousarray(np.pad(coords.T, [(0, 0), (0, LANES)]))
    return kernels.Centres(np.ascontiguousarray(coords), by_axis, coords.shape[1], stops - sizes, stops)


def _work(groups: kernels.Grouped, centres: kernels.Centres) -> kernels.Work:
    by_row = len(centres.firsts), len(groups.points)
    return kernels.Work(
        starts=len(centres.firsts),
        labels=np.zeros(by_row, np.int32),
        costs=np.empty(by_row),
        margins=np.zeros(by_row),
        sums=np.empty((len(centres.coords), centres.dims + 1)),
        shifts=np.zeros(len(centres.coords)),
        inertias=np.empty(centres.firsts.shape),
    )


def _seeded(
    groups: kernels.Grouped, count: int, generators: list[np.random.Generator]
) -> tuple[kernels.Centres, kernels.Work]:
    """Picks up to `count` centres in each group, for one start per generator."""
    trials = min(LANES, 2 * (2 + int(np.log(count))))  # how many rows compete for each centre
    sizes = np.tile(np.minimum(np.diff(groups.row_starts), count), (len(generators), 1))
    centres = _centres(np.zeros(((sizes + trials).sum(), groups.points.shape[1])), sizes, spare=trials)
    draws = np.array([generator.random(1 + (sizes.max() - 1) * trials) for generator in generators])
    work = _work(groups, centres)
    kernels.seed_centres(sizes.size, groups, centres, work, draws, trials)
    return centres, work


def nearest_centres(points: Floats, groups: Ints, centres: Floats, centre_groups: Ints) -> Ints:
    """Returns the index of each point's nearest centre in its group, or -1 if the group has none."""
    order, sizes = np.argsort(centre_groups, kind="stable"), np.bincount(centre_groups, None, groups.max(initial=0) + 1)
    return np.append(order, -1).take(_nearest(points, groups, _centres(centres[order], sizes[None]))[0])


def _nearest(points: Floats, groups: Ints, centres: kernels.Centres) -> tuple[Ints, Floats]:
    """Returns each point's nearest centre in its group, and the squared distance to it."""
    rows, points = len(points), np.ascontiguousarray(points)
    labels, costs = np.empty(rows, np.int32), np.empty(rows)
    kernels.find_nearest(
        -(-rows // kernels.ROWS_PER_TASK), points, groups.astype(np.int32), centres, rows, labels, costs
    )
    return labels, costs


def _coreset(whole: kernels.Grouped, count: int, size: int, rng: np.random.Generator) -> kernels.Grouped:
    """Returns a coreset: a weighted sample of about `size` rows that represents all the rows of one group.

    A third is drawn evenly, a third by weight and a third by the cost under rough centres. So neither a heavy row nor
    a far pile crowds out the rest, and a small, distant cluster is not missed.
    """
    points, weights, _ = whole
    even = (weights > 0) / np.count_nonzero(weights)
    drawn = np.flatnonzero(rng.random(len(points)) < even * size / 10)
    rough, _ = _seeded(_groups(points[drawn], weights[drawn], np.array([len(drawn)]))[0], count, [rng])
    costs = weights * _nearest(points, np.zeros(len(points), np.int32), rough)[1]
    chances = size / 3 * (even + weights + costs / (costs.sum() or 1))
    rows = np.flatnonzero(rng.random(len(points)) < chances)
    return _groups(points[rows], weights[rows] / np.minimum(chances[rows], 1), np.array([len(rows)]))[0]
