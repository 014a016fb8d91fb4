"""K-Means: greedy k-means++ starts, then Lloyd's iterations."""

from __future__ import annotations  # or they would import numpy.random

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.centres import assign, squared_distances, squared_distances_to_own
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering, numbered_by_first_row, numbers_for, sums_by_label
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import Capability, Fit, Method, Prediction, RunSummary, SourceRows, Trained
from dbscan_cli.errors import DataError, counted
from dbscan_cli.progress import status
from dbscan_cli.threads import in_parallel, serial_blas, slices

_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER = 20_000, 1000
_SMALL_TABLE = 2000  # up to this many rows, iterations go on until no label changes
_MANY_GROUPS, _SMALL_GROUP_WORK = 50, 2**20  # the latter in rows × clusters × axes
# Converged: the centres' squared shifts are below both of these shares, of the table's variance and of the clusters'.
_OF_TOTAL_VARIANCE, _OF_CLUSTER_VARIANCE = 1e-4, 1e-2


@dataclass(frozen=True, eq=False)
class KMeansFit(Fit):
    inertia: float

    def report(self, source: SourceRows) -> dict[str, Any]:
        return self.method.report() | {"inertia": self.inertia if np.isfinite(self.inertia) else None}

    def advice(self, run: RunSummary, source: SourceRows) -> str | None:
        if self.unfiltered.count < self.method.report()["n_clusters"]:
            return f"The distinct points with any weight make only {counted(self.unfiltered.count, 'cluster')}."
        return None


@dataclass(frozen=True, kw_only=True)
class KMeans(Method):
    name = "kmeans"
    title = "K-Means"
    supports = frozenset({Capability.CENTRES})

    n_clusters: int
    n_init: int = 10
    max_iter: int = 300
    seed: int = 0

    def fit(self, index: NeighborIndex) -> KMeansFit:
        """Clusters each group separately. There is at most one cluster per distinct point."""
        status.begin("Running K-Means")
        cloud = index.cloud
        points = cloud.positions(slice(None))
        weights = np.ones(len(cloud)) if cloud.weights is None else cloud.weights
        labels = np.empty(len(cloud), np.int32)
        centres: list[Floats] = [np.empty((0, cloud.dims))]
        count, inertia = 0, 0.0
        with serial_blas():
            for rows, best in self._solutions(points, weights, cloud.groups):
                labels[rows] = best.labels + count
                centres.append(best.centres)
                count += len(best.centres)
                inertia += best.inertia
        clustering = numbered_by_first_row(Clustering(labels, count, None, {"centre": np.concatenate(centres)}))
        return KMeansFit(self, clustering, index, inertia)

    def predict(self, trained: Trained, new: Cloud) -> Fit:
        """Gives each new point the nearest centre of its own group."""
        centres, labels = trained.centres, np.full(len(new), NOISE, np.int32)
        groups = np.zeros(len(centres.coords), int) if centres.groups is None else centres.groups
        order = np.argsort(groups, kind="stable")
        ordered = groups[order]
        with serial_blas():
            for rows in new.rows_by_group() if len(new) else []:
                group = 0 if new.groups is None else new.groups[rows][0]
                own = order[np.searchsorted(ordered, group) : np.searchsorted(ordered, group, side="right")]
                if len(own):
                    labels[rows] = centres.labels[own[assign(new.positions(rows), centres.coords[own]).labels]]
        return Prediction(self, trained.clustering(labels), NeighborIndex(new))

    def check(self, cloud: Cloud) -> None:
        if 0 < len(cloud) < self.n_clusters:
            raise DataError(f"--n-clusters {self.n_clusters} is more than the table's {counted(len(cloud), 'row')}.")

    def report(self) -> dict[str, Any]:
        return super().report() | {"n_clusters": self.n_clusters}

    def _solutions(self, points: Floats, weights: Floats, groups: Ints | None) -> Iterator[tuple[Any, _Solution]]:
        """Yields each group's rows and clusters. Many small groups are solved together, by a compiled kernel."""
        if not len(points):
            return
        if groups is None:
            yield slice(None), _best_solution(np.ascontiguousarray(points), weights, self)
            return
        order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
        sizes = sizes[sizes > 0]
        is_small = (sizes <= 2 * _SAMPLE_ROWS) & (sizes * self.n_clusters * points.shape[1] <= _SMALL_GROUP_WORK)
        if np.count_nonzero(is_small) < _MANY_GROUPS:
            is_small[:] = False
        else:
            rows = order[np.repeat(is_small, sizes)]
            yield rows, _solve_small_groups(points.take(rows, axis=0), weights[rows], sizes[is_small], self)
        for stop, size in zip(np.cumsum(sizes)[~is_small].tolist(), sizes[~is_small].tolist(), strict=True):
            rows = order[stop - size : stop]
            yield rows, _best_solution(points.take(rows, axis=0), weights[rows], self)


