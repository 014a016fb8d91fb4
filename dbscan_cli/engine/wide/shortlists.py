"""Turns the kernel's lists of seemingly nearest points into exact distances, measuring only those that matter."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.brute.kdist import Reachability
from dbscan_cli.engine.wide.scanner import Scanner, Shortlists
from dbscan_cli.threads import in_parallel, slices

_SPARE = 4  # entries beyond those that hold the weight: they prove the k-distance, and serve the spanning tree
_LONGEST_MUTUAL = 128  # longer lists for all points at once would take more memory than the points
_ENTRIES, _ENTRIES_PER_TASK = 2**21, 2**15
_GROWTH = 16


def k_distances(scanner: Scanner, weights: Floats, min_weight: float) -> tuple[Floats, Shortlists | None]:
    """Returns the k-distances by slot, and every point's shortlist if each pair was met once for both its points."""
    slots, result = np.arange(len(weights)), np.full(len(weights), np.inf)
    if not weights.any():
        return result, None
    size = ceil(min(1.1 * min_weight / weights[weights > 0].mean(), len(weights))) + _SPARE
    question = Question(scanner, weights, min_weight, np.full(len(weights), np.inf))
    mutual = scanner.shortlists(slots, None, size, result) if size <= _LONGEST_MUTUAL and weights.all() else None
    answers = question.answers(slots, size) if mutual is None else question.answers_from(mutual)
    for lists, kth in answers:
        result[lists.slots] = kth
    return result, mutual


class Question:
    """Asks within which reduced distance the others weigh `min_weight`. No answer is above the point's cap, by slot."""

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

    def answers(self, slots: Ints, size: int) -> Iterator[tuple[Shortlists, Floats]]:
        """Yields some of the slots at a time with their answers, starting from lists of `size` entries."""
        size = min(size, len(self._others) + 1)
        is_most = 2 * len(slots) > len(self._weights) == len(self._others)
        if is_most and size <= _LONGEST_MUTUAL:
            # Meeting every pair once then costs less than meeting most of them twice.
            caps = np.zeros(len(self._caps))
            caps[slots] = self._caps[slots]
            mutual = self._scanner.shortlists(self._others, None, size, caps, self._reachability)
            yield from self.answers_from(mutual.select(slots))
            return
        for part in slices(len(slots), max(1, _ENTRIES // size)):
            strip = slots[part]
            yield from self.answers_from(
                self._scanner.shortlists(strip, self._others, size, self._caps[strip], self._reachability)
            )

    def answers_from(self, lists: Shortlists) -> Iterator[tuple[Shortlists, Floats]]:
        """Yields the answers that the lists prove. Ties or light weights leave others, which get longer lists."""
        if not len(lists.slots):
            return
        size = lists.targets.shape[1]
        parts = slices(len(lists.slots), max(1, _ENTRIES_PER_TASK // size))
        kth = np.concatenate(list(in_parallel(lambda part: self._exact_kth(lists.select(part)), parts)))
        kth = self._caps[lists.slots] = np.minimum(kth, self._caps[lists.slots])
        proven = kth <= lists.bounds
        yield lists.select(proven), kth[proven]
        yield from self.answers(lists.slots[~proven], size * _GROWTH)

    def _exact_kth(self, lists: Shortlists) -> Floats:
        """Returns the answers among the listed points, and makes exact the entries that could be them."""
        weights = self._weights[lists.targets]
        least, greatest = self._kth(lists.lows, weights), self._kth(lists.highs, weights)
        rows, entries = np.nonzero((lists.lows < lists.highs) & (lists.highs >= least) & (lists.lows <= greatest))
        targets = lists.targets[rows, entries]
        reduced = self._scanner.exact(lists.slots[rows], targets)
        # A low may be a core distance, which the point is no nearer than.
        lists.lows[rows, entries] = lists.highs[rows, entries] = np.maximum(reduced, lists.lows[rows, entries])
        return self._kth(lists.lows, weights)[:, 0]

    def _kth(self, reduced: Floats, weights: Floats) -> Floats:
        order = np.argsort(reduced, axis=1)
        reached = np.cumsum(np.take_along_axis(weights, order, axis=1), axis=1) >= self._min_weight
        return np.take_along_axis(reduced, order, axis=1).min(axis=1, where=reached, initial=np.inf, keepdims=True)
