"""Writes and shows the result of `cluster` and `predict`."""

import sys
from dataclasses import dataclass
from functools import partial

import numpy as np

from dbscan_cli.commands.file_options import format_flag, output_flag
from dbscan_cli.commands.invocation import Invocation
from dbscan_cli.errors import UsageError
from dbscan_cli.options.flags import OUTPUT, OptionGroup, flag
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.pipeline.result import Result
from dbscan_cli.results.report import ClusterReport
from dbscan_cli.tables import arrow
from dbscan_cli.tables.outputs import STANDARD_OUTPUT, Outputs
from dbscan_cli.tables.table import Kind
from dbscan_cli.tables.text import as_text
from dbscan_cli.tables.write import Format, target_for, write_rows, write_table

_PREVIEW_ROWS = 5


@dataclass(frozen=True, kw_only=True)
class LabelledFiles(OptionGroup):
    output: str | None = output_flag(
        "A .csv, .tsv or .parquet file; add .gz, .bz2 or .zst to compress text. - is standard output."
    )
    format: Format | None = format_flag()
    cluster_table: str | None = flag(
        OUTPUT, "--cluster-table", metavar="FILE", help="One row per cluster: .csv, .parquet or .geojson."
    )

    @property
    def targets(self) -> dict[str, str | None]:
        return {"-o": STANDARD_OUTPUT if self.output is None else self.output, "--cluster-table": self.cluster_table}

    @property
    def wants_geojson(self) -> bool:
        return (self.cluster_table or "").lower().endswith((".geojson", ".json"))

    def check_formats(self, outputs: Outputs) -> None:
        """Refuses a file that cannot be written in its format, before any work is done."""
        target_for(outputs["-o"], self.format)
        if self.cluster_table is not None and not self.wants_geojson:
            target_for(outputs["--cluster-table"])


def whole_input(options: ResultOptions) -> str | None:
    """Returns the option whose file gets all of the input, and so may replace it."""
    return None if options.roles() else "-o"


def write_result(invocation: Invocation, files: LabelledFiles, options: ResultOptions, result: Result) -> None:
    """Writes every output. The rows go last, since a reader that stops early ends the run."""
    if files.cluster_table is not None:
        _write_cluster_table(invocation.outputs, files, options, result)
    show_summary(invocation, result.report)
    if invocation.display.plot is not None:
        from dbscan_cli.commands.plots import plot_clusters

        plot_clusters(invocation, result)
    if files.output is None and files.format is None and sys.stdout and sys.stdout.isatty():
        _preview(invocation, result)
    else:
        target = target_for(invocation.outputs["-o"], files.format)
        write_rows(target, result.labelled.points.table, result.added, result.keep, result.report["warnings"])


def show_summary(invocation: Invocation, report: ClusterReport) -> None:
    if not invocation.display.quiet:
        from dbscan_cli.display.summary import cluster_summary

        invocation.show(partial(cluster_summary, report))


def _write_cluster_table(outputs: Outputs, files: LabelledFiles, options: ResultOptions, result: Result) -> None:
    points = result.labelled.points
    if not files.wants_geojson:
        write_table(target_for(outputs["--cluster-table"]), result.cluster_table())
        return
    from dbscan_cli.results.geojson import write_geojson

    if points.selection.kind is Kind.VECTOR or points.unscaled.shape[1] == 1:
        raise UsageError(
            "GeoJSON needs latitude and longitude, or x and y. Give --cluster-table a .csv or .parquet file."
        )
    if not points.selection.geographic:
        warning = "The GeoJSON holds the table's own coordinates. Maps take them as longitude and latitude."
        result.report["warnings"].append(warning)
    with outputs["--cluster-table"].writing() as file:
        write_geojson(file, result.outlines[result.labelled.clustering.sizes > 0], result.cluster_table(True))


def _preview(invocation: Invocation, result: Result) -> None:
    from dbscan_cli.display.summary import preview

    table, added = result.labelled.points.table, result.added
    kept = np.arange(table.rows) if result.keep is None else np.flatnonzero(result.keep)
    rows = kept[:_PREVIEW_ROWS]
    ours = [as_text(arrow.whole(arrow.take(column, rows))).to_pylist() for column in added.columns]
    cells = [[*table.cells(row), *(column[place] or "" for column in ours)] for place, row in enumerate(rows.tolist())]
    names = [*table.names, *added.column_names]
    invocation.show(partial(preview, names, cells, added.num_columns, len(kept)), sys.stdout)
