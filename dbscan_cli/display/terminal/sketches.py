"""Text plots for the terminal: a clustering, and the curves and histograms of `kdist`."""

from itertools import chain, cycle
from string import ascii_lowercase, ascii_uppercase

import numpy as np
from rich.console import Console, Group, RenderableType
from rich.text import Text

from dbscan_cli.display.charts import DistanceUnit
from dbscan_cli.display.kdist_charts import Curve
from dbscan_cli.display.projection import AxisKind, bins
from dbscan_cli.display.scene import Scene
from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.histograms import Histogram
from dbscan_cli.results.report import EpsChart, KdistReport

_MARGIN = 9
_STYLES = [
    f"{shade}{colour}" for shade in ("", "bright_") for colour in ("blue", "green", "red", "magenta", "cyan", "yellow")
]
_NOISE_MARKS = ".:;%"  # by rising density
_CHARACTER_SHAPE = 2  # a character's height over its width
_BRAILLE_BITS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])


def _plot_width(console: Console) -> int:
    return max(20, min(console.width, 120) - _MARGIN - 2)


def _framed(title: str, rows: list[Text], side: dict[int, str], foot: tuple[str, str, str], console: Console) -> Group:
    """Adds axes to rows of text. `side` has y labels by row, and `foot` the x axis's start, name and end."""
    upright, tick, corner, level = "|++-" if console.options.ascii_only else "│┤└─"
    width = max(map(len, rows))
    labels = [f"{side.get(row, ''):>{_MARGIN}} {tick if row in side else upright}" for row in range(len(rows))]
    lines = [Text.assemble((label, "dim"), row, no_wrap=True) for label, row in zip(labels, rows, strict=True)]
    left, name, right = foot
    ticks = left + f" {name} ".center(width - len(left) - len(right)) + right
    axis = f"{'':{_MARGIN}} {corner}{level * width}\n{'':{_MARGIN + 2}}{ticks}"
    return Group(Text(title, "bold"), *lines, Text(axis, "dim", no_wrap=True))


def cluster_sketch(scene: Scene, console: Console, height: int = 24) -> RenderableType:
    """Draws each grid cell as the symbol of its most common cluster, or as a mark for the density of its noise."""
    projection, frame = scene.projection, scene.projection.frame
    if not len(projection.x):
        return Text("There are no points to plot.")
    width, height = _grid_size(projection.shape, _plot_width(console), height)
    cells = frame.cells(projection.x[projection.inside], projection.y[projection.inside], width, height)
    counts = np.bincount(cells, minlength=width * height)
    labels = _majority_labels(cells, scene.clustering.labels[projection.inside], width * height)
    # The density levels are on a log scale.
    depths = bins(np.log(np.maximum(counts, 1)), len(_NOISE_MARKS), 0, np.log(max(counts.max(), 16)))
    symbols, symbol_key = _symbols(scene, labels)
    marks = [(" ", "")] * len(counts)
    for cell in np.flatnonzero(counts):
        marks[cell] = _mark(symbols.get(labels[cell]), scene.numbers[labels[cell]], depths[cell])
    keys = ["symbols are clusters, bold where dense"]
    if scene.clustering.noise:
        keys.append(f"{' '.join(_NOISE_MARKS)} are noise, by density")
    notes = ["; ".join(keys), symbol_key, scene.outside_note]
    rows = [Text.assemble(*marks[start : start + width]) for start in range(0, len(marks), width)]
    across, up = (axis.kind for axis in projection.axes[:2])
    foot = _axis_end(across, frame.left), projection.names[0], _axis_end(across, frame.right)
    side = {
        0: _axis_end(up, frame.top),
        height // 2: projection.names[1].replace("principal component", "PC").partition(" (")[0][:_MARGIN],
        height - 1: _axis_end(up, frame.bottom),
    }
    return Group(
        _framed(scene.title, rows, side, foot, console),
        *(Text(f"{'':{_MARGIN + 2}}{note}", "dim") for note in notes if note),
    )


