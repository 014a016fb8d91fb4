"""Explains outliers: the column `cluster_reason`, and the list of the oddest rows in `predict`."""

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Flags, Ints
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.metrics import reduced_distances
from dbscan_cli.errors import printable
from dbscan_cli.io import arrow
from dbscan_cli.points.categories import read_categories
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.results.report import OddRow
from dbscan_cli.results.traits import category_trait

WORST_SHOWN = 5
_NO_REASON = -1
_DIRECTIONS = ("high", "low", "high for its neighbours", "low for its neighbours")
_TIME_DIRECTIONS = ("late", "early", "late for its neighbours", "early for its neighbours")


def _reason_codes(labelled: Labelled, wanted: Flags) -> tuple[Ints, list[str]]:
    """Returns each wanted point's reason as an index into a list of reasons, and that list.

    The reason is the column in which the point differs most from its nearest core point. `spend high` also means above
    the table's median. If the value is not, the reason is `spend high for its neighbours`. A category gives its value.
    """
    codes, core = np.full(len(wanted), _NO_REASON, np.int32), labelled.clustering.core
    assert core is not None
    if labelled.medians is None:
        return codes, []
    source, cloud = labelled.points, labelled.fit.nearest_cores.cloud
    points, offsets = labelled.fit.nearest_cores.core_offsets(wanted & ~core)
    starts = np.arange(offsets.shape[1] + 1) if source.scaling is None else source.scaling.starts
    sizes = np.abs(offsets[:, starts[:-1]])
    for axis in source.categories:
        reduced = reduced_distances(offsets[:, starts[axis] : starts[axis + 1]], cloud.metric.norm)
        sizes[:, axis] = cloud.metric.reduced_to_length(reduced)
    largest = sizes.max(axis=1)
    # Of columns that differ equally, the first is named, whichever way their differences were rounded.
    axes = (sizes >= (largest - cloud.slack(largest))[:, None]).argmax(axis=1)
    is_low = offsets[np.arange(len(points)), starts[axes]] < 0
    values, medians = source.cloud.coords[points, starts[axes]], labelled.medians[starts[axes]]
    is_only_local = np.where(is_low, values >= medians, values <= medians)
    codes[points] = len(_DIRECTIONS) * axes + 2 * is_only_local + is_low
    names = list(map(printable, source.axis_names))
    directions = _TIME_DIRECTIONS if source.selection.is_time else _DIRECTIONS
    reasons = [f"{name} {way}" for name in names for way in directions]
    for axis in source.categories:
        if len(own := points[axes == axis]):
            column = read_categories(source.table, source.selection.coordinates[axis])  # also has the unseen values
            codes[own] = len(reasons) + 1 + column.codes[source.rows_of(own)]
            reasons += [category_trait(names[axis], value) for value in [b"", *column.names.to_pylist()]]
    codes[points[largest == 0]] = _NO_REASON
    return codes, reasons


def reason_column(labelled: Labelled) -> pa.Array:
    codes, reasons = _reason_codes(labelled, np.ones(len(labelled.points.cloud), bool))
    codes = labelled.points.by_row(codes, _NO_REASON)
    return arrow.call("take", arrow.from_strings(reasons), arrow.from_numpy(codes, codes != _NO_REASON))


def describe_worst(labelled: Labelled, above: float = -np.inf) -> list[OddRow]:
    """Returns the noise rows with the highest outlier scores, among those over `above`. Earlier rows win ties."""
    is_noise = labelled.clustering.labels == NOISE
    noise = np.flatnonzero(is_noise)
    if not len(noise):
        return []
    scores = labelled.fit.outlier_scores(is_noise)
    cutoff = np.sort(scores[noise])[-WORST_SHOWN:].min()
    contenders = noise[scores[noise] >= cutoff]
    worst = contenders[np.argsort(-scores[contenders], kind="stable")[:WORST_SHOWN]]
    worst = worst[scores[worst] > above]
    if not len(worst):
        return []
    is_worst = np.zeros(len(scores), bool)
    is_worst[worst] = True
    codes, reasons = _reason_codes(labelled, is_worst)
    odd_rows = []
    for point, row in zip(worst, labelled.points.rows_of(worst), strict=True):
        score = float(scores[point]) if np.isfinite(scores[point]) else None
        reason = None if codes[point] == _NO_REASON else reasons[codes[point]]
        odd_rows.append(OddRow(row=int(row) + 1, outlier=score, reason=reason))
    return odd_rows
