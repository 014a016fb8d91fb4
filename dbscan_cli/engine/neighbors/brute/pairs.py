"""Finds the pairs of neighbours, one pair of blocks at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud, Gate, Reach
from dbscan_cli.engine.neighbors.brute.screen import Screen, Screens
from dbscan_cli.threads import in_parallel, serial_blas, slices

Pairs = tuple[Ints, Ints]

# What one pair costs, in units of one axis of one pair in a float32 matrix product.
_TO_SCAN, _TO_ESTIMATE_ALONE, _EXACT_OVER_DOUBLE = 45, 40, 100


class PairFinder:
    """Slots are sorted by group, then by time or else along one axis, so most blocks can be passed over."""

    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        axis = np.argmax(cloud.positions(slice(0, None, 1 + len(cloud) // 256)).var(axis=0))
        along = np.concatenate([cloud.positions(chunk)[:, axis].copy() for chunk in cloud.chunks()])
        self.rows = np.lexsort([along, *(gate.values for gate in reversed(cloud.gates))]).astype(np.int32)
        self.gates = [Gate(gate.values[self.rows], gate.width) for gate in cloud.gates]
        self.screens = Screens(cloud, self.rows)
        self.block_size = 256 if cloud.dims < 8 or cloud.groups is not None else 1024
        self._along = along[self.rows]

    def blocks(self, slots: Ints) -> list[Ints]:
        return [slots[part] for part in slices(len(slots), self.block_size)]

    def overlapping(self, lefts: list[Ints], rights: list[Ints], radius: float) -> Iterator[Ints]:
        """For each left block, the numbers of the right blocks that it may have neighbours in."""
        gates = [*self.gates, Gate(self._along, radius * (1 + 1e-9))]
        values = np.stack([gate.values for gate in gates], axis=1)
        widths = np.array([gate.width for gate in gates])
        lows, highs = (
            np.array([end(values[block], axis=0) for block in rights]).reshape(-1, len(gates))
            for end in (np.min, np.max)
        )
        for block in lefts:
            gaps = np.maximum(lows - values[block].max(axis=0), values[block].min(axis=0) - highs)
            yield np.flatnonzero((gaps <= widths).all(axis=1))

    def share_in_overlap(self, radius: float) -> float:
        """Of all pairs, those that the order of the slots cannot keep apart. Quadratic: for a sample."""
        gates = self.gates or [Gate(self._along, radius)]
        return float(np.all([np.abs(values[:, None] - values) <= width for values, width in gates], axis=0).mean())

    def exact(self, first: Ints, second: Ints) -> Floats:
        return self.cloud.totals_between(self.rows[first], self.rows[second])

    def find(
        self, reach: Reach, left: Ints, right: Ints | None = None, tags: Callable[[], Ints] | None = None
    ) -> Iterator[Pairs]:
        """Batches of neighbours between two sets of slots, or each pair once within `left`.

        Pairs with equal tags may be left out. The tags may change from batch to batch.
        """
        lefts = self.blocks(left)
        rights = lefts if right is None else self.blocks(right)
        near = self.overlapping(lefts, rights, reach.radius)
        tiles = [(i, j) for i, others in enumerate(near) for j in others.tolist() if right is not None or i <= j]
        screen = self.screens.single(self.plan(reach)[0])

        def search(tile: tuple[int, int]) -> Pairs:
            return self._in_tile(reach, screen, lefts[tile[0]], rights[tile[1]], tags and tags())

        if len(left) * len(self.rows) * self.cloud.dims < 2**25:
            yield from map(search, tiles)
            return
        with serial_blas():
            yield from in_parallel(search, tiles)

    def plan(self, reach: Reach) -> tuple[int, float]:
        """How many axes the first screen should take, and what a pair then costs. Judged on a sample."""
        dims = self.cloud.dims
        costs = {dims: float(dims)}
        if dims >= 24 and len(self.rows) >= 512:
            sample = np.linspace(0, len(self.rows) - 1, 512).astype(np.intp)
            left, right = sample[::2], sample[1::2]
            beyond = self.screens.bounds(reach.radius)[1]
            neighbours = self.screens.sampled(dims, left, right, beyond)
            for width in sorted({dims * sixteenths // 16 for sixteenths in (1, 2, 3, 4, 5, 6, 8, 10, 12)}):
                # True neighbours pass at any width.
                share = self.screens.sampled(width, left, right, beyond) - neighbours
                costs[width] = width + share * dims * _TO_ESTIMATE_ALONE
        width = min(costs, key=costs.__getitem__)
        return width, costs[width] + _TO_SCAN

    def _in_tile(self, reach: Reach, screen: Screen, left: Ints, right: Ints, tags: Ints | None) -> Pairs:
        if tags is not None:
            for _ in range(2):
                if len(left) and (tags[left] == tags[left[0]]).all():
                    right = right[tags[right] != tags[left[0]]]
                left, right = right, left
            if not len(left) or not len(right):
                return left[:0], right[:0]
        estimates = screen.between_blocks(left, right)
        maybe = estimates <= float(self.screens.bounds(reach.radius)[1])
        if tags is not None:
            maybe &= tags[left, None] != tags[right]
        if left is right:
            maybe &= left[:, None] < right
        partial = screen.width < self.cloud.dims
        if partial and np.count_nonzero(maybe) * _TO_ESTIMATE_ALONE > maybe.size:
            return self._in_tile(reach, self.screens.single(), left, right, tags)
        places = np.flatnonzero(maybe)
        for gate in self.gates:
            row, column = np.divmod(places, len(right))
            places = places[np.abs(gate.values[left[row]] - gate.values[right[column]]) <= gate.width]
        row = places // len(right)
        first, second = left[row], right[places - row * len(right)]
        if partial:
            return self.among(reach, first, second)
        near, undecided = self._judge(reach, screen, first, second, estimates.ravel()[places])
        if screen.dtype is np.float32 and len(undecided) * _EXACT_OVER_DOUBLE > maybe.size:
            return self._in_tile(reach, self.screens.double(), left, right, tags)
        return self._settle(reach, first, second, near, undecided)

    def among(self, reach: Reach, first: Ints, second: Ints) -> Pairs:
        """Those of the given pairs that are within the radius."""
        screen = self.screens.single()
        judged = self._judge(reach, screen, first, second, screen.between_pairs(first, second))
        return self._settle(reach, first, second, *judged)

    def _judge(self, reach: Reach, screen: Screen, first: Ints, second: Ints, estimates: Floats) -> tuple[Flags, Ints]:
        within, beyond = map(float, self.screens.bounds(reach.radius))
        near = estimates + 2 * (screen.margins[first] + screen.margins[second]) <= within
        return near, np.flatnonzero(~near & (estimates <= beyond))

    def _settle(self, reach: Reach, first: Ints, second: Ints, near: Flags, undecided: Ints) -> Pairs:
        near[undecided] = self.exact(first[undecided], second[undecided]) <= reach.limit
        return first[near], second[near]
