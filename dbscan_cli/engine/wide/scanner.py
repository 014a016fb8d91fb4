"""Splits a wide-search query into tiles, and runs the kernel on them in parallel."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.graph.edge_lists import Reachability
from dbscan_cli.engine.metrics import L2
from dbscan_cli.engine.wide.axes import nearby_ranks, principal_components, widest_first
from dbscan_cli.engine.wide.filter import LeftBlock, RightBatch
from dbscan_cli.engine.wide.kernel import NO_KEY, FoundPairs, Heaps, PairRules, scan
from dbscan_cli.engine.wide.vectors import BOXED_AXES, WideVectors, centred, prepared
from dbscan_cli.native.lanes import LANES
from dbscan_cli.threads import for_each, in_parallel, serial_blas, slices

Pairs = tuple[Ints, Ints]

_BLOCK, _LONGEST_TILE = 32 * LANES, 1024 * LANES
_BATCH = 2**16  # pairs
_CACHE_LINE = 64
_ROUNDING_MARGIN = 1e-12  # a relative margin for the rounding error of converting a length
_NO_HEAPS = Heaps(0, np.empty((0, 0), np.int32), np.empty((0, 0)), np.empty(0, np.int32))


class ScanTile(NamedTuple):
    """A block of the left points against the right points from `start` to `stop`."""

    block: slice
    start: int
    stop: int


class Shortlists(NamedTuple):
    """Candidate nearest neighbours of some points. Each true reduced distance lies between `lows` and `highs`."""

    slots: Ints  # [row]
    targets: Ints  # [row, entry]
    lows: Floats  # [row, entry]: infinite where there is no entry
    highs: Floats
    bounds: Floats  # [row]: a lower bound on the distance to every unlisted point

    def select(self, rows: Flags | Ints | slice) -> "Shortlists":
        return Shortlists(self.slots[rows], self.targets[rows], self.lows[rows], self.highs[rows], self.bounds[rows])


class Scanner:
    """Finds neighbours with the kernel. Slots are sorted by group and time, and then keep nearby points together."""

    def __init__(self, cloud: Cloud) -> None:
        self.cloud, limits = cloud, cloud.axis_limits
        with serial_blas():
            components, axes = principal_components(cloud), widest_first(cloud)
            keys = [nearby_ranks(cloud, components), *(limit.values for limit in reversed(limits))]
            self.rows = np.lexsort(keys).astype(np.int32)
            points, self._scale = centred(cloud, self.rows, axes)
            self._vectors = prepared(cloud, points, self._scale, None if components is None else components[axes])
        self._limit_values = np.array([limit.values[self.rows] for limit in limits]).reshape(len(limits), len(cloud))
        self._max_differences = np.array([limit.max_difference for limit in limits], np.float64)

    def exact(self, first: Ints, second: Ints) -> Floats:
        """Returns the pairs' reduced distances in float64."""
        return self.cloud.reduced_distances_between(self.rows[first], self.rows[second])

    def within(
        self, radii: Floats, left: Ints, right: Ints | None = None, skip_keys: Callable[[], Ints] | None = None
    ) -> Iterator[Pairs]:
        """Yields batches of the right slots within each left slot's reduced radius, or each pair once within `left`.

        `skip_keys` returns a key per slot. Pairs with equal keys, such as points already in one component, may be
        left out. The keys may change from batch to batch.
        """
        lefts = left.astype(np.int32)
        rights = lefts if right is None else right.astype(np.int32)
        rules = self._rules(right is None, self._cutoffs(radii))

        def search(tile: ScanTile) -> tuple[Pairs, ScanTile]:
            keyed = rules if skip_keys is None else rules._replace(keys=skip_keys())
            found = self._scan(keyed, lefts, rights, tile, _NO_HEAPS)
            count, reached = found.progress.tolist()
            first, second = found.first[:count], found.second[:count]
            highs = self._upper_bounds(first, second, found.lows[:count])
            return self.within_radii(radii, first, second, highs), tile._replace(start=reached)

        tiles = self._tiles(lefts, rights)
        while tiles:
            searched, tiles = in_parallel(search, tiles), []
            for pairs, rest in searched:
                yield pairs
                if rest.start < rest.stop:
                    tiles.append(rest)

    def within_radii(self, radii: Floats, first: Ints, second: Ints, highs: Floats) -> Pairs:
        """Returns the pairs within the first point's reduced radius. Exact distances decide where the bounds cannot."""
        near = highs <= radii[first]
        near[~near] = self.exact(first[~near], second[~near]) <= radii[first[~near]]
        return first[near], second[near]

    def shortlists(
        self, left: Ints, right: Ints | None, size: int, caps: Floats, reachability: Reachability | None = None
    ) -> Shortlists:
        """Finds, for each left point, up to `size` nearest candidates in `right` within its cap, a reduced distance.

        If `right` is None, the left points are searched among themselves and each pair is visited once.
        """
        lefts = left.astype(np.int32)
        rights = lefts if right is None else right.astype(np.int32)
        rules = self._rules(right is None, np.zeros(len(self.rows)))
        rules.cutoffs[lefts] = self._cutoffs(caps)
        if reachability is not None:
            floors = self._lengths(reachability.core_dists) * (1 - _ROUNDING_MARGIN)
            rules = rules._replace(keys=reachability.components.astype(np.int32), floors=floors)
        lows = np.repeat(rules.cutoffs[lefts, None], size, axis=1)
        lists = Heaps(size, np.full(lows.shape, -1, np.int32), lows, np.zeros(len(left), np.int32))
        if right is None and reachability is None:
            lists.targets[:, -1], lows[:, -1] = lefts, 0
        for_each(lambda tile: self._scan(rules, lefts, rights, tile, lists), self._tiles(lefts, rights))

        is_empty = lists.targets < 0
        highs = self._upper_bounds(lefts[:, None], lists.targets, lows)
        lows = self._reduced(lows * (1 - _ROUNDING_MARGIN))
        bounds = np.where(is_empty.any(axis=1), caps, lows[:, 0])
        if reachability is not None:
            core_dists = reachability.core_dists[lists.targets]
            lows, highs = np.maximum(lows, core_dists), np.maximum(highs, core_dists)
        lows[is_empty] = highs[is_empty] = np.inf
        return Shortlists(lefts, lists.targets, lows, highs, bounds)

    def _lengths(self, reduced: Floats | float) -> Floats:
        return self.cloud.metric.reduced_to_length(reduced) * self._scale

    def _cutoffs(self, reduced: Floats | float) -> Floats:
        """Converts reduced distances to the kernel's scaled lengths, rounding up. Infinity becomes a finite maximum."""
        return np.minimum(self._lengths(reduced) * (1 + _ROUNDING_MARGIN) + 2.0**-60, 4.0 * self._vectors.dims)

    def _reduced(self, lengths: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.square(lengths / self._scale) if self._vectors.norm == L2 else lengths / self._scale

    def _upper_bounds(self, first: Ints, second: Ints, lows: Floats) -> Floats:
        """Returns upper bounds on the pairs' reduced distances, given the kernel's lower bounds."""
        errors = self._vectors.errors
        return self._reduced((lows + 2 * (errors[first] + errors[second])) * (1 + 3 * self._vectors.precision))

    def _rules(self, is_symmetric: bool, cutoffs: Floats) -> PairRules:
        keys, limits = np.full(len(cutoffs), NO_KEY, np.int32), (self._limit_values, self._max_differences)
        return PairRules(is_symmetric, cutoffs, np.zeros(len(cutoffs)), keys, len(self._limit_values), *limits)

    def _overlapping(self, left: Ints, right: Ints) -> Iterator[Ints]:
        """Yields, for each block of `left`, the blocks of `right` that its groups and times do not rule out."""

        def ranges(slots: Ints) -> list[Floats]:
            values, starts = self._limit_values[:, slots].T, np.arange(0, len(slots), _BLOCK)
            return [pick.reduceat(values, starts) for pick in (np.minimum, np.maximum)]

        lows, highs = ranges(right)
        for low, high in zip(*ranges(left), strict=True):
            yield np.flatnonzero((np.maximum(lows - high, low - highs) <= self._max_differences).all(axis=1))

    def _tiles(self, left: Ints, right: Ints) -> list[ScanTile]:
        """Returns the tiles, those near the diagonal first: their close pairs shrink the radii for the rest."""
        if not len(left) or not len(right):
            return []
        blocks, overlaps = slices(len(left), _BLOCK), self._overlapping(left, right)
        middles = np.searchsorted(right, left[::_BLOCK]) // _BLOCK * _BLOCK
        steps = [0, _BLOCK, 6 * _BLOCK, *range(_LONGEST_TILE, len(right), _LONGEST_TILE)]
        steps = sorted({*steps, (ceil(len(right) / _BLOCK) + 1) * _BLOCK})
        found = []
        for block, middle, overlap in zip(blocks, middles.tolist(), overlaps, strict=True):
            if not len(overlap):
                continue
            first = block.start if left is right else int(overlap[0]) * _BLOCK
            last = min((int(overlap[-1]) + 1) * _BLOCK, len(right))
            for near, far in pairwise(steps):
                for start, stop in ((middle + near, middle + far), (middle - far, middle - near)):
                    if max(start, first) < min(stop, last):
                        found.append((near, ScanTile(block, max(start, first), min(stop, last))))
        return [tile for _, tile in sorted(found, key=lambda each: each[0])]

    def _scan(self, rules: PairRules, left: Ints, right: Ints, tile: ScanTile, lists: Heaps) -> FoundPairs:
        block = _block(self._vectors, left[tile.block], tile.block.start, rules.keys)
        batch = RightBatch(
            np.empty(LANES, np.int32), *(np.zeros((rows, LANES), np.float32) for rows in (BOXED_AXES, 1, 1, 1, 1))
        )
        room = 0 if lists.size else _BATCH + _BLOCK * LANES
        found = FoundPairs(
            _BATCH, np.array([0, tile.start]), np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room)
        )
        scan(1, self._vectors, rules, block, batch, right, tile.stop, lists, found)
        return found


