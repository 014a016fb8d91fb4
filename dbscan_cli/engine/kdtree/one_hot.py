"""Finds the one-hot categories among the coordinates, so that the tree can hold each as a single axis of codes."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.metrics import reduced_distances
from dbscan_cli.threads import in_parallel

_SAMPLE_ROWS = 200


class OneHot(NamedTuple):
    """Adjacent axes along which every point has one non-zero coordinate, always the same number."""

    axes: range
    codes: Ints  # [row]: which of the axes that is
    separation: float  # the reduced distance between two different codes


def find_one_hot(cloud: Cloud) -> list[OneHot]:
    """Returns the cloud's categories. At least one axis is left over."""
    coords = cloud.coords
    sample = coords[:: 1 + len(coords) // _SAMPLE_ROWS]
    if cloud.metric.is_angular or np.count_nonzero(sample) > 0.75 * sample.size:
        return []
    counts = sum(in_parallel(lambda rows: np.count_nonzero(coords[rows], axis=0), cloud.chunks()))
    totals = np.append(0, np.cumsum(counts))
    found, start = [], 0
    while start < cloud.dims:
        # A category has as many non-zero values as there are rows.
        stop = int(np.searchsorted(totals, totals[start] + len(cloud), side="right")) - 1
        is_candidate = stop > start + 1 and totals[stop] - totals[start] == len(cloud)
        if is_candidate and (category := _as_one_hot(cloud, start, stop)):
            found.append(category)
            start = stop
        else:
            start += 1
    found.sort(key=lambda category: len(category.axes))
    return found if plain_axes(cloud, found) else found[1:]


def plain_axes(cloud: Cloud, categories: list[OneHot]) -> list[int]:
    return sorted(set(range(cloud.dims)).difference(*(category.axes for category in categories)))


def _as_one_hot(cloud: Cloud, start: int, stop: int) -> OneHot | None:
    block = cloud.coords[:, start:stop]
    hot, parts = block[0].sum(), []

    def codes_in(rows: slice) -> Ints | None:
        is_hot = block[rows] == hot
        return is_hot.argmax(axis=1) if hot and is_hot.any(axis=1).all() else None

    for codes in in_parallel(codes_in, cloud.chunks()):
        if codes is None:
            return None
        parts.append(codes)
    separation = reduced_distances(np.array([[hot, hot]], np.float64), cloud.metric.norm)
    return OneHot(range(start, stop), np.concatenate(parts), float(separation[0]))
