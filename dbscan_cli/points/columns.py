"""Selects the columns that hold the coordinates, weights, groups and times, and the metric."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import UsageError, listed, quoted
from dbscan_cli.geo.crs import crs_name, is_geographic, is_northing_first, metres_per_unit
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.points import samples
from dbscan_cli.points.defaults import Choice, FoundBy, LeftOut, default_coordinates, points_on_sphere
from dbscan_cli.points.lookup import find_column, find_columns
from dbscan_cli.points.names import LATITUDES, LONGITUDES, Axis, axis_name, folded, hinted_axis
from dbscan_cli.points.profile import ColumnProfile
from dbscan_cli.points.units import Quantity, eps_in, eps_in_seconds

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
    has_scaling: bool = False  # the options scale some column, so degrees may stand beside other units
    fits_scaling: bool = False  # and fit that to the rows, which suggests a table of features
    has_time_format: bool = False  # --time-format is given, and can be meant only for the coordinate
    eps: Sequence[Quantity | None] = ()  # as given. Their units decide the unit of haversine distances

    @property
    def needs_sphere(self) -> bool:
        """Whether the metric, or else a unit on eps, calls for latitude and longitude."""
        if self.metric is None:
            return any(eps.is_length or eps.is_angle for eps in self.eps if eps is not None)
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
    time_of_day: int | None = None  # if `time` holds only dates
    in_degrees: bool = False  # haversine distances are degrees, not metres
    unit_metres: float | None = None  # of the projected CRS, if an eps is given as a length
    categories: Sequence[int] = ()  # those of the coordinates that are categories
    is_time: bool = False  # the only coordinate is a column of times, and distances are seconds
    found_by: FoundBy | None = None  # None if an option or a model named the coordinates
    left_out: Mapping[int, LeftOut] = field(default_factory=dict)  # if all the measurements were taken

    @property
    def takes_all_features(self) -> bool:
        return self.found_by is FoundBy.NUMBERS

    def eps(self, given: Quantity) -> float:
        """Returns an eps in the units that distances are measured in."""
        if self.is_time:
            return eps_in_seconds(given)
        return eps_in(self.metric, given, self.in_degrees, self.unit_metres)

    @property
    def eps_unit(self) -> str | None:
        if self.metric is not Metric.HAVERSINE:
            return "s" if self.is_time else None
        return "deg" if self.in_degrees else "m"

    @property
    def time_columns(self) -> list[int]:
        return [column for column in (self.time, self.time_of_day) if column is not None]

    @property
    def times_source(self) -> list[int]:
        """The columns that give each row its time: those of --time, or the coordinate."""
        return self.coordinates if self.is_time else self.time_columns

    @property
    def category_axes(self) -> list[int]:
        return [self.coordinates.index(column) for column in self.categories]

    @property
    def number_columns(self) -> list[int]:
        """The coordinates that hold one number per cell."""
        if self.kind is not Kind.NUMBER or self.is_time:
            return []
        return [column for column in self.coordinates if column not in self.categories]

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
            categories=list(map(place, self.categories)),
            by=list(map(place, self.by)),
            weight=optional(self.weight),
            time=optional(self.time),
            time_of_day=optional(self.time_of_day),
            left_out={},
        )


def select_columns(profile: ColumnProfile, options: ColumnOptions) -> Selection:
    """Finds the columns that the options name, and chooses the coordinates and the metric if they name none."""
    table, names = profile.table, profile.table.names
    weight = None if options.weight is None else find_column(names, options.weight, "--weight")
    time, time_of_day, *more = *find_columns(names, options.time, "--time"), None, None
    if len(more) > 2:
        raise UsageError("--time takes one column, or a column of dates and a column of times of day.")
    by = find_columns(names, options.by, "--by")
    choice = _choose_coordinates(profile, options, {weight, time, time_of_day, *by, *options.reserved})
    if options.metric is not None and options.metric.is_binary:
        kind = _coordinate_kind(table, choice.columns)
        return Selection(
            choice.columns,
            kind,
            options.metric,
            False,
            weight,
            by,
            time,
            time_of_day,
            found_by=choice.found_by,
            left_out=choice.left_out,
        )
    if options.columns and _is_time(table, choice.columns, options):
        if time is not None or options.metric not in (None, Metric.EUCLIDEAN):
            raise UsageError("With a column of times as the coordinate, leave out --time and --metric.")
        return Selection(choice.columns, Kind.NUMBER, Metric.EUCLIDEAN, weight=weight, by=by, is_time=True)
    if options.has_time_format:
        raise UsageError("--time-format needs --time, or one column of times in -c.")
    columns, kind = choice.columns, _coordinate_kind(table, choice.columns)

    on_sphere = points_on_sphere(table, columns)
    geographic = _is_geographic(table, columns, kind, options, bool(on_sphere))
    if geographic and kind is not Kind.GEOMETRY and options.lat is None:
        columns = _latitude_first(table, columns)
    elif table.given_crs is not None and not geographic and len(columns) in (2, 3):
        columns = columns[::-1] if options.lat else _easting_first(table, columns, table.given_crs)
    if on_sphere and not geographic and options.metric is None and not options.has_scaling:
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
    categories = (
        _categories(profile, columns, metric) if options.columns and kind is Kind.NUMBER and not geographic else []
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
        found_by=choice.found_by,
        in_degrees=metric is Metric.HAVERSINE and (any(eps.is_angle for eps in given_eps) if given_eps else celestial),
        left_out=choice.left_out,
        unit_metres=unit_metres,
        categories=categories,
    )


def _is_time(table: Table, columns: list[int], options: ColumnOptions) -> bool:
    """Returns whether the coordinates are one time, in one column or as a date and a time of day."""
    if len(columns) > 1:
        has_date = len(columns) == 2 and _is_time(table, columns[:1], options)
        return has_date and samples.holds_times_of_day(table, columns[1])
    is_asked = options.has_time_format or any(eps.is_duration for eps in options.eps if eps is not None)
    return is_asked or samples.holds_times(table, columns[0])


def _categories(profile: ColumnProfile, columns: list[int], metric: Metric) -> list[int]:
    """Returns the columns that are categories. Refuses dates, and categories under cosine."""
    table, categories = profile.table, profile.categories(columns)
    if metric is Metric.COSINE:  # true and false are the 1 and 0 of a vector
        categories = [column for column in categories if table.column(column).type != pa.bool_()]
    for column in categories:
        name = quoted(table.names[column])
        if samples.holds_times(table, column):
            raise UsageError(f"Column {name} holds times. Give it to -c alone, or to --time.")
        if metric is Metric.COSINE:
            raise UsageError(f"Column {name} is not numeric, and cosine cannot compare categories.")
    return categories


def _choose_coordinates(profile: ColumnProfile, options: ColumnOptions, taken: set[int | None]) -> Choice:
    table, names = profile.table, profile.table.names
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
    free = [column for column in range(len(table.stored.names)) if column not in taken and column not in excluded]
    return default_coordinates(
        profile, free, options.metric, options.needs_sphere, options.label_column, options.fits_scaling
    )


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
        if options.metric in (None, Metric.HAVERSINE):
            if is_geographic(table.crs(columns)):
                return True
            has_height = len(columns) == 3 and folded(table.names[columns[2]]) == Axis.Z.value
            if is_geographic(table.given_crs) and table.crs(columns) is None and (len(columns) == 2 or has_height):
                return True
        if options.lat is not None and metres_per_unit(table.given_crs):  # they name the northing and the easting
            return is_named or samples.looks_like_degrees(table, columns)
        return len(columns) == 2 and (is_named or options.lat is not None or options.metric is Metric.HAVERSINE)
    if table.declared_kind(columns[0]) is Kind.GEOMETRY:
        return is_geographic(samples.declared_crs(table, columns, kind))
    if options.metric is not None:
        return options.metric is Metric.HAVERSINE
    if samples.columns_of_pairs(table, columns):
        return options.needs_sphere or samples.looks_like_degrees(table, columns)
    return samples.wkt_is_in_degrees(table, columns[0])


def _latitude_first(table: Table, columns: list[int]) -> list[int]:
    """Returns the latitude and the longitude, by the CRS or by their names. Without a hint, the order is kept."""
    if is_geographic(table.crs(columns)):
        return sorted(columns)[1::-1]  # the file's own y and x
    names, columns = table.names, columns[:2]
    first, second = (hinted_axis(names[column]) for column in columns)
    if first is not None and first is second:
        raise UsageError(
            f"Both of {listed(names[column] for column in columns)} are named like a {first.value}. "
            "Say which is which with --lat and --lon."
        )
    return columns[::-1] if first is Axis.LONGITUDE or second is Axis.LATITUDE else columns


def _easting_first(table: Table, columns: list[int], crs: str) -> list[int]:
    """Returns the columns in the order x, y, z that a projected CRS expects. Without a hint, x is first."""

    def is_height(column: int) -> bool:
        name = axis_name(table.names[column])
        return name is not None and name.axis is Axis.Z

    x, y, *z = sorted(columns, key=is_height)
    first, second = hinted_axis(table.names[x]), hinted_axis(table.names[y])
    if first is second and is_northing_first(crs) and table.crs(columns) is None:
        raise UsageError(
            f"{crs_name(crs)} lists the northing first, and the names {listed(table.names[c] for c in (x, y))} do not "
            "say which is which. Give the northing to --lat and the easting to --lon."
        )
    if first is not second and (first is Axis.LATITUDE or second is Axis.LONGITUDE):
        return [y, x, *z]
    return [x, y, *z]
