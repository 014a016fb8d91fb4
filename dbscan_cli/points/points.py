"""Turns a table's chosen columns into the cloud that the engine takes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import DataError, UsageError, quoted
from dbscan_cli.points.categories import Groups, read_groups
from dbscan_cli.points.checks import Validity
from dbscan_cli.points.columns import Selection
from dbscan_cli.points.scaling import Scale, Scaling, fit_scaling
from dbscan_cli.points.times import Times, read_times
from dbscan_cli.points.units import Quantity
from dbscan_cli.progress import status
from dbscan_cli.tables.table import Kind, Table


@dataclass(frozen=True)
class Preprocessing:
    scale: Scale | Scaling = Scale.NONE  # to fit, or fitted already
    skip_invalid: bool = False
    time_eps: Quantity | None = None
    time_format: str | None = None
    axes: int | None = None  # that a vector or a geometry must have


@dataclass(frozen=True)
class Points:
    """A point for each valid row, in order."""

    table: Table
    selection: Selection
    cloud: Cloud
    valid: Flags | None  # [row]; None if all are
    unscaled: Floats
    scaling: Scaling | None
    groups: Groups | None  # by row
    times: Times | None  # by row

    @property
    def skipped(self) -> int:
        return self.table.rows - len(self.cloud)

    def rows_of(self, points: Ints) -> Ints:
        return points if self.valid is None else np.flatnonzero(self.valid)[points]

    def by_point(self, by_row: Any) -> Any:
        return by_row if self.valid is None else by_row[self.valid]

    def by_row(self, by_point: Any, for_skipped: Any) -> Any:
        if self.valid is None:
            return by_point
        values = np.full(len(self.valid), for_skipped, by_point.dtype)
        values[self.valid] = by_point
        return values

    @property
    def axis_names(self) -> list[str]:
        names = [self.table.names[column] for column in self.selection.coordinates]
        if self.selection.kind is Kind.GEOMETRY:
            return ["lat", "lon"] if self.selection.geographic else ["x", "y", "z"][: self.unscaled.shape[1]]
        if self.selection.kind is Kind.VECTOR:
            return [f"{names[0]}[{axis}]" for axis in range(self.unscaled.shape[1])]
        return names


def read_points(table: Table, selection: Selection, preprocessing: Preprocessing, warnings: list[str]) -> Points:
    status.begin("Parsing")
    if selection.metric is Metric.HAVERSINE and preprocessing.scale is not Scale.NONE:
        raise UsageError("--scale does not apply to latitude and longitude. Leave it out, or pass --metric euclidean.")
    validity = Validity(table, preprocessing.skip_invalid, warnings)
    coords = _coordinates(table, selection, preprocessing.axes)
    validity.check_totals(coords)
    validity.check_size(coords, selection)
    if selection.metric is Metric.HAVERSINE:
        validity.check_degrees(coords, selection)
    weights = times = None
    if selection.weight is not None:
        weights = table.numbers([selection.weight])[:, 0]
        validity.check_weights(weights, selection.weight)
    time_eps: float = 0
    if selection.time is not None and preprocessing.time_eps is not None:
        column, times = selection.time, read_times(table, selection.time, preprocessing.time_format, warnings)
        expected = "a time in a known spelling (see --time-format)"
        validity.reject(~times.valid, lambda row: validity.bad_cell(row, column, expected))
        time_eps = times.window(preprocessing.time_eps, table.names[column])

    def kept(by_row: Any) -> Any:
        return by_row if by_row is None or validity.valid is None else by_row[validity.valid]

    scaling, magnitude = preprocessing.scale if isinstance(preprocessing.scale, Scaling) else None, None
    if isinstance(preprocessing.scale, Scale) and preprocessing.scale is not Scale.NONE:
        scaling, magnitude = fit_scaling(preprocessing.scale, kept(coords), kept(weights))
    scaled = coords if scaling is None else scaling.apply(coords)
    if scaling is not None:
        validity.check_scaled(scaled)
    if selection.metric is Metric.COSINE:
        validity.check_directions(scaled, selection)
    groups = read_groups(table, selection.by) if selection.by else None
    cloud = Cloud(
        kept(scaled),
        selection.metric,
        kept(weights),
        kept(groups and groups.codes),
        kept(times and times.ticks),
        time_eps,
        magnitude,
    )
    unscaled = cloud.coords if scaling is None else kept(coords)
    return Points(table, selection, cloud, validity.valid, unscaled, scaling, groups, times)


def _coordinates(table: Table, selection: Selection, axes: int | None) -> Floats:
    column = selection.coordinates[0]
    if selection.kind is Kind.VECTOR:
        from dbscan_cli.tables.vectors import vectors_of

        return vectors_of(table.column(column), axes)
    if selection.kind is Kind.NUMBER:
        return table.numbers(selection.coordinates)
    from dbscan_cli.tables.geometry import points_of

    points = points_of(table.column(column))
    if axes and axes > points.shape[1] and table.rows:
        raise DataError(f"The points in column {quoted(table.names[column])} have no z.")
    return points[:, 1::-1] if selection.geographic else points[:, :axes].reshape(table.rows, axes or points.shape[1])
