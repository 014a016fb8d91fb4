"""What the workers do."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from distributed import get_worker

from dbscan_cli import threads
from dbscan_cli.diagnostics import Notice, collecting_warnings, skipping_invalid
from dbscan_cli.distributed import parts
from dbscan_cli.distributed.chunks import Chunk, read_chunk, reselected
from dbscan_cli.distributed.shuffle import Batch, deserialize, serialize
from dbscan_cli.distributed.space import Partitioning, locations, route
from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.io import arrow
from dbscan_cli.io.files.access import access_of, create
from dbscan_cli.io.files.outputs import failures_named
from dbscan_cli.io.formats.parquet import write_parquet
from dbscan_cli.io.write import extended
from dbscan_cli.points.categories import Groups
from dbscan_cli.points.columns import Selection
from dbscan_cli.points.points import Points, Preprocessing, read_points
from dbscan_cli.points.scaling import Moments
from dbscan_cli.results.labelled import as_table
from dbscan_cli.results.roles import ROLES, Role, has_role, role_codes, role_column


@contextmanager
def _workers_threads() -> Iterator[None]:
    """Limits a task to its worker's threads. Other workers may have the machine's other cores."""
    with threads.limit(get_worker().state.nthreads), collecting_warnings():  # the survey has reported those
        yield


class Reader(NamedTuple):
    """How to get points from any chunk."""

    names: list[str]
    selection: Selection
    preprocessing: Preprocessing
    schema: pa.Schema
    skips_invalid: bool  # the client's setting, which the workers do not inherit

    def points(self, chunk: Chunk) -> Points:
        table = read_chunk(chunk, self.schema, list(dict.fromkeys(self.names[c] for c in self.selection.used)))
        with skipping_invalid(self.skips_invalid):
            return read_points(table, reselected(self.selection, self.names, table), self.preprocessing)


class Survey(NamedTuple):
    """What the first pass learns of a chunk."""

    points: int
    moments: Moments | None  # None without points
    sample: Floats  # [axis, point], unscaled
    time_type: pa.DataType | None
    time_eps: float
    warnings: list[Notice]


def _group_keys(groups: Groups) -> pa.Array:
    """Returns bytes for each group, which are the same in every chunk."""
    names = groups.names_at(groups.first_rows())
    return arrow.joined(*(arrow.joined(arrow.replace(column, '"', '""'), b'",') for column in names))


def _locations(points: Points) -> Floats:
    """Returns where the points lie for cutting space. Groups lie along an axis by their hashes."""
    if points.groups is None:
        return locations(points.cloud, None)
    hashes = pd.util.hash_array(np.array(_group_keys(points.groups).to_pylist(), object))
    return locations(points.cloud, (hashes >> 12).astype(float))


@_workers_threads()
def survey(chunk: Chunk, reader: Reader, stride: int) -> Survey:
    """Checks every row, before any clustering starts."""
    with collecting_warnings() as warnings:
        points = reader.points(chunk)
    cloud = points.cloud
    drawn = np.random.default_rng(chunk.first_row).random(len(cloud)) * stride < 1
    moments = Moments.of(cloud.coords, cloud.weights) if len(cloud) else None
    time_type = None if points.times is None else points.times.type
    return Survey(len(cloud), moments, _locations(points)[:, drawn], time_type, cloud.time_eps, warnings)


@_workers_threads()
def split_points(chunk: Chunk, reader: Reader, space: Partitioning) -> pd.DataFrame:
    """Returns a batch for each part, of the chunk's points that it sees."""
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


@_workers_threads()
def cluster(frame: pd.DataFrame, template: Cloud, parameters: DBSCAN) -> parts.PartClusters:
    """Clusters one part. `template` has the whole table's metric, time window and magnitude."""
    if not (batch := deserialize(frame)):
        return parts.EMPTY_PART
    groups = arrow.to_numpy(batch["groups"].dictionary_encode().indices) if "groups" in batch else None
    coords = np.array([batch[f"axis {axis}"] for axis in range(template.coords.shape[1])]).T
    cloud = replace(template, coords=coords, weights=batch.get("weights"), groups=groups, times=batch.get("times"))
    return parts.cluster_part(parts.Part(cloud, batch["rows"], batch["owned"], batch["shared"]), parameters)


def split_labels(
    clustered: parts.PartClusters, merge: parts.MergedClusters, numbering: parts.Numbering, chunk_starts: Ints
) -> pd.DataFrame:
    """Returns a batch for each chunk, of the final labels and roles of its rows that this part owns."""
    labels = numbering.numbers.take(parts.merged_labels(clustered, merge))
    roles, order = role_codes(labels, clustered.core & (labels != NOISE)), np.argsort(clustered.rows)
    rows = clustered.rows.take(order)
    batches = {}
    for number, (start, stop) in enumerate(pairwise([*np.searchsorted(rows, chunk_starts), len(rows)])):
        if start < stop:
            own, within = order[start:stop], (rows[start:stop] - chunk_starts[number]).astype(np.int32)
            batches[number] = {"rows": within, "labels": labels.take(own), "roles": roles.take(own)}
    return serialize(batches)


class Writer(NamedTuple):
    """How to write any chunk."""

    schema: pa.Schema
    label_column: str
    only: list[Role]


@_workers_threads()
def write(frame: pd.DataFrame, chunk: Chunk, writer: Writer, path: str) -> None:
    """Writes a chunk with its labels. Rows that no part owned were skipped."""
    labels, roles = np.zeros(chunk.rows, np.int32), np.full(chunk.rows, ROLES.index(Role.SKIPPED), np.int8)
    if batch := deserialize(frame):
        labels[batch["rows"]], roles[batch["rows"]] = batch["labels"], batch["roles"]
    valid = roles != ROLES.index(Role.SKIPPED)
    added = as_table(
        {writer.label_column: arrow.from_numpy(labels, valid), f"{writer.label_column}_role": role_column(roles)}
    )
    data = extended(read_chunk(chunk, writer.schema).data, added, has_role(roles, writer.only) if writer.only else None)
    # A task may be run twice, even at once, so each attempt has a file of its own.
    attempt = Path(path).with_name(f".{os.urandom(6).hex()}.tmp")
    with failures_named("the output folder"):
        with create(attempt, access_of(Path(path))) as file:
            write_parquet(file, data)
        attempt.replace(path)
