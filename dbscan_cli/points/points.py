"""Turns the selected columns of a table into the points that the engine clusters."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dbscan_cli.diagnostics import fills_missing
from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import UsageError, listed, quoted
from dbscan_cli.geo.crs import heights_per_unit
from dbscan_cli.io.table import Kind, Locations, Table
from dbscan_cli.points.categories import Groups, read_groups
from dbscan_cli.points.checks import Validity
from dbscan_cli.points.columns import Selection
from dbscan_cli.points.coordinates import check_given_crs, check_true_lengths, crs_of, names_of_axes, read_coordinates
from dbscan_cli.points.features import CategoryValues, Learned, encode_categories, fill_gaps, fillable_axes, find_gaps
from dbscan_cli.points.lookup import find_columns
from dbscan_cli.points.profile import ColumnProfile
from dbscan_cli.points.scaling import NO_SCALING, Rule, Scale, ScaleRules, Scaling, fit_scaling, is_fitted
from dbscan_cli.points.times import Clock, Times, check_times, clock_for, read_times
from dbscan_cli.points.units import Quantity, format_number, sphere_radius
from dbscan_cli.points.where import exclude_rows
from dbscan_cli.progress import status


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """How the selected columns become points."""

    scale: ScaleRules | Scaling = NO_SCALING  # rules to fit, or a scaling that is fitted already
    time_eps: Quantity | None = None
    time_format: str | None = None
    axes: int | None = None  # the number of coordinates that a vector or a geometry must have
    where: Sequence[str] = ()
    crs: str | None = None
    learned: Learned | None = None  # a model's categories and medians, in place of the table's own
    clock: Clock | None = None  # a model's, for a coordinate that is a time
    scale_rows: int | None = None  # of the table for which the scaling was chosen, if that was automatic
    fills_by_default: bool = False  # gaps are filled with no --on-invalid, so other invalid rows are still errors

    def annotate(self, table: Table) -> None:
        """Applies --where and --crs to the table. This comes first, since they affect how columns are selected."""
        table.given_crs = self.crs
        exclude_rows(table, self.where, self.time_format)


@dataclass(frozen=True, eq=False)
class Points:
    """A point for each valid row, in order."""

    table: Table
    selection: Selection
    cloud: Cloud
    valid: Flags | None  # by row: neither skipped nor excluded. None if every row is a point
    unscaled: Floats  # one axis per column, also for a category, which has several in the cloud
    scaling: Scaling | None
    groups: Groups | None  # by row
    times: Times | None  # by row: of --time, or of the coordinate
    preprocessing: Preprocessing
    excluded: Flags | None = None  # by row: left out on purpose, such as withheld LAS points
    categories: CategoryValues = field(default_factory=dict)  # what the codes in `unscaled` stand for
    gaps: Flags | None = None  # [point, axis]: the cells that were filled in. None without --on-invalid fill
    clock: Clock | None = None  # if the coordinate is a time

    @property
    def filled_cells(self) -> int:
        return 0 if self.gaps is None else int(np.count_nonzero(self.gaps))

    @property
    def eps_unit(self) -> str | None:
        return "sd" if self.scaling is not None and self.scaling.is_automatic else self.selection.eps_unit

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
        if (scaling := self.scaling) is None:
            return Scale.NONE
        parts: list[str] = [scaling.method] if is_fitted(scaling.method) else []
        for axis, (name, method) in enumerate(zip(self.axis_names, scaling.methods, strict=True)):
            if method is Scale.DIVIDE and scaling.spread[axis] != 1:
                parts.append(f"{name}={format_number(scaling.spread[axis])}")
            elif method is not scaling.method and axis not in self.categories:
                parts.append(f"{name}={method if is_fitted(method) else Scale.NONE}")
        return ",".join(parts) or Scale.NONE


def read_points(
    table: Table, selection: Selection, preprocessing: Preprocessing, profile: ColumnProfile | None = None
) -> Points:
    """Reads, checks and scales the selected columns. Each step works on all the rows, and may reject some."""
    status.begin("Parsing")
    _check_scale_applies(selection, preprocessing.scale)
    validity = Validity(table)
    coords: Floats
    if selection.is_time:
        coords, gaps, extent = np.zeros((table.rows, 1)), None, None
    elif selection.metric.is_binary:
        from dbscan_cli.points.bits import read_bits

        coords = read_bits(profile or ColumnProfile(table), selection, preprocessing.axes, validity)
        gaps, extent = None, 1.0
    else:
        coords = read_coordinates(profile or ColumnProfile(table), selection, preprocessing.axes)
        coords, gaps, extent = _check_coordinates(table, selection, preprocessing, coords, validity)
    if table.given_crs is not None:
        check_given_crs(table, selection, coords.shape[1])
    weights = read_weights(table, selection, validity)
    times, time_eps = _read_time_axis(table, selection, preprocessing, validity)
    clock = preprocessing.clock
    if selection.is_time and times is not None and len(ticks := validity.kept(times.ticks)):
        clock = clock_for(times, ticks, table.names[selection.coordinates[0]], clock)
        coords[:, 0] = clock.seconds(times)
    groups = read_groups(table, selection.by) if selection.by else None
    if gaps is not None:
        fill_gaps(selection, coords, gaps, weights, preprocessing.learned, validity)
    categories = encode_categories(table, selection, coords, gaps, preprocessing.learned, validity)
    scaling, magnitude = _choose_scaling(table, selection, preprocessing.scale, coords, weights, validity)
    scaling = scaling and _with_categories(scaling, categories, selection)
    scaled = _apply_scaling(scaling, coords, selection, validity)

    unscaled = validity.kept(coords)
    if selection.unit_metres and (crs := crs_of(table, selection)):
        check_true_lengths(crs, unscaled)
    cloud = Cloud(
        unscaled if scaling is None else validity.kept(scaled),
        selection.metric,
        validity.kept(weights),
        None if groups is None else validity.kept(groups.codes),
        None if times is None or selection.is_time else validity.kept(times.ticks),
        time_eps,
        magnitude,
        sphere_radius=sphere_radius(selection.in_degrees),
        known_extent=extent if scaling is None and validity.valid is None else None,
    )
    return Points(
        table,
        selection,
        cloud,
        validity.valid,
        unscaled,
        scaling,
        groups,
        times,
        preprocessing,
        excluded=table.excluded,
        categories=categories,
        gaps=validity.kept(gaps),
        clock=clock,
    )


def automatic_scaling(points: Points) -> tuple[Scaling, float | None]:
    """Fits the automatic scaling to unscaled points. Also returns the magnitude that sets the tie tolerance."""
    rules = dict.fromkeys(points.categories, 1.0)
    scaling, magnitude = fit_scaling(Scale.AUTO, rules, points.unscaled, points.cloud.weights)
    return _with_categories(scaling, points.categories, points.selection), magnitude


def with_scaling(points: Points, scaling: Scaling, magnitude: float | None) -> Points:
    """Returns unscaled points as they are under their `automatic_scaling`."""
    cloud = replace(points.cloud, coords=scaling.apply(points.unscaled), known_magnitude=magnitude, known_extent=None)
    preprocessing = replace(points.preprocessing, scale=ScaleRules(Scale.AUTO))
    return replace(points, cloud=cloud, scaling=scaling, preprocessing=preprocessing)


def _with_categories(scaling: Scaling, categories: CategoryValues, selection: Selection) -> Scaling:
    if not categories:
        return scaling
    sizes = {axis: len(values) for axis, values in categories.items()}
    return scaling._replace(category_sizes=sizes, norm=selection.metric.norm)


def _check_coordinates(
    table: Table, selection: Selection, preprocessing: Preprocessing, coords: Floats, validity: Validity
) -> tuple[Floats, Flags | None, float | None]:
    """Returns the coordinates, their gaps, and their largest absolute value if that is final.

    Gaps and categories are 0 until it is known which rows are valid.
    """
    if selection.metric is Metric.COSINE and preprocessing.axes is None:
        _check_has_direction(table, selection, coords)
    validity.check_totals(coords)
    gaps = find_gaps(table, selection, coords, validity) if fills_missing() or preprocessing.fills_by_default else None
    if gaps is not None and gaps.any():
        coords = np.where(gaps, 0.0, coords)
    if selection.categories:
        coords[:, selection.category_axes] = 0
    validity.fillable = {*selection.categories, *(selection.coordinates[a] for a in fillable_axes(table, selection))}
    extent = validity.check_coordinates(coords, selection)
    return coords, gaps, extent if gaps is None else None


def _check_scale_applies(selection: Selection, scale: ScaleRules | Scaling) -> None:
    if not isinstance(scale, ScaleRules) or not scale.changes_columns:
        return
    if scale.method is Scale.AUTO and (selection.metric is Metric.HAVERSINE or selection.is_time):
        raise UsageError("The unit sd is for columns of measurements. Give --eps a length, an angle or a duration.")
    if selection.metric is Metric.HAVERSINE:
        raise UsageError("--scale does not apply to latitude and longitude. Leave it out, or pass --metric euclidean.")
    if selection.is_time:
        raise UsageError("--scale does not apply to a column of times. Leave it out.")
    if selection.unit_metres and scale.needs_fitting:
        raise UsageError("With --scale, the coordinates have no unit. Leave it out, or give a bare --eps.")


def _check_has_direction(table: Table, selection: Selection, coords: Floats) -> None:
    if coords.shape[1] == 1 and np.isfinite(coords).any():
        raise UsageError(
            f"Cosine compares directions, and the one number in column {quoted(table.names[selection.coordinates[0]])} "
            "has only a sign. Name a column of vectors, or several columns, with -c."
        )


def read_weights(table: Table, selection: Selection, validity: Validity) -> Floats | None:
    if selection.weight is None:
        return None
    weights = table.numbers([selection.weight])[:, 0]
    validity.check_weights(weights, selection.weight)
    return weights


def _read_time_axis(
    table: Table, selection: Selection, given: Preprocessing, validity: Validity
) -> tuple[Times | None, float]:
    """Returns the times, and --time-eps in their ticks."""
    if not (columns := selection.times_source):
        return None, 0.0
    times = read_times(table, columns, given.time_format)
    check_times(table, columns, times, given.time_format, validity)
    return times, 0.0 if given.time_eps is None else times.window(given.time_eps, table.names[columns[0]])


def _choose_scaling(
    table: Table,
    selection: Selection,
    scale: ScaleRules | Scaling,
    coords: Floats,
    weights: Floats | None,
    validity: Validity,
) -> tuple[Scaling | None, float | None]:
    """Returns the scaling, if any. One that is fitted here comes with the magnitude that sets the tie tolerance."""
    if isinstance(scale, Scaling):
        return scale, None
    if scale.changes_columns or selection.categories:
        rules = _rules_by_axis(table, selection, scale, coords.shape[1])
        return fit_scaling(scale.method, rules, validity.kept(coords), validity.kept(weights))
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


def _rules_by_axis(table: Table, selection: Selection, scale: ScaleRules, count: int) -> dict[int, Rule]:
    """Returns the rule of each coordinate that --scale names, and of each category, which can only be divided."""
    axis_names = names_of_axes(table, selection, count)
    if selection.kind is Kind.NUMBER:
        names, coordinates = table.names, selection.coordinates
    else:
        names, coordinates = axis_names, list(range(count))
    rules: dict[int, Rule] = {}
    for name, rule in scale.by_column:
        columns = find_columns(names, [name], "--scale")
        if not (axes := [coordinates.index(column) for column in columns if column in coordinates]):
            problem = f"{quoted(names[columns[0]])} is not among the coordinates, {listed(axis_names)}. Add it with -c."
            raise UsageError(problem, option="--scale")
        if rules.keys() & axes:
            raise UsageError("--scale names a column twice.")
        if is_fitted(rule) and set(axes) & set(selection.category_axes):
            raise UsageError(f"{quoted(name)} is a category, which takes only a divisor.", option="--scale")
        rules |= dict.fromkeys(axes, rule)
    return dict.fromkeys(selection.category_axes, 1.0) | rules
