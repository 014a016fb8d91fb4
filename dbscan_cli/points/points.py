"""Turns a table's chosen columns into the cloud that the engine takes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import InvalidRow, UsageError, listed, quoted
from dbscan_cli.geo.crs import heights_per_unit
from dbscan_cli.io.table import Kind, Locations, Table
from dbscan_cli.points.categories import Groups, read_groups
from dbscan_cli.points.checks import Validity
from dbscan_cli.points.columns import Selection, find_column
from dbscan_cli.points.coordinates import check_coordinates, check_has_direction, names_of_axes, read_coordinates
from dbscan_cli.points.crs import check_true_lengths, crs_of
from dbscan_cli.points.rounding import check_rounding
from dbscan_cli.points.scaling import Divisors, Scale, Scaling, fit_scaling
from dbscan_cli.points.time_formats import EPOCH_SECONDS
from dbscan_cli.points.times import Times, read_times
from dbscan_cli.points.units import Quantity, format_number, sphere_radius
from dbscan_cli.progress import status


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """How the selected columns become points."""

    scale: Scale | Divisors | Scaling = Scale.NONE  # to fit, given by column, or fitted already
    time_eps: Quantity | None = None
    time_format: str | None = None
    axes: int | None = None  # that a vector or a geometry must have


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
    excluded: Flags | None = None  # by row: left out on purpose, as withheld LAS points are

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
        """Returns each row's point for a map, or fails if the coordinates are not such."""
        if self.selection.kind is Kind.VECTOR or self.unscaled.shape[1] not in (2, 3):
            raise UsageError("A GIS format needs latitude and longitude, or x, y and perhaps z. Use .csv or .parquet.")
        coords = np.full((self.table.rows, self.unscaled.shape[1]), np.nan)
        coords[slice(None) if self.valid is None else self.valid] = self.unscaled
        if self.selection.geographic:
            coords = coords[:, ::-1]
            coords[:, 0] -= 360 * np.round(coords[:, 0] / 360)
        return Locations(coords, self.crs)

    def rows_of(self, points: Ints) -> Ints:
        """Returns the table's rows that these points are."""
        return points if self.valid is None else np.flatnonzero(self.valid)[points]

    def by_point(self, by_row: Any) -> Any:
        """Drops the values of skipped rows."""
        return by_row if self.valid is None else by_row[self.valid]

    def by_row(self, by_point: Any, for_skipped: Any) -> Any:
        """Spreads the points' values over all the rows."""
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
    """Reads, checks and scales the selected columns."""
    status.begin("Parsing")
    if selection.metric is Metric.HAVERSINE and preprocessing.scale is not Scale.NONE:
        raise UsageError("--scale does not apply to latitude and longitude. Leave it out, or pass --metric euclidean.")
    if selection.unit_metres and isinstance(preprocessing.scale, Scale) and preprocessing.scale is not Scale.NONE:
        raise UsageError("--scale takes the unit from the coordinates. Leave it out, or give a bare --eps.")
    validity = Validity(table)
    coords = read_coordinates(table, selection, preprocessing.axes)
    if selection.metric is Metric.COSINE and preprocessing.axes is None:
        check_has_direction(table, selection, coords)
    largest = check_coordinates(table, selection, coords, validity)
    weights = None
    if selection.weight is not None:
        weights = table.numbers([selection.weight])[:, 0]
        validity.check_weights(weights, selection.weight)
    times, time_eps = None, 0.0
    if selection.time is not None:
        times = read_times(table, selection.time_columns, preprocessing.time_format)
        _check_times(table, selection, times, preprocessing.time_format, validity)
        if preprocessing.time_eps is not None:
            time_eps = times.window(preprocessing.time_eps, table.names[selection.time])

    def kept(by_row: Any) -> Any:
        return by_row if by_row is None or validity.valid is None else by_row[validity.valid]

    scale, scaling, magnitude = preprocessing.scale, None, None
    unscaled = kept(coords)
    if isinstance(scale, Divisors):
        scaling = _dividing(table, selection, scale, coords.shape[1])
    elif isinstance(scale, Scaling):
        scaling = scale
    elif scale is not Scale.NONE:
        scaling, magnitude = fit_scaling(scale, unscaled, kept(weights))
    elif coords.shape[1] == 3 and (heights := heights_per_unit(crs_of(table, selection))) != 1:
        scaling = Scaling(Scale.DIVIDE, np.zeros(3), np.array([1, 1, heights]))
    if selection.unit_metres and (crs := crs_of(table, selection)):
        check_true_lengths(crs, unscaled)
    scaled = coords
    if scaling is not None:
        scaled = scaling.apply(coords)
        validity.check_scaled(scaled)
    if selection.metric is Metric.COSINE:
        validity.check_directions(scaled, selection)
    if validity.valid is not None and np.count_nonzero(validity.valid) < len(unscaled):
        unscaled = kept(coords)

    groups = read_groups(table, selection.by) if selection.by else None
    cloud = Cloud(
        unscaled if scaling is None else kept(scaled),
        selection.metric,
        kept(weights),
        None if groups is None else kept(groups.codes),
        None if times is None else kept(times.ticks),
        time_eps,
        magnitude,
        sphere_radius=sphere_radius(selection.in_degrees),
        known_extent=largest if scaling is None and validity.valid is None else None,
    )
    return Points(
        table, selection, cloud, validity.valid, unscaled, scaling, groups, times, preprocessing, table.excluded
    )


def _check_times(table: Table, selection: Selection, times: Times, time_format: str | None, validity: Validity) -> None:
    columns = selection.time_columns

    def explain(row: int) -> InvalidRow:
        if len(columns) == 2:
            names, cells = ([quoted(texts[column]) for column in columns] for texts in (table.names, table.cells(row)))
            return InvalidRow(
                f"{' and '.join(cells)}, in the columns {' and '.join(names)}, are not a date and a time of day "
                "in a known spelling (see --time-format).",
                table.place(row),
            )
        if time_format == EPOCH_SECONDS:
            expected = "a time in seconds since 1970 (for finer units, give a bare --time-eps and no --time-format)"
        else:
            expected = "a time in a known spelling (see --time-format)"
        return validity.bad_cell(row, columns[0], expected)

    validity.reject(~times.valid, explain)
    if times.ticks.dtype.kind == "f":
        check_rounding(table, columns, times.ticks[:, None], validity)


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
            raise UsageError(
                f"--scale: {quoted(names[column])} is not among the coordinates, {listed(axis_names)}. Add it with -c."
            )
        spread[coordinates.index(column)] = number
    return Scaling(Scale.DIVIDE, np.zeros(count), spread)