class _Solution(NamedTuple):
    centres: Floats
    labels: Ints
    inertia: float


def _best_solution(points: Floats, weights: Floats, method: KMeans) -> _Solution:
    """Returns the best of the starts. On a large table they compete on a sample, and only the winner sees every row."""
    if not weights.any():
        weights = np.ones(len(weights))
    # Weights that add up to about 1 keep every weighted sum finite. A power of two changes no digit.
    weight_unit = 2.0 ** int(np.frexp(weights.sum())[1])
    weights = weights / weight_unit
    sample_seed, *seeds = _seeds(method)
    size = max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER * method.n_clusters)
    sample, sample_weights = points, weights
    if len(points) > 2 * size:
        sample, sample_weights = _coreset(points, weights, method.n_clusters, size, np.random.default_rng(sample_seed))
    tolerance = 0.0
    if len(points) > _SMALL_TABLE:
        mean = np.average(sample, axis=0, weights=sample_weights)
        tolerance = _OF_TOTAL_VARIANCE * float(np.average(np.square(sample - mean), 0, sample_weights).mean())

    def start(seed: np.random.SeedSequence) -> _Solution:
        centres = _kmeans_plusplus(sample, sample_weights, method.n_clusters, np.random.default_rng(seed))
        return lloyd(sample, sample_weights, centres, method.max_iter, tolerance)

    solutions = in_parallel(start, seeds) if len(points) > _SMALL_TABLE else map(start, seeds)
    best = min(solutions, key=lambda solution: solution.inertia)
    if sample is not points:
        best = lloyd(points, weights, best.centres, method.max_iter, tolerance)
    return _without_empty_clusters(best._replace(inertia=best.inertia * weight_unit))


def _solve_small_groups(points: Floats, weights: Floats, sizes: Ints, method: KMeans) -> _Solution:
    """Returns the clusters of all the groups, whose rows come one group after another."""
    from dbscan_cli.engine.methods.kmeans_groups import GroupedPoints, Starts, Work, cluster_groups

    (rows, dims), row_starts = points.shape, np.append(0, np.cumsum(sizes))
    centre_starts = np.append(0, np.cumsum(np.minimum(sizes, method.n_clusters)))

    def by_group(values: Floats) -> Floats:
        return np.add.reduceat(values, row_starts[:-1])

    weights = np.where(np.repeat(by_group(weights) > 0, sizes), weights, 1)
    masses = by_group(weights)
    shares = weights / np.repeat(masses, sizes)
    offsets = points - np.repeat(by_group(points * shares[:, None]), sizes, axis=0)
    variances = by_group(np.square(offsets).mean(axis=1) * shares)
    tolerances = np.where(sizes > _SMALL_TABLE, _OF_TOTAL_VARIANCE * variances, 0)
    trials, most = _trials(method.n_clusters), int(np.diff(centre_starts).max())
    draws = np.array([np.random.default_rng(seed).random(1 + most * trials) for seed in _seeds(method)[1:]])
    centres = np.zeros((centre_starts[-1], dims))
    work = Work(
        costs=np.empty(rows),
        labels=np.zeros(rows, np.int32),
        centres=np.empty_like(centres),
        sums=np.empty((len(centres), dims + 1)),
        best_labels=np.empty(rows, np.int32),
        best_centres=centres,
        inertias=np.empty(len(sizes)),
    )
    starts = Starts(draws, method.n_init, trials, method.max_iter, _OF_CLUSTER_VARIANCE)
    cluster_groups(len(sizes), GroupedPoints(points, shares, dims, row_starts, centre_starts, tolerances), starts, work)
    with np.errstate(over="ignore"):
        return _without_empty_clusters(_Solution(centres, work.best_labels, float(work.inertias @ masses)))


def _without_empty_clusters(solution: _Solution) -> _Solution:
    used = np.bincount(solution.labels, minlength=len(solution.centres)) > 0
    return _Solution(solution.centres[used], numbers_for(used)[solution.labels], solution.inertia)


