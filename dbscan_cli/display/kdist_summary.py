"""The summary of `kdist`."""

from rich.console import Console, Group, RenderableType
from rich.text import Text

from dbscan_cli.display.distances import DistanceUnit
from dbscan_cli.display.kdist_charts import Curve, distance_unit
from dbscan_cli.display.sketches import curve_sketch, histogram_sketch
from dbscan_cli.display.summary import eps_text, input_lines, labelled_lines, number_table, time_line
from dbscan_cli.errors import counted
from dbscan_cli.results.charts import KdistCharts
from dbscan_cli.results.report import KdistReport


def kdist_sketches(report: KdistReport, charts: KdistCharts, console: Console) -> RenderableType:
    eps = report["eps"] or 0
    curve = Curve.of(charts.k_distances, [eps, report["knee"]])
    unit = distance_unit(report)
    title = f"k-distances at min-samples {report['min_samples']}"
    parts = [
        curve_sketch(curve, eps, eps_text(eps, report), unit, title, console),
        histogram_sketch(charts.nearest, None, unit, "Nearest neighbours", "distance", console),
    ]
    if charts.counts:
        title = f"Neighbours within {eps_text(report['counted_eps'], report)}"
        valley = report["suggested_min_samples"]
        parts.append(histogram_sketch(charts.counts, valley, DistanceUnit(), title, "neighbours", console))
    return Group(*parts)


def kdist_summary(report: KdistReport, charts: KdistCharts, console: Console) -> RenderableType:
    quantiles = number_table("quantile", *report["quantiles"], left=("quantile",))
    quantiles.add_row("k-distance", *map(distance_unit(report).spell, report["quantiles"].values()))
    candidates = number_table("eps", "clusters", "noise", "share", "largest", "", left=("",))
    for entry in report["candidates"]:
        suggested = entry["eps"] == report["eps"]
        candidates.add_row(
            eps_text(entry["eps"], report),
            f"{entry['clusters']:,}",
            f"{entry['noise']:,}",
            f"{entry['noise'] / (report['rows'] - report['skipped']):.1%}",
            f"{entry['largest_share']:.1%}",
            "suggested" if suggested else "",
            style="bold green" if suggested else None,
        )
    closing = [("Next", f"dbscan cluster ... --eps {eps_text(report['eps'] or 0, report)} -m {report['min_samples']}")]
    if report["undefined"]:
        closing.insert(0, ("Empty", f"no eps makes {counted(report['undefined'], 'row')} core"))
    if "counted_eps" in report:
        given, valley = eps_text(report["counted_eps"], report), report["suggested_min_samples"]
        found = (
            f"the counts' first valley suggests min-samples {valley}"
            if valley
            else "the counts have no valley to suggest min-samples"
        )
        closing.insert(0, ("Valley", f"at eps {given}, {found}"))
    return Group(
        labelled_lines(input_lines(report)),
        "",
        kdist_sketches(report, charts, console),
        "",
        quantiles,
        "",
        candidates,
        Text(),
        labelled_lines([*closing, time_line(report)]),
    )
