"""Step 7, for tables: settles the boundaries between touching clusters by treating each as a Gaussian."""

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.clustering import NOISE, members_of
from dbscan_cli.engine.manifold.chance import adjacent_pairs
from dbscan_cli.engine.manifold.reduce import shrunk

_LARGEST_SHARE = 0.75  # of the points, in a cluster that is made of two
_ROUNDS = 3
_PRIOR_POINTS = 3  # for each axis: the weight of the common covariance in each cluster's own


def without_halves(vectors: Floats, neighbours: Ints, labels: Ints) -> Ints:
    """Joins adjacent clusters, the least separate first, as long as one Gaussian describes a pair better than two."""
    members, pairs, labels = members_of(labels), adjacent_pairs(neighbours, labels), labels.copy()

    def separation(pair: Ints) -> float:
        first, second = members[pair[0]], members[pair[1]]
        # Otherwise a skewed table would be swallowed piece by piece.
        is_allowed = pair[0] != pair[1] and len(first) + len(second) <= _LARGEST_SHARE * len(labels)
        return _separation(vectors[first], vectors[second]) if is_allowed else np.inf

    separations = np.array([separation(pair) for pair in pairs])
    while separations.min(initial=1) < 1:
        kept, gone = pairs[separations.argmin()]
        members[kept], labels[members[gone]] = np.append(members[kept], members[gone]), kept
        pairs[pairs == gone] = kept
        changed = (pairs == kept).any(axis=1)
        separations[changed] = [separation(pair) for pair in pairs[changed]]
    return labels


def redrawn(vectors: Floats, neighbours: Ints, labels: Ints) -> Ints:
    """Moves each point to the likeliest of its neighbours' clusters. Unlike a vote, it allows for their spreads."""
    dims = vectors.shape[1]
    for _ in range(_ROUNDS):
        groups = {label: vectors[points] for label, points in enumerate(members_of(labels)) if len(points)}
        scatters = {label: _scatter(points) for label, points in groups.items()}
        common = shrunk(np.sum(list(scatters.values()), axis=0) / len(labels), 0.05)
        choices = labels[neighbours]
        edge = np.flatnonzero((choices != labels[:, None]).any(axis=1) & (labels != NOISE))
        choices, best = np.column_stack([labels[edge], choices[edge]]), np.full(len(labels), -np.inf)
        labels = labels.copy()
        for label, points in groups.items():
            covariance = (scatters[label] + _PRIOR_POINTS * dims * common) / (len(points) + _PRIOR_POINTS * dims)
            nearby = edge[(choices == label).any(axis=1)]
            offsets = vectors[nearby] - points.mean(axis=0)
            squared = (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=1)
            likelihoods = np.log(len(points)) - (np.linalg.slogdet(covariance).logabsdet + squared) / 2
            labels[nearby[likelihoods > best[nearby]]] = label
            best[nearby] = np.maximum(best[nearby], likelihoods)
    return labels


def _separation(first: Floats, second: Floats) -> float:
    """Returns what telling two clusters apart adds to a Gaussian log-likelihood, over the entropy that it costs.

    It is measured along Fisher's discriminant, less Akaike's penalty for the second mean. Under 1 the classification
    likelihood (Celeux and Govaert 1992) prefers one cluster. The halves of one Gaussian score 0.73.
    """
    sizes, step = np.array([len(first), len(second)]), first.mean(axis=0) - second.mean(axis=0)
    size, dims = sizes.sum(), len(step)
    covariance, shares = (_scatter(first) + _scatter(second)) / size, sizes / size
    direction = np.linalg.solve(shrunk(covariance, max(0.1, dims / (dims + size))), step)
    ratio = shares.prod() * (direction @ step) ** 2 / (direction @ covariance @ direction + 1e-18)
    return float((np.log1p(ratio) / 2 - dims / size) / -(shares @ np.log(shares)))


def _scatter(points: Floats) -> Floats:
    offsets = points - points.mean(axis=0, dtype=np.float64)
    return offsets.T @ offsets
