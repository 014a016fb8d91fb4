"""Draws what --plot asks for, and decides what a page may reveal.

matplotlib and Plotly are slow to import, so the modules that need them are imported where they are used.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from dbscan_cli.diagnostics import Notice, collected_warnings, warn
from dbscan_cli.display.compare_summary import MOST_PANELS, Panel, inertia_chart, panels_of
from dbscan_cli.display.kdist_charts import kdist_charts
from dbscan_cli.display.projection import Projection
from dbscan_cli.display.scene import MAX_TAGS, OddRows, Scene
from dbscan_cli.display.summary import noun_of, plot_title
from dbscan_cli.display.terminal.messages import Drawing
from dbscan_cli.display.terminal.sketches import cluster_sketch
from dbscan_cli.display.tree_chart import tree_chart
from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.manifold import Manifold
from dbscan_cli.errors import counted, printable, shell_words
from dbscan_cli.io.files.outputs import Outputs
from dbscan_cli.options.compare import CompareOptions
from dbscan_cli.pipeline.compare import CompareResult
from dbscan_cli.pipeline.result import Result
from dbscan_cli.points.lookup import find_column, find_columns
from dbscan_cli.points.points import Points
from dbscan_cli.progress import status
from dbscan_cli.results.durations import start_names
from dbscan_cli.results.report import KdistCharts, KdistReport
from dbscan_cli.results.traits import has_traits, traits
from dbscan_cli.runner.options import DisplayOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class PlotRequest(Protocol):
    """The run that asks for a plot: an `Invocation` of the command, or a call from Python."""

    display: DisplayOptions
    outputs: Outputs
    column_names: list[str]
    result_warnings: list[Notice]
    arguments: Sequence[str]  # of the command

    def cluster_command(self, options: str) -> str: ...


def plot_clusters(request: PlotRequest, result: Result) -> None:
    status.begin("Plotting")
    if not request.display.plots_page:
        _save_picture(request, cluster_picture(result))
        return
    from dbscan_cli.display.html.contents import cluster_page
    from dbscan_cli.display.html.listings import ClusterOutput

    labelled, report, options, scene = result.labelled, result.report, result.options, scene_of(result)
    columns = _requested_columns(
        request, labelled.points, options.truth, options.propagate, aggregated=result.aggregated.sources
    )
    outlines = result.outlines if scene.projection.shows_outlines else None
    clusters = result.cluster_table(with_area=outlines is not None)
    output = ClusterOutput(labelled, result.added, result.keep, _hides_members(result), clusters, outlines)
    page = cluster_page(output, scene, report, tree_chart(labelled.fit, scene, report), columns)
    _save_page(request, page, hides_rows=result.keep is not None)


def cluster_picture(result: Result) -> "Figure":
    from dbscan_cli.display.static.layouts import cluster_figure

    scene = scene_of(result)
    return cluster_figure(scene, tree_chart(result.labelled.fit, scene, result.report))


def cluster_drawing(result: Result) -> Drawing:
    return partial(cluster_sketch, scene_of(result))


def scene_of(result: Result) -> Scene:
    """Frames the clusters, or all the rows if the run looks for anomalies."""
    labelled, clustering = result.labelled, result.labelled.clustering
    added = {column.name for column in result.options.added_columns()}
    finds_anomalies = clustering.core is not None and ("model" in result.report or bool(added & {"outlier", "reason"}))
    odd_rows = OddRows.of(labelled, result.keep) if finds_anomalies and clustering.noise else None
    drawn = replace(labelled.with_noise_assigned, core=clustering.core)
    assigned = drawn.labels != clustering.labels if labelled.assigns_noise else None
    is_new_to_manifold = "model" in result.report and isinstance(labelled.fit.method, Manifold)
    lacks_graph = is_new_to_manifold or not labelled.points.cloud.metric.has_norm
    layout = partial(_layout, labelled.points) if lacks_graph else labelled.fit.layout
    projection = Projection(labelled.points, None if finds_anomalies else drawn.labels != NOISE, layout)
    scene = Scene(projection, drawn, plot_title(result.report), labelled.numbers, odd_rows=odd_rows, assigned=assigned)
    largest = scene.ranking[:MAX_TAGS]
    names = dict(zip(largest.tolist(), _names(result, largest), strict=False))
    return replace(scene, names=names, noun=noun_of(result.report))


def _layout(points: Points) -> Floats | None:
    """Lays out points whose graph is not at hand: the new rows of `predict`, and the rows of `compare`."""
    if not points.cloud.metric.has_norm:
        from dbscan_cli.engine.pairwise.measures import graph_layout

        return graph_layout(NeighborIndex(points.cloud), seed=0)
    return Manifold().fit(NeighborIndex(points.cloud)).layout()


def _names(result: Result, labels: Ints) -> list[str]:
    """Names clusters by their aggregates, their traits or their start, if they have any."""
    labelled, names = result.labelled, [""] * len(labels)
    if not _hides_members(result):
        names = list(map(printable, result.aggregated.names(labels)))
    if has_traits(labelled.points):
        # Traits tell apart the clusters that share a name.
        found = map(printable, traits(labelled, labels, result.aggregated.described))
        names = [
            name if name and names.count(name) == 1 else "; ".join(filter(None, [own, name]))
            for name, own in zip(names, found, strict=True)
        ]
    if not any(names) and labelled.points.times is not None and not _hides_members(result):
        return start_names(labelled, labels)
    return names if any(names) else []


def _hides_members(result: Result) -> bool:
    """Returns whether --only leaves out rows of a cluster, whose cells a summary of the cluster would reveal."""
    labelled, keep = result.labelled, result.keep
    return keep is not None and bool(
        np.any(labelled.with_noise_assigned.labels[~labelled.points.by_point(keep)] != NOISE)
    )


def plot_comparison(request: PlotRequest, result: CompareResult, options: CompareOptions, seed: int) -> None:
    status.begin("Plotting")
    if not request.display.plots_page:
        _save_picture(request, comparison_picture(result))
        return
    from dbscan_cli.display.html.contents import comparison_page

    runs = result.report["runs"]
    columns = find_columns(request.column_names, options.labels or (), "--labels")
    columns += _requested_columns(request, result.points, options.truth)
    repeats = (run.get("options") for run in runs)
    commands = [_shareable(request, request.cluster_command(own)) if own else "" for own in repeats]
    _save_page(request, comparison_page(_panels(result, len(runs)), result.report, commands, columns, seed))


def comparison_picture(result: CompareResult) -> "Figure":
    from dbscan_cli.display.static.layouts import comparison_figure

    return comparison_figure(_panels(result, MOST_PANELS), inertia_chart(result.report))


def comparison_drawings(result: CompareResult) -> list[Drawing]:
    return [partial(cluster_sketch, panel.scene, height=14) for panel in _panels(result, MOST_PANELS)]


def _panels(result: CompareResult, most: int) -> list[Panel]:
    has_manifold = any(run["method"] == Manifold.name for run in result.report["runs"])
    is_graph = has_manifold or not result.points.cloud.metric.has_norm
    projection = Projection(result.points, layout=partial(_layout, result.points) if is_graph else None)
    panels = panels_of(result.report, projection, list(result.clusterings.values()), most)
    if len(panels) < len(result.report["runs"]):
        warn(f"The plot shows only {most} of the runs, including the best.")
    return panels


def plot_k_distances(request: PlotRequest, report: KdistReport, charts: KdistCharts) -> None:
    status.begin("Plotting")
    if not request.display.plots_page:
        _save_picture(request, kdist_picture(report, charts))
        return
    from dbscan_cli.display.html.contents import kdist_page

    _save_page(request, kdist_page(report, kdist_charts(report, charts)))


def kdist_picture(report: KdistReport, charts: KdistCharts) -> "Figure":
    from dbscan_cli.display.static.layouts import kdist_figure

    return kdist_figure(kdist_charts(report, charts))


def _save_picture(request: PlotRequest, figure: "Figure") -> None:
    from dbscan_cli.display.static.layouts import save

    save(figure, request.outputs["--plot"])


def _requested_columns(
    request: PlotRequest, points: Points, *named: str | None, aggregated: Sequence[int] = ()
) -> list[int]:
    """Returns the positions of the columns that options name, followed by those of --show."""
    names = points.table.names
    columns = [find_column(names, name, "--plot") for name in named if name is not None]
    return [*columns, *aggregated, *request.display.shown_columns(names)]


def _save_page(request: PlotRequest, page: dict[str, Any], hides_rows: bool = False) -> None:
    """Adds the warnings and the command to a page, and writes it."""
    from dbscan_cli.display.html.document import save

    # Warnings about reading and writing can quote any column, and the others can quote any row.
    warnings = [] if hides_rows else [printable(str(warning)) for warning in request.result_warnings]
    if withheld := len({*collected_warnings(), *request.result_warnings}) - len(warnings):
        warnings.append(f"Not shown, because they can quote data that this page omits: {counted(withheld, 'warning')}.")
    command = _shareable(request, shell_words(["dbscan", *_arguments(request)])) if request.arguments else ""
    save(page | {"warnings": warnings, "command": command}, request.outputs["--plot"])


def _arguments(request: PlotRequest) -> list[str]:
    """Returns the command's arguments, with `--exclude=COLS` as two."""
    split = (own.split("=", 1) if own.startswith("--exclude=") else [own] for own in request.arguments)
    return list(chain.from_iterable(split))


def _shareable(request: PlotRequest, command: str) -> str:
    """Gives the --exclude columns of a command by position, so that their names stay private."""
    names = request.column_names
    positions = {}
    for entry in [value for option, value in pairwise(_arguments(request)) if option == "--exclude"]:
        numbers = [str(column + 1) for column in find_columns(names, [entry], "--exclude")]
        # A leading zero keeps a position from being read as a name.
        positions[shell_words([entry])] = ",".join(f"0{number}" if number in names else number for number in numbers)
    if not positions:
        return command
    given = "|".join(map(re.escape, positions))
    return re.sub(f"(?<= --exclude )({given})(?= |$)", lambda found: positions[found[0]], command)
