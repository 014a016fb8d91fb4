"""Density-based clustering validation (Moulavi et al., 2014), on squared distances as its authors compute it.

A cluster is good if the widest gap inside it is narrower than the gap to any other, whatever its shape.
"""

from math import inf, nan
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import Clustering, sums_by_label
from dbscan_cli.engine.metrics import L2
from dbscan_cli.engine.scores.members import (
    EXACT_ROWS,
    ClusterLayout,
    PackedClusters,
    blocks_of,
    own_and_rival_lanes,
    reduced_distances_to,
    rival_range,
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
    reduce_min,
    reduce_sum,
    store,
    where,
)
from dbscan_cli.native.runtime import Kernel, inline

_SAMPLED_ROWS, _MIN_PER_CLUSTER = 6000, 24
_SAMPLED_CLUSTERS, _RIVALS = 48, 4


class _ClusterTrees(NamedTuple):
    """Each cluster's minimum spanning tree. Every member but the cluster's first has a parent and an edge to it."""

    core_dists: Floats  # [0, index]: its core distance
    edges: Floats  # [0, index]: the weight of the edge to its parent
    parents: Floats  # [0, index]
    keys: Floats  # [0, index + padding]: Prim's best edge so far, with LANES padding after each cluster
    sources: Floats  # the other end of that edge


def dbcv(cloud: Cloud, clustering: Clustering, seed: int) -> float | None:
    """Returns the DBCV score, or None without two clusters to compare. Noise and clusters of one row count as 0."""
    rows = np.flatnonzero(np.append(clustering.sizes > 1, False).take(clustering.labels))
    if not len(rows) or not cloud.metric.has_norm:  # its densities need a number of dimensions
        return None
    layout = ClusterLayout(
        cloud if len(rows) == len(cloud) else cloud.take(rows), clustering.labels[rows], clustering.count
    )
    shares: Floats = layout.sizes / len(cloud)
    known = np.arange(len(rows))
    if len(rows) > EXACT_ROWS:
        shares, known = _sampled(layout, shares, np.random.default_rng(seed))
    known, members = layout.members(known)
    labels = layout.labels[known]

    spanning = _ClusterTrees(
        *np.zeros((3, 1, members.size + LANES)), *np.zeros((2, 1, members.size + LANES * layout.count))
    )
    span_clusters(layout.count, members, spanning)
    sparseness, inner = _inner_trees(spanning, labels, layout.count)
    gaps = np.empty((1, members.size + LANES))
    find_gaps(blocks_of(members), members, np.where(np.pad(inner, (0, LANES)), spanning.core_dists, inf), gaps)
    separation = np.full(layout.count, inf)
    np.minimum.at(separation, labels, gaps[0, : members.size])

    judged = np.isfinite(separation) & (shares > 0)
    if not judged.any():
        return None
    separation, sparseness = separation[judged], sparseness[judged]
    validity = (separation - sparseness) / np.maximum(np.maximum(separation, sparseness), 5e-324)
    return float(np.average(validity, weights=shares[judged]) * shares.sum())


