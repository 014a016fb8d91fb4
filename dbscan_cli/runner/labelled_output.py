"""Writes and shows the result of `cluster` and `predict`."""

import sys
from functools import partial

import numpy as np

from dbscan_cli.diagnostics import warn
from dbscan_cli.errors import UsageError
from dbscan_cli.io import arrow
from dbscan_cli.io.files.outputs import STANDARD_OUTPUT, Outputs
from dbscan_cli.io.formats import CSV, GEOJSON, JSON_LINES, LAS
from dbscan_cli.io.targets import Format, Target, target_for
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.io.write import check_rows_target, write_rows, write_table
from dbscan_cli.options.flags import OUTPUT, OptionGroup, flag
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.pipeline.result import Result, has_plane
from dbscan_cli.points.points import Points
from dbscan_cli.results.aggregates import parse_aggregates
from dbscan_cli.results.labelled import Outline
from dbscan_cli.results.report import ClusterReport
from dbscan_cli.runner.invocation import Invocation
from dbscan_cli.runner.options import format_flag, output_flag

_PREVIEW_ROWS = 5


class LabelledFiles(OptionGroup):
    output: str | None = output_flag(
        "A .csv, .parquet, .jsonl, .gpkg, .laz or other file; add .gz or .zst to compress text. - is standard output."
    )
    format: Format | None = format_flag()
    cluster_table: str | None = flag(
        OUTPUT,
        "--cluster-table",
        metavar="FILE",
        help="One row per cluster: .csv, .parquet, or with outlines .geojson or .gpkg.",
    )

    @property
    def targets(self) -> dict[str, str | None]:
        return {"-o": STANDARD_OUTPUT if self.output is None else self.output, "--cluster-table": self.cluster_table}

    def check_formats(self, outputs: Outputs) -> None:
        """Refuses a file that cannot be written in its format, before any work is done."""
        target_for(outputs["-o"], self.format)
        if self.cluster_table is not None:
            _cluster_target(outputs)

    def check_points(self, outputs: Outputs, points: Points) -> None:
        """Refuses a file whose format cannot hold these points, before they are clustered."""
        target = target_for(outputs["-o"], self.format)
        check_rows_target(target, points.table)
        if target.is_gis and points.table.format in (CSV, JSON_LINES):  # others may have a geometry of their own
            points.locations()
        if self.cluster_table is not None and _cluster_target(outputs).is_gis and not has_plane(points):
            raise UsageError(
                "A GIS format needs latitude and longitude, or x and y. Give --cluster-table a .csv or .parquet file."
            )


def _cluster_target(outputs: Outputs) -> Target:
    target = target_for(outputs["--cluster-table"], for_clusters=True)
    if target.format is LAS:
        raise UsageError("LAS and LAZ hold only points. Give --cluster-table a .csv, .parquet or .gpkg file.")
    return target


def whole_input(options: ResultOptions) -> str | None:
    """Returns the option whose file receives all of the input's rows, and so may replace the input."""
    return None if options.roles() else "-o"


def write_result(invocation: Invocation, files: LabelledFiles, result: Result) -> None:
    """Writes every output. The rows go last, since a reader that stops early ends the run."""
    if files.cluster_table is not None:
        _write_cluster_table(_cluster_target(invocation.outputs), result)
    elif invocation.display.plot is None:
        _warn_of_unused_options(result)
    show_summary(invocation, result.report)
    if invocation.display.plot is not None:
        from dbscan_cli.runner import plots

        if invocation.display.plots_in_terminal:
            invocation.show(plots.cluster_drawing(result))
        else:
            plots.plot_clusters(invocation, result)
    if files.output is None and files.format is None and sys.stdout and sys.stdout.isatty():
        _preview(invocation, result)
    else:
        target = target_for(invocation.outputs["-o"], files.format)
        points = result.labelled.points
        write_rows(target, points.table, result.added, result.keep, points.locations)


def show_summary(invocation: Invocation, report: ClusterReport) -> None:
    if not invocation.display.quiet:
        from dbscan_cli.display.summary import cluster_summary

        invocation.show(partial(cluster_summary, report))


def _write_cluster_table(target: Target, result: Result) -> None:
    outline = result.options.outline
    if outline is None and not target.is_gis:
        write_table(target, result.cluster_table())
        return
    # GeoJSON can hold hulls as they are, points and lines too. The other layers take one type of geometry.
    keeps_hulls = target.format is GEOJSON and outline is Outline.CONVEX
    geometries = result.geometries(of_one_type=target.is_gis and not keeps_hulls)
    write_table(target, result.cluster_table(with_area=True), geometries)


def _warn_of_unused_options(result: Result) -> None:
    """Warns of options that affect only the cluster table or a plot, when the run makes neither."""
    if result.options.outline is not None:
        warn("--outline has no effect without --cluster-table.")
    if not all(function.names_cluster for _, function in parse_aggregates(result.options.aggregate or ())):
        warn("The summary shows only top, typical and keywords. For the rest of --aggregate, pass --cluster-table.")


def _preview(invocation: Invocation, result: Result) -> None:
    from dbscan_cli.display.terminal.preview import preview

    table, added = result.labelled.points.table.stored, result.added
    kept = np.arange(table.rows) if result.keep is None else np.flatnonzero(result.keep)
    rows = kept[:_PREVIEW_ROWS]
    ours = [as_text(arrow.whole(arrow.take(column, rows))).to_pylist() for column in added.columns]
    cells = [[*table.cells(row), *(column[place] or "" for column in ours)] for place, row in enumerate(rows.tolist())]
    names = [*table.names, *added.column_names]
    invocation.show(partial(preview, names, cells, added.num_columns, len(kept)), sys.stdout)