def _seeds(method: KMeans) -> list[np.random.SeedSequence]:
    """Returns a seed for the sample, and then one for each start."""
    return np.random.SeedSequence(method.seed).spawn(method.n_init + 1)


def _trials(count: int) -> int:
    """Returns how many rows compete for each starting centre."""
    return 2 * (2 + int(np.log(count)))


def _coreset(points: Floats, weights: Floats, count: int, size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Returns a coreset: a weighted sample of about `size` rows that represents them all.

    A third is drawn evenly, a third by weight and a third by the cost under rough centres. So neither a heavy row nor
    a far pile crowds out the rest, and a small, distant cluster is not missed.
    """
    counted = weights > 0
    even = counted / np.count_nonzero(counted)
    drawn = np.flatnonzero(rng.random(len(points)) < even * size / 10)
    rough = _kmeans_plusplus(points[drawn], weights[drawn], count, rng)
    costs = weights * squared_distances_to_own(points, rough, assign(points, rough).labels)
    chances = size / 3 * (even + weights / weights.sum() + costs / (costs.sum() or 1))
    rows = np.flatnonzero(rng.random(len(points)) < chances)
    return points[rows], weights[rows] / np.minimum(chances[rows], 1)


def _kmeans_plusplus(points: Floats, weights: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Picks starting centres: each the best of a few rows, drawn by their squared distance from the centres so far."""

    def draw(odds: Floats, draws: int) -> Ints:
        reached = np.cumsum(odds)
        return np.searchsorted(reached[:-1], rng.random(draws) * reached[-1], side="right")

    distances_from, chosen = squared_distances(points), draw(weights, 1).tolist()
    costs = distances_from(np.array(chosen))[0]
    while len(chosen) < count and costs @ weights > 0:
        rows = draw(costs * weights, _trials(count))
        options = distances_from(rows)
        best = (np.minimum(options, costs, out=options) @ weights).argmin()
        chosen.append(rows[best])
        costs = options[best]
    return points[chosen]


def lloyd(points: Floats, weights: Floats, centres: Floats, max_iter: int, tolerance: float) -> _Solution:
    """Moves each centre to the mean of its points until they converge.

    As in Hamerly's algorithm, a point is reassigned only after the centres have moved by its margin to the second
    nearest.
    """
    count, origins = len(centres), centres
    labels, margins = assign(points, centres)

    def offset_sums(rows: Ints, owners: Ints) -> Floats:
        def sums_in(part: slice) -> Floats:
            # Offsets from where a centre started keep the digits that sums of large coordinates would lose.
            offsets = points.take(rows[part], axis=0) - origins.take(owners[part], axis=0)
            return sums_by_label(owners[part], count, offsets, weights.take(rows[part]))

        parts = slices(len(rows), max(count, 2**17 // points.shape[1]))
        return sum(in_parallel(sums_in, parts), np.zeros(centres.shape))

    def inertia() -> float:
        return float(weights @ squared_distances_to_own(points, centres, labels))

    sums = offset_sums(np.arange(len(points)), labels)
    for _ in range(max_iter):
        masses = np.bincount(labels, weights, count)
        moved = origins + sums / np.where(masses > 0, masses, 1)[:, None]
        if not masses.all():
            # An empty cluster restarts on the point that is farthest from its centre.
            worst = np.argsort(-weights * squared_distances_to_own(points, centres, labels))
            moved[masses == 0] = points[worst[: np.count_nonzero(masses == 0)]]
        shifts, centres = np.linalg.norm(moved - centres, axis=1), moved
        margins -= (shifts + shifts.max()).take(labels)
        rows = np.flatnonzero(margins <= 0)
        nearest, margins[rows] = assign(points, centres, rows)
        changed = nearest != labels[rows]
        rows, nearest = rows[changed], nearest[changed]
        sums += offset_sums(rows, nearest) - offset_sums(rows, labels[rows])
        labels[rows] = nearest
        if not len(rows):
            break
        if shifts @ shifts <= tolerance:
            reached = inertia()
            tolerance = min(tolerance, _OF_CLUSTER_VARIANCE * reached / float(masses.sum()) / points.shape[1])
            if shifts @ shifts <= tolerance:
                return _Solution(centres, labels, reached)
    return _Solution(centres, labels, inertia())
