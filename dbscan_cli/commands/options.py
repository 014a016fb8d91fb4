"""The options that several commands share."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any, TypeVar

import typer

from dbscan_cli.commands.declare import Version
from dbscan_cli.engine.methods.dbscan import Border
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import UsageError, quoted
from dbscan_cli.points.columns import ColumnOptions
from dbscan_cli.points.points import Preprocessing
from dbscan_cli.points.scaling import Scale
from dbscan_cli.points.units import parse_duration
from dbscan_cli.tables.table import MOST_ROWS, ReadOptions
from dbscan_cli.tables.write import Format

Choice = TypeVar("Choice", bound=StrEnum)

METHOD, KMEANS, COLUMNS, GROUPS = "Method", "K-Means", "Columns and distance", "Weights, groups and time"
READING, OUTPUT, RUNNING = "Reading", "Output", "Running"
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


def option(panel: str, *names: str, metavar: str | None = None, help: str, **more: Any) -> Any:
    """Defaults and choices are given in the help's own words, which leaves them more of the 80 columns."""
    return typer.Option(
        *names, metavar=metavar, help=help, rich_help_panel=panel, show_default=False, case_sensitive=False, **more
    )


def count_option(panel: str, *names: str, help: str, least: int = 1, most: int = MOST_ROWS) -> Any:
    def check(parameter: typer.CallbackParam, value: int | None) -> int | None:
        if value is not None and not least <= value <= most:
            raise UsageError(f"{parameter.opts[0]} must be from {least} to {most:,}, not {value}.")
        return value

    return option(panel, *names, metavar="N", help=help, callback=check)


def entries(values: Sequence[str] | None) -> list[str]:
    """An option that takes a list may be repeated, and each value may hold several."""
    return list(dict.fromkeys(part.strip() for value in values or [] for part in value.split(",")))


def choices(kind: type[Choice], values: Sequence[str] | None, name: str) -> list[Choice]:
    for entry in entries(values):
        if entry.lower() not in list(kind):
            raise UsageError(f"{name} takes {', '.join(kind)}, not {quoted(entry)}.")
    return [kind(entry.lower()) for entry in entries(values)]


class OnInvalid(StrEnum):
    ERROR = "error"
    SKIP = "skip"


OutputPath = Annotated[
    str | None,
    option(
        OUTPUT,
        "--output",
        "-o",
        metavar="FILE",
        help="A .csv, .tsv or .parquet file; add .gz, .bz2 or .zst to compress text. - is standard output.",
    ),
]
OutputFormat = Annotated[
    Format | None, option(OUTPUT, "--format", metavar="NAME", help="csv, tsv or parquet, whatever the name.")
]
LabelColumn = Annotated[
    str, option(OUTPUT, "--label-column", metavar="NAME", help="In place of 'cluster' in the names of added columns.")
]
Truth = Annotated[str | None, option(OUTPUT, "--truth", metavar="COL", help="Score against the known labels in COL.")]
MinSamples = Annotated[
    int | None,
    count_option(
        METHOD,
        "--min-samples",
        "--min-pts",
        "-m",
        help="Neighbours that make a point core, itself included. Default 5.",
    ),
]


@dataclass(frozen=True)
class Tuning:
    border: Annotated[
        Border | None,
        option(
            METHOD,
            "--border",
            metavar="RULE",
            help="Where a border point goes: nearest (default), first (as scikit-learn) or noise.",
        ),
    ] = None
    min_cluster_size: Annotated[
        int, count_option(METHOD, "--min-cluster-size", help="Smaller clusters become noise.")
    ] = 1
    n_init: Annotated[int | None, count_option(KMEANS, "--n-init", most=10_000, help="Starts to try. Default 10.")] = (
        None
    )
    max_iter: Annotated[int | None, count_option(KMEANS, "--max-iter", help="Iterations at most. Default 300.")] = None


