"""Partitions space with a k-d tree of about equal parts, and routes each point to its owner and to halos."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud

_WORTH_CUTTING = 0.95  # a cut must leave each side with less than this share of the load
_AXES_TRIED = 8


class Cut(NamedTuple):
    axis: int
    at: float
    below: "Cut | int"  # a further cut, or a part's number
    above: "Cut | int"


class Partitioning(NamedTuple):
    root: Cut | int
    halos: Floats  # [axis]: the halo's width
    loads: list[int]  # [part]: its number of sample points, halo included


def halo_widths(cloud: Cloud, eps: float, has_groups: bool, has_times: bool) -> Floats:
    """Returns the halo's width along each axis of `locations`."""
    widths = [2 * cloud.radius(eps).length] * cloud.dims
    if has_groups:
        widths.append(0.0)
    if has_times:
        # Never 0, since times are rounded when converted to float64.
        widths.append(max(2 * min(float(cloud.time_eps), 1e300), math.ulp(0)))
    return np.array(widths) * (1 + 1e-9)


def locations(cloud: Cloud, group_hashes: Floats | None) -> Floats:
    """Returns [axis, point]: the coordinates, then the hash of the point's group, then the time."""
    axes = [*cloud.positions(slice(None)).T]
    if group_hashes is not None:
        axes.append(group_hashes[cloud.groups])
    if cloud.times is not None:
        axes.append(cloud.times)
    return np.array(axes, float)


def cut_space(sample: Floats, halos: Floats, max_points: float) -> Partitioning:
    """Cuts until each part owns at most `max_points` of the sample ([axis, point]), or no cut helps."""
    loads: list[int] = []

    def cut(points: Floats, owned: Flags) -> Cut | int:
        own = np.count_nonzero(owned)
        best = _best_cut(points, owned, halos, int(np.ceil(own / max_points))) if own > max_points else None
        if best is None:
            loads.append(len(owned))
            return len(loads) - 1
        axis, at = best
        sides = [cut(points[:, seen], (owned & mine)[seen]) for seen, mine in _sides(points[axis], at, halos[axis])]
        return Cut(axis, at, *sides)

    return Partitioning(cut(sample, np.ones(sample.shape[1], bool)), halos, loads)


def _sides(values: Floats, at: float, halo: float) -> list[tuple[Flags, Flags]]:
    """Returns, for each side of a cut, masks of the points that it holds (halo included) and that it owns."""
    if halo:
        halo += (halo + abs(at)) * 2.0**-50  # for the rounding of these sums, and of large times to float64
    return [(values < at + halo, values < at), (values >= at - halo, values >= at)]


def _best_cut(points: Floats, owned: Flags, halos: Floats, parts: int) -> tuple[int, float] | None:
    """Returns the axis and position of the cut that minimises the largest part. Ties go to the longest axis."""
    options: list[tuple[float, int, int, float]] = []
    with np.errstate(all="ignore"):
        lengths = np.nan_to_num(np.ptp(points[:, owned], axis=1) / halos)
    for axis in np.argsort(-lengths)[:_AXES_TRIED].tolist():
        values = np.sort(points[axis, owned])
        middle = values[len(values) * (parts // 2) // parts]
        # Equal values cannot be separated, so also try the next larger value.
        for at in {middle, values[min(np.searchsorted(values, middle, side="right"), len(values) - 1)]} - {values[0]}:
            below, above = (np.count_nonzero(seen) / len(owned) for seen, _ in _sides(points[axis], at, halos[axis]))
            if max(below, above) < _WORTH_CUTTING:
                load = max(below / (parts // 2), above / (parts - parts // 2)) * parts
                options.append((round(load, 1), len(options), axis, float(at)))
    return min(options)[2:] if options else None


def route(space: Partitioning, points: Floats) -> Iterator[tuple[int, Ints, Flags]]:
    """Yields each part's number, the indices of its points, and which of those it owns. Every point has one owner."""
    waiting = [(space.root, np.arange(points.shape[1]), np.ones(points.shape[1], bool))]
    while waiting:
        node, indices, owned = waiting.pop()
        if isinstance(node, int):
            yield node, indices, owned
            continue
        sides = _sides(points[node.axis].take(indices), node.at, space.halos[node.axis])
        for child, (seen, mine) in zip((node.below, node.above), sides, strict=True):
            kept = np.flatnonzero(seen)
            waiting.append((child, indices.take(kept), (owned & mine).take(kept)))
