"""The summary of `kdist`."""

from rich.console import Console, Group, RenderableType
from rich.text import Text

from dbscan_cli.display.charts import DistanceUnit
from dbscan_cli.display.kdist_charts import Curve, cropped, distance_unit
from dbscan_cli.display.summary import Line, input_lines, labelled_lines, number_table, short_eps, time_line
from dbscan_cli.display.terminal.sketches import curve_sketch, eps_sketch, histogram_sketch
from dbscan_cli.errors import counted
from dbscan_cli.results.report import KdistCharts, KdistReport, point_count


def kdist_sketches(report: KdistReport, charts: KdistCharts, console: Console) -> RenderableType:
    eps = report["eps"] or 0
    curve = Curve.of(charts.k_distances, [eps, report["knee"]])
    unit = distance_unit(report)
    title = f"k-distances at min-samples {report['min_samples']}"
    parts = [
        curve_sketch(curve, eps, short_eps(eps, report), unit, title, console),
        eps_sketch(cropped(charts.by_eps, report), report, unit, console),
        histogram_sketch(charts.nearest, None, unit, "Nearest neighbours", "distance", console),
    ]
    if charts.counts:
        title = f"Neighbours within {short_eps(report['counted_eps'], report)}"
        valley = report["suggested_min_samples"]
        parts.append(histogram_sketch(charts.counts, valley, DistanceUnit(), title, "neighbours", console))
    return Group(*parts)


def candidate_columns(report: KdistReport) -> dict[str, list[str]]:
    """Returns the header and the cells of each column of the table of candidates."""
    entries, rows = report["candidates"], point_count(report)
    return {
        "eps": ["eps", *(short_eps(entry["eps"], report) for entry in entries)],
        "clusters": ["clusters", *(f"{entry['clusters']:,}" for entry in entries)],
        "noise": ["noise", *(f"{entry['noise']:,}" for entry in entries)],
        "noise_share": ["share", *(f"{entry['noise'] / rows:.1%}" for entry in entries)],
        "largest_share": ["largest", *(f"{entry['largest_share']:.1%}" for entry in entries)],
    }


def finding_lines(report: KdistReport) -> list[Line]:
    """Returns the summary's lines about stable ranges of eps, min-samples, and rows that are never core."""
    lines, unit = [], distance_unit(report)
    stretches = [
        f"{counted(stretch['clusters'], 'cluster')} at {short_eps(stretch['eps'], report)}, "
        f"the main ones from {unit.format(stretch['low'])} to {unit.format(stretch['high'])}"
        for stretch in report["lasting"]
    ]
    if stretches:
        lines.append(("Stable", "\n".join(stretches)))
    if "counted_eps" in report:
        given, valley = short_eps(report["counted_eps"], report), report["suggested_min_samples"]
        if valley:
            lines.append(("Valley", f"at eps {given}, the counts' first valley suggests min-samples {valley}"))
        else:
            lines.append(("Valley", f"at eps {given}, the counts have no valley to suggest min-samples"))
    if report["undefined"]:
        lines.append(("Empty", f"no eps makes {counted(report['undefined'], 'row')} core"))
    return lines


def kdist_summary(report: KdistReport, charts: KdistCharts, console: Console) -> RenderableType:
    quantiles = number_table("quantile", *report["quantiles"], left=("quantile",))
    quantiles.add_row("k-distance", *map(distance_unit(report).format, report["quantiles"].values()))
    headers, *rows = zip(*candidate_columns(report).values(), strict=True)
    candidates = number_table(*headers, "", left=("",))
    for entry, cells in zip(report["candidates"], rows, strict=True):
        if entry["eps"] == report["eps"]:
            candidates.add_row(*cells, "chosen" if "noise_share" in report else "suggested", style="bold green")
        else:
            candidates.add_row(*cells, "")
    return Group(
        labelled_lines(input_lines(report)),
        "",
        kdist_sketches(report, charts, console),
        "",
        quantiles,
        "",
        candidates,
        Text(),
        labelled_lines([*finding_lines(report), time_line(report)]),
    )