@dataclass(frozen=True)
class Space:
    columns: Annotated[
        list[str] | None,
        option(
            COLUMNS,
            "--columns",
            "-c",
            metavar="COLS",
            help="Coordinates, by name or position from 1. "
            "Default: x,y,z; else lat,lon; else a vector; else all numbers.",
        ),
    ] = None
    exclude: Annotated[list[str] | None, option(COLUMNS, "--exclude", metavar="COLS", help="Not coordinates.")] = None
    lat: Annotated[str | None, option(COLUMNS, "--lat", metavar="COL", help="Latitude in degrees.")] = None
    lon: Annotated[str | None, option(COLUMNS, "--lon", metavar="COL", help="Longitude in degrees.")] = None
    metric: Annotated[
        Metric | None,
        option(
            COLUMNS,
            "--metric",
            metavar="NAME",
            help="euclidean (default), manhattan, chebyshev, cosine, or haversine (default for lat,lon).",
        ),
    ] = None
    scale: Annotated[
        Scale,
        option(
            COLUMNS,
            "--scale",
            metavar="NAME",
            help="none (default), standard, minmax or robust. eps is then in scaled units.",
        ),
    ] = Scale.NONE
    weight: Annotated[
        str | None, option(GROUPS, "--weight", metavar="COL", help="A row counts as that many points.")
    ] = None
    by: Annotated[list[str] | None, option(GROUPS, "--by", metavar="COLS", help="Cluster each group apart.")] = None
    time: Annotated[
        str | None, option(GROUPS, "--time", metavar="COL", help="Timestamps or numbers, for --time-eps.")
    ] = None
    time_eps: Annotated[
        str | None,
        option(
            GROUPS,
            "--time-eps",
            metavar="SPAN",
            help="Neighbours must be this close in time: 500ms, 30s, 5min, 2h, 1d, or a number.",
        ),
    ] = None
    time_format: Annotated[
        str | None,
        option(
            GROUPS,
            "--time-format",
            metavar="FORM",
            help="day-first, month-first, year-first, or a format such as '%d/%m/%Y %H:%M'.",
        ),
    ] = None

    def __post_init__(self) -> None:
        if (self.lat is None) != (self.lon is None):
            raise UsageError("--lat and --lon go together. Give both.")
        if self.lat is not None and self.columns:
            raise UsageError("Give either --columns, or --lat and --lon.")
        if (self.time is None) != (self.time_eps is None):
            raise UsageError("--time and --time-eps go together, as in --time seen_at --time-eps 5min.")
        if self.time_format is not None and self.time is None:
            raise UsageError("--time-format needs --time.")
        self.preprocessing(False)

    @property
    def named(self) -> list[str]:
        return entries(
            [*(self.columns or []), *(self.by or []), *filter(None, (self.lat, self.lon, self.weight, self.time))]
        )

    def options(self, spoken_for: Sequence[int], label_column: str) -> ColumnOptions:
        return ColumnOptions(
            self.columns or (),
            self.exclude or (),
            self.lat,
            self.lon,
            self.metric,
            self.weight,
            self.by or (),
            self.time,
            spoken_for,
            label_column,
        )

    def preprocessing(self, skip_invalid: bool) -> Preprocessing:
        return Preprocessing(
            self.scale, skip_invalid, None if self.time_eps is None else parse_duration(self.time_eps), self.time_format
        )


@dataclass(frozen=True)
class Reading:
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[INPUT]...",
            show_default=False,
            help="CSV, TSV or Parquet files, or folders of Parquet. None, or -, is standard input.",
        ),
    ] = None
    delimiter: Annotated[
        str | None, option(READING, "--delimiter", "-d", metavar="CHAR", help="The separator, such as ';' or tab.")
    ] = None
    decimal: Annotated[str | None, option(READING, "--decimal", metavar="CHAR", help="The decimal mark: . or ,")] = None
    header: Annotated[bool | None, option(READING, "--header/--no-header", help="Is the first row names?")] = None
    skip_rows: Annotated[int | None, count_option(READING, "--skip-rows", least=0, help="Lines above the header.")] = (
        None
    )
    encoding: Annotated[str | None, option(READING, "--encoding", metavar="NAME", help="Such as utf-16 or cp1252.")] = (
        None
    )
    on_invalid: Annotated[
        OnInvalid,
        option(READING, "--on-invalid", metavar="WHAT", help="error (default), or skip: keep bad rows unlabelled."),
    ] = OnInvalid.ERROR

    @property
    def skips_invalid(self) -> bool:
        return self.on_invalid is OnInvalid.SKIP

    def read_options(self) -> ReadOptions:
        delimiter = self.delimiter and _DELIMITER_NAMES.get(self.delimiter.lower(), self.delimiter)
        if delimiter is not None and (
            len(delimiter) != 1 or not delimiter.isascii() or delimiter.isalnum() or delimiter in '"\r\n.+-'
        ):
            raise UsageError(
                f"--delimiter must be one character such as , or ; or the word tab, not {quoted(delimiter)}."
            )
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"--decimal must be . or , not {quoted(self.decimal or '')}.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise UsageError(f"--encoding {quoted(self.encoding or '')} is unknown. Try utf-16 or cp1252.") from None
        return ReadOptions(
            delimiter,
            self.decimal,
            self.header,
            self.skip_rows,
            self.encoding and codecs.lookup(self.encoding).name,
            self.skips_invalid,
        )


@dataclass(frozen=True)
class Running:
    report: Annotated[str | None, option(OUTPUT, "--report", metavar="FILE", help="The summary as JSON.")] = None
    plot: Annotated[
        str | None, option(OUTPUT, "--plot", metavar="FILE", help="A .png, .svg or .pdf plot. - draws in the terminal.")
    ] = None
    threads: Annotated[
        int | None, count_option(RUNNING, "--threads", "-j", most=1024, help="Default: all the cores that are allowed.")
    ] = None
    seed: Annotated[
        int, count_option(RUNNING, "--seed", least=0, most=2**64, help="For K-Means and sampled scores. Default 0.")
    ] = 0
    quiet: Annotated[bool, option(RUNNING, "--quiet", "-q", help="Print only warnings and errors.")] = False
    version: Version = False
