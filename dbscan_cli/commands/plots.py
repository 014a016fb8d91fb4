"""Draws what --plot asks for. The modules that draw are slow to import, so each is imported where it is used."""

from functools import partial

from dbscan_cli.commands.invocation import Invocation
from dbscan_cli.pipeline.compare import CompareResult
from dbscan_cli.pipeline.result import Result
from dbscan_cli.results.charts import KdistCharts
from dbscan_cli.results.comparison import inertias
from dbscan_cli.results.report import KdistReport


def plot_clusters(invocation: Invocation, result: Result) -> None:
    from dbscan_cli.display.projection import Projection
    from dbscan_cli.display.summary import plot_title

    projection, clustering = Projection(result.labelled.points), result.labelled.clustering
    title = plot_title(result.report)
    if invocation.display.plots_in_terminal:
        from dbscan_cli.display.sketches import cluster_sketch

        invocation.show(partial(cluster_sketch, projection, clustering, title))
    else:
        from dbscan_cli.display import figures

        figures.save(figures.cluster_figure(projection, clustering, title), invocation.outputs["--plot"])


def plot_comparison(invocation: Invocation, result: CompareResult) -> None:
    from dbscan_cli.display.compare_summary import MOST_PANELS, panels_of
    from dbscan_cli.display.projection import Projection

    report, projection = result.report, Projection(result.points)
    panels = panels_of(report, list(result.clusterings.values()))
    if len(panels) < len(report["runs"]):
        report["warnings"].append(f"The plot shows only {MOST_PANELS} of the runs, the best among them.")
    if invocation.display.plots_in_terminal:
        from dbscan_cli.display.sketches import cluster_sketch

        for panel in panels:
            invocation.show(partial(cluster_sketch, projection, panel.clustering, panel.title, height=12))
    else:
        from dbscan_cli.display import figures

        figure = figures.comparison_figure(projection, panels, inertias(report["runs"]), report["elbow"])
        figures.save(figure, invocation.outputs["--plot"])


def plot_k_distances(invocation: Invocation, report: KdistReport, charts: KdistCharts) -> None:
    from dbscan_cli.display import figures

    figures.save(figures.kdist_figure(report, charts), invocation.outputs["--plot"])
