"""Builds the contents of each command's page, as JSON for the scripts in assets/."""

from collections.abc import Sequence

from dbscan_cli.display.charts import Chart
from dbscan_cli.display.compare_summary import Panel, inertia_chart, result_columns, verdict_lines
from dbscan_cli.display.html.document import Json
from dbscan_cli.display.html.listings import ClusterOutput, cluster_list, column
from dbscan_cli.display.html.view import View, sample_rows
from dbscan_cli.display.kdist_summary import candidate_columns, finding_lines
from dbscan_cli.display.scene import Scene
from dbscan_cli.display.summary import eps_text, input_lines, method_lines, method_title, score_lines
from dbscan_cli.errors import listed
from dbscan_cli.results.report import ClusterReport, KdistReport, Report
from dbscan_cli.results.scores import CompareReport

_MAX_LABELS = 600_000  # rows times runs, in a comparison


def cluster_page(
    result: ClusterOutput, scene: Scene, report: ClusterReport, tree: Chart | None, columns: list[int]
) -> Json:
    """Returns the page of `cluster` or `predict`. `columns` are shown in addition to those that were clustered."""
    labelled, added = result.labelled, result.added
    page = _page(report, method_title(report["method"], report["eps"], report["min_samples"], report), [tree])
    page["lines"] += [*method_lines(report), *score_lines(report)]
    page["facts"].append(_fact(report["clusters"], "cluster"))
    if report["core"] is not None:
        page["facts"].append((f"{report['noise']:,}", f"noise ({report['noise'] / max(report['rows'], 1):.1%})"))
    if len(labelled.points.cloud):
        view = View(scene.projection)
        if not labelled.assigns_noise:  # the tooltip's heading already gives the cluster and the role
            added = added.select(added.column_names[1 if labelled.clustering.core is None else 2 :])
        sample = sample_rows(labelled.points, columns, labelled.seed, view.most_rows, added, result.keep)
        page["view"] = view.describe(sample, [scene])
        if len(scene.ranking):
            page["list"] = cluster_list(result, scene, view, report)
    return page


def comparison_page(panels: list[Panel], report: CompareReport, columns: list[int], seed: int) -> Json:
    page = _page(report, "Methods and settings compared", [inertia_chart(report)])
    page["lines"] += verdict_lines(report)
    runs, projection = report["runs"], panels[0].scene.projection
    best = next(place for place, run in enumerate(runs) if run["best"])
    page["facts"] += [_fact(len(runs), "run"), (f"run {runs[best]['run']}", "is the best")]
    if len(projection.x):
        view = View(projection)
        sample = sample_rows(projection.points, columns, seed, min(view.most_rows, _MAX_LABELS // len(panels)))
        page["view"] = view.describe(sample, [panel.scene for panel in panels])
    layers = {panel.run: layer for layer, panel in enumerate(panels)}
    formatted = result_columns(report)
    # The deciding score comes first, because a narrow list may hide the later columns.
    first = [key for key in ("run", "method", "eps", "min_samples", "clusters", report["best_by"]) if key in formatted]
    listed_columns = [
        column(formatted[key][0], formatted[key][1:], None if key == "method" else [run.get(key) for run in runs])
        for key in dict.fromkeys([*first, *formatted])
    ]
    page["list"] = {
        "title": "Runs",
        "note": "The best has a star." + (f" Only {len(panels)} can be plotted." if len(panels) < len(runs) else ""),
        "hint": "Choose one to see it.",
        "columns": listed_columns,
        "layers": [layers.get(run["run"]) for run in runs],
        "chosen": best,
    }
    return page


def kdist_page(report: KdistReport, charts: list[Chart]) -> Json:
    page = _page(report, "Choosing eps", charts)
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


def _page(report: Report, subtitle: str, charts: Sequence[Chart | None]) -> Json:
    """Returns the parts that all pages share. The summary does not name the columns that the run left out."""
    facts = [_fact(report["rows"], "row")]
    if report["skipped"]:
        facts.append((f"{report['skipped']:,}", "skipped"))
    return {
        "title": listed((name.rstrip("/").rpartition("/")[2] for name in report["inputs"]), 3),
        "subtitle": subtitle,
        "facts": facts,
        "lines": input_lines(report | {"left_out": []}),
        "charts": [_chart(chart) for chart in charts if chart is not None],
    }


def _fact(count: int, noun: str) -> tuple[str, str]:
    return f"{count:,}", noun if count == 1 else f"{noun}s"


def _chart(chart: Chart) -> Json:
    parts = {name: [part._asdict() for part in getattr(chart, name)] for name in ("series", "rules", "labels")}
    return {"title": chart.title, "x": chart.x._asdict(), "y": chart.y._asdict(), **parts}
