"""Finds the smallest eps that leaves at most a given share of noise.

A row p stops being noise at its reach: the minimum, over all rows q, of max(d(p, q), k-distance(q)). The answer is a
quantile of the reaches. On a large table it is first bracketed by counting neighbours at a few values of eps, so that
k-distances are needed only around the rows that stop being noise inside the bracket.
"""

from fractions import Fraction
from math import floor, inf, sqrt
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats
from dbscan_cli.engine.cloud import WEIGHT_TOLERANCE, Radius
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.kdist import as_distances
from dbscan_cli.engine.metrics import SMALLEST_EPS
from dbscan_cli.engine.search import Search
from dbscan_cli.engine.suggest.subsets import SAMPLE_ROWS, draw
from dbscan_cli.progress import status

_MAX_PROBES = 8


class _Probe(NamedTuple):
    """The core points and the noise at one eps, by slot."""

    eps: float
    core: Flags
    noise: Flags


def eps_for_noise(
    index: NeighborIndex, min_samples: int, share: Fraction, border_is_noise: bool = False
) -> float | None:
    """Returns the smallest eps at which at most `share` of the rows, or of their weight, is noise.

    Returns 0 if every eps above 0 achieves that, and None if no eps does. As with k-distances, the result is the
    shortest decimal within the slack for ties.
    """
    cloud = index.cloud
    if not len(cloud):
        return 0.0
    if cloud.weights is None:
        allowed: float = floor(share * len(cloud))
    else:
        allowed = float(share) * float(cloud.weights.sum()) * (1 + WEIGHT_TOLERANCE)

    if bracket := _bracket(index, min_samples, share, allowed, border_is_noise):
        search, (low, high) = index.search(None, min_samples), bracket
        reaches = _reaches_between(search, min_samples, low, high, border_is_noise)
    else:
        search = index.search(None, min_samples)
        reaches = reach_distances(search, index.cores(min_samples), border_is_noise)
    reduced = _cutoff(reaches, _slot_weights(search), allowed)
    if reduced == inf:
        return None
    return max(float(as_distances(cloud, np.array([reduced]))[0]), SMALLEST_EPS) if reduced else 0.0


def reach_distances(search: Search, cores: Floats, border_is_noise: bool = False) -> Floats:
    """Returns the reduced distance at which each point stops being noise, given the k-distances."""
    return cores if border_is_noise else np.minimum(cores, search.reach_distances(cores))


def _slot_weights(search: Search) -> Floats | None:
    return None if search.cloud.weights is None else search.cloud.weights[search.rows]


def _cutoff(reaches: Floats, weights: Floats | None, allowed: float) -> float:
    """Returns the smallest value such that the points with a larger reach weigh at most `allowed`."""
    if weights is None:
        rank = len(reaches) - 1 - floor(allowed)
        return float(np.sort(reaches)[rank]) if rank >= 0 else 0.0
    order = np.argsort(-reaches)
    too_heavy = order[np.cumsum(weights[order]) > allowed]
    return float(reaches[too_heavy[0]]) if len(too_heavy) else 0.0


def _bracket(
    index: NeighborIndex, min_samples: int, share: Fraction, allowed: float, border_is_noise: bool
) -> tuple[_Probe, _Probe] | None:
    """Returns an eps with too much noise and one without. None means that every k-distance is needed."""
    cloud = index.cloud
    if len(cloud) < 2 * SAMPLE_ROWS:
        return None
    sample = cloud.take(np.flatnonzero(draw(len(cloud), SAMPLE_ROWS / len(cloud))))
    fewer = max(round(min_samples * len(sample) / len(cloud)), min(min_samples, 5))
    eps = eps_for_noise(NeighborIndex(sample), fewer, share, border_is_noise)
    if not eps:
        return None
    search, low, high = index.search(eps, min_samples), None, None
    status.begin("Choosing eps")
    weights = _slot_weights(search)
    factor = margin = 1 + 1 / sqrt(fewer)  # about the error of the sample's estimate
    for _ in range(_MAX_PROBES):
        probe = _probe(search, min_samples, eps, border_is_noise)
        if (probe.noise.sum() if weights is None else weights[probe.noise].sum()) > allowed:
            low = probe
        else:
            high = probe
        if low is None or high is None:
            eps = min(max(eps / factor if high else eps * factor, SMALLEST_EPS), 1 / SMALLEST_EPS)
            factor *= factor
        elif high.eps < 1.01 * margin * low.eps or (low.noise & ~high.noise).sum() * min_samples < len(cloud) / 10:
            break
        else:
            eps = sqrt(low.eps * high.eps)
    return (low, high) if low and high else None


def _probe(search: Search, min_samples: int, eps: float, border_is_noise: bool) -> _Probe:
    radius, min_weight = search.cloud.radius(eps), search.cloud.min_weight(min_samples)
    core = search.count(radius, min_weight) >= min_weight
    return _Probe(eps, core, ~(core if border_is_noise else _with_neighbours(search, radius, core)))


def _with_neighbours(search: Search, radius: Radius, chosen: Flags) -> Flags:
    """Marks the chosen points and all points within the radius of one."""
    return search.lowest_label(radius, chosen.astype(np.int32) - 1, ~chosen)[0] == 0


def _reaches_between(search: Search, min_samples: int, low: _Probe, high: _Probe, border_is_noise: bool) -> Floats:
    """Returns the reaches that lie inside the bracket, with 0 for those below it and infinity for those above."""
    radius, undecided = search.cloud.radius(high.eps), low.noise & ~high.noise
    # Only these points can take an undecided point into a cluster. Those that are core at `low` need no k-distance.
    cores_nearby = high.core & (undecided if border_is_noise else _with_neighbours(search, radius, undecided))
    slots = np.flatnonzero(undecided | cores_nearby | _with_neighbours(search, radius, cores_nearby & ~low.core))

    part = NeighborIndex(search.cloud.take(search.rows[slots]))
    part_search = part.search(None, min_samples)
    slots = slots[part_search.rows]
    cores = np.where(low.core[slots], 0, part.cores(min_samples))
    reaches = np.where(high.noise, inf, 0)
    reaches[slots[undecided[slots]]] = reach_distances(part_search, cores, border_is_noise)[undecided[slots]]
    return reaches
