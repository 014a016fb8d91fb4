"""Suggests eps from the k-distances and trial clusterings, and min-samples from the neighbour counts."""

from enum import Enum, auto
from math import ceil, floor, log, log10
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.neighbors.protocol import Search
from dbscan_cli.progress import status

# Forty round numbers to a power of ten, about 6% apart. A fixed ladder keeps the suggestion
# short to type, and still when a few rows change.
_RUNGS = [
    *(1, 1.05, 1.1, 1.2, 1.25, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9, 2, 2.1, 2.25, 2.4, 2.5, 2.65, 2.8, 3),
    *(3.2, 3.4, 3.6, 3.8, 4, 4.25, 4.5, 4.75, 5, 5.3, 5.6, 6, 6.3, 6.7, 7, 7.5, 8, 8.5, 9, 9.5),
]
_MOST_TRIALS, _CHEAP_VALUES = 24, 200_000  # past that many coordinates, half as many trials
_LARGEST_COUNT = 1e9  # that a histogram tells apart; weights can add up to far more
_SAME_ENTROPY, _LENGTH_OF_ONE_TRIAL = 0.1, 0.1
_FLAT_RISE, _STRAIGHT_BEND = 2.0, 0.25


class Doubt(Enum):
    FLAT = auto()
    STRAIGHT = auto()
    DUPLICATES = auto()


class Suggestion(NamedTuple):
    eps: float
    knee: float
    doubt: Doubt | None  # why the knee is not clear


class _Trial(NamedTuple):
    eps: float
    core_share: float
    entropy: float  # of the clusters' sizes: the logarithm of their effective number


def suggest_eps(search: Search, k_distances: Floats) -> Suggestion | None:
    """Returns a suggested eps, or None if no k-distance is positive and finite. `k_distances` are by slot."""
    finite = np.sort(k_distances)[: np.count_nonzero(np.isfinite(k_distances))]
    curve = finite[np.searchsorted(finite, 0, side="right") :]
    if not len(curve):
        return None
    knee, doubt = _knee(curve)
    if 2 * len(curve) < len(finite):
        doubt = Doubt.DUPLICATES
    candidates = ladder(min(curve[int(0.7 * len(curve))], knee * 1.5), 2 * knee)
    status.begin("Trying values of eps")
    # From the top down, so that a search can reuse the pairs that it found.
    is_cheap = len(k_distances) * search.cloud.dims <= _CHEAP_VALUES
    most = _MOST_TRIALS if is_cheap else _MOST_TRIALS // 2
    trials = [_trial(search, k_distances, eps) for eps in candidates[:: -ceil(len(candidates) / most)]]
    return Suggestion(_steadiest(trials[::-1]), knee, doubt)


def ladder(low: float, high: float) -> list[float]:
    """Returns the round numbers from `low` to `high`."""
    powers = range(floor(log10(low)), floor(log10(high)) + 1)
    values = (float(f"{rung}e{power}") for power in powers for rung in _RUNGS)
    return [value for value in values if low <= value <= high]


def around(eps: float, factors: tuple[float, ...]) -> list[float]:
    """Returns the round numbers nearest to some multiples of eps."""
    rungs = np.array(ladder(eps * min(factors) / 2, eps * max(factors) * 2))
    return sorted({float(rungs[np.abs(np.log(rungs / (eps * factor))).argmin()]) for factor in factors})


def _knee(curve: Floats) -> tuple[float, Doubt | None]:
    """Returns the point farthest below the chord of the curve's upper half, on a log scale, leaving out the top 1%."""
    stop = max(int(0.99 * len(curve)), 1)
    upper = curve[min(len(curve) // 2, stop - 1) : stop]
    upper = upper[:: 1 + len(upper) // 2**14]
    heights = np.log(upper) - np.log(upper[0])
    bends = np.linspace(0, 1, len(upper)) - heights / (heights[-1] or 1)
    knee = float(upper[bends.argmax()])
    if heights[-1] < np.log(_FLAT_RISE):
        return knee, Doubt.FLAT
    return knee, Doubt.STRAIGHT if bends.max() < _STRAIGHT_BEND else None


def _trial(search: Search, k_distances: Floats, eps: float) -> _Trial:
    """Connects the core points at one eps. The k-distances already say which those are, and borders do not matter."""
    core = k_distances <= eps
    labels = search.connect(search.cloud.radius(eps), core)
    starts = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))  # few, as clusters lie together
    clusters, number = np.unique(labels[starts], return_inverse=True)
    sizes = np.bincount(number, np.diff(starts, append=len(labels)))[clusters >= 0]
    shares = sizes / sizes.sum()
    return _Trial(eps, sizes.sum() / len(labels), float(-(shares * np.log(shares)).sum()))


def _steadiest(trials: list[_Trial]) -> float:
    """Returns the eps that ends the best stretch without merges: long, with many clusters and few points left out."""
    scores = {}
    for first, start in enumerate(trials):
        last = first
        while last + 1 < len(trials) and abs(trials[last + 1].entropy - start.entropy) < _SAME_ENTROPY:
            last += 1
        end = trials[last]
        # One lasting cluster still beats a passing split of it, so its entropy counts as a little over 0.
        length = log(end.eps / start.eps) + _LENGTH_OF_ONE_TRIAL
        scores[length * max(end.entropy, _SAME_ENTROPY) * end.core_share**2] = end.eps
    return scores[max(scores)]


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
    """Bins the counts up to their 99th percentile, in bins of a whole width."""
    top = max(1, ceil(min(float(np.quantile(counts, 0.99)), _LARGEST_COUNT)))
    width = ceil(top / 34)
    edges = np.arange(floor(min(counts.min(), 1)), top + width + 1, width)
    return Histogram(edges, np.histogram(counts, edges - 1e-6)[0])


def suggest_min_samples(counts: Floats) -> int | None:
    """Returns the first valley of the neighbour counts: noise lies to its left, and clusters to its right."""
    # Bins widen with the count, as the scatter of a count does.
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
