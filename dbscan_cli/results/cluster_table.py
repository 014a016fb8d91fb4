"""The cluster table: one row per cluster."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.clustering import first_rows
from dbscan_cli.engine.methods.base import Capability
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import printable
from dbscan_cli.io import arrow
from dbscan_cli.io.table import Kind, distinct_names
from dbscan_cli.points.times import Clock
from dbscan_cli.results.aggregates import commonest, without_empty_fractions
from dbscan_cli.results.durations import durations
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.results.traits import Categorical, has_traits, traits


def cluster_table(
    labelled: Labelled, label_column: str, more: Sequence[tuple[str, Any]] = (), described: Sequence[Categorical] = ()
) -> pa.Table:
    """Returns a row for each cluster that has rows. `more` are further columns, with a value for every cluster."""
    points, own, written = labelled.points, labelled.clustering, labelled.with_noise_assigned
    present = written.sizes > 0  # a model's cluster may get none of the new rows
    named: list[tuple[str, Any]] = [("size", written.sizes)]
    if own.core is None:
        named.append(("core", pa.nulls(own.count, pa.int64())))
    else:
        named.append(("core", np.bincount(own.labels[own.core], minlength=own.count)))
    shape_columns = _shape_columns(labelled, described)
    # In `predict`, a cluster may have only rows that --assign-noise added, and so no shape.
    named += [(name, arrow.where(own.sizes > 0, _as_arrow(values))) for name, values in shape_columns]
    if labelled.assigns_noise:
        named.append(("assigned", written.sizes - own.sizes))
    named += more

    table, rows = points.table, points.rows_of(first_rows(written.labels, own.count)[present])
    groups = [arrow.take(table.values(column), rows) for column in points.selection.by]
    arrays = [arrow.select(_as_arrow(values), present) for _, values in named]
    # Our names come first, so that it is a --by column which is renamed if they clash.
    names = distinct_names([label_column, *(name for name, _ in named), *(table.names[c] for c in points.selection.by)])
    ours, theirs = names[1 : 1 + len(named)], names[1 + len(named) :]
    numbers = arrow.from_numpy(labelled.numbers[present])
    return pa.Table.from_arrays([numbers, *groups, *arrays], [names[0], *theirs, *ours])


def _as_arrow(values: Any) -> pa.Array:
    return arrow.from_numpy(values) if isinstance(values, np.ndarray) else values


def _shape_columns(labelled: Labelled, described: Sequence[Categorical]) -> list[tuple[str, Any]]:
    """Returns the columns that say where and when each cluster is, and what sets it apart."""
    points, clustering, shapes = labelled.points, labelled.clustering, labelled.shapes
    cloud, count, present = points.cloud, clustering.count, clustering.sizes > 0
    rows = points.rows_of(shapes.representatives) if len(cloud) else np.zeros(count, np.intp)
    named: list[tuple[str, Any]] = [("representative_row", rows + 1)]
    if points.table.pair_columns:
        named.append(("representative", arrow.whole(arrow.take(points.table.column(0), rows))))
    if not cloud.metric.is_given:
        named.append(("radius", shapes.radii()))
    if not cloud.metric.has_norm and Capability.FIXED_EPS in labelled.fit.method.supports:
        from dbscan_cli.engine.pairwise.measures import shares_within_eps

        named.append(("share_within_eps", shares_within_eps(labelled.fit)))
    if cloud.weights is not None:
        named.append(("weight", labelled.with_noise_assigned.weighed(cloud.weights)))
    if "threshold" in clustering.per_cluster:
        named.append(("threshold", clustering.per_cluster["threshold"]))
    named += _extents(labelled)
    if points.times is not None:
        ticks = np.concatenate(shapes.ranges(points.by_point(points.times.ticks)))
        ends = without_empty_fractions(arrow.cast(arrow.from_numpy(ticks), points.times.type))
        named += [("start", ends[:count]), ("end", ends[count:]), ("duration", durations(points, clustering))]
    if has_traits(points):
        words = np.full(count, "", object)
        words[present] = traits(labelled, np.flatnonzero(present), described)
        named.append(("traits", arrow.where(words != "", arrow.from_strings(list(map(printable, words))))))
    return named


def _extents(labelled: Labelled) -> list[tuple[str, Any]]:
    """Returns each axis's centre and range, in the table's own units, whatever the scaling."""
    points, shapes = labelled.points, labelled.shapes
    if points.selection.kind is Kind.VECTOR:
        return []
    centres = shapes.centre_coords() if points.scaling is None else points.scaling.undo(shapes.centre_coords())
    columns: list[tuple[str, Any]] = []
    for axis, name in enumerate(_plain_names(points.axis_names)):
        if axis in points.categories:
            columns.append((f"center_{name}", _commonest_values(labelled, axis)))
            continue
        if points.selection.is_time and points.times is not None:  # `start` and `end` are its range
            seconds = centres[:, axis] if (points.unscaled % 1).any() else centres[:, axis].round()
            times = (points.clock or Clock(0, "")).times(seconds, points.times.type)
            columns.append((f"center_{name}", without_empty_fractions(times)))
            continue
        around = points.cloud.metric is Metric.HAVERSINE and axis == 1
        low, high = shapes.longitude_ranges() if around else shapes.ranges(points.unscaled[:, axis])
        if around and points.unscaled[:, axis].max(initial=0) > 180:
            centres[:, axis] %= 360  # as the table has them
        columns += [(f"center_{name}", centres[:, axis]), (f"min_{name}", low), (f"max_{name}", high)]
    return columns


def _commonest_values(labelled: Labelled, axis: int) -> pa.Array:
    """Returns each cluster's commonest value of a category, in the column's own type."""
    points = labelled.points
    winners = commonest(labelled.clustering, points.unscaled[:, axis].astype(np.intp), points.cloud.weights)
    rows = np.append(points.rows_of(np.arange(len(points.cloud))), 0)[winners]
    values = points.table.values(points.selection.coordinates[axis])
    return arrow.whole(arrow.call("take", values, arrow.from_numpy(rows, winners >= 0)))


def _plain_names(names: list[str]) -> list[str]:
    """Returns the names without `center_`, which they have when the input is itself a cluster table."""
    plain = [name.removeprefix("center_") for name in names]
    return plain if all(plain) and len(set(plain)) == len(set(names)) else names
