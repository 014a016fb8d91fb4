"""Implements the `Search` protocol where any pair has a distance, by measuring all pairs in tiles."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.graph.components import Edges, joined
from dbscan_cli.engine.graph.edge_lists import EDGES_PER_POINT, EdgeLists, Reachability, spanning_tree
from dbscan_cli.engine.pairwise.given import GivenDistances
from dbscan_cli.engine.pairwise.sparse import SparseSearch
from dbscan_cli.engine.pairwise.tiles import Tile, packed_bits, pairs_in_bits, pairs_in_matrix
from dbscan_cli.engine.search import Nearest
from dbscan_cli.threads import in_parallel, slices

_STRIP, _BLOCK = 256, 4096  # a tile's left and right points
_PAIRS_KEPT_PER_POINT, _PAIRS_KEPT_ANYWAY = 64, 2**21
_FIRST_ROUND, _GROWTH = 32, 4  # how many candidates a nearest-neighbour query sees first, and in each further round


class KnnPairs(NamedTuple):
    """The nearest neighbours of a strip (a batch) of points, sorted by query and distance. Complete below `kth`."""

    rows: Ints  # the query's index in the strip
    ranks: Ints  # 0 for the query's nearest neighbour, 1 for the next, and so on
    slots: Ints
    reduced: Floats
    kth: Floats  # [query]: the reduced distance at which the cumulative weight reaches `min_weight`, or infinity


def ranked(rows: Ints, slots: Ints, reduced: Floats, weights: Floats, min_weight: float, count: int) -> KnnPairs:
    """Sorts the pairs of `count` queries, and finds where each query's cumulative weight reaches `min_weight`."""
    order = np.lexsort([reduced, rows])
    rows, slots, reduced = rows[order], slots[order], reduced[order]
    ranks = np.arange(len(rows)) - np.searchsorted(rows, np.arange(count))[rows]
    table = np.zeros((count, ranks.max(initial=0) + 1))
    table[rows, ranks] = weights[slots]
    reached = np.cumsum(table, axis=1)[rows, ranks] >= min_weight
    kth = np.full(count, np.inf)
    np.minimum.at(kth, rows[reached], reduced[reached])
    return KnnPairs(rows, ranks, slots, reduced, kth)


