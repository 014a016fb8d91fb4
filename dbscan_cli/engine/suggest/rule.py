"""Scores every eps by how many clusters it finds, how many rows they hold, and how long they last."""

from enum import Enum, auto
from math import log
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.suggest.curve import ONE_CLUSTER, EpsCurve, eps_curve, interpolated_curve
from dbscan_cli.engine.suggest.ladder import STEP
from dbscan_cli.engine.suggest.steps import largest_step
from dbscan_cli.progress import status

# The constants that choose eps. `benchmarks/run.py suggestions` moves each by a quarter.
DIVERSITY_SCALE = 0.5  # clusterings count as alike within about this much diversity
EPS_SCALE = 0.5  # and values of eps as near within about this much of their logarithm
AS_GOOD = 0.01  # of the scores within this share of the best, the smallest eps wins
CHANCE = 0.18  # about the evidence that uniform noise gives, times the square of its dimensions

# The constants that only decide what is said about it.
_CLEAR_EVIDENCE = 2  # times chance
_NEARLY_AS_GOOD = 0.88
_SAME_CLUSTERS = 0.1  # in diversity
_MOST_SCALES = 4

_LEAST_THINNED_MIN_SAMPLES, _LEAST_THINNED_ROWS = 20, 30_000
_MOST_EXACT_ROWS, _FEW_DIMS = 1_500_000, 3  # in more dimensions, ten runs cost more than the spanning tree


class Doubt(Enum):
    NO_CLUSTERS = auto()  # none beats chance, so the suggestion makes one
    WEAK_CLUSTERS = auto()
    MANY_DENSITIES = auto()
    DUPLICATES = auto()


class Scale(NamedTuple):
    """An eps with a good score, and the stretch around it over which its clusters last."""

    eps: float
    low: float
    high: float
    clusters: int
    score: float  # as a share of the best


class Suggestion(NamedTuple):
    eps: float
    knee: float
    doubt: Doubt | None
    alternatives: list[Scale]  # that score nearly as well
    lasting: list[Scale]  # all with clear evidence, best first
    curve: EpsCurve
    measured: NeighborIndex  # that the curve is of, which may be a sample
    min_samples: int  # in that index


def suggest_eps(index: NeighborIndex, min_samples: int) -> Suggestion | None:
    """Returns None if no k-distance is above 0 and finite."""
    cloud = index.cloud
    index, min_samples = _thinned(_with_fewer_weightless_rows(index), min_samples)
    cores = np.sort(index.cores(min_samples))
    zeros, finite = np.searchsorted(cores, 0, side="right"), np.searchsorted(cores, np.inf)
    if zeros == finite:
        return None
    step = largest_step(cloud)
    if len(cores) > _MOST_EXACT_ROWS and cloud.dims <= _FEW_DIMS:
        status.begin("Choosing eps")
        curve = interpolated_curve(index.search(None, min_samples), index.cores(min_samples), cores, step)
    else:
        curve = eps_curve(index.spanning_tree(min_samples), cores)
    knee, outlying = _knee_and_99th_percentile(cloud, cores[zeros:finite])

    allowed = curve.eps * (1 + 1e-6) >= min(step, curve.eps[-1])
    shares = curve.core_share * len(cores) / finite
    persistence = np.where(allowed & curve.is_measured, _persistence(curve.diversity, shares), 0)
    scores = np.log1p(curve.diversity) * shares * persistence
    best = int(np.argmax(scores >= scores.max() * (1 - AS_GOOD)))
    # Unlike the score, this does not grow with the number of chance fragments.
    evidence = -np.expm1(-curve.diversity) * shares**2 * persistence / _chance(cloud, min_samples)
    if evidence[best] < 1:
        whole = allowed & (curve.eps >= min(2 * knee, outlying)) & (curve.diversity < ONE_CLUSTER)
        whole[-1] = True
        reason = Doubt.DUPLICATES if 2 * zeros > finite else Doubt.NO_CLUSTERS
        return Suggestion(float(curve.eps[whole.argmax()]), knee, reason, [], [], curve, index, min_samples)

    doubt = None
    if 2 * zeros > finite:
        doubt = Doubt.DUPLICATES
    elif evidence[best] < _CLEAR_EVIDENCE:
        doubt = Doubt.WEAK_CLUSTERS
    elif _hides_clusters(curve, best, allowed & curve.is_measured, len(cores) / min_samples):
        doubt = Doubt.MANY_DENSITIES
    first, *others = _scales(curve, scores, best)
    clear = set(curve.eps[evidence >= _CLEAR_EVIDENCE].tolist())
    return Suggestion(
        eps=first.eps,
        knee=knee,
        doubt=doubt,
        alternatives=[scale for scale in others if scale.score >= _NEARLY_AS_GOOD],
        lasting=[scale for scale in (first, *others) if scale.eps in clear and scale.high > 1.1 * scale.low],
        curve=curve,
        measured=index,
        min_samples=min_samples,
    )


