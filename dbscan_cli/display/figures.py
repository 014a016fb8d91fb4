"""Plots as PNG, SVG or PDF."""

import io
import logging
import warnings
from math import ceil, sqrt
from typing import Any

import numpy as np

from dbscan_cli.display.compare_summary import Panel
from dbscan_cli.display.projection import Curve, Projection, bins
from dbscan_cli.display.summary import eps_text
from dbscan_cli.engine.arrays import Flags, Ints
from dbscan_cli.engine.clustering import NOISE, Clustering
from dbscan_cli.engine.suggest import Histogram
from dbscan_cli.progress import status
from dbscan_cli.results.charts import KdistCharts
from dbscan_cli.results.report import KdistReport
from dbscan_cli.tables.outputs import Output

# It would otherwise report a missing home folder, and the building of its font cache.
logging.getLogger("matplotlib").setLevel(logging.ERROR)

import matplotlib  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402
from matplotlib.lines import Line2D  # noqa: E402

matplotlib.rcParams.update(
    {"text.parse_math": False, "svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False}
)

_TAB20 = matplotlib.colormaps["tab20"].colors  # type: ignore[attr-defined]
_COLOURS = [colour for colour in (*_TAB20[::2], *_TAB20[1::2]) if len(set(colour)) > 1]  # grey looks like noise
_CURVE, _MARK = _COLOURS[0], _COLOURS[3]
_DRAWN_WHOLE, _DRAWN_AS_VECTORS = 20_000, 3000


def save(figure: Figure, output: Output) -> None:
    status.begin("Plotting")
    # In memory first: after a failed write, matplotlib's PDF backend fails again as it cleans up.
    drawn = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as a glyph that the font lacks
        figure.savefig(drawn, format=output.path.suffix.lower().lstrip("."), dpi=130)
    with output.writing() as file:
        file.write(drawn.getbuffer())


def _one_per_cell(projection: Projection, chosen: Flags, cells: int) -> Ints:
    """Markers that would hide each other are not drawn. Lone points always are."""
    rows = np.flatnonzero(chosen)
    if len(rows) <= min(_DRAWN_WHOLE, cells**2):
        return rows
    across, up = (bins(axis[rows], cells, axis.min(), axis.max()) for axis in (projection.x, projection.y))
    grid = np.full(cells * cells, -1)
    grid[across * cells + up] = rows
    return grid[grid >= 0]


def _scatter(axes: Any, projection: Projection, clustering: Clustering, zoom: float = 1) -> None:
    labels, size = clustering.labels, zoom * float(np.clip(60 / max(len(clustering.labels), 1) ** 0.33, 2.2, 8))
    member = labels != NOISE
    core = member if clustering.core is None else clustering.core
    style = {"linestyle": "none", "rasterized": len(labels) > _DRAWN_AS_VECTORS}
    noise = _one_per_cell(projection, ~member, int(70 * zoom))
    crosses = {"marker": "x", "markersize": max(size * 0.7, 2.2), "markeredgewidth": max(size / 9, 0.35)}
    axes.plot(projection.x[noise], projection.y[noise], color="black", **crosses, **style)
    for chosen, diameter in ((member & ~core, size * 0.5), (core, size)):
        rows = _one_per_cell(projection, chosen, int(500 * zoom))
        for number, colour in enumerate(_COLOURS):
            own = rows[labels[rows] % len(_COLOURS) == number]
            axes.plot(projection.x[own], projection.y[own], "o", color=colour, ms=diameter, mew=0, **style)
    if clustering.core is None and "centre" in clustering.per_cluster and len(labels):
        axes.plot(*projection.of_centres(clustering.per_cluster["centre"]), "P", ms=11 * zoom, mfc="white", mec="black")
    if projection.aspect:
        axes.set_aspect(projection.aspect, adjustable="box" if projection.is_map else "datalim")


def cluster_figure(projection: Projection, clustering: Clustering, title: str) -> Figure:
    figure = Figure(figsize=(8, 6.4), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=projection.names[0], ylabel=projection.names[1])
    _scatter(axes, projection, clustering)
    keys: dict[str, dict[str, Any]] = {
        "core": {"marker": "o", "ms": 8, "color": "grey", "mew": 0},
        "border": {"marker": "o", "ms": 4, "color": "grey", "mew": 0},
        "noise": {"marker": "x", "ms": 6, "color": "black"},
    }
    if clustering.core is None:
        keys = {"centre": {"marker": "P", "ms": 11, "mfc": "white", "mec": "black"}}
    handles = [Line2D([], [], linestyle="none", label=name, **style) for name, style in keys.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)
    return figure


def _histogram(axes: Any, histogram: Histogram, mark: float | None, label: str) -> None:
    axes.stairs(histogram.heights, histogram.edges, fill=True, color=_CURVE)
    axes.set_ylabel("rows")
    if mark is not None:
        axes.axvline(mark, color=_MARK, linestyle="--", label=label)
        axes.set_ylim(top=1.3 * histogram.heights.max() + 1)
        axes.legend(loc="upper right", framealpha=1, edgecolor="white")


def kdist_figure(report: KdistReport, charts: KdistCharts) -> Figure:
    eps, nearest, counts = report["eps"] or 0, charts.nearest, charts.counts
    curve = Curve.of(charts.k_distances, [eps, report["knee"]])
    figure = Figure(figsize=(10, 5), layout="constrained")
    panels = figure.subplot_mosaic(
        [["curve", "nearest"], ["curve", "counts" if counts else "nearest"]], width_ratios=[3, 2]
    )
    unit = " (m)" if report["metric"] == "haversine" else ""
    axes = panels["curve"]
    axes.plot(curve.ranks, curve.values, color=_CURVE)
    axes.axhline(eps, color=_MARK, linestyle="--", label=f"suggested eps {eps_text(eps, report)}")
    axes.axhline(report["knee"], color="grey", linestyle=":", label="knee")
    axes.set(title=f"k-distances at min-samples {report['min_samples']}", ylim=(0, curve.top))
    axes.set(xlabel="rows, farthest first", ylabel=f"k-distance{unit}")
    axes.legend(frameon=False)
    _histogram(panels["nearest"], nearest, None, "")
    panels["nearest"].set(title="Nearest neighbours", xlabel=f"distance{unit}")
    if counts:
        suggested = report["suggested_min_samples"]
        _histogram(panels["counts"], counts, suggested, f"suggested min-samples {suggested}")
        panels["counts"].set(title="Neighbour counts", xlabel="neighbours within --eps")
    return figure


def comparison_figure(
    projection: Projection, runs: list[Panel], inertias: dict[int, float], elbow: int | None
) -> Figure:
    panels = len(runs) + (len(inertias) > 1)
    columns = min(panels, max(3, ceil(sqrt(panels))))
    rows = ceil(panels / columns)
    figure = Figure(figsize=(max(3.2 * columns, 5), 2.9 * rows + 0.4), layout="constrained")
    for number, (title, clustering, is_best) in enumerate(runs):
        axes = figure.add_subplot(rows, columns, number + 1)
        _scatter(axes, projection, clustering, zoom=0.55)
        axes.set_title(title, fontsize=9, **({"color": _MARK, "fontweight": "bold"} if is_best else {}))
        axes.tick_params(labelsize=7)
    if len(inertias) > 1:
        axes = figure.add_subplot(rows, columns, panels, xlabel="clusters", ylabel="inertia")
        axes.plot(list(inertias), list(inertias.values()), "o-", color=_CURVE)
        axes.set_title("K-Means" + (f": elbow at {elbow}" if elbow else ""), fontsize=9)
        axes.tick_params(labelsize=7)
        axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        if elbow:
            axes.axvline(elbow, color=_MARK, linestyle="--")
    figure.supxlabel(projection.names[0], fontsize=10)
    figure.supylabel(projection.names[1], fontsize=10)
    return figure
