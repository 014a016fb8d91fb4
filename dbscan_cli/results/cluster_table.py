"""One row per cluster."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import printable
from dbscan_cli.io import arrow
from dbscan_cli.io.table import Kind, distinct_names
from dbscan_cli.results.aggregates import without_empty_fractions
from dbscan_cli.results.durations import durations
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.results.traits import has_traits, traits


def cluster_table(labelled: Labelled, label_column: str, more: Sequence[tuple[str, Any]] = ()) -> pa.Table:
    """Returns a row for each cluster that has rows. `more` are further columns, with a value for every cluster."""
    points, clustering, shapes = labelled.points, labelled.clustering, labelled.shapes
    cloud, table, count = points.cloud, points.table, clustering.count
    rows = points.rows_of(shapes.representatives) if len(cloud) else np.zeros(count, np.intp)
    present = clustering.sizes > 0  # a model's cluster may get none of the new rows

    columns: dict[str, Any] = {"size": clustering.sizes}
    if clustering.core is None:
        columns["core"] = pa.nulls(count, pa.int64())
    else:
        columns["core"] = np.bincount(clustering.labels[clustering.core], minlength=count)
    columns |= {"representative_row": rows + 1, "radius": shapes.radii()}
    if cloud.weights is not None:
        columns["weight"] = clustering.weighed(cloud.weights)
    if "threshold" in clustering.per_cluster:
        columns["threshold"] = clustering.per_cluster["threshold"]
    named = [*columns.items(), *_extents(labelled)]
    if points.times is not None and cloud.times is not None:
        ends = arrow.cast(arrow.from_numpy(np.concatenate(shapes.ranges(cloud.times))), points.times.type)
        ends = without_empty_fractions(ends)
        named += [("start", ends[:count]), ("end", ends[count:]), ("duration", durations(points, clustering))]
    if has_traits(points):
        words = np.full(count, "", object)
        words[present] = traits(labelled, np.flatnonzero(present))
        named.append(("traits", arrow.where(words != "", arrow.from_strings(list(map(printable, words))))))
    named += more

    groups = [arrow.take(table.values(column), rows[present]) for column in points.selection.by]
    arrays = [arrow.select(arrow.from_numpy(v) if isinstance(v, np.ndarray) else v, present) for _, v in named]
    # Our names come first, so that it is a --by column which gives way.
    names = distinct_names([label_column, *(name for name, _ in named), *(table.names[c] for c in points.selection.by)])
    ours, theirs = names[1 : 1 + len(named)], names[1 + len(named) :]
    numbers = arrow.from_numpy(labelled.numbers[present])
    return pa.Table.from_arrays([numbers, *groups, *arrays], [names[0], *theirs, *ours])


def _extents(labelled: Labelled) -> list[tuple[str, Any]]:
    """Returns each axis's centre and range, in the table's own units, whatever the scaling."""
    points, shapes = labelled.points, labelled.shapes
    if points.selection.kind is Kind.VECTOR:
        return []
    centres = shapes.centre_coords() if points.scaling is None else points.scaling.undo(shapes.centre_coords())
    columns = []
    for axis, name in enumerate(_plain_names(points.axis_names)):
        around = points.cloud.metric is Metric.HAVERSINE and axis == 1
        low, high = shapes.longitude_ranges() if around else shapes.ranges(points.unscaled[:, axis])
        if around and points.unscaled[:, axis].max(initial=0) > 180:
            centres[:, axis] %= 360  # as the table has them
        columns += [(f"center_{name}", centres[:, axis]), (f"min_{name}", low), (f"max_{name}", high)]
    return columns


def _plain_names(names: list[str]) -> list[str]:
    """Returns the names without `center_`, which they have when the input is itself a cluster table."""
    plain = [name.removeprefix("center_") for name in names]
    return plain if all(plain) and len(set(plain)) == len(set(names)) else names