class DenseSearch(SparseSearch):
    """Lists the pairs within a radius, if they are few enough for linear memory. Other queries measure them again."""

    def __init__(self, cloud: Cloud, measure: Callable[[Tile], Edges]) -> None:
        super().__init__(cloud, Edges(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0)))
        self._measure = measure
        self._listed_limit = -np.inf
        self._no_pairs = self._pairs
        self.queries_at_once = 1 + _PAIRS_KEPT_ANYWAY // (1 + len(cloud))

    def _tile(self, left: Ints, limits: Floats, right: Ints, reachability: Reachability | None = None) -> Edges:
        if reachability is None:
            tile = Tile(left, limits, np.full_like(left, -1), right, np.zeros(len(right)), right)
        else:
            keys, floors = reachability
            tile = Tile(left, limits, keys[left], right, floors[right], keys[right])
        edges = self._measure(tile)
        for values, most in self.cloud.axis_limits:
            edges = edges.select(np.abs(values[edges.first] - values[edges.second]) <= most)
        return edges

    def pairs_within(self, limit: float) -> Iterator[Edges]:
        if limit <= self._listed_limit:
            yield from super().pairs_within(limit)
            return

        def measure(parts: tuple[slice, slice]) -> Edges:
            left, right = self.rows[parts[0]], self.rows[parts[1]]
            edges = self._tile(left, np.full(len(left), limit), right)
            return edges.select(edges.first < edges.second)

        size = len(self.rows)
        tiles = [
            (strip, slice(at, at + _BLOCK)) for strip in slices(size, _STRIP) for at in range(strip.start, size, _BLOCK)
        ]
        kept, room = [self._no_pairs], _PAIRS_KEPT_ANYWAY + _PAIRS_KEPT_PER_POINT * size
        for edges in in_parallel(measure, tiles):
            room -= len(edges.lengths)
            if room >= 0:
                kept.append(edges)
            if len(edges.lengths):
                yield edges
        if room >= 0:
            self._listed_limit, self._pairs = self._latest = limit, joined(kept)

    def between(self, limits: Floats, left: Flags, right: Flags) -> Iterator[Edges]:
        if limits.max(initial=0, where=left) <= self._listed_limit:
            return super().between(limits, left, right)
        strips, blocks = _cut(self.rows[left], _STRIP), _cut(self.rows[right], _BLOCK)
        tiles = [(strip, block) for strip in strips for block in blocks]
        return in_parallel(lambda tile: self._tile(tile[0], limits[tile[0]], tile[1]), tiles)

    def knn_by_strip(
        self, slots: Ints, weights: Floats, min_weight: float, reachability: Reachability | None = None
    ) -> Iterator[tuple[Ints, KnnPairs]]:
        """Yields each strip of `slots` with its nearest points, up to `min_weight`.

        The candidates come in random order, in rounds of growing size. So the nearest of the earlier rounds rule out
        all but a few of each later one.
        """
        others = np.random.default_rng(0).permutation(self.rows[weights > 0])
        parts = np.split(others, _FIRST_ROUND * _GROWTH ** np.arange(16, dtype=np.int64))
        rounds = [_cut(np.sort(candidates), _BLOCK) for candidates in parts if len(candidates)]

        def solve(strip: Ints) -> tuple[Ints, KnnPairs]:
            nearest = ranked(*self._no_pairs, weights, min_weight, len(strip))
            for blocks in rounds:
                limits = np.nextafter(nearest.kth, -1)
                new = joined([self._tile(strip, limits, block, reachability) for block in blocks])
                old = Edges(nearest.rows, nearest.slots, nearest.reduced)
                old = old.select(old.lengths <= nearest.kth[old.first])
                both = joined([old, new._replace(first=np.searchsorted(strip, new.first))])
                nearest = ranked(*both, weights, min_weight, len(strip))
            return strip, nearest

        return in_parallel(solve, _cut(slots.astype(np.int32), _STRIP))

    def _kth(self, slots: Ints, weights: Floats, min_weight: float, reachability: Reachability | None = None) -> Floats:
        strips = self.knn_by_strip(slots, weights, min_weight, reachability)
        return np.concatenate([np.empty(0), *(nearest.kth for _, nearest in strips)])

    def nearest_points(self, limit: float, labels: Ints, queries: Flags) -> Nearest:
        if limit <= self._listed_limit:
            return super().nearest_points(limit, labels, queries)
        reduced = self._kth(self.rows[queries], (labels >= 0).astype(float), 1)
        return Nearest.without_targets(queries, np.minimum(reduced, limit))

    def k_distances(self, min_weight: float, chosen: Flags | None = None) -> Floats:
        return self._kth(self.rows if chosen is None else self.rows[chosen], self._weights, min_weight)

    def nearest_lists(self, count: int) -> tuple[Ints, Floats]:
        size = len(self.rows)
        others, lengths = np.full((size, count), -1, np.int32), np.full((size, count), np.inf)
        for strip, found in self.knn_by_strip(self.rows, (self._weights > 0).astype(float), count):
            listed = found.ranks < count
            places = strip[found.rows[listed]], found.ranks[listed]
            others[places], lengths[places] = found.slots[listed], found.reduced[listed]
        return others, lengths

    def spanning_tree(self, core_dists: Floats) -> Edges:
        return spanning_tree(_MeasuredEdgeLists(self, core_dists))

    def reach_distances(self, core_dists: Floats) -> Floats:
        return self._kth(self.rows, np.isfinite(core_dists).astype(float), 1, Reachability(self.rows, core_dists))


class _MeasuredEdgeLists(EdgeLists):
    def __init__(self, search: DenseSearch, core_dists: Floats) -> None:
        super().__init__(core_dists)
        self._search = search

    def refill(self, unsure: Flags, components: Ints, lightest: Floats) -> None:
        core_dists, reachability = self.core_dists, Reachability(components, self.core_dists)
        strips = self._search.knn_by_strip(
            np.flatnonzero(unsure), np.isfinite(core_dists).astype(float), EDGES_PER_POINT, reachability
        )
        for strip, nearest in strips:
            listed = nearest.ranks < EDGES_PER_POINT
            owners, indices = strip[nearest.rows[listed]], nearest.ranks[listed]
            self.weights[strip] = np.inf
            self.weights[owners, indices] = np.maximum(nearest.reduced[listed], core_dists[owners])
            self.targets[owners, indices] = nearest.slots[listed]
            self.bounds[strip] = np.maximum(nearest.kth, core_dists[strip])


def pairwise_search(cloud: Cloud) -> SparseSearch:
    """Returns the search for given distances, or for rows of bits."""
    if not isinstance(cloud, GivenDistances):
        return DenseSearch(cloud, partial(pairs_in_bits, packed_bits(cloud)))
    if isinstance(cloud.distances, Edges):
        return SparseSearch(cloud, cloud.distances)
    return DenseSearch(cloud, partial(pairs_in_matrix, cloud.distances))


def _cut(slots: Ints, size: int) -> list[Ints]:
    return [slots[part] for part in slices(len(slots), size)]
