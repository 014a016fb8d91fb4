"""The output options of `cluster` and `predict`, and the writing of all that they ask for."""

import sys
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import pyarrow as pa

from dbscan_cli.commands.job import Job
from dbscan_cli.commands.options import OUTPUT, LabelColumn, OutputFormat, OutputPath, Truth, choices, option
from dbscan_cli.engine.methods import Engine, Method, Parameters
from dbscan_cli.errors import TooMuchNoise, UsageError, counted
from dbscan_cli.points.categories import read_categories
from dbscan_cli.points.columns import Selection, check_new_columns, find_column
from dbscan_cli.points.units import parse_noise_limit, rows_allowed
from dbscan_cli.report.facts import Facts, advice
from dbscan_cli.report.labelled import Labelled, Role, as_table, point_column, role_column
from dbscan_cli.tables.outputs import STANDARD_OUTPUT, Outputs
from dbscan_cli.tables.table import Kind, Table
from dbscan_cli.tables.write import Target, target_for, write_rows, write_table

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
    def _wants_geojson(self) -> bool:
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
        self._target(outputs, "-o")
        if self.cluster_table is not None and not self._wants_geojson:
            self._target(outputs, "--cluster-table")

    def _target(self, outputs: Outputs, name: str) -> Target:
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
        if self._wants_geojson and (
            selection.kind is Kind.VECTOR or (len(selection.coordinates) == 1 and selection.kind is Kind.NUMBER)
        ):
            raise UsageError(
                "GeoJSON needs latitude and longitude, or x and y. Give --cluster-table a .csv or .parquet file."
            )

    def added_columns(self, job: Job, labelled: Labelled, engine: Engine, parameters: Parameters) -> pa.Table:
        points, clustering = labelled.points, labelled.clustering
        columns: dict[str, Any] = {"": point_column(points, clustering.labels)}
        if clustering.core is not None:
            columns["_role"] = role_column(labelled.roles)
        for extra in self.extras:
            if extra is Extra.SIZE:
                columns["_size"] = labelled.sizes()
            elif extra is Extra.DISTANCES:
                for cluster in range(clustering.count):
                    columns[f"_distance_{cluster}"] = point_column(points, labelled.shapes.distances_to(cluster))
            else:
                columns[f"_{extra}"] = point_column(points, _per_point(extra, job, labelled, engine, parameters))
        truth, propagate = self.named_columns(points.table.names)
        if propagate is not None:
            columns["_label"] = labelled.propagated(propagate)
        if truth is not None:
            from dbscan_cli.report.scoring import geometry_scores, is_sampled, truth_scores

            scores = truth_scores(points.by_point(read_categories(points.table, truth).codes), clustering.labels)
            job.facts["scores"] = scores | geometry_scores(points.cloud, clustering, job.running.seed)
            job.facts["scores_sampled"] = is_sampled(points.cloud)
        return as_table({self.label_column + suffix: column for suffix, column in columns.items()})

    def write(self, job: Job, labelled: Labelled, added: pa.Table) -> None:
        """The rows go last: a reader that stops early ends the run."""
        self._write_cluster_table(job, labelled)
        summarise(job)
        _plot(job, labelled)
        keep = labelled.rows_with(self.roles) if self.roles else None
        if self.previews:
            job.preview(labelled.points.table, added, keep)
        else:
            write_rows(self._target(job.outputs, "-o"), labelled.points.table, added, keep, job.warnings)

    def _write_cluster_table(self, job: Job, labelled: Labelled) -> None:
        if self.cluster_table is None:
            return
        from dbscan_cli.report.cluster_table import cluster_table

        clusters = cluster_table(labelled, self.label_column)
        if not self._wants_geojson:
            write_table(self._target(job.outputs, "--cluster-table"), clusters)
            return
        from dbscan_cli.report.geojson import write_geojson

        if not labelled.points.selection.geographic:
            job.warnings.append(
                "The GeoJSON holds the table's own coordinates. Maps take them as longitude and latitude."
            )
        with job.outputs["--cluster-table"].writing() as file:
            write_geojson(file, labelled, clusters)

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


def summarise(job: Job) -> None:
    def draw(console: Any) -> Any:
        from dbscan_cli.report.summary import cluster_summary

        return cluster_summary(job.facts, console)

    job.summarise(draw)


def _per_point(extra: Extra, job: Job, labelled: Labelled, engine: Engine, parameters: Parameters) -> np.ndarray:
    cloud = labelled.points.cloud
    if extra is Extra.NEIGHBORS:
        counts = engine.neighbour_counts(parameters.eps or 0)
        return counts if cloud.weights is not None else counts.astype(np.int64)
    if extra is Extra.KDIST:
        return engine.k_distances(parameters.min_samples)
    if extra is Extra.DISTANCE:
        return labelled.shapes.distances()
    from dbscan_cli.engine.scores.silhouette import silhouettes
    from dbscan_cli.report.scoring import is_sampled

    job.facts["scores_sampled"] = is_sampled(cloud)
    return (
        silhouettes(cloud, labelled.clustering, job.running.seed, every_row=True).without_noise
        if len(cloud)
        else np.empty(0)
    )


def _plot(job: Job, labelled: Labelled) -> None:
    if job.running.plot is None:
        return
    from dbscan_cli.report.projection import Projection
    from dbscan_cli.report.sketches import cluster_sketch
    from dbscan_cli.report.summary import headline, run_title

    projection, title = Projection(labelled.points), f"{run_title(job.facts, job.facts)}: {headline(job.facts)}"
    if job.running.plot == STANDARD_OUTPUT:
        job.show(lambda console: cluster_sketch(projection, labelled.clustering, title, console))
    job.plot(lambda figures: figures.cluster_figure(projection, labelled.clustering, title))
