"""Screens pairs: computes lower bounds on many distances at once by a matrix product.

For centred points a and b, half their squared distance is |a|²/2 + |b|²/2 - a·b. With w axes and unit roundoff u,
rounding the points changes that by at most 2u·S, where S = |a|² + |b|²; the squared norms add w·u·S/2, and the product
(w + 2)·u·S. A margin of (2w + 16)·u·S is subtracted in advance. So an estimate is never too high, and is too low by at
most twice the margin.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.metrics import L1, L_INF
from dbscan_cli.threads import for_each, slices

_SAMPLE = 512


class Screen:
    """Estimates half squared distances over the first `width` axes. Leaving axes out can only lower an estimate."""

    def __init__(self, points: Callable[[Any], Floats], size: int, width: int, dtype: type[np.floating]) -> None:
        self.points, self.width, self.dtype = points, width, dtype
        squares = np.empty(size, dtype)
        for part in slices(size, max(1, 2**17 // width)):
            block = points(part)
            squares[part] = np.einsum("ij,ij->i", block, block)
        precision = np.finfo(dtype)
        self.margins = (width + 8) * (precision.eps * squares + 16 * precision.smallest_normal)
        self._half_norms = squares / 2 - self.margins

    def _extended(self, slots: Ints, half_at: int) -> Floats:
        """Returns the points with two extra columns, which make the matrix product add both half squared norms."""
        block = np.ones((len(slots), self.width + 2), self.dtype)
        block[:, : self.width] = self.points(slots)
        block[:, self.width + half_at] = self._half_norms[slots]
        return block

    def between_blocks(self, left: Ints, right: Ints, out: Floats | None = None) -> Floats:
        """Returns the matrix of estimates between two sets of slots."""
        negated = self._extended(left, 0)
        negated[:, : self.width] *= -1
        return np.matmul(negated, self._extended(right, 1).T, out=out)

    def between_pairs(self, first: Ints, second: Ints) -> Floats:
        estimates = self._half_norms[first] + self._half_norms[second]
        for part in slices(len(first), max(1, 2**16 // self.width)):
            estimates[part] -= np.vecdot(self.points(first[part]), self.points(second[part]))
        return estimates


class Screens:
    """Creates and caches a cloud's screens. Points are centred, scaled into the unit cube, and widest axes first."""

    def __init__(self, cloud: Cloud, rows: Ints) -> None:
        self._cloud, self._rows = cloud, rows
        sample = cloud.positions(rows[:: max(1, len(rows) // _SAMPLE)])
        self._centre = np.sort(sample, axis=0)[len(sample) // 2]
        self.axes = np.argsort(-np.abs(sample - self._centre).mean(axis=0))
        self.scale = 2.0 ** -max(np.frexp(2 * cloud.extent)[1].item(), -500)
        self.points32 = np.empty((len(rows), cloud.dims), np.float32)
        self._made: dict[tuple[int, type], Screen] = {}

        def fill(part: slice) -> None:
            self.points32[part] = self._centred(part).astype(np.float32).take(self.axes, axis=1)

        for_each(fill, cloud.chunks())

    def _centred(self, slots: Any) -> Floats:
        centred = self._cloud.positions(self._rows[slots]) - self._centre
        centred *= self.scale
        return centred

    def _screen(self, points: Callable[[Any], Floats], width: int, dtype: type[np.floating]) -> Screen:
        if (width, dtype) not in self._made:
            self._made[width, dtype] = Screen(points, len(self._rows), width, dtype)
        return self._made[width, dtype]

    def float32(self, width: int | None = None) -> Screen:
        """Returns the float32 screen over `width` axes, or over all."""
        width = width or self._cloud.dims
        return self._screen(lambda slots: self.points32[slots, :width], width, np.float32)

    def float64(self) -> Screen:
        """Returns the float64 screen, for blocks in which float32 leaves too many pairs undecided."""
        return self._screen(self._centred, self._cloud.dims, np.float64)

    def sampled(self, width: int, left: Ints, right: Ints, beyond: float) -> float:
        """Returns the fraction of the pairs between two blocks that pass a screen of this width."""
        points = self.points32[np.concatenate([left, right]), :width]
        screen, slots = Screen(points.__getitem__, len(points), width, np.float32), np.arange(len(points))
        return float(np.mean(screen.between_blocks(slots[: len(left)], slots[len(left) :]) <= beyond))

    def bounds(self, length: Any) -> tuple[Any, Any]:
        """Returns two half squared distances: below the first a pair is within `length`, above the second it is not."""
        dims, norm = self._cloud.dims, self._cloud.metric.norm
        half_square = np.minimum(np.minimum(length, 1e154) * self.scale, 4.0 * dims) ** 2 / 2
        within = half_square / dims if norm == L1 else half_square
        beyond = half_square * dims if norm == L_INF else half_square
        return within * (1 - 1e-6), beyond * (1 + 1e-6)
