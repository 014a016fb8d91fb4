"""Applies a model to a new table: matches its columns, CRS, groups and times, and labels its points."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Ints, Numbers
from dbscan_cli.engine.cloud import Cloud, largest_magnitude
from dbscan_cli.engine.methods.base import Fit, Trained
from dbscan_cli.errors import DataError, UsageError, listed, quoted
from dbscan_cli.geo.crs import crs_name, same_crs
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.model.model import Model, TimeAxis
from dbscan_cli.points.categories import Key, matching_codes
from dbscan_cli.points.columns import ColumnOptions, Selection, select_columns
from dbscan_cli.points.lookup import ColumnFinder
from dbscan_cli.points.points import Points, Preprocessing
from dbscan_cli.points.profile import ColumnProfile
from dbscan_cli.points.times import PER_SECOND, Times, kind_of_times
from dbscan_cli.points.units import parse_duration, sphere_radius
from dbscan_cli.points.where import parse_conditions


def has_model_columns(model: Model, names: list[str]) -> bool:
    return all(map(ColumnFinder(names).named, model.needed_columns))


def coordinate_names(table: Table, model: Model) -> list[str]:
    """Returns this table's names for the model's coordinates. Each GIS format names its geometry differently."""
    if model.kind is Kind.GEOMETRY and not ColumnFinder(table.names).named(model.columns[0]):
        geometries = [name for column, name in enumerate(table.names) if table.declared_kind(column) is Kind.GEOMETRY]
        if len(geometries) == 1:
            return geometries
    return model.columns


def select_model_columns(table: Table, model: Model) -> Selection:
    finder = ColumnFinder(table.names)

    def find(name: str) -> int:
        if not finder.named(name):
            hint = (
                " Its columns have no names. From `tail`, pass -n +1 to keep the header."
                if table.names[0] == "column_1"
                else ""
            )
            raise UsageError(
                f"The model needs a column {quoted(name)}. The input has: {listed(table.names, 30)}.{hint}"
            )
        return finder.find(name, "The model")

    columns, by = list(map(find, coordinate_names(table, model))), list(map(find, model.by))
    time, time_of_day, *_ = [*map(find, model.time.columns if model.time else []), None, None]
    if model.is_blank and not model.geographic and not model.is_time:  # no row has shown what the columns hold
        names = [table.names[column] for column in columns]
        found = select_columns(ColumnProfile(table), ColumnOptions(columns=names, metric=model.metric))
        return replace(found, by=by, time=time, time_of_day=time_of_day)
    categories = [columns[axis] for axis in sorted(model.learned.categories)]
    for column in columns:
        kind = table.declared_kind(column)
        if kind is None or column in categories or model.is_time:  # these are read as whatever the model needs
            continue
        if kind is not model.kind or (kind is Kind.GEOMETRY and table.is_geographic(column) != model.geographic):
            raise UsageError(f"Column {quoted(table.names[column])} is not of the type that the model was made from.")
    return Selection(
        columns,
        model.kind,
        model.metric,
        model.geographic,
        by=by,
        time=time,
        time_of_day=time_of_day,
        in_degrees=model.in_degrees,
        categories=categories,
        is_time=model.is_time,
    )


def with_saved_options(given: Preprocessing, model: Model, names: list[str]) -> Preprocessing:
    """Adds the model's clock, and its --where, --crs and --time-format unless they are given."""
    for condition in parse_conditions([] if given.where else model.where):
        if not condition.column.isdecimal() and not ColumnFinder(names).named(condition.column):
            raise UsageError(
                f"The model was made with --where on the column {quoted(condition.column)}, which the input lacks. "
                "To use every row, pass --where ''."
            )
    return replace(
        given,
        where=given.where or model.where,
        crs=given.crs or model.given_crs,
        time_format=given.time_format or model.time_format,
        clock=model.clock,
    )


def check_comparable(points: Points, model: Model) -> None:
    """Refuses points whose CRS or kind of times is known to differ from the model's."""
    if model.crs is not None and points.crs is not None and not same_crs(model.crs, points.crs):
        raise UsageError(
            f"The input is in {crs_name(points.crs)}, but the model is in {crs_name(model.crs)}. Reproject the input."
        )
    earlier = model.time or model.clock
    if earlier is None or points.times is None or not len(points.cloud) or not len(model.points.coords):
        return
    if (kind := kind_of_times(points.times.type)) != earlier.kind:
        name = points.table.names[points.selection.times_source[0]]
        raise UsageError(
            f"Column {quoted(name)} holds {kind}, but the model was made from {earlier.kind}. "
            "Write the times as they were written then."
        )


def _group_numbers(model: Model, keys: list[Key]) -> Ints:
    """Returns the model's number for each of these groups, or `len(model.groups)` for one that it has not seen."""
    return matching_codes(model.group_numbers, keys)


def unseen_groups(model: Model, keys: list[Key]) -> list[str]:
    """Returns the sorted names of those of the groups that the model has not seen."""
    unseen = np.flatnonzero(_group_numbers(model, keys) == len(model.groups))
    return sorted(b"/".join(keys[place]).decode("utf-8", "backslashreplace") for place in unseen)


def predict(model: Model, points: Points, new: Cloud) -> Fit:
    """Labels a cloud of some or all of the points, which has the model's scaling."""
    own_ticks, new_ticks, window = None, None, 0.0
    if model.time is not None and points.times is not None and new.times is not None and len(model.points.coords):
        own_ticks, new_ticks, window = _in_one_unit(model.time, model.points.values["time"], points.times, new.times)
    saved, centres = model.points, model.centres
    if saved.coords.shape[1] != new.coords.shape[1]:  # without rows, the model could not count its axes
        saved, centres = saved._replace(coords=new.coords[:0]), centres._replace(coords=new.coords[:0])
    radius = sphere_radius(model.in_degrees)
    known = Cloud(
        saved.coords,
        model.metric,
        groups=saved.groups,
        times=own_ticks,
        time_eps=window,
        known_magnitude=model.magnitude,
        sphere_radius=radius,
    )
    groups = None
    if points.groups is not None and new.groups is not None:
        groups = _group_numbers(model, points.groups.keys())[new.groups]
    new = replace(new, groups=groups, times=new_ticks, sphere_radius=radius)
    return model.method.predict(Trained(known, saved, centres), new)


def _in_one_unit(axis: TimeAxis, own: Numbers, times: Times, new: Numbers) -> tuple[Numbers, Numbers, float]:
    """Returns the model's times, the new times and --time-eps in one unit.

    Timestamps become integers in the finer of their two units. Plain numbers become floats if their types differ.
    """
    kind, new_unit = pa.int64(), getattr(times.type, "unit", None)
    if axis.unit is not None:
        unit = max(axis.unit, new_unit or axis.unit, key=PER_SECOND.__getitem__)
        own, new, kind = _finer(own, axis.unit, unit), _finer(new, new_unit or unit, unit), pa.duration(unit)
    elif own.dtype != new.dtype:
        own, new = own.astype(np.float64), new.astype(np.float64)
    magnitude = largest_magnitude(own[:, None])  # ignores the new times, so a row's label depends on no other row
    window = Times(own, np.ones(1, bool), kind).window(parse_duration(axis.eps), axis.columns[0], magnitude)
    return own, new, window


def _finer(ticks: Numbers, unit: str, finer: str) -> Numbers:
    factor = PER_SECOND[finer] // PER_SECOND[unit]
    if largest_magnitude(ticks[:, None]) * factor >= 2**63 and factor > 1:
        raise DataError(f"The model's times and the input's do not all fit in {finer}. Write both in the same unit.")
    return ticks * factor
