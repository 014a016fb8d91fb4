"""Turns the selected columns of a table into the points that the engine clusters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import UsageError, listed, quoted
from dbscan_cli.geo.crs import heights_per_unit
from dbscan_cli.io.table import Kind, Locations, Table
from dbscan_cli.points.categories import Groups, read_groups
from dbscan_cli.points.checks import Validity
from dbscan_cli.points.columns import Selection, find_column
from dbscan_cli.points.coordinates import check_true_lengths, crs_of, names_of_axes, read_coordinates
from dbscan_cli.points.scaling import Divisors, Scale, Scaling, fit_scaling
from dbscan_cli.points.times import Times, check_times, read_times
from dbscan_cli.points.units import Quantity, format_number, sphere_radius
from dbscan_cli.progress import status

AnyScale = Scale | Divisors | Scaling  # a method to fit, divisors by column, or a fitted scaling


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """How the selected columns become points."""

    scale: AnyScale = Scale.NONE
    time_eps: Quantity | None = None
    time_format: str | None = None
    axes: int | None = None  # the number of coordinates that a vector or a geometry must have


@dataclass(frozen=True, eq=False)
class Points:
    """A point for each valid row, in order."""

    table: Table
    selection: Selection
    cloud: Cloud
    valid: Flags | None  # by row: neither skipped nor excluded. None if every row is a point
    unscaled: Floats
    scaling: Scaling | None
    groups: Groups | None  # by row
    times: Times | None  # by row
    preprocessing: Preprocessing
    excluded: Flags | None = None  # by row: left out on purpose, such as withheld LAS points

    @property
    def skipped(self) -> int:
        """The number of invalid rows. Excluded rows are not invalid."""
        excluded = 0 if self.excluded is None else int(np.count_nonzero(self.excluded))
        return self.table.rows - len(self.cloud) - excluded

    @property
    def crs(self) -> str | None:
        """The CRS of `unscaled`, as text that pyproj accepts. None if it is unknown."""
        return crs_of(self.table, self.selection)

    def locations(self) -> Locations:
        """Returns each row's point for a map, or fails if the coordinates cannot be mapped."""
        if self.selection.kind is Kind.VECTOR or self.unscaled.shape[1] not in (2, 3):
            raise UsageError("A GIS format needs latitude and longitude, or x, y and perhaps z. Use .csv or .parquet.")
        coords = np.full((self.table.rows, self.unscaled.shape[1]), np.nan)
        coords[slice(None) if self.valid is None else self.valid] = self.unscaled
        if self.selection.geographic:
            coords = coords[:, ::-1]
            coords[:, 0] -= 360 * np.round(coords[:, 0] / 360)
        return Locations(coords, self.crs)

    def rows_of(self, points: Ints) -> Ints:
        """Converts indices of points to indices of the table's rows."""
        return points if self.valid is None else np.flatnonzero(self.valid)[points]

    def by_point(self, by_row: Any) -> Any:
        """Drops the values of the rows that are not points."""
        return by_row if self.valid is None else by_row[self.valid]

    def by_row(self, by_point: Any, for_skipped: Any) -> Any:
        """Expands one value per point to one value per row."""
        if self.valid is None:
            return by_point
        values = np.full(len(self.valid), for_skipped, by_point.dtype)
        values[self.valid] = by_point
        return values

    @property
    def axis_names(self) -> list[str]:
        return names_of_axes(self.table, self.selection, self.unscaled.shape[1])

    @property
    def scale_name(self) -> str:
        """The scaling as --scale takes it."""
        if self.scaling is None:
            return Scale.NONE
        if self.scaling.method is not Scale.DIVIDE:
            return self.scaling.method
        divisors = zip(self.axis_names, self.scaling.spread.tolist(), strict=True)
        return ",".join(f"{name}={format_number(number)}" for name, number in divisors if number != 1) or Scale.NONE


