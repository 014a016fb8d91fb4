"""A clustering as a grid of characters."""

from itertools import chain, cycle
from string import ascii_lowercase, ascii_uppercase

import numpy as np
from rich.console import Console, Group, RenderableType
from rich.text import Text

from dbscan_cli.display.projection import bins
from dbscan_cli.display.scene import Scene
from dbscan_cli.display.terminal.frame import MARGIN, framed, plot_width
from dbscan_cli.engine.arrays import Ints
from dbscan_cli.engine.clustering import NOISE

_STYLES = [
    f"{shade}{colour}" for shade in ("", "bright_") for colour in ("blue", "green", "red", "magenta", "cyan", "yellow")
]
_NOISE_MARKS = ".:;%"  # by rising density
_CHARACTER_SHAPE = 2  # its height over its width


def cluster_sketch(scene: Scene, console: Console, height: int = 24) -> RenderableType:
    """Draws each cell as what most of its rows are: a cluster's symbol, or a mark for how dense the noise is."""
    projection, frame = scene.projection, scene.projection.frame
    if not len(projection.x):
        return Text("There are no points to plot.")
    width, height = _grid_size(projection.shape, plot_width(console), height)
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
        height // 2: "PC 2" if projection.is_principal else projection.names[1][:MARGIN],
        height - 1: _short(frame.bottom),
    }
    return Group(
        framed(scene.title, rows, side, (_short(frame.left), projection.names[0], _short(frame.right)), console),
        *(Text(f"{'':{MARGIN + 2}}{note}", "dim") for note in notes if note),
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


def _short(value: float) -> str:
    """Returns a coordinate with as many digits as help and fit the margin."""
    if 1e5 <= abs(value) < 1e8:
        return f"{value:.0f}"
    return next(text for places in (5, 4, 3, 2, 1) if len(text := f"{value:.{places}g}") <= MARGIN or places == 1)
