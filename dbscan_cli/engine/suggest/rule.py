"""Suggests an eps: scores each one by how many clusters it finds, how many rows they hold, and how long they last.

One minimum spanning tree gives DBSCAN's clusters at every eps. The smallest eps within 1% of the best score wins:

    score = log(1 + D) × c × persistence

c is the share of core rows. D, the diversity, is the logarithm of the effective number of clusters, which is
1 / P(two core rows are in the same cluster). The persistence is the mean of c over nearby eps, weighted by
exp(-|Δ ln eps| / EPS_SCALE), where each c is first multiplied by exp(-|ΔD| / DIVERSITY_SCALE).
"""

from enum import Enum, auto
from math import log
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.suggest.curve import ONE_CLUSTER, EpsCurve, final_clusters, measure_curve
from dbscan_cli.engine.suggest.ladder import LOG_STEP, largest_step
from dbscan_cli.engine.suggest.subsets import thinned, with_fewer_weightless_rows, without_duplicates

# The main constants of the score. `benchmarks/run.py labelled` changes each by a quarter.
DIVERSITY_SCALE = 0.5  # two clusterings are similar if their diversities differ by less than about this
EPS_SCALE = 0.5  # two values of eps are near if their logarithms differ by less than about this
AS_GOOD = 0.01  # the smallest eps whose score is within this share of the best score wins
CHANCE = 0.18  # about the evidence that uniform noise gives, times the square of its dimensions

_CLEAR_EVIDENCE = 2  # times chance
# Times chance. The fringe of one Gaussian cluster gives up to about 1.4, and more below min-samples 5.
_FRINGE_EVIDENCE = 1.6
_FRAGMENT = 0.1  # with less evidence, clusters under this share of the largest are fragments of its fringe
_FRINGE_FACTOR = 4  # how far eps may grow to absorb them
_FAR_FACTOR = 10  # clusters are far apart if this many times eps does not join them

# These only affect the notes and the report.
_NEARLY_AS_GOOD = 0.88
_SAME_CLUSTERS = 0.1  # a difference in diversity
_MAX_PLATEAUS = 4


class Doubt(Enum):
    """Why a suggestion comes with a warning."""

    NO_CLUSTERS = auto()  # no eps beats chance, so the suggestion keeps the rows together
    WEAK_CLUSTERS = auto()
    MANY_DENSITIES = auto()
    DUPLICATES = auto()


class Plateau(NamedTuple):
    """An eps with a good score, and the range around it in which the clusters stay the same."""

    eps: float
    low: float
    high: float
    clusters: int
    score: float  # as a share of the best


class Suggestion(NamedTuple):
    eps: float
    knee: float  # of the sorted k-distances
    doubt: Doubt | None
    alternatives: list[Plateau]  # others that score nearly as well
    lasting: list[Plateau]  # all with clear evidence, best first
    curve: EpsCurve
    measured: NeighborIndex  # the rows that the curve describes: no duplicates, and perhaps a sample
    min_samples: int  # for those rows
    duplicate_share: float  # of the rows, which were left out


def suggest_eps(index: NeighborIndex, min_samples: int) -> Suggestion | None:
    """Suggests an eps from the distinct rows. Returns None if every k-distance is 0 or infinite."""
    distinct = without_duplicates(index)
    suggestion = _best_eps(distinct, min_samples)
    if distinct is index:
        return suggestion
    if suggestion is None:  # too few distinct rows for any to be core
        return _best_eps(index, min_samples)

    # Duplicates form clusters of their own, so the notes need the counts for all the rows.
    alternatives = []
    for plateau in suggestion.alternatives:
        labels = _core_labels(index, min_samples, plateau.eps)
        alternatives.append(plateau._replace(clusters=len(np.unique(labels[labels >= 0]))))
    share = 1 - len(distinct.cloud) / len(index.cloud)
    doubt = Doubt.DUPLICATES if share > 0.5 else suggestion.doubt
    return suggestion._replace(doubt=doubt, alternatives=alternatives, duplicate_share=share)


