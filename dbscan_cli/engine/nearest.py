"""Finds the label of the nearest labelled point, with any search.

This is the one rule for ties: among points equally near, within the rounding tolerance, the one with the lowest
coordinates wins. So results do not depend on the order of the rows.
"""

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Radius
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.search import Nearest, Search


def nearest_labels(search: Search, labels: Ints, queries: Flags, radius: Radius) -> Ints:
    """Returns the nearest label within the radius, or NOISE, for each query point in slot order."""
    return labels_at(search, labels, search.nearest_points(radius.reduced, labels, queries), radius)


def labels_at(search: Search, labels: Ints, nearest: Nearest, radius: Radius | None = None) -> Ints:
    """Returns the label of each query's nearest point, or NOISE."""
    cloud, found = search.cloud, np.isfinite(nearest.reduced)
    nearest = nearest.select(found)
    lengths = cloud.metric.reduced_to_length(nearest.reduced)
    lengths = lengths + (cloud.slack(lengths) if radius is None else radius.slack)
    radii = np.maximum(nearest.reduced, cloud.metric.length_to_reduced(lengths))
    if radius is not None:
        radii = np.minimum(radii, radius.reduced)

    winners, may_tie = labels.take(nearest.targets), nearest.runner_up <= radii
    if may_tie.any():
        winners[may_tie] = _break_ties(search, labels, nearest.slots[may_tie], radii[may_tie], radius)
    result = np.full(len(found), NOISE, np.int32)
    result[found] = winners
    return result


def _break_ties(search: Search, labels: Ints, slots: Ints, radii: Floats, radius: Radius | None) -> Ints:
    """Returns the label of the point with the lowest coordinates within each slot's reduced radius, or NOISE."""
    no_label = np.full(len(slots), NOISE, np.int32)
    lowest = search.next_label(radii, labels, slots, above=no_label)
    tied = search.next_label(radii, labels, slots, above=lowest) != NOISE
    if tied.any():
        # Sort the labelled points near the ties by coordinates, and query again with their ranks as labels.
        widest = float(radii[tied].max())
        around = radius or Radius(float(search.cloud.metric.reduced_to_length(widest)), 0, widest)
        candidates = _labelled_around(search, labels, slots[tied], around)
        candidates = candidates[search.cloud.in_coordinate_order(search.rows[candidates])]
        ranks = np.full(len(labels), NOISE, np.int32)
        ranks[candidates] = np.arange(len(candidates))
        lowest[tied] = labels[candidates[search.next_label(radii[tied], ranks, slots[tied], above=no_label[tied])]]
    return lowest


def _labelled_around(search: Search, labels: Ints, slots: Ints, radius: Radius) -> Ints:
    """Returns the labelled points within the radius of any of the slots."""
    marks = np.full(len(labels), NOISE, np.int32)
    marks[slots] = 0
    is_labelled = labels != NOISE
    return np.flatnonzero(is_labelled & (search.lowest_label(radius, marks, is_labelled)[0] == 0))
