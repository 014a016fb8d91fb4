"""Finds the nearest labelled points, however far away they are."""

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.brute.kdist import nearest_by_strip
from dbscan_cli.engine.brute.pairs import PairFinder
from dbscan_cli.threads import in_parallel, serial_blas, slices

_NO_LABEL = np.iinfo(np.int32).max


def distances(finder: PairFinder, is_labelled: Flags, slots: Ints) -> Floats:
    """Returns the reduced distance from each of the slots to the nearest labelled point, or infinity."""
    result = np.full(len(is_labelled), np.inf)
    for strip, nearest in nearest_by_strip(finder, slots, is_labelled.astype(float), 1):
        result[strip] = nearest.kth
    return result[slots]


def next_labels(finder: PairFinder, reduced_radii: Floats, labels: Ints, slots: Ints, above: Ints) -> Ints:
    """Returns, for each of `slots`, the lowest label in its own radius that is above its `above`, or -1."""
    lengths = finder.cloud.metric.reduced_to_length(reduced_radii)
    blocks, parts = finder.blocks(np.flatnonzero(labels >= 0)), slices(len(slots), 256)
    screen = finder.screens.float32()

    def solve(task: tuple[slice, Ints]) -> Ints:
        part, strip = task[0], slots[task[0]]
        lowest, beyond = np.full(len(strip), _NO_LABEL, np.int32), finder.screens.bounds(lengths[part])[1]
        for block in (blocks[number] for number in task[1]):
            rows, columns = np.nonzero(screen.between_blocks(strip, block) <= beyond[:, None])
            others = block[columns]
            wanted = (labels[others] > above[part][rows]) & (labels[others] < lowest[rows])
            for limit in finder.axis_limits:
                wanted &= np.abs(limit.values[strip[rows]] - limit.values[others]) <= limit.max_difference
            rows, others = rows[wanted], others[wanted]
            within = finder.exact(strip[rows], others) <= reduced_radii[part][rows]
            np.minimum.at(lowest, rows[within], labels[others[within]])
        return np.where(lowest == _NO_LABEL, np.int32(-1), lowest)

    near = finder.overlapping([slots[part] for part in parts], blocks, float(lengths.max(initial=0)))
    with serial_blas():
        return np.concatenate([labels[:0], *in_parallel(solve, list(zip(parts, near, strict=True)))])
