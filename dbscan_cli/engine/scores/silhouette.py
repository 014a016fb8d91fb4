"""The silhouette, with noise left out and with noise as one more cluster, in a single pass."""

from math import asin, inf
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering, sums_by_label
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.native.lanes import LANES, Lanes, broadcast, less, load, minimum, sqrt, stack_array, store, where
from dbscan_cli.engine.native.runtime import Kernel, inline
from dbscan_cli.engine.scores.members import (
    EXACT_ROWS,
    Layout,
    Members,
    blocks_of,
    own_and_rival_lanes,
    reduced_distances_to,
    rival_range,
)
from dbscan_cli.progress import status

SAMPLED_ROWS = 2000
_LEAST_PER_CLUSTER = 16
# How a reduced distance becomes a distance. A constant factor changes no silhouette.
_AS_IS, _ROOT, _ARC = 0, 1, 2
_OWN_SUM, _NEAREST_MEAN, _NOISE_MEAN = 0, 1, 2


class Silhouettes(NamedTuple):
    """The two silhouettes of each row; NaN where there is none."""

    without_noise: Floats
    with_noise: Floats


class _Clusters(NamedTuple):
    members: Members
    centroids: Floats  # [axis, cluster]
    is_noise: Flags


def silhouettes(cloud: Cloud, clustering: Clustering, seed: int, every_row: bool = False) -> Silhouettes:
    """Returns the rows' silhouettes. Past EXACT_ROWS, samples stand in for the clusters and for the rows scored."""
    status.begin("Scoring")
    # The noise of each group is a cluster of its own.
    groups = np.int32(0) if cloud.groups is None else cloud.groups
    labels = np.where(clustering.labels == NOISE, clustering.count + groups, clustering.labels)
    layout = Layout(cloud, labels, clustering.count + int(np.max(groups, initial=0)) + 1)
    rng = np.random.default_rng(seed)
    known = query_rows = np.arange(len(cloud))
    if len(cloud) > EXACT_ROWS:
        known = layout.thinned(layout.sizes, EXACT_ROWS, _LEAST_PER_CLUSTER, rng.random(len(cloud), np.float32))
        query_rows = query_rows if every_row else rng.choice(len(cloud), SAMPLED_ROWS, replace=False)
    (known, members), (query_rows, queries) = layout.members(known), layout.members(query_rows)
    sizes, own = np.diff(members.starts), layout.labels[query_rows]
    centroids = (
        sums_by_label(layout.labels[known], layout.count, cloud.positions(known)) / np.maximum(sizes, 1)[:, None]
    )
    clusters = _Clusters(members, np.ascontiguousarray(centroids.T), layout.order >= clustering.count)
    found = np.empty((3, len(query_rows) + LANES))
    conversion = {Metric.EUCLIDEAN: _ROOT, Metric.HAVERSINE: _ARC}.get(cloud.metric, _AS_IS)
    mean_distances(blocks_of(queries), queries, clusters, conversion, found)

    own_sum, nearest, to_noise = found[:, : len(query_rows)]
    is_known = np.zeros(len(cloud), bool)
    is_known[known] = True
    others_in_cluster = sizes[own] - is_known[query_rows]

    def scored(rival: Floats, counted: Flags | bool) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):
            values = np.nan_to_num(
                (rival - own_sum / others_in_cluster) / np.maximum(rival, own_sum / others_in_cluster)
            ) * (others_in_cluster > 0)
        result = np.empty(len(query_rows))
        result[query_rows if len(query_rows) == len(cloud) else slice(None)] = np.where(
            np.isfinite(rival) & counted, values, np.nan
        )
        return result

    return Silhouettes(scored(nearest, ~clusters.is_noise[own]), scored(np.minimum(nearest, to_noise), True))


def mean_silhouette(values: Floats) -> float | None:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else None


@inline
def _distances(queries: Members, start: int, columns: Floats, index: int, conversion: int, spare: Floats) -> Lanes:
    reduced = reduced_distances_to(queries, start, columns, index)
    if conversion != _ARC:
        return sqrt(reduced) if conversion == _ROOT else reduced
    store(spare, 0, 0, minimum(sqrt(reduced) * 0.5, 1.0))
    for lane in range(LANES):
        spare[0, lane] = asin(spare[0, lane])
    return load(spare, 0, 0)


@Kernel
def mean_distances(block: int, queries: Members, clusters: _Clusters, conversion: int, found: Floats) -> None:
    """Finds LANES rows' summed distance to their own cluster, and the mean to the nearest other and to noise."""
    start, members, spare = block * LANES, clusters.members, stack_array(1, LANES)
    own_sum, nearest, to_noise = broadcast(0.0), broadcast(inf), broadcast(inf)
    first, last = rival_range(queries, start)
    for cluster in range(first, last):
        own, rivals = own_and_rival_lanes(queries, start, cluster)
        if rivals and not clusters.is_noise[cluster]:
            # The mean distance to a cluster is at least the distance to its centroid.
            rivals &= less(_distances(queries, start, clusters.centroids, cluster, conversion, spare), nearest)
        size = members.starts[cluster + 1] - members.starts[cluster]
        if not (own or rivals) or not size:
            continue
        sums = broadcast(0.0)
        for index in range(members.starts[cluster], members.starts[cluster + 1]):
            sums = sums + _distances(queries, start, members.columns, index, conversion, spare)
        own_sum = where(own, sums, own_sum)
        if clusters.is_noise[cluster]:
            to_noise = where(rivals, sums / float(size), to_noise)
        else:
            nearest = where(rivals, minimum(sums / float(size), nearest), nearest)
    store(found, _OWN_SUM, start, own_sum)
    store(found, _NEAREST_MEAN, start, nearest)
    store(found, _NOISE_MEAN, start, to_noise)
