"""Draws a chart or a clustering on matplotlib axes. Many rows are drawn as a density image, not as markers."""

from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from matplotlib.transforms import Bbox

from dbscan_cli.display.charts import GREY, Chart, ChartAxis, short_number
from dbscan_cli.display.projection import AxisKind, PlotAxis, Viewport
from dbscan_cli.display.scene import COLOURS, INK, Scene
from dbscan_cli.display.static.maps import degrees_text, draw_land, draw_scale_bar, draw_towns
from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.clustering import NOISE, first_rows

_MAX_MARKERS, _MAX_VECTORS = 30_000, 3000  # more than _MAX_VECTORS markers are rasterized in SVG and PDF
_CELLS_PER_INCH = 62
_SPARSE = 0.03  # if a smaller share of the pixels is filled, they are drawn twice as large
_FAINTEST = 0.3  # the opacity of a pixel with one noise row
_MUCH_NOISE = 1000  # rows; more are drawn paler
_MAX_DOTS = 500  # clusters that get a dot on a density image
_MAX_OUTSIDE = 50  # more rows outside the frame are only counted
_TAG_DIRECTIONS = [(across, up) for up in (1, -1, 2.3, -2.3) for across in (1, -1)]
_OUTSIDE: dict[str, Any] = {"marker": "D", "mfc": "none", "mec": GREY, "mew": 0.8}
_ODD: dict[str, Any] = {"marker": "o", "mfc": "none", "mec": INK, "mew": 0.9, "ms": 8}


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
    return {"fontsize": size, "ha": "center", "va": "center", "bbox": box}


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
    projection, frame = scene.projection, _drawn_frame(scene, inches)
    points = np.flatnonzero(frame.contains(projection.x, projection.y))
    if projection.is_on_earth:
        draw_land(axes, frame)
    if projection.z is not None:
        points = points[np.argsort(projection.z[points])]  # draw higher points over lower ones
    if _is_density_image(scene, zoom):
        columns, rows = (round(length * _CELLS_PER_INCH) for length in inches)
        image = _pixels(scene, frame, points, columns, rows)
        if np.mean(image[..., 3] > 0) < _SPARSE:
            image = _pixels(scene, frame, points, columns // 2, rows // 2)
        axes.imshow(image, extent=frame, aspect="auto", interpolation="nearest")
        # A tight cluster would be a single pixel, so each also gets a dot.
        firsts = first_rows(scene.clustering.labels, scene.clustering.count)[scene.ranking[:_MAX_DOTS]]
        colours = [scene.colour(label) for label in scene.ranking[:_MAX_DOTS]]
        area = zoom**2 * np.clip(2000 / max(len(firsts), 1), 4, 30)
        axes.scatter(projection.x[firsts], projection.y[firsts], area, colours, linewidths=0)
    else:
        _draw_markers(axes, scene, points, zoom)

    def mark(chosen: Ints, **style: Any) -> None:
        """Marks points, on the edge if they lie outside the frame."""
        x, y = np.clip(projection.x[chosen], *frame[:2]), np.clip(projection.y[chosen], *frame[2:])
        axes.plot(x, y, linestyle="none", clip_on=False, **style)

    if 0 < projection.outside <= _MAX_OUTSIDE:
        mark(np.flatnonzero(~projection.inside), ms=5 * zoom, **_OUTSIDE)
    if scene.odd_rows is not None:
        mark(scene.odd_rows.points, **_ODD)
    axes.set(xlim=frame[:2], ylim=frame[2:], aspect=projection.aspect or "auto", frame_on=not projection.is_layout)
    for drawn, axis, length in zip((axes.xaxis, axes.yaxis), projection.axes, inches, strict=False):
        _place_ticks(drawn, axis, int(np.clip(length, 3, 8)))


def _drawn_frame(scene: Scene, inches: tuple[float, float]) -> Viewport:
    """Returns the frame with a margin. A map is always to scale, so one side of it grows to fill the axes."""
    frame, aspect = scene.projection.frame.padded(), scene.projection.aspect
    if not scene.projection.is_on_earth or aspect is None:
        return frame
    width, height, shape = frame.right - frame.left, frame.top - frame.bottom, inches[1] / inches[0] / aspect
    wider, taller = max(height / shape - width, 0) / 2, max(width * shape - height, 0) / 2
    return Viewport(frame.left - wider, frame.right + wider, frame.bottom - taller, frame.top + taller)


def _place_ticks(drawn: Any, axis: PlotAxis, count: int) -> None:
    kind = axis.kind
    drawn.set_major_locator(MaxNLocator(count, steps=[1, 2, 5, 10]))
    if kind is AxisKind.TIME:
        drawn.set_major_locator(AutoDateLocator(minticks=3, maxticks=max(count, 7)))
        drawn.set_major_formatter(ConciseDateFormatter(drawn.get_major_locator()))
    elif kind in (AxisKind.CATEGORY, AxisKind.LAYOUT):  # a layout has no categories, and so no ticks
        drawn.set_ticks(range(len(axis.categories)), axis.categories)
    elif kind is AxisKind.LOG:
        low, high = map(kind.value_at, drawn.get_view_interval())
        powers = 10.0 ** np.arange(0, 308, np.ceil(np.ptp(drawn.get_view_interval()) / np.log(10) / 8))
        values = np.concatenate([-powers, [0], powers])
        if np.count_nonzero((values >= low) & (values <= high)) < 2:
            values = drawn.get_major_locator().tick_values(low, high)
        values = values[(values >= low) & (values <= high)]
        drawn.set_ticks(kind.place(values), [short_number(value, 4) for value in values])
    elif kind is not AxisKind.LINEAR:
        letters = "NS" if kind is AxisKind.LATITUDE else "EW"
        drawn.set_major_formatter(FuncFormatter(lambda degrees, _: degrees_text(degrees, letters)))


def label_scene(axes: Axes, scene: Scene, is_small: bool = False) -> None:
    """Adds the tags and towns that fit without overlapping. The figure must be laid out first."""
    projection, tags = scene.projection, scene.tags()[: 5 if is_small else None]
    # No label may hide a tagged cluster.
    anchors = (axes.transData.transform((projection.x[tag.point], projection.y[tag.point])) for tag in tags)
    taken = [Bbox([anchor, anchor]).padded(4) for anchor in anchors]
    has_towns = projection.is_on_earth and not is_small
    if has_towns:
        draw_scale_bar(axes)
        taken += draw_towns(axes, [], most=1)  # the largest goes before the tags
    for tag in tags:
        number = str(scene.numbers[tag.label])
        for text, (across, up) in product([number] if is_small else [tag.text, number], _TAG_DIRECTIONS):
            style = _tag_style(scene.colour(tag.label), 6 if is_small else 8)
            style["ha"] = "left" if across > 0 else "right"
            drawn = axes.annotate(
                text,
                (projection.x[tag.point], projection.y[tag.point]),
                xytext=(10 * across, (13 + 5 * text.count("\n")) * up),
                textcoords="offset points",
                in_layout=False,
                **style,
            )
            box = drawn.get_window_extent().padded(5)
            if not box.count_overlaps(taken) and axes.bbox.x0 < box.x0 and box.x1 < axes.bbox.x1:
                line = {"arrowstyle": "-", "linewidth": 0.6, "shrinkA": 0, "shrinkB": 0}
                axes.annotate("", drawn.xy, drawn.xyann, textcoords="offset points", arrowprops=line, zorder=2.5)
                drawn.set_zorder(4)
                taken.append(box)
                break
            drawn.remove()
    if has_towns:
        draw_towns(axes, taken, most=15)


def legend_keys(scene: Scene) -> list[Line2D]:
    """Returns a legend entry for each kind of marker in the scene."""
    clustering, keys = scene.clustering, dict[str, dict[str, Any]]()
    if _is_density_image(scene, 1):
        keys["clusters, darker where rows are denser"] = {"marker": "s", "color": COLOURS[0]}
        if clustering.noise:
            keys["noise (in no cluster)"] = {"marker": "s", "color": scene.noise_colour}
    else:
        if (~_is_large(scene) & (clustering.labels != NOISE)).any():
            small = "edge of a cluster" if scene.assigned is None else "at its edge, or assigned to it"
            keys["core of a cluster"] = {"marker": "o", "ms": 8, "color": COLOURS[0], "mew": 0}
            keys[small] = {"marker": "o", "ms": 4, "color": COLOURS[0], "mew": 0}
        if clustering.noise:
            keys["noise (in no cluster)"] = {"marker": "x", "color": GREY}
    if scene.odd_rows is not None:
        keys["oddest rows"] = _ODD
    if scene.outside_note:
        keys[scene.outside_note] = {"ms": 5, **_OUTSIDE} if scene.projection.outside <= _MAX_OUTSIDE else {}
    return [Line2D([], [], linestyle="none", label=name, **style) for name, style in keys.items()]


def _is_density_image(scene: Scene, zoom: float) -> bool:
    return len(scene.clustering.labels) > _MAX_MARKERS * zoom**2


def _is_large(scene: Scene) -> Flags:
    """Flags the points that get a large dot: the core points, or all if there are none, as in `predict`."""
    core = scene.clustering.core
    return core if core is not None and core.any() else np.ones(len(scene.clustering.labels), bool)


def _draw_markers(axes: Axes, scene: Scene, points: Ints, zoom: float) -> None:
    x, y, clustering = scene.projection.x, scene.projection.y, scene.clustering
    size = zoom * float(np.clip(60 / max(len(points), 1) ** 0.33, 2.2, 8))
    is_many = len(points) > _MAX_VECTORS
    style: dict[str, Any] = {"linestyle": "none", "rasterized": is_many, "alpha": 0.6 if is_many else 0.9}
    shades = scene.colour_indices[clustering.labels[points]]
    noise = points[shades == NOISE]
    grey, cross = GREY if len(noise) <= _MUCH_NOISE else scene.noise_colour, size
    if scene.odd_rows is not None:
        grey, cross = scene.noise_colour, max(size, 6)
    axes.plot(x[noise], y[noise], marker="x", color=grey, ms=cross * 0.7, mew=max(cross / 9, 0.35), **style)
    is_core = _is_large(scene)[points]
    for chosen, diameter in ((~is_core, size * 0.6), (is_core, size)):
        for shade, colour in enumerate(COLOURS):
            own = points[chosen & (shades == shade)]
            if len(own):
                axes.plot(x[own], y[own], marker="o", color=colour, ms=diameter, mew=0, **style)


def _pixels(scene: Scene, frame: Viewport, points: Ints, columns: int, rows: int) -> Floats:
    """Returns the density image. A pixel has the colour of its last clustered row, and more rows make it darker."""
    cells = frame.cells(scene.projection.x[points], scene.projection.y[points], columns, rows)
    own = scene.colour_indices[scene.clustering.labels[points]]
    shades = np.full(rows * columns, NOISE)
    shades[cells[own != NOISE]] = own[own != NOISE]
    counts = np.bincount(cells, minlength=rows * columns)
    depth = np.log(np.maximum(counts, 1)) / np.log(max(np.quantile(counts[counts > 0], 0.995), 2))
    image = to_rgba_array([*COLOURS, scene.noise_colour])[shades]
    opacity = np.where(shades == NOISE, _FAINTEST + depth / 2, 1.5 * _FAINTEST + depth)
    image[:, 3] = np.where(counts > 0, opacity, 0)
    image[:, :3] *= 1 - 0.8 * np.clip(opacity - 1, 0, 0.45)[:, None]  # darker, once opaque
    return np.clip(image, 0, 1).reshape(rows, columns, 4)
