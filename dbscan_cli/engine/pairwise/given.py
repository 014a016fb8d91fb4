"""The user's own distances, as a list of pairs or as a square matrix."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.graph.components import Edges
from dbscan_cli.engine.metrics import LARGEST_COORDINATE, Metric, tie_slack
from dbscan_cli.threads import for_each, slices

_ROUNDING = 1e-5  # the error that a computed distance may have, as a share of a typical one
_FLOAT32_ERROR = 2.0**-24


@dataclass(frozen=True, eq=False, kw_only=True)
class GivenDistances(Cloud):
    """A cloud of items that have distances but no coordinates: `coords` has no columns."""

    distances: Edges | Floats = field(repr=False)  # pairs, or a symmetric matrix. Infinity is no pair
    is_float32: bool = False  # as the values were stored, which widens the tolerance for ties
    order_of_ids: Callable[[Ints], Ints] = np.argsort  # sorts rows, to settle ties

    def __post_init__(self, known_extent: float | None) -> None:
        object.__setattr__(self, "_largest", 1.0)
        self._check_row_values()

    @property
    def dims(self) -> int:
        """As many as points could need to have these distances."""
        return max(len(self), 1)

    def slack(self, length: Any) -> Any:
        slack = tie_slack(length, 2, self.magnitude)
        if not self.is_float32:
            return slack
        return slack + _FLOAT32_ERROR * (length + 1 if self.metric is Metric.SIMILARITY else length)

    def in_coordinate_order(self, rows: Ints) -> Ints:
        return self.order_of_ids(rows)

    def take(self, rows: Ints, coords: Floats | None = None) -> Cloud:
        """Returns a cloud of these distinct rows."""
        distances: Edges | Floats
        if isinstance(self.distances, Edges):
            numbers = np.full(len(self), -1, np.int32)
            numbers[rows] = np.arange(len(rows))
            edges = Edges(numbers[self.distances.first], numbers[self.distances.second], self.distances.lengths)
            distances = edges.select((edges.first >= 0) & (edges.second >= 0))
        else:
            distances = self.distances[np.ix_(rows, rows)]
        part: Any = super().take(rows)
        return replace(part, distances=distances, order_of_ids=lambda some: self.order_of_ids(rows[some]))


def rounding_error(values: Floats, metric: Metric) -> float:
    """Returns how far from the truth rounding may have put a value, such as a 0 on the diagonal."""
    if metric is Metric.SIMILARITY:
        return _ROUNDING
    sample = values.flat[:: 1 + values.size // 10_007]
    sample = np.sort(sample[(sample > 0) & (sample < np.inf)])
    return _ROUNDING * float(sample[len(sample) // 2]) if len(sample) else 0.0


def to_distances(values: Floats, metric: Metric) -> tuple[Floats, Flags]:
    """Returns the values as a new array of distances, and which are negative or NaN. Those become infinite."""
    distances = np.subtract(1, values, dtype=float) if metric is Metric.SIMILARITY else values.astype(float, order="C")
    is_invalid = ~(distances >= -rounding_error(values, metric))
    distances[is_invalid | (distances > LARGEST_COORDINATE)] = np.inf
    return np.maximum(distances, 0, out=distances), is_invalid


def first_asymmetry(matrix: Floats, error: float) -> tuple[int, int] | None:
    """Returns the first row and column whose value differs from its mirror image by more than rounding."""
    for part in slices(len(matrix), 64):
        own, mirrored = matrix[part, part.start :], matrix[part.start :, part].T
        differs = ~(np.isclose(own, mirrored, _ROUNDING, error) | np.isnan(own) | np.isnan(mirrored))
        if differs.any():
            row, column = np.argwhere(differs)[0] + part.start
            return int(row), int(column)
    return None


def matrix_fault(values: Floats, metric: Metric) -> tuple[int, int, str] | None:
    """Returns the row, column and description of the first entry that breaks the diagonal or the symmetry."""
    error, wanted = rounding_error(values, metric), int(metric is Metric.SIMILARITY)
    diagonal = values.diagonal()
    if (is_wrong := ~(np.abs(diagonal - wanted) <= error)).any():
        row, hint = int(is_wrong.argmax()), ""
        if np.allclose(diagonal, 1 - wanted, atol=_ROUNDING):
            hint = f" For such a matrix, the metric is {Metric.PRECOMPUTED if wanted else Metric.SIMILARITY}."
        return row, row, f"the diagonal must be {wanted}, not {diagonal[row]:.10g}.{hint}"
    if (found := first_asymmetry(values, error)) is None:
        return None
    own, mirrored = values[found], values[found[::-1]]
    return *found, f"the matrix must be symmetric, but has {own:.10g} here and {mirrored:.10g} across the diagonal."


def symmetrise(distances: Floats) -> None:
    """Removes the rounding errors of a matrix, in place: the smaller of two mirrored entries wins, as among pairs."""

    def mirror(part: slice) -> None:
        rest = slice(part.start, None)
        distances[part, rest] = np.minimum(distances[part, rest], distances[rest, part].T)
        distances[rest, part] = distances[part, rest].T

    for_each(mirror, slices(len(distances), 64))
    np.fill_diagonal(distances, 0)
