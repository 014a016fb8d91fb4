"""Cuts space into parts of about equal load, and sends each point to every part that needs it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints

_WORTH_CUTTING = 0.95  # a cut must leave each side with less than this share of the load
_AXES_TRIED = 8


class Cut(NamedTuple):
    axis: int
    at: float
    below: "Cut | int"  # a further cut, or a part's number
    above: "Cut | int"


class Partitioning(NamedTuple):
    root: Cut | int
    halos: Floats  # [axis]: how far past its edge a part must see
    loads: list[int]  # [part]: how many of the sample it gets, halo included


def cut_space(sample: Floats, halos: Floats, most: float) -> Partitioning:
    """`sample` is [axis, point]. A part should own at most `most` of it."""
    loads: list[int] = []

    def cut(points: Floats, owned: Flags) -> Cut | int:
        own = np.count_nonzero(owned)
        best = _best_cut(points, owned, halos, int(np.ceil(own / most))) if own > most else None
        if best is None:
            loads.append(len(owned))
            return len(loads) - 1
        sides = [
            cut(points[:, seen], (owned & mine)[seen])
            for seen, mine in _sides(points[best[0]], best[1], halos[best[0]])
        ]
        return Cut(*best, *sides)

    return Partitioning(cut(sample, np.ones(sample.shape[1], bool)), halos, loads)


def _sides(values: Floats, at: float, halo: float) -> list[tuple[Flags, Flags]]:
    """For each side of a cut, who it sees and who it owns."""
    # The extra covers the rounding of these sums, and of large times to float64.
    halo += (halo + abs(at)) * 2.0**-50 * bool(halo)
    return [(values < at + halo, values < at), (values >= at - halo, values >= at)]


def _best_cut(points: Floats, owned: Flags, halos: Floats, parts: int) -> tuple[int, float] | None:
    """The axis on which a balanced cut leaves the least load; among equals, the longest for its halo."""
    options: list[tuple[float, int, int, float]] = []
    with np.errstate(all="ignore"):
        lengths = np.nan_to_num(np.ptp(points[:, owned], axis=1) / halos)
    for axis in np.argsort(-lengths)[:_AXES_TRIED].tolist():
        values = np.sort(points[axis, owned])
        middle = values[len(values) * (parts // 2) // parts]
        # A pile of equal values cannot be parted, so try just above it as well.
        for at in {middle, values[min(np.searchsorted(values, middle, side="right"), len(values) - 1)]} - {values[0]}:
            below, above = (np.count_nonzero(seen) / len(owned) for seen, _ in _sides(points[axis], at, halos[axis]))
            if max(below, above) < _WORTH_CUTTING:
                options.append(
                    (
                        round(max(below / (parts // 2), above / (parts - parts // 2)) * parts, 1),
                        len(options),
                        axis,
                        float(at),
                    )
                )
    return min(options)[2:] if options else None


def route(space: Partitioning, points: Floats) -> Iterator[tuple[int, Ints, Flags]]:
    """For each part: the points that it sees, and which of those it owns. Every point has one owner."""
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
