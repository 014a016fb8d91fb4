"""The charts of `kdist`."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.display.charts import GREEN, GREY, ORANGE, RED, Chart, ChartAxis, DistanceUnit, Rule, Series
from dbscan_cli.display.summary import eps_text
from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.histograms import Histogram
from dbscan_cli.results.report import EpsChart, KdistCharts, KdistReport

_MOSTLY_NOISE, _LITTLE_NOISE = 0.9, 0.005


class Curve(NamedTuple):
    """The k-distances in descending order, sampled at evenly spaced ranks."""

    ranks: Ints
    values: Floats
    top: float  # where to cut the axis, so that a few outliers do not flatten the rest

    @staticmethod
    def of(k_distances: Floats, marks: list[float]) -> "Curve":
        falling = np.sort(k_distances[np.isfinite(k_distances)])[::-1]
        ranks = np.unique(np.linspace(0, len(falling) - 1, 2000).astype(int))
        return Curve(ranks + 1, falling[ranks], max(min(falling[0], 4 * max(marks)), 1.15 * max(marks)))


def distance_unit(report: KdistReport) -> DistanceUnit:
    return DistanceUnit.of(report, report["eps"] or 0)


def kdist_charts(report: KdistReport, charts: KdistCharts) -> list[Chart]:
    """Returns the k-distance curve, and then the charts that go beside it."""
    unit = distance_unit(report)
    nearest = Histogram(charts.nearest.edges / unit.size, charts.nearest.heights)
    found = [
        _curve(report, charts, unit),
        *_eps_charts(cropped(charts.by_eps, report), report, unit),
        _histogram("Nearest neighbours", unit.axis_name("distance"), nearest, []),
    ]
    if charts.counts:
        valley = report["suggested_min_samples"]
        rules = [] if valley is None else [Rule("x", valley, f"suggested min-samples {valley}")]
        name = f"neighbours within {eps_text(report['counted_eps'], report)}"
        found.append(_histogram("Neighbour counts", name, charts.counts, rules))
    return found


def _curve(report: KdistReport, charts: KdistCharts, unit: DistanceUnit) -> Chart:
    eps = report["eps"] or 0
    curve = Curve.of(charts.k_distances, [eps, report["knee"]])
    return Chart(
        f"k-distances at min-samples {report['min_samples']}",
        ChartAxis("rows, farthest first", is_count=True),
        ChartAxis(unit.axis_name("k-distance"), (0, curve.top / unit.size)),
        [Series(curve.ranks, curve.values / unit.size)],
        [
            Rule("y", eps / unit.size, f"suggested eps {eps_text(eps, report)}"),
            Rule("y", report["knee"] / unit.size, "knee", GREY),
        ],
    )


def cropped(by_eps: EpsChart, report: KdistReport) -> EpsChart:
    """Crops the chart to the range of eps in which the noise drops, with room around every marked eps."""
    eps, noise = by_eps.eps, by_eps.noise_share
    marks = [report["eps"] or 0, *(other["eps"] for other in report["alternatives"])]
    marks += [stretch["eps"] for stretch in report["lasting"]]
    low = min(eps[np.argmax(noise <= max(_MOSTLY_NOISE, noise[-1]))], min(marks) / 2)
    high = max(eps[np.argmax(noise <= noise[-1] + _LITTLE_NOISE)], max(marks) * 3)
    kept = (eps >= low) & (eps <= high)
    return EpsChart(eps[kept], by_eps.clusters[kept], noise[kept], by_eps.is_sampled)


def _eps_charts(by_eps: EpsChart, report: KdistReport, unit: DistanceUnit) -> list[Chart]:
    """Returns the charts of the clusters and the noise at each eps. Only the first has a legend."""
    eps, suggested = by_eps.eps / unit.size, report["eps"] or 0
    rules = [Rule("x", suggested / unit.size, f"suggested {eps_text(suggested, report)}", RED)]
    for other in report["alternatives"]:
        rules.append(Rule("x", other["eps"] / unit.size, f"nearly as good: {eps_text(other['eps'], report)}", ORANGE))
    for place, stretch in enumerate(report["lasting"]):
        name = "stable clusters" if place == 0 else ""
        rules.append(Rule("x", stretch["low"] / unit.size, name, GREEN, stretch["high"] / unit.size))
    across = ChartAxis(unit.axis_name("eps"), (eps[0] / 1.02, eps[-1] * 1.02), is_log=True)
    source = ", from a sample" if by_eps.is_sampled else ""
    counts = ChartAxis("clusters", (0.9, 1.3 * max(by_eps.clusters.max(), 2)), is_log=True, is_count=True)
    return [
        Chart(f"Clusters at each eps{source}", across, counts, [Series(eps, by_eps.clusters)], rules),
        Chart(
            f"Noise at each eps{source}",
            across,
            ChartAxis("noise (% of rows)", (0, 100)),
            [Series(eps, 100 * by_eps.noise_share)],
            [rule._replace(name="") for rule in rules],
        ),
    ]


def _histogram(title: str, name: str, histogram: Histogram, rules: list[Rule]) -> Chart:
    edges, heights = histogram
    bars = Series(np.repeat(edges, 2), np.pad(np.repeat(heights, 2), 1), style="area")
    top = (1.3 if rules else 1.05) * max(heights.max(), 1)  # rules need room for the legend
    return Chart(title, ChartAxis(name), ChartAxis("rows", (0, top), is_count=True), [bars], rules)
