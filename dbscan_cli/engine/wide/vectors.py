"""Prepares wide vectors for the kernel, and proves the two bounds that it relies on.

Let a and b be centred, scaled points with d axes, x the float32 copy of a, and u = 2⁻²⁴ its unit roundoff.

**The filter** prunes a pair after w axes. Take any orthonormal axes. By Cauchy-Schwarz, the axes after the
first w add at most tail(a)·tail(b) to a·b, where `tail` is a point's norm along them. So

    |a - b|²/2  >=  |a|²/2 + |b|²/2 - (a·b over the first w axes) - tail(a)·tail(b).

With S = |a|² + |b|², rounding moves the right side by less than (w + 9)·u·S:
- A point is rounded, rotated in float64 by axes that are orthonormal to within u/16, and rounded again. That moves it
  by under 3u·|a|, and the products by under 3u·S. The squared lengths are those of x, and move by under 2u·S.
- A squared tail is a difference of squared lengths, so its error is under 4u·|a|². It is raised by 16u·|a|², and so is
  never too low. Tails that are too high only lower the bound.
- The kernel adds w + 3 terms in float32, whose sizes sum to about S, for under (w + 4)·u·S.
The margin of (2w + 32)·u·S is subtracted in advance. Under the other norms the filter is the distance over the first w
axes, unrotated, and its limit is raised by the errors below. Boxes around points are widened by 4u·|a| or more.

**The full distance** of a surviving pair takes float32 differences over all axes. Each point is off by at most
u·|a| in the metric's own norm, which `errors` doubles. Sums of terms of one sign add a relative error of at most
(d + 2)·u, which `precision` doubles. The doubling also covers the rounding of the exact float64 distance.
"""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.metrics import L1, L2, L_INF
from dbscan_cli.native.lanes import LANES
from dbscan_cli.threads import for_each

STAGE = 16  # axes added between two tests of the filter's bound
BOXED_AXES = 16

ROUNDOFF = 2.0**-24
_SAMPLE = 512
_ORDERS = {L2: 2, L1: 1, L_INF: np.inf}


class WideVectors(NamedTuple):
    """The points in the kernel's format. Arrays are indexed by slot, and lengths are scaled like the points."""

    norm: int
    dims: int  # at least LANES, with axes of zeros if need be
    points: Floats  # [slot, axis]
    errors: Floats  # a bound on how far rounding has moved the point
    precision: float  # the relative error of a float32 distance
    width: int  # the number of axes that the filter uses
    leading: Floats  # [slot, axis]: those axes, highest variance first
    half_norms: Floats  # half the squared norm, minus the margin; 0 unless the norm is L2
    tail_norms: Floats  # [slot, stage]: the norm over the axes after that stage; 0 unless the norm is L2
    slack: float  # what to add to the filter's limit


def centred(cloud: Cloud, rows: Ints, axes: Ints) -> tuple[Floats, float]:
    """Returns the points in float32, centred and scaled into the unit cube, and that scale."""
    sample = cloud.positions(rows[:: max(1, len(rows) // _SAMPLE)])
    centre = np.sort(sample, axis=0)[len(sample) // 2]
    scale = 2.0 ** -max(np.frexp(2 * cloud.extent)[1].item(), -500)
    points = np.zeros((len(rows), max(cloud.dims, LANES)), np.float32)

    def fill(part: slice) -> None:
        offsets = cloud.positions(rows[part]) - centre
        offsets *= scale
        points[part, : cloud.dims] = offsets.astype(np.float32).take(axes, axis=1)

    for_each(fill, cloud.chunks())
    return points, scale


def prepared(cloud: Cloud, points: Floats, scale: float, components: Floats | None) -> WideVectors:
    """Precomputes the kernel's norms and error bounds for centred float32 `points`, rotated by any `components`."""
    (size, dims), norm = points.shape, cloud.metric.norm
    leading = points if components is None else np.empty((size, components.shape[1]), np.float32)
    width = min(leading.shape[1], cloud.dims)
    starts = np.arange(0, width, STAGE)
    lengths, half_norms, tail_norms = (
        np.empty(size),
        np.zeros(size, np.float32),
        np.zeros((size, len(starts)), np.float32),
    )
    in_stage = np.arange(width)[:, None] < starts + STAGE
    underflow = dims * (2.0**-60 + scale * 2.0**-537)  # covers squares that underflow, in float32 or unscaled

    def fill(part: slice) -> None:
        block = points[part].astype(np.float64)
        if norm != L2:
            lengths[part] = np.linalg.norm(block, _ORDERS[norm], axis=1)
            return
        squares = np.vecdot(block, block)
        if components is not None:
            leading[part] = block @ components
        taken = np.square(leading[part, :width], dtype=np.float64) @ in_stage
        tail_norms[part] = np.sqrt(np.maximum(squares[:, None] * (1 + 16 * ROUNDOFF) - taken, 0))
        half_norms[part] = squares * (0.5 - (2 * width + 32) * ROUNDOFF) - underflow**2
        lengths[part] = np.sqrt(squares)

    for_each(fill, cloud.chunks())
    errors = 2 * ROUNDOFF * lengths + underflow
    slack = 0.0 if norm == L2 else 4 * float(errors.max())
    return WideVectors(
        norm, dims, points, errors, 2 * (dims + 2) * ROUNDOFF, width, leading, half_norms, tail_norms, slack
    )
