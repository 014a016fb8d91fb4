"""Radius queries by brute force: finds all pairs of neighbours, one tile at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.brute.screen import Screen, Screens
from dbscan_cli.engine.cloud import AxisLimit, Cloud, Radius
from dbscan_cli.threads import in_parallel, serial_blas, slices

Pairs = tuple[Ints, Ints]

# Costs per pair, relative to one multiply-add in a float32 matrix product.
_COST_TO_SCAN, _COST_UNBATCHED, _COST_OF_EXACT = 45, 40, 100


def _without_shared_key(block: Ints, other: Ints, skip_keys: Ints) -> Ints:
    """If all of `other` share one key, drops the points with that key from `block`."""
    if len(other) and (skip_keys[other] == skip_keys[other[0]]).all():
        return block[skip_keys[block] != skip_keys[other[0]]]
    return block


def _most_varied_axis(cloud: Cloud) -> Floats:
    """Returns the points' coordinates along the axis with the highest variance."""
    axis = np.argmax(cloud.positions(slice(0, None, 1 + len(cloud) // 256)).var(axis=0))
    return np.concatenate([cloud.positions(chunk)[:, axis].copy() for chunk in cloud.chunks()])


def sorted_rows(cloud: Cloud, key: Floats | Ints) -> Ints:
    """Returns the rows sorted by group, then by time, then by `key`."""
    return np.lexsort([key, *(limit.values for limit in reversed(cloud.axis_limits))]).astype(np.int32)


class PairFinder:
    """Finds neighbours tile by tile. A tile is one block of slots against another.

    By default slots are sorted by group, time and one coordinate, so most tiles can be skipped by their ranges.
    """

    def __init__(self, cloud: Cloud, rows: Ints | None = None, along: Floats | None = None) -> None:
        """`rows` overrides the slot order, and `along` the coordinate by which tiles are skipped."""
        self.cloud = cloud
        along = _most_varied_axis(cloud) if along is None else along
        self.rows = sorted_rows(cloud, along) if rows is None else rows
        self.axis_limits = [AxisLimit(limit.values[self.rows], limit.max_difference) for limit in cloud.axis_limits]
        self.screens = Screens(cloud, self.rows)
        self.block_size = 256 if cloud.dims < 8 or cloud.groups is not None else 1024
        self._along = along[self.rows]

    def blocks(self, slots: Ints) -> list[Ints]:
        return [slots[part] for part in slices(len(slots), self.block_size)]

    def overlapping(self, lefts: list[Ints], rights: list[Ints], length: float) -> Iterator[Ints]:
        """Yields, for each left block, the indices of the right blocks that could hold its neighbours."""
        axis_limits = [*self.axis_limits, AxisLimit(self._along, length * (1 + 1e-9))]
        values = np.stack([limit.values for limit in axis_limits], axis=1)
        widths = np.array([limit.max_difference for limit in axis_limits])
        lows = np.array([values[block].min(axis=0) for block in rights]).reshape(-1, len(axis_limits))
        highs = np.array([values[block].max(axis=0) for block in rights]).reshape(-1, len(axis_limits))
        for block in lefts:
            gaps = np.maximum(lows - values[block].max(axis=0), values[block].min(axis=0) - highs)
            yield np.flatnonzero((gaps <= widths).all(axis=1))

    def share_in_overlap(self, length: float) -> float:
        """Returns the fraction of pairs that the sort order cannot prune. Quadratic, so use it on a sample."""
        axis_limits = self.axis_limits or [AxisLimit(self._along, length)]
        return float(
            np.all([np.abs(values[:, None] - values) <= width for values, width in axis_limits], axis=0).mean()
        )

    def exact(self, first: Ints, second: Ints) -> Floats:
        """Returns the pairs' reduced distances in float64."""
        return self.cloud.reduced_distances_between(self.rows[first], self.rows[second])

    def find(
        self, radius: Radius, left: Ints, right: Ints | None = None, skip_keys: Callable[[], Ints] | None = None
    ) -> Iterator[Pairs]:
        """Yields batches of neighbours between two sets of slots, or each pair once within `left`.

        `skip_keys` returns a key per slot. Pairs with equal keys, such as points already in one component, may be
        left out. The keys may change from batch to batch.
        """
        lefts = self.blocks(left)
        rights = lefts if right is None else self.blocks(right)
        near = self.overlapping(lefts, rights, radius.length)
        tiles = [(i, j) for i, others in enumerate(near) for j in others.tolist() if right is not None or i <= j]
        screen = self.screens.float32(self.plan(radius)[0])

        def search(tile: tuple[int, int]) -> Pairs:
            keys = None if skip_keys is None else skip_keys()
            return self._in_tile(radius, screen, lefts[tile[0]], rights[tile[1]], keys)

        if len(left) * len(self.rows) * self.cloud.dims < 2**25:
            yield from map(search, tiles)
            return
        with serial_blas():
            yield from in_parallel(search, tiles)

    def plan(self, radius: Radius) -> tuple[int, float]:
        """Chooses from a sample how many axes to screen on. Returns that width and the estimated cost per pair."""
        dims = self.cloud.dims
        costs = {dims: float(dims)}
        if dims >= 24 and len(self.rows) >= 512:
            sample = np.linspace(0, len(self.rows) - 1, 512).astype(np.intp)
            left, right = sample[::2], sample[1::2]
            beyond = self.screens.bounds(radius.length)[1]
            neighbours = self.screens.sampled(dims, left, right, beyond)
            for width in sorted({dims * sixteenths // 16 for sixteenths in (1, 2, 3, 4, 5, 6, 8, 10, 12)}):
                # True neighbours pass at any width.
                share = self.screens.sampled(width, left, right, beyond) - neighbours
                costs[width] = width + share * dims * _COST_UNBATCHED
        width = min(costs, key=costs.__getitem__)
        return width, costs[width] + _COST_TO_SCAN

    def _in_tile(self, radius: Radius, screen: Screen, left: Ints, right: Ints, skip_keys: Ints | None) -> Pairs:
        """Returns the neighbours in one tile. If too many pairs pass the screen, it retries with a more precise one."""
        if skip_keys is not None:
            right = _without_shared_key(right, left, skip_keys)
            left = _without_shared_key(left, right, skip_keys)
            if not len(left) or not len(right):
                return left[:0], right[:0]
        estimates = screen.between_blocks(left, right)
        maybe = estimates <= float(self.screens.bounds(radius.length)[1])
        if skip_keys is not None:
            maybe &= skip_keys[left, None] != skip_keys[right]
        if left is right:
            maybe &= left[:, None] < right
        partial = screen.width < self.cloud.dims
        if partial and np.count_nonzero(maybe) * _COST_UNBATCHED > maybe.size:
            return self._in_tile(radius, self.screens.float32(), left, right, skip_keys)
        indices = np.flatnonzero(maybe)
        for limit in self.axis_limits:
            row, column = np.divmod(indices, len(right))
            indices = indices[np.abs(limit.values[left[row]] - limit.values[right[column]]) <= limit.max_difference]
        row = indices // len(right)
        first, second = left[row], right[indices - row * len(right)]
        if partial:
            return self.among(radius, first, second)
        near, undecided = self._classify(radius, screen, first, second, estimates.ravel()[indices])
        if screen.dtype is np.float32 and len(undecided) * _COST_OF_EXACT > maybe.size:
            return self._in_tile(radius, self.screens.float64(), left, right, skip_keys)
        return self._resolve(radius, first, second, near, undecided)

    def among(self, radius: Radius, first: Ints, second: Ints) -> Pairs:
        """Returns those of the given pairs that are within the radius."""
        screen = self.screens.float32()
        judged = self._classify(radius, screen, first, second, screen.between_pairs(first, second))
        return self._resolve(radius, first, second, *judged)

    def _classify(
        self, radius: Radius, screen: Screen, first: Ints, second: Ints, estimates: Floats
    ) -> tuple[Flags, Ints]:
        """Returns which pairs are certainly within the radius, and the indices of those that are too close to call."""
        within, beyond = map(float, self.screens.bounds(radius.length))
        near = estimates + 2 * (screen.margins[first] + screen.margins[second]) <= within
        return near, np.flatnonzero(~near & (estimates <= beyond))

    def _resolve(self, radius: Radius, first: Ints, second: Ints, near: Flags, undecided: Ints) -> Pairs:
        """Decides the undecided pairs exactly, and returns all that are within the radius."""
        near[undecided] = self.exact(first[undecided], second[undecided]) <= radius.reduced
        return first[near], second[near]
