"""One row per cluster."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.metrics import Metric
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.tables import arrow
from dbscan_cli.tables.table import Kind, distinct_names


def cluster_table(labelled: Labelled, label_column: str) -> pa.Table:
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
        if pa.types.is_timestamp(ends.type):
            with suppress(pa.ArrowInvalid):
                ends = arrow.cast(ends, pa.timestamp("s", ends.type.tz))  # where there are no fractions to show
        named += [("start", ends[:count]), ("end", ends[count:])]

    groups = [arrow.take(table.values(column), rows[present]) for column in points.selection.by]
    arrays = [arrow.select(arrow.from_numpy(v) if isinstance(v, np.ndarray) else v, present) for _, v in named]
    # Our names come first, so that it is a --by column which gives way.
    names = distinct_names([label_column, *(name for name, _ in named), *(table.names[c] for c in points.selection.by)])
    ours, theirs = names[1 : 1 + len(named)], names[1 + len(named) :]
    return pa.Table.from_arrays(
        [arrow.from_numpy(np.flatnonzero(present)), *groups, *arrays], [names[0], *theirs, *ours]
    )


def _extents(labelled: Labelled) -> list[tuple[str, Any]]:
    """In the table's own units, whatever the scaling."""
    points, shapes = labelled.points, labelled.shapes
    if points.selection.kind is Kind.VECTOR:
        return []
    centres = shapes.centre_coords() if points.scaling is None else points.scaling.undo(shapes.centre_coords())
    columns = []
    for axis, name in enumerate(points.axis_names):
        around = points.cloud.metric is Metric.HAVERSINE and axis == 1
        low, high = shapes.longitude_ranges() if around else shapes.ranges(points.unscaled[:, axis])
        if around and points.unscaled[:, axis].max(initial=0) > 180:
            centres[:, axis] %= 360  # as the table has them
        columns += [(f"center_{name}", centres[:, axis]), (f"min_{name}", low), (f"max_{name}", high)]
    return columns
