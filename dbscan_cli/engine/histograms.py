"""Histograms of distances and neighbour counts, and the min-samples that the counts suggest."""

from math import ceil, floor
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats

_LARGEST_COUNT = 1e9  # counts are clipped to this, since weights can add up to far more


class Histogram(NamedTuple):
    edges: Floats
    heights: Floats


def distance_histogram(distances: Floats) -> Histogram:
    """Bins the distances up to their 95th percentile."""
    finite = distances[np.isfinite(distances)]
    top = 0.0
    if len(finite):
        top = float(np.quantile(finite, 0.95) or finite.max())
    heights, edges = np.histogram(finite, 34, (0, top or 1))
    return Histogram(edges, heights)


def count_histogram(counts: Floats) -> Histogram:
    """Bins the counts up to their 99th percentile, in bins of integer width."""
    top = max(1, ceil(min(float(np.quantile(counts, 0.99)), _LARGEST_COUNT)))
    width = ceil(top / 34)
    edges = np.arange(floor(min(counts.min(), 1)), top + width + 1, width)
    return Histogram(edges, np.histogram(counts, edges - 1e-6)[0])


def suggest_min_samples(counts: Floats) -> int | None:
    """Returns the first significant valley in the histogram of neighbour counts, separating noise from clusters."""
    # Bins widen as the square root of the count, like the standard deviation of a Poisson count.
    bins = np.floor(2 * np.sqrt(np.minimum(counts, _LARGEST_COUNT)) + 1e-9).astype(np.intp)
    heights = np.bincount(bins).astype(float)
    firsts = np.ceil((np.arange(len(heights) + 1) / 2) ** 2)
    used = np.flatnonzero(np.diff(firsts) > 0)
    firsts, widths = firsts[used], np.diff(firsts)[used]
    density, error = heights[used] / widths, np.sqrt(heights[used] + 1) / widths
    peak = valley = 0
    for place in range(1, len(density)):
        fell = density[peak] - density[valley] > 2 * np.hypot(error[peak], error[valley])
        if fell and density[place] - density[valley] > 3 * np.hypot(error[place], error[valley]):
            return int(firsts[valley])
        if density[place] > density[peak] and not fell:
            peak = valley = place
        elif density[place] < density[valley]:
            valley = place
    return None
