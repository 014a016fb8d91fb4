"""`NeighborIndex`: one cloud's neighbour search and cached results, shared by everything that runs on the cloud."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.choose_search import choose_search
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.search import Search, in_row_order
from dbscan_cli.progress import status
from dbscan_cli.threads import for_each, slices

if TYPE_CHECKING:
    from dbscan_cli.engine.graph.spanning_tree import SpanningTree

_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])  # all that float64 holds exactly


class NeighborIndex:
    """Builds the search on first use, and caches the latest core distances and spanning tree."""

    def __init__(self, cloud: Cloud, search: Search | None = None) -> None:
        self.cloud, self._search = cloud, search
        self._cores: dict[int, Floats] = {}
        self._trees: dict[int, SpanningTree] = {}

    def search(self, eps: float | None, min_samples: int) -> Search:
        """Returns the search. The first call builds it, and picks the kind that suits these parameters."""
        if self._search is None:
            self._search = choose_search(self.cloud, eps, min_samples)
        return self._search

    def release(self) -> None:
        """Frees the search's memory."""
        self._search = None
        self._cores, self._trees = {}, {}

    def cores(self, min_samples: int) -> Floats:
        """Returns the core distances (k-distances) as reduced distances, in slot order."""
        if min_samples not in self._cores:
            search = self.search(None, min_samples)
            status.begin("Measuring k-distances")
            self._cores = {min_samples: search.k_distances(self.cloud.min_weight(min_samples))}
        return self._cores[min_samples]

    def spanning_tree(self, min_samples: int) -> "SpanningTree":
        """Returns the minimum spanning tree under mutual reachability distance."""
        from dbscan_cli.engine.graph.spanning_tree import spanning_tree

        if min_samples not in self._trees:
            self._trees = {min_samples: spanning_tree(self.search(None, min_samples), self.cores(min_samples))}
        return self._trees[min_samples]

    def known_spanning_tree(self, min_samples: int) -> "SpanningTree | None":
        """Returns the spanning tree if it is cached, else None."""
        return self._trees.get(min_samples)

    def k_distances_by_slot(self, min_samples: int) -> Floats:
        """Returns the k-distances in the units of eps, in slot order."""
        return as_distances(self.cloud, self.cores(min_samples))

    def k_distances(self, min_samples: int) -> Floats:
        """Returns the smallest eps that makes each row core, or infinity."""
        if not len(self.cloud):
            return np.empty(0)
        return in_row_order(self.search(None, min_samples), self.k_distances_by_slot(min_samples))

    def nearest_distances(self) -> Floats:
        """Returns each point's distance to its nearest neighbour, ignoring weights, in no particular order."""
        index = self if self.cloud.weights is None else NeighborIndex(replace(self.cloud, weights=None))
        return index.k_distances_by_slot(2)

    def neighbour_counts(self, eps: float) -> Floats:
        """Returns the weight within eps of each row, its own included."""
        if not len(self.cloud):
            return np.empty(0)
        search = self.search(eps, len(self.cloud))
        status.begin("Counting neighbours")
        return in_row_order(search, search.count(self.cloud.radius(eps), np.inf))


def as_distances(cloud: Cloud, reduced: Floats) -> Floats:
    """Converts reduced distances to the units of eps: each becomes the smallest eps that includes it."""
    distances = np.empty(len(reduced))

    def convert(part: slice) -> None:
        distances[part] = _shortest_decimals(cloud, cloud.metric.reduced_to_length(reduced[part]))

    for_each(convert, slices(len(reduced), 2**14))
    return distances


def _shortest_decimals(cloud: Cloud, lengths: Floats) -> Floats:
    """Converts lengths to distances, rounded to the shortest decimal within the rounding tolerance.

    For example, 0.4 - 0.3 is a little over 0.1 in float64, but is within an eps of 0.1, so it is reported as 0.1.
    """
    distances = cloud.from_length(lengths)
    with np.errstate(all="ignore"):
        slack = cloud.slack(lengths)
        places = np.floor(-np.log10(2 * (cloud.from_length(lengths + slack) - distances)))
        shift = _POWERS_OF_TEN[np.clip(np.nan_to_num(places), 0, len(_POWERS_OF_TEN) - 1).astype(np.intp)]
        rounded = np.rint(distances * shift) / shift
        same = np.abs(cloud.to_length(rounded) - lengths) < slack * (1 - 1e-5)
    return np.where(same, rounded, distances)
