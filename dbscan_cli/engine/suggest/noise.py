"""Finds the smallest eps that leaves at most a given share of noise.

A row p stops being noise at its reach: the minimum, over all rows q, of max(d(p, q), k-distance(q)). The answer is a
quantile of the reaches. On a large table it is first bracketed by counting neighbours at a few values of eps, each
time only for the rows that are still undecided. k-distances are then needed only for the few rows that become core
inside the bracket.
"""

from collections.abc import Callable
from fractions import Fraction
from math import floor, inf, sqrt
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats
from dbscan_cli.engine.cloud import WEIGHT_TOLERANCE, Cloud, Radius
from dbscan_cli.engine.index import NeighborIndex, as_distances
from dbscan_cli.engine.metrics import SMALLEST_EPS
from dbscan_cli.engine.search import Search
from dbscan_cli.engine.suggest.subsets import SAMPLE_ROWS, draw
from dbscan_cli.progress import status

_MAX_PROBES = 12
_ENOUGH_MIN_SAMPLES = 30  # the min-samples that a sample needs for a first estimate
_MIN_STEP, _MAX_STEP = 1.02, 4.0  # factors on eps, while one end of the bracket is missing


class _Probe(NamedTuple):
    """The core points and the noise at one eps, by slot."""

    eps: float
    core: Flags
    noise: Flags
    noise_weight: float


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

    if bracket := _bracket(index, min_samples, allowed, border_is_noise):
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


def _weigh(chosen: Flags, weights: Floats | None) -> float:
    return float(np.count_nonzero(chosen) if weights is None else weights[chosen].sum())


def _cutoff(reaches: Floats, weights: Floats | None, allowed: float) -> float:
    """Returns the smallest value such that the points with a larger reach weigh at most `allowed`."""
    if weights is None:
        rank = len(reaches) - 1 - floor(allowed)
        return float(np.sort(reaches)[rank]) if rank >= 0 else 0.0
    order = np.argsort(-reaches)
    too_heavy = order[np.cumsum(weights[order]) > allowed]
    return float(reaches[too_heavy[0]]) if len(too_heavy) else 0.0


def _estimator(cloud: Cloud, min_samples: int, border_is_noise: bool) -> Callable[[float], float]:
    """Returns a function that estimates, from a sample, the eps that leaves a given share of noise."""
    rows = np.clip(_ENOUGH_MIN_SAMPLES * len(cloud) / min_samples, SAMPLE_ROWS / 4, SAMPLE_ROWS)
    sample = NeighborIndex(cloud.take(np.flatnonzero(draw(len(cloud), float(rows) / len(cloud)))))
    size = len(sample.cloud)
    fewer = max(round(min_samples * size / len(cloud)), min(min_samples, 5))
    search = sample.search(None, fewer)
    reaches, weights = reach_distances(search, sample.cores(fewer), border_is_noise), _slot_weights(search)
    total = _weigh(np.ones(size, bool), weights)
    return lambda share: float(as_distances(cloud, np.array([_cutoff(reaches, weights, share * total)]))[0])


def _bracket(
    index: NeighborIndex, min_samples: int, allowed: float, border_is_noise: bool
) -> tuple[_Probe, _Probe] | None:
    """Returns an eps with too much noise and one without. None means that every k-distance is needed."""
    cloud = index.cloud
    if len(cloud) < 2 * SAMPLE_ROWS:
        return None
    everyone = np.ones(len(cloud), bool)
    total = _weigh(everyone, cloud.weights)
    estimate = _estimator(cloud, min_samples, border_is_noise)
    eps = expected = estimate(allowed / total) if total else 0.0
    if not 0 < eps < inf:
        return None
    search, min_step = index.search(eps, min_samples), _MIN_STEP
    status.begin("Choosing eps")
    low, high = _Probe(0, ~everyone, everyone, total), _Probe(inf, everyone, ~everyone, 0)
    for _ in range(_MAX_PROBES):
        probe = _probe(search, min_samples, min(max(eps, SMALLEST_EPS), 1 / SMALLEST_EPS), low, high, border_is_noise)
        low, high = (probe, high) if probe.noise_weight > allowed else (low, probe)
        if not low.eps or high.eps == inf:
            # The sample shows how far off this eps is. Going a little farther should find the other end.
            error = max(estimate(probe.noise_weight / total), SMALLEST_EPS) / expected
            step = max(min(max(error, 1 / error), _MAX_STEP) ** 1.3, min_step)
            eps, min_step = eps * step if low.eps else eps / step, min_step**2
        elif _is_narrow(search, min_samples, low, high):
            break
        else:
            # Interpolate, but lean towards the middle, so that both ends of the bracket move.
            position = (low.noise_weight - allowed) / (low.noise_weight - high.noise_weight)
            eps = low.eps * (high.eps / low.eps) ** (0.1 + 0.8 * position)
    return (low, high) if low.eps and high.eps < inf else None


def _is_narrow(search: Search, min_samples: int, low: _Probe, high: _Probe) -> bool:
    """Returns whether the k-distances inside the bracket would cost less than another probe."""
    becoming_core = np.count_nonzero(high.core) - np.count_nonzero(low.core)
    cost = sqrt(min_samples) if search.is_tree else 1
    return bool(becoming_core * cost < len(search.rows) / 4 or high.eps < 1.0001 * low.eps)


def _probe(search: Search, min_samples: int, eps: float, low: _Probe, high: _Probe, border_is_noise: bool) -> _Probe:
    """Finds the core points and the noise at an eps between two probes, by testing only where those two differ."""
    radius, min_weight = search.cloud.radius(eps), search.cloud.min_weight(min_samples)
    core, undecided = low.core.copy(), high.core & ~low.core
    core[undecided] = search.count(radius, min_weight, undecided) >= min_weight
    noise = low.noise & ~core
    if not border_is_noise:
        noise &= ~_with_neighbours(search, radius, core, among=noise & ~high.noise)
    return _Probe(eps, core, noise, _weigh(noise, _slot_weights(search)))


def _with_neighbours(search: Search, radius: Radius, chosen: Flags, among: Flags) -> Flags:
    """Marks the chosen points, and the points of `among` that are within the radius of one."""
    return search.lowest_label(radius, chosen.astype(np.int32) - 1, among & ~chosen)[0] == 0


def _reaches_between(search: Search, min_samples: int, low: _Probe, high: _Probe, border_is_noise: bool) -> Floats:
    """Returns the reaches that lie inside the bracket, with 0 for those below it and infinity for those above."""
    radius, undecided = search.cloud.radius(high.eps), low.noise & ~high.noise
    # Only these points can take an undecided point into a cluster. Those that are core at `low` need no k-distance.
    nearby = undecided if border_is_noise else _with_neighbours(search, radius, undecided, among=high.core)
    cores, becoming_core = np.where(low.core, 0, inf), nearby & high.core & ~low.core
    if becoming_core.any():
        cores[becoming_core] = search.k_distances(search.cloud.min_weight(min_samples), becoming_core)

    slots = np.flatnonzero(nearby)
    part = NeighborIndex(search.cloud.take(search.rows[slots])).search(None, 1)
    slots = slots[part.rows]
    reaches = np.where(high.noise, inf, 0)
    reaches[slots[undecided[slots]]] = reach_distances(part, cores[slots], border_is_noise)[undecided[slots]]
    return reaches
