"""The output options of `cluster` and `predict`, and their checks."""

import sys
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Annotated

from dbscan_cli.commands.options import OUTPUT, LabelColumn, OutputFormat, OutputPath, Truth, choices, option
from dbscan_cli.engine.run import Method, Parameters
from dbscan_cli.errors import TooMuchNoise, UsageError, counted
from dbscan_cli.points.columns import Selection, check_new_columns, find_column
from dbscan_cli.points.units import parse_noise_limit, rows_allowed
from dbscan_cli.results.facts import Facts, advice
from dbscan_cli.results.labelled import Role
from dbscan_cli.tables.outputs import STANDARD_OUTPUT, Outputs
from dbscan_cli.tables.table import Kind, Table
from dbscan_cli.tables.write import Target, target_for

_MOST_DISTANCES = 1000


class Extra(StrEnum):
    SIZE = "size"
    NEIGHBORS = "neighbors"
    KDIST = "kdist"
    SILHOUETTE = "silhouette"
    DISTANCE = "distance"
    DISTANCES = "distances"


@dataclass(frozen=True)
class Results:
    output: OutputPath = None
    format: OutputFormat = None
    only: Annotated[
        list[str] | None,
        option(
            OUTPUT,
            "--only",
            metavar="ROLES",
            help="Write only these rows: core, border, noise, skipped, representative.",
        ),
    ] = None
    add: Annotated[
        list[str] | None,
        option(
            OUTPUT,
            "--add",
            metavar="NAMES",
            help="More columns: size, neighbors, kdist, silhouette, distance, distances.",
        ),
    ] = None
    label_column: LabelColumn = "cluster"
    truth: Truth = None
    propagate: Annotated[
        str | None,
        option(OUTPUT, "--propagate", metavar="COL", help="Add the commonest value of COL in each row's cluster."),
    ] = None
    cluster_table: Annotated[
        str | None,
        option(OUTPUT, "--cluster-table", metavar="FILE", help="One row per cluster: .csv, .parquet or .geojson."),
    ] = None
    max_noise: Annotated[
        str | None,
        option(
            OUTPUT,
            "--max-noise",
            metavar="LIMIT",
            help="Exit with 3 past this share (2%) or count of noise and skipped rows.",
        ),
    ] = None

    @cached_property
    def roles(self) -> list[Role]:
        return choices(Role, self.only, "--only")

    @cached_property
    def extras(self) -> list[Extra]:
        return choices(Extra, self.add, "--add")

    @property
    def previews(self) -> bool:
        return self.output is None and self.format is None and bool(sys.stdout and sys.stdout.isatty())

    @property
    def targets(self) -> dict[str, str | None]:
        return {
            "-o": self.output if self.output is not None else STANDARD_OUTPUT,
            "--cluster-table": self.cluster_table,
        }

    @property
    def whole_input(self) -> str | None:
        return None if self.roles else "-o"

    @property
    def wants_geojson(self) -> bool:
        return (self.cluster_table or "").lower().endswith((".geojson", ".json"))

    def check(self, parameters: Parameters, grouped: bool) -> None:
        """What can be known before reading."""
        if self.max_noise is not None:
            parse_noise_limit(self.max_noise)
        if not self.label_column.strip() or not self.label_column.isprintable():
            raise UsageError("--label-column needs a printable name.")
        roles, extras = set(self.roles), set(self.extras)
        if parameters.method is Method.KMEANS and roles & {Role.CORE, Role.BORDER}:
            raise UsageError(
                "K-Means has no core or border rows. With it, --only takes representative, noise and skipped."
            )
        if parameters.method is Method.KMEANS and extras & {Extra.NEIGHBORS, Extra.KDIST}:
            raise UsageError("--add neighbors and kdist need eps and min-samples, which K-Means does not have.")
        if Extra.DISTANCES in extras and (parameters.method is not Method.KMEANS or grouped):
            raise UsageError(
                "--add distances is for --method kmeans without --by. For the own cluster's centre, use --add distance."
            )
        if Extra.DISTANCES in extras and parameters.n_clusters > _MOST_DISTANCES:
            raise UsageError(f"--add distances makes a column per cluster, and the limit is {_MOST_DISTANCES:,}.")

    def check_outputs(self, outputs: Outputs) -> None:
        self.target(outputs, "-o")
        if self.cluster_table is not None and not self.wants_geojson:
            self.target(outputs, "--cluster-table")

    def target(self, outputs: Outputs, name: str) -> Target:
        return target_for(outputs[name], self.format if name == "-o" else None)

    def named_columns(self, names: list[str]) -> tuple[int | None, int | None]:
        """Those of --truth and --propagate."""
        truth = None if self.truth is None else find_column(names, self.truth, "--truth")
        return truth, None if self.propagate is None else find_column(names, self.propagate, "--propagate")

    def check_columns(self, table: Table, selection: Selection, parameters: Parameters) -> None:
        suffixes = [
            *(f"_{extra}" for extra in self.extras if extra is not Extra.DISTANCES),
            *["_label"] * (self.propagate is not None),
        ]
        suffixes += ["_role"] * (parameters.method is not Method.KMEANS)
        suffixes += [
            f"_distance_{cluster}" for cluster in range(parameters.n_clusters * (Extra.DISTANCES in self.extras))
        ]
        check_new_columns(table.names, [self.label_column + suffix for suffix in ["", *suffixes]])
        if self.wants_geojson and (
            selection.kind is Kind.VECTOR or (len(selection.coordinates) == 1 and selection.kind is Kind.NUMBER)
        ):
            raise UsageError(
                "GeoJSON needs latitude and longitude, or x and y. Give --cluster-table a .csv or .parquet file."
            )

    def advice(self, facts: Facts, saves_model: bool = False) -> list[str]:
        """Removing duplicates leaves mostly noise, and looking for anomalies often one cluster."""
        seeks_anomalies = saves_model or self.max_noise is not None or Role.NOISE in self.roles
        return advice(facts, expects_noise=Role.REPRESENTATIVE in self.roles, expects_one_cluster=seeks_anomalies)

    def check_noise(self, facts: Facts) -> None:
        found = facts["noise"] + facts["skipped"]
        if self.max_noise is not None and found > rows_allowed(parse_noise_limit(self.max_noise), facts["rows"]):
            raise TooMuchNoise(
                f"{found:,} of {counted(facts['rows'], 'row')} ({found / facts['rows']:.2%}) are noise"
                f"{' or skipped' * bool(facts['skipped'])}, more than --max-noise {self.max_noise}."
            )
