"""What the workers do. Rows travel between tasks as pandas frames, which Dask can shuffle."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from distributed import get_worker

from dbscan_cli.distributed import parts
from dbscan_cli.distributed.chunks import Chunk, read_chunk, reselected
from dbscan_cli.distributed.space import Space, route
from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.methods import Parameters
from dbscan_cli.points.categories import Groups
from dbscan_cli.points.columns import Selection
from dbscan_cli.points.points import Points, Recipe, read_points
from dbscan_cli.points.scaling import Moments
from dbscan_cli.report.labelled import ROLES, Role, as_table, has_role, role_codes, role_column
from dbscan_cli.tables import arrow
from dbscan_cli.tables.outputs import failures_named
from dbscan_cli.tables.write import extended, write_parquet
from dbscan_cli.threads import set_threads

DESTINATION = "to"
_OWNED, _SHARED = 1, 2


def _share_the_workers_threads() -> None:
    """Other workers may have the machine's other cores."""
    set_threads(get_worker().state.nthreads)


class Reader(NamedTuple):
    """How to get points from any chunk."""

    names: list[str]
    selection: Selection
    recipe: Recipe
    partition_types: dict[str, pa.DataType]

    def points(self, chunk: Chunk, warnings: list[str]) -> Points:
        _share_the_workers_threads()
        table = read_chunk(chunk, self.partition_types, list(dict.fromkeys(self.names[c] for c in self.selection.used)))
        return read_points(table, reselected(self.selection, self.names, table), self.recipe, warnings)


class Survey(NamedTuple):
    points: int
    moments: Moments | None  # None without points
    sample: Floats  # [axis, point], unscaled
    time_type: pa.DataType | None
    time_eps: float
    warnings: list[str]


def _group_keys(groups: Groups) -> pa.Array:
    """[code]: the same bytes for a group in every chunk."""
    names = groups.names_at(groups.first_rows())
    return arrow.joined(*(arrow.joined(arrow.replace(column, '"', '""'), b'",') for column in names))


def _placed(points: Points) -> Floats:
    """[axis, point]: where the points lie for cutting space. Groups lie along an axis by their hashes."""
    cloud, axes = points.cloud, [*points.cloud.positions(slice(None)).T]
    if points.groups is not None:
        hashes = pd.util.hash_array(np.array(_group_keys(points.groups).to_pylist(), object))
        axes.append((hashes >> 12).astype(float)[cloud.groups])
    return np.array(axes if cloud.times is None else [*axes, cloud.times], float)


def survey(chunk: Chunk, reader: Reader, stride: int) -> Survey:
    """Checks every row, before any clustering starts."""
    warnings: list[str] = []
    points = reader.points(chunk, warnings)
    cloud = points.cloud
    drawn = np.random.default_rng(chunk.first_row).random(len(cloud)) * stride < 1
    moments = Moments.of(cloud.coords, cloud.weights) if len(cloud) else None
    return Survey(
        len(cloud), moments, _placed(points)[:, drawn], points.times and points.times.type, cloud.time_eps, warnings
    )


def dispatched(points: Points, first_row: int, space: Space) -> pd.DataFrame:
    """A row for each point and each part that sees it."""
    cloud = points.cloud
    numbers, seen, owned = zip(*route(space, _placed(points)), strict=True)
    copies = np.concatenate(seen)
    shared = (np.bincount(copies, minlength=len(cloud)) > 1).take(copies)
    columns = {
        DESTINATION: np.repeat(np.array(numbers, np.int32), list(map(len, seen))),
        "row": points.rows_of(copies) + first_row,
        "flags": np.concatenate(owned).view(np.int8) * _OWNED | shared.view(np.int8) * _SHARED,
        **{f"axis {axis}": values.take(copies).astype(float, copy=False) for axis, values in enumerate(cloud.coords.T)},
    }
    if cloud.weights is not None:
        columns["weight"] = cloud.weights[copies]
    if cloud.times is not None:
        columns["time"] = cloud.times[copies]
    if points.groups is not None and cloud.groups is not None:
        columns["group"] = pd.arrays.ArrowExtensionArray(arrow.take(_group_keys(points.groups), cloud.groups[copies]))
    return pd.DataFrame(columns, copy=False)


def dispatch(chunk: Chunk, reader: Reader, space: Space) -> pd.DataFrame:
    return dispatched(reader.points(chunk, []), chunk.first_row, space)


def cluster(frame: pd.DataFrame, like: Cloud, parameters: Parameters) -> parts.Local:
    """`like` has what holds for the whole table: the metric, the time window and the magnitude."""
    _share_the_workers_threads()
    cloud = replace(
        like,
        coords=np.array([frame[name].to_numpy() for name in frame if str(name).startswith("axis")]).T,
        weights=frame["weight"].to_numpy() if "weight" in frame else None,
        groups=frame["group"].factorize()[0] if "group" in frame else None,
        times=frame["time"].to_numpy() if "time" in frame else None,
    )
    flags = frame["flags"].to_numpy()
    return parts.cluster_part(
        parts.Part(cloud, frame["row"].to_numpy(), flags & _OWNED > 0, flags & _SHARED > 0), parameters
    )


def labels_frame(rows: Ints, labels: Ints, roles: Ints, chunk_starts: Ints) -> pd.DataFrame:
    chunk = (np.searchsorted(chunk_starts, rows, side="right") - 1).astype(np.int32)
    within = (rows - chunk_starts.take(chunk)).astype(np.int32)
    return pd.DataFrame({DESTINATION: chunk, "row": within, "label": labels, "role": roles}, copy=False)


def send_back(local: parts.Local, merge: parts.Merged, numbering: parts.Numbering, chunk_starts: Ints) -> pd.DataFrame:
    labels = numbering.numbers.take(parts.resolve(local, merge))
    return labels_frame(local.rows, labels, role_codes(labels, local.core & (labels != NOISE)), chunk_starts)


class Writer(NamedTuple):
    partition_types: dict[str, pa.DataType]
    label_column: str
    only: list[Role]


def write(frame: pd.DataFrame, chunk: Chunk, writer: Writer, path: str) -> None:
    """Rows that no part owned were skipped."""
    _share_the_workers_threads()
    rows = frame["row"].to_numpy().astype(np.intp)
    labels, roles = np.zeros(chunk.rows, np.int32), np.full(chunk.rows, ROLES.index(Role.SKIPPED), np.int8)
    labels[rows], roles[rows] = frame["label"].to_numpy(), frame["role"].to_numpy()
    valid = None if len(rows) == chunk.rows else roles != ROLES.index(Role.SKIPPED)
    added = as_table(
        {writer.label_column: arrow.from_numpy(labels, valid), f"{writer.label_column}_role": role_column(roles)}
    )
    data = extended(
        read_chunk(chunk, writer.partition_types).data, added, has_role(roles, writer.only) if writer.only else None
    )
    # A task may be run twice, even at once, so each attempt has a file of its own.
    attempt = Path(path).with_name(f".{os.urandom(6).hex()}.tmp")
    with failures_named("the output folder"):
        with attempt.open("wb") as file:
            write_parquet(file, data)
        attempt.replace(path)
