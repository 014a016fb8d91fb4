"""Draws a chart or a clustering on matplotlib axes. Many rows are drawn as a density image, not as markers."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from dbscan_cli.display.charts import GREY, Chart, ChartAxis, short_number
from dbscan_cli.display.scene import COLOURS, NOISE_COLOUR, Scene
from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.clustering import NOISE

_MAX_MARKERS, _MAX_VECTORS = 30_000, 3000  # more than _MAX_VECTORS markers are rasterized in SVG and PDF
_CELLS_PER_INCH = 62
_SPARSE = 0.03  # if a smaller share of the pixels is filled, they are drawn twice as large
_FAINTEST = 0.38  # the opacity of a pixel with one row
_CENTRE: dict[str, Any] = {"marker": "P", "mfc": "white", "mec": "black"}
_OUTSIDE: dict[str, Any] = {"marker": "D", "mfc": "none", "mec": NOISE_COLOUR, "mew": 0.8}


def draw_chart(axes: Axes, chart: Chart) -> None:
    axes.set_title(chart.title, fontsize=11)
    for x, y, colour, style in chart.series:
        if style == "area":
            axes.fill(x, y, color=colour, linewidth=0.3)
        else:
            axes.plot(x, y, "o-" if style == "dots" else "-", color=colour)
    for rule in chart.rules:
        if rule.end is None:
            line = axes.axvline if rule.axis == "x" else axes.axhline
            line(rule.at, color=rule.colour, linestyle="--", linewidth=1.2, label=rule.name)
        else:
            band = axes.axvspan if rule.axis == "x" else axes.axhspan
            band(rule.at, rule.end, color=rule.colour, alpha=0.14, linewidth=0, label=rule.name)
    for label in chart.labels:
        axes.text(label.x, label.y, label.text, **_tag_style(label.colour, 8.5))
    _format_axis(axes, "x", chart.x)
    _format_axis(axes, "y", chart.y)
    if any(rule.name for rule in chart.rules):
        axes.legend(fontsize=8.5, framealpha=0.85, edgecolor="white")


def _tag_style(colour: str, size: float) -> dict[str, Any]:
    """Returns the text style for a cluster's number."""
    box = {"boxstyle": "round,pad=0.28", "facecolor": "white", "edgecolor": colour, "linewidth": 1.1}
    return {"fontsize": size, "fontweight": "bold", "ha": "center", "va": "center", "bbox": box}


def _format_axis(axes: Axes, letter: str, axis: ChartAxis) -> None:
    drawn = axes.xaxis if letter == "x" else axes.yaxis
    drawn.set_label_text(axis.name)
    if axis.is_log:
        axes.set(**{f"{letter}scale": "log"})
    if axis.limits is not None:
        axes.set(**{f"{letter}lim": axis.limits})
    if axis.is_log:
        low, high = drawn.get_view_interval()
        if high < 6 * low:
            drawn.set_major_locator(MaxNLocator(5, integer=axis.is_count, steps=[1, 2, 5, 10]))
        else:
            drawn.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
        drawn.set_minor_formatter(NullFormatter())
    elif axis.is_count:
        drawn.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    if axis.is_log or axis.is_count:
        drawn.set_major_formatter(FuncFormatter(lambda value, _: short_number(value, 4)))
    if not axis.has_ticks:
        drawn.set_ticks([])


