"""Step 8: joins the clusters that are accidents of the layout, which finds some even in one Gaussian."""

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, members_of
from dbscan_cli.engine.graph.components import merged
from dbscan_cli.engine.manifold.gaps import Neighbourhoods
from dbscan_cli.engine.manifold.neighbours import exact_nearest
from dbscan_cli.engine.manifold.prediction import VOTERS
from dbscan_cli.engine.manifold.reduce import winsorised
from dbscan_cli.engine.metrics import L2, Metric
from dbscan_cli.threads import serial_blas

_TESTED_ROWS = 1000
_VALLEY_DEPTH = 0.7  # the most that a valley's density may be, relative to the lower peak
_VALLEY_ERRORS, _SPACING_ERRORS = 2.5, 2.5  # standard errors that make a difference significant
_ADJACENT_SHARE = 0.03  # of a cluster's neighbours
_LEAST_GAIN = 0.03  # in the logarithm of the squared spacing


def without_accidents(cloud: Cloud, near: Neighbourhoods, neighbours: Ints, labels: Ints) -> Ints:
    """Joins each set of clusters that no valley of density divides, unless it is more clustered than random rows."""
    members, vectors, pairs = members_of(labels), winsorised(near.vectors), adjacent_pairs(neighbours, labels)
    is_open = [not _has_valley(vectors[members[first]], vectors[members[second]]) for first, second in pairs]
    pieces = merged(np.arange(len(members)), *pairs[is_open].T)
    numbers = np.append(np.arange(len(members)), NOISE)
    for piece in np.flatnonzero(np.bincount(pieces) > 1):
        is_inside = np.append(pieces == piece, False)
        if not beats_chance(cloud, near.rows[is_inside[labels]]):
            numbers[is_inside] = piece
    return numbers[labels]


def adjacent_pairs(neighbours: Ints, labels: Ints) -> Ints:
    """Returns the pairs of clusters of which one holds a fair share of the other's neighbours."""
    own, size = labels[:, None].astype(np.int64), len(labels)
    is_across = (own != labels[neighbours]) & (np.minimum(own, labels[neighbours]) != NOISE)
    codes, counts = np.unique((own * size + labels[neighbours])[is_across], return_counts=True)
    pairs = np.column_stack(np.divmod(codes, size))
    is_adjacent = counts >= _ADJACENT_SHARE * neighbours.shape[1] * np.bincount(labels + 1)[pairs[:, 0] + 1]
    return np.unique(np.sort(pairs[is_adjacent], axis=1), axis=0)


def _has_valley(first: Floats, second: Floats) -> bool:
    """Returns whether the density dips along the line from one cluster's mean to the other's."""
    if min(len(first), len(second)) < 2:
        return True
    means = first.mean(axis=0), second.mean(axis=0)
    places = []
    for points, own, other, sign in ((first, *means, -1), (second, *means[::-1], 1)):
        # Each point is left out of its own mean, or in many dimensions any two sets would look separate.
        rest = own + (own - points) / (len(points) - 1)
        places.append(sign * np.einsum("ij,ij->i", points - (rest + other) / 2, rest - other))
    start, end = np.median(places[0]), np.median(places[1])
    if end <= start:
        return False
    along, steps = np.sort((np.concatenate(places) - start) / (end - start)), np.linspace(-0.25, 1.25, 19)
    counts = np.searchsorted(along, steps + 1 / 6) - np.searchsorted(along, steps - 1 / 6)
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    is_significant = peaks - counts > _VALLEY_ERRORS * np.sqrt(peaks + counts)
    return bool((is_significant & (counts < _VALLEY_DEPTH * peaks)).any())


def beats_chance(cloud: Cloud, rows: Ints) -> bool:
    """Returns whether neighbours are closer than with each column shuffled, and than in a similar Gaussian."""
    # The sample grows with the rows, so that it has several points of each cluster even if there are hundreds.
    points, rng = cloud.positions(rows[: max(_TESTED_ROWS, len(rows) // 8)]), np.random.default_rng(0)
    centre = points.mean(axis=0)
    scale = np.abs(points - centre).max() or 1

    def log_spacings(points: Floats) -> Floats:
        if cloud.metric is Metric.COSINE:
            points = points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
        vectors = ((points - centre) / scale).astype(np.float32, order="C")
        reduced = exact_nearest(vectors, vectors[:_TESTED_ROWS], min(VOTERS + 1, len(vectors)), L2).reduced[:, 1:]
        return np.log(np.maximum(reduced.mean(axis=1), 1e-12))

    def is_closer_than(random: Floats) -> bool:
        expected = log_spacings(random)
        error = np.sqrt(expected.var() / len(found))
        return bool(expected.mean() - found.mean() > max(_SPACING_ERRORS * error, _LEAST_GAIN))

    found = log_spacings(points)
    return is_closer_than(rng.permuted(points, axis=0)) and is_closer_than(_gaussian_like(points, rng))


def _gaussian_like(points: Floats, rng: np.random.Generator) -> Floats:
    """Returns as many Gaussian points, with exactly the same mean and covariance."""
    centre = points.mean(axis=0)
    with serial_blas():
        shape = np.linalg.qr(points - centre, mode="r")
        return centre + np.linalg.qr(rng.normal(size=(len(points), len(shape)))).Q @ shape
