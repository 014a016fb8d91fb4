"""--aggregate: summarises any column by cluster, like SQL's GROUP BY. Empty cells and skipped rows are ignored."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Ints, Numbers
from dbscan_cli.engine.clustering import NOISE, Clustering, first_rows
from dbscan_cli.errors import UsageError, either, printable, quoted
from dbscan_cli.io import arrow
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.points.categories import dense_codes
from dbscan_cli.points.points import Points
from dbscan_cli.results.cells import CellReader, Cells
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.results.report import LARGEST_SHOWN
from dbscan_cli.results.traits import Categorical

_MOST_SHARES = 20  # values of one column


class AggregateFunction(StrEnum):
    SUM = "sum"
    MEAN = "mean"
    MEDIAN = "median"
    MIN = "min"
    MAX = "max"
    DISTINCT = "distinct"
    TOP = "top"
    TYPICAL = "typical"  # the value in the cluster's representative row
    KEYWORDS = "keywords"
    SHARE = "share"  # a column for each value

    @property
    def names_cluster(self) -> bool:
        return self in (AggregateFunction.TOP, AggregateFunction.TYPICAL, AggregateFunction.KEYWORDS)


_ENTRY = re.compile(rf"(.+?):\s*({'|'.join(AggregateFunction)})\s*(?:,|$)", re.IGNORECASE | re.ASCII)


def parse_aggregates(entries: Sequence[str]) -> list[tuple[str, AggregateFunction]]:
    """Parses the values of --aggregate. A column's name may hold commas and colons."""
    for entry in entries:
        if not entry or _ENTRY.sub("", entry):
            raise UsageError(
                f"--aggregate takes COL:FN, where FN is {either(AggregateFunction)}. It cannot be {quoted(entry)}."
            )
    return [(column, AggregateFunction(name.lower())) for entry in entries for column, name in _ENTRY.findall(entry)]


class Aggregate(NamedTuple):
    name: str
    column: int
    function: AggregateFunction
    cells: Cells

    def columns(self, labelled: Labelled) -> list[tuple[str, pa.Array]]:
        """Returns its columns of the cluster table by name, each with a value for every cluster."""
        points, clustering = labelled.points, labelled.with_noise_assigned
        if self.function is AggregateFunction.SHARE:
            return _shares(self, points, clustering)
        if self.function is AggregateFunction.KEYWORDS:
            from dbscan_cli.results.keywords import keywords

            values = keywords(self.cells.names, self.cells.values, clustering, points.cloud.weights)
        elif self.function is AggregateFunction.TYPICAL:
            chosen = np.where(labelled.clustering.sizes > 0, labelled.shapes.representatives, -1)
            values = _cells_at(points, self, np.where(np.append(self.cells.filled, False)[chosen], chosen, -1))
        else:
            values = _aggregated(self, points, clustering)
        return [(self.name, values)]


class Aggregated(NamedTuple):
    """The results of --aggregate. Each array has a value for every cluster."""

    sources: list[int]  # the table's columns that it names
    columns: list[tuple[str, pa.Array]]  # of the cluster table, by name
    name_parts: list[pa.Array]  # the texts of those that name the clusters
    described: list[Categorical]  # the columns of `top` that traits may name

    def names(self, clusters: Ints) -> list[str]:
        """Returns these clusters' names, which may be empty."""
        parts = [arrow.take(texts, clusters).to_pylist() for texts in self.name_parts]
        joined = (b", ".join(filter(None, (part[place] for part in parts))) for place in range(len(clusters)))
        return [name.decode("utf-8", "backslashreplace") for name in joined]


def aggregate_clusters(aggregates: Sequence[Aggregate], labelled: Labelled, hides_rows: bool) -> Aggregated:
    """Computes the aggregates. If --only `hides_rows`, it leaves out what would reveal their cells on a page."""
    points, found = labelled.points, Aggregated([each.column for each in aggregates], [], [], [])
    for each in aggregates:
        for name, values in each.columns(labelled):
            if hides_rows and each.function is AggregateFunction.SHARE and not arrow.to_numpy(values, 0).any():
                continue  # the name holds a value that only noise rows have
            found.columns.append((name, values))
            if each.function.names_cluster:
                found.name_parts.append(_telling(as_text(values), labelled.ranking[:LARGEST_SHOWN]))
        is_top_text = each.function is AggregateFunction.TOP and each.cells.names is not None
        if is_top_text and each.column not in points.selection.used and not hides_rows:
            found.described.append(Categorical(points.table.names[each.column], each.cells.values, each.cells.names))
    return found


