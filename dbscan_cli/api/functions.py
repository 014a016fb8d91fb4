"""`cluster`, `kdist`, `compare` and `load`: the commands, for tables in memory."""

import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from dbscan_cli.api.frames import frame_for
from dbscan_cli.api.keywords import CLUSTER_GROUPS, option_groups, python_messages
from dbscan_cli.api.results import ClusterResult, ComparedRuns, EpsSuggestion, PathLike, SavedModel, output_file
from dbscan_cli.io.files.sources import source_named
from dbscan_cli.io.table import Table
from dbscan_cli.model.file import load_model
from dbscan_cli.options.compare import CompareOptions
from dbscan_cli.options.method import KdistOptions, TuningOptions
from dbscan_cli.options.points import PointOptions
from dbscan_cli.options.run import RunOptions
from dbscan_cli.pipeline.cluster import ClusterOptions, cluster_rows
from dbscan_cli.pipeline.compare import compare_runs
from dbscan_cli.pipeline.kdist import measure_k_distances
from dbscan_cli.pipeline.limits import check_noise
from dbscan_cli.pipeline.result import Result
from dbscan_cli.runner.models import save_models, tracking

Names = str | Sequence[str] | None
Distance = float | str | timedelta | None
Duration = float | str | timedelta | None


def cluster(
    data: Any,
    *,
    eps: Distance = None,
    noise: float | str | None = None,
    min_samples: int | None = None,
    method: str | None = None,
    border: str | None = None,
    min_cluster_size: int | None = None,
    selection: str | None = None,
    max_cluster_size: int | None = None,
    allow_single_cluster: bool = False,
    n_clusters: int | None = None,
    n_init: int | None = None,
    max_iter: int | None = None,
    columns: Names = None,
    exclude: Names = None,
    lat: str | None = None,
    lon: str | None = None,
    metric: str | None = None,
    scale: Names | Mapping[str, str | float] = None,
    where: Names = None,
    crs: Any = None,
    weight: str | None = None,
    by: Names = None,
    time: Names = None,
    time_eps: Duration = None,
    time_format: str | None = None,
    min_duration: Duration = None,
    only: Names = None,
    add: Names = None,
    assign_noise: bool = False,
    label_column: str | None = None,
    truth: str | None = None,
    propagate: str | None = None,
    aggregate: Names | Mapping[str, Names] = None,
    outline: str | None = None,
    track: PathLike | None = None,
    max_noise: int | str | None = None,
    on_invalid: str | None = None,
    threads: int | None = None,
    seed: int | None = None,
) -> ClusterResult:
    """Clusters a pandas, polars or Arrow table, or an array, as `dbscan cluster` does a file.

    Each keyword is the option of that name, and None selects its default: see `dbscan cluster --help`.
    Invalid values and bad data raise ValueError.

    >>> cluster(pings, eps="40m", by="van", time="seen_at", time_eps="5min").clusters  # doctest: +SKIP
    """
    keywords = {name: value for name, value in locals().items() if name not in ("data", "track")}
    frame = frame_for(data)
    with python_messages() as warnings:
        groups = option_groups(frame.default_keywords(keywords), *CLUSTER_GROUPS)
        options = ClusterOptions(*groups, tracks=track is not None)  # type: ignore[misc]
        with options.run.applied():
            if track is None:
                result = cluster_rows(frame.table(), options)
            else:
                result = _cluster_and_track(frame.table(), options, track)
        check_noise(options.results.max_noise, result.report)
    result.report["warnings"] = warnings
    return ClusterResult(frame, result)


def _cluster_and_track(table: Table, options: ClusterOptions, path: PathLike) -> Result:
    outputs = output_file("--track", path)
    with tracking(outputs["--track"], options.method.method) as earlier, outputs.opened():
        result = cluster_rows(table, options, track=earlier)
        save_models(outputs, result)
    result.report["track"] = os.fspath(path)
    return result


def kdist(data: Any, **options: Any) -> EpsSuggestion:
    """Suggests an eps, as `dbscan kdist` does. The keywords are its options, such as `min_samples` and `noise`."""
    frame = frame_for(data)
    with python_messages() as warnings:
        own, points, run = option_groups(frame.default_keywords(options), KdistOptions, PointOptions, RunOptions)
        with run.applied():
            table = frame.table()
            # With no rows, only a run that adds no column fails, as it must: there is no eps to return.
            result = measure_k_distances(table, own, points, run, adds_column=table.rows > 0, explains=True)
    result.report["warnings"] = warnings
    return EpsSuggestion(frame, result)


def compare(data: Any, **options: Any) -> ComparedRuns:
    """Scores several runs, as `dbscan compare` does. The keywords are its options: `eps=[0.1, 0.2]`, `truth="kind"`."""
    frame = frame_for(data)
    with python_messages() as warnings:
        groups = CompareOptions, TuningOptions, PointOptions, RunOptions
        own, tuning, points, run = option_groups(frame.default_keywords(options), *groups)
        own.methods(tuning, points)
        with run.applied():
            result = compare_runs(frame.table(), own, tuning, points, run, adds_columns=False, keeps_clusterings=True)
    result.report["warnings"] = warnings
    return ComparedRuns(frame, result, own, run.seed)


def load(path: PathLike) -> SavedModel:
    """Reads a model that `save`, `--save-model` or `--track` wrote."""
    with python_messages():
        source = source_named(os.fspath(path))
        return SavedModel(load_model(source, "Give a file that save() or the command wrote."), source.name)
