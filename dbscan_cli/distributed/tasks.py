"""The tasks that run on the workers.

Dask shuffles pandas frames. Each row of our frames is a whole batch of points for one destination, in Arrow's IPC
stream format, so Dask does not have to sort single points.
"""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from distributed import get_worker

from dbscan_cli import threads
from dbscan_cli.diagnostics import Notice, collecting_warnings, skipping_invalid
from dbscan_cli.distributed import parts
from dbscan_cli.distributed.chunks import Chunk, read_chunk
from dbscan_cli.distributed.space import Partitioning, locations, route
from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.io import arrow
from dbscan_cli.io.files.access import access_of, create
from dbscan_cli.io.files.locks import failures_named
from dbscan_cli.io.files.s3 import S3Path
from dbscan_cli.io.formats.parquet.write import write_parquet
from dbscan_cli.io.write import extended
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.points.categories import Groups
from dbscan_cli.points.columns import Selection
from dbscan_cli.points.points import Points, Preprocessing, read_points
from dbscan_cli.points.scaling import Moments
from dbscan_cli.results.labelled import ROLES, Role, as_table, has_role, role_codes, role_column

Batch = dict[str, Any]  # numpy arrays, or Arrow arrays of bytes, all of one length


def serialize(batches: dict[int, Batch]) -> pd.DataFrame:
    """Returns a frame with a row for each destination's batch."""
    streams = []
    for batch in batches.values():
        records = pa.record_batch(batch)
        streams.append(b"".join([records.schema.serialize(), records.serialize()]))
    contents = pd.arrays.ArrowExtensionArray(arrow.from_bytes(streams))
    return pd.DataFrame({"destination": np.array(list(batches), np.int64), "batch": contents})


def deserialize(frame: pd.DataFrame) -> Batch:
    """Concatenates the batches that a destination received."""
    if not len(frame):
        return {}
    tables = [pa.ipc.open_stream(content).read_all() for content in frame["batch"]]
    data = pa.concat_tables(tables, promote_options="permissive")
    return {
        name: arrow.whole(column) if arrow.is_text(column.type) else column.to_numpy()
        for name, column in zip(data.column_names, data.columns, strict=True)
    }


@contextmanager
def _worker_context() -> Iterator[None]:
    """Limits a task to its worker's threads, and discards warnings, which only `survey` reports."""
    with threads.limit(get_worker().state.nthreads), collecting_warnings():
        yield


class ChunkReader(NamedTuple):
    """The settings for reading a chunk's points."""

    names: list[str]
    selection: Selection
    preprocessing: Preprocessing
    schema: pa.Schema
    skips_invalid: bool  # the client's setting, which the workers do not inherit

    def points(self, chunk: Chunk) -> Points:
        table = read_chunk(chunk, self.schema, list(dict.fromkeys(self.names[c] for c in self.selection.used)))
        selection = self.selection.renumbered(lambda column: table.names.index(self.names[column]))
        with skipping_invalid(self.skips_invalid):
            return read_points(table, selection, self.preprocessing)


class Survey(NamedTuple):
    """A chunk's statistics and sample, from the first pass."""

    points: int
    moments: Moments | None  # None without points
    sample: Floats  # [axis, point], unscaled
    time_type: pa.DataType | None
    time_eps: float
    warnings: list[Notice]


def _group_keys(groups: Groups) -> pa.Array:
    """Returns a key for each group that is the same in every chunk."""
    names = groups.names_at(groups.first_rows())
    return arrow.joined(*(arrow.joined(arrow.replace(column, '"', '""'), b'",') for column in names))


def _locations(points: Points) -> Floats:
    """Returns the points' positions for partitioning, with the group's hash as an extra axis."""
    if points.groups is None:
        return locations(points.cloud, None)
    hashes = pd.util.hash_array(np.array(_group_keys(points.groups).to_pylist(), object))
    return locations(points.cloud, (hashes >> 12).astype(float))


@_worker_context()
def survey(chunk: Chunk, reader: ChunkReader, stride: int) -> Survey:
    """Validates a chunk's rows and samples them, before any clustering starts."""
    with collecting_warnings() as warnings:
        points = reader.points(chunk)
    cloud = points.cloud
    drawn = np.random.default_rng(chunk.first_row).random(len(cloud)) * stride < 1
    moments = Moments.of(cloud.coords, cloud.weights) if len(cloud) else None
    time_type = None if points.times is None else points.times.type
    return Survey(len(cloud), moments, _locations(points)[:, drawn], time_type, cloud.time_eps, warnings)


