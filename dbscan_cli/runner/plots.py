"""Draws what --plot asks for, and decides what a page may reveal.

matplotlib and Plotly are slow to import, so the modules that need them are imported where they are used.
"""

import shlex
import sys
from functools import partial
from typing import Any

from dbscan_cli.diagnostics import collected_warnings, warn
from dbscan_cli.display.compare_summary import MOST_PANELS, inertia_chart, panels_of
from dbscan_cli.display.kdist_charts import kdist_charts
from dbscan_cli.display.projection import Projection
from dbscan_cli.display.scene import Scene
from dbscan_cli.display.summary import plot_title
from dbscan_cli.display.terminal.sketches import cluster_sketch
from dbscan_cli.display.tree_chart import tree_chart
from dbscan_cli.errors import counted, printable
from dbscan_cli.options.compare import CompareOptions
from dbscan_cli.pipeline.compare import CompareResult
from dbscan_cli.pipeline.result import Result
from dbscan_cli.points.columns import find_column, find_columns
from dbscan_cli.progress import status
from dbscan_cli.results.aggregates import parse_aggregates
from dbscan_cli.results.report import KdistCharts, KdistReport
from dbscan_cli.runner.invocation import Invocation


def plot_clusters(invocation: Invocation, result: Result) -> None:
    status.begin("Plotting")
    labelled, report, options = result.labelled, result.report, result.options
    scene = Scene(Projection(labelled.points), labelled.clustering, plot_title(report), labelled.numbers)
    if invocation.display.plots_in_terminal:
        invocation.show(partial(cluster_sketch, scene))
    elif invocation.display.plots_page:
        from dbscan_cli.display.html.contents import cluster_page
        from dbscan_cli.display.html.listings import ClusterOutput

        aggregated = [name for name, _ in parse_aggregates(options.aggregate or ())]
        columns = _requested_columns(invocation, options.truth, options.propagate, *aggregated)
        outlines = result.outlines if scene.projection.is_first_two_axes else None
        clusters = result.cluster_table(with_area=outlines is not None)
        output = ClusterOutput(labelled, result.added, result.keep, clusters, outlines)
        page = cluster_page(output, scene, report, tree_chart(labelled.fit, scene, report), columns)
        _save_page(invocation, page, hides_rows=result.keep is not None)
    else:
        from dbscan_cli.display.static.layouts import cluster_figure, save

        save(cluster_figure(scene, tree_chart(labelled.fit, scene, report)), invocation.outputs["--plot"])


def plot_comparison(invocation: Invocation, result: CompareResult, options: CompareOptions, seed: int) -> None:
    status.begin("Plotting")
    report = result.report
    panels = panels_of(report, Projection(result.points), list(result.clusterings.values()))
    if invocation.display.plots_in_terminal:
        for panel in panels:
            invocation.show(partial(cluster_sketch, panel.scene, height=14))
    elif invocation.display.plots_page:
        from dbscan_cli.display.html.contents import comparison_page

        columns = find_columns(invocation.column_names, options.labels or (), "--labels")
        columns += _requested_columns(invocation, options.truth)
        _save_page(invocation, comparison_page(panels, report, columns, seed))
    else:
        from dbscan_cli.display.static.layouts import comparison_figure, save

        save(comparison_figure(panels, inertia_chart(report)), invocation.outputs["--plot"])
    if len(panels) < len(report["runs"]):
        warn(f"The plot shows only {MOST_PANELS} of the runs, including the best.")


def plot_k_distances(invocation: Invocation, report: KdistReport, charts: KdistCharts) -> None:
    status.begin("Plotting")
    if invocation.display.plots_page:
        from dbscan_cli.display.html.contents import kdist_page

        _save_page(invocation, kdist_page(report, kdist_charts(report, charts)))
    else:
        from dbscan_cli.display.static.layouts import kdist_figure, save

        save(kdist_figure(kdist_charts(report, charts)), invocation.outputs["--plot"])


def _requested_columns(invocation: Invocation, *named: str | None) -> list[int]:
    """Returns the positions of the columns that options name, followed by those of --show."""
    names = invocation.column_names
    columns = [find_column(names, name, "--plot") for name in named if name is not None]
    return columns + invocation.display.shown_columns(names)


def _save_page(invocation: Invocation, page: dict[str, Any], hides_rows: bool = False) -> None:
    """Adds the warnings and the command to a page, and writes it."""
    from dbscan_cli.display.html.document import save

    # Warnings about reading and writing can quote any column, and the others can quote any row.
    warnings = [] if hides_rows else [printable(str(warning)) for warning in invocation.result_warnings]
    if withheld := len(collected_warnings()) - len(warnings):
        warnings.append(f"Not shown, because they can quote data that this page omits: {counted(withheld, 'warning')}.")
    save(page | {"warnings": warnings, "command": _command(invocation.column_names)}, invocation.outputs["--plot"])


def _command(names: list[str]) -> str:
    """Returns the command line, with the --exclude columns given by position so that their names stay private."""

    def positions(entry: str) -> str:
        numbers = [str(column + 1) for column in find_columns(names, [entry], "--exclude")]
        return ",".join(f"0{number}" if number in names else number for number in numbers)  # else it is read as a name

    words, arguments = ["dbscan"], iter(sys.argv[1:])
    for argument in arguments:
        option, equals, value = argument.partition("=")
        words += [option, positions(value if equals else next(arguments))] if option == "--exclude" else [argument]
    return printable(shlex.join(words))
