"""Defines the metrics, and the three forms that a distance takes.

- A "distance" is in the metric's own units, as eps is.
- A "length" is measured in the searched space, where cosine and haversine become chords between unit vectors,
  and Hamming becomes the number of bits that differ.
- A "reduced distance", as in scikit-learn, is a length without the square root: cheaper, and with the same order.
"""

from enum import StrEnum
from typing import Any

import numpy as np

from dbscan_cli.engine.arrays import Floats

EARTH_RADIUS = 6_371_008.8
# Within these limits a sum of squares neither overflows nor underflows.
LARGEST_COORDINATE = 1e150
SMALLEST_EPS = 1e-150

# The norms, which say how the differences along the axes combine.
L2, L1, L_INF = 0, 1, 2


class Metric(StrEnum):
    EUCLIDEAN = "euclidean"
    MANHATTAN = "manhattan"
    CHEBYSHEV = "chebyshev"
    COSINE = "cosine"
    HAVERSINE = "haversine"
    JACCARD = "jaccard"
    HAMMING = "hamming"
    PRECOMPUTED = "precomputed"
    SIMILARITY = "similarity"  # precomputed, as 1 - distance

    @property
    def is_binary(self) -> bool:
        """Whether it compares rows of 0 and 1."""
        return self in (Metric.JACCARD, Metric.HAMMING)

    @property
    def is_given(self) -> bool:
        """Whether the user gives the distances, so that there are no coordinates."""
        return self in (Metric.PRECOMPUTED, Metric.SIMILARITY)

    @property
    def takes_numbers(self) -> bool:
        """Whether it compares coordinates of any value, which can be scaled, filled and rounded."""
        return not (self.is_binary or self.is_given)

    @property
    def has_norm(self) -> bool:
        """Whether a length is the norm of the differences along the axes. If not, only `pairwise/` can search."""
        return not (self.is_given or self is Metric.JACCARD)

    @property
    def norm(self) -> int:
        if self is Metric.CHEBYSHEV:
            return L_INF
        return L2 if self is Metric.EUCLIDEAN or self.is_angular else L1

    @property
    def is_angular(self) -> bool:
        return self in (Metric.COSINE, Metric.HAVERSINE)

    def to_length(self, distance: Any, sphere_radius: float = EARTH_RADIUS) -> Any:
        """Converts a distance in the metric's own units to a length in the searched space."""
        if self is Metric.COSINE:
            return np.sqrt(2 * np.minimum(distance, 8.0))
        if self is Metric.HAVERSINE:
            half_angle = np.minimum(distance / (2 * sphere_radius), 4.0)
            return np.where(half_angle < np.pi / 2, 2 * np.sin(half_angle), 4.0)
        return distance

    def from_length(self, length: Any, sphere_radius: float = EARTH_RADIUS) -> Any:
        """Converts a length in the searched space to the metric's own units."""
        if self is Metric.COSINE:
            return length * length / 2
        if self is Metric.HAVERSINE:
            arc = 2 * sphere_radius * np.arcsin(np.minimum(length / 2, 1.0))
            return np.where(np.isinf(length), np.inf, arc)
        return length

    def reduced_between(self, first: Floats, second: Floats) -> Floats:
        """Returns the reduced distance of each pair of positions. For Jaccard, a centre's fractions are allowed."""
        reduced = reduced_distances(first - second, self.norm)
        if self is Metric.JACCARD:
            np.divide(reduced, np.maximum(first, second).sum(axis=1), out=reduced, where=reduced > 0)
        return reduced

    def reduced_to_length(self, reduced: Any) -> Any:
        return np.sqrt(reduced) if self.norm == L2 else reduced

    def length_to_reduced(self, length: Any) -> Any:
        return length * length if self.norm == L2 else length


def tie_slack(length: Any, dims: int, magnitude: float) -> Any:
    """Returns the rounding tolerance: a bound on a length's float64 error, capped at a millionth of the length."""
    return np.minimum(2 * dims * 2.0**-52 * (magnitude + length), 1e-6 * length)


def reduced_distances(differences: Floats, norm: int) -> Floats:
    """Returns one reduced distance per row. The axes are added in order, as in the kernels, so both agree exactly."""
    terms = np.square(differences) if norm == L2 else np.abs(differences)
    if norm == L_INF:
        return terms.max(axis=1)
    if len(terms) < 8 * terms.shape[1]:
        return np.cumsum(terms, axis=1)[:, -1]
    reduced = terms[:, 0].copy()
    for column in terms.T[1:]:
        reduced += column
    return reduced


def to_unit_vectors(degrees: Floats) -> Floats:
    """Converts rows of latitude and longitude to points on the unit sphere."""
    latitude, longitude = np.radians(degrees.T, dtype=np.float64)
    ring = np.cos(latitude)
    return np.stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]).T


def to_degrees(vectors: Floats) -> Floats:
    """Converts vectors to rows of latitude and longitude."""
    x, y, z = vectors.T
    return np.degrees(np.stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)], axis=1))


def vector_lengths(vectors: Floats) -> Floats:
    """Returns each row's Euclidean norm, even where its square would underflow."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    tiny = lengths < SMALLEST_EPS
    lengths[tiny] = np.hypot.reduce(vectors[tiny], axis=1, initial=0.0)
    return lengths
