"""Draws the geography of a map: land, borders, towns and a scale bar."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Bbox

from dbscan_cli.display.geography.atlas import (
    BORDER_COLOUR,
    CREDIT,
    LAND_COLOUR,
    METRES_PER_DEGREE,
    NARROWEST_COAST,
    WATER_COLOUR,
    Lines,
    near_longitude,
    read_atlas,
)
from dbscan_cli.display.projection import Viewport
from dbscan_cli.display.scene import INK

_TOWNS_TRIED = 300
_ON_MAP: dict[str, Any] = {"bbox": {"color": "white", "alpha": 0.55, "linewidth": 0, "pad": 0.5}, "in_layout": False}


def draw_land(axes: Axes, frame: Viewport) -> None:
    """Draws land and borders, unless the frame is too small for their accuracy."""
    if _metres_across(frame) < NARROWEST_COAST:
        axes.set_facecolor(LAND_COLOUR)
        return
    axes.set_facecolor(WATER_COLOUR)
    atlas = read_atlas()
    for lines, style in (
        (atlas.land, {"facecolor": LAND_COLOUR, "linewidth": 0}),
        (atlas.borders, {"fill": False, "edgecolor": BORDER_COLOUR, "linewidth": 0.5}),
    ):
        axes.add_artist(PathPatch(_path(lines, frame), zorder=-1, rasterized=True, in_layout=False, **style))


def _path(lines: Lines, frame: Viewport) -> Path:
    """Joins the lines that reach into the frame, which may extend past the antimeridian."""
    vertices, starts = lines.vertices(), lines.sizes.cumsum() - lines.sizes
    codes = np.full(len(vertices), Path.LINETO)
    codes[starts] = Path.MOVETO
    (west, south), (east, north) = (pick.reduceat(vertices, starts).T for pick in (np.minimum, np.maximum))
    paths = []
    for shift in (-360, 0, 360):
        is_near = (
            (east + shift > frame.left) & (west + shift < frame.right) & (north > frame.bottom) & (south < frame.top)
        )
        kept = np.repeat(is_near, lines.sizes)
        paths.append(Path(np.add(vertices[kept], [shift, 0]), codes[kept]))
    return Path.make_compound_path(*paths)


def draw_scale_bar(axes: Axes) -> None:
    """Draws the scale bar and the credit."""
    frame = Viewport(*axes.get_xlim(), *axes.get_ylim())
    across = _metres_across(frame)
    power = 10 ** np.floor(np.log10(across / 4))
    metres = max(step * power for step in (1, 2, 5) if step * power <= across / 4)
    length = f"{metres / 1000:,g} km" if metres >= 1000 else f"{metres:g} m"
    if frame.top - frame.bottom > 20:  # the scale changes with the latitude
        length += f" at {degrees_text(round((frame.bottom + frame.top) / 2), 'NS')}"
    axes.plot([0.02, 0.02 + metres / across], [0.025] * 2, "|-", color=INK, ms=5, transform=axes.transAxes)
    axes.text(0.025, 0.04, length, fontsize=8, transform=axes.transAxes, **_ON_MAP)
    axes.text(0.995, 0.01, CREDIT, fontsize=6, color="#626b78", ha="right", transform=axes.transAxes, **_ON_MAP)


def draw_towns(axes: Axes, taken: list[Bbox], most: int) -> list[Bbox]:
    """Names the largest towns that fit between the boxes in `taken`, and returns their boxes."""
    atlas, frame, boxes = read_atlas(), Viewport(*axes.get_xlim(), *axes.get_ylim()), list[Bbox]()
    x, y = near_longitude(atlas.towns[0], (frame.left + frame.right) / 2), atlas.towns[1]
    for town in np.flatnonzero(frame.padded(-0.06).contains(x, y))[:_TOWNS_TRIED]:
        style = {"fontsize": 7.5, "fontstyle": "italic", "color": "#454d59", "va": "center", **_ON_MAP}
        name = axes.annotate(
            f"• {atlas.town_names[town]}", (x[town], y[town]), (-2, 0), textcoords="offset points", **style
        )
        box = name.get_window_extent()
        if box.padded(8).count_overlaps(taken + boxes) or box.x1 > axes.bbox.x1:
            name.remove()
        else:
            boxes.append(box)
        if len(boxes) == most:
            break
    return boxes


def _metres_across(frame: Viewport) -> float:
    return (frame.right - frame.left) * METRES_PER_DEGREE * max(np.cos(np.radians(frame.bottom + frame.top) / 2), 1e-3)


def degrees_text(degrees: float, letters: str) -> str:
    """Formats a latitude, with the letters NS, or a longitude, with EW."""
    if letters == "NS" and abs(degrees) > 90:
        return ""
    degrees = round((degrees + 180) % 360 - 180, 7)
    return f"{abs(degrees):.10g}°{letters[int(degrees < 0)] if degrees % 180 else ''}"
