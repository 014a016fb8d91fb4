"""Describes what sets each cluster apart from the whole table, as in `spend high; age low; plan=pro`.

A numeric column is judged by the mean percentile of the cluster's rows in the whole table, which skew and outliers do
not move. A category is judged by the value whose share in the cluster most exceeds its share in the whole table.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import shortened
from dbscan_cli.io import arrow
from dbscan_cli.points.defaults import position_columns
from dbscan_cli.points.names import axis_name
from dbscan_cli.points.points import Points
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.threads import in_parallel

_MOST_TRAITS = 3  # per cluster: at most this many numeric traits, and this many categorical ones
_CLEAR_EXCESS = 0.3  # a value whose share is this much higher always counts. For two values, equals _LEAST_SHIFT
_LEAST_EXCESS, _STANDARD_ERRORS = 0.1, 3  # a smaller excess counts if the cluster is too large for it to be chance
_LEAST_SHIFT = 0.15  # how far a cluster's mean percentile must be from the middle to count as a trait
_MOST_FEATURES = 100  # more columns are a vector
_TABLE_SAMPLE, _CLUSTER_SAMPLE = 20_000, 2000
_KNOTS = 256  # percentiles that the others are interpolated between


class Categorical(NamedTuple):
    """A column whose values may be traits."""

    name: str
    codes: Ints  # [point]; -1 for a cell that counts for no value
    values: pa.Array  # [code]


class _SampledRows(NamedTuple):
    rows: Ints
    weights: Floats
    labels: Ints


def category_trait(name: str, value: bytes) -> str:
    return f"{name}={shortened(value, 40)}" if value else f"{name} missing"


def has_traits(points: Points) -> bool:
    """Returns whether any coordinates are features, as opposed to a position, a time or an embedding."""
    return bool(points.categories or _numeric_axes(points))


def _numeric_axes(points: Points) -> list[int]:
    """Returns the axes that can be high or low."""
    selection = points.selection
    if selection.geographic or selection.metric is Metric.COSINE or len(selection.coordinates) > _MOST_FEATURES:
        return []
    columns = selection.number_columns
    if position_columns(points.table, columns) or all(axis_name(points.table.names[column]) for column in columns):
        return []
    return [selection.coordinates.index(column) for column in columns]


def traits(labelled: Labelled, clusters: Ints, described: Sequence[Categorical] = ()) -> list[str]:
    """Returns the traits of these clusters: numbers, then categories, each strongest first.

    `described` are further columns to look at. Large tables and clusters are sampled.
    """
    if not len(clusters):
        return []
    points, clustering = labelled.points, labelled.clustering
    weights, total = points.cloud.weights, len(points.cloud)
    whole = _sample(np.arange(total), np.array([total]), _TABLE_SAMPLE, weights)
    sizes = np.zeros_like(clustering.sizes)
    sizes[clusters] = clustering.sizes[clusters]
    members = _sample(
        clustering.rows_by_cluster[np.repeat(sizes > 0, clustering.sizes)], sizes, _CLUSTER_SAMPLE, weights
    )
    totals = np.bincount(members.labels, members.weights, len(sizes))
    members = members._replace(weights=members.weights / totals[members.labels])
    whole = whole._replace(weights=whole.weights / whole.weights.sum())

    found = _numeric_traits(points, whole, members, clusters, len(sizes))
    columns = []
    for axis, values in points.categories.items():
        codes = points.unscaled[:, axis].astype(np.intp)
        seen = np.where(codes < len(values), codes, -1)
        columns.append(Categorical(points.axis_names[axis], seen, arrow.from_bytes(values)))
    marked: dict[int, list[tuple[float, str]]] = {}
    for column in [*columns, *described]:
        for cluster, excess, words in _category_traits(column, whole, members, sizes):
            marked.setdefault(cluster, []).append((-excess, words))
    for own, cluster in zip(found, clusters.tolist(), strict=True):
        own += [words for _, words in sorted(marked.get(cluster, []))[:_MOST_TRAITS]]
    return list(map("; ".join, found))


def _numeric_traits(
    points: Points, whole: _SampledRows, members: _SampledRows, clusters: Ints, count: int
) -> list[list[str]]:
    """Returns, for each of the clusters, the columns whose mean percentile is farthest from the middle."""
    if not (axes := _numeric_axes(points)):
        return [[] for _ in clusters]

    def shifts_along(axis: int) -> Floats:
        column = points.unscaled[:, axis]
        values, places = np.unique(column[whole.rows], return_inverse=True)
        shares = np.bincount(places, whole.weights)
        # A run of equal values counts from its middle.
        reached = np.cumsum(shares)
        knots = np.unique(np.searchsorted(reached, np.linspace(0, reached[-1], _KNOTS)))
        percentiles = np.interp(column[members.rows], values[knots], (reached - shares / 2)[knots])
        return np.bincount(members.labels, (percentiles - 0.5) * members.weights, count)[clusters].astype(float)

    shifts = np.stack(list(in_parallel(shifts_along, axes)), axis=1).round(9)
    strongest = np.argsort(-np.abs(shifts), axis=1, kind="stable")[:, :_MOST_TRAITS]
    names = [points.axis_names[axis] for axis in axes]

    def worded(places: list[int], own: list[float]) -> list[str]:
        marked = [(place, shift) for place, shift in zip(places, own, strict=True) if abs(shift) >= _LEAST_SHIFT]
        return [f"{names[place]} {'high' if shift > 0 else 'low'}" for place, shift in marked]

    return list(map(worded, strongest.tolist(), np.take_along_axis(shifts, strongest, axis=1).tolist()))


def _category_traits(
    column: Categorical, whole: _SampledRows, members: _SampledRows, sizes: Ints
) -> Iterator[tuple[int, float, str]]:
    """Yields each cluster in which a value stands out, with the excess of its share, and the trait."""
    width = len(column.values) + 1  # the last is for the code -1
    pairs, places = np.unique(members.labels * width + column.codes[members.rows] % width, return_inverse=True)
    clusters, codes = np.divmod(pairs, width)
    shares = np.bincount(places, members.weights)
    usual = np.bincount(column.codes[whole.rows] % width, whole.weights, width)[codes]
    excess = (shares - usual).round(9)
    chance = _STANDARD_ERRORS * np.sqrt(np.abs(usual * (1 - usual)) / sizes[clusters])
    marked = np.flatnonzero((codes < width - 1) & (excess >= chance.clip(_LEAST_EXCESS, _CLEAR_EXCESS)))
    marked = marked[np.argsort(-excess[marked], kind="stable")]
    best = marked[np.unique(clusters[marked], return_index=True)[1]]
    for pair, value in zip(best.tolist(), arrow.take(column.values, codes[best]).to_pylist(), strict=True):
        detail = "" if round(shares[pair], 2) == 1 else f" ({shares[pair]:.0%} vs {usual[pair]:.0%})"
        yield int(clusters[pair]), excess[pair], category_trait(column.name, value) + detail


def _sample(rows: Ints, sizes: Ints, most: int, weights: Floats | None) -> _SampledRows:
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
    return _SampledRows(chosen, np.where(has_weight[runs], chosen_weights, 1), runs)
