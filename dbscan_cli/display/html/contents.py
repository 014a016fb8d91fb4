"""Builds the contents of each command's page, as JSON for the scripts in assets/."""

from collections.abc import Sequence

import numpy as np

from dbscan_cli.display.charts import Chart
from dbscan_cli.display.compare_summary import Panel, inertia_chart, result_columns, verdict_lines
from dbscan_cli.display.html.document import Json
from dbscan_cli.display.html.listings import ClusterOutput, cluster_list, column, odd_row_list
from dbscan_cli.display.html.view import View, essential_points, sample_rows
from dbscan_cli.display.kdist_summary import candidate_columns, finding_lines
from dbscan_cli.display.scene import Scene
from dbscan_cli.display.summary import eps_text, input_lines, method_lines, score_lines
from dbscan_cli.errors import listed
from dbscan_cli.results.report import ClusterReport, KdistReport, Report
from dbscan_cli.results.scores import CompareReport

_MAX_LABELS = 600_000  # rows times runs, in a comparison
_CLUSTER = "A cluster is a group of rows that lie close together."
_WITH_NOISE = f"{_CLUSTER} Rows in no cluster are noise, drawn in grey."
_STOP = "A stop is a stay in one place. Rows in no stop, such as those on the move, are noise, drawn in grey."
# Plain headings for the columns of `compare` and `kdist`, by their keys in the report.
_HEADINGS = {
    "min_samples": "min-samples",
    "noise": "noise rows",
    "noise_share": "noise share",
    "largest_share": "largest cluster",
    "silhouette": "silhouette",
    "silhouette_with_noise": "silhouette with noise",
    "homogeneity": "homogeneity",
    "completeness": "completeness",
    "v_measure": "V-measure",
    "seconds": "seconds",
}
# A page explains those of these terms that it uses.
_TERMS = {
    "eps": "Rows within this distance of each other are neighbours. A larger eps gives larger clusters and less noise.",
    "min-samples": "A row with this many neighbours is a core row of a cluster.",
    "sd": "Standard deviations. Each column is measured in its own, so that columns in different units count alike.",
    "border": "A border row lies near a cluster but not in its core. It has a smaller dot.",
    "k-distance": "The smallest eps at which a row has min-samples neighbours.",
    "what stands out": "The columns that set the cluster apart from most rows, or from the clusters most like it.",
    "of which assigned": "Rows that lie outside every cluster, and were put in the nearest. They have smaller dots, "
    "and do not count for its centre, radius, area, top and bottom.",
    "radius": "The distance from the cluster's centre to its farthest row.",
    "share of pairs within eps": "At 100% every row is close to every other. A low share suggests a chain.",
    "outlier score": "How far the row is from the clusters. The higher, the odder.",
    "reason": "The column in which the row differs most from the nearest core row.",
    "largest cluster": "The share of all rows that the largest cluster holds.",
    "silhouette": "How compact and separate the clusters are, from -1 to 1 (best). It favours round clusters.",
    "silhouette with noise": "The same, with the noise counted as one more cluster.",
    "DBCV": "How dense the clusters are compared with the gaps between them, from -1 to 1 (best).",
    "inertia": "The sum of squared distances from the rows to their centres. More clusters make it smaller.",
    "homogeneity": "1 if each cluster holds only one of the known classes.",
    "completeness": "1 if each known class lies in only one cluster.",
    "V-measure": "Homogeneity and completeness in one score, from 0 to 1 (best).",
    "ARI": "Adjusted Rand index: agreement with the known classes. 0 is chance, and 1 is perfect.",
    "AMI": "Adjusted mutual information: another measure of that agreement, from 0 to 1.",
}
_STOP_TERMS = [
    ("eps", "How far the position may wander during a stop."),
    ("min-duration", "A shorter stay is not a stop."),
    ("radius", "The distance from the stop's centre to its farthest row."),
]


def cluster_page(
    result: ClusterOutput, scene: Scene, report: ClusterReport, tree: Chart | None, columns: list[int]
) -> Json:
    """Returns the page of `cluster` or `predict`. `columns` are shown in addition to those that were clustered."""
    labelled, added = result.labelled, result.added
    noise = report["noise"] - report.get("assigned", 0)
    page = _page(report, _WITH_NOISE if noise else _CLUSTER, [tree])
    page["lines"] += [*method_lines(report), *score_lines(report)]
    page["facts"].append(_fact(report["clusters"], scene.noun))
    for count, name in ((report.get("assigned"), "assigned"), (noise, "noise")):
        if count:
            page["facts"].append((f"{count:,}", f"{name} ({count / report['rows']:.1%})"))
    if len(labelled.points.cloud):
        view = View(scene.projection)
        if not labelled.assigns_noise:  # the tooltip's heading already gives the cluster and the role
            added = added.select(added.column_names[1 if labelled.clustering.core is None else 2 :])
        distances = labelled.shapes.distances()
        essential = essential_points(scene, distances, result.keep)
        sample = sample_rows(scene.projection, columns, labelled.seed, view.most_rows, essential, added, result.keep)
        page["view"] = view.describe(sample, [scene])
        if len(scene.ranking):
            page["list"] = cluster_list(result, scene, view, report)
            page["members"] = {"columns": [], "note": "The most typical come first."}
            if len(sample.rows) < len(distances):
                page["members"]["note"] += " The page holds only some of the rows, and the filter searches those."
            page["view"]["typical"] = np.argsort(distances[sample.points[: len(sample.rows)]], kind="stable")
        if scene.odd_rows is not None and len(scene.odd_rows.points):
            page["oddest"] = odd_row_list(scene.odd_rows, sample, report["noise"])
    if scene.noun == "stop":
        return page | {"subtitle": _STOP, "terms": _STOP_TERMS}
    terms = [key.replace("_", "-") for key in ("eps", "min_samples", "border") if report.get(key)]
    return _with_terms(page, *terms, *(["sd"] if report["eps_unit"] == "sd" else []))


