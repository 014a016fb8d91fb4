"""Finds the label of the nearest labelled point, with any search.

This is the one rule for ties: among points equally near, within the rounding tolerance, the one with the lowest
coordinates wins. So results do not depend on the order of the rows.
"""

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Radius
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.search import Search


def nearest_labels(search: Search, labels: Ints, queries: Flags, radius: Radius) -> Ints:
    """Returns the nearest label within the radius, or NOISE, for each query point in slot order."""
    return labels_at(search, labels, queries, search.nearest_distances(radius.reduced, labels, queries), radius)


def labels_at(search: Search, labels: Ints, queries: Flags, nearest: Floats, radius: Radius | None = None) -> Ints:
    """Returns a label or NOISE for each query, given its reduced distance from `Search.nearest_distances`."""
    cloud, found = search.cloud, np.isfinite(nearest)
    slots, nearest = np.flatnonzero(queries)[found], nearest[found]
    lengths = cloud.metric.reduced_to_length(nearest)
    lengths = lengths + (cloud.slack(lengths) if radius is None else radius.slack)
    radii = np.maximum(nearest, cloud.metric.length_to_reduced(lengths))
    if radius is not None:
        radii = np.minimum(radii, radius.reduced)

    no_label = np.full(len(slots), NOISE, np.int32)
    lowest = search.next_label(radii, labels, slots, above=no_label)
    tied = search.next_label(radii, labels, slots, above=lowest) != NOISE
    if tied.any():
        # Sort the labelled points near the ties by coordinates, and query again with their ranks as labels.
        around = radius or Radius(float(lengths[tied].max()), 0, float(radii[tied].max()))
        candidates = _labelled_around(search, labels, slots[tied], around)
        candidates = candidates[cloud.in_coordinate_order(search.rows[candidates])]
        ranks = np.full(len(labels), NOISE, np.int32)
        ranks[candidates] = np.arange(len(candidates))
        lowest[tied] = labels[candidates[search.next_label(radii[tied], ranks, slots[tied], above=no_label[tied])]]
    result = np.full(len(found), NOISE, np.int32)
    result[found] = lowest
    return result


def _labelled_around(search: Search, labels: Ints, slots: Ints, radius: Radius) -> Ints:
    """Returns the labelled points within the radius of any of the slots."""
    marks = np.full(len(labels), NOISE, np.int32)
    marks[slots] = 0
    is_labelled = labels != NOISE
    return np.flatnonzero(is_labelled & (search.lowest_label(radius, marks, is_labelled)[0] == 0))
