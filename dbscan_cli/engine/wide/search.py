"""Implements the `Search` protocol with the kernel: each query aggregates batches of pairs, or shortlists."""

from collections.abc import Callable, Iterator

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud, Radius
from dbscan_cli.engine.graph.components import Edges, lowest_in_set, merged
from dbscan_cli.engine.graph.edge_lists import Reachability, spanning_tree
from dbscan_cli.engine.search import Nearest
from dbscan_cli.engine.wide.edges import ScannedEdgeLists
from dbscan_cli.engine.wide.scanner import Pairs, Scanner, Shortlists
from dbscan_cli.engine.wide.shortlists import KnnQuery, k_distances
from dbscan_cli.threads import in_parallel, slices

_PAIRS_KEPT_PER_POINT, _PAIRS_KEPT_ANYWAY = 64, 2**19
_BATCH = 2**17
_COST_OF_EXACT = 1000  # of a pair's distance in float64, against scanning it
_NEAREST_LIST_SIZE = 4  # the initial shortlist length when only the nearest point is needed


class WideSearch:
    """A `Search` that tests blocks of points against each other. Its memory is linear in the rows."""

    is_tree = False

    def __init__(self, cloud: Cloud) -> None:
        self.cloud, self._scanner = cloud, Scanner(cloud)
        self.rows = self._scanner.rows
        self._slots = np.arange(len(cloud), dtype=np.int32)
        self._weights = np.ones(len(cloud)) if cloud.weights is None else cloud.weights[self.rows]
        # A cache of all pairs within one radius, if they fit the memory budget. Later queries then reuse them.
        self._cached: list[Pairs] = []
        self._cached_radius, self._crowded_radius = -1.0, np.inf
        self._shortlists: Shortlists | None = None  # for all points, from the latest k-distance query

    def _radii(self, radius: Radius) -> Floats:
        return np.full(len(self.rows), radius.reduced)

    def _among(self, radius: Radius, first: Ints, second: Ints) -> Pairs:
        near = self._scanner.exact(first, second) <= radius.reduced
        return first[near], second[near]

    def _cached_pairs(self, radius: Radius) -> list[Pairs] | None:
        """Returns every pair of neighbours, in batches, or None if they would not fit the budget."""
        cached = sum(len(first) for first, _ in self._cached)
        if radius.length < self._cached_radius and cached * _COST_OF_EXACT < len(self.rows) ** 2:
            self._cached = list(in_parallel(lambda pairs: self._among(radius, *pairs), self._cached))
        elif radius.length != self._cached_radius:
            if radius.length >= self._crowded_radius:
                return None
            batches = [(self._slots[:0], self._slots[:0])]
            room = _PAIRS_KEPT_ANYWAY + _PAIRS_KEPT_PER_POINT * len(self.rows)
            for batch in self._scanner.within(self._radii(radius), self._slots):
                batches.append(batch)
                room -= len(batch[0])
                if room < 0:
                    self._crowded_radius = radius.length
                    return None
            first, second = map(np.concatenate, zip(*batches, strict=True))
            self._cached = [(first[part], second[part]) for part in slices(len(first), _BATCH)]
        self._cached_radius = radius.length
        return self._cached

    def _within(self, radius: Radius, chosen: Flags, skip_keys: Callable[[], Ints]) -> Iterator[Pairs]:
        """Yields the pairs of neighbours among the chosen points. See `Scanner.within` for `skip_keys`."""
        kept = self._cached_pairs(radius)
        if kept is None:
            yield from self._scanner.within(self._radii(radius), self._slots[chosen], skip_keys=skip_keys)
            return
        for first, second in kept:
            both = chosen[first] & chosen[second]
            yield first[both], second[both]

    def _between(self, radius: Radius, left: Flags, right: Flags) -> Iterator[Pairs]:
        """Yields the pairs of a left point and a right point that are neighbours."""
        if radius.length != self._cached_radius:
            yield from self._pairs(self._radii(radius), left, right)
            return
        for pairs in self._cached:
            for first, second in (pairs, pairs[::-1]):
                both = left[first] & right[second]
                yield first[both], second[both]

    def _pairs(self, radii: Floats, left: Flags, right: Flags) -> Iterator[Pairs]:
        """Yields the right points within each left point's reduced radius, reusing shortlists that cover the radius."""
        if (known := self._shortlists) is not None:
            is_listed = left & (radii < known.bounds)
            lists, left = known.select(is_listed), left & ~is_listed
            rows, entries = np.nonzero((lists.lows <= radii[is_listed, None]) & right[lists.targets])
            yield self._scanner.within_radii(
                radii, lists.slots[rows], lists.targets[rows, entries], lists.highs[rows, entries]
            )
        yield from self._scanner.within(radii, self._slots[left], self._slots[right])

    def count(self, radius: Radius, min_weight: float, chosen: Flags | None = None) -> Floats:
        counts, skip_keys = self._weights.copy(), self._slots.copy()
        for pairs in self._within(radius, np.ones(len(counts), bool), lambda: skip_keys):
            for first, second in (pairs, pairs[::-1]):
                np.add.at(counts, first, self._weights[second])
                skip_keys[first[counts[first] >= min_weight]] = -1  # two core points need not be compared
        return counts if chosen is None else counts[chosen]

    def connect(self, radius: Radius, core: Flags) -> Ints:
        roots = self._slots
        batches = self._within(radius, core, lambda: roots)
        for first, second in batches:
            roots = merged(roots, first, second)
        return np.where(core, lowest_in_set(roots, self.rows), np.int32(-1))

    def lowest_label(self, radius: Radius, labels: Ints, border_candidates: Flags) -> tuple[Ints, Flags]:
        lowest, highest = np.full_like(labels, np.iinfo(labels.dtype).max), np.full_like(labels, -1)
        for candidate, labelled in self._between(radius, border_candidates, labels >= 0):
            np.minimum.at(lowest, candidate, labels[labelled])
            np.maximum.at(highest, candidate, labels[labelled])
        return np.where(highest >= 0, lowest, labels), lowest < highest

    def nearest_points(self, limit: float, labels: Ints, queries: Flags) -> Nearest:
        query = KnnQuery(self._scanner, (labels >= 0).astype(float), 1, np.full(len(labels), limit, np.float64))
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
            return k_distances(self._scanner, self._weights, min_weight, self._slots[chosen])[0]
        result, self._shortlists = k_distances(self._scanner, self._weights, min_weight)
        return result

    def spanning_tree(self, core_dists: Floats) -> Edges:
        return spanning_tree(ScannedEdgeLists(self._scanner, core_dists, self._shortlists))

    def reach_distances(self, core_dists: Floats) -> Floats:
        can_be_core, caps = np.isfinite(core_dists).astype(float), np.full(len(core_dists), np.inf)
        query = KnnQuery(self._scanner, can_be_core, 1, caps, Reachability(self._slots, core_dists))
        if (known := self._shortlists) is not None:
            floors = np.where(known.targets == known.slots[:, None], np.inf, core_dists[known.targets])
            known = known._replace(lows=np.maximum(known.lows, floors), highs=np.maximum(known.highs, floors))
        return query.distances(self._slots, _NEAREST_LIST_SIZE, known)