def comparison_page(
    panels: list[Panel], report: CompareReport, commands: list[str], columns: list[int], seed: int
) -> Json:
    """Returns the page of `compare`. `panels` and `commands` have an entry for every run."""
    page = _page(report, f"Each run clusters the same rows in another way. {_WITH_NOISE}", [inertia_chart(report)])
    page["lines"] += verdict_lines(report)
    runs, projection = report["runs"], panels[0].scene.projection
    best = next((place for place, run in enumerate(runs) if run["best"]), None)
    page["facts"].append(_fact(len(runs), "run"))
    if best is not None:
        page["facts"].append((f"run {runs[best]['run']}", "is the best"))
    if len(projection.x):
        view = View(projection)
        sample = sample_rows(projection, columns, seed, min(view.most_rows, _MAX_LABELS // len(panels)))
        page["view"] = view.describe(sample, [panel.scene for panel in panels])
    formatted = result_columns(report)
    # What tells the runs apart comes first, because a narrow list hides the later columns.
    varied = {key for key, (_, *cells) in formatted.items() if len(set(cells) - {""}) > 1} | {"run", report["best_by"]}
    deciding = ("run", "method", "eps", report["best_by"], "clusters", "min_samples", "noise")
    first = [key for key in deciding if key in formatted and key in varied]
    listed_columns = []
    for key in dict.fromkeys([*first, *formatted]):
        header, *cells = formatted[key]
        keys = None if key == "method" else [run.get(key) for run in runs]
        listed_columns.append(column(_HEADINGS.get(key, header), cells, keys))
    page["list"] = {
        "title": "Runs",
        "note": "" if best is None else "The best has a star.",
        "hint": "Choose one to see it.",
        "columns": listed_columns,
        "commands": commands,
        "chosen": best or 0,
    }
    return _with_terms(page)


def kdist_page(report: KdistReport, charts: list[Chart]) -> Json:
    page = _page(report, "Choosing eps, the distance within which rows count as neighbours.", charts)
    page["lines"] += finding_lines(report)
    page["facts"] += [(eps_text(report["eps"] or 0, report), "suggested eps"), (report["min_samples"], "min-samples")]
    candidates = report["candidates"]
    columns = [
        column(_HEADINGS.get(key, header), cells, [candidate.get(key, candidate["noise"]) for candidate in candidates])
        for key, (header, *cells) in candidate_columns(report).items()
    ]
    suggested = next(place for place, candidate in enumerate(candidates) if candidate["eps"] == report["eps"])
    page["list"] = {"title": "Nearby values", "note": "The suggested one is marked.", "columns": columns}
    page["list"]["chosen"] = suggested
    return _with_terms(page, "min-samples", "k-distance")


def _with_terms(page: Json, *terms: str) -> Json:
    """Adds explanations of these terms, and of the headings of the page's lists."""
    used = {*terms, *(own["name"] for key in ("list", "oddest") if key in page for own in page[key]["columns"])}
    return page | {"terms": [(term, meaning) for term, meaning in _TERMS.items() if term in used]}


def _page(report: Report, subtitle: str, charts: Sequence[Chart | None]) -> Json:
    """Returns the parts that all pages share. The summary does not name the columns that the run left out."""
    facts = [_fact(report["rows"], "row")]
    for count, name in ((report["skipped"], "skipped"), (report["excluded"], "excluded")):
        if count:
            facts.append((f"{count:,}", name))
    return {
        "title": listed((name.rstrip("/").rpartition("/")[2] for name in report["inputs"]), 3) or "Clusters",
        "subtitle": subtitle,
        "facts": facts,
        "lines": input_lines(report | {"left_out": []}),
        "charts": [_chart(chart) for chart in charts if chart is not None],
    }


def _fact(count: int, noun: str) -> tuple[str, str]:
    return f"{count:,}", noun if count == 1 else f"{noun}s"


def _chart(chart: Chart) -> Json:
    names = ("series", "rules", "labels", "regions")
    parts = {name: [part._asdict() for part in getattr(chart, name)] for name in names}
    return {"title": chart.title, "note": chart.note, "x": chart.x._asdict(), "y": chart.y._asdict(), **parts}
