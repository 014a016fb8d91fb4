"""Stay-point detection: finds where a moving object stopped, in a track of timed positions.

In time order, a point's *run* is the unbroken stretch of points around it that lie within eps of it. A point is core if
its run lasts at least `min_duration`. A stop is a union of core points' runs that share a point. A *spike*, a single
point that leaves the track and comes straight back, is noise, and the runs pass over it.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dbscan_cli.engine.arrays import Flags, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering, numbered_by_first_row
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import Capability, Fit, Method, RunSummary, no_points
from dbscan_cli.progress import status


@dataclass(frozen=True, kw_only=True)
class Stops(Method):
    name = "stops"
    title = "stops"
    supports = frozenset({Capability.ROLES, Capability.BORDER, Capability.TIME, Capability.TRACKS})
    requires = ("eps", "time", "min_duration")

    eps: float | None = None
    # These two are in the units of the cloud's times.
    min_duration: float = field(default=0, metadata={"internal": True})
    max_gap: float | None = field(default=None, metadata={"internal": True})  # a longer silence ends a run

    def fit(self, index: NeighborIndex) -> Fit:
        from dbscan_cli.engine.runs import find_runs

        cloud = index.cloud
        if not len(cloud):
            return Fit(self, no_points(), index)
        assert cloud.times is not None and self.eps is not None
        status.begin("Finding stops")
        order = _time_order(cloud)
        breaks = self._breaks(cloud, order)
        is_kept = ~_spikes(cloud, order, breaks, self.eps)
        order, breaks = order[is_kept], breaks[is_kept]
        core, joins_previous = find_runs(cloud, order, breaks, self.eps, self.min_duration)
        is_in_stop = core | joins_previous | np.append(joins_previous[1:], False)
        starts_stop = is_in_stop & ~joins_previous
        labels, core_by_row = np.full(len(cloud), NOISE, np.int32), np.zeros(len(cloud), bool)
        labels[order], core_by_row[order] = np.where(is_in_stop, np.cumsum(starts_stop) - 1, NOISE), core
        return Fit(self, numbered_by_first_row(Clustering(labels, int(starts_stop.sum()), core_by_row)), index)

    def _breaks(self, cloud: Cloud, order: Ints) -> Flags:
        """Flags the points, in time order, that start a group or follow a long silence."""
        breaks = np.arange(len(order)) == 0
        if cloud.groups is not None:
            breaks[1:] |= np.diff(cloud.groups[order]) != 0
        if cloud.times is not None and self.max_gap is not None:
            breaks[1:] |= np.diff(cloud.times[order]) > self.max_gap
        return breaks

    def report(self) -> dict[str, Any]:
        return super().report() | {"eps_auto": False, "min_cluster_size": self.min_cluster_size or 1}

    def advice(self, run: RunSummary) -> str | None:
        if run.clusters:
            return None
        return f"No track stays within {run.eps_text} for that long. Try a larger --eps or a shorter --min-duration."


def _spikes(cloud: Cloud, order: Ints, breaks: Flags, eps: float) -> Flags:
    """Flags the spikes, in time order.

    The points before and after a spike could share a run, so they are within twice eps of each other. The spike is
    further from both than eps, and than they are from each other.
    """
    steps = cloud.reduced_distances_between(order[:-1], order[1:])
    shorter_step = np.minimum(steps[:-1], steps[1:])
    far = np.flatnonzero((shorter_step > cloud.radius(eps).reduced) & ~breaks[1:-1] & ~breaks[2:]) + 1
    across = cloud.reduced_distances_between(order[far - 1], order[far + 1])
    returns = across <= cloud.radius(2 * eps).reduced
    away, across = map(cloud.metric.reduced_to_length, (shorter_step[far - 1], across))
    is_spike = np.zeros(len(order), bool)
    for point in far[returns & (away > across + cloud.slack(across))].tolist():
        is_spike[point] = not is_spike[point - 1]  # the point between two spikes is on the track
    return is_spike


def _time_order(cloud: Cloud) -> Ints:
    """Sorts the points by group and time, and those with equal times by their coordinates."""
    keys: list[Any] = [key for key in (cloud.times, cloud.groups) if key is not None]
    order = np.lexsort(keys)
    is_tied = np.logical_and.reduce([np.diff(key[order]) == 0 for key in keys])
    tied = np.flatnonzero(np.append(is_tied, False) | np.append(False, is_tied))
    rows = order[tied]
    order[tied] = rows[np.lexsort([*cloud.coords[rows].T[::-1], *(key[rows] for key in keys)])]
    return order
