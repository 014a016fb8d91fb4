"""Finds each point's nearest core point and nearest cluster, for outlier scores, reasons and --assign-noise."""

from dataclasses import dataclass

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.nearest import labels_at
from dbscan_cli.engine.search import in_slot_order


@dataclass(frozen=True, eq=False)
class Surroundings:
    """Nearest-neighbour queries for a table's points. In `predict`, the index holds the model's points before them.

    Only points in the same group and time window count. Each result has one entry per point of the table. It is
    infinity or -1 where there is no such neighbour, and for the points that are not `wanted`.
    """

    index: NeighborIndex
    labels: Ints  # for each point of the index; NOISE if it cannot be a neighbour
    core: Flags  # for each point of the index
    start: int = 0  # where the table's points start in the index

    @staticmethod
    def in_model(known: Cloud, labels: Ints, new: Cloud) -> "Surroundings":
        """Returns the surroundings of new points among a model's, of which those with a label count as core."""
        labels = np.concatenate([labels, np.full(len(new), NOISE, np.int32)], dtype=np.int32)
        return Surroundings(NeighborIndex(known.followed_by(new)), labels, labels != NOISE, len(known))

    @property
    def cloud(self) -> Cloud:
        return self.index.cloud

    def nearest_clusters(self, wanted: Flags) -> Ints:
        """Returns the cluster of the nearest point that is in one."""
        return self.nearest(self.labels, wanted)[0]

    def core_distances(self, wanted: Flags) -> Floats:
        """Returns the distance to the nearest core point, in the units of eps."""
        return self.nearest(np.where(self.core, np.int32(0), np.int32(NOISE)), wanted, finds_labels=False)[1]

    def core_offsets(self, wanted: Flags) -> tuple[Ints, Floats]:
        """Returns the wanted points that have a nearest core point, and how each differs from it along each axis."""
        cores = self.nearest_among(self.core, wanted)[0]
        points = np.flatnonzero(cores != NOISE)
        own, cores = points + self.start, cores[points]
        if self.cloud.metric is not Metric.HAVERSINE:
            return points, self.cloud.positions(own) - self.cloud.positions(cores)
        places = self.cloud.coords[own].astype(np.float64)
        north, east = (places - self.cloud.coords[cores]).T
        east = ((east + 180) % 360 - 180) * np.cos(np.radians(places[:, 0] - north / 2))
        return points, np.stack([north, east], axis=1)

    def nearest_among(self, candidates: Flags, wanted: Flags) -> tuple[Ints, Floats]:
        """Returns the index of the nearest of the flagged points, and the distance to it."""
        return self.nearest(np.where(candidates, np.arange(len(candidates), dtype=np.int32), np.int32(NOISE)), wanted)

    def nearest(self, labels: Ints, wanted: Flags, finds_labels: bool = True) -> tuple[Ints, Floats]:
        """Returns the label of the nearest point that has one in `labels`, and the distance to it."""
        found, distances = np.full(len(wanted), NOISE, np.int32), np.full(len(wanted), np.inf)
        if not wanted.any() or labels.max() == NOISE:
            return found, distances
        search = self.index.search(None, 1)
        labels = in_slot_order(search, labels)
        queries = in_slot_order(search, np.append(np.zeros(self.start, bool), wanted))
        points = search.rows[queries] - self.start
        reduced = search.nearest_distances(np.inf, labels, queries)
        distances[points] = self.cloud.from_length(self.cloud.metric.reduced_to_length(reduced))
        if finds_labels:
            found[points] = labels_at(search, labels, queries, reduced)
        return found, distances
