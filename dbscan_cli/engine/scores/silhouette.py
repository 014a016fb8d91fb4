"""The silhouette, with noise left out and with noise as one more cluster, in a single pass."""

from math import asin, inf
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering, first_rows, sums_by_label
from dbscan_cli.engine.kdtree.geometry import add_lanes
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.scores.members import (
    EXACT_ROWS,
    ClusterLayout,
    PackedClusters,
    blocks_of,
    own_and_rival_lanes,
    own_range,
    reduced_distances_to,
)
from dbscan_cli.native.lanes import (
    LANES,
    Lanes,
    broadcast,
    first_lanes,
    less,
    less_equal,
    load,
    lowest_bit,
    maximum,
    minimum,
    sqrt,
    stack_array,
    store,
    where,
)
from dbscan_cli.native.runtime import Kernel, inline
from dbscan_cli.progress import status

SAMPLED_ROWS = 2000
_MIN_PER_CLUSTER = 16
_CLUSTERS_PER_LEAF = 8
# How to convert a reduced distance to a distance. Constant factors are omitted, since they cancel.
_AS_IS, _ROOT, _ARC = 0, 1, 2
_OWN_SUM, _NEAREST_MEAN, _NOISE_MEAN = 0, 1, 2


class Silhouettes(NamedTuple):
    """The two silhouettes of each row, or of each in a sample; NaN where there is none."""

    without_noise: Floats
    with_noise: Floats


class _ClusterBoxes(NamedTuple):
    members: PackedClusters
    centroids: Floats  # [axis, cluster]
    is_noise: Flags
    size: int
    # An implicit binary tree over ranges of clusters. The root is 1, and node n has children 2n and 2n + 1.
    first_leaf: int
    low: Floats  # [axis, node]: the box around the centroids, and then the range of each axis limit
    high: Floats


def silhouettes(cloud: Cloud, clustering: Clustering, seed: int, every_row: bool = False) -> Silhouettes:
    """Returns the rows' silhouettes. Above EXACT_ROWS, both the clusters and the scored rows are sampled.

    With `every_row`, all rows except noise are scored.
    """
    status.begin("Scoring")
    # The noise of each group is a cluster of its own.
    groups = np.int32(0) if cloud.groups is None else cloud.groups
    labels = np.where(clustering.labels == NOISE, clustering.count + groups, clustering.labels)
    count = clustering.count + int(np.max(groups, initial=0)) + 1
    samples = None
    if every_row and clustering.count > LANES and cloud.metric.has_norm:
        samples = cloud.positions(np.minimum(first_rows(labels, count), len(cloud) - 1))
    layout = ClusterLayout(cloud, labels, count, samples)
    rng = np.random.default_rng(seed)
    known = query_rows = np.arange(len(cloud))
    if len(cloud) > EXACT_ROWS:
        known = layout.sample_rows(layout.sizes, EXACT_ROWS, _MIN_PER_CLUSTER, rng.random(len(cloud), np.float32))
        query_rows = rng.choice(len(cloud), SAMPLED_ROWS, replace=False)
    if every_row:
        query_rows = np.flatnonzero(clustering.labels != NOISE)
    if cloud.metric.has_norm:
        query_rows, found = _in_space(layout, clustering.count, known, query_rows)
    else:
        from dbscan_cli.engine.pairwise.measures import cluster_distances

        known, found = np.arange(len(cloud)), cluster_distances(cloud, labels, clustering.count, query_rows)

    own_sum, nearest, to_noise = found
    is_known = np.zeros(len(cloud), bool)
    is_known[known] = True
    others_in_cluster = np.bincount(labels[known], minlength=count)[labels[query_rows]] - is_known[query_rows]

    def scored(rival: Floats, counted: Flags | bool) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):
            own_mean = own_sum / others_in_cluster
            values = np.nan_to_num((rival - own_mean) / np.maximum(rival, own_mean))
        values[others_in_cluster == 0] = 0
        values[~(np.isfinite(rival) & counted)] = np.nan
        if len(cloud) > EXACT_ROWS and not every_row:
            return values
        result = np.full(len(cloud), np.nan)
        result[query_rows] = values
        return result

    is_clustered = clustering.labels[query_rows] != NOISE
    return Silhouettes(scored(nearest, is_clustered), scored(np.minimum(nearest, to_noise), True))


def _in_space(layout: ClusterLayout, first_noise: int, known: Ints, query_rows: Ints) -> tuple[Ints, Floats]:
    """Returns the query rows in another order, and what `mean_distances` finds for them among the known rows."""
    (known, members), (query_rows, queries) = layout.members(known), layout.members(query_rows)
    sums = sums_by_label(layout.labels[known], layout.count, layout.cloud.positions(known))
    centroids = sums / np.maximum(np.diff(members.starts), 1)[:, None]
    clusters = _box_tree(members, np.ascontiguousarray(centroids.T), layout.order >= first_noise)
    found = np.empty((3, len(query_rows) + LANES))
    conversion = {Metric.EUCLIDEAN: _ROOT, Metric.HAVERSINE: _ARC}.get(layout.cloud.metric, _AS_IS)
    mean_distances(blocks_of(queries), queries, clusters, conversion, found)
    return query_rows, found[:, : len(query_rows)]


