"""Grows clusters one after another over the pairs that the blocks have kept."""

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.neighbors.brute.pairs import Pairs


class PairGrower:
    def __init__(self, pairs: list[Pairs], weights: Floats, counts: Floats) -> None:
        self.labels, self.core = np.full(len(counts), -1, np.int32), np.zeros(len(counts), bool)
        self._weights, self._counts = weights, counts
        slots = np.arange(len(counts), dtype=np.int32)
        sources, targets = (
            np.concatenate([slots, *(ends[side] for pair in pairs for ends in (pair, pair[::-1]))]) for side in (0, 1)
        )
        self._targets = targets[np.argsort(sources)]
        self._starts = np.append(0, np.cumsum(np.bincount(sources))).tolist()

    def _free_neighbours(self, slot: int) -> Ints:
        near = self._targets[self._starts[slot] : self._starts[slot + 1]]
        return near[self.labels[near] < 0]

    def grow(self, seeds: Ints, thresholds: Floats) -> None:
        for seed, threshold in zip(seeds.tolist(), thresholds.tolist(), strict=True):
            if self.labels[seed] >= 0 or self._weights[self._free_neighbours(seed)].sum() < threshold:
                continue
            frontier = [seed]
            while frontier:
                claimed = self._free_neighbours(frontier.pop())
                self.labels[claimed], self.core[claimed] = seed, self._counts[claimed] >= threshold
                frontier += claimed[self.core[claimed]].tolist()
