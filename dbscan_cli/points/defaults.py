"""Chooses the coordinates when no option names them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import Enum, StrEnum
from typing import NamedTuple

from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import UsageError, listed
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.points.names import (
    LATITUDES,
    LONGITUDES,
    PLANAR_AXES,
    Axis,
    AxisName,
    axis_name,
    folded,
    is_code,
    is_label,
)
from dbscan_cli.points.profile import ColumnProfile
from dbscan_cli.points.samples import boolean_columns, columns_of_pairs, kinds_in_text, looks_like_degrees, row_counters

_UNNAMED = re.compile(r"|unnamed: \d+|__index_level_\d+__")
_ADDED_SUFFIX = (
    r"(_(role|size|neighbors|kdist|silhouette|distance|probability|outlier|reason|label|(distance_|membership_)?\d+))?"
)
_GRID_NAME = re.compile(r"easting|northing", re.IGNORECASE)
_AXES_OF_A_POINT = (PLANAR_AXES, (Axis.LATITUDE, Axis.LONGITUDE), (Axis.DECLINATION, Axis.RIGHT_ASCENSION))


class FoundBy(Enum):
    """The rule that found the coordinates, as the summary states it."""

    FORMAT = "The file's own coordinates."
    NAMES = "Named like coordinates."
    TYPE = "The one column of points or vectors."
    NUMBERS = "All the columns of measurements."


class LeftOut(StrEnum):
    """Why a column is not one of the measurements."""

    TEXT = "not numbers"
    CODE = "ids or codes"
    LABEL = "labels"
    COUNTER = "row numbers"
    EMPTY = "over half empty"


class Choice(NamedTuple):
    columns: list[int]
    found_by: FoundBy | None = None
    left_out: Mapping[int, LeftOut] = {}


class NamedPoint(NamedTuple):
    """Columns that are named as the axes of one point. An axis may have several columns, in different units."""

    axes: tuple[Axis, ...]
    columns: list[int]


def named_points(names: list[str], columns: Sequence[int], may_be_size: bool = False) -> list[NamedPoint]:
    """Groups columns into points by their names. A z is optional."""
    subjects: dict[tuple[str, ...], dict[Axis, list[int]]] = defaultdict(lambda: defaultdict(list))
    for column in columns:
        if name := axis_name(names[column], may_be_size):
            subjects[name.subject][name.axis].append(column)
    return [
        NamedPoint(axes, [column for axis in axes for column in found[axis]])
        for found in subjects.values()
        for axes in _AXES_OF_A_POINT
        if found[axes[0]] and found[axes[1]]
        if Axis.DECLINATION not in axes or "nov" not in map(folded, names)  # beside nov, dec is a month
    ]


def position_columns(table: Table, columns: Sequence[int]) -> set[int]:
    """Finds the columns among these that are the axes of a position, by their names or by the file's format."""
    found = {column for point in named_points(table.names, columns) for column in point.columns}
    return found | {c for c in columns if c in table.own_coordinates or _GRID_NAME.search(table.names[c])}


def points_on_sphere(table: Table, columns: Sequence[int]) -> list[NamedPoint]:
    """Finds latitude and longitude, or sky coordinates. Where the names could mean sizes, the values decide."""
    if certain := [point for point in named_points(table.names, columns) if point.axes != PLANAR_AXES]:
        return certain
    possible = [point for point in named_points(table.names, columns, may_be_size=True) if point.axes != PLANAR_AXES]
    return [point for point in possible if looks_like_degrees(table, point.columns)]


def default_coordinates(
    profile: ColumnProfile, free: list[int], metric: Metric | None, needs_sphere: bool, label: str, fits_scaling: bool
) -> Choice:
    """Chooses among the `free` columns by the first rule that applies. `needs_sphere` prefers latitude to x and y."""
    table, names = profile.table, profile.table.names
    if columns := [column for column in table.own_coordinates if column in free]:
        return Choice(columns, FoundBy.FORMAT)
    wants_bits = metric is not None and metric.is_binary
    if not wants_bits and (columns := _by_exact_names(table, free, needs_sphere)):
        return Choice(columns, FoundBy.NAMES)
    kinds = table.kinds()
    layouts = {f"{earlier}_{axis}" for earlier in _earlier_labels(names) for axis in "xy"}  # from --add layout
    free = [column for column in free if folded(names[column]) not in layouts]
    if columns := _by_type(table, free, kinds):
        if names[columns[0]] == "geometry.coordinates":  # as a vector, degrees would be measured as lengths
            raise UsageError(
                "The rows are GeoJSON features. Pipe them in as one collection, through: "
                "jq -s '{type: \"FeatureCollection\", features: .}'"
            )
        return Choice(columns, FoundBy.TYPE)
    numeric = profile.numeric(free, kinds)
    if (
        metric is not Metric.COSINE
        and not wants_bits
        and (columns := _by_other_names(table, free, numeric, needs_sphere))
    ):
        others = [column for column in numeric if column not in columns and fits_scaling]
        if others := sorted(set(others) - _not_measurements(profile, others, label).keys()):
            raise UsageError(
                f"{listed(names[column] for column in columns)} look like the coordinates, but scaling suggests that "
                f"{listed(names[column] for column in others)} should count too. Choose with -c."
            )
        return Choice(columns, FoundBy.NAMES)
    left_out = dict.fromkeys(set(free) - set(numeric), LeftOut.TEXT) | _not_measurements(profile, numeric, label)
    for column in boolean_columns(table, sorted(set(free) - set(numeric))) if wants_bits else ():
        del left_out[column]
    if not (columns := [column for column in free if column not in left_out]):
        raise UsageError(f"No column looks like a coordinate. Choose with -c from: {listed(names, 30)}.")
    return Choice(columns, FoundBy.NUMBERS, left_out)


