"""What DBSCAN finds at every eps: exact from the spanning tree, or for a huge table interpolated between runs."""

from math import ceil
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.graph.components import Edges
from dbscan_cli.engine.graph.dendrogram import Dendrogram, inherit, link_in_order
from dbscan_cli.engine.graph.spanning_tree import SpanningTree
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.metrics import SMALLEST_EPS
from dbscan_cli.engine.search import Search
from dbscan_cli.engine.suggest.ladder import LOG_STEP, ladder
from dbscan_cli.engine.suggest.noise import reach_distances
from dbscan_cli.engine.suggest.subsets import draw
from dbscan_cli.native.lanes import LANES, count_bits, less, load
from dbscan_cli.native.runtime import Kernel
from dbscan_cli.progress import status

ONE_CLUSTER = 0.02  # a diversity below this counts as a single cluster
_MAX_EXACT_ROWS, _FEW_DIMS = 1_500_000, 3  # in more dimensions, ten runs cost more than the spanning tree
# An interpolated curve runs DBSCAN at these quantiles of the k-distances, then at these multiples of the last one.
_RUN_SHARES, _RUN_FACTORS = (0.3, 0.7, 0.85, 0.93), (1.4, 2, 3, 5, 10, 30)
_COUNTED_POINTS = 2**18
_TASK_EDGES = 2**15


class EpsCurve(NamedTuple):
    """What DBSCAN finds, at each eps, from about the smallest k-distance up to where no more clusters can merge."""

    eps: Floats
    core_share: Floats
    clusters: Ints
    # The log of the effective number of clusters (the inverse Simpson index): -log P(two core points share a cluster).
    # Pairs that groups or time keep apart at every eps are left out.
    diversity: Floats
    is_measured: Flags  # False where the values are interpolated


def measure_curve(index: NeighborIndex, min_samples: int, sorted_cores: Floats, min_eps: float) -> EpsCurve:
    """Returns the exact curve, or an interpolated one that reaches past `min_eps` if the table is huge."""
    if len(index.cloud) > _MAX_EXACT_ROWS and index.cloud.dims <= _FEW_DIMS:
        status.begin("Choosing eps")
        return _interpolated_curve(index.search(None, min_samples), index.cores(min_samples), sorted_cores, min_eps)
    return eps_curve(index.spanning_tree(min_samples), sorted_cores)


def eps_curve(tree: SpanningTree, sorted_cores: Floats, eps: Floats | None = None) -> EpsCurve:
    """Returns the exact curve at the given `eps`. Without those, some k-distance must be above 0 and finite."""
    cloud = tree.search.cloud
    if eps is None:
        smallest, largest = _quantiles(cloud, sorted_cores, (0.005, 1))
        longest = cloud.from_reduced(tree.edges.lengths.max(initial=0))
        eps = ladder(smallest, max(largest, float(longest)))
    radii = _reduced_radii(cloud, eps)
    cores, (edges, joins) = np.searchsorted(sorted_cores, radii, side="right"), _by_radius(tree.edges, radii)
    dendrogram = link_in_order(len(cloud), edges)
    # An edge adds this many ordered pairs to those that share a cluster. Each core point is a pair with itself.
    added = np.multiply(dendrogram.smaller, dendrogram.sizes - dendrogram.smaller, dtype=np.int64)
    together = 2 * np.append(0, np.cumsum(added))[joins] + cores
    is_one_tree = len(dendrogram.lengths) >= cores[-1] - 1
    joinable = np.square(cores, dtype=float) if is_one_tree else _pairs_within_trees(tree, dendrogram, radii)
    diversity = np.log(np.maximum(joinable, 1) / np.maximum(together, 1))
    return EpsCurve(eps, cores / len(cloud), cores - joins, diversity, np.ones(len(eps), bool))


def _by_radius(edges: Edges, radii: Floats) -> tuple[Edges, Ints]:
    """Orders the edges by the first radius that holds them, and counts those within each radius.

    That is faster than a sort by length, and edges that are near each other in memory stay so.
    """
    steps = np.empty(len(edges.lengths), np.int16)  # numpy sorts 16-bit numbers in linear time
    padded = np.append(radii, np.full(LANES, np.inf))[None]
    _find_steps(ceil(len(steps) / _TASK_EDGES), edges.lengths, len(steps), padded, steps)
    order = np.argsort(steps, kind="stable")
    return edges.select(order), np.searchsorted(steps[order], np.arange(len(radii), dtype=np.int16), side="right")


