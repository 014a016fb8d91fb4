"""Draws what --plot asks for. The modules that draw are slow to import, so each is imported where it is used."""

import sys
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from dbscan_cli.diagnostics import warn
from dbscan_cli.pipeline.compare import CompareResult
from dbscan_cli.pipeline.result import Result
from dbscan_cli.progress import status
from dbscan_cli.results.charts import KdistCharts
from dbscan_cli.results.report import KdistReport
from dbscan_cli.runner.invocation import Invocation

if TYPE_CHECKING:
    from dbscan_cli.display.charts import Chart


def plot_clusters(invocation: Invocation, result: Result) -> None:
    from dbscan_cli.display.projection import Projection
    from dbscan_cli.display.scene import Scene
    from dbscan_cli.display.summary import plot_title
    from dbscan_cli.display.tree_chart import tree_chart

    status.begin("Plotting")
    labelled, report = result.labelled, result.report
    scene = Scene(Projection(labelled.points), labelled.clustering, plot_title(report), labelled.numbers)
    if invocation.display.plots_in_terminal:
        from dbscan_cli.display.terminal.clusters import cluster_sketch

        invocation.show(partial(cluster_sketch, scene))
    elif invocation.display.plots_page:
        from dbscan_cli.display.html.contents import cluster_page

        added = result.added
        if not labelled.assigns_noise:  # the page then names a row's cluster and role itself
            added = added.select(added.column_names[1 if labelled.clustering.core is None else 2 :])
        outlines = result.outlines if scene.projection.is_first_two_axes else None
        clusters = result.cluster_table(with_area=outlines is not None)
        page = cluster_page(labelled, scene, report, added, clusters, outlines)
        _save_page(invocation, page, [tree_chart(labelled.fit, scene, report)])
    else:
        from dbscan_cli.display.static.layouts import cluster_figure, save

        save(cluster_figure(scene, tree_chart(labelled.fit, scene, report)), invocation.outputs["--plot"])


def plot_comparison(invocation: Invocation, result: CompareResult, seed: int) -> None:
    from dbscan_cli.display.compare_summary import MOST_PANELS, inertia_chart, panels_of
    from dbscan_cli.display.projection import Projection

    status.begin("Plotting")
    report = result.report
    panels = panels_of(report, Projection(result.points), list(result.clusterings.values()))
    if len(panels) < len(report["runs"]):
        warn(f"The plot shows only {MOST_PANELS} of the runs, the best among them.")
    if invocation.display.plots_in_terminal:
        from dbscan_cli.display.terminal.clusters import cluster_sketch

        for panel in panels:
            invocation.show(partial(cluster_sketch, panel.scene, height=14))
    elif invocation.display.plots_page:
        from dbscan_cli.display.html.contents import comparison_page

        _save_page(invocation, comparison_page(panels, report, seed), [inertia_chart(report)])
    else:
        from dbscan_cli.display.static.layouts import comparison_figure, save

        save(comparison_figure(panels, inertia_chart(report)), invocation.outputs["--plot"])


def plot_k_distances(invocation: Invocation, report: KdistReport, charts: KdistCharts) -> None:
    from dbscan_cli.display.kdist_charts import kdist_charts

    status.begin("Plotting")
    if invocation.display.plots_page:
        from dbscan_cli.display.html.contents import kdist_page

        _save_page(invocation, kdist_page(report), kdist_charts(report, charts))
    else:
        from dbscan_cli.display.static.layouts import kdist_figure, save

        save(kdist_figure(kdist_charts(report, charts)), invocation.outputs["--plot"])


def _save_page(invocation: Invocation, page: dict[str, Any], charts: Sequence["Chart | None"]) -> None:
    from dbscan_cli.display.html.contents import completed
    from dbscan_cli.display.html.document import save

    save(completed(page, charts, sys.argv[1:]), invocation.outputs["--plot"])
