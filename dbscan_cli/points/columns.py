"""Selects the columns that hold the coordinates, weights, groups and times, and the metric."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import UsageError, listed, quoted
from dbscan_cli.geo.crs import is_geographic, metres_per_unit
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.points import samples
from dbscan_cli.points.defaults import Choice, default_coordinates, points_on_sphere
from dbscan_cli.points.names import LATITUDES, LONGITUDES, Axis, folded, hinted_axis
from dbscan_cli.points.scaling import Divisors, Scale
from dbscan_cli.points.units import Quantity, eps_in

USUAL_NAMES = ("x", "y", *LATITUDES, *LONGITUDES)


@dataclass(frozen=True, eq=False)
class ColumnOptions:
    """The options that select columns. Each entry of a list may hold several names, separated by commas."""

    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    lat: str | None = None
    lon: str | None = None
    metric: Metric | None = None
    weight: str | None = None
    by: Sequence[str] = ()
    time: Sequence[str] = ()
    reserved: Sequence[int] = ()  # columns that other options name
    label_column: str = "cluster"
    scale: Scale | Divisors = Scale.NONE
    eps: Sequence[Quantity | None] = ()  # as given. Their units decide the unit of haversine distances

    @property
    def needs_sphere(self) -> bool:
        """Whether the metric, or else a unit on eps, calls for latitude and longitude."""
        if self.metric is None:
            return any(eps.unit for eps in self.eps if eps is not None)
        return self.metric is Metric.HAVERSINE


@dataclass(frozen=True, eq=False)
class Selection:
    """The columns that a run uses, as indices into the table."""

    coordinates: list[int]
    kind: Kind
    metric: Metric
    geographic: bool = False  # the points are latitude and longitude, in that order
    weight: int | None = None
    by: list[int] = field(default_factory=list)
    time: int | None = None
    guessed: bool = False  # every numeric column was taken
    time_of_day: int | None = None  # if `time` holds only dates
    in_degrees: bool = False  # haversine distances are degrees, not metres
    row_counters: Sequence[int] = ()  # left out of the guess because they only record the order of rows
    unit_metres: float | None = None  # of the projected CRS, if an eps is given as a length

    def eps(self, given: Quantity) -> float:
        """Returns an eps in the units that distances are measured in."""
        return eps_in(self.metric, given, self.in_degrees, self.unit_metres)

    @property
    def eps_unit(self) -> str | None:
        if self.metric is not Metric.HAVERSINE:
            return None
        return "deg" if self.in_degrees else "m"

    @property
    def time_columns(self) -> list[int]:
        return [column for column in (self.time, self.time_of_day) if column is not None]

    @property
    def used(self) -> list[int]:
        weights = [] if self.weight is None else [self.weight]
        return [*self.coordinates, *self.by, *weights, *self.time_columns]

    def renumbered(self, place: Callable[[int], int]) -> "Selection":
        """Returns the same selection for a table that has the used columns at other indices."""

        def optional(column: int | None) -> int | None:
            return None if column is None else place(column)

        return replace(
            self,
            coordinates=list(map(place, self.coordinates)),
            by=list(map(place, self.by)),
            weight=optional(self.weight),
            time=optional(self.time),
            time_of_day=optional(self.time_of_day),
            row_counters=(),
        )


class ColumnFinder:
    """Looks columns up by name or position, in constant time."""

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._by_folded_name: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            self._by_folded_name.setdefault(folded(name), []).append(place)

    def named(self, name: str) -> list[int]:
        """Returns the indices of the columns of this name: the exact matches, or else those that differ in case."""
        similar = self._by_folded_name.get(folded(name), [])
        return [place for place in similar if self._names[place] == name] or similar

    def find(self, name: str, option: str) -> int:
        """Returns the index of the one column that has this name or position."""
        found = self.named(name)
        if len(found) > 1:
            places = " and ".join(str(place + 1) for place in found)
            problem = f"several columns are named {quoted(name)}. Give a position instead: {places}."
            raise UsageError(problem, option=option)
        if found:
            return found[0]
        if name.strip().isdecimal() and 1 <= int(name) <= len(self._names):
            return int(name) - 1
        hint = " Positions count from 1." if name.strip().isdecimal() else ""
        problem = f"there is no column {quoted(name)}.{hint} The columns are: {listed(self._names, 30)}."
        raise UsageError(problem, option=option)


def find_column(names: list[str], name: str, option: str) -> int:
    return ColumnFinder(names).find(name, option)


def find_columns(names: list[str], entries: Sequence[str], option: str) -> list[int]:
    """Returns the indices of a list option's columns. An entry is a name, or several separated by commas."""
    finder = ColumnFinder(names)
    parts: list[str] = []
    for entry in entries:
        parts += [entry] if finder.named(entry) else entry.split(",")
    found = [finder.find(part, option) for part in parts]
    if len(set(found)) < len(found):
        raise UsageError(f"{option} names a column twice.")
    return found


def check_new_columns(names: list[str], added: Sequence[str]) -> None:
    finder = ColumnFinder(names)
    for name in added:
        if finder.named(name):
            raise UsageError(
                f"The table already has a column {quoted(name)}. Pass --label-column NAME to name the new ones."
            )


