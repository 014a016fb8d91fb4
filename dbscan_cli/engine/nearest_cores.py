"""Finds each point's nearest core point and nearest cluster, for outlier scores, reasons and --assign-noise."""

from dataclasses import dataclass, field

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints, Numbers
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.nearest import labels_at
from dbscan_cli.engine.search import Nearest, Search, in_slot_order
from dbscan_cli.threads import cached_property


@dataclass(frozen=True, eq=False)
class NearestCores:
    """Nearest-neighbour queries for a table's points. In `predict`, the index holds the model's points before them.

    Only points in the same group and time window count. Each result has one entry per point of the table. It is
    infinity or -1 where there is no such neighbour, and for the points that are not `wanted`.
    """

    index: NeighborIndex
    labels: Ints  # for each point of the index; NOISE if it cannot be a neighbour
    core: Flags  # for each point of the index
    start: int = 0  # where the table's points start in the index
    _core_queries: list[tuple[Flags, Nearest]] = field(default_factory=list, init=False)  # earlier ones, for reuse

    @staticmethod
    def in_model(known: Cloud, labels: Ints, new: Cloud, is_border: Numbers | None = None) -> "NearestCores":
        """Returns the nearest cores of new points among a model's. Those with a label are core, unless `is_border`."""
        labels = np.concatenate([labels, np.full(len(new), NOISE, np.int32)], dtype=np.int32)
        core = labels != NOISE
        if is_border is not None:
            core[: len(known)] &= is_border == 0
        return NearestCores(NeighborIndex(known.followed_by(new)), labels, core, len(known))

    @property
    def cloud(self) -> Cloud:
        return self.index.cloud

    @property
    def _search(self) -> Search:
        return self.index.search(None, 1)

    @cached_property
    def _core_rows(self) -> Ints:
        """For each slot, its row if it is core, else NOISE."""
        return self._rows_by_slot(self.core)

    def nearest_clusters(self, wanted: Flags) -> Ints:
        """Returns the cluster of the nearest point that is in one."""
        if not wanted.any() or self.labels.max() == NOISE:
            return np.full(len(wanted), NOISE, np.int32)
        labels = in_slot_order(self._search, self.labels)
        return self._labels(labels, self._nearest(labels, wanted))

    def core_distances(self, wanted: Flags) -> Floats:
        """Returns the distance to the nearest core point, in the units of eps."""
        if not wanted.any() or not self.core.any():
            return np.full(len(wanted), np.inf)
        return self._distances(self._nearest_cores(wanted))

    def core_offsets(self, wanted: Flags) -> tuple[Ints, Floats]:
        """Returns the wanted points that have a nearest core point, and how each differs from it along each axis."""
        if not wanted.any() or not self.core.any():
            return np.empty(0, np.intp), np.empty((0, self.cloud.coords.shape[1]))
        cores = self._labels(self._core_rows, self._nearest_cores(wanted))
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
        if not wanted.any() or not candidates.any():
            return np.full(len(wanted), NOISE, np.int32), np.full(len(wanted), np.inf)
        rows = self._rows_by_slot(candidates)
        nearest = self._nearest(rows, wanted)
        return self._labels(rows, nearest), self._distances(nearest)

    def _rows_by_slot(self, chosen: Flags) -> Ints:
        return np.where(in_slot_order(self._search, chosen), self._search.rows, NOISE).astype(np.int32, copy=False)

    def _nearest(self, labels: Ints, wanted: Flags) -> Nearest:
        """Searches for the wanted points' nearest labelled points. `labels` is by slot."""
        queries = in_slot_order(self._search, np.append(np.zeros(self.start, bool), wanted))
        return self._search.nearest_points(np.inf, labels, queries)

    def _nearest_cores(self, wanted: Flags) -> Nearest:
        """Searches for the wanted points' nearest core points, unless an earlier search included them all."""
        for searched, nearest in self._core_queries:
            if not (wanted & ~searched).any():
                return nearest.select(wanted[self._points(nearest)])
        nearest = self._nearest(self._core_rows, wanted)
        self._core_queries.append((wanted.copy(), nearest))
        return nearest

    def _points(self, nearest: Nearest) -> Ints:
        return self._search.rows.take(nearest.slots) - self.start

    def _labels(self, labels: Ints, nearest: Nearest) -> Ints:
        found = np.full(len(self.cloud) - self.start, NOISE, np.int32)
        found[self._points(nearest)] = labels_at(self._search, labels, nearest)
        return found

    def _distances(self, nearest: Nearest) -> Floats:
        distances = np.full(len(self.cloud) - self.start, np.inf)
        distances[self._points(nearest)] = self.cloud.from_reduced(nearest.reduced)
        return distances
