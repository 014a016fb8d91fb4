"""What lies nearest to each point: how far the nearest core point is, in which direction, and in which cluster."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.nearest import labels_at
from dbscan_cli.engine.search import Search, in_slot_order
from dbscan_cli.threads import cached_property


@dataclass(frozen=True, eq=False)
class Surroundings:
    """Answers for the index's points from `start` on, which are a table's. A model's points may come before them.

    Only points that group and time allow count as near. Results are by point of the table, and hold infinity or -1
    where there is no such point, and for the points that are not `wanted`.
    """

    index: NeighborIndex
    labels: Ints  # [row of the index]: of the points that others can be near, else NOISE
    core: Flags  # [row of the index]
    start: int = 0

    @property
    def cloud(self) -> Cloud:
        return self.index.cloud

    def nearest_clusters(self, wanted: Flags) -> Ints:
        """Returns the cluster of the nearest clustered point."""
        return self.nearest(self.labels, wanted)[0]

    def core_distances(self, wanted: Flags) -> Floats:
        """Returns the distance to the nearest core point, in the units of eps."""
        return self._nearest(lambda _: self._core_marks, wanted, finds_labels=False)[1]

    def core_offsets(self, wanted: Flags) -> tuple[Ints, Floats]:
        """Returns the wanted points that have a nearest core point, and how each differs from it along each axis."""
        cores = self._nearest(lambda search: search.rows | self._core_marks, wanted)[0]
        points = np.flatnonzero(cores != NOISE)
        own, cores = points + self.start, cores[points]
        if self.cloud.metric is not Metric.HAVERSINE:
            return points, self.cloud.positions(own) - self.cloud.positions(cores)
        places = self.cloud.coords[own].astype(np.float64)
        north, east = (places - self.cloud.coords[cores]).T
        east = ((east + 180) % 360 - 180) * np.cos(np.radians(places[:, 0] - north / 2))
        return points, np.stack([north, east], axis=1)

    def nearest(self, labels: Ints, wanted: Flags) -> tuple[Ints, Floats]:
        """Returns the label of the nearest point that has one of `labels`, which are by row, and the distance to it."""
        return self._nearest(lambda search: in_slot_order(search, labels), wanted)

    @cached_property
    def _core_marks(self) -> Ints:
        """By slot, 0 for a core point and NOISE, which has every bit set, for the others."""
        return np.subtract(in_slot_order(self.index.search(None, 1), self.core), 1, dtype=np.int32)

    def _nearest(
        self, labels_by_slot: Callable[[Search], Ints], wanted: Flags, finds_labels: bool = True
    ) -> tuple[Ints, Floats]:
        found, distances = np.full(len(wanted), NOISE, np.int32), np.full(len(wanted), np.inf)
        if not wanted.any():
            return found, distances
        search = self.index.search(None, 1)
        labels = labels_by_slot(search)
        if labels.max() == NOISE:
            return found, distances
        queries = in_slot_order(search, np.append(np.zeros(self.start, bool), wanted))
        points = search.rows[queries] - self.start
        reduced = search.nearest_distances(np.inf, labels, queries)
        distances[points] = self.cloud.from_length(self.cloud.metric.reduced_to_length(reduced))
        if finds_labels:
            found[points] = labels_at(search, labels, queries, reduced)
        return found, distances
