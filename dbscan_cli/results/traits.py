"""Describes what sets each cluster apart from the other rows, as in `spend high; age low; plan=pro`.

A numeric column is judged by the mean percentile of the cluster's rows in the whole table, which skew and outliers do
not move. A category or a flag is judged by the value whose share in the cluster most exceeds its share in the table.
Clusters that would read alike, or have no trait, also get figures for the columns in which they differ most.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from math import floor, log10
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import Clustering
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import shortened
from dbscan_cli.io import arrow
from dbscan_cli.points.defaults import position_columns
from dbscan_cli.points.names import axis_name
from dbscan_cli.points.points import Points
from dbscan_cli.points.units import format_number
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.results.sampling import sample_segments

_MAIN_CLUSTERS = 20  # the largest are described without regard to the others, so a summary need not look at those
_MOST_TRAITS = 3  # for each cluster: from the coordinates, from the further columns, and against its rivals
_LEAST_SHIFT = 0.15  # how far a cluster's mean percentile must be from that of the other rows to count as a trait
_SMALL_SHIFT, _STANDARD_ERRORS = 0.05, 3  # for a value, less will do if the cluster is too large for it to be chance
_LEAST_REST = 0.2  # the other rows count as at least this share: a cluster of nearly all rows is not high or low
_MOST_DETAIL = 6  # rounds of adding figures
_TABLE_SAMPLE, _CLUSTER_SAMPLE = 20_000, 2000
_KNOTS = 256  # percentiles that the others are interpolated between


class Categorical(NamedTuple):
    """A column whose values may be traits."""

    name: str
    codes: Ints  # [point]; -1 for a cell that counts for no value
    values: pa.Array  # [code]


class _Contrast(NamedTuple):
    """How each of the described clusters differs from the table in one column."""

    kinds: Ints  # 1 for high and 0 for low, or the code of a value
    shifts: Floats  # of the mean percentile, or half of the excess of the value's share, which is the same for a flag
    spreads: Floats  # the standard deviation of the cluster's rows, on the same scale
    is_clear: Flags
    words: Callable[[int, int], str]  # for a cluster and a level of detail. A number has no figure at level 0


def category_trait(name: str, value: bytes) -> str:
    return f"{name}={shortened(value, 40)}" if value else f"{name} missing"


def has_traits(points: Points) -> bool:
    """Returns whether any coordinates are features, as opposed to a position, a time or an embedding."""
    return bool(points.categories or _numeric_axes(points))


def _numeric_axes(points: Points) -> list[int]:
    """Returns the axes that can be high or low."""
    selection = points.selection
    if selection.geographic or selection.metric is Metric.COSINE:
        return []
    columns = set(selection.number_columns)
    if position_columns(points.table, list(columns)) or all(axis_name(points.table.names[c]) for c in columns):
        return []
    return [axis for axis, column in enumerate(selection.coordinates) if column in columns]


def traits(labelled: Labelled, clusters: Ints, described: Sequence[Categorical] = ()) -> list[str]:
    """Returns the traits of these clusters, strongest first. `described` are further columns to look at."""
    ranking = labelled.ranking[labelled.clustering.sizes[labelled.ranking] > 0]  # some may have only assigned rows
    if not len(ranking):
        return [""] * len(clusters)
    words = _descriptions(labelled, ranking[:_MAIN_CLUSTERS], described, [])
    if not np.isin(clusters, ranking[:_MAIN_CLUSTERS]).all():
        words = _descriptions(labelled, ranking, described, words)
    by_cluster = dict(zip(ranking.tolist(), words, strict=False))
    return [by_cluster.get(cluster, "") for cluster in clusters.tolist()]


def _descriptions(
    labelled: Labelled, clusters: Ints, described: Sequence[Categorical], settled: list[str]
) -> list[str]:
    """Describes clusters that are in order of size. The first ones keep their `settled` descriptions."""
    profiler = _Profiler(labelled, clusters)
    contrasts = [*profiler.coordinates(), *map(profiler.category, described)]
    kinds = np.column_stack([each.kinds for each in contrasts])
    shifts = np.column_stack([each.shifts for each in contrasts]).round(9)
    spreads = np.column_stack([each.spreads for each in contrasts])
    is_clear = np.column_stack([each.is_clear for each in contrasts])
    scores = np.where(is_clear, _scores(kinds, shifts, profiler.rest), -np.inf)
    columns = np.split(np.arange(len(contrasts)), [len(contrasts) - len(described)])
    best = np.hstack([own[np.argsort(-scores[:, own], axis=1, kind="stable")[:, :_MOST_TRAITS]] for own in columns])
    # For each cluster, the columns to name, each with its level of detail.
    details = [{column: 0 for column in own if is_clear[cluster, column]} for cluster, own in enumerate(best.tolist())]

    def worded(cluster: int) -> str:
        if cluster < len(settled):
            return settled[cluster]
        parts = (contrasts[column].words(cluster, detail) for column, detail in details[cluster].items())
        return "; ".join(filter(None, parts)) or "like the whole table"

    # At first neither the order of the traits nor a difference in shares tells two clusters apart.
    keys: list[frozenset[Hashable]] = [
        frozenset((c, kinds[cluster, c]) for c in own) for cluster, own in enumerate(details)
    ]
    main = range(min(len(clusters), _MAIN_CLUSTERS))
    for cluster in main:  # a description that is part of another fits both clusters
        if details[cluster] and (wider := [other for other in main if keys[cluster] < keys[other]]):
            for column in _separating(kinds, shifts, spreads, [cluster], wider):
                details[cluster][column] = 1
    for _ in range(_MOST_DETAIL):
        alike = defaultdict(list)
        for cluster, key in enumerate(keys):
            alike[key].append(cluster)
        for group in alike.values():
            if len(group) > 1 or not details[group[0]]:
                rivals = group if len(group) > 1 else list(main)
                for column in _separating(kinds, shifts, spreads, group[:_MAIN_CLUSTERS], rivals[:_MAIN_CLUSTERS]):
                    for cluster in group:
                        details[cluster][column] = details[cluster].get(column, 0) + 1
        keys = [frozenset(worded(cluster).split("; ")) for cluster in range(len(clusters))]
        if len(set(keys)) == len(keys):
            break
    return list(map(worded, range(len(clusters))))


def _scores(kinds: Ints, shifts: Floats, rest: Floats) -> Floats:
    """Scores the traits, as [cluster, column]. One that another main cluster has too counts for less."""
    shared = np.zeros_like(shifts)
    for rival in range(min(len(shifts), _MAIN_CLUSTERS)):
        is_shared = kinds == kinds[rival]
        is_shared[rival] = False
        np.maximum(shared, shifts[rival], out=shared, where=is_shared)
    return shifts / rest[:, None] - shared / 2


def _separating(kinds: Ints, shifts: Floats, spreads: Floats, clusters: list[int], rivals: list[int]) -> list[int]:
    """Returns a few columns such that each cluster differs from each rival in one, at least half as much as in any."""
    is_same_kind = kinds[clusters, None] == kinds[rivals]
    gaps = np.abs(shifts[clusters, None] + np.where(is_same_kind, -1, 1) * shifts[rivals])
    # A small gap is telling if the two clusters do not overlap.
    gaps += gaps / np.maximum(gaps + spreads[clusters, None] + spreads[rivals], 1e-12)
    gaps = gaps.reshape(-1, kinds.shape[1])
    gaps[gaps < gaps.max(axis=1, keepdims=True) / 2] = 0
    columns: list[int] = []
    while gaps.any() and len(columns) < _MOST_TRAITS:
        columns.append(int(gaps.sum(axis=0).argmax()))
        gaps = gaps[gaps[:, columns[-1]] == 0]
    return columns


class _Profiler:
    """Compares some clusters with the whole table, column by column. Large tables and clusters are sampled."""

    def __init__(self, labelled: Labelled, clusters: Ints) -> None:
        self._points = labelled.points
        self._described = chosen = Clustering(labelled.clustering.labels, labelled.clustering.count).only(clusters)
        weights, total = self._points.cloud.weights, len(self._points.cloud)
        self._whole = sample_segments(np.arange(total), np.array([total]), _TABLE_SAMPLE, weights)
        self._members = sample_segments(chosen.rows_by_cluster, chosen.sizes, _CLUSTER_SAMPLE, weights)
        if weights is None or not weights.any():
            shares = chosen.sizes / total
        else:
            shares = chosen.weighed(weights) / weights.sum()
        # Dividing a shift from the whole table by this gives the shift from the other rows.
        self.rest = np.maximum(1 - shares, _LEAST_REST)

    def coordinates(self) -> list[_Contrast]:
        points, names = self._points, self._points.axis_names
        contrasts = [self._number(names[axis], points.unscaled[:, axis]) for axis in _numeric_axes(points)]
        for axis, values in points.categories.items():
            codes = points.unscaled[:, axis].astype(np.intp)
            seen = np.where(codes < len(values), codes, -1)
            contrasts.append(self.category(Categorical(names[axis], seen, arrow.from_bytes(values))))
        return contrasts

    def _number(self, name: str, column: Floats) -> _Contrast:
        whole, members = self._whole, self._members
        values, places = np.unique(column[whole.rows], return_inverse=True)
        if len(values) <= 2:
            low, high = column.min(), column.max()
            if low < high and np.isin(column, [low, high]).all():
                both = arrow.from_bytes([format_number(value).encode() for value in (low, high)])
                return self.category(Categorical(name, (column == high).view(np.int8), both))
        shares = np.bincount(places, whole.weights)
        # A run of equal values counts from its middle.
        reached = np.cumsum(shares)
        knots = np.unique(np.searchsorted(reached, np.linspace(0, reached[-1], _KNOTS)))
        own = column[members.rows]
        percentiles = np.interp(own, values[knots], (reached - shares / 2)[knots])
        if (beyond := own - own.clip(values[0], values[-1])).any():  # keeps apart small clusters that the sample missed
            percentiles += beyond / np.abs(beyond).max() / _TABLE_SAMPLE
        shifts = np.bincount(members.segments, (percentiles - 0.5) * members.weights)
        deviations = percentiles - 0.5 - shifts[members.segments]
        spreads = np.sqrt(np.bincount(members.segments, np.square(deviations) * members.weights))
        is_clear = np.abs(shifts).round(9) >= _LEAST_SHIFT * self.rest

        @cache
        def means() -> list[float]:
            from dbscan_cli.engine.shapes import Shapes

            cloud = Cloud(column[:, None], weights=self._points.cloud.weights)
            return Shapes(cloud, self._described).means[:, 0].tolist()

        quartile_range = float(values[knots[3 * len(knots) // 4]] - values[knots[len(knots) // 4]])

        def words(cluster: int, detail: int) -> str:
            trait = f"{name} {'high' if shifts[cluster] > 0 else 'low'}"
            if not detail:
                return trait
            mean = f"{round(means()[cluster], detail - floor(log10(quartile_range or 1))) + 0:,.12g}"
            return f"{trait} (mean {mean})" if is_clear[cluster] else f"mean {name} {mean}"

        return _Contrast((shifts > 0).astype(np.intp), np.abs(shifts), spreads, is_clear, words)

    def category(self, column: Categorical) -> _Contrast:
        whole, members = self._whole, self._members
        width = len(column.values) + 1  # the first is for the code -1
        pairs, places = np.unique(members.segments * width + column.codes[members.rows] + 1, return_inverse=True)
        clusters, codes = np.divmod(pairs, width)
        shares = np.bincount(places, members.weights)
        usual = np.bincount(column.codes[whole.rows] + 1, whole.weights, width)[codes]
        excess = np.where(codes > 0, shares - usual, -1).round(9)
        order = np.argsort(-excess, kind="stable")
        best = order[np.unique(clusters[order], return_index=True)[1]]
        codes, shares, usual, shifts = codes[best] - 1, shares[best], usual[best], excess[best].clip(0) / 2
        chance = _STANDARD_ERRORS * np.sqrt(np.abs(usual * (1 - usual)) / np.bincount(members.segments)) / 2
        is_clear = shifts >= chance.clip(_SMALL_SHIFT * self.rest, _LEAST_SHIFT * self.rest)

        def words(cluster: int, detail: int) -> str:
            if codes[cluster] < 0:
                return ""
            trait = category_trait(column.name, column.values[int(codes[cluster])].as_py())
            if round(shares[cluster], 2) == 1:
                return trait
            return f"{trait} ({shares[cluster]:.{detail // 2}%} vs {usual[cluster]:.0%})"

        return _Contrast(codes, shifts, np.sqrt(np.abs(shares * (1 - shares))) / 2, is_clear, words)
