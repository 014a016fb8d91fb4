"""Draws what --plot asks for. The modules that draw are slow to import, so each is imported where it is used."""

from functools import partial

from dbscan_cli.commands.invocation import Invocation
from dbscan_cli.pipeline.compare import CompareResult
from dbscan_cli.pipeline.result import Result
from dbscan_cli.progress import status
from dbscan_cli.results.charts import KdistCharts
from dbscan_cli.results.report import KdistReport


def plot_clusters(invocation: Invocation, result: Result) -> None:
    from dbscan_cli.display.projection import Projection
    from dbscan_cli.display.scene import Scene
    from dbscan_cli.display.summary import plot_title
    from dbscan_cli.display.tree_chart import tree_chart

    status.begin("Plotting")
    labelled, report = result.labelled, result.report
    scene = Scene(Projection(labelled.points), labelled.clustering, plot_title(report))
    if invocation.display.plots_in_terminal:
        from dbscan_cli.display.sketches import cluster_sketch

        invocation.show(partial(cluster_sketch, scene))
    else:
        from dbscan_cli.display.figures.layouts import cluster_figure, save

        save(cluster_figure(scene, tree_chart(labelled.fit, scene, report)), invocation.outputs["--plot"])


def plot_comparison(invocation: Invocation, result: CompareResult) -> None:
    from dbscan_cli.display.compare_summary import MOST_PANELS, inertia_chart, panels_of
    from dbscan_cli.display.projection import Projection

    status.begin("Plotting")
    report = result.report
    panels = panels_of(report, Projection(result.points), list(result.clusterings.values()))
    if len(panels) < len(report["runs"]):
        report["warnings"].append(f"The plot shows only {MOST_PANELS} of the runs, the best among them.")
    if invocation.display.plots_in_terminal:
        from dbscan_cli.display.sketches import cluster_sketch

        for panel in panels:
            invocation.show(partial(cluster_sketch, panel.scene, height=14))
    else:
        from dbscan_cli.display.figures.layouts import comparison_figure, save

        save(comparison_figure(panels, inertia_chart(report)), invocation.outputs["--plot"])


def plot_k_distances(invocation: Invocation, report: KdistReport, charts: KdistCharts) -> None:
    from dbscan_cli.display.figures.layouts import kdist_figure, save
    from dbscan_cli.display.kdist_charts import kdist_charts

    status.begin("Plotting")
    save(kdist_figure(kdist_charts(report, charts)), invocation.outputs["--plot"])
