"""K-Means: greedy k-means++ starts, then Lloyd's iterations."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import Clustering, numbered_by_first_row, numbers_for, sums_by_label
from dbscan_cli.progress import status
from dbscan_cli.threads import in_parallel, serial_blas, slices

_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER = 20_000, 1000
_SETTLED_SHIFT = 1e-4  # of the mean variance, for the centres' squared shifts


class Settings(NamedTuple):
    clusters: int
    starts: int
    iterations: int
    seed: int


class _Fit(NamedTuple):
    centres: Floats
    labels: Ints
    inertia: float


def kmeans(cloud: Cloud, settings: Settings) -> tuple[Clustering, float]:
    """The clustering and its inertia. Each group gets clusters of its own, at most one per distinct point."""
    status.begin("Running K-Means")
    points = cloud.positions(slice(None))
    weights = np.ones(len(cloud)) if cloud.weights is None else cloud.weights
    labels, centres, count, inertia = np.empty(len(cloud), np.int32), [], 0, 0.0
    with serial_blas():
        for rows in cloud.rows_by_group():
            fit = _best_fit(points[rows], weights[rows], settings)
            labels[rows] = fit.labels + count
            centres.append(fit.centres)
            count, inertia = count + len(fit.centres), inertia + fit.inertia
    return numbered_by_first_row(Clustering(labels, count, None, {"centre": np.concatenate(centres)})), inertia


def nearest_centres(points: Floats, centres: Floats) -> Ints:
    origin = _middle(centres)
    with serial_blas():
        return _assign(points - origin, centres - origin, in_parallel)[0]


def _middle(points: Floats) -> Floats:
    """Of a sample, and not the mean, which one far row would drag away from all the others."""
    sample = points[:: 1 + len(points) // 1000]
    return np.sort(sample, axis=0)[len(sample) // 2]


def _best_fit(points: Floats, weights: Floats, settings: Settings) -> _Fit:
    """On a large table the starts compete on a sample, and only the winner iterates over all the rows."""
    weights = weights if weights.any() else np.ones(len(weights))
    origin = _middle(points)
    points = np.subtract(points, origin, order="C")  # centred, or products would lose the digits that matter
    squares = np.einsum("ij,ij->i", points, points)
    sample_seed, *seeds = np.random.SeedSequence(settings.seed).spawn(settings.starts + 1)
    size = max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER * settings.clusters)
    sampled = len(points) > 2 * size
    sample, sample_weights = (
        _sample(points, weights, squares, size, np.random.default_rng(sample_seed)) if sampled else (points, weights)
    )
    # A small table can afford to go on until no row moves.
    settled = _SETTLED_SHIFT * (weights @ squares) / weights.sum() / points.shape[1] * (len(points) > 2000)

    def start(seed: np.random.SeedSequence) -> _Fit:
        centres = _spread_centres(sample, sample_weights, settings.clusters, np.random.default_rng(seed))
        return _lloyd(sample, sample_weights, centres, settings.iterations, settled, map)

    best = min((in_parallel if len(points) > 2000 else map)(start, seeds), key=lambda fit: fit.inertia)
    if sampled:
        best = _lloyd(points, weights, best.centres, settings.iterations, settled, in_parallel)
    used = np.bincount(best.labels, minlength=len(best.centres)) > 0
    return _Fit(best.centres[used] + origin, numbers_for(used)[best.labels], best.inertia)


def _sample(points: Floats, weights: Floats, squares: Floats, size: int, rng: Any) -> tuple[Floats, Floats]:
    """Far rows are likelier to be drawn and weigh less for it, so a small, distant cluster is not missed."""
    chances = size / 2 * (weights / weights.sum() + weights * squares / ((weights @ squares) or 1))
    rows = np.flatnonzero(rng.random(len(points)) < chances)
    return points[rows], weights[rows] / np.minimum(chances[rows], 1)


def _spread_centres(points: Floats, weights: Floats, count: int, rng: Any) -> Floats:
    """Each new centre is the best of a few rows, drawn in proportion to their squared distance from the others."""
    squares, draws = np.einsum("ij,ij->i", points, points), 2 * (2 + int(np.log(count)))
    costs = np.ones(len(points))
    centres: list[Floats] = []
    for _ in range(count):
        odds = np.cumsum(costs * weights)
        if not odds[-1]:
            break  # every point is a centre already
        rows = np.searchsorted(odds[:-1], rng.random(draws if centres else 1) * odds[-1], side="right")
        options = (-2 * points[rows]) @ points.T + squares + squares[rows, None]
        best = points[rows[(np.minimum(options, costs, out=options) @ weights).argmin()]]
        offsets = points - best
        costs = np.minimum(np.einsum("ij,ij->i", offsets, offsets), costs if centres else np.inf)
        centres.append(best)
    return np.array(centres)


def _assign(points: Floats, centres: Floats, run: Callable[..., Any]) -> tuple[Ints, Floats]:
    """Each point's nearest centre, and how much farther the next one is."""
    labels, margins = np.empty(len(points), np.int32), np.empty(len(points))
    doubled, squares = -2 * centres.T, np.einsum("ij,ij->i", centres, centres)

    def assign(part: slice) -> None:
        scores = points[part] @ doubled
        scores += squares
        rows, own = np.arange(len(scores)), np.einsum("ij,ij->i", points[part], points[part])
        labels[part] = nearest = scores.argmin(axis=1)
        first, scores[rows, nearest] = scores[rows, nearest], np.inf
        second = scores[rows, scores.argmin(axis=1)]
        margins[part] = np.sqrt(np.maximum(second + own, 0)) - np.sqrt(np.maximum(first + own, 0))

    list(run(assign, slices(len(points), max(256, 2**17 // (len(centres) + points.shape[1])))))
    return labels, margins


def _costs(points: Floats, centres: Floats, labels: Ints, run: Callable[..., Any]) -> Floats:
    def costs(part: slice) -> Floats:
        offsets = points[part] - centres.take(labels[part], axis=0)
        return np.einsum("ij,ij->i", offsets, offsets)

    return np.concatenate(list(run(costs, slices(len(points), max(1, 2**17 // points.shape[1])))))


def _lloyd(
    points: Floats, weights: Floats, centres: Floats, iterations: int, settled: float, run: Callable[..., Any]
) -> _Fit:
    """A point is looked at again only when the centres have moved by as much as its margin."""
    count = len(centres)
    labels, margins = _assign(points, centres, run)
    sums = sums_by_label(labels, count, points, weights)
    for _ in range(iterations):
        masses = np.bincount(labels, weights, count)
        moved = sums / np.where(masses > 0, masses, 1)[:, None]
        if not masses.all():
            # An empty cluster starts again on the point that is worst served.
            worst = np.argsort(-weights * _costs(points, centres, labels, run))
            moved[masses == 0] = points[worst[: np.count_nonzero(masses == 0)]]
        shifts, centres = np.linalg.norm(moved - centres, axis=1), moved
        margins -= (shifts + shifts.max()).take(labels)
        rows = np.flatnonzero(margins <= 0)
        nearest, margins[rows] = _assign(points.take(rows, axis=0), centres, run)
        rows, nearest = rows[nearest != labels[rows]], nearest[nearest != labels[rows]]
        sums += sums_by_label(nearest, count, points[rows], weights[rows])
        sums -= sums_by_label(labels[rows], count, points[rows], weights[rows])
        labels[rows] = nearest
        if not len(rows) or shifts @ shifts <= settled:
            break
    return _Fit(centres, labels, float(weights @ _costs(points, centres, labels, run)))


def elbow(counts: list[int], inertias: list[float]) -> int | None:
    """The number of clusters at which the inertia lies farthest below its chord, both on log scales."""
    if len(counts) < 3:
        return None
    across, down = np.log(counts), np.log(np.maximum(inertias, max(inertias) * 1e-12 or 1))
    bends = np.interp(across, across[[0, -1]], down[[0, -1]]) - down
    return counts[int(bends.argmax())] if bends.max() > 0 else None
