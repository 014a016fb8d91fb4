"""Runs the engine on one part, and merges the parts' clusters. Arrays only: no Dask here.

A part is a region of space. It owns the points inside, and also holds a halo of the points up to 2·eps outside. So it
knows exactly which points within eps of its own are core. Farther out it may miss a core point, but never marks a
false one. A cluster's id is the row number of its first core point.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.borders import Border, attach
from dbscan_cli.engine.choose_search import choose_search
from dbscan_cli.engine.cloud import Cloud, Radius
from dbscan_cli.engine.clustering import NOISE, large_enough, numbers_for
from dbscan_cli.engine.graph.components import merged
from dbscan_cli.engine.methods.dbscan import DBSCAN, find_core_points
from dbscan_cli.engine.search import Search


class PartPoints(NamedTuple):
    cloud: Cloud
    rows: Ints  # in the whole table
    owned: Flags  # false in the halo
    shared: Flags  # the point is in another part too


class Overlap(NamedTuple):
    """A part's input to the merge."""

    cluster_ids: Ints  # of the part's clusters, sorted
    rows: Ints  # its shared core points
    row_cluster_ids: Ints


class PartClusters(NamedTuple):
    """The result for the rows that a part owns. `clusters` and `candidates` index the overlap's `cluster_ids`."""

    overlap: Overlap
    rows: Ints
    clusters: Ints
    core: Flags
    weights: Floats | None
    # Under --border first, a row within eps of several clusters joins the lowest, which is known only after the merge.
    contested_rows: Ints  # indices into `rows`
    candidates: Ints  # another cluster that each of those could join


_NONE: Ints = np.empty(0, np.int64)
EMPTY_PART = PartClusters(Overlap(_NONE, _NONE, _NONE), _NONE, _NONE, np.empty(0, bool), None, _NONE, _NONE)


def cluster_part(part: PartPoints, parameters: DBSCAN) -> PartClusters:
    """Runs DBSCAN on one part, and returns the result for the rows that it owns."""
    cloud, eps = part.cloud, parameters.eps or 0
    search, radius = choose_search(cloud, eps, parameters.min_samples), cloud.radius(eps)
    rows, owned, shared = part.rows.take(search.rows), part.owned.take(search.rows), part.shared.take(search.rows)
    core, border_candidates = find_core_points(search, radius, parameters.min_samples)
    cluster_ids, clusters = _identify_clusters(search.connect(radius, core), rows, core)
    overlap = Overlap(cluster_ids, rows[core & shared], cluster_ids[clusters[core & shared]])
    contested_rows: Ints = _NONE
    candidates: Ints = _NONE
    if parameters.border is Border.FIRST:
        attached, contested = search.lowest_label(radius, clusters, border_candidates & owned)
        slots, candidates = _other_clusters_in_radius(search, radius, clusters, attached, contested)
        contested_rows = (np.cumsum(owned, dtype=np.int64) - 1)[slots]
    else:
        attached = attach(search, radius, clusters, border_candidates & owned, parameters.border)
    weights = None if cloud.weights is None else cloud.weights[search.rows[owned]]
    return PartClusters(overlap, rows[owned], attached[owned], core[owned], weights, contested_rows, candidates)


def _other_clusters_in_radius(
    search: Search, radius: Radius, clusters: Ints, lowest: Ints, contested: Flags
) -> tuple[Ints, Ints]:
    """Returns (slot, cluster) pairs: every cluster within eps of each contested point, except the lowest."""
    slots, found = np.flatnonzero(contested), lowest[contested]
    all_slots, all_found = [_NONE], [_NONE]
    while len(slots):
        found = search.next_label(np.full(len(slots), radius.reduced), clusters, slots, above=found)
        slots, found = slots[found != NOISE], found[found != NOISE]
        all_slots.append(slots)
        all_found.append(found)
    return np.concatenate(all_slots), np.concatenate(all_found)