def _telling(texts: pa.Array, largest: Ints) -> pa.Array:
    """Removes a text that all of the largest clusters have, since it would tell none of them apart."""
    distinct = arrow.call("unique", arrow.take(texts, largest))
    if len(largest) < 2 or len(distinct) > 1:
        return texts
    return arrow.where(arrow.to_numpy(arrow.call("not_equal", texts, distinct[0]), True), texts)


def read_aggregates(points: Points, asked: Sequence[tuple[int, AggregateFunction]]) -> list[Aggregate]:
    """Reads the columns to aggregate. Refuses a function that does not suit its column, such as the sum of text."""
    any_type = (AggregateFunction.DISTINCT, AggregateFunction.TOP, AggregateFunction.TYPICAL, AggregateFunction.SHARE)
    reader = CellReader(points, [c for c, each in asked if each not in (*any_type, AggregateFunction.KEYWORDS)])
    aggregates = []
    for column, function in asked:
        name = points.table.names[column]
        if function in any_type:
            cells = reader.codes(column)
        elif function is AggregateFunction.KEYWORDS:
            cells = reader.texts(column)
        elif function in (AggregateFunction.MIN, AggregateFunction.MAX):
            cells = reader.order(column)
        else:
            cells = reader.amounts(column)
        if (
            function is AggregateFunction.SUM
            and cells.time_type is not None
            and not pa.types.is_duration(cells.time_type)
        ):
            raise UsageError(f"--aggregate: column {quoted(name)} holds times, which have no sum.")
        if function is AggregateFunction.SHARE and (count := len(_first_of_each_value(cells))) > _MOST_SHARES:
            raise UsageError(
                f"--aggregate: share makes a column for each value, and the limit is {_MOST_SHARES}. "
                f"Column {quoted(name)} has {count:,}. Use top or distinct."
            )
        aggregates.append(Aggregate(f"{name}_{function}", column, function, cells))
    return aggregates


def _aggregated(aggregate: Aggregate, points: Points, clustering: Clustering) -> pa.Array:
    """Returns a value for each cluster."""
    function, cells, count = aggregate.function, aggregate.cells, clustering.count
    if function is AggregateFunction.TOP:
        return _cells_at(points, aggregate, commonest(clustering, cells.values, points.cloud.weights))
    if not cells.filled.all():
        clustering = Clustering(np.where(cells.filled, clustering.labels, NOISE), count)
    if function is AggregateFunction.DISTINCT:
        rows, pairs = _pairs(clustering, cells.values)
        clusters = np.full(pairs.max(initial=-1) + 1, NOISE)
        clusters[pairs] = clustering.labels[rows]
        return arrow.from_numpy(np.bincount(clusters, minlength=count))
    if function is AggregateFunction.SUM:
        sums = _sums(clustering, cells.values)
        if cells.decimals:
            return arrow.cast(sums, pa.decimal128(38)).view(pa.decimal128(38, cells.decimals))
        return _as_times(sums, cells)
    has_any = clustering.sizes > 0
    if function in (AggregateFunction.MIN, AggregateFunction.MAX):
        extremes = clustering.extremes(cells.values, np.minimum if function is AggregateFunction.MIN else np.maximum)
        if not cells.are_ranks:
            return arrow.from_numpy(extremes, has_any)
        is_extreme = (clustering.labels != NOISE) & (cells.values == np.append(extremes, 0)[clustering.labels])
        firsts = first_rows(clustering.labels, count, is_extreme)
        return _cells_at(points, aggregate, np.where(has_any, firsts, -1))
    average = _means if function is AggregateFunction.MEAN else _medians
    if cells.time_type is None:
        averages = average(clustering, cells.values) / 10**cells.decimals
        return arrow.from_numpy(averages, has_any & ~np.isnan(averages))
    # Nanoseconds since 1970 are past the precision of float64.
    earliest = clustering.extremes(cells.values, np.minimum)
    since = average(clustering, cells.values - np.append(earliest, 0)[clustering.labels])
    return _as_times(arrow.from_numpy(earliest + np.rint(since).astype(np.int64), has_any), cells)


def _first_of_each_value(cells: Cells) -> Ints:
    firsts = first_rows(cells.values, int(cells.values.max(initial=-1)) + 1)
    return firsts[firsts < len(cells.values)]  # the other values are those of skipped rows


