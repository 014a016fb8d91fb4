"""The stages of a run, as Dask graphs. Dask does the scheduling, shuffling, spilling and retrying."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from math import ceil
from operator import attrgetter
from typing import Any, NamedTuple

import dask.dataframe
import numpy as np
from distributed import Client

from dbscan_cli.diagnostics import warn
from dbscan_cli.distributed import parts, tasks
from dbscan_cli.distributed.chunks import Dataset
from dbscan_cli.distributed.connect import wait_for_results
from dbscan_cli.distributed.space import Partitioning, cut_space, halo_widths
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.errors import DataError, quoted
from dbscan_cli.io.files.s3 import S3Path
from dbscan_cli.io.files.sources import unchanged
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.points.scaling import Moments, Scale, Scaling
from dbscan_cli.progress import status
from dbscan_cli.results.report import CountReport, describe_counts, rank_clusters

PART_VALUES = 4_000_000  # coordinates that a part should own
_SAMPLE_PER_PART = 1000
_MIN_PART_ROWS = 2000
_MANY_COPIES, _OVERLOADED = 2, 1.8  # thresholds of the warning about a poor split


class Partition(NamedTuple):
    reader: tasks.ChunkReader  # with the whole table's scaling
    template: Cloud  # an empty cloud with the settings that all parts share
    space: Partitioning
    points: int


def _run_stage(client: Client, dataset: Dataset, stage: str, work: list[Any], watch: Sequence[Any] = ()) -> list[Any]:
    """Computes the delayed calls. Each stage reads the files again, so it fails if they have changed."""
    status.begin(stage)
    with unchanged(dataset.snapshots):
        return wait_for_results(client, client.compute(work), watch)


def _delayed(function: Any, *args: Any) -> Any:
    """Returns a delayed call. Named tuples among the arguments are passed whole, not searched for tasks."""
    kept = (arg if isinstance(arg, list) else dask.delayed(arg, traverse=False) for arg in args)
    return dask.delayed(function)(*kept)


def _shuffle(frames: list[Any], count: int) -> list[Any]:
    """Shuffles delayed frames into one delayed frame for each of `count` destinations."""
    table = dask.dataframe.from_delayed(frames, meta=tasks.serialize({}), verify_meta=False)
    return list(table.set_index("destination", divisions=list(range(count + 1)), shuffle_method="p2p").to_delayed())


def partition(
    client: Client, dataset: Dataset, reader: tasks.ChunkReader, scale: Scale | Scaling, eps: float
) -> Partition:
    """Validates every row, fits the scaling, and partitions space using a sample."""
    dataset.head.typed()  # warns about types that the output will not keep
    dims = max(reader.preprocessing.axes or 2, 2)
    threads = max(1, sum(client.nthreads().values()))
    part_rows = max(1, min(PART_VALUES // dims, max(ceil(dataset.rows / threads), _MIN_PART_ROWS)))
    stride = max(1, part_rows // _SAMPLE_PER_PART)
    work = [_delayed(tasks.survey, chunk, reader, stride) for chunk in dataset.chunks]
    surveys = _run_stage(client, dataset, "Checking the rows", work)
    for warning in next((survey.warnings for survey in surveys if survey.warnings), []):
        warn(*warning)
    template, scaling = _combine_surveys([survey for survey in surveys if survey.points], reader, scale)
    sample = np.hstack([survey.sample for survey in surveys])
    if scaling:
        reader = reader._replace(preprocessing=replace(reader.preprocessing, scale=scaling))
        sample[: template.dims] = scaling.apply(sample[: template.dims].T).T
    halos = halo_widths(template, eps, bool(reader.selection.by), reader.selection.time is not None)
    space = cut_space(sample, halos, 1.1 * part_rows / stride)
    copies, overload = sum(space.loads) / max(sample.shape[1], 1), max(space.loads) * stride / part_rows
    if copies > _MANY_COPIES or overload > _OVERLOADED:
        warn(
            f"The table does not split well: a row goes to {copies:.1f} parts on average, and the largest part is "
            f"{overload:.1f} times the usual size. Halos are twice eps wide, so try a smaller --eps or fewer columns.",
            urgent=True,
        )
    return Partition(reader, template, space, sum(survey.points for survey in surveys))


def _combine_surveys(
    surveys: list[tasks.Survey], reader: tasks.ChunkReader, scale: Scale | Scaling
) -> tuple[Cloud, Scaling | None]:
    """Returns the plan's template and the scaling of the whole table."""
    template = Cloud(np.empty((0, reader.preprocessing.axes or 2)), reader.selection.metric)
    if not surveys:
        return template, None
    if len({survey.time_type for survey in surveys}) > 1:
        name = quoted(reader.names[reader.selection.time or 0])
        raise DataError(f"Column {name} holds different kinds of time. Store them all as timestamps or as numbers.")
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
    if numbering.total_weight:
        counts["largest"] = rank_clusters(numbering.sizes, numbering.weights, numbering.total_weight)
    return counts


def cluster_parts(client: Client, dataset: Dataset, plan: Partition, parameters: DBSCAN) -> Clustered:
    """Clusters each part, and merges and numbers the clusters. All but the counts stay on the workers."""
    frames = [_delayed(tasks.split_points, chunk, plan.reader, plan.space) for chunk in dataset.chunks]
    shuffled = _shuffle(frames, len(plan.space.loads))
    part_clusters = client.persist([_delayed(tasks.cluster, frame, plan.template, parameters) for frame in shuffled])
    overlaps = [_delayed(attrgetter("overlap"), part) for part in part_clusters]
    merge = client.persist(_delayed(parts.merge_overlaps, overlaps))
    part_counts = [_delayed(parts.count_members, part, merge) for part in part_clusters]
    numbering = client.persist(_delayed(parts.number_clusters, part_counts, merge, parameters.min_cluster_size or 1))
    work = [_delayed(_counts, numbering, plan.points)]
    (counts,) = _run_stage(client, dataset, "Clustering the parts", work, client.futures_of(part_clusters))
    return Clustered(part_clusters, merge, numbering, counts)


def write(
    client: Client, dataset: Dataset, clustered: Clustered, results: ResultOptions, paths: Sequence[str | S3Path]
) -> None:
    """Sends the labels back to their chunks, and writes each chunk to its path."""
    starts = np.array([chunk.first_row for chunk in dataset.chunks])
    part_clusters, merge, numbering, _ = clustered
    frames = [_delayed(tasks.split_labels, part, merge, numbering, starts) for part in part_clusters]
    outputs = zip(_shuffle(frames, len(starts)), dataset.chunks, paths, strict=True)
    work = [_delayed(tasks.write, frame, chunk, dataset.schema, results, path) for frame, chunk, path in outputs]
    _run_stage(client, dataset, "Writing", work)