def _by_exact_names(table: Table, free: list[int], needs_sphere: bool) -> list[int]:
    names = table.names

    def known_as(*aliases: str) -> list[int]:
        found = [column for column in free if folded(names[column]) in aliases]
        if len(found) > 1:
            raise UsageError(f"Several columns could be {aliases[-1]}: {listed(names[c] for c in found)}. Pass -c.")
        return found

    keys = {folded(names[column]) for column in free}
    plain_names = (AxisName(Axis.LATITUDE, ()), AxisName(Axis.LONGITUDE, ()))  # pickup_lat may be another point
    plain = [c for c in free if axis_name(names[c], may_be_size=True) in plain_names] if needs_sphere else []
    if {"x", "y"} <= keys and not points_on_sphere(table, plain):
        with_unit = [folded(names[c]) for c in free if axis_name(names[c]) == AxisName(Axis.Z, ())]
        return known_as("x") + known_as("y") + (known_as("z") or known_as(*with_unit, "z"))
    if keys.intersection(LATITUDES) and keys.intersection(LONGITUDES):
        return known_as(*LATITUDES) + known_as(*LONGITUDES)
    return []


def _by_type(table: Table, free: list[int], kinds: list[Kind]) -> list[int]:
    """Returns the one column of geometries, or else of vectors. Those that are stored as such come before text."""
    names = table.names

    def only_one(kind_of: dict[int, Kind]) -> list[int]:
        for wanted in (Kind.GEOMETRY, Kind.VECTOR):
            found = [column for column, kind in kind_of.items() if kind is wanted]
            if len(found) > 1:
                raise UsageError(f"Several columns hold points: {listed(names[c] for c in found)}. Choose with -c.")
            if found:
                return found
        return []

    stored = only_one({column: kinds[column] for column in free})
    others = [column for column in free if kinds[column] is Kind.OTHER]
    return stored or only_one(kinds_in_text(table, others, is_guess=True))


def _by_other_names(table: Table, free: list[int], numeric: list[int], needs_sphere: bool) -> list[int]:
    """Returns the one point that is named with units, a prefix or in another language, or else written as pairs."""
    names = table.names
    points = points_on_sphere(table, numeric)
    if not (needs_sphere and points):
        points += [point for point in named_points(names, numeric) if point.axes == PLANAR_AXES]
    candidates = [point.columns for point in points]
    if not candidates:
        pairs = columns_of_pairs(table, sorted(set(free) - set(numeric)))
        candidates = [[column] for column in pairs if needs_sphere or looks_like_degrees(table, [column])]
    if not candidates:
        return []
    columns = candidates[0]
    if len(candidates) > 1 or len({axis_name(names[column], may_be_size=True) for column in columns}) < len(columns):
        found = "; ".join(listed(names[column] for column in candidate) for candidate in candidates[:6])
        raise UsageError(f"Several sets of columns could be the coordinates: {found}. Choose with -c.")
    return columns


def _earlier_labels(names: list[str]) -> list[str]:
    """Returns the label columns of earlier runs, which are known by their columns of roles."""
    return [key.removesuffix("_role") for key in map(folded, names) if key.endswith("_role")]


def _not_measurements(profile: ColumnProfile, numeric: list[int], label_column: str) -> dict[int, LeftOut]:
    """Finds the numeric columns that are ids, labels or row numbers, or that too few rows have."""
    names = profile.table.names
    labels = "|".join(map(re.escape, ["cluster", folded(label_column), *_earlier_labels(names)]))
    added = re.compile(f"({labels}){_ADDED_SUFFIX}|kdist")
    found = {}
    for column in numeric:
        name = names[column]
        if _UNNAMED.fullmatch(folded(name)):
            found[column] = LeftOut.CODE
        elif added.fullmatch(folded(name)) or (is_label(name) and not profile.has_fractions(column)):
            found[column] = LeftOut.LABEL
        elif is_code(name) and not profile.has_fractions(column) and not profile.is_flag(column):
            found[column] = LeftOut.CODE  # but not the gene ID2, or has_phone
    if len(names) == 1:  # a lone column leaves nothing to choose from
        return found
    found |= dict.fromkeys(row_counters(profile.table, [c for c in numeric if c not in found]), LeftOut.COUNTER)
    others = [column for column in numeric if column not in found]
    filled = set(profile.half_numbers(others))
    for column in others:
        if column not in filled:
            found[column] = LeftOut.TEXT if profile.is_mostly_text(column) else LeftOut.EMPTY
        elif profile.is_serial(column):
            found[column] = LeftOut.COUNTER
        elif profile.has_many_words(column):
            found[column] = LeftOut.TEXT
    return found
