"""Plots in the terminal."""

from itertools import chain, cycle
from string import ascii_lowercase, ascii_uppercase

import numpy as np
from rich.console import Console, Group, RenderableType
from rich.text import Text

from dbscan_cli.display.distances import DistanceUnit
from dbscan_cli.display.kdist_charts import Curve
from dbscan_cli.display.projection import bins
from dbscan_cli.display.scene import Scene
from dbscan_cli.engine.arrays import Flags, Ints
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.histograms import Histogram

_MARGIN = 9
_STYLES = [
    f"{shade}{colour}" for shade in ("", "bright_") for colour in ("blue", "green", "red", "magenta", "cyan", "yellow")
]
_NOISE_MARKS = ".:;%"  # by rising density
_CHARACTER_SHAPE = 2  # its height over its width
_BRAILLE_BITS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])


def _width(console: Console) -> int:
    return max(20, min(console.width, 120) - _MARGIN - 2)


def _short(value: float) -> str:
    """Returns a coordinate with as many digits as help and fit the margin."""
    if 1e5 <= abs(value) < 1e8:
        return f"{value:.0f}"
    return next(text for places in (5, 4, 3, 2, 1) if len(text := f"{value:.{places}g}") <= _MARGIN or places == 1)


def _framed(title: str, rows: list[Text], side: dict[int, str], foot: tuple[str, str, str], console: Console) -> Group:
    """Draws axes around rows. `side` labels some of them; `foot` is the x axis's left end, name and right end."""
    upright, tick, corner, level = "|++-" if console.options.ascii_only else "│┤└─"
    width = max(map(len, rows))
    framed = [
        Text.assemble(
            (f"{side.get(number, ''):>{_MARGIN}} {tick if number in side else upright}", "dim"), row, no_wrap=True
        )
        for number, row in enumerate(rows)
    ]
    left, name, right = foot
    labels = left + f" {name} ".center(width - len(left) - len(right)) + right
    axis = f"{'':{_MARGIN}} {corner}{level * width}\n{'':{_MARGIN + 2}}{labels}"
    return Group(Text(title, "bold"), *framed, Text(axis, "dim", no_wrap=True))


def _braille(dots: Flags, console: Console) -> list[str]:
    cells = np.einsum("rick,ik->rc", dots.reshape(-1, 4, dots.shape[1] // 2, 2), _BRAILLE_BITS).tolist()
    plain = console.options.ascii_only
    return ["".join(" " if not cell else "*" if plain else chr(0x2800 + cell) for cell in row) for row in cells]


def curve_sketch(
    curve: Curve, eps: float, label: str, unit: DistanceUnit, title: str, console: Console, height: int = 10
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
    side = {0: unit.spell(curve.top), height - 1: unit.spell(0), marked: unit.spell(eps)}
    return _framed(title, texts, side, ("1", "rows, farthest first", f"{curve.ranks[-1]:,}"), console)


def histogram_sketch(
    histogram: Histogram,
    mark: float | None,
    unit: DistanceUnit,
    title: str,
    name: str,
    console: Console,
    height: int = 4,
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
    foot = unit.spell(edges[0]), name, unit.spell(edges[-1])
    return _framed(title, rows, {0: f"{heights.max():,}", height - 1: "0"}, foot, console)


def cluster_sketch(scene: Scene, console: Console, height: int = 24) -> RenderableType:
    """Draws each cell as what most of its rows are: a cluster's symbol, or a mark for how dense the noise is."""
    projection, frame = scene.projection, scene.projection.frame
    if not len(projection.x):
        return Text("There are no points to plot.")
    width, height = _grid_size(projection.shape, _width(console), height)
    cells = frame.cells(projection.x[projection.inside], projection.y[projection.inside], width, height)
    counts = np.bincount(cells, minlength=width * height)
    labels = _commonest(cells, scene.clustering.labels[projection.inside], width * height)
    # Each mark stands for the same factor more rows than the one before.
    depths = bins(np.log(np.maximum(counts, 1)), len(_NOISE_MARKS), 0, np.log(max(counts.max(), 16)))
    symbols, symbol_key = _symbols(scene, labels)
    marks = [(" ", "")] * len(counts)
    for cell in np.flatnonzero(counts):
        marks[cell] = _mark(symbols.get(labels[cell]), scene.numbers[labels[cell]], depths[cell])
    keys = ["symbols are clusters, bold where dense"]
    if scene.clustering.noise:
        keys.append(f"{' '.join(_NOISE_MARKS)} are noise, by density")
    if scene.centres is not None:
        x, y = scene.centres
        for cell in frame.cells(x, y, width, height)[frame.holds(x, y)]:
            marks[cell] = "+", "bold reverse"
        keys.append("+ is a centre")
    notes = ["; ".join(keys), symbol_key, scene.outside_note]
    rows = [Text.assemble(*marks[start : start + width]) for start in range(0, len(marks), width)]
    side = {
        0: _short(frame.top),
        height // 2: "PC 2" if projection.is_principal else projection.names[1][:_MARGIN],
        height - 1: _short(frame.bottom),
    }
    return Group(
        _framed(scene.title, rows, side, (_short(frame.left), projection.names[0], _short(frame.right)), console),
        *(Text(f"{'':{_MARGIN + 2}}{note}", "dim") for note in notes if note),
    )


def _grid_size(shape: float | None, width: int, height: int) -> tuple[int, int]:
    """Returns the columns and rows, within those given, that come nearest to a shape."""
    if shape is None:
        return width, height * 3 // 4
    rows = width * shape / _CHARACTER_SHAPE
    if rows <= height:
        return width, max(round(rows), 5)
    return max(round(width * height / rows), width // 3), height


def _commonest(cells: Ints, labels: Ints, count: int) -> Ints:
    """Returns the label that most of each cell's rows have; NOISE for an empty cell."""
    span = int(labels.max(initial=NOISE)) + 2
    pairs, votes = np.unique(cells.astype(np.int64) * span + labels + 1, return_counts=True)
    pairs = pairs[np.argsort(votes, kind="stable")]
    commonest = np.full(count, NOISE)
    commonest[pairs // span] = pairs % span - 1
    return commonest


def _symbols(scene: Scene, drawn: Ints) -> tuple[dict[int, str], str | None]:
    """Returns a symbol for each label drawn, and a key unless the symbols are the clusters' own numbers."""
    labels = scene.ranking[np.isin(scene.ranking, drawn)].tolist()
    numbers = scene.numbers[labels].tolist()
    if max(numbers, default=0) < 10:
        return dict(zip(labels, map(str, numbers), strict=True)), None
    # Capitals are for the largest clusters alone.
    symbols = dict(zip(labels, chain(ascii_uppercase, cycle(ascii_lowercase)), strict=False))
    key = ", ".join(f"{symbols[label]} = {scene.numbers[label]}" for label in labels[:5])
    return symbols, f"the largest: {key}"


def _mark(symbol: str | None, number: int, depth: int) -> tuple[str, str]:
    if symbol is None:
        return _NOISE_MARKS[depth], "dim"
    style = _STYLES[number % len(_STYLES)]
    return symbol, f"bold {style}" if depth >= len(_NOISE_MARKS) // 2 else style
