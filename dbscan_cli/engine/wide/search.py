"""Implements the `Search` protocol like `brute/search.py`, but with the kernel in place of matrix products."""

from collections.abc import Iterator

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.brute import boruvka
from dbscan_cli.engine.brute.knn import Reachability
from dbscan_cli.engine.brute.pairs import Pairs
from dbscan_cli.engine.brute.search import BruteForceSearch
from dbscan_cli.engine.cloud import Cloud, Radius
from dbscan_cli.engine.graph.components import Edges
from dbscan_cli.engine.search import Nearest
from dbscan_cli.engine.wide.edges import ScannedEdgeLists
from dbscan_cli.engine.wide.scanner import Scanner, Shortlists
from dbscan_cli.engine.wide.shortlists import KnnQuery, k_distances

_NEAREST_LIST_SIZE = 4  # the initial shortlist length when only the nearest point is needed


class WideSearch(BruteForceSearch):
    """Searches vectors of at least LANES axes."""

    finder: Scanner

    def __init__(self, cloud: Cloud) -> None:
        super().__init__(cloud, Scanner(cloud))
        self._shortlists: Shortlists | None = None  # for all points, from the latest k-distance query

    def _between(self, radius: Radius, left: Flags, right: Flags) -> Iterator[Pairs]:
        if radius.length == self._cached_radius:
            return super()._between(radius, left, right)
        return self._pairs(np.full(len(left), radius.reduced), left, right)

    def _pairs(self, radii: Floats, left: Flags, right: Flags) -> Iterator[Pairs]:
        """Yields the right points within each left point's reduced radius, reusing shortlists that cover the radius."""
        if (known := self._shortlists) is not None:
            is_listed = left & (radii < known.bounds)
            lists, left = known.select(is_listed), left & ~is_listed
            rows, entries = np.nonzero((lists.lows <= radii[is_listed, None]) & right[lists.targets])
            yield self.finder.within_radii(
                radii, lists.slots[rows], lists.targets[rows, entries], lists.highs[rows, entries]
            )
        yield from self.finder.within(radii, self._slots[left], self._slots[right])

    def nearest_points(self, limit: float, labels: Ints, queries: Flags) -> Nearest:
        query = KnnQuery(self.finder, (labels >= 0).astype(float), 1, np.full(len(labels), limit, np.float64))
        known = None if self._shortlists is None else self._shortlists.select(queries)
        return Nearest.without_targets(queries, query.distances(self._slots[queries], _NEAREST_LIST_SIZE, known))

    def next_label(self, reduced_radii: Floats, labels: Ints, slots: Ints, above: Ints) -> Ints:
        none = np.iinfo(np.int32).max
        radii, floors, lowest = np.zeros(len(labels)), np.zeros_like(labels), np.full(len(labels), none, np.int32)
        is_query = np.zeros(len(labels), bool)
        radii[slots], floors[slots], is_query[slots] = reduced_radii, above, True
        for query, other in self._pairs(radii, is_query, labels >= 0):
            wanted = labels[other] > floors[query]
            np.minimum.at(lowest, query[wanted], labels[other[wanted]])
        return np.where(lowest[slots] == none, np.int32(-1), lowest[slots])

    def k_distances(self, min_weight: float, chosen: Flags | None = None) -> Floats:
        if chosen is not None:
            return k_distances(self.finder, self._weights, min_weight, self._slots[chosen])[0]
        result, self._shortlists = k_distances(self.finder, self._weights, min_weight)
        return result

    def spanning_tree(self, core_dists: Floats) -> Edges:
        return boruvka.spanning_tree(ScannedEdgeLists(self.finder, core_dists, self._shortlists))

    def reach_distances(self, core_dists: Floats) -> Floats:
        can_be_core, caps = np.isfinite(core_dists).astype(float), np.full(len(core_dists), np.inf)
        query = KnnQuery(self.finder, can_be_core, 1, caps, Reachability(self._slots, core_dists))
        if (known := self._shortlists) is not None:
            floors = np.where(known.targets == known.slots[:, None], np.inf, core_dists[known.targets])
            known = known._replace(lows=np.maximum(known.lows, floors), highs=np.maximum(known.highs, floors))
        return query.distances(self._slots, _NEAREST_LIST_SIZE, known)