def draw_scene(axes: Axes, scene: Scene, inches: tuple[float, float], zoom: float = 1) -> None:
    """Draws a clustering on axes of about `inches` in size. `zoom` scales the markers, for small panels."""
    projection, frame = scene.projection, scene.projection.frame.padded()
    points = np.flatnonzero(projection.inside)
    if projection.z is not None:
        points = points[np.argsort(projection.z[points])]  # draw higher points over lower ones
    if _is_density_image(scene, zoom):
        columns, rows = (round(length * _CELLS_PER_INCH) for length in inches)
        image = _pixels(scene, points, columns, rows)
        if np.mean(image[..., 3] > 0) < _SPARSE:
            image = _pixels(scene, points, columns // 2, rows // 2)
        axes.imshow(image, extent=frame, aspect="auto", interpolation="nearest")
    else:
        _draw_markers(axes, scene, points, zoom)
    if projection.outside:
        x = np.clip(projection.x[~projection.inside], frame.left, frame.right)
        y = np.clip(projection.y[~projection.inside], frame.bottom, frame.top)
        axes.plot(x, y, linestyle="none", ms=5 * zoom, clip_on=False, rasterized=len(x) > _MAX_VECTORS, **_OUTSIDE)
    if scene.centres is not None:
        axes.plot(*scene.centres, linestyle="none", ms=10 * zoom, **_CENTRE)
    tags = scene.tags() if zoom >= 1 else scene.tags(5, spacing=0.12)
    for tag in tags:
        axes.annotate(
            str(tag.number),
            (projection.x[tag.point], projection.y[tag.point]),
            xytext=(13 * zoom, 13 * zoom),
            textcoords="offset points",
            arrowprops={"arrowstyle": "-", "linewidth": 0.6, "shrinkA": 0, "shrinkB": 0},
            **_tag_style(scene.colour(tag.label), 8.5 if zoom >= 1 else 6),
        ).set_in_layout(False)
    axes.set(xlim=frame[:2], ylim=frame[2:], aspect=projection.aspect or "auto")


def legend_keys(scene: Scene) -> list[Line2D]:
    """Returns a legend entry for each kind of marker in the scene."""
    clustering, keys = scene.clustering, dict[str, dict[str, Any]]()
    if _is_density_image(scene, 1):
        keys["clusters, darker where rows are denser"] = {"marker": "s", "color": COLOURS[0]}
        if clustering.noise:
            keys["noise"] = {"marker": "s", "color": GREY}
    elif clustering.core is not None:
        if clustering.core.any():
            keys["core"] = {"marker": "o", "ms": 8, "color": GREY, "mew": 0}
        if (~clustering.core & (clustering.labels != NOISE)).any():
            keys["border"] = {"marker": "o", "ms": 4, "color": GREY, "mew": 0}
        if clustering.noise:
            keys["noise"] = {"marker": "x", "color": NOISE_COLOUR}
    if scene.centres is not None:
        keys["centre"] = {"ms": 10, **_CENTRE}
    if scene.outside_note:
        keys[scene.outside_note] = {"ms": 5, **_OUTSIDE}
    return [Line2D([], [], linestyle="none", label=name, **style) for name, style in keys.items()]


def _is_density_image(scene: Scene, zoom: float) -> bool:
    return len(scene.clustering.labels) > _MAX_MARKERS * zoom**2


def _draw_markers(axes: Axes, scene: Scene, points: Ints, zoom: float) -> None:
    x, y, clustering = scene.projection.x, scene.projection.y, scene.clustering
    size = zoom * float(np.clip(60 / max(len(points), 1) ** 0.33, 2.2, 8))
    is_many = len(points) > _MAX_VECTORS
    style: dict[str, Any] = {"linestyle": "none", "rasterized": is_many, "alpha": 0.6 if is_many else 0.9}
    shades = scene.colour_indices[clustering.labels[points]]
    noise = points[shades == NOISE]
    axes.plot(x[noise], y[noise], marker="x", color=NOISE_COLOUR, ms=size * 0.7, mew=max(size / 9, 0.35), **style)
    is_core = np.ones(len(points), bool) if clustering.core is None else clustering.core[points]
    for chosen, diameter in ((~is_core, size * 0.5), (is_core, size)):
        for shade, colour in enumerate(COLOURS):
            own = points[chosen & (shades == shade)]
            if len(own):
                axes.plot(x[own], y[own], marker="o", color=colour, ms=diameter, mew=0, **style)


def _pixels(scene: Scene, points: Ints, columns: int, rows: int) -> Floats:
    """Returns the density image. A pixel has the colour of its last row, and more rows make it more opaque."""
    projection = scene.projection
    cells = projection.frame.padded().cells(projection.x[points], projection.y[points], columns, rows)
    shades = np.full(rows * columns, NOISE)
    shades[cells] = scene.colour_indices[scene.clustering.labels[points]]
    counts = np.bincount(cells, minlength=rows * columns)
    depth = np.log(np.maximum(counts, 1)) / np.log(max(np.quantile(counts[counts > 0], 0.995), 2))
    image = to_rgba_array([*COLOURS, NOISE_COLOUR])[shades]
    image[:, 3] = np.where(counts > 0, np.minimum(_FAINTEST + depth, 1), 0)
    image[:, :3] *= 1 - 0.35 * np.clip(depth - (1 - _FAINTEST), 0, 1)[:, None] / _FAINTEST  # darker, once opaque
    return np.clip(image, 0, 1).reshape(rows, columns, 4)
