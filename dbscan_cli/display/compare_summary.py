"""The table and summary of `compare`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from rich.console import Console, Group, RenderableType
from rich.table import Table

from dbscan_cli.display.charts import Chart, ChartAxis, Rule, Series
from dbscan_cli.display.projection import Projection
from dbscan_cli.display.scene import Scene
from dbscan_cli.display.summary import (
    SAMPLED_SCORES,
    SCORE_NAMES,
    Line,
    headline,
    input_lines,
    labelled_lines,
    method_title,
    number_table,
    short_eps,
    time_line,
)
from dbscan_cli.engine.clustering import Clustering
from dbscan_cli.errors import shortened
from dbscan_cli.results.scores import LABEL_COLUMN, ComparedRun, CompareReport, best_run, inertias

MOST_PANELS = 36
_DROPPED_FIRST = (
    "completeness",
    "homogeneity",
    "seconds",
    "v_measure",
    "silhouette_with_noise",
    "ami",
    "largest_share",
    "inertia",
)


class Panel(NamedTuple):
    run: int
    scene: Scene
    is_best: bool


def run_title(run: ComparedRun, report: CompareReport) -> str:
    if run["method"] == LABEL_COLUMN:
        return f"column {shortened(run['column'] or '', 30)}"
    return method_title(run["method"], run["eps"], run["min_samples"], report)


def panels_of(report: CompareReport, projection: Projection, clusterings: list[Clustering], most: int) -> list[Panel]:
    """Returns the runs to plot: the first `most`, with the best among them."""
    best_first = sorted(report["runs"], key=lambda run: not run["best"])
    panels = []
    for run in sorted(best_first[:most], key=lambda run: run["run"]):
        title = f"{run['run']}. {run_title(run, report)}\n{headline(run['clusters'], run['noise'])}"
        scene = Scene(projection, clusterings[run["run"] - 1], f"{title} (best)" if run["best"] else title)
        panels.append(Panel(run["run"], scene, run["best"]))
    return panels


def inertia_chart(report: CompareReport) -> Chart | None:
    """Returns K-Means' inertia by its number of clusters, if it ran with several."""
    by_count, elbow = inertias(report["runs"]), report["elbow"]
    if len(by_count) < 2:
        return None
    return Chart(
        f"K-Means: elbow at {elbow}" if elbow else "K-Means",
        ChartAxis("clusters", is_count=True),
        ChartAxis("inertia"),
        [Series(np.array(list(by_count)), np.array(list(by_count.values())), style="dots")],
        [Rule("x", elbow)] if elbow else [],
    )


def opening(report: CompareReport) -> RenderableType:
    return labelled_lines([*input_lines(report), ("", "")])


def result_columns(report: CompareReport) -> dict[str, list[str]]:
    """Returns the header and the cells of each column that has any, by its key in a run."""
    score = "{:.3f}".format
    formats: dict[str, tuple[str, Callable[[Any], str]]] = {
        "eps": ("eps", lambda eps: short_eps(eps, report)),
        "min_samples": ("m", str),
        "clusters": ("clusters", "{:,}".format),
        "noise": ("noise", "{:,}".format),
        "largest_share": ("largest", "{:.0%}".format),
        "silhouette": ("silh.", score),
        "silhouette_with_noise": ("+noise", score),
        "dbcv": ("DBCV", score),
        "inertia": ("inertia", "{:.4g}".format),
        "homogeneity": ("homog.", score),
        "completeness": ("compl.", score),
        "v_measure": ("V", score),
        "ari": ("ARI", score),
        "ami": ("AMI", score),
        "seconds": ("s", "{:.2f}".format),
    }
    runs = report["runs"]
    columns = {
        "run": ["run", *(f"* {run['run']}" if run["best"] else str(run["run"]) for run in runs)],
        "method": ["method", *(_method_cell(run, report) for run in runs)],
    }
    for key, (header, formatted) in formats.items():
        values = [run.get(key) for run in runs]
        if any(value is not None for value in values):
            columns[key] = [header, *("" if value is None else formatted(value) for value in values)]
    return columns


def results_table(report: CompareReport, console: Console) -> Table:
    """Draws the table of runs, dropping the least useful columns until it fits. The CSV output has them all."""
    columns = result_columns(report)
    for key in _DROPPED_FIRST:
        if sum(max(map(len, cells)) + 2 for cells in columns.values()) - 2 > console.width:
            columns.pop(key, None)
    headers, *rows = zip(*columns.values(), strict=True)
    table = number_table(*headers, left=("method",))
    for run, cells in zip(report["runs"], rows, strict=True):
        table.add_row(*cells, style="bold green" if run["best"] else None)
    return table


def _method_cell(run: ComparedRun, report: CompareReport) -> str:
    if run["method"] == LABEL_COLUMN:
        return shortened(run["column"] or "", 13)
    if run["inertia"] is not None and run["clusters"] == report["elbow"]:
        return f"{run['method']} elbow"
    return run["method"]


def verdict_lines(report: CompareReport) -> list[Line]:
    entries = [("Best", "none")]
    if best := best_run(report):
        names = SCORE_NAMES | {"silhouette_with_noise": "silhouette with noise"}
        reason = f"by {names[report['best_by']]}" if report["best_by"] else "with no score"
        entries = [("Best", f"run {best['run']} ({run_title(best, report)}), {reason}")]
    if report["elbow"]:
        entries.append(("Elbow", f"K-Means' inertia bends at {report['elbow']} clusters"))
    for pair in report["agreement"]:
        first, second = map(shortened, pair["columns"])
        entries.append(
            ("Agree", f"{first} and {second}: ARI {pair['ari']:.3f}, AMI {pair['ami']:.3f}, V {pair['v_measure']:.3f}")
        )
    if report["scores_sampled"]:
        entries.append(("Scores", SAMPLED_SCORES))
    return entries


def verdict(report: CompareReport) -> RenderableType:
    return Group("", labelled_lines([*verdict_lines(report), time_line(report)]))


def comparison_summary(report: CompareReport, console: Console) -> RenderableType:
    return Group(opening(report), results_table(report, console), verdict(report))
