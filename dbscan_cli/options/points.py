"""The options that say which columns are the points, and how distances are measured."""

from collections.abc import Sequence
from typing import Any

from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import DataError, UsageError, quoted
from dbscan_cli.geo.crs import parsed
from dbscan_cli.options.flags import COLUMNS, GROUPS, OptionGroup, column_flag, entries, flag
from dbscan_cli.points.columns import ColumnOptions
from dbscan_cli.points.points import Preprocessing
from dbscan_cli.points.scaling import ScaleRules, parse_scale
from dbscan_cli.points.units import Quantity, parse_duration
from dbscan_cli.points.where import parse_conditions


def _time_format_flag() -> Any:
    help = "day-first, month-first, year-first, %s for seconds since 1970, or a format such as '%d/%m/%Y %H:%M'."
    return flag(GROUPS, "--time-format", metavar="FORM", help=help)


def _where_flag() -> Any:
    help = "Use only the rows that pass, as in 'class!=2,7' or 'depth<70'. The others stay in the output, unlabelled."
    return flag(COLUMNS, "--where", metavar="TEST", help=help)


def _crs_flag() -> Any:
    return flag(COLUMNS, "--crs", metavar="CRS", help="Such as EPSG:26910, for an input that states none.")


def _check_where_and_crs(where: list[str] | None, crs: str | None) -> None:
    parse_conditions(where or ())
    try:
        if crs is not None:
            parsed(crs)
    except DataError as error:
        raise UsageError(f"{quoted(str(crs))} is not known. Give a code such as EPSG:26910.", option="--crs") from error


class PredictOptions(OptionGroup):
    """The options that `predict` may set differently from the model."""

    time_format: str | None = _time_format_flag()
    where: list[str] | None = _where_flag()
    crs: str | None = _crs_flag()

    def check(self) -> None:
        _check_where_and_crs(self.where, self.crs)

    def preprocessing(self) -> Preprocessing:
        return Preprocessing(time_format=self.time_format, where=self.where or (), crs=self.crs)


class PointOptions(OptionGroup):
    columns: list[str] | None = flag(
        COLUMNS,
        "--columns",
        "-c",
        metavar="COLS",
        help="Names, patterns (emb_*) or positions (3-9). Text is a category. "
        "Default: x,y,z; else lat,lon; else a vector; else the measurements.",
    )
    exclude: list[str] | None = flag(COLUMNS, "--exclude", metavar="COLS", help="Columns that are not coordinates.")
    lat: str | None = column_flag(COLUMNS, "--lat", help="Latitude in degrees.")
    lon: str | None = column_flag(COLUMNS, "--lon", help="Longitude in degrees.")
    metric: Metric | None = flag(
        COLUMNS,
        "--metric",
        metavar="NAME",
        help="euclidean (default), manhattan, chebyshev, cosine, haversine (default for lat,lon); "
        "jaccard or hamming for 0s and 1s; precomputed or similarity for pairs (id,id,value) or a matrix.",
    )
    scale: list[str] | None = flag(
        COLUMNS,
        "--scale",
        metavar="NAME",
        help="auto (default: standardise columns in different units), none, standard, minmax, robust or log; "
        "also per column, as in standard,income=log,z=3.",
    )
    where: list[str] | None = _where_flag()
    crs: str | None = _crs_flag()
    weight: str | None = column_flag(GROUPS, "--weight", help="A row counts as that many points.")
    by: list[str] | None = flag(GROUPS, "--by", metavar="COLS", help="Cluster each group separately.")
    time: list[str] | None = flag(
        GROUPS, "--time", metavar="COLS", help="Timestamps or numbers, or date,time, for --time-eps."
    )
    time_eps: str | None = flag(
        GROUPS,
        "--time-eps",
        metavar="SPAN",
        help="Neighbours must be this close in time: 500ms, 30s, 5min, 2h, 1d, or a number.",
    )
    time_format: str | None = _time_format_flag()

    def check(self) -> None:
        if (self.lat is None) != (self.lon is None):
            raise UsageError("--lat and --lon go together. Give both.")
        if self.lat is not None and self.columns:
            raise UsageError("Give either --columns, or --lat and --lon.")
        if self.time is None and self.time_eps is not None:
            raise UsageError("--time-eps needs --time, as in --time seen_at --time-eps 5min.")
        if self.time_format is not None and not (self.time or self.columns or self.where):
            raise UsageError("--time-format needs --time.")
        _check_where_and_crs(self.where, self.crs)
        self.preprocessing()

    def refuse_for_metric(self, needs_coordinates: dict[str, Any], needs_numbers: dict[str, Any]) -> None:
        """Refuses the options, by name, that are set although given distances or bits lack what they need."""
        if self.metric is None or self.metric.takes_numbers:
            return
        has = "has no coordinates" if self.metric.is_given else "compares plain 0s and 1s"
        for name, is_set in (needs_numbers | (needs_coordinates if self.metric.is_given else {})).items():
            if is_set:
                raise UsageError(f"{name} does not work with --metric {self.metric}, which {has}.")

    def check_time_window(self) -> None:
        """Refuses --time without --time-eps. Only a method for tracks can do without."""
        if self.time is not None and self.time_eps is None:
            raise UsageError("--time needs --time-eps, as in --time seen_at --time-eps 5min.")

    @property
    def named_columns(self) -> list[str]:
        single = [name for name in (self.lat, self.lon, self.weight) if name]
        return entries([*(self.columns or []), *(self.by or []), *(self.time or []), *single])

    def column_options(
        self, reserved: Sequence[int], label_column: str, eps: Sequence[Quantity | None], scale: ScaleRules
    ) -> ColumnOptions:
        return ColumnOptions(
            columns=self.columns or (),
            exclude=self.exclude or (),
            lat=self.lat,
            lon=self.lon,
            metric=self.metric,
            weight=self.weight,
            by=self.by or (),
            time=self.time or (),
            reserved=reserved,
            label_column=label_column,
            has_scaling=scale.changes_columns,
            fits_scaling=scale.needs_fitting,
            has_time_format=self.time_format is not None and not (self.time or self.where),
            eps=eps,
        )

    def scale_rules(self) -> ScaleRules:
        return parse_scale(self.scale or ())

    def preprocessing(self) -> Preprocessing:
        time_eps = None if self.time_eps is None else parse_duration(self.time_eps)
        return Preprocessing(self.scale_rules(), time_eps, self.time_format, where=self.where or (), crs=self.crs)
