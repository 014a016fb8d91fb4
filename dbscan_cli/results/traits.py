"""Describes what sets each cluster apart from the whole table, as in `spend high; age low`.

A column is judged by the mean percentile of the cluster's rows in the whole table, which skew and outliers do not move.
"""

import re

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.io.table import Kind
from dbscan_cli.points.defaults import named_points
from dbscan_cli.points.names import axis_name
from dbscan_cli.points.points import Points
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.threads import in_parallel

_MOST_TRAITS = 3
_LEAST_SHIFT = 0.15  # of the mean percentile from the middle
_MOST_FEATURES = 100  # more columns are a vector
_TABLE_SAMPLE, _CLUSTER_SAMPLE = 20_000, 2000
_KNOTS = 256  # percentiles that the others are interpolated between
_GRID_NAME = re.compile(r"easting|northing", re.IGNORECASE)


def has_traits(points: Points) -> bool:
    """Returns whether the coordinates are features, as opposed to a position or an embedding."""
    selection = points.selection
    if selection.kind is not Kind.NUMBER or selection.geographic or selection.metric is Metric.COSINE:
        return False
    if len(selection.coordinates) > _MOST_FEATURES or any(map(_GRID_NAME.search, points.axis_names)):
        return False
    if all(map(axis_name, points.axis_names)):
        return False
    return not named_points(points.table.names, selection.coordinates)


def traits(labelled: Labelled, clusters: Ints) -> list[str]:
    """Returns the traits of these clusters, strongest first. A cluster like the whole table has none."""
    if not len(clusters):
        return []
    shifts = _mean_percentiles(labelled, clusters) - 0.5
    strongest = np.argsort(-np.abs(shifts).round(9), axis=1, kind="stable")[:, :_MOST_TRAITS]
    names = labelled.points.axis_names

    def worded(axes: list[int], own: list[float]) -> str:
        marked = [(axis, shift) for axis, shift in zip(axes, own, strict=True) if abs(shift) >= _LEAST_SHIFT]
        return "; ".join(f"{names[axis]} {'high' if shift > 0 else 'low'}" for axis, shift in marked)

    return list(map(worded, strongest.tolist(), np.take_along_axis(shifts, strongest, axis=1).tolist()))


def _mean_percentiles(labelled: Labelled, clusters: Ints) -> Floats:
    """Returns [cluster, axis], from 0 to 1. Large tables and clusters are sampled."""
    points, clustering = labelled.points, labelled.clustering
    weights, total = points.cloud.weights, len(points.cloud)
    reference, reference_weights = _sample(np.arange(total), np.array([total]), _TABLE_SAMPLE, weights)[:2]
    sizes = np.zeros_like(clustering.sizes)
    sizes[clusters] = clustering.sizes[clusters]
    members = clustering.rows_by_cluster[np.repeat(sizes > 0, clustering.sizes)]
    rows, row_weights, labels = _sample(members, sizes, _CLUSTER_SAMPLE, weights)
    totals = np.bincount(labels, row_weights, len(sizes))[clusters]
    totals = np.where(totals > 0, totals, np.nan)  # a cluster with no rows of its own has no traits

    def of_axis(axis: int) -> Floats:
        column = points.unscaled[:, axis]
        values, places = np.unique(column[reference], return_inverse=True)
        shares = np.bincount(places, reference_weights) / reference_weights.sum()
        # A run of equal values counts from its middle.
        reached = np.cumsum(shares)
        knots = np.unique(np.searchsorted(reached, np.linspace(0, reached[-1], _KNOTS)))
        percentiles = np.interp(column[rows], values[knots], (reached - shares / 2)[knots])
        return np.bincount(labels, percentiles * row_weights, len(sizes))[clusters] / totals

    return np.stack(list(in_parallel(of_axis, range(points.unscaled.shape[1]))), axis=1)


def _sample(rows: Ints, sizes: Ints, most: int, weights: Floats | None) -> tuple[Ints, Floats, Ints]:
    """Samples up to `most` rows from each consecutive segment of `rows`. Also returns their weights and segments.

    A long segment is sampled in proportion to weight, so that no heavy row is missed.
    """
    starts, counts = np.cumsum(sizes) - sizes, np.minimum(sizes, most)
    runs = np.repeat(np.arange(len(sizes)), counts)
    firsts = np.cumsum(counts) - counts
    chosen = rows[starts[runs] + np.arange(len(runs)) - firsts[runs]]
    chosen_weights = np.ones(len(chosen)) if weights is None else weights[chosen]
    # Multiples of the golden ratio spread evenly, and do not alias with periodic patterns in the rows' order.
    spread = np.arange(most) * (5**0.5 - 1) / 2 % 1
    for run in np.flatnonzero(sizes > most).tolist():
        own, target = rows[starts[run] : starts[run] + sizes[run]], slice(firsts[run], firsts[run] + most)
        if weights is None or not weights[own].any():
            chosen[target] = own[(spread * len(own)).astype(np.intp)]
        else:
            reached = np.cumsum(weights[own])
            chosen[target] = own[np.searchsorted(reached, spread * reached[-1], side="right")]
        chosen_weights[target] = 1
    has_weight = np.bincount(runs, chosen_weights, len(sizes)) > 0
    return chosen, np.where(has_weight[runs], chosen_weights, 1), runs