def _identify_clusters(components: Ints, rows: Ints, core: Flags) -> tuple[Ints, Ints]:
    """Returns the sorted ids of the connected components, and each point's index into them."""
    unused = np.iinfo(np.int64).max
    firsts = np.full(len(rows) + 1, unused)
    np.minimum.at(firsts, components[core], rows[core])
    used = np.flatnonzero(firsts != unused)
    order = np.argsort(firsts[used])
    indices = np.full(len(firsts), NOISE, np.int32)
    indices[used[order]] = np.arange(len(used))
    return firsts[used[order]], indices.take(components)


class MergedClusters(NamedTuple):
    cluster_ids: Ints  # of all the parts' clusters, sorted
    clusters: Ints  # [id]: numbered by first core row
    size: int  # how many clusters there are

    def of_part(self, clustered: PartClusters) -> Ints:
        """Returns the merged cluster of each of a part's clusters."""
        return self.clusters[np.searchsorted(self.cluster_ids, clustered.overlap.cluster_ids)]


def merge_overlaps(overlaps: Sequence[Overlap]) -> MergedClusters:
    """Merges the clusters of different parts that share a core point."""
    cluster_ids, rows, row_cluster_ids = (np.concatenate(column) for column in zip(*overlaps, strict=True))
    cluster_ids, order = np.unique(cluster_ids), np.argsort(rows)
    indices, is_repeat = np.searchsorted(cluster_ids, row_cluster_ids[order]), np.diff(rows[order]) == 0
    roots = merged(np.arange(len(cluster_ids)), indices[:-1][is_repeat], indices[1:][is_repeat])
    is_root = roots == np.arange(len(cluster_ids))
    return MergedClusters(cluster_ids, (np.cumsum(is_root) - 1)[roots], int(is_root.sum()))


def merged_labels(clustered: PartClusters, merge: MergedClusters) -> Ints:
    """Returns the merged cluster of each row that the part owns."""
    numbers = np.append(merge.of_part(clustered), NOISE)
    clusters = numbers.take(clustered.clusters)
    np.minimum.at(clusters, clustered.contested_rows, numbers[clustered.candidates])
    return clusters


class ClusterCounts(NamedTuple):
    clusters: Ints
    sums: Floats  # [rows, core rows, weight][cluster]
    total_weight: float  # including noise; 0 without weights


def count_members(clustered: PartClusters, merge: MergedClusters) -> ClusterCounts:
    """Counts a part's rows, core rows and weight in each merged cluster."""
    found = merged_labels(clustered, merge)
    member = found != NOISE
    clusters = np.unique(merge.of_part(clustered))
    indices = np.zeros(merge.size, np.int32)
    indices[clusters] = np.arange(len(clusters))
    indices = indices.take(found[member])
    weights = (None, clustered.core[member], None if clustered.weights is None else clustered.weights[member])
    sums = np.array([np.bincount(indices, weight, len(clusters)) for weight in weights], float)
    return ClusterCounts(clusters, sums, 0 if clustered.weights is None else float(clustered.weights.sum()))


class Numbering(NamedTuple):
    numbers: Ints  # from a merged cluster to its label, with one more entry for noise
    sizes: Ints  # [label]
    weights: Floats  # [label]
    total_weight: float
    core: int


def number_clusters(part_counts: Sequence[ClusterCounts], merge: MergedClusters, min_cluster_size: int) -> Numbering:
    """Gives the final labels to the merged clusters that are large enough."""
    sums = np.zeros((3, merge.size))
    for part in part_counts:
        sums[:, part.clusters] += part.sums
    kept = large_enough(sums[2], min_cluster_size)
    sizes, cores, weights = sums[:, kept]
    total_weight = sum(part.total_weight for part in part_counts)
    return Numbering(numbers_for(kept), sizes.astype(np.int64), weights, total_weight, int(cores.sum()))
