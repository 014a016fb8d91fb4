"""The blocks as a neighbour search: each question is a sum or a filter over batches of pairs."""

from collections.abc import Callable, Iterator
from functools import partial
from timeit import repeat

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud, Reach
from dbscan_cli.engine.graph.components import lowest_in_set, merged
from dbscan_cli.engine.neighbors.brute.grow import PairGrower
from dbscan_cli.engine.neighbors.brute.kdist import k_distances
from dbscan_cli.engine.neighbors.brute.pairs import PairFinder, Pairs
from dbscan_cli.threads import in_parallel, serial_blas, slices, thread_count

_PAIRS_KEPT_PER_POINT, _PAIRS_KEPT_ANYWAY = 64, 2**19
_BATCH = 2**17
_SAMPLE = 512
# In the units of `PairFinder.plan`: a pair in a strip of k-distances, and preparing and following up a row.
_TO_SELECT, _PER_ROW, _PER_VALUE = 110, 80_000, 2000


def likely_seconds(cloud: Cloud, reach: Reach | None) -> float:
    """For DBSCAN, or without a reach for k-distances. Counted on a sample, at this machine's speed."""
    sample = PairFinder(cloud.take(np.linspace(0, len(cloud) - 1, _SAMPLE).astype(np.intp)))
    share = sample.share_in_overlap(np.inf if reach is None else reach.radius) + sample.block_size / len(cloud)
    per_pair = cloud.dims + _TO_SELECT if reach is None else sample.plan(reach)[1] / 2
    block = np.ones((_SAMPLE, 64), np.float32)
    with serial_blas():
        unit = min(repeat(partial(np.matmul, block[::2], block.T.copy()), number=1, repeat=4)) / (_SAMPLE**2 * 32)
    per_row = _PER_ROW + _PER_VALUE * cloud.dims + len(cloud) * min(share, 1) * per_pair / thread_count()
    return len(cloud) * per_row * unit


class BruteForceSearch:
    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        self.finder = PairFinder(cloud)
        self.rows = self.finder.rows
        self._slots = np.arange(len(cloud), dtype=np.int32)
        self._weights = np.ones(len(cloud)) if cloud.weights is None else cloud.weights[self.rows]
        # Every pair within some radius, if they fit the budget: later questions then need no products.
        self._kept: list[Pairs] = []
        self._kept_radius, self._crowded_radius = -1.0, np.inf

    def _kept_pairs(self, reach: Reach) -> list[Pairs] | None:
        if reach.radius < self._kept_radius:
            self._kept = list(in_parallel(lambda pairs: self.finder.among(reach, *pairs), self._kept))
        elif reach.radius > self._kept_radius:
            if reach.radius >= self._crowded_radius:
                return None
            batches, room = (
                [(self._slots[:0],) * 2],
                _PAIRS_KEPT_ANYWAY + _PAIRS_KEPT_PER_POINT * len(self.rows),
            )
            for batch in self.finder.find(reach, self._slots):
                batches.append(batch)
                if (room := room - len(batch[0])) < 0:
                    self._crowded_radius = reach.radius
                    return None
            first, second = map(np.concatenate, zip(*batches, strict=True))
            self._kept = [(first[part], second[part]) for part in slices(len(first), _BATCH)]
        self._kept_radius = reach.radius
        return self._kept

    def _within(self, reach: Reach, chosen: Flags, tags: Callable[[], Ints]) -> Iterator[Pairs]:
        kept = self._kept_pairs(reach)
        if kept is None:
            yield from self.finder.find(reach, self._slots[chosen], tags=tags)
        for first, second in kept or []:
            both = chosen[first] & chosen[second]
            yield first[both], second[both]

    def _between(self, reach: Reach, left: Flags, right: Flags) -> Iterator[Pairs]:
        if reach.radius != self._kept_radius:
            yield from self.finder.find(reach, self._slots[left], self._slots[right])
            return
        for pairs in self._kept:
            for first, second in (pairs, pairs[::-1]):
                both = left[first] & right[second]
                yield first[both], second[both]

    def count(self, reach: Reach, enough: float) -> Floats:
        counts, tags = self._weights.copy(), self._slots.copy()
        for pairs in self._within(reach, np.ones(len(counts), bool), lambda: tags):
            for first, second in (pairs, pairs[::-1]):
                np.add.at(counts, first, self._weights[second])
                tags[first[counts[first] >= enough]] = -1
        return counts

    def connect(self, reach: Reach, core: Flags) -> Ints:
        roots = self._slots
        batches = self._within(reach, core, lambda: roots)
        for first, second in batches:
            roots = merged(roots, first, second)
        return np.where(core, lowest_in_set(roots, self.rows), np.int32(-1))

    def lowest_label(self, reach: Reach, labels: Ints, seekers: Flags) -> tuple[Ints, Flags]:
        lowest, highest = np.full_like(labels, np.iinfo(labels.dtype).max), np.full_like(labels, -1)
        for seeker, labelled in self._between(reach, seekers, labels >= 0):
            np.minimum.at(lowest, seeker, labels[labelled])
            np.maximum.at(highest, seeker, labels[labelled])
        return np.where(highest >= 0, lowest, labels), lowest < highest

    def nearest(self, reach: Reach, labels: Ints, seekers: Ints) -> tuple[Ints, Ints]:
        seeking, best = np.zeros(len(labels), bool), np.full(len(labels), np.inf)
        seeking[seekers] = True
        found = []
        for seeker, labelled in self._between(reach, seeking, labels >= 0):
            lengths = self.cloud.metric.total_to_length(self.finder.exact(seeker, labelled))
            np.minimum.at(best, seeker, lengths)
            close = lengths <= best[seeker] + reach.slack
            found.append((seeker[close], labelled[close], lengths[close]))
        seeker, labelled, lengths = map(np.concatenate, zip(*found, strict=True))
        close = lengths <= best[seeker] + reach.slack
        return seeker[close], labelled[close]

    def grower(self, reach: Reach, counts: Floats) -> PairGrower | None:
        # Clusters grow a few points at a time, which leaves matrix products nothing to batch.
        kept = self._kept_pairs(reach)
        return None if kept is None else PairGrower(kept, self._weights, counts)

    def k_distances(self, enough: float) -> Floats:
        return k_distances(self.finder, self._weights, enough)