def select_columns(table: Table, options: ColumnOptions) -> Selection:
    """Finds the columns that the options name, and chooses the coordinates and the metric if they name none."""
    names = table.names
    weight = None if options.weight is None else find_column(names, options.weight, "--weight")
    time, time_of_day, *more = *find_columns(names, options.time, "--time"), None, None
    if len(more) > 2:
        raise UsageError("--time takes one column, or a column of dates and a column of times of day.")
    by = find_columns(names, options.by, "--by")
    choice = _choose_coordinates(table, options, {weight, time, time_of_day, *by, *options.reserved})
    columns, kind = choice.columns, _coordinate_kind(table, choice.columns)

    on_sphere = points_on_sphere(table, columns)
    geographic = _is_geographic(table, columns, kind, options, bool(on_sphere))
    if geographic and kind is not Kind.GEOMETRY and options.lat is None:
        columns = _latitude_first(table, columns)
    if on_sphere and not geographic and options.metric is None and options.scale is Scale.NONE:
        raise UsageError(
            f"{listed(names[column] for column in on_sphere[0].columns)} are in degrees, which cannot be added to the "
            "other columns' units. Use them alone, pass --scale, or pass --metric euclidean to take degrees as lengths."
        )

    metric = options.metric or (Metric.HAVERSINE if geographic else Metric.EUCLIDEAN)
    if metric is Metric.HAVERSINE and not geographic:
        raise UsageError(
            f"Haversine needs latitude and longitude in degrees, not {listed(names[c] for c in columns)}. "
            "Name them with --lat and --lon."
        )
    given_eps = [eps for eps in options.eps if eps is not None]
    celestial = any(Axis.DECLINATION in point.axes for point in on_sphere)
    unit_metres = None
    if metric is not Metric.COSINE and any(eps.is_length for eps in given_eps):
        unit_metres = metres_per_unit(samples.declared_crs(table, columns, kind))
    return Selection(
        columns,
        kind,
        metric,
        geographic,
        weight,
        by,
        time,
        time_of_day=time_of_day,
        guessed=choice.guessed,
        in_degrees=metric is Metric.HAVERSINE and (any(eps.is_angle for eps in given_eps) if given_eps else celestial),
        row_counters=choice.row_counters,
        unit_metres=unit_metres,
    )


def _choose_coordinates(table: Table, options: ColumnOptions, taken: set[int | None]) -> Choice:
    names = table.names
    excluded = set(find_columns(names, options.exclude, "--exclude"))
    if options.lat is not None and options.lon is not None:
        columns = [find_column(names, options.lat, "--lat"), find_column(names, options.lon, "--lon")]
        if columns[0] == columns[1]:
            raise UsageError("--lat and --lon name the same column.")
        return Choice(columns)
    if options.columns:
        columns = [column for column in find_columns(names, options.columns, "--columns") if column not in excluded]
        if not columns:
            raise UsageError("--exclude leaves none of --columns.")
        return Choice(columns)
    free = [column for column in range(len(names)) if column not in taken and column not in excluded]
    fits_scaling = isinstance(options.scale, Scale) and options.scale is not Scale.NONE
    return default_coordinates(table, free, options.metric, options.needs_sphere, options.label_column, fits_scaling)


def _coordinate_kind(table: Table, columns: list[int]) -> Kind:
    """Returns whether the columns are numbers, or one column of vectors or of geometries. Refuses anything else."""
    kinds = [table.declared_kind(column) for column in columns]
    for column, kind in zip(columns, kinds, strict=True):
        if kind is Kind.OTHER:
            raise UsageError(f"Column {quoted(table.names[column])} cannot hold coordinates. Choose others with -c.")
        if kind in (Kind.VECTOR, Kind.GEOMETRY) and len(columns) > 1:
            raise UsageError(f"Column {quoted(table.names[column])} holds whole points. Give it to -c alone.")
    if kinds == [None]:
        otherwise = Kind.GEOMETRY if samples.columns_of_pairs(table, columns) else Kind.NUMBER
        return samples.kinds_in_text(table, columns).get(columns[0], otherwise)
    return kinds[0] or Kind.NUMBER


def _is_geographic(table: Table, columns: list[int], kind: Kind, options: ColumnOptions, is_named: bool) -> bool:
    """Returns whether the coordinates are latitude and longitude. `is_named` says that their names suggest so."""
    if kind is not Kind.GEOMETRY:
        if options.metric in (None, Metric.HAVERSINE) and is_geographic(table.crs(columns)):
            return True
        return len(columns) == 2 and (is_named or options.lat is not None or options.metric is Metric.HAVERSINE)
    if table.declared_kind(columns[0]) is Kind.GEOMETRY:
        return table.is_geographic(columns[0])
    if options.metric is not None:
        return options.metric is Metric.HAVERSINE
    if samples.columns_of_pairs(table, columns):
        return options.needs_sphere or samples.looks_like_degrees(table, columns)
    return samples.wkt_is_in_degrees(table, columns[0])


def _latitude_first(table: Table, columns: list[int]) -> list[int]:
    """Returns the latitude and the longitude, by the CRS or by their names. Without a hint, the order is kept."""
    if is_geographic(table.crs(columns)):
        return sorted(columns)[1::-1]  # the file's own y and x
    names = table.names
    first, second = (hinted_axis(names[column]) for column in columns)
    if first is not None and first is second:
        raise UsageError(
            f"Both of {listed(names[column] for column in columns)} are named like a {first.value}. "
            "Say which is which with --lat and --lon."
        )
    return columns[::-1] if first is Axis.LONGITUDE or second is Axis.LATITUDE else columns
