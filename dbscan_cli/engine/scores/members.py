"""Packs clusters into arrays for the kernels of the silhouette and DBCV, which compare all pairs of rows."""

from math import ceil
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.kdtree.geometry import add_lanes
from dbscan_cli.native.lanes import LANES, Lanes, broadcast, first_lanes, less_equal, load, maximum
from dbscan_cli.native.runtime import inline

EXACT_ROWS = 10_000


class PackedClusters(NamedTuple):
    """Rows sorted by cluster, with clusters numbered group by group. A cluster's rivals are the others in its group."""

    columns: Floats  # [axis, index]: the coordinates, the axis limits, and last the cluster
    size: int
    dims: int
    limited_axes: int
    norm: int
    max_differences: Floats  # [axis limit]
    starts: Ints  # [cluster]: the index of its first row; one more entry holds `size`
    low: Floats  # [axis limit, cluster]: the range that the cluster covers
    high: Floats
    first_rival: Ints  # [cluster]: the first cluster of its group
    last_rival: Ints  # [cluster]: one past the last


class ClusterLayout:
    """Renumbers clusters so that each group's are consecutive. `labels` start at 0, and no cluster spans groups."""

    def __init__(self, cloud: Cloud, labels: Ints, count: int, centres: Floats | None = None) -> None:
        """With `centres`, as [cluster, axis], nearby clusters of a group also get nearby numbers."""
        self.cloud, self.count = cloud, count
        groups = np.zeros(count, np.int64)
        if cloud.groups is not None:
            groups[labels] = cloud.groups
        self.order = np.argsort(groups, kind="stable")  # maps the new numbers to the caller's
        if centres is not None:
            self.order = _kd_order(self.order, groups, centres)
        is_reordered = cloud.groups is not None or centres is not None
        self.labels = np.argsort(self.order).take(labels) if is_reordered else labels
        self.groups = groups[self.order]
        self.sizes = np.bincount(self.labels, minlength=count)
        self._low, self._high = np.full((2, len(cloud.axis_limits), count), [[[np.inf]], [[-np.inf]]])
        for limit, low, high in zip(cloud.axis_limits, self._low, self._high, strict=True):
            np.minimum.at(low, self.labels, limit.values)
            np.maximum.at(high, self.labels, limit.values)

    def sample_rows(self, sizes: Ints, total: int, fewest: int, draws: Floats) -> Ints:
        """Samples about `total` rows: small clusters whole, and equally many, at least `fewest`, from larger ones."""
        ordered = np.sort(sizes)
        most = ((total - (np.cumsum(ordered) - ordered)) / np.arange(len(sizes), 0, -1)).max()
        shares = np.minimum(sizes, max(most, fewest)) / np.maximum(sizes, 1)
        return np.flatnonzero(draws < shares.astype(np.float32).take(self.labels))

    def members(self, rows: Ints) -> tuple[Ints, PackedClusters]:
        """Returns the rows sorted by cluster, and their packed form."""
        cloud = self.cloud
        rows = np.sort(self.labels[rows].astype(np.int64) << 32 | rows) & 0xFFFFFFFF
        columns = np.zeros((cloud.dims + len(cloud.axis_limits) + 1, len(rows) + LANES))
        columns[: cloud.dims, : len(rows)] = cloud.positions(rows).T
        columns[cloud.dims :, : len(rows)] = [*(limit.values[rows] for limit in cloud.axis_limits), self.labels[rows]]
        return rows, PackedClusters(
            columns,
            len(rows),
            cloud.dims,
            len(cloud.axis_limits),
            cloud.metric.norm,
            np.array([limit.max_difference for limit in cloud.axis_limits], float),
            np.searchsorted(self.labels[rows], np.arange(self.count + 1)),
            self._low,
            self._high,
            np.searchsorted(self.groups, self.groups),
            np.searchsorted(self.groups, self.groups, side="right"),
        )


def _kd_order(order: Ints, groups: Ints, centres: Floats) -> Ints:
    """Orders clusters like a k-d tree's leaves, by sorting halves along their widest axis. Groups stay together."""
    places = np.arange(len(order))
    for bits in range(len(order).bit_length(), 3, -1):
        ordered, starts = centres[order], places[:: 1 << bits]
        widest = (np.maximum.reduceat(ordered, starts) - np.minimum.reduceat(ordered, starts)).argmax(axis=1)
        order = order[np.lexsort([ordered[places, widest[places >> bits]], groups[order], places >> bits])]
    return order


def blocks_of(members: PackedClusters) -> int:
    """Returns how many blocks of LANES members there are."""
    return ceil(members.size / LANES)


@inline
def reduced_distances_to(members: PackedClusters, start: int, columns: Floats, index: int) -> Lanes:
    """Returns the reduced distances from LANES members to one point of `columns`."""
    reduced = broadcast(0.0)
    for axis in range(members.dims):
        reduced = add_lanes(members.norm, reduced, load(members.columns, axis, start) - columns[axis, index])
    return reduced


@inline
def own_range(members: PackedClusters, start: int) -> tuple[int, int]:
    """Returns the range of the clusters that LANES members are in."""
    last, clusters = min(start + LANES, members.size) - 1, members.dims + members.limited_axes
    return int(members.columns[clusters, start]), int(members.columns[clusters, last]) + 1


@inline
def rival_range(members: PackedClusters, start: int) -> tuple[int, int]:
    """Returns the range of the clusters that share a group with any of LANES members."""
    first, last = own_range(members, start)
    return members.first_rival[first], members.last_rival[last - 1]


@inline
def own_and_rival_lanes(members: PackedClusters, start: int, cluster: int) -> tuple[int, int]:
    """Returns two masks of LANES rows: those in the cluster, and those outside it but within its group and time."""
    rivals = first_lanes(members.size - start)
    clusters = load(members.columns, members.dims + members.limited_axes, start)
    own = less_equal(clusters, float(cluster)) & less_equal(broadcast(float(cluster)), clusters) & rivals
    for limited in range(members.limited_axes):
        values = load(members.columns, members.dims + limited, start)
        gaps = maximum(members.low[limited, cluster] - values, values - members.high[limited, cluster])
        rivals &= less_equal(gaps, members.max_differences[limited])
    return own, rivals & ~own