def _best_eps(index: NeighborIndex, min_samples: int) -> Suggestion | None:
    cloud = index.cloud
    index, min_samples = thinned(with_fewer_weightless_rows(index), min_samples)
    cores = np.sort(index.cores(min_samples))
    zeros, finite = np.searchsorted(cores, 0, side="right"), np.searchsorted(cores, np.inf)
    if zeros == finite:
        return None
    step = largest_step(cloud)
    curve = measure_curve(index, min_samples, cores, step)
    knee, outlying = _knee_and_99th_percentile(cloud, cores[zeros:finite])

    allowed = curve.eps * (1 + 1e-6) >= min(step, curve.eps[-1])
    settled = _first_settled(curve, allowed & (curve.eps >= min(2 * knee, outlying)))
    shares = curve.core_share * len(cores) / finite
    persistence = np.where(allowed & curve.is_measured, _persistence(curve.diversity, shares), 0)
    scores = np.log1p(curve.diversity) * shares * persistence
    best = int(np.argmax(scores >= scores.max() * (1 - AS_GOOD)))
    # Unlike the score, the evidence does not grow with the number of chance fragments.
    evidence = -np.expm1(-curve.diversity) * shares**2 * persistence / _chance(cloud, min_samples)

    doubt, plateaus = None, []
    may_be_fringe = evidence[best] < _FRINGE_EVIDENCE * max(1, 5 / min_samples)
    if evidence[best] < 1 or (may_be_fringe and _is_one_cluster_with_fringe(index, min_samples, curve.eps[best])):
        doubt, best = Doubt.NO_CLUSTERS, settled
    else:
        if evidence[best] < _CLEAR_EVIDENCE:
            doubt = Doubt.WEAK_CLUSTERS
        elif _hides_clusters(curve, best, allowed & curve.is_measured, len(cores) / min_samples):
            doubt = Doubt.MANY_DENSITIES
        # Beside a far group the score keeps rising as eps swallows outliers, although the clusters stay the same.
        if np.ptp(curve.diversity[[settled, best, _index_at_multiple(curve, _FAR_FACTOR)[best]]]) < ONE_CLUSTER:
            best = min(best, settled)
        plateaus = _plateaus(curve, scores, best)
    clear = set(curve.eps[evidence >= _CLEAR_EVIDENCE].tolist())
    return Suggestion(
        eps=float(curve.eps[best]),
        knee=knee,
        doubt=Doubt.DUPLICATES if 2 * zeros > finite else doubt,
        alternatives=[plateau for plateau in plateaus[1:] if plateau.score >= _NEARLY_AS_GOOD],
        lasting=[plateau for plateau in plateaus if plateau.eps in clear and plateau.high > 1.1 * plateau.low],
        curve=curve,
        measured=index,
        min_samples=min_samples,
        duplicate_share=0,
    )


def _core_labels(index: NeighborIndex, min_samples: int, eps: float) -> Ints:
    """Returns each core point's cluster by slot, and -1 for the other points."""
    search, radius = index.search(eps, min_samples), index.cloud.radius(eps)
    min_weight = index.cloud.min_weight(min_samples)
    return search.connect(radius, search.count(radius, min_weight) >= min_weight)


def _is_one_cluster_with_fringe(index: NeighborIndex, min_samples: int, eps: float) -> bool:
    """Returns whether the second-largest cluster is a mere fragment beside the largest, summed over the groups."""
    labels = _core_labels(index, min_samples, eps)
    groups = final_clusters(index.search(eps, min_samples), index.cores(min_samples))
    sizes = np.bincount(labels[labels >= 0])
    group_of = np.zeros(len(sizes), np.int32)
    group_of[labels[labels >= 0]] = groups[labels >= 0]
    clusters = np.flatnonzero(sizes)
    clusters = clusters[np.lexsort((-sizes[clusters], group_of[clusters]))]
    ranks = np.arange(len(clusters)) - np.searchsorted(group_of[clusters], group_of[clusters])  # within each group
    return bool(sizes[clusters[ranks == 1]].sum() < _FRAGMENT * sizes[clusters[ranks == 0]].sum())


