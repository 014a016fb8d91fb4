"""Arranges each command's figure, and saves it."""

import io
import textwrap
import warnings
from math import ceil, sqrt
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from dbscan_cli.display.charts import GREY, RED, Chart
from dbscan_cli.display.compare_summary import Panel
from dbscan_cli.display.projection import LAYOUT_NOTE, Projection
from dbscan_cli.display.scene import MAX_TAGS, Scene
from dbscan_cli.display.static.drawing import draw_chart, draw_scene, label_scene, legend_keys
from dbscan_cli.errors import counted
from dbscan_cli.io.files.outputs import Output

_USUAL_SHAPE = 0.75  # height over width, for axes with no common scale
_SIDE_WIDTH = 2.9  # inches, for the key and the tree
_KEY_HEIGHT = 0.36  # inches for each cluster
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,  # show full coordinates, with no offset
    "axes.formatter.limits": (-5, 8),
    "figure.dpi": 130,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.1,
}


class _Picture(Figure):
    """A figure that a notebook can show. A plain one is shown only after pyplot has started its backend."""

    def _repr_png_(self) -> bytes:
        return _encoded(self, "png")


@rc_context(_STYLE)
def _encoded(figure: Figure, file_format: str) -> bytes:
    drawn = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # such as a glyph that the font lacks
        figure.savefig(drawn, format=file_format)
    return drawn.getvalue()


def save(figure: Figure, output: Output) -> None:
    # Draw to memory first: after a failed write, matplotlib's PDF backend raises again during cleanup.
    drawn = _encoded(figure, output.path.suffix.lower().lstrip("."))
    with output.writing() as file:
        file.write(drawn)


def _inches(projection: Projection, area: float, widest: float, tallest: float) -> tuple[float, float]:
    """Returns the width and height of axes with the same aspect ratio as the frame."""
    shape = projection.shape or _USUAL_SHAPE
    if projection.is_on_earth:  # a map grows to fill its axes, so it need not be a sliver
        shape = min(max(shape, 0.4), 1)
    width = min(sqrt(area / shape), widest, tallest / shape)
    return width, width * shape


@rc_context(_STYLE)
def cluster_figure(scene: Scene, tree: Chart | None) -> Figure:
    width, height = _inches(scene.projection, area=42, widest=11, tallest=7.5)
    has_key = bool(scene.names) or (scene.projection.is_on_earth and len(scene.ranking) > 0)
    # The extra inches are for the title, the ticks and the legend.
    if tree is None and not has_key:
        figure = _Picture(figsize=(max(width + 0.9, 6.4), height + 1.25), layout="constrained")
        axes = figure.add_subplot()
    else:
        side_height = max(height, 5 if has_key and tree is not None else 4)
        figure = _Picture(figsize=(width + _SIDE_WIDTH + 1.4, side_height + 1.25), layout="constrained")
        grid = figure.add_gridspec(1 + (has_key and tree is not None), 2, width_ratios=[width, _SIDE_WIDTH])
        axes = figure.add_subplot(grid[:, 0])
        if has_key:
            _draw_key(figure.add_subplot(grid[0, 1]), scene, int(side_height / grid.nrows / _KEY_HEIGHT) - 1)
        if tree is not None:
            draw_chart(figure.add_subplot(grid[-1, 1]), tree)
    figure.suptitle(scene.title)
    if scene.projection.is_layout:
        axes.set_xlabel(LAYOUT_NOTE, fontsize=9, color=GREY)
    elif not scene.projection.is_on_earth:
        axes.set(xlabel=scene.projection.names[0], ylabel=scene.projection.names[1])
    draw_scene(axes, scene, (width, height))
    if keys := legend_keys(scene):
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False, fontsize=9)
    _add_labels(figure, [(axes, scene)], is_small=False)
    return figure


def _draw_key(axes: Axes, scene: Scene, count: int) -> None:
    """Lists the largest clusters with their sizes, names and towns."""
    most_lines = 3 if 2 * len(scene.ranking) <= count else 1
    count, keys = min(count, MAX_TAGS), []
    for label, place in zip(scene.ranking[:count].tolist(), scene.places(count), strict=True):
        size = ", ".join(filter(None, [counted(scene.clustering.sizes[label], "row"), place]))
        lines = [f"{scene.numbers[label]} · {size}", scene.names.get(label, "")]
        text = "\n".join(textwrap.fill(line, 52, max_lines=most_lines, placeholder="...") for line in lines if line)
        keys.append(Line2D([], [], linestyle="none", marker="o", color=scene.colour(label), label=text))
    style = {"fontsize": 8, "handletextpad": 0.2, "labelspacing": 0.8, "borderaxespad": 0, "alignment": "left"}
    axes.legend(handles=keys, title=f"Largest {scene.noun}s", loc="upper left", frameon=False, **style)
    axes.set_axis_off()


def _add_labels(figure: Figure, scenes: list[tuple[Axes, Scene]], is_small: bool) -> None:
    """Lays the figure out, so that the sizes of labels are known, and adds them."""
    with warnings.catch_warnings(action="ignore"):  # such as a glyph that the font lacks
        for _ in range(2):  # after one pass, axes with a fixed aspect can still push their labels off the figure
            figure.draw_without_rendering()
        figure.set_layout_engine("none")
        for axes, scene in scenes:
            label_scene(axes, scene, is_small)


@rc_context(_STYLE)
def kdist_figure(charts: list[Chart]) -> Figure:
    """Returns the first chart at full height, and the others in columns of two beside it."""
    columns = ceil((len(charts) - 1) / 2)
    figure = _Picture(figsize=(4.4 + 4.2 * columns, 6), layout="constrained")
    grid = figure.add_gridspec(2, 1 + columns, width_ratios=[1.1, 1.2, 0.9][: 1 + columns])
    draw_chart(figure.add_subplot(grid[:, 0]), charts[0])
    for place, chart in enumerate(charts[1:]):
        column, row = divmod(place, 2)
        is_alone = row == 0 and chart is charts[-1]
        draw_chart(figure.add_subplot(grid[slice(None) if is_alone else row, 1 + column]), chart)
    return figure


@rc_context(_STYLE)
def comparison_figure(runs: list[Panel], inertia: Chart | None) -> Figure:
    projection = runs[0].scene.projection
    panels = len(runs) if inertia is None else len(runs) + 1
    width, height = _inches(projection, area=6, widest=4, tallest=3)
    columns = min(panels, max(3, ceil(sqrt(panels))))
    rows = ceil(panels / columns)
    size = max((max(width, 2.5) + 0.5) * columns, 5), (max(height, 1.2) + 0.8) * rows + 0.4
    figure = _Picture(figsize=size, layout="constrained")
    for number, (_, scene, is_best) in enumerate(runs, 1):
        axes = figure.add_subplot(rows, columns, number)
        draw_scene(axes, scene, (width, height), zoom=0.55)
        axes.set_title(scene.title, fontsize=9)
        if is_best:
            axes.title.set(color=RED, fontweight="bold")
        axes.tick_params(labelsize=7)
    if inertia is not None:
        axes = figure.add_subplot(rows, columns, panels)
        draw_chart(axes, inertia)
        axes.title.set_fontsize(9)
        axes.tick_params(labelsize=7)
    note = runs[0].scene.outside_note
    caption = LAYOUT_NOTE if projection.is_layout else projection.names[0]
    figure.supxlabel(caption if note is None else f"{caption}  (◇ {note})", fontsize=10)
    figure.supylabel(projection.names[1], fontsize=10)
    _add_labels(figure, [(axes, run.scene) for axes, run in zip(figure.axes, runs, strict=False)], is_small=True)
    return figure