@_worker_context()
def split_points(chunk: Chunk, reader: ChunkReader, space: Partitioning) -> pd.DataFrame:
    """Splits a chunk's points into a batch for each part, halo included."""
    points = reader.points(chunk)
    cloud, rows = points.cloud, points.rows_of(np.arange(len(points.cloud))) + chunk.first_row
    routes = [found for found in route(space, _locations(points)) if len(found[1])]
    shared = np.zeros(len(cloud), bool)
    for _, seen, owned in routes:
        shared[seen[~owned]] = True
    columns = {"rows": rows, "shared": shared, "weights": cloud.weights, "times": cloud.times}
    columns |= {f"axis {axis}": values for axis, values in enumerate(cloud.coords.T)}
    keys = None if points.groups is None else _group_keys(points.groups)

    def batch(seen: Ints, owned: Flags) -> Batch:
        found: Batch = {name: values.take(seen) for name, values in columns.items() if values is not None}
        found["owned"] = owned
        if cloud.groups is not None:
            found["groups"] = arrow.take(keys, cloud.groups[seen])
        return found

    return serialize({number: batch(seen, owned) for number, seen, owned in routes})


@_worker_context()
def cluster(frame: pd.DataFrame, template: Cloud, parameters: DBSCAN) -> parts.PartClusters:
    """Clusters one part. `template` has the whole table's metric, time window and magnitude."""
    if not (batch := deserialize(frame)):
        return parts.EMPTY_PART
    groups = arrow.to_numpy(batch["groups"].dictionary_encode().indices) if "groups" in batch else None
    coords = np.array([batch[f"axis {axis}"] for axis in range(template.coords.shape[1])]).T
    cloud = replace(template, coords=coords, weights=batch.get("weights"), groups=groups, times=batch.get("times"))
    return parts.cluster_part(parts.PartPoints(cloud, batch["rows"], batch["owned"], batch["shared"]), parameters)


def split_labels(
    clustered: parts.PartClusters, merge: parts.MergedClusters, numbering: parts.Numbering, chunk_starts: Ints
) -> pd.DataFrame:
    """Splits a part's final labels and roles into a batch for each chunk."""
    labels = numbering.numbers.take(parts.merged_labels(clustered, merge))
    roles, order = role_codes(labels, clustered.core & (labels != NOISE)), np.argsort(clustered.rows)
    rows = clustered.rows.take(order)
    batches = {}
    for number, (start, stop) in enumerate(pairwise([*np.searchsorted(rows, chunk_starts), len(rows)])):
        if start < stop:
            own, within = order[start:stop], (rows[start:stop] - chunk_starts[number]).astype(np.int32)
            batches[number] = {"rows": within, "labels": labels.take(own), "roles": roles.take(own)}
    return serialize(batches)


@_worker_context()
def write(frame: pd.DataFrame, chunk: Chunk, schema: pa.Schema, results: ResultOptions, path: str | S3Path) -> None:
    """Writes a chunk with its labels. Rows that no part owned were skipped."""
    labels, roles = np.zeros(chunk.rows, np.int32), np.full(chunk.rows, ROLES.index(Role.SKIPPED), np.int8)
    if batch := deserialize(frame):
        labels[batch["rows"]], roles[batch["rows"]] = batch["labels"], batch["roles"]
    valid = roles != ROLES.index(Role.SKIPPED)
    label, only = results.label_column, results.roles()
    added = as_table({label: arrow.from_numpy(labels, valid), f"{label}_role": role_column(roles)})
    data = extended(read_chunk(chunk, schema).data, added, has_role(roles, only) if only else None)
    if isinstance(path, S3Path):
        write_parquet(content := io.BytesIO(), data)
        path.write(content.getbuffer())
        return
    # Dask may run a task twice, even concurrently, so each attempt writes its own file.
    attempt = Path(path).with_name(f".{os.urandom(6).hex()}.tmp")
    with failures_named("the output folder"):
        with create(attempt, access_of(Path(path))) as file:
            write_parquet(file, data)
        attempt.replace(path)
