"""Euclidean distances from many points to a few centres, for K-Means.

A matrix product gives |p|² + |c|² - 2p·c, which suffers catastrophic cancellation where p and c are close together and
far from the origin. Those pairs are recomputed from their coordinate differences.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.threads import for_each, in_parallel, slices

_CANCELLED = 2.0**-19  # a squared distance below this fraction of |p|² has lost 20 of its 53 bits


class Assignment(NamedTuple):
    labels: Ints  # the index of the nearest centre
    margins: Floats  # the distance to the second nearest centre, minus that to the nearest


def _squared_norms(vectors: Floats) -> Floats:
    return np.einsum("ij,ij->i", vectors, vectors)


def _sample_median(points: Floats) -> Floats:
    """Returns the median of a sample, to use as the origin. Unlike the mean, it is robust to outliers."""
    sample = points[:: 1 + len(points) // 1000]
    return np.sort(sample, axis=0)[len(sample) // 2]


def _recompute_small(squares: Floats, limits: Floats, left: Floats, right: Floats) -> None:
    """Recomputes, in place, the squared distances that are below their row's limit."""
    rows, columns = np.divmod(np.flatnonzero(squares < limits[:, None]), squares.shape[1])
    for part in slices(len(rows), max(1, 2**17 // left.shape[1])):
        squares[rows[part], columns[part]] = _squared_norms(left[rows[part]] - right[columns[part]])


def squared_distances(points: Floats) -> Callable[[Ints], Floats]:
    """Returns a function that gives the squared distances from some of the rows to all of them."""
    centred = points - _sample_median(points)
    norms = _squared_norms(centred)

    def from_rows(rows: Ints) -> Floats:
        squares = (-2 * centred[rows]) @ centred.T + norms + norms[rows, None]
        _recompute_small(squares, _CANCELLED * norms[rows], points[rows], points)
        return squares

    return from_rows


def assign(points: Floats, centres: Floats) -> Assignment:
    """Finds each point's nearest centre."""
    labels, margins = np.empty(len(points), np.int32), np.empty(len(points))
    origin = _sample_median(centres)
    doubled, centre_norms = -2 * (centres - origin).T, _squared_norms(centres - origin)

    def assign_part(part: slice) -> None:
        centred = points[part] - origin
        rows, norms = np.arange(len(centred)), _squared_norms(centred)
        scores = centred @ doubled  # squared distances, minus the point's own squared norm
        scores += centre_norms
        nearest = scores.argmin(axis=1)
        cancelled = np.flatnonzero(scores[rows, nearest] + norms < _CANCELLED * norms)
        if len(cancelled):
            squares = scores[cancelled] + norms[cancelled, None]
            _recompute_small(squares, _CANCELLED * norms[cancelled], points[part][cancelled], centres)
            scores[cancelled], norms[cancelled], nearest[cancelled] = squares, 0, squares.argmin(axis=1)
        first = scores[rows, nearest] + norms
        scores[rows, nearest] = np.inf
        second = scores[rows, scores.argmin(axis=1)] + norms
        labels[part], margins[part] = nearest, np.sqrt(second) - np.sqrt(first)

    for_each(assign_part, slices(len(points), max(256, 2**17 // (len(centres) + points.shape[1]))))
    return Assignment(labels, margins)


def squared_distances_to_own(points: Floats, centres: Floats, labels: Ints) -> Floats:
    """Returns each point's squared distance to its assigned centre."""

    def measure(part: slice) -> Floats:
        return _squared_norms(points[part] - centres.take(labels[part], axis=0))

    return np.concatenate(list(in_parallel(measure, slices(len(points), max(1, 2**17 // points.shape[1])))))
