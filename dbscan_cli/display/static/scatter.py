"""Draws a clustering's rows: as markers while they can be told apart, and then as pixels shaded by their count."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from dbscan_cli.display.charts import GREY
from dbscan_cli.display.scene import COLOURS, NOISE_COLOUR, Scene
from dbscan_cli.display.static.chart import tag_box
from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.clustering import NOISE

_MOST_MARKERS, _MOST_VECTORS = 30_000, 3000
_CELLS_PER_INCH = 62
_SPARSE = 0.03  # where fewer of the cells are filled, they are made larger
_FAINTEST = 0.38  # the opacity of a cell with one row
_CENTRE: dict[str, Any] = {"marker": "P", "mfc": "white", "mec": "black"}
_OUTSIDE: dict[str, Any] = {"marker": "D", "mfc": "none", "mec": NOISE_COLOUR, "mew": 0.8}


def draw_scene(axes: Axes, scene: Scene, inches: tuple[float, float], zoom: float = 1) -> None:
    """Draws on axes of about that size. `zoom` scales the markers, for small panels."""
    projection, frame = scene.projection, scene.projection.frame.padded()
    points = np.flatnonzero(projection.inside)
    if projection.z is not None:
        points = points[np.argsort(projection.z[points])]  # what is higher hides what is lower
    if _is_shaded(scene, zoom):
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
        axes.plot(x, y, linestyle="none", ms=5 * zoom, clip_on=False, rasterized=len(x) > _MOST_VECTORS, **_OUTSIDE)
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
            **tag_box(scene.colour(tag.label), 8.5 if zoom >= 1 else 6),
        ).set_in_layout(False)
    axes.set(xlim=frame[:2], ylim=frame[2:], aspect=projection.aspect or "auto")


def legend_keys(scene: Scene) -> list[Line2D]:
    """Returns a key for each kind of mark that the scene has."""
    clustering, keys = scene.clustering, dict[str, dict[str, Any]]()
    if _is_shaded(scene, 1):
        keys["clusters, deeper where rows are denser"] = {"marker": "s", "color": COLOURS[0]}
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


def _is_shaded(scene: Scene, zoom: float) -> bool:
    return len(scene.clustering.labels) > _MOST_MARKERS * zoom**2


def _draw_markers(axes: Axes, scene: Scene, points: Ints, zoom: float) -> None:
    x, y, clustering = scene.projection.x, scene.projection.y, scene.clustering
    size = zoom * float(np.clip(60 / max(len(points), 1) ** 0.33, 2.2, 8))
    is_many = len(points) > _MOST_VECTORS
    style: dict[str, Any] = {"linestyle": "none", "rasterized": is_many, "alpha": 0.6 if is_many else 0.9}
    shades = scene.shades[clustering.labels[points]]
    noise = points[shades == NOISE]
    axes.plot(x[noise], y[noise], marker="x", color=NOISE_COLOUR, ms=size * 0.7, mew=max(size / 9, 0.35), **style)
    is_core = np.ones(len(points), bool) if clustering.core is None else clustering.core[points]
    for chosen, diameter in ((~is_core, size * 0.5), (is_core, size)):
        for shade, colour in enumerate(COLOURS):
            own = points[chosen & (shades == shade)]
            if len(own):
                axes.plot(x[own], y[own], marker="o", color=colour, ms=diameter, mew=0, **style)


def _pixels(scene: Scene, points: Ints, columns: int, rows: int) -> Floats:
    """Returns an image in which a cell has the colour of its last row, and is more opaque the more rows it holds."""
    projection = scene.projection
    cells = projection.frame.padded().cells(projection.x[points], projection.y[points], columns, rows)
    shades = np.full(rows * columns, NOISE)
    shades[cells] = scene.shades[scene.clustering.labels[points]]
    counts = np.bincount(cells, minlength=rows * columns)
    depth = np.log(np.maximum(counts, 1)) / np.log(max(np.quantile(counts[counts > 0], 0.995), 2))
    image = to_rgba_array([*COLOURS, NOISE_COLOUR])[shades]
    image[:, 3] = np.where(counts > 0, np.minimum(_FAINTEST + depth, 1), 0)
    image[:, :3] *= 1 - 0.35 * np.clip(depth - (1 - _FAINTEST), 0, 1)[:, None] / _FAINTEST  # darker, once opaque
    return np.clip(image, 0, 1).reshape(rows, columns, 4)