def _shares(aggregate: Aggregate, points: Points, clustering: Clustering) -> list[tuple[str, pa.Array]]:
    """Returns a column for each value, in the order of their texts: its share of each cluster's filled cells."""
    codes, firsts = aggregate.cells.values, _first_of_each_value(aggregate.cells)
    weights = 1.0 if points.cloud.weights is None else points.cloud.weights
    totals = clustering.weighed(aggregate.cells.filled * weights)
    values, columns = as_text(_cells_at(points, aggregate, firsts)).to_pylist(), []
    for value, code in sorted(zip(values, codes[firsts], strict=True)):
        shares = clustering.weighed((codes == code) * weights) / np.where(totals > 0, totals, 1)
        columns.append((f"{aggregate.name}_{printable(value)}", arrow.from_numpy(shares, totals > 0)))
    return columns


def _as_times(values: pa.Array, cells: Cells) -> pa.Array:
    if cells.time_type is None:
        return values
    if pa.types.is_decimal(values.type):
        raise UsageError("--aggregate: a sum of durations is too long for their unit.")
    return without_empty_fractions(arrow.cast(values, cells.time_type))


def without_empty_fractions(times: pa.Array) -> pa.Array:
    """Converts timestamps to whole seconds if none has a fraction, so that they are written without `.000`."""
    if not pa.types.is_timestamp(times.type):
        return times
    try:
        return arrow.cast(times, pa.timestamp("s", times.type.tz))
    except pa.ArrowInvalid:
        return times


def _cells_at(points: Points, aggregate: Aggregate, chosen: Ints) -> pa.Array:
    """Returns the column's cells at these points, and null for -1."""
    is_found, rows = chosen >= 0, chosen.copy()
    if aggregate.cells.names is not None:
        rows[is_found] = aggregate.cells.values[chosen[is_found]]
        names = aggregate.cells.names.view(pa.large_binary())
        return arrow.decoded(arrow.call("take", names, arrow.from_numpy(rows, is_found)))
    rows[is_found] = points.rows_of(chosen[is_found])
    return arrow.whole(arrow.call("take", points.table.values(aggregate.column), arrow.from_numpy(rows, is_found)))


def _sums(clustering: Clustering, values: Numbers) -> pa.Array:
    """Returns the sums. Those of whole numbers are exact, and are decimals if one is past 64 bits."""
    if values.dtype.kind == "f":
        sums = clustering.weighed(values).astype(np.float64)
        return arrow.from_numpy(sums, ~np.isnan(sums))

    def total(parts: Ints) -> Ints:
        sums = np.zeros(clustering.count + 1, np.int64)
        np.add.at(sums, clustering.labels, parts.astype(np.int64, copy=False))
        return sums[:NOISE]

    if max(int(values.max(initial=0)), -int(values.min(initial=0))) * len(values) < 2**63:
        return arrow.from_numpy(total(values))
    halves = zip(total(values >> 32).tolist(), total(values & 0xFFFF_FFFF).tolist(), strict=True)
    exact = [(high << 32) + low for high, low in halves]
    fits = all(-(2**63) <= number < 2**63 for number in exact)
    return arrow.cast(arrow.from_strings(list(map(str, exact))), pa.int64() if fits else pa.decimal128(38))


def _means(clustering: Clustering, values: Numbers) -> Numbers:
    return clustering.weighed(values) / np.maximum(clustering.sizes, 1)


def _medians(clustering: Clustering, values: Numbers) -> Numbers:
    ordered, sizes = np.append(clustering.sorted_by_cluster(values), 0), clustering.sizes
    starts = np.cumsum(sizes) - sizes
    with np.errstate(invalid="ignore"):  # between infinities
        return ordered[starts + (sizes - 1) // 2] / 2 + ordered[starts + sizes // 2] / 2


def _pairs(clustering: Clustering, codes: Ints) -> tuple[Ints, Ints]:
    """Returns the clustered points that have a value, and for each a number that identifies its (cluster, value)."""
    rows = np.flatnonzero((clustering.labels != NOISE) & (codes >= 0))
    return rows, dense_codes(clustering.labels[rows] * (np.int64(codes.max(initial=0)) + 1) + codes[rows])


def commonest(clustering: Clustering, codes: Ints, weights: Numbers | None = None) -> Ints:
    """Returns each cluster's mode, as the index of the first point that has it, or -1. Negative codes are ignored."""
    rows, pairs = _pairs(clustering, codes)
    votes = np.bincount(pairs, None if weights is None else weights[rows])
    firsts = rows[first_rows(pairs, len(votes))]
    candidates = Clustering(clustering.labels[firsts], clustering.count)
    has_most = votes == candidates.extremes(votes, np.maximum)[candidates.labels]
    # Pairs are numbered as they first appear, so a tie goes to the earliest.
    return np.append(firsts, -1)[first_rows(candidates.labels, candidates.count, has_most)]
