"""Implements the `Search` protocol by brute force: each query aggregates or filters batches of neighbour pairs."""

from collections.abc import Callable, Iterator
from functools import partial
from timeit import repeat

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.brute import boruvka, knn
from dbscan_cli.engine.brute.pairs import PairFinder, Pairs
from dbscan_cli.engine.cloud import Cloud, Radius
from dbscan_cli.engine.graph.components import Edges, lowest_in_set, merged
from dbscan_cli.engine.search import Nearest
from dbscan_cli.threads import in_parallel, serial_blas, slices, thread_count

_PAIRS_KEPT_PER_POINT, _PAIRS_KEPT_ANYWAY = 64, 2**19
_BATCH = 2**17
_SAMPLE = 512
# Costs in the units of `PairFinder.plan`: per pair of a k-NN query, per row, and per coordinate.
_COST_TO_SELECT, _PER_ROW, _PER_VALUE = 110, 80_000, 2000


def likely_seconds(cloud: Cloud, radius: Radius | None, is_wide: bool = False) -> float:
    """Estimates the time for DBSCAN, or without a radius for k-distances, from a sample at this machine's speed."""
    sample = PairFinder(cloud.take(np.linspace(0, len(cloud) - 1, _SAMPLE).astype(np.intp)))
    share = sample.share_in_overlap(np.inf if radius is None else radius.length) + sample.block_size / len(cloud)
    if is_wide:
        per_pair = cloud.dims / 2
    else:
        per_pair = cloud.dims + _COST_TO_SELECT if radius is None else sample.plan(radius)[1] / 2
    block = np.ones((_SAMPLE, 64), np.float32)
    with serial_blas():
        unit = min(repeat(partial(np.matmul, block[::2], block.T.copy()), number=1, repeat=4)) / (_SAMPLE**2 * 32)
    per_row = _PER_ROW + _PER_VALUE * cloud.dims + len(cloud) * min(share, 1) * per_pair / thread_count()
    return len(cloud) * per_row * unit


class BruteForceSearch:
    """A `Search` that tests blocks of points against each other. Its memory is linear in the rows."""

    is_tree = False

    def __init__(self, cloud: Cloud, finder: PairFinder | None = None) -> None:
        self.cloud = cloud
        self.finder = finder or PairFinder(cloud)
        self.rows = self.finder.rows
        self._slots = np.arange(len(cloud), dtype=np.int32)
        self._weights = np.ones(len(cloud)) if cloud.weights is None else cloud.weights[self.rows]
        # A cache of all pairs within one radius, if they fit the memory budget. Later queries then reuse them.
        self._cached: list[Pairs] = []
        self._cached_radius, self._crowded_radius = -1.0, np.inf

    def _cached_pairs(self, radius: Radius) -> list[Pairs] | None:
        """Returns every pair of neighbours, in batches, or None if they would not fit the budget."""
        if radius.length < self._cached_radius:
            self._cached = list(in_parallel(lambda pairs: self.finder.among(radius, *pairs), self._cached))
        elif radius.length > self._cached_radius:
            if radius.length >= self._crowded_radius:
                return None
            batches = [(self._slots[:0], self._slots[:0])]
            room = _PAIRS_KEPT_ANYWAY + _PAIRS_KEPT_PER_POINT * len(self.rows)
            for batch in self.finder.find(radius, self._slots):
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
        """Yields the pairs of neighbours among the chosen points. See `PairFinder.find` for `skip_keys`."""
        kept = self._cached_pairs(radius)
        if kept is None:
            yield from self.finder.find(radius, self._slots[chosen], skip_keys=skip_keys)
            return
        for first, second in kept:
            both = chosen[first] & chosen[second]
            yield first[both], second[both]

    def _between(self, radius: Radius, left: Flags, right: Flags) -> Iterator[Pairs]:
        """Yields the pairs of a left point and a right point that are neighbours."""
        if radius.length != self._cached_radius:
            yield from self.finder.find(radius, self._slots[left], self._slots[right])
            return
        for pairs in self._cached:
            for first, second in (pairs, pairs[::-1]):
                both = left[first] & right[second]
                yield first[both], second[both]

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
        reduced = knn.k_distances(self.finder, self._slots[queries], (labels >= 0).astype(float), 1)
        return Nearest.without_targets(queries, np.minimum(reduced, limit))

    def next_label(self, reduced_radii: Floats, labels: Ints, slots: Ints, above: Ints) -> Ints:
        return knn.next_labels(self.finder, reduced_radii, labels, slots, above)

    def k_distances(self, min_weight: float, chosen: Flags | None = None) -> Floats:
        slots = self._slots if chosen is None else self._slots[chosen]
        return knn.k_distances(self.finder, slots, self._weights, min_weight)

    def spanning_tree(self, core_dists: Floats) -> Edges:
        return boruvka.spanning_tree(boruvka.EdgeLists(partial(knn.knn_by_strip, self.finder), core_dists))

    def reach_distances(self, core_dists: Floats) -> Floats:
        can_be_core = np.isfinite(core_dists).astype(float)
        return knn.k_distances(self.finder, self._slots, can_be_core, 1, knn.Reachability(self._slots, core_dists))