def _with_fewer_weightless_rows(index: NeighborIndex) -> NeighborIndex:
    """Returns all the rows that have weight and a sample of the others, if those are most. No k-distance changes."""
    cloud = index.cloud
    if cloud.weights is None:
        return index
    weighted = int(np.count_nonzero(cloud.weights))
    wanted = max(_LEAST_THINNED_ROWS, 4 * weighted)
    if len(cloud) - weighted < 2 * wanted:
        return index
    is_drawn = np.random.default_rng(0).random(len(cloud), np.float32) < wanted / (len(cloud) - weighted)
    return NeighborIndex(cloud.take(np.flatnonzero(is_drawn | (cloud.weights > 0))))


def _thinned(index: NeighborIndex, min_samples: int) -> tuple[NeighborIndex, int]:
    """Returns a sample with as much lower a min-samples, if that is large. Its k-distances are about the same."""
    cloud = index.cloud
    heaviest = 1.0 if cloud.weights is None else max(float(cloud.weights.max()), 1.0)
    share = max(_LEAST_THINNED_MIN_SAMPLES * heaviest / min_samples, _LEAST_THINNED_ROWS / len(cloud))
    if share > 0.5:
        return index, min_samples
    fewer = round(share * min_samples)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(cloud), np.float32) < fewer / min_samples)
    return NeighborIndex(cloud.take(rows)), fewer


def _persistence(diversity: Floats, values: Floats) -> Floats:
    """Returns, for each eps, a mean of the values at nearby eps, each counted as far as its diversity is alike."""
    reach = round(6 * EPS_SCALE / STEP)
    nearness = np.exp(-np.abs(np.arange(-reach, reach + 1)) * STEP / EPS_SCALE)

    def nearby(values: Floats) -> Floats:
        return np.lib.stride_tricks.sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1)

    likeness = np.exp(-np.abs(nearby(diversity) - diversity[:, None]) / DIVERSITY_SCALE)
    return (likeness * nearby(values)) @ nearness / nearness.sum()


def _chance(cloud: Cloud, min_samples: int) -> float:
    """Returns the evidence for clusters that noise gives. Chance gaps are rarer with more dimensions and neighbours."""
    dims = cloud.dims - 1 if cloud.metric in (Metric.HAVERSINE, Metric.COSINE) else cloud.dims
    return CHANCE / min(dims, 5) ** 2 * (5 / np.clip(min_samples, 2, 20)) ** 0.5


def _scales(curve: EpsCurve, scores: Floats, best: int) -> list[Scale]:
    """Returns the best eps, and then the best that differ from all before them both in size and in their clusters."""
    scales: list[Scale] = []
    remaining, place = scores.copy(), best
    while len(scales) < _MOST_SCALES and remaining[place] > 0:
        differences = np.abs(curve.diversity - curve.diversity[place])
        same = (differences < _SAME_CLUSTERS) & (curve.core_share > curve.core_share[place] / 2)
        breaks = np.flatnonzero(~np.pad(same, 1)) - 1
        low, high = curve.eps[breaks[breaks < place].max() + 1], curve.eps[breaks[breaks > place].min() - 1]
        share = float(scores[place] / scores.max())
        scales.append(Scale(float(curve.eps[place]), float(low), float(high), int(curve.clusters[place]), share))
        remaining[(np.abs(np.log(curve.eps / curve.eps[place])) < log(1.25)) | (differences < 2 * _SAME_CLUSTERS)] = 0
        place = int(remaining.argmax())
    return scales


def _hides_clusters(curve: EpsCurve, best: int, allowed: Flags, neighbourhoods: float) -> bool:
    """Returns whether several times as many clusters, large and lasting, part only where many rows are left out.

    `neighbourhoods` is the rows over min-samples.
    """
    share = curve.core_share / curve.core_share[best]
    more = allowed & (curve.diversity > curve.diversity[best] + 1) & (share > 0.2) & (share < 0.75)
    large = curve.core_share * neighbourhoods * np.exp(-curve.diversity) > 10
    return bool((more & large & (_persistence(curve.diversity, np.ones(len(share))) > 0.45)).any())


def _knee_and_99th_percentile(cloud: Cloud, cores: Floats) -> tuple[float, float]:
    """Returns two k-distances. The knee is farthest below the chord from the median to the other, on a log scale."""
    stop = max(int(0.99 * len(cores)), 1)
    upper = cores[min(len(cores) // 2, stop - 1) : stop]
    upper = cloud.from_length(cloud.metric.reduced_to_length(upper[:: 1 + len(upper) // 2**14]))
    heights = np.log(upper) - np.log(upper[0])
    bends = np.linspace(0, 1, len(upper)) - heights / (heights[-1] or 1)
    return float(upper[bends.argmax()]), float(upper[-1])