@Kernel
def _find_steps(task: int, lengths: Floats, size: int, radii: Floats, steps: Ints) -> None:
    """Counts the radii below each length, like `np.searchsorted` but with far fewer unpredictable branches."""
    for edge in range(task * _TASK_EDGES, min(size, (task + 1) * _TASK_EDGES)):
        first = 0
        while radii[0, first + LANES - 1] < lengths[edge]:
            first += LANES
        steps[edge] = first + count_bits(less(load(radii, 0, first), lengths[edge]))


def _interpolated_curve(search: Search, cores: Floats, sorted_cores: Floats, min_eps: float) -> EpsCurve:
    """Interpolates between up to ten runs, in a fraction of the spanning tree's time. Core shares are exact."""
    cloud = search.cloud
    smallest, *quantiles = _quantiles(cloud, sorted_cores, (0.005, *_RUN_SHARES))
    last = max(quantiles[-1], min_eps)
    eps = ladder(smallest, last * _RUN_FACTORS[-1])
    sample = np.flatnonzero(draw(len(cloud), _COUNTED_POINTS / len(cloud)))

    def pairs(labels: Ints) -> float:
        """Estimates the ordered pairs of core points that share a cluster, from the sample's labels."""
        sizes, scale = np.unique(labels, return_counts=True)[1], len(cloud) / len(sample)
        return max(float(sizes @ (sizes - 1)) * scale**2 + len(labels) * scale, 1)

    trees = final_clusters(search, cores)[sample]
    positions: list[int] = []
    clusters, diversities = [], []
    runs = sorted([*quantiles, last, *(last * factor for factor in _RUN_FACTORS)])
    for position in np.searchsorted(eps, runs).tolist():
        if positions and (position - positions[-1]) * LOG_STEP < 0.1:
            continue
        radius = cloud.radius(float(eps[position]))
        first_rows = search.connect(radius, cores <= radius.reduced)
        labels = first_rows[sample]
        positions.append(position)
        clusters.append(np.count_nonzero(first_rows == search.rows))
        diversities.append(np.log(pairs(trees[labels >= 0]) / pairs(labels[labels >= 0])))
        if diversities[-1] < ONE_CLUSTER and eps[position] >= last:
            break
    every = np.arange(len(eps))
    shares = np.searchsorted(sorted_cores, _reduced_radii(cloud, eps), side="right") / len(cloud)
    counts = np.rint(np.exp(np.interp(every, positions, np.log(clusters)))).astype(np.int64)
    # Nothing is known below the first run, so it cannot be suggested.
    is_measured = np.isin(every, positions[1:] or positions)
    return EpsCurve(eps, shares, counts, np.interp(every, positions, diversities), is_measured)


def final_clusters(search: Search, cores: Floats) -> Ints:
    """Labels the clusters at an unlimited eps, where only groups and time keep points apart."""
    if not search.cloud.axis_limits:
        return np.zeros(len(cores), np.int32)
    return search.connect(search.cloud.radius(1e153), cores < np.inf)


def noise_shares(search: Search, cores: Floats, eps: Floats) -> Floats:
    """Returns the share of the points that are neither core nor border, at each eps."""
    reached = np.sort(reach_distances(search, cores))
    return 1 - np.searchsorted(reached, _reduced_radii(search.cloud, eps), side="right") / len(reached)


def _quantiles(cloud: Cloud, sorted_cores: Floats, shares: tuple[float, ...]) -> list[float]:
    """Returns quantiles of the k-distances that are above 0 and finite."""
    positive = sorted_cores[np.searchsorted(sorted_cores, 0, side="right") : np.searchsorted(sorted_cores, np.inf)]
    reduced = positive[(np.array(shares) * (len(positive) - 1)).astype(np.intp)]
    return np.maximum(cloud.from_reduced(reduced), SMALLEST_EPS).tolist()


def _reduced_radii(cloud: Cloud, eps: Floats) -> Floats:
    lengths = cloud.to_length(eps)
    return cloud.metric.length_to_reduced(lengths + cloud.slack(lengths))


def _pairs_within_trees(tree: SpanningTree, dendrogram: Dendrogram, radii: Floats) -> Floats:
    """Counts, at each radius, the ordered pairs of core points that are in the same tree of the spanning forest."""
    tops = np.where(dendrogram.parents < 0, np.arange(len(dendrogram.parents)), -1).astype(np.int32)
    inherit(dendrogram.parents, tops)
    steps = len(radii) + 1
    keys = np.sort(tops[: dendrogram.points].astype(np.int64) * steps + np.searchsorted(radii, tree.cores))
    trees, first_steps = np.divmod(keys, steps)
    positions = np.arange(len(keys))
    earlier = positions - np.maximum.accumulate(np.where(np.diff(trees, prepend=-1) != 0, positions, 0))
    return np.cumsum(np.bincount(first_steps, 2 * earlier + 1, steps))[:-1].astype(float)
