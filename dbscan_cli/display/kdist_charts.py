"""The charts of `kdist`."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.display.charts import GREY, Axis, Chart, Rule, Series
from dbscan_cli.display.distances import DistanceUnit
from dbscan_cli.display.summary import eps_text
from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.histograms import Histogram
from dbscan_cli.results.charts import KdistCharts
from dbscan_cli.results.report import KdistReport


class Curve(NamedTuple):
    """Sorted k-distances, falling from the left, at evenly spaced ranks."""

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
    found = [_curve(report, charts, unit), _histogram("Nearest neighbours", unit.axis_name("distance"), nearest, [])]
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
        Axis("rows, farthest first", is_count=True),
        Axis(unit.axis_name("k-distance"), (0, curve.top / unit.size)),
        [Series(curve.ranks, curve.values / unit.size)],
        [
            Rule("y", eps / unit.size, f"suggested eps {eps_text(eps, report)}"),
            Rule("y", report["knee"] / unit.size, "knee", GREY),
        ],
    )


def _histogram(title: str, name: str, histogram: Histogram, rules: list[Rule]) -> Chart:
    edges, heights = histogram
    bars = Series(np.repeat(edges, 2), np.pad(np.repeat(heights, 2), 1), style="area")
    headroom = 1.3 if rules else 1.05
    return Chart(title, Axis(name), Axis("rows", (0, headroom * max(heights.max(), 1)), is_count=True), [bars], rules)
