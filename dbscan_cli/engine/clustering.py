"""The labels that every method returns, and operations on them."""

from dataclasses import dataclass, field, replace

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints, Numbers
from dbscan_cli.engine.cloud import WEIGHT_TOLERANCE
from dbscan_cli.threads import cached_property, in_parallel, slices

NOISE = -1


@dataclass(frozen=True, eq=False)
class Clustering:
    """A cluster label for each row."""

    labels: Ints  # [row]: from 0 to count - 1, or NOISE
    count: int
    core: Flags | None = None  # [row]: whether it is a core point; None for methods without core points
    per_cluster: dict[str, Floats] = field(default_factory=dict)  # extra values by name, such as K-Means centres

    @cached_property
    def sizes(self) -> Ints:
        def tally(part: slice) -> Ints:
            return np.bincount(self.labels[part] + 1, minlength=self.count + 1)[1:]

        parts = slices(len(self.labels), max(2**17, 8 * self.count))
        return sum(in_parallel(tally, parts), np.zeros(self.count, np.int64))

    def weighed(self, weights: Floats) -> Numbers:
        """Returns each cluster's total weight."""
        return np.bincount(self.labels + 1, weights, self.count + 1)[1:]

    def extremes(self, values: Numbers, pick: np.ufunc) -> Numbers:
        """Returns each cluster's `np.minimum` or `np.maximum` of a value per row, and 0 if it has no rows."""
        extremes = np.zeros(self.count + 1, values.dtype)  # the extra last entry collects the noise, whose label is -1
        extremes[self.labels] = values
        with np.errstate(invalid="ignore"):
            pick.at(extremes, self.labels, values)
        return extremes[:NOISE]

    @cached_property
    def rows_by_cluster(self) -> Ints:
        """Returns the indices of the clustered rows, sorted by cluster."""
        # numpy sorts 16-bit numbers in linear time.
        keys = self.labels.astype(np.int16) if self.count < 2**15 else self.labels
        return np.argsort(keys, kind="stable")[self.noise :]

    def sorted_by_cluster(self, values: Numbers) -> Numbers:
        """Returns the clustered rows' values, sorted by cluster and then by value."""
        ordered = values[self.rows_by_cluster]
        for size, stop in zip(self.sizes.tolist(), np.cumsum(self.sizes).tolist(), strict=True):
            ordered[stop - size : stop].sort()
        return ordered

    @property
    def noise(self) -> int:
        return len(self.labels) - int(self.sizes.sum())

    def clusters_from(self, size: int, weights: Floats | None = None) -> Ints:
        """Returns the clusters that have at least that many rows, or that much weight."""
        if size <= 1:
            return np.arange(self.count)
        return np.flatnonzero(large_enough(self.sizes if weights is None else self.weighed(weights), size))

    def only(self, kept: Ints) -> "Clustering":
        """Keeps only the given clusters, renumbered in that order. The rows of the others become noise."""
        if np.array_equal(kept, np.arange(self.count)):
            return self
        numbers = np.full(self.count + 1, NOISE, np.int32)
        numbers[kept] = np.arange(len(kept))
        labels = numbers.take(self.labels)
        return replace(
            self,
            labels=labels,
            count=len(kept),
            core=None if self.core is None else self.core & (labels != NOISE),
            per_cluster={name: values[kept] for name, values in self.per_cluster.items()},
        )


def members_of(labels: Ints) -> list[Ints]:
    """Returns the rows of each cluster."""
    clustering = Clustering(labels, int(labels.max()) + 1)
    return np.split(clustering.rows_by_cluster, clustering.sizes.cumsum())[:-1]


def large_enough(sizes: Numbers, size: int) -> Flags:
    """Returns which sizes or total weights reach `size`, allowing for rounding."""
    return (sizes >= size * (1 - WEIGHT_TOLERANCE)) | (size <= 1)


def numbers_for(kept: Flags) -> Ints:
    """Returns a lookup table from old labels to new. Its extra last entry maps NOISE to NOISE."""
    return np.append(np.where(kept, np.cumsum(kept) - 1, NOISE), NOISE).astype(np.int32)


def sums_by_label(
    labels: Ints, count: int, points: Floats, weights: Floats | None = None, into: Floats | None = None
) -> Floats:
    """Returns each cluster's weighted sum of points, as [cluster, axis]. `labels` must have no noise."""
    dims = points.shape[1]
    sums = np.zeros((count, dims)) if into is None else into
    for part in slices(len(labels), max(1, 2**15 // dims)):
        values = points[part] if weights is None else points[part] * weights[part, None]
        # numpy's fast path for `at` takes one dimension only.
        np.add.at(sums.ravel(), (labels[part, None] * np.int64(dims) + np.arange(dims)).ravel(), values.ravel())
    return sums


def first_rows(labels: Ints, count: int, among: Flags | None = None) -> Ints:
    """Returns the first row of each cluster."""
    rows = np.flatnonzero(labels != NOISE if among is None else among)
    firsts = np.full(count, len(labels))
    np.minimum.at(firsts, labels[rows], rows)
    return firsts


def numbered_by_first_row(clustering: Clustering) -> Clustering:
    """Renumbers the clusters in order of their first core row, or first row if the method has no core points."""
    return clustering.only(np.argsort(first_rows(clustering.labels, clustering.count, clustering.core)))
