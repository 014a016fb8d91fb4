"""The label of the nearest labelled point. A tie, within the slack, goes to the lowest coordinates."""

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Radius
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.search import Search


def nearest_labels(search: Search, labels: Ints, queries: Flags, radius: Radius) -> Ints:
    """Returns the nearest label within the radius, or NOISE, for each query in the order of the slots."""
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
        # Only the labelled points around the ties are sorted. Their ranks then serve as labels.
        around = radius or Radius(float(lengths[tied].max()), 0, float(radii[tied].max()))
        rivals = _labelled_around(search, labels, slots[tied], around)
        rivals = rivals[cloud.in_coordinate_order(search.rows[rivals])]
        ranks = np.full(len(labels), NOISE, np.int32)
        ranks[rivals] = np.arange(len(rivals))
        lowest[tied] = labels[rivals[search.next_label(radii[tied], ranks, slots[tied], above=no_label[tied])]]
    result = np.full(len(found), NOISE, np.int32)
    result[found] = lowest
    return result


def _labelled_around(search: Search, labels: Ints, slots: Ints, radius: Radius) -> Ints:
    """Returns the labelled points within the radius of any of the slots."""
    marks = np.full(len(labels), NOISE, np.int32)
    marks[slots] = 0
    is_labelled = labels != NOISE
    return np.flatnonzero(is_labelled & (search.lowest_label(radius, marks, is_labelled)[0] == 0))
