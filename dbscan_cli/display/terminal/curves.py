"""The curves and histograms of `kdist`."""

import numpy as np
from rich.console import Console, Group, RenderableType
from rich.text import Text

from dbscan_cli.display.distances import DistanceUnit
from dbscan_cli.display.kdist_charts import Curve
from dbscan_cli.display.projection import bins
from dbscan_cli.display.terminal.frame import MARGIN, framed, plot_width
from dbscan_cli.engine.arrays import Flags, Floats
from dbscan_cli.engine.histograms import Histogram
from dbscan_cli.results.charts import EpsChart
from dbscan_cli.results.report import KdistReport

_BRAILLE_BITS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])


def _braille(dots: Flags, console: Console) -> list[str]:
    is_plain = console.options.ascii_only
    cells = np.einsum("rick,ik->rc", dots.reshape(-1, 4, dots.shape[1] // 2, 2), _BRAILLE_BITS).tolist()

    def character(cell: int) -> str:
        if not cell:
            return " "
        return "*" if is_plain else chr(0x2800 + cell)

    return ["".join(map(character, row)) for row in cells]


def _line(values: Floats, top: float, height: int, console: Console) -> list[str]:
    """Returns the rows of an unbroken line through values from 0 to `top`, two to a character."""
    levels, down = bins(top - values, 4 * height, 0, top), np.arange(4 * height)[:, None]
    before = np.append(levels[0], levels[:-1])
    joins = (down > np.minimum(before, levels)) & (down < np.maximum(before, levels))
    return _braille((down == levels) | joins, console)


def curve_sketch(
    curve: Curve, eps: float, label: str, unit: DistanceUnit, title: str, console: Console
) -> RenderableType:
    width, height = plot_width(console), 10
    values = np.interp(np.linspace(curve.ranks[0], curve.ranks[-1], 2 * width), curve.ranks, curve.values)
    rows = _line(values, curve.top, height, console)
    marked = int(bins(np.array([curve.top - eps]), height, 0, curve.top)[0])
    texts = [Text(row, "blue") for row in rows]
    rule, note = "-" if console.options.ascii_only else "┄", f" suggested eps {label}"
    cells = [(rule, "red") if char == " " else (char, "blue") for char in rows[marked][: width - len(note)]]
    texts[marked] = Text.assemble(*cells, (note, "bold red"))
    side = {0: unit.spell(curve.top), height - 1: unit.spell(0), marked: unit.spell(eps)}
    return framed(title, texts, side, ("1", "rows, farthest first", f"{curve.ranks[-1]:,}"), console)


def eps_sketch(by_eps: EpsChart, report: KdistReport, unit: DistanceUnit, console: Console) -> RenderableType:
    """Draws the clusters above the noise, along one axis of eps, and marks under them the values that stand out."""
    width, logs, high, low = plot_width(console), np.log(by_eps.eps), 6, 4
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
        keys.append(f"{starts}{lasts} the clusters last")
    rows = [*(Text(row, "blue") for row in clusters), *(Text(row, "yellow") for row in noise), Text.assemble(*marks)]
    side = {0: f"{most:,}", 2: "clusters", high - 1: "1", high: "100%", high + 1: "noise", high + low - 1: "0%"}
    title = "Clusters (log scale) and noise at each eps" + (", from a sample" if by_eps.is_sampled else "")
    foot = unit.spell(by_eps.eps[0]), "eps (log scale)", unit.spell(by_eps.eps[-1])
    return Group(framed(title, rows, side, foot, console), Text(" " * (MARGIN + 2) + "   ".join(keys), "dim"))


def histogram_sketch(
    histogram: Histogram, mark: float | None, unit: DistanceUnit, title: str, name: str, console: Console
) -> RenderableType:
    edges, heights = histogram
    height = 4
    each = max(1, plot_width(console) // len(heights))
    eighths = np.ceil(heights / max(heights.max(), 1) * 8 * height).astype(int)
    blocks = " ....####" if console.options.ascii_only else " ▁▂▃▄▅▆▇█"
    styles = ["yellow" if mark is not None and edge < mark else "blue" for edge in edges[:-1]]
    rows = [
        Text.assemble(
            *(
                (blocks[level] * each, style)
                for level, style in zip(np.clip(eighths - 8 * row, 0, 8), styles, strict=True)
            )
        )
        for row in reversed(range(height))
    ]
    foot = unit.spell(edges[0]), name, unit.spell(edges[-1])
    return framed(title, rows, {0: f"{heights.max():,}", height - 1: "0"}, foot, console)