def _block(vectors: WideVectors, slots: Ints, start: int, keys: Ints) -> LeftBlock:
    """Packs the left points into panels, repeating the last point to fill the last panel."""
    panels = np.pad(slots, (0, -len(slots) % LANES), "edge").reshape(-1, LANES)
    leading, errors = vectors.leading[panels], 3 * vectors.errors[panels].max(axis=1, keepdims=True)
    keys = keys[panels]
    return LeftBlock(
        start,
        len(slots),
        slots,
        columns=_packed(leading),
        half_norms=vectors.half_norms[panels],
        tail_norms=_packed(vectors.tail_norms[panels]),
        low=(leading[:, :, :BOXED_AXES].min(axis=1) - errors).astype(np.float32),
        high=(leading[:, :, :BOXED_AXES].max(axis=1) + errors).astype(np.float32),
        keys=np.where((keys == keys[:, :1]).all(axis=1), keys[:, 0], np.int32(NO_KEY)),
        limits=np.full(panels.shape, -np.inf, np.float32),
        highest_limits=np.empty(len(panels), np.float32),
    )


def _packed(values: Floats) -> Floats:
    """Transposes [panel, lane, axis] to [panel, axis * LANES + lane], aligned to a cache line for speed."""
    spare = np.empty(values.size + _CACHE_LINE, np.float32)
    start = -spare.ctypes.data % _CACHE_LINE // spare.itemsize
    packed = spare[start : start + values.size].reshape(len(values), -1, LANES)
    packed[:] = values.transpose(0, 2, 1)
    return packed.reshape(len(values), -1)