def read_points(table: Table, selection: Selection, preprocessing: Preprocessing) -> Points:
    """Reads, checks and scales the selected columns. Each step works on all the rows, and may reject some."""
    status.begin("Parsing")
    _check_scale_applies(selection, preprocessing.scale)
    validity = Validity(table)
    coords = read_coordinates(table, selection, preprocessing.axes)
    if selection.metric is Metric.COSINE and preprocessing.axes is None:
        _check_has_direction(table, selection, coords)
    extent = validity.check_coordinates(coords, selection)
    weights = _read_weights(table, selection, validity)
    times, time_eps = _read_time_axis(table, selection, preprocessing, validity)
    groups = read_groups(table, selection.by) if selection.by else None
    scaling, magnitude = _choose_scaling(table, selection, preprocessing.scale, coords, weights, validity)
    scaled = _apply_scaling(scaling, coords, selection, validity)

    unscaled = validity.kept(coords)
    if selection.unit_metres and (crs := crs_of(table, selection)):
        check_true_lengths(crs, unscaled)
    cloud = Cloud(
        unscaled if scaling is None else validity.kept(scaled),
        selection.metric,
        validity.kept(weights),
        None if groups is None else validity.kept(groups.codes),
        None if times is None else validity.kept(times.ticks),
        time_eps,
        magnitude,
        sphere_radius=sphere_radius(selection.in_degrees),
        known_extent=extent if scaling is None and validity.valid is None else None,
    )
    valid, excluded = validity.valid, table.excluded
    return Points(table, selection, cloud, valid, unscaled, scaling, groups, times, preprocessing, excluded)


def _check_scale_applies(selection: Selection, scale: AnyScale) -> None:
    if selection.metric is Metric.HAVERSINE and scale is not Scale.NONE:
        raise UsageError("--scale does not apply to latitude and longitude. Leave it out, or pass --metric euclidean.")
    if selection.unit_metres and isinstance(scale, Scale) and scale is not Scale.NONE:
        raise UsageError("With --scale, the coordinates have no unit. Leave it out, or give a bare --eps.")


def _check_has_direction(table: Table, selection: Selection, coords: Floats) -> None:
    if coords.shape[1] == 1 and np.isfinite(coords).any():
        raise UsageError(
            f"Cosine compares directions, and the one number in column {quoted(table.names[selection.coordinates[0]])} "
            "has only a sign. Name a column of vectors, or several columns, with -c."
        )


def _read_weights(table: Table, selection: Selection, validity: Validity) -> Floats | None:
    if selection.weight is None:
        return None
    weights = table.numbers([selection.weight])[:, 0]
    validity.check_weights(weights, selection.weight)
    return weights


def _read_time_axis(
    table: Table, selection: Selection, given: Preprocessing, validity: Validity
) -> tuple[Times | None, float]:
    """Returns the times, and --time-eps in their ticks."""
    if selection.time is None:
        return None, 0.0
    times = read_times(table, selection.time_columns, given.time_format)
    check_times(table, selection.time_columns, times, given.time_format, validity)
    return times, 0.0 if given.time_eps is None else times.window(given.time_eps, table.names[selection.time])


def _choose_scaling(
    table: Table, selection: Selection, scale: AnyScale, coords: Floats, weights: Floats | None, validity: Validity
) -> tuple[Scaling | None, float | None]:
    """Returns the scaling, if any. One that is fitted here comes with the magnitude that sets the tie tolerance."""
    if isinstance(scale, Scaling):
        return scale, None
    if isinstance(scale, Divisors):
        return _dividing(table, selection, scale, coords.shape[1]), None
    if scale is not Scale.NONE:
        return fit_scaling(scale, validity.kept(coords), validity.kept(weights))
    if coords.shape[1] == 3 and (heights := heights_per_unit(crs_of(table, selection))) != 1:
        return Scaling(Scale.DIVIDE, np.zeros(3), np.array([1, 1, heights])), None
    return None, None


def _apply_scaling(scaling: Scaling | None, coords: Floats, selection: Selection, validity: Validity) -> Floats:
    if scaling is not None:
        coords = scaling.apply(coords)
        validity.check_scaled(coords)
    if selection.metric is Metric.COSINE:
        validity.check_directions(coords, selection)
    return coords


def _dividing(table: Table, selection: Selection, divisors: Divisors, count: int) -> Scaling:
    """Returns the scaling that divides the named coordinates, and leaves the others."""
    axis_names = names_of_axes(table, selection, count)
    if selection.kind is Kind.NUMBER:
        names, coordinates = table.names, selection.coordinates
    else:
        names, coordinates = axis_names, list(range(count))
    columns = [find_column(names, name, "--scale") for name in divisors.columns]
    if len(set(columns)) < len(columns):
        raise UsageError("--scale names a column twice.")
    spread = np.ones(count)
    for column, number in zip(columns, divisors.numbers, strict=True):
        if column not in coordinates:
            problem = f"{quoted(names[column])} is not among the coordinates, {listed(axis_names)}. Add it with -c."
            raise UsageError(problem, option="--scale")
        spread[coordinates.index(column)] = number
    return Scaling(Scale.DIVIDE, np.zeros(count), spread)
