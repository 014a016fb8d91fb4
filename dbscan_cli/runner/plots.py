"""Draws what --plot asks for, and decides what a page may reveal.

matplotlib and Plotly are slow to import, so the modules that need them are imported where they are used.
"""

import re
import sys
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from dbscan_cli.diagnostics import collected_warnings, warn
from dbscan_cli.display.compare_summary import MOST_PANELS, inertia_chart, panels_of
from dbscan_cli.display.kdist_charts import kdist_charts
from dbscan_cli.display.projection import Projection
from dbscan_cli.display.scene import MAX_TAGS, OddRows, Scene
from dbscan_cli.display.summary import plot_title
from dbscan_cli.display.terminal.sketches import cluster_sketch
from dbscan_cli.display.tree_chart import tree_chart
from dbscan_cli.engine.arrays import Ints
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.errors import counted, printable, shell_words
from dbscan_cli.io import arrow
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.options.compare import CompareOptions
from dbscan_cli.pipeline.compare import CompareResult
from dbscan_cli.pipeline.result import Result
from dbscan_cli.points.columns import find_column, find_columns
from dbscan_cli.progress import status
from dbscan_cli.results.aggregates import parse_aggregates
from dbscan_cli.results.report import KdistCharts, KdistReport
from dbscan_cli.results.traits import has_traits, traits
from dbscan_cli.runner.invocation import Invocation


def plot_clusters(invocation: Invocation, result: Result) -> None:
    status.begin("Plotting")
    labelled, report, options = result.labelled, result.report, result.options
    scene = scene_of(result)
    if invocation.display.plots_in_terminal:
        invocation.show(partial(cluster_sketch, scene))
    elif invocation.display.plots_page:
        from dbscan_cli.display.html.contents import cluster_page
        from dbscan_cli.display.html.listings import ClusterOutput

        aggregated = [name for name, _ in parse_aggregates(options.aggregate or ())]
        columns = _requested_columns(invocation, options.truth, options.propagate, *aggregated)
        outlines = result.outlines if scene.projection.shows_outlines else None
        clusters = result.cluster_table(with_area=outlines is not None)
        output = ClusterOutput(labelled, result.added, result.keep, _hides_members(result), clusters, outlines)
        page = cluster_page(output, scene, report, tree_chart(labelled.fit, scene, report), columns)
        _save_page(invocation, page, hides_rows=result.keep is not None)
    else:
        from dbscan_cli.display.static.layouts import cluster_figure, save

        save(cluster_figure(scene, tree_chart(labelled.fit, scene, report)), invocation.outputs["--plot"])


def scene_of(result: Result) -> Scene:
    """Frames the clusters, or all the rows if the run looks for anomalies."""
    labelled, clustering = result.labelled, result.labelled.clustering
    added = {column.name for column in result.options.added_columns()}
    finds_anomalies = clustering.core is not None and ("model" in result.report or bool(added & {"outlier", "reason"}))
    odd_rows = OddRows.of(labelled, result.keep) if finds_anomalies and clustering.noise else None
    projection = Projection(labelled.points, None if finds_anomalies else clustering.labels != NOISE)
    scene = Scene(projection, clustering, plot_title(result.report), labelled.numbers, odd_rows=odd_rows)
    largest = scene.ranking[:MAX_TAGS]
    return replace(scene, names=dict(zip(largest.tolist(), _names(result, largest), strict=False)))


def _names(result: Result, labels: Ints) -> list[str]:
    """Names clusters by their `top` and `typical` aggregates, or else by their traits. Returns none if both lack."""
    naming = [values for name, values in result.aggregates if name.endswith(("_top", "_typical"))]
    if naming and not _hides_members(result):
        parts = zip(*(as_text(arrow.take(values, labels)).to_pylist() for values in naming), strict=True)
        return [printable(b", ".join(filter(None, own))) for own in parts]
    if has_traits(result.labelled.points) and len(labels):
        return list(map(printable, traits(result.labelled, labels, result.described)))
    return []


def _hides_members(result: Result) -> bool:
    """Returns whether --only leaves out rows of a cluster, whose cells a summary of the cluster would reveal."""
    labelled, keep = result.labelled, result.keep
    return keep is not None and bool(np.any(labelled.written.labels[~labelled.points.by_point(keep)] != NOISE))


def plot_comparison(invocation: Invocation, result: CompareResult, options: CompareOptions, seed: int) -> None:
    status.begin("Plotting")
    report = result.report
    most = len(report["runs"]) if invocation.display.plots_page else MOST_PANELS
    panels = panels_of(report, Projection(result.points), list(result.clusterings.values()), most)
    if invocation.display.plots_in_terminal:
        for panel in panels:
            invocation.show(partial(cluster_sketch, panel.scene, height=14))
    elif invocation.display.plots_page:
        from dbscan_cli.display.html.contents import comparison_page

        columns = find_columns(invocation.column_names, options.labels or (), "--labels")
        columns += _requested_columns(invocation, options.truth)
        repeats = (run.get("options") for run in report["runs"])
        commands = [_shareable(invocation, invocation.cluster_command(own)) if own else "" for own in repeats]
        _save_page(invocation, comparison_page(panels, report, commands, columns, seed))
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
    command = _shareable(invocation, shell_words(["dbscan", *_arguments()]))
    save(page | {"warnings": warnings, "command": command}, invocation.outputs["--plot"])


def _arguments() -> list[str]:
    """Returns the command's arguments, with `--exclude=COLS` as two."""
    return [word for own in sys.argv[1:] for word in (own.split("=", 1) if own.startswith("--exclude=") else [own])]


def _shareable(invocation: Invocation, command: str) -> str:
    """Gives the --exclude columns of a command by position, so that their names stay private."""
    names = invocation.column_names
    positions = {}
    for entry in [value for option, value in pairwise(_arguments()) if option == "--exclude"]:
        numbers = [str(column + 1) for column in find_columns(names, [entry], "--exclude")]
        # A leading zero keeps a position from being read as a name.
        positions[shell_words([entry])] = ",".join(f"0{number}" if number in names else number for number in numbers)
    if not positions:
        return command
    given = "|".join(map(re.escape, positions))
    return re.sub(f"(?<= --exclude )({given})(?= |$)", lambda found: positions[found[0]], command)
