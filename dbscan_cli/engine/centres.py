"""Euclidean distances from many points to a few centres, for K-Means.

A matrix product gives |p|² + |c|² - 2p·c, which suffers catastrophic cancellation where p and c are close together and
far from the origin. Those pairs are recomputed from their coordinate differences.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.threads import for_each, in_parallel, slices

_CANCELLED = 2.0**-19  # a squared distance below this fraction of |p|² has lost 20 of its 53 bits
_MANY_AXES = 12  # from here up, transposing the points costs more than it saves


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
    centred = np.subtract(points, _sample_median(points), order="F")
    norms = _squared_norms(centred)

    def from_rows(rows: Ints) -> Floats:
        squares = (-2 * centred[rows]) @ centred.T
        squares += norms
        squares += norms[rows, None]
        _recompute_small(squares, _CANCELLED * norms[rows], points[rows], points)
        return squares

    return from_rows


def _first_true(flags: Flags) -> Ints:
    """Returns `flags.argmax(axis=0)` several times faster. Every column must have a true flag."""
    countdown = np.arange(len(flags), 0, -1, dtype=np.min_scalar_type(len(flags)))
    return len(flags) - (flags * countdown[:, None]).max(axis=0)


def assign(points: Floats, centres: Floats, rows: Ints | None = None) -> Assignment:
    """Finds the nearest centre of each point, or of the points in `rows`."""
    size = len(points if rows is None else rows)
    labels, margins = np.empty(size, np.int32), np.empty(size)
    origin = _sample_median(centres)
    doubled, centre_norms = -2 * (centres - origin), _squared_norms(centres - origin)

    def assign_part(part: slice) -> None:
        block = points[part] if rows is None else points.take(rows[part], axis=0)
        # There is one column per point, because numpy is slow along short rows.
        centred = np.subtract(block.T, origin[:, None], order="C" if len(origin) < _MANY_AXES else "K")
        norms = _squared_norms(centred.T)
        scores = doubled @ centred  # squared distances, minus the point's own squared norm
        scores += centre_norms[:, None]
        first = scores.min(axis=0)
        cancelled = np.flatnonzero(first + norms < _CANCELLED * norms)
        if len(cancelled):
            squares = scores.T[cancelled] + norms[cancelled, None]
            _recompute_small(squares, _CANCELLED * norms[cancelled], block[cancelled], centres)
            scores.T[cancelled], norms[cancelled], first[cancelled] = squares, 0, squares.min(axis=1)
        labels[part] = _first_true(scores == first)
        scores[labels[part], np.arange(len(first))] = np.inf
        margins[part] = np.sqrt(scores.min(axis=0) + norms) - np.sqrt(first + norms)

    for_each(assign_part, slices(size, max(256, 2**17 // (len(centres) + points.shape[1]))))
    return Assignment(labels, margins)


def squared_distances_to_own(points: Floats, centres: Floats, labels: Ints) -> Floats:
    """Returns each point's squared distance to its assigned centre."""

    def measure(part: slice) -> Floats:
        return _squared_norms(points[part] - centres.take(labels[part], axis=0))

    return np.concatenate(list(in_parallel(measure, slices(len(points), max(1, 2**17 // points.shape[1])))))
