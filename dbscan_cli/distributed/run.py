"""The stages of a run, as Dask graphs. Dask does the scheduling, shuffling, spilling and retrying."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from math import ceil
from operator import attrgetter
from typing import Any, NamedTuple

import dask
import numpy as np
from distributed import Client

from dbscan_cli.diagnostics import warn
from dbscan_cli.distributed import parts, shuffle, tasks
from dbscan_cli.distributed.chunks import Dataset
from dbscan_cli.distributed.space import Partitioning, cut_space, halo_widths
from dbscan_cli.distributed.waiting import results_of
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.errors import DataError, quoted
from dbscan_cli.io.files.changes import unchanged
from dbscan_cli.points.scaling import Moments, Scale, Scaling
from dbscan_cli.progress import status
from dbscan_cli.results.report import CountReport, describe_counts, rank_clusters

PART_VALUES = 4_000_000  # coordinates that a part should own
_SAMPLE_PER_PART = 1000
_MIN_PART_ROWS = 2000


class Plan(NamedTuple):
    reader: tasks.Reader  # with the whole table's scaling
    template: Cloud  # no points, but all that the parts must agree on
    space: Partitioning
    points: int
    copies: float  # of a point, on average
    overload: float  # of the largest part, against the size aimed at


def _run_stage(
    client: Client, dataset: Dataset, stage: str, work: Sequence[Any], also_watch: Sequence[Any] = ()
) -> list[Any]:
    """Returns the results of the work. Every stage reads the files anew, so they must still be the same."""
    status.begin(stage)
    with unchanged(dataset.snapshots):
        return results_of(client, client.compute(list(work)), also_watch)


def _delayed(function: Any, *args: Any) -> Any:
    """Returns a delayed call. Named tuples among the arguments are passed whole, not searched for tasks."""
    kept = (
        arg if dask.is_dask_collection(arg) or isinstance(arg, list) else dask.delayed(arg, traverse=False)
        for arg in args
    )
    return dask.delayed(function)(*kept)


def make_plan(client: Client, dataset: Dataset, reader: tasks.Reader, scale: Scale | Scaling, eps: float) -> Plan:
    """Checks every row, and cuts space into parts from a sample."""
    dataset.head.typed()  # for the types that will not be kept
    dims = max(reader.preprocessing.axes or 2, 2)
    threads = max(1, sum(client.nthreads().values()))
    part_rows = max(1, min(PART_VALUES // dims, max(ceil(dataset.rows / threads), _MIN_PART_ROWS)))
    stride = max(1, part_rows // _SAMPLE_PER_PART)
    surveys = _run_stage(
        client,
        dataset,
        "Checking the rows",
        [_delayed(tasks.survey, chunk, reader, stride) for chunk in dataset.chunks],
    )
    for warning in next((survey.warnings for survey in surveys if survey.warnings), []):
        warn(*warning)
    template, scaling = _whole_table([survey for survey in surveys if survey.points], reader, scale)
    sample = np.hstack([survey.sample for survey in surveys])
    if scaling:
        reader = reader._replace(preprocessing=replace(reader.preprocessing, scale=scaling))
        sample[: template.dims] = scaling.apply(sample[: template.dims].T).T
    halos = halo_widths(template, eps, bool(reader.selection.by), reader.selection.time is not None)
    space = cut_space(sample, halos, 1.1 * part_rows / stride)
    copies, overload = sum(space.loads) / max(sample.shape[1], 1), max(space.loads) * stride / part_rows
    return Plan(reader, template, space, sum(survey.points for survey in surveys), copies, overload)


def _whole_table(
    surveys: list[tasks.Survey], reader: tasks.Reader, scale: Scale | Scaling
) -> tuple[Cloud, Scaling | None]:
    """Returns a cloud with no points but with all that the parts must agree on, and the scaling."""
    template = Cloud(np.empty((0, reader.preprocessing.axes or 2)), reader.selection.metric)
    if not surveys:
        return template, None
    if len({survey.time_type for survey in surveys}) > 1:
        name = quoted(reader.names[reader.selection.time or 0])
        raise DataError(
            f"The times in column {name} differ in kind from one part of the table to another. "
            "Store them as timestamps or numbers."
        )
    moments = reduce(Moments.plus, (survey.moments for survey in surveys if survey.moments))
    scaling = None if scale is Scale.NONE else moments.scaling(scale)
    time_eps = max(survey.time_eps for survey in surveys)
    return replace(template, time_eps=time_eps, known_magnitude=moments.magnitude(scaling)), scaling


class Clustered(NamedTuple):
    """The counts, and futures of the results that stay on the workers."""

    part_clusters: list[Any]
    merge: Any
    numbering: Any
    counts: CountReport


def _counts(numbering: parts.Numbering, points: int) -> CountReport:
    counts = describe_counts(numbering.sizes, numbering.core, points - int(numbering.sizes.sum()))
    if numbering.whole_weight:
        counts["largest"] = rank_clusters(numbering.sizes, numbering.weights, numbering.whole_weight)
    return counts


def cluster_parts(client: Client, dataset: Dataset, plan: Plan, parameters: DBSCAN) -> Clustered:
    """Clusters each part, and merges and numbers the clusters. All but the counts stay on the workers."""
    frames = [_delayed(tasks.split_points, chunk, plan.reader, plan.space) for chunk in dataset.chunks]
    work = [
        _delayed(tasks.cluster, frame, plan.template, parameters)
        for frame in shuffle.by_destination(frames, len(plan.space.loads))
    ]
    part_clusters = client.persist(work)
    merge = client.persist(
        _delayed(parts.merge_overlaps, [_delayed(attrgetter("overlap"), part) for part in part_clusters])
    )
    part_counts = [_delayed(parts.count_members, part, merge) for part in part_clusters]
    numbering = client.persist(_delayed(parts.number_clusters, part_counts, merge, parameters.min_cluster_size or 1))
    (counts,) = _run_stage(
        client,
        dataset,
        "Clustering the parts",
        [_delayed(_counts, numbering, plan.points)],
        client.futures_of(part_clusters),
    )
    return Clustered(part_clusters, merge, numbering, counts)


def write_parts(client: Client, dataset: Dataset, clustered: Clustered, writer: tasks.Writer, paths: list[str]) -> None:
    """Sends the labels back to their chunks, and writes each chunk to its path."""
    starts = np.array([chunk.first_row for chunk in dataset.chunks])
    frames = [
        _delayed(tasks.split_labels, part, clustered.merge, clustered.numbering, starts)
        for part in clustered.part_clusters
    ]
    work = zip(shuffle.by_destination(frames, len(starts)), dataset.chunks, paths, strict=True)
    _run_stage(
        client, dataset, "Writing", [_delayed(tasks.write, frame, chunk, writer, path) for frame, chunk, path in work]
    )
