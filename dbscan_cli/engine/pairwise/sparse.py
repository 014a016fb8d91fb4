"""Implements the `Search` protocol over a list of pairs. Slots are rows, and reduced distances are plain ones."""

from collections.abc import Iterator

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud, Radius
from dbscan_cli.engine.graph.components import Edges, joined, merge_components, merged
from dbscan_cli.engine.search import Nearest
from dbscan_cli.threads import cached_property

_NO_LABEL, _LARGEST = np.iinfo(np.int32).max, np.finfo(float).max


def distinct_pairs(pairs: Edges, limit: float = np.inf) -> Edges:
    """Returns each pair of two different points once, with its smallest distance, if that is within the limit."""
    pairs = pairs.select(np.flatnonzero((pairs.lengths <= min(limit, _LARGEST)) & (pairs.first != pairs.second)))
    keys = np.minimum(pairs.first, pairs.second).astype(np.int64) << 32 | np.maximum(pairs.first, pairs.second)
    order = np.argsort(keys)
    keys = keys.take(order)
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    first, second = (keys[starts] >> 32).astype(np.int32), keys[starts].astype(np.int32)
    return Edges(first, second, np.minimum.reduceat(pairs.lengths.take(order), starts))


class SparseSearch:
    """A `Search` in which an absent pair is infinitely far. Its memory is linear in the pairs."""

    is_tree = False

    def __init__(self, cloud: Cloud, pairs: Edges) -> None:
        """A pair may be listed in either direction, and several times: its smallest distance counts."""
        self.cloud, self._pairs = cloud, pairs
        self.rows = np.arange(len(cloud), dtype=np.int32)
        self._weights = np.ones(len(cloud)) if cloud.weights is None else cloud.weights
        self._latest = -np.inf, pairs.select(slice(0))  # a limit, and the distinct pairs within it
        self.queries_at_once = len(cloud)  # how many points' edges fit in memory

    def pairs_within(self, limit: float) -> Iterator[Edges]:
        """Yields, in batches, each pair of different points that is no farther apart than the limit."""
        if limit != self._latest[0]:
            self._latest = limit, distinct_pairs(self._pairs, limit)
        yield self._latest[1]

    def between(self, limits: Floats, left: Flags, right: Flags) -> Iterator[Edges]:
        """Yields the edges from each left point to the right points within its own limit, itself included."""
        both = self.rows[left & right]
        yield Edges(both, both, np.zeros(len(both)))
        for pairs in self.pairs_within(float(limits.max(initial=0, where=left))):
            for edges in (pairs, pairs.reversed()):
                edges = edges.select(np.flatnonzero(left[edges.first]))
                yield edges.select(right[edges.second] & (edges.lengths <= limits[edges.first]))

    def count(self, radius: Radius, min_weight: float, chosen: Flags | None = None) -> Floats:
        counts = self._weights.copy()
        for pairs in self.pairs_within(radius.reduced):
            for first, second, _ in (pairs, pairs.reversed()):
                np.add.at(counts, first, 1.0 if self.cloud.weights is None else self._weights[second])
        return counts if chosen is None else counts[chosen]

    def connect(self, radius: Radius, core: Flags) -> Ints:
        roots = self.rows
        for first, second, _ in self.pairs_within(radius.reduced):
            both = core.take(first) & core.take(second)
            roots = merged(roots, first[both], second[both])
        return np.where(core, roots, np.int32(-1))

    def lowest_label(self, radius: Radius, labels: Ints, border_candidates: Flags) -> tuple[Ints, Flags]:
        lowest, highest = np.full_like(labels, _NO_LABEL), np.full_like(labels, -1)
        for edges in self.between(np.full(len(labels), radius.reduced), border_candidates, labels >= 0):
            np.minimum.at(lowest, edges.first, labels[edges.second])
            np.maximum.at(highest, edges.first, labels[edges.second])
        return np.where(highest >= 0, lowest, labels), lowest < highest

    def next_label(self, reduced_radii: Floats, labels: Ints, slots: Ints, above: Ints) -> Ints:
        limits, floors, lowest = np.full(len(labels), -1.0), np.zeros_like(labels), np.full_like(labels, _NO_LABEL)
        limits[slots], floors[slots] = reduced_radii, above
        for edges in self.between(limits, limits >= 0, labels >= 0):
            edges = edges.select(labels[edges.second] > floors[edges.first])
            np.minimum.at(lowest, edges.first, labels[edges.second])
        return np.where(lowest[slots] == _NO_LABEL, np.int32(-1), lowest[slots])

    def nearest_points(self, limit: float, labels: Ints, queries: Flags) -> Nearest:
        reduced = np.full(len(labels), limit, np.float64)
        for edges in self.between(reduced.copy(), queries, labels >= 0):
            np.minimum.at(reduced, edges.first, edges.lengths)
        return Nearest.without_targets(queries, reduced[queries])

    @cached_property
    def _by_point(self) -> tuple[Ints, Edges]:
        """Where each point's edges start, and the edges in both directions, sorted by point and then by length."""
        pairs = distinct_pairs(self._pairs)
        pairs = pairs.select(np.argsort(pairs.lengths))
        ends = np.stack([pairs.first, pairs.second], axis=1).ravel()
        places = np.sort(ends.astype(np.int64) << 32 | np.arange(len(ends))) & 0xFFFFFFFF
        starts = np.append(0, np.cumsum(np.bincount(ends, minlength=len(self.rows))))
        return starts, Edges(ends[places], ends[places ^ 1], pairs.lengths[places >> 1])

    def k_distances(self, min_weight: float, chosen: Flags | None = None) -> Floats:
        starts, edges = self._by_point
        result = np.where(self._weights >= min_weight, 0, np.inf)
        # Each round adds every unfinished point's next neighbour.
        points = np.flatnonzero(result)
        places, totals = starts[points], self._weights[points]
        while len(points):
            has_more = (places < starts[points + 1]) & (totals < min_weight)
            points, places = points[has_more], places[has_more]
            totals = totals[has_more] + self._weights[edges.second[places]]
            result[points] = np.where(totals >= min_weight, edges.lengths[places], np.inf)
            places = places + 1
        return result if chosen is None else result[chosen]

    def nearest_lists(self, count: int) -> tuple[Ints, Floats]:
        """Returns each point's nearest points and their distances, from itself on. Gaps are -1 and infinity."""
        starts, edges = self._by_point
        places = starts[:-1, None] + np.arange(-1, count - 1)
        places[places >= starts[1:, None]] = -1
        points, lengths = np.append(edges.second, np.int32(-1))[places], np.append(edges.lengths, np.inf)[places]
        points[:, 0], lengths[:, 0] = self.rows, 0
        return points, lengths

    def spanning_tree(self, core_dists: Floats) -> Edges:
        """Runs Borůvka's algorithm: in each round, every component merges along its lightest edge."""
        first, second, lengths = self._pairs
        edges = Edges(first, second, np.maximum(lengths, np.maximum(core_dists[first], core_dists[second])))
        edges = edges.select((edges.lengths < np.inf) & (first != second))
        components, found = self.rows, [edges.select(slice(0))]
        while len(edges.lengths):
            lightest = np.full(len(self.rows), np.inf)
            sides = [(side, components[side.first]) for side in (edges, edges.reversed())]
            for _, owners in sides:
                np.minimum.at(lightest, owners, edges.lengths)
            best = joined([side.select(side.lengths == lightest[owners]) for side, owners in sides])
            components, joining = merge_components(components, best)
            found.append(joining)
            edges = edges.select(components[edges.first] != components[edges.second])
        return joined(found)

    def reach_distances(self, core_dists: Floats) -> Floats:
        reaches = np.full(len(self.rows), np.inf)
        pairs = self._pairs.select(self._pairs.first != self._pairs.second)
        for first, second, lengths in (pairs, pairs.reversed()):
            np.minimum.at(reaches, first, np.maximum(lengths, core_dists[second]))
        return reaches