def _sampled(layout: ClusterLayout, shares: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Subsamples each cluster. With many clusters, it scores a random subset, each with its nearest clusters."""
    sizes, draws = layout.sizes, rng.random(len(layout.labels), np.float32)
    if np.count_nonzero(sizes) > _SAMPLED_CLUSTERS * _RIVALS:
        shares = rng.multinomial(_SAMPLED_CLUSTERS, shares / shares.sum()) / _SAMPLED_CLUSTERS * shares.sum()
        rows = layout.sample_rows(sizes, 0, _MIN_PER_CLUSTER, draws)
        labels = layout.labels[rows]
        centroids = sums_by_label(labels, layout.count, layout.cloud.positions(rows))
        centroids /= np.maximum(np.bincount(labels, minlength=layout.count), 1)[:, None]
        wanted = shares > 0
        for cluster in np.flatnonzero(wanted):
            others = np.flatnonzero((layout.groups == layout.groups[cluster]) & (sizes > 0))
            distances = np.square(centroids[others] - centroids[cluster]).sum(axis=1)
            wanted[others[np.argpartition(distances, min(_RIVALS, len(others) - 1))[: _RIVALS + 1]]] = True
        sizes = sizes * wanted
    return shares, layout.sample_rows(sizes, _SAMPLED_ROWS, _MIN_PER_CLUSTER, draws)


def _inner_trees(spanning: _ClusterTrees, labels: Ints, count: int) -> tuple[Floats, Ints]:
    """Returns each cluster's density sparseness (its longest internal edge), and which members are internal nodes.

    A cluster too small to have internal edges or nodes uses all of them.
    """
    parents, edges = spanning.parents[0, : len(labels)].astype(np.intp), spanning.edges[0, : len(labels)]
    has_parent = parents != np.arange(len(labels))
    inner = np.bincount(parents[has_parent], minlength=len(labels)) + has_parent > 1
    counted = has_parent & inner & inner[parents]
    counted |= (np.bincount(labels, counted, count) == 0)[labels]
    sparseness = np.zeros(count)
    np.maximum.at(sparseness, labels[counted], edges[counted])
    return sparseness, inner | (np.bincount(labels, inner, count) == 0)[labels]


@inline
def _squares(members: PackedClusters, start: int, index: int) -> Lanes:
    reduced = reduced_distances_to(members, start, members.columns, index)
    return reduced if members.norm == L2 else reduced * reduced


@inline
def _power(base: Lanes, exponent: int) -> Lanes:
    result = broadcast(1.0)
    while exponent:
        result = result * base if exponent & 1 else result
        base, exponent = base * base, exponent >> 1
    return result


@inline
def _core_distance(members: PackedClusters, index: int, first: int, stop: int) -> float:
    """Returns the all-points core distance: a power mean of the distances within the cluster, ignoring duplicates.

    Distances are divided by the smallest, so that high powers do not overflow.
    """
    closest, terms = broadcast(inf), broadcast(0.0)
    for start in range(first, stop, LANES):
        squares = _squares(members, start, index)
        closest = minimum(closest, where(less(broadcast(0.0), squares) & first_lanes(stop - start), squares, inf))
    nearest = reduce_min(closest)
    if nearest == inf:
        return 0.0
    for start in range(first, stop, LANES):
        squares = _squares(members, start, index)
        apart = less(broadcast(0.0), squares) & first_lanes(stop - start)
        terms = terms + _power(where(apart, nearest / squares, 0.0), members.dims)
    return nearest * (reduce_sum(terms) / (stop - first - 1)) ** (-1 / members.dims)


@inline
def _prim_step(members: PackedClusters, tree: _ClusterTrees, newest: int, first: int, stop: int, shift: int) -> int:
    """Runs one step of Prim's algorithm, and returns the next member to add. Added members have a key of NaN."""
    best, shortest = -1, inf
    for start in range(first, stop, LANES):
        keys = load(tree.keys, 0, start + shift)
        reachability = maximum(
            maximum(_squares(members, start, newest), load(tree.core_dists, 0, start)), tree.core_dists[0, newest]
        )
        shorter = less(reachability, keys)
        if shorter:
            keys = where(shorter, reachability, keys)
            store(tree.keys, 0, start + shift, keys)
            sources = load(tree.sources, 0, start + shift)
            store(tree.sources, 0, start + shift, where(shorter, broadcast(float(newest)), sources))
        beating = less(keys, shortest)
        if beating:
            shortest = reduce_min(where(beating, keys, inf))
            best = start + lowest_bit(less_equal(keys, shortest))
    return best


@Kernel
def span_clusters(cluster: int, members: PackedClusters, tree: _ClusterTrees) -> None:
    """Builds a cluster's minimum spanning tree of mutual reachability. Among equal edges, the earlier row wins."""
    first, stop, shift = members.starts[cluster], members.starts[cluster + 1], cluster * LANES
    for index in range(first, stop):
        tree.core_dists[0, index] = _core_distance(members, index, first, stop)
    for index in range(first, stop + LANES):
        tree.keys[0, index + shift], tree.sources[0, index + shift] = inf if index < stop else nan, first
    newest = first if first < stop else -1
    while newest >= 0:
        tree.edges[0, newest] = tree.keys[0, newest + shift] if newest > first else 0.0
        tree.parents[0, newest], tree.keys[0, newest + shift] = tree.sources[0, newest + shift], nan
        newest = _prim_step(members, tree, newest, first, stop, shift)


@Kernel
def find_gaps(block: int, members: PackedClusters, core_dists: Floats, gaps: Floats) -> None:
    """Finds each member's smallest mutual reachability to another cluster. Leaf nodes have infinite core distances."""
    start, nearest = block * LANES, broadcast(inf)
    first, last = rival_range(members, start)
    for cluster in range(first, last):
        if members.starts[cluster] == members.starts[cluster + 1]:
            continue
        rivals, reachability = own_and_rival_lanes(members, start, cluster)[1], broadcast(inf)
        if not rivals:
            continue
        for index in range(members.starts[cluster], members.starts[cluster + 1]):
            if core_dists[0, index] < inf:
                reachability = minimum(reachability, maximum(_squares(members, start, index), core_dists[0, index]))
        nearest = where(rivals, minimum(reachability, nearest), nearest)
    store(gaps, 0, start, maximum(nearest, load(core_dists, 0, start)))