def _box_tree(members: PackedClusters, centroids: Floats, is_noise: Flags) -> _ClusterBoxes:
    """Builds a tree of bounding boxes over the centroids, which prunes the search for the nearest cluster."""
    count = len(is_noise)
    first_leaf = 1 << ((count - 1) // _CLUSTERS_PER_LEAF).bit_length()

    def corners(pick: np.ufunc, nothing: float, limits: Floats) -> Floats:
        # Noise gets an infinite box, so it is never pruned: every row needs its mean distance to the noise.
        by_cluster = np.concatenate([np.where(is_noise, -nothing, centroids), limits])
        leaves = pick.reduceat(by_cluster, np.arange(0, count, _CLUSTERS_PER_LEAF), axis=1)
        levels = [np.pad(leaves, [(0, 0), (0, first_leaf - leaves.shape[1])], constant_values=nothing)]
        while levels[0].shape[1] > 1:
            levels.insert(0, pick(levels[0][:, ::2], levels[0][:, 1::2]))
        return np.ascontiguousarray(np.concatenate([levels[0], *levels], axis=1))

    low, high = corners(np.minimum, inf, members.low), corners(np.maximum, -inf, members.high)
    return _ClusterBoxes(members, centroids, is_noise, count, first_leaf, low, high)


def mean_silhouette(values: Floats) -> float | None:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else None


@inline
def _converted(reduced: Lanes, conversion: int) -> Lanes:
    if conversion != _ARC:
        return sqrt(reduced) if conversion == _ROOT else reduced
    spare = stack_array(1, LANES)
    store(spare, 0, 0, minimum(sqrt(reduced) * 0.5, 1.0))
    for lane in range(LANES):
        spare[0, lane] = asin(spare[0, lane])
    return load(spare, 0, 0)


@inline
def _may_be_nearer(
    queries: PackedClusters, start: int, clusters: _ClusterBoxes, node: int, conversion: int, found: Floats
) -> bool:
    """Returns whether a node may hold noise, or a cluster nearer than the nearest so far, for any of LANES rows."""
    reduced, lanes = broadcast(0.0), first_lanes(queries.size - start)
    for axis in range(queries.dims + queries.limited_axes):
        values = load(queries.columns, axis, start)
        gaps = maximum(maximum(clusters.low[axis, node] - values, values - clusters.high[axis, node]), 0.0)
        if axis < queries.dims:
            reduced = add_lanes(queries.norm, reduced, gaps)
        else:
            lanes &= less_equal(gaps, queries.max_differences[axis - queries.dims])
    # An empty node is infinitely far away.
    lanes &= less(reduced, inf) & less_equal(_converted(reduced, conversion), load(found, _NEAREST_MEAN, start))
    return lanes != 0


@inline
def _measure(
    queries: PackedClusters, start: int, clusters: _ClusterBoxes, cluster: int, conversion: int, found: Floats
) -> None:
    """Updates `found` with the distances from LANES rows to one cluster."""
    members, nearest = clusters.members, load(found, _NEAREST_MEAN, start)
    own, rivals = own_and_rival_lanes(queries, start, cluster)
    if rivals and not clusters.is_noise[cluster]:
        # The mean distance to a cluster is at least the distance to its centroid.
        to_centroid = _converted(reduced_distances_to(queries, start, clusters.centroids, cluster), conversion)
        rivals &= less(to_centroid, nearest)
    size = members.starts[cluster + 1] - members.starts[cluster]
    if not (own or rivals) or not size:
        return
    sums = broadcast(0.0)
    for index in range(members.starts[cluster], members.starts[cluster + 1]):
        sums = sums + _converted(reduced_distances_to(queries, start, members.columns, index), conversion)
    store(found, _OWN_SUM, start, where(own, sums, load(found, _OWN_SUM, start)))
    if clusters.is_noise[cluster]:
        store(found, _NOISE_MEAN, start, where(rivals, sums / float(size), load(found, _NOISE_MEAN, start)))
    else:
        store(found, _NEAREST_MEAN, start, where(rivals, minimum(sums / float(size), nearest), nearest))


@Kernel
def mean_distances(
    block: int, queries: PackedClusters, clusters: _ClusterBoxes, conversion: int, found: Floats
) -> None:
    """Finds LANES rows' total distance to their own cluster, and the mean to the nearest other and to noise."""
    start = block * LANES
    store(found, _OWN_SUM, start, broadcast(0.0))
    store(found, _NEAREST_MEAN, start, broadcast(inf))
    store(found, _NOISE_MEAN, start, broadcast(inf))
    # Start with the rows' own and adjacent clusters, whose distances prune most of the others.
    first, last = own_range(queries, start)
    first, last = max(first - _CLUSTERS_PER_LEAF, 0), min(last + _CLUSTERS_PER_LEAF, clusters.size)
    for cluster in range(first, last):
        _measure(queries, start, clusters, cluster, conversion, found)
    node = 1
    while node:
        is_near = _may_be_nearer(queries, start, clusters, node, conversion, found)
        if is_near and node < clusters.first_leaf:
            node *= 2
            continue
        if is_near:
            offset = (node - clusters.first_leaf) * _CLUSTERS_PER_LEAF
            for cluster in range(offset, min(offset + _CLUSTERS_PER_LEAF, clusters.size)):
                if not first <= cluster < last:
                    _measure(queries, start, clusters, cluster, conversion, found)
        node = (node + 1) >> lowest_bit(node + 1)  # up to the next right child, or to the root at the end
        node = 0 if node == 1 else node
