"""Turns the kernel's candidate lists into exact k-NN distances, recomputing only the entries that matter."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.graph.edge_lists import Reachability
from dbscan_cli.engine.wide.scanner import Scanner, Shortlists
from dbscan_cli.threads import in_parallel, slices

_SPARE = 4  # extra entries per list, which help prove the k-distance and are reused by the spanning tree
_MAX_SYMMETRIC_SIZE = 128  # longer lists for all points at once would take more memory than the points
_ENTRIES, _ENTRIES_PER_TASK = 2**21, 2**15
_GROWTH = 16  # how many times longer the next lists are, for points whose result is not yet proven


def k_distances(
    scanner: Scanner, weights: Floats, min_weight: float, slots: Ints | None = None
) -> tuple[Floats, Shortlists | None]:
    """Returns the k-distances of `slots`, or of all, and all points' shortlists if one symmetric pass produced them."""
    slots, caps = np.arange(len(weights)) if slots is None else slots, np.full(len(weights), np.inf)
    if not weights.any():
        return caps[slots], None
    size = ceil(min(1.1 * min_weight / weights[weights > 0].mean(), len(weights))) + _SPARE
    is_symmetric = len(slots) == len(weights) and size <= _MAX_SYMMETRIC_SIZE and weights.all()
    symmetric = scanner.shortlists(slots, None, size, caps) if is_symmetric else None
    return KnnQuery(scanner, weights, min_weight, caps).distances(slots, size, symmetric), symmetric


class KnnQuery:
    """A weighted k-nearest-neighbour query.

    A point's result is the reduced distance at which its neighbours' weight reaches `min_weight`, capped at
    `caps[slot]`.
    """

    def __init__(
        self,
        scanner: Scanner,
        weights: Floats,
        min_weight: float,
        caps: Floats,
        reachability: Reachability | None = None,
    ) -> None:
        self._scanner, self._weights, self._min_weight = scanner, weights, min_weight
        self._caps, self._reachability = caps.copy(), reachability
        self._others = np.flatnonzero(weights > 0)

    def distances(self, slots: Ints, size: int, known: Shortlists | None) -> Floats:
        """Returns the slots' results, starting from their known shortlists, or else from lists of `size` entries."""
        result = self._caps.copy()
        for lists, kth in self.solve(slots, size) if known is None else self._solve_from(known):
            result[lists.slots] = kth
        return result[slots]

    def solve(self, slots: Ints, size: int) -> Iterator[tuple[Shortlists, Floats]]:
        """Yields batches of the slots' shortlists with their results, starting from lists of `size` entries."""
        size = min(size, len(self._others) + 1)
        is_most = 2 * len(slots) > len(self._weights) == len(self._others)
        if is_most and size <= _MAX_SYMMETRIC_SIZE:
            # One symmetric pass over all pairs is then cheaper than visiting most pairs twice.
            caps = np.zeros(len(self._caps))
            caps[slots] = self._caps[slots]
            symmetric = self._scanner.shortlists(self._others, None, size, caps, self._reachability)
            yield from self._solve_from(symmetric.select(slots))
            return
        for part in slices(len(slots), max(1, _ENTRIES // size)):
            strip = slots[part]
            yield from self._solve_from(
                self._scanner.shortlists(strip, self._others, size, self._caps[strip], self._reachability)
            )

    def _solve_from(self, lists: Shortlists) -> Iterator[tuple[Shortlists, Floats]]:
        """Yields the results that the lists prove. The other points are searched again with longer lists."""
        if not len(lists.slots):
            return
        size = lists.targets.shape[1]
        parts = slices(len(lists.slots), max(1, _ENTRIES_PER_TASK // size))
        kth = np.concatenate(list(in_parallel(lambda part: self._exact_kth(lists.select(part)), parts)))
        kth = self._caps[lists.slots] = np.minimum(kth, self._caps[lists.slots])
        proven = kth <= lists.bounds
        yield lists.select(proven), kth[proven]
        yield from self.solve(lists.slots[~proven], size * _GROWTH)

    def _exact_kth(self, lists: Shortlists) -> Floats:
        """Returns the k-distances among the listed points, after computing exactly each entry that could decide one."""
        weights = self._weights[lists.targets]
        least, greatest = self._kth(lists.lows, weights), self._kth(lists.highs, weights)
        rows, entries = np.nonzero((lists.lows < lists.highs) & (lists.highs >= least) & (lists.lows <= greatest))
        targets = lists.targets[rows, entries]
        reduced = self._scanner.exact(lists.slots[rows], targets)
        # A lower bound may be a core distance, which a reachability distance never falls below.
        lists.lows[rows, entries] = lists.highs[rows, entries] = np.maximum(reduced, lists.lows[rows, entries])
        return self._kth(lists.lows, weights)[:, 0]

    def _kth(self, reduced: Floats, weights: Floats) -> Floats:
        order = np.argsort(reduced, axis=1)
        reached = np.cumsum(np.take_along_axis(weights, order, axis=1), axis=1) >= self._min_weight
        return np.take_along_axis(reduced, order, axis=1).min(axis=1, where=reached, initial=np.inf, keepdims=True)
