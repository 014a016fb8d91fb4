"""What each command's page says and shows."""

import shlex
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from dbscan_cli.diagnostics import collected_warnings
from dbscan_cli.display.charts import Chart
from dbscan_cli.display.compare_summary import Panel, result_columns, verdict_lines
from dbscan_cli.display.html.document import Json
from dbscan_cli.display.html.listings import cluster_list, column
from dbscan_cli.display.html.rows import sample_rows
from dbscan_cli.display.html.view import View
from dbscan_cli.display.kdist_summary import candidate_columns, finding_lines
from dbscan_cli.display.scene import Scene
from dbscan_cli.display.summary import Line, eps_text, input_lines, method_lines, method_title, score_lines
from dbscan_cli.errors import listed, printable
from dbscan_cli.results.comparison import CompareReport
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.results.report import ClusterReport, KdistReport, Report

_MOST_LABELS = 600_000  # over all the runs of a comparison


def cluster_page(
    labelled: Labelled, scene: Scene, report: ClusterReport, added: pa.Table, clusters: pa.Table, outlines: Any
) -> Json:
    """Returns the page of `cluster` or `predict`. `added` are the columns to show beside a row's own."""
    page = _page(report, method_title(report["method"], report["eps"], report["min_samples"], report))
    page["lines"] += [*method_lines(report), *score_lines(report)]
    page["facts"].append(_fact(report["clusters"], "cluster"))
    if report["core"] is not None:
        page["facts"].append((f"{report['noise']:,}", f"noise ({report['noise'] / max(report['rows'], 1):.1%})"))
    if len(labelled.points.cloud):
        view = View(scene.projection)
        page["view"] = view.describe(sample_rows(labelled.points, added, labelled.seed, view.most_rows), [scene])
        if len(scene.ranking):
            page["list"] = cluster_list(scene, view, labelled.shapes, clusters, outlines, report)
    return page


def comparison_page(panels: list[Panel], report: CompareReport, seed: int) -> Json:
    page = _page(report, "Methods and settings compared")
    page["lines"] += verdict_lines(report)
    runs, projection = report["runs"], panels[0].scene.projection
    best = next(place for place, run in enumerate(runs) if run["best"])
    page["facts"] += [_fact(len(runs), "run"), (f"run {runs[best]['run']}", "is the best")]
    if len(projection.x):
        view = View(projection)
        sample = sample_rows(projection.points, None, seed, min(view.most_rows, _MOST_LABELS // len(panels)))
        page["view"] = view.describe(sample, [panel.scene for panel in panels])
    layers = {panel.run: layer for layer, panel in enumerate(panels)}
    spelled = result_columns(report)
    # The score that decides comes before the others, which a narrow list may hide.
    first = [key for key in ("run", "method", "eps", "min_samples", "clusters", report["best_by"]) if key in spelled]
    columns = [
        column(spelled[key][0], spelled[key][1:], None if key == "method" else [run.get(key) for run in runs])
        for key in dict.fromkeys([*first, *spelled])
    ]
    page["list"] = {
        "title": "Runs",
        "note": "The best has a star.",
        "hint": "Choose one to see it.",
        "columns": columns,
        "layers": [layers.get(run["run"]) for run in runs],
        "chosen": best,
    }
    return page


def kdist_page(report: KdistReport) -> Json:
    page = _page(report, "Choosing eps")
    page["lines"] += finding_lines(report)
    page["facts"] += [(eps_text(report["eps"] or 0, report), "suggested eps"), (report["min_samples"], "min-samples")]
    candidates = report["candidates"]
    columns = [
        column(header, cells, [candidate.get(key, candidate["noise"]) for candidate in candidates])
        for key, (header, *cells) in candidate_columns(report).items()
    ]
    suggested = next(place for place, candidate in enumerate(candidates) if candidate["eps"] == report["eps"])
    page["list"] = {"title": "Nearby values", "note": "The suggested one is marked.", "columns": columns}
    page["list"]["chosen"] = suggested
    return page


def completed(page: Json, charts: Sequence[Chart | None], arguments: Sequence[str]) -> Json:
    """Returns the page with its charts and the command that made it."""
    described = [_chart(chart) for chart in charts if chart is not None]
    return page | {"charts": described, "command": printable(shlex.join(["dbscan", *arguments]))}


def _page(report: Report, subtitle: str) -> Json:
    lines: list[Line] = input_lines(report)
    facts = [_fact(report["rows"], "row")]
    if report["skipped"]:
        facts.append((f"{report['skipped']:,}", "skipped"))
    return {
        "title": listed((name.rstrip("/").rpartition("/")[2] for name in report["inputs"]), 3),
        "subtitle": subtitle,
        "facts": facts,
        "lines": lines,
        "warnings": [printable(str(warning)) for warning in collected_warnings()],
    }


def _fact(count: int, noun: str) -> tuple[str, str]:
    return f"{count:,}", noun if count == 1 else f"{noun}s"


def _chart(chart: Chart) -> Json:
    return {
        "title": chart.title,
        "x": chart.x._asdict(),
        "y": chart.y._asdict(),
        "series": [series._asdict() for series in chart.series],
        "rules": [rule._asdict() for rule in chart.rules],
        "labels": [label._asdict() for label in chart.labels],
    }
