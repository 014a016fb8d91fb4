"""The estimators' precomputed distances: from a square array, a SciPy sparse matrix or a function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.graph.components import Edges
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.pairwise.given import GivenDistances, matrix_fault, symmetrise, to_distances


def measured(points: Floats, metric: Callable[[Floats, Floats], float]) -> Floats:
    """Returns the matrix of the function's distances. It is called once for each pair."""
    rows, matrix = list(points), np.zeros((len(points), len(points)))
    for number, row in enumerate(rows):
        matrix[number, number + 1 :] = matrix[number + 1 :, number] = [metric(row, b) for b in rows[number + 1 :]]
    return matrix


def _check_square(matrix: Any) -> None:
    if matrix.shape != (matrix.shape[0],) * 2:
        raise ValueError(f"A matrix of distances must be square, not of the shape {matrix.shape}.")


def stored_entries(sparse: Any) -> Edges:
    """Returns the entries of a sparse matrix, with its explicit zeros. Repeated ones add up, as in SciPy."""
    _check_square(sparse)
    rows = sparse.tocsr(copy=True)
    rows.sum_duplicates()
    entries = rows.tocoo(copy=False)
    return Edges(entries.row.astype(np.int32, copy=False), entries.col.astype(np.int32, copy=False), entries.data)


def stores_diagonal(sparse: Any) -> bool:
    entries = sparse.tocoo(copy=False)
    return bool((entries.row == entries.col).any())


def given_distances(matrix: Any, metric: Metric) -> GivenDistances:
    """Checks a dense or sparse matrix, and returns a cloud of a copy of it."""
    _check_square(matrix)
    entries = stored_entries(matrix) if hasattr(matrix, "tocsr") else None
    values = matrix if entries is None else entries.lengths
    lengths, is_invalid = to_distances(values, metric)
    if is_invalid.any():
        place = int(is_invalid.argmax())
        row, column = divmod(place, len(matrix)) if entries is None else (entries.first[place], entries.second[place])
        raise ValueError(f"X[{row}, {column}] is {values.flat[place]:g}, but a distance cannot be negative or NaN.")
    if entries is None:
        if fault := matrix_fault(matrix, metric):
            raise ValueError("X[{}, {}]: {}".format(*fault))
        symmetrise(lengths)
    distances = lengths if entries is None else entries._replace(lengths=lengths)
    no_coords = np.empty((matrix.shape[0], 0))
    return GivenDistances(no_coords, metric, distances=distances, is_float32=values.dtype == np.float32)
