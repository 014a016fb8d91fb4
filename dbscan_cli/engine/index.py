"""Answers questions about one cloud's neighbours. All that is run on the cloud shares one search."""

from dataclasses import replace

import numpy as np

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.kdist import k_distances
from dbscan_cli.engine.neighbors.choose import choose_search
from dbscan_cli.engine.neighbors.protocol import Search, in_row_order
from dbscan_cli.progress import status


class NeighborIndex:
    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        self._search: Search | None = None
        self._k_distances: dict[int, Floats] = {}

    def search(self, eps: float | None, min_samples: int) -> Search:
        """Returns the search. The first call builds it, and picks the kind that suits these parameters."""
        if self._search is None:
            self._search = choose_search(self.cloud, eps, min_samples)
        return self._search

    def release(self) -> None:
        """Frees the search's memory."""
        self._search, self._k_distances = None, {}

    def k_distances_by_slot(self, min_samples: int) -> Floats:
        """Returns the k-distances in the search's own order. The last are kept."""
        if min_samples not in self._k_distances:
            self._k_distances = {min_samples: k_distances(self.search(None, min_samples), min_samples)}
        return self._k_distances[min_samples]

    def k_distances(self, min_samples: int) -> Floats:
        """Returns the smallest eps that makes each row core."""
        if not len(self.cloud):
            return np.empty(0)
        return in_row_order(self.search(None, min_samples), self.k_distances_by_slot(min_samples))

    def nearest_distances(self) -> Floats:
        """Returns each point's distance to the nearest other, whatever that weighs, in no particular order."""
        index = self if self.cloud.weights is None else NeighborIndex(replace(self.cloud, weights=None))
        return index.k_distances_by_slot(2)

    def neighbour_counts(self, eps: float) -> Floats:
        """Returns the weight within eps of each row, its own included."""
        if not len(self.cloud):
            return np.empty(0)
        search = self.search(eps, len(self.cloud))
        status.begin("Counting neighbours")
        return in_row_order(search, search.count(self.cloud.radius(eps), np.inf))
