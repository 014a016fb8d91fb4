"""Measures where each cluster is and how far it spreads."""

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering, first_rows, sums_by_label
from dbscan_cli.engine.metrics import Metric, to_degrees, vector_lengths
from dbscan_cli.threads import cached_property, in_parallel


class Shapes:
    """The centres, radii and ranges of a clustering. Distances are in the cloud's metric."""

    def __init__(self, cloud: Cloud, clustering: Clustering) -> None:
        self.cloud, self.clustering = cloud, clustering
        self._members = np.flatnonzero(clustering.labels != NOISE)
        self._labels = clustering.labels[self._members]
        self._of_members = Clustering(self._labels, clustering.count)

    @cached_property
    def means(self) -> Floats:
        """The weighted mean of each cluster in the searched space."""
        if "centre" in self.clustering.per_cluster:
            return self.clustering.per_cluster["centre"]
        cloud, labels, count = self.cloud, self._labels, self.clustering.count
        weights = np.ones(len(labels)) if cloud.weights is None else cloud.weights[self._members]
        weights = np.where(np.bincount(labels, weights, count)[labels] > 0, weights, 1.0)
        # Summing offsets from one of the cluster's rows avoids losing precision far from the origin.
        origins = cloud.positions(first_rows(self.clustering.labels, count))
        sums = np.zeros(origins.shape)
        for part in cloud.chunks(len(labels)):
            offsets = cloud.positions(self._members[part]) - origins.take(labels[part], axis=0)
            sums_by_label(labels[part], count, offsets, weights[part], into=sums)
        sums /= np.bincount(labels, weights, count)[:, None]
        return np.add(sums, origins, out=sums)

    @cached_property
    def centres(self) -> Floats:
        """The weighted means in the searched space, moved back onto the sphere for cosine and haversine."""
        if not self.cloud.metric.is_angular:
            return self.means
        lengths = vector_lengths(self.means)
        return self.means / np.where(lengths > 0, lengths, 1)[:, None]

    def centre_coords(self) -> Floats:
        """Returns the centres in the cloud's own coordinates."""
        if self.cloud.metric is Metric.HAVERSINE:
            return to_degrees(self.centres)
        return self.centres

    def _lengths_to(self, rows: Ints, centres: Ints) -> Floats:
        cloud, targets = self.cloud, self.centres

        def measure(part: slice) -> Floats:
            return cloud.metric.reduced_between(cloud.positions(rows[part]), targets.take(centres[part], axis=0))

        return cloud.metric.reduced_to_length(np.concatenate([[], *in_parallel(measure, cloud.chunks(len(rows)))]))

    @cached_property
    def _lengths(self) -> Floats:
        return self._lengths_to(self._members, self._labels)

    def distances(self) -> Floats:
        """Returns the distance from each row to its own cluster's centre; NaN for noise."""
        result = np.full(len(self.cloud), np.nan)
        result[self._members] = self.cloud.from_length(self._lengths)
        return result

    def distances_to(self, cluster: int) -> Floats:
        """Returns the distance from each row to one cluster's centre."""
        rows = np.arange(len(self.cloud))
        return self.cloud.from_length(self._lengths_to(rows, np.full(len(rows), cluster)))

    def radii(self) -> Floats:
        """Returns the distance from each cluster's centre to its farthest row."""
        return self.cloud.from_length(self._of_members.extremes(self._lengths, np.maximum))

    @cached_property
    def representatives(self) -> Ints:
        """The row nearest each centre. Among rows tied within rounding error, the first wins."""
        if not len(self._members):
            return np.zeros(self.clustering.count, np.intp)
        nearest = self._of_members.extremes(self._lengths, np.minimum)
        tied = self._lengths <= (nearest + self._rounding_errors(nearest))[self._labels]
        return self._members[self._first(tied)]

    def _rounding_errors(self, lengths: Floats) -> Floats:
        """Returns a bound on the rounding error of a length from each centre, based on that cluster's coordinates."""
        cloud = self.cloud
        if cloud.metric.is_angular:
            magnitudes = np.ones(len(lengths))
        else:
            magnitudes = np.abs(self.centres).max(axis=1) + self._of_members.extremes(self._lengths, np.maximum)
        errors = 4 * cloud.dims * 2.0**-52 * (magnitudes + lengths)
        if cloud.known_magnitude is None:
            return errors
        # Scaled points were rounded before centring, and only the whole table's original magnitude is known.
        return np.maximum(errors, 2 * cloud.slack(lengths))

    def _first(self, chosen: Flags) -> Ints:
        """Returns the index of each cluster's first chosen member. It is arbitrary for an empty cluster."""
        return first_rows(self._labels, self.clustering.count, chosen) % len(chosen)

    def ranges(self, values: Floats) -> tuple[Floats, Floats]:
        """Returns the minimum and maximum of a per-row value in each cluster."""
        return self.clustering.extremes(values, np.minimum), self.clustering.extremes(values, np.maximum)

    def longitude_ranges(self) -> tuple[Floats, Floats]:
        """Returns each cluster's west and east edges. Across the antimeridian, west is the greater."""
        longitudes = self.cloud.coords[self._members, 1]
        if not len(longitudes):
            return self.ranges(self.cloud.coords[:, 1])
        turned = (longitudes - self.centre_coords()[self._labels, 1] + 180) % 360
        west, east = (
            turned == self._of_members.extremes(turned, pick)[self._labels] for pick in (np.minimum, np.maximum)
        )
        return longitudes[self._first(west)], longitudes[self._first(east)]
