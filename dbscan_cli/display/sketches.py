"""Plots in the terminal."""

from string import ascii_lowercase, ascii_uppercase, digits

import numpy as np
from rich.console import Console, Group, RenderableType
from rich.text import Text

from dbscan_cli.display.projection import Curve, Projection, bins
from dbscan_cli.engine.arrays import Flags
from dbscan_cli.engine.clustering import NOISE, Clustering
from dbscan_cli.engine.suggest import Histogram

_MARGIN = 9
_SYMBOLS = digits + ascii_uppercase + ascii_lowercase
_STYLES = [
    f"{shade}{colour}" for shade in ("", "bright_") for colour in ("blue", "green", "red", "magenta", "cyan", "yellow")
]
_BRAILLE_BITS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])


def _width(console: Console) -> int:
    return max(20, min(console.width, 120) - _MARGIN - 2)


def _short(value: float) -> str:
    return next(text for places in (5, 4, 3, 2, 1) if len(text := f"{value:.{places}g}") <= _MARGIN or places == 1)


def _framed(title: str, rows: list[Text], side: dict[int, str], foot: tuple[str, str, str], console: Console) -> Group:
    """`side` labels some rows; `foot` is the left end, the name and the right end of the x axis."""
    upright, tick, corner, level = "|++-" if console.options.ascii_only else "│┤└─"
    width = max(map(len, rows))
    framed = [
        Text.assemble(
            (f"{side.get(number, ''):>{_MARGIN}} {tick if number in side else upright}", "dim"), row, no_wrap=True
        )
        for number, row in enumerate(rows)
    ]
    left, name, right = foot
    labels = left + name.center(width - len(left) - len(right)) + right
    axis = f"{'':{_MARGIN}} {corner}{level * width}\n{'':{_MARGIN + 2}}{labels}"
    return Group(Text(title, "bold"), *framed, Text(axis, "dim", no_wrap=True))


def _braille(dots: Flags, console: Console) -> list[str]:
    cells = np.einsum("rick,ik->rc", dots.reshape(-1, 4, dots.shape[1] // 2, 2), _BRAILLE_BITS).tolist()
    plain = console.options.ascii_only
    return ["".join(" " if not cell else "*" if plain else chr(0x2800 + cell) for cell in row) for row in cells]


def curve_sketch(
    curve: Curve, eps: float, label: str, title: str, console: Console, height: int = 10
) -> RenderableType:
    width = _width(console)
    values = np.interp(np.linspace(curve.ranks[0], curve.ranks[-1], 2 * width), curve.ranks, curve.values)
    levels, down = bins(curve.top - values, 4 * height, 0, curve.top), np.arange(4 * height)[:, None]
    rows = _braille((down <= levels) & (down >= np.minimum(np.append(levels[0], levels[:-1] + 1), levels)), console)
    marked = int(bins(np.array([curve.top - eps]), height, 0, curve.top)[0])
    texts = [Text(row, "blue") for row in rows]
    rule, note = "-" if console.options.ascii_only else "┄", f" suggested eps {label}"
    cells = [(rule, "red") if char == " " else (char, "blue") for char in rows[marked][: width - len(note)]]
    texts[marked] = Text.assemble(*cells, (note, "bold red"))
    side = {0: _short(curve.top), height - 1: "0", marked: _short(eps)}
    return _framed(title, texts, side, ("1", "rows, farthest first", f"{curve.ranks[-1]:,}"), console)


def histogram_sketch(
    histogram: Histogram, mark: float | None, title: str, name: str, console: Console, height: int = 4
) -> RenderableType:
    edges, heights = histogram
    each = max(1, _width(console) // len(heights))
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
    return _framed(
        title, rows, {0: f"{heights.max():,}", height - 1: "0"}, (_short(edges[0]), name, _short(edges[-1])), console
    )


def cluster_sketch(
    projection: Projection, clustering: Clustering, title: str, console: Console, height: int = 20
) -> RenderableType:
    """A cell shows the symbol of a cluster in it, else a dot for noise."""
    x, y, width = projection.x, projection.y, _width(console)
    if not len(x):
        return Text("There are no points to plot.")
    (left, right), (bottom, top) = (x.min(), x.max()), (y.min(), y.max())
    cells = (height - 1 - bins(y, height, bottom, top)) * width + bins(x, width, left, right)
    grid = np.full(height * width, NOISE - 1)
    grid[cells] = NOISE
    member = clustering.labels != NOISE
    grid[cells[member]] = clustering.labels[member]
    marks = [
        (_SYMBOLS[label % len(_SYMBOLS)], _STYLES[label % len(_STYLES)])
        if label >= 0
        else (" ."[label == NOISE], "dim")
        for label in grid.tolist()
    ]
    key = "symbols are clusters, dots are noise"
    if clustering.core is None and "centre" in clustering.per_cluster:
        across, up = projection.of_centres(clustering.per_cluster["centre"])
        for cell in (height - 1 - bins(up, height, bottom, top)) * width + bins(across, width, left, right):
            marks[cell], key = ("+", "bold reverse"), "symbols are clusters, + marks a centre"
    rows = [Text.assemble(*marks[start : start + width]) for start in range(0, len(marks), width)]
    side = {
        0: _short(top),
        height // 2: "PC 2" if projection.is_principal else projection.names[1][:_MARGIN],
        height - 1: _short(bottom),
    }
    return Group(
        _framed(title, rows, side, (_short(left), projection.names[0], _short(right)), console),
        Text(f"{'':{_MARGIN + 2}}{key}", "dim"),
    )