def _first_settled(curve: EpsCurve, allowed: Flags) -> int:
    """Returns the position of an eps that joins nearby rows, but leaves far groups apart.

    It starts at the first allowed eps from which doubling merges almost nothing. It then grows by up to
    `_FRINGE_FACTOR` to where the clusters are fewest, which absorbs chance clusters in the fringe.
    """
    is_settled = allowed & (curve.diversity - curve.diversity[_index_at_multiple(curve, 2)] < ONE_CLUSTER)
    is_settled[-1] = True
    first = int(is_settled.argmax())
    return first + int(curve.clusters[first : _index_at_multiple(curve, _FRINGE_FACTOR)[first] + 1].argmin())


def _index_at_multiple(curve: EpsCurve, factor: float) -> Ints:
    """Returns, for each eps, the position of that eps times `factor`, or the last position."""
    return np.minimum(np.searchsorted(curve.eps, factor * curve.eps), len(curve.eps) - 1)


def _persistence(diversity: Floats, values: Floats) -> Floats:
    """Averages the values around each eps, weighted by how near each eps is and how similar its diversity."""
    reach = round(6 * EPS_SCALE / LOG_STEP)
    nearness = np.exp(-np.abs(np.arange(-reach, reach + 1)) * LOG_STEP / EPS_SCALE)

    def nearby(values: Floats) -> Floats:
        return np.lib.stride_tricks.sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1)

    likeness = np.exp(-np.abs(nearby(diversity) - diversity[:, None]) / DIVERSITY_SCALE)
    return (likeness * nearby(values)) @ nearness / nearness.sum()


def _chance(cloud: Cloud, min_samples: int) -> float:
    """Returns the evidence that uniform noise gives. Chance gaps are rarer with more dimensions and neighbours."""
    dims = cloud.dims - 1 if cloud.metric in (Metric.HAVERSINE, Metric.COSINE) else cloud.dims
    return CHANCE / min(dims, 5) ** 2 * (5 / np.clip(min_samples, 2, 20)) ** 0.5


def _plateaus(curve: EpsCurve, scores: Floats, best: int) -> list[Plateau]:
    """Returns the best plateau, then the next best that differ from all earlier ones in both eps and diversity."""
    plateaus: list[Plateau] = []
    remaining, position = scores.copy(), best
    while len(plateaus) < _MAX_PLATEAUS and remaining[position] > 0:
        differences = np.abs(curve.diversity - curve.diversity[position])
        same = (differences < _SAME_CLUSTERS) & (curve.core_share > curve.core_share[position] / 2)
        breaks = np.flatnonzero(~np.pad(same, 1)) - 1
        low, high = curve.eps[breaks[breaks < position].max() + 1], curve.eps[breaks[breaks > position].min() - 1]
        share = float(scores[position] / scores.max())
        plateaus.append(
            Plateau(float(curve.eps[position]), float(low), float(high), int(curve.clusters[position]), share)
        )
        is_near = np.abs(np.log(curve.eps / curve.eps[position])) < log(1.25)
        remaining[is_near | (differences < 2 * _SAME_CLUSTERS)] = 0
        position = int(remaining.argmax())
    return plateaus


def _hides_clusters(curve: EpsCurve, best: int, allowed: Flags, neighbourhoods: float) -> bool:
    """Returns whether a smaller eps finds several times as many large, lasting clusters, but loses many rows.

    `neighbourhoods` is the number of rows divided by min-samples.
    """
    share = curve.core_share / curve.core_share[best]
    more = allowed & (curve.diversity > curve.diversity[best] + 1) & (share > 0.2) & (share < 0.75)
    large = curve.core_share * neighbourhoods * np.exp(-curve.diversity) > 10
    return bool((more & large & (_persistence(curve.diversity, np.ones(len(share))) > 0.45)).any())


def _knee_and_99th_percentile(cloud: Cloud, cores: Floats) -> tuple[float, float]:
    """Returns both k-distances. On a log scale, the knee is farthest below the line from median to 99th percentile."""
    stop = max(int(0.99 * len(cores)), 1)
    upper = cores[min(len(cores) // 2, stop - 1) : stop]
    upper = cloud.from_reduced(upper[:: 1 + len(upper) // 2**14])
    heights = np.log(upper) - np.log(upper[0])
    bends = np.linspace(0, 1, len(upper)) - heights / (heights[-1] or 1)
    return float(upper[bends.argmax()]), float(upper[-1])
