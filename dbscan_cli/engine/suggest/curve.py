"""What DBSCAN finds at every eps: read from the spanning tree, or on a huge table run at a few and interpolated."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.graph.dendrogram import Dendrogram, inherit, single_linkage
from dbscan_cli.engine.graph.spanning_tree import SpanningTree
from dbscan_cli.engine.metrics import SMALLEST_EPS
from dbscan_cli.engine.search import Search
from dbscan_cli.engine.suggest.ladder import STEP, ladder

ONE_CLUSTER = 0.02  # in diversity
# The runs of an interpolated curve: at these shares of core points, then at growing multiples of the last.
_RUN_SHARES, _RUN_FACTORS = (0.3, 0.7, 0.85, 0.93), (1.4, 2, 3, 5, 10, 30)
_COUNTED_POINTS = 2**18


class EpsCurve(NamedTuple):
    """What DBSCAN finds, by rising eps: from about the least k-distance, to where nothing more can join."""

    eps: Floats
    core_share: Floats
    clusters: Ints
    # The logarithm of the effective number of clusters: of one over the chance that two core points share one.
    # Only pairs count that some eps joins, so groups and time do not raise it.
    diversity: Floats
    is_measured: Flags  # and not interpolated


def eps_curve(tree: SpanningTree, sorted_cores: Floats) -> EpsCurve:
    """Returns the exact curve. Some core distance must be above 0 and finite."""
    cloud = tree.search.cloud
    dendrogram = single_linkage(len(cloud), tree.edges)
    least, greatest = _quantiles(cloud, sorted_cores, (0.005, 1))
    longest = cloud.from_length(cloud.metric.reduced_to_length(dendrogram.lengths.max(initial=0)))
    eps = ladder(least, max(greatest, float(longest)))
    radii = _reduced_radii(cloud, eps)
    cores, joins = (np.searchsorted(values, radii, side="right") for values in (sorted_cores, dendrogram.lengths))
    # An edge adds this many ordered pairs to those that share a cluster. Each core point is a pair with itself.
    added = np.multiply(dendrogram.smaller, dendrogram.sizes - dendrogram.smaller, dtype=np.int64)
    together = 2 * np.append(0, np.cumsum(added))[joins] + cores
    is_one_tree = len(dendrogram.lengths) >= cores[-1] - 1
    joinable = np.square(cores, dtype=float) if is_one_tree else _pairs_within_trees(tree, dendrogram, radii)
    diversity = np.log(np.maximum(joinable, 1) / np.maximum(together, 1))
    return EpsCurve(eps, cores / len(cloud), cores - joins, diversity, np.ones(len(eps), bool))


def interpolated_curve(search: Search, cores: Floats, sorted_cores: Floats, least_eps: float) -> EpsCurve:
    """Returns the curve through up to ten runs, for a fraction of the spanning tree's time. Core shares are exact."""
    cloud = search.cloud
    least, *quantiles = _quantiles(cloud, sorted_cores, (0.005, *_RUN_SHARES))
    last = max(quantiles[-1], least_eps)
    eps = ladder(least, last * _RUN_FACTORS[-1])
    sample = np.flatnonzero(np.random.default_rng(0).random(len(cloud), np.float32) < _COUNTED_POINTS / len(cloud))

    def pairs(labels: Ints) -> float:
        """Estimates the ordered pairs of core points that share a cluster, from the sample's labels."""
        sizes, scale = np.unique(labels, return_counts=True)[1], len(cloud) / len(sample)
        return max(float(sizes @ (sizes - 1)) * scale**2 + len(labels) * scale, 1)

    trees = np.zeros(len(sample), np.int32)
    if cloud.axis_limits:
        trees = search.connect(cloud.radius(1e153), cores < np.inf)[sample]
    places: list[int] = []
    clusters, diversities = [], []
    for place in np.searchsorted(eps, sorted([*quantiles, last, *(last * factor for factor in _RUN_FACTORS)])).tolist():
        if places and (place - places[-1]) * STEP < 0.1:
            continue
        radius = cloud.radius(float(eps[place]))
        first_rows = search.connect(radius, cores <= radius.reduced)
        labels = first_rows[sample]
        places.append(place)
        clusters.append(np.count_nonzero(first_rows == search.rows))
        diversities.append(np.log(pairs(trees[labels >= 0]) / pairs(labels[labels >= 0])))
        if diversities[-1] < ONE_CLUSTER and eps[place] >= last:
            break
    every = np.arange(len(eps))
    shares = np.searchsorted(sorted_cores, _reduced_radii(cloud, eps), side="right") / len(cloud)
    counts = np.rint(np.exp(np.interp(every, places, np.log(clusters)))).astype(np.int64)
    # Nothing is known below the first run, so that is no candidate.
    is_measured = np.isin(every, places[1:] or places)
    return EpsCurve(eps, shares, counts, np.interp(every, places, diversities), is_measured)


def noise_shares(search: Search, cores: Floats, eps: Floats) -> Floats:
    """Returns the share of the points that are neither core nor border, at each eps."""
    reached = np.sort(np.minimum(cores, search.reach_distances(cores)))
    return 1 - np.searchsorted(reached, _reduced_radii(search.cloud, eps), side="right") / len(reached)


def _quantiles(cloud: Cloud, sorted_cores: Floats, shares: tuple[float, ...]) -> list[float]:
    """Returns quantiles of the k-distances that are above 0 and finite."""
    positive = sorted_cores[np.searchsorted(sorted_cores, 0, side="right") : np.searchsorted(sorted_cores, np.inf)]
    reduced = positive[(np.array(shares) * (len(positive) - 1)).astype(np.intp)]
    return np.maximum(cloud.from_length(cloud.metric.reduced_to_length(reduced)), SMALLEST_EPS).tolist()


def _reduced_radii(cloud: Cloud, eps: Floats) -> Floats:
    lengths = cloud.to_length(eps)
    return cloud.metric.length_to_reduced(lengths + cloud.slack(lengths))


def _pairs_within_trees(tree: SpanningTree, dendrogram: Dendrogram, radii: Floats) -> Floats:
    """Returns the sum, over the trees of the forest, of their number of core points squared."""
    tops = np.where(dendrogram.parents < 0, np.arange(len(dendrogram.parents)), -1).astype(np.int32)
    inherit(dendrogram.parents, tops)
    steps = len(radii) + 1
    keys = np.sort(tops[: dendrogram.points].astype(np.int64) * steps + np.searchsorted(radii, tree.cores))
    trees, first_steps = np.divmod(keys, steps)
    places = np.arange(len(keys))
    earlier = places - np.maximum.accumulate(np.where(np.diff(trees, prepend=-1) != 0, places, 0))
    return np.cumsum(np.bincount(first_steps, 2 * earlier + 1, steps))[:-1].astype(float)