def _grid_size(shape: float | None, width: int, height: int) -> tuple[int, int]:
    """Returns the columns and rows of a grid that fits `width` and `height` and is close to `shape`."""
    if shape is None:
        return width, height * 3 // 4
    rows = width * shape / _CHARACTER_SHAPE
    if rows <= height:
        return width, max(round(rows), 5)
    return max(round(width * height / rows), width // 3), height


def _majority_labels(cells: Ints, labels: Ints, count: int) -> Ints:
    """Returns the most common label in each grid cell, or NOISE for an empty cell."""
    span = int(labels.max(initial=NOISE)) + 2
    pairs, votes = np.unique(cells.astype(np.int64) * span + labels + 1, return_counts=True)
    pairs = pairs[np.argsort(votes, kind="stable")]
    commonest = np.full(count, NOISE)
    commonest[pairs // span] = pairs % span - 1
    return commonest


def _symbols(scene: Scene, drawn: Ints) -> tuple[dict[int, str], str | None]:
    """Returns a symbol for each label drawn, and a legend unless the symbols are the clusters' own numbers."""
    labels = scene.ranking[np.isin(scene.ranking, drawn)].tolist()
    numbers = scene.numbers[labels].tolist()
    if max(numbers, default=0) < 10:
        return dict(zip(labels, map(str, numbers), strict=True)), None
    # The largest clusters get unique capitals, and the rest share the lowercase letters.
    symbols = dict(zip(labels, chain(ascii_uppercase, cycle(ascii_lowercase)), strict=False))
    key = ", ".join(f"{symbols[label]} = {scene.numbers[label]}" for label in labels[:5])
    return symbols, f"the largest: {key}"


def _mark(symbol: str | None, number: int, depth: int) -> tuple[str, str]:
    if symbol is None:
        return _NOISE_MARKS[depth], "dim"
    style = _STYLES[number % len(_STYLES)]
    return symbol, f"bold {style}" if depth >= len(_NOISE_MARKS) // 2 else style


def _axis_end(kind: AxisKind, place: float) -> str:
    if kind is AxisKind.LAYOUT:
        return ""
    if kind is AxisKind.TIME:
        return str(np.datetime64(round(place * 86_400), "s")).replace("T", " ")
    return _short(kind.value_at(place))


def _short(value: float) -> str:
    """Formats a coordinate with up to five significant digits, to fit the margin."""
    if 1e5 <= abs(value) < 1e8:
        return f"{value:.0f}"
    return next(text for places in (5, 4, 3, 2, 1) if len(text := f"{value:.{places}g}") <= _MARGIN or places == 1)


def _line(values: Floats, top: float, height: int, console: Console) -> list[str]:
    """Draws a continuous line through values from 0 to `top` in Braille characters, which have 4 by 2 dots."""
    levels, down = bins(top - values, 4 * height, 0, top), np.arange(4 * height)[:, None]
    before = np.append(levels[0], levels[:-1])
    dots = (down == levels) | ((down > np.minimum(before, levels)) & (down < np.maximum(before, levels)))
    patterns = np.einsum("rick,ik->rc", dots.reshape(height, 4, -1, 2), _BRAILLE_BITS).tolist()
    marks = "*" * 255 if console.options.ascii_only else map(chr, range(0x2801, 0x2900))
    characters = [" ", *marks]
    return ["".join(characters[bits] for bits in row) for row in patterns]


def curve_sketch(
    curve: Curve, eps: float, label: str, unit: DistanceUnit, title: str, console: Console
) -> RenderableType:
    width, height = _plot_width(console), 10
    values = np.interp(np.linspace(curve.ranks[0], curve.ranks[-1], 2 * width), curve.ranks, curve.values)
    rows = _line(values, curve.top, height, console)
    marked = int(bins(np.array([curve.top - eps]), height, 0, curve.top)[0])
    texts = [Text(row, "blue") for row in rows]
    rule, note = "-" if console.options.ascii_only else "┄", f" suggested eps {label}"
    cells = [(rule, "red") if char == " " else (char, "blue") for char in rows[marked][: width - len(note)]]
    texts[marked] = Text.assemble(*cells, (note, "bold red"))
    side = {0: unit.format(curve.top), height - 1: unit.format(0), marked: unit.format(eps)}
    return _framed(title, texts, side, ("1", "rows, farthest first", f"{curve.ranks[-1]:,}"), console)


def eps_sketch(by_eps: EpsChart, report: KdistReport, unit: DistanceUnit, console: Console) -> RenderableType:
    """Plots the number of clusters and the share of noise against eps, and marks the notable eps values below."""
    width, logs, high, low = _plot_width(console), np.log(by_eps.eps), 6, 4
    across = np.linspace(logs[0], logs[-1], 2 * width)
    most = max(int(by_eps.clusters.max()), 2)
    clusters = _line(np.interp(across, logs, np.log(np.maximum(by_eps.clusters, 1))), np.log(most), high, console)
    noise = _line(np.interp(across, logs, by_eps.noise_share), 1, low, console)

    def column(eps: float) -> int:
        return int(bins(np.log([eps]), width, logs[0], logs[-1])[0])

    starts, lasts, suggested, other = "[=^o" if console.options.ascii_only else "┣━▲△"
    marks, keys = [(" ", "")] * width, [f"{suggested} suggested"]
    for stretch in report["lasting"]:
        for place in range(column(stretch["low"]), column(stretch["high"]) + 1):
            marks[place] = lasts, "green"
    for stretch in report["lasting"]:
        marks[column(stretch["low"])] = starts, "green"
    for alternative in report["alternatives"]:
        marks[column(alternative["eps"])] = other, "bold red"
    marks[column(report["eps"] or 0)] = suggested, "bold red"
    if report["alternatives"]:
        keys.append(f"{other} nearly as good")
    if report["lasting"]:
        keys.append(f"{starts}{lasts} stable clusters")
    rows = [*(Text(row, "blue") for row in clusters), *(Text(row, "yellow") for row in noise), Text.assemble(*marks)]
    side = {0: f"{most:,}", 2: "clusters", high - 1: "1", high: "100%", high + 1: "noise", high + low - 1: "0%"}
    title = "Clusters (log scale) and noise at each eps" + (", from a sample" if by_eps.is_sampled else "")
    foot = unit.format(by_eps.eps[0]), "eps (log scale)", unit.format(by_eps.eps[-1])
    return Group(_framed(title, rows, side, foot, console), Text(" " * (_MARGIN + 2) + "   ".join(keys), "dim"))


def histogram_sketch(
    histogram: Histogram, mark: float | None, unit: DistanceUnit, title: str, name: str, console: Console
) -> RenderableType:
    edges, heights = histogram
    height = 4
    each = max(1, _plot_width(console) // len(heights))
    eighths = np.ceil(heights / max(heights.max(), 1) * 8 * height).astype(int)
    blocks = " ....####" if console.options.ascii_only else " ▁▂▃▄▅▆▇█"
    styles = ["yellow" if mark is not None and edge < mark else "blue" for edge in edges[:-1]]
    levels = np.clip(eighths - 8 * np.arange(height)[::-1, None], 0, 8).tolist()
    rows = [Text.assemble(*zip((blocks[level] * each for level in row), styles, strict=True)) for row in levels]
    foot = unit.format(edges[0]), name, unit.format(edges[-1])
    return _framed(title, rows, {0: f"{heights.max():,}", height - 1: "0"}, foot, console)
