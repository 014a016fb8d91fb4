"""Decides which columns play which part."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import UsageError, listed, quoted
from dbscan_cli.tables.table import Kind, Table

_LATITUDES, _LONGITUDES = ("lat", "latitude"), ("lon", "lng", "long", "longitude")
USUAL_NAMES = ("x", "y", *_LATITUDES, *_LONGITUDES)
_NOT_COORDINATES = re.compile(
    r"|unnamed: \d+|__index_level_\d+__|id|.*_id|index|label|label_.*|class|target|category|group|anomaly|outlier|kdist"
)
_ADDED_SUFFIX = r"(_(role|size|neighbors|kdist|silhouette|distance|distance_\d+|label|\d+))?"


@dataclass(frozen=True)
class ColumnOptions:
    """What the options ask for. Each entry of a list may hold several names, separated by commas."""

    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    lat: str | None = None
    lon: str | None = None
    metric: Metric | None = None
    weight: str | None = None
    by: Sequence[str] = ()
    time: str | None = None
    spoken_for: Sequence[int] = ()  # columns that other options name
    label_column: str = "cluster"


@dataclass(frozen=True)
class Selection:
    coordinates: list[int]
    kind: Kind
    metric: Metric
    geographic: bool = False  # the points are latitude and longitude, in that order
    weight: int | None = None
    by: list[int] = field(default_factory=list)
    time: int | None = None
    guessed: bool = False  # every numeric column was taken

    @property
    def used(self) -> list[int]:
        return [*self.coordinates, *self.by, *(column for column in (self.weight, self.time) if column is not None)]


def _key(name: str) -> str:
    return name.strip().casefold()


def named(names: list[str], name: str) -> list[int]:
    exact = [place for place, other in enumerate(names) if other == name]
    return exact or [place for place, other in enumerate(names) if _key(other) == _key(name)]


def find_column(names: list[str], name: str, option: str) -> int:
    found = named(names, name)
    if len(found) > 1:
        places = " and ".join(str(place + 1) for place in found)
        raise UsageError(f"{option}: several columns are named {quoted(name)}. Give a position instead: {places}.")
    if found:
        return found[0]
    if name.strip().isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    hint = " Positions count from 1." if name.strip().isdecimal() else ""
    raise UsageError(f"{option}: there is no column {quoted(name)}.{hint} The columns are: {listed(names, 30)}.")


def find_columns(names: list[str], entries: Sequence[str], option: str) -> list[int]:
    parts = [part for entry in entries for part in ([entry] if named(names, entry) else entry.split(","))]
    found = [find_column(names, part, option) for part in parts]
    if len(set(found)) < len(found):
        raise UsageError(f"{option} names a column twice.")
    return found


def check_new_columns(names: list[str], added: Sequence[str]) -> None:
    for name in added:
        if named(names, name):
            raise UsageError(
                f"The table already has a column {quoted(name)}. Pass --label-column NAME to name the new ones."
            )


def select_columns(table: Table, options: ColumnOptions) -> Selection:
    names = table.names
    weight = None if options.weight is None else find_column(names, options.weight, "--weight")
    time = None if options.time is None else find_column(names, options.time, "--time")
    by, excluded = find_columns(names, options.by, "--by"), find_columns(names, options.exclude, "--exclude")
    geographic = guessed = False
    if options.lat is not None and options.lon is not None:
        columns = [find_column(names, options.lat, "--lat"), find_column(names, options.lon, "--lon")]
        geographic = True
        if columns[0] == columns[1]:
            raise UsageError("--lat and --lon name the same column.")
    elif options.columns:
        columns = [column for column in find_columns(names, options.columns, "--columns") if column not in excluded]
        if not columns:
            raise UsageError("--exclude leaves none of --columns.")
    else:
        taken = {weight, time, *by, *excluded, *options.spoken_for}
        columns, guessed = _by_default(table, [place for place in range(len(names)) if place not in taken], options)

    kind = _kind(table, columns)
    if kind is Kind.GEOMETRY:
        geographic = table.is_geographic(columns[0])
    elif not geographic and (ordered := _as_latitude_and_longitude(names, columns, options.metric)):
        columns, geographic = ordered, True
    metric = options.metric or (Metric.HAVERSINE if geographic else Metric.EUCLIDEAN)
    if metric is Metric.HAVERSINE and not geographic:
        raise UsageError(
            f"Haversine needs latitude and longitude in degrees, not {listed(names[c] for c in columns)}. "
            "Name them with --lat and --lon."
        )
    return Selection(columns, kind, metric, geographic, weight, by, time, guessed)


def _by_default(table: Table, free: list[int], options: ColumnOptions) -> tuple[list[int], bool]:
    """The columns, and whether it came to taking every numeric one."""

    def known_as(*aliases: str) -> list[int]:
        found = [place for place in free if _key(table.names[place]) in aliases]
        if len(found) > 1:
            raise UsageError(
                f"Several columns could be {aliases[-1]}: {listed(table.names[p] for p in found)}. Pass -c."
            )
        return found

    keys = {_key(table.names[place]) for place in free}
    on_globe = keys.intersection(_LATITUDES) and keys.intersection(_LONGITUDES)
    if {"x", "y"} <= keys and not (on_globe and options.metric is Metric.HAVERSINE):
        return known_as("x") + known_as("y") + known_as("z"), False
    if on_globe:
        return known_as(*_LATITUDES) + known_as(*_LONGITUDES), False
    kinds = table.kinds()
    for kind in (Kind.GEOMETRY, Kind.VECTOR):
        found = [place for place in free if kinds[place] is kind]
        if len(found) == 1:
            return found, False
        if found:
            raise UsageError(f"Several columns hold points: {listed(table.names[p] for p in found)}. Choose with -c.")
    earlier = [key.removesuffix("_role") for key in map(_key, table.names) if key.endswith("_role")]
    ours = re.compile(f"({'|'.join(map(re.escape, ['cluster', _key(options.label_column), *earlier]))}){_ADDED_SUFFIX}")
    numeric = [place for place in free if kinds[place] is Kind.NUMBER]
    usable = [p for p in numeric if not any(rule.fullmatch(_key(table.names[p])) for rule in (_NOT_COORDINATES, ours))]
    if not usable:
        raise UsageError(f"No column looks like a coordinate. Choose with -c from: {listed(table.names, 30)}.")
    return usable, True


def _kind(table: Table, columns: list[int]) -> Kind:
    kinds = [table.declared_kind(column) for column in columns]
    for column, kind in zip(columns, kinds, strict=True):
        if kind is Kind.OTHER:
            raise UsageError(f"Column {quoted(table.names[column])} cannot hold coordinates. Choose others with -c.")
        if kind in (Kind.VECTOR, Kind.GEOMETRY) and len(columns) > 1:
            raise UsageError(f"Column {quoted(table.names[column])} holds whole points. Give it to -c alone.")
    return kinds[0] or Kind.NUMBER


def _as_latitude_and_longitude(names: list[str], columns: list[int], metric: Metric | None) -> list[int] | None:
    """Known by their names. Under --metric haversine any two will do: x is longitude, else latitude is first."""
    if len(columns) != 2:
        return None
    first, second = (_key(names[column]) for column in columns)
    if metric is Metric.HAVERSINE:
        return columns[::-1] if first in (*_LONGITUDES, "x") or second in (*_LATITUDES, "y") else columns
    if first in _LATITUDES and second in _LONGITUDES:
        return columns
    return columns[::-1] if first in _LONGITUDES and second in _LATITUDES else None
