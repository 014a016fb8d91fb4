"""Reads the packaged map data."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints

ATLAS_FILE = Path(__file__).with_name("atlas.npz")
CREDIT = "Map: Natural Earth, GeoNames (CC BY 4.0)"
LAND_COLOUR, WATER_COLOUR, BORDER_COLOUR = "#fcfbf8", "#dceaf4", "#c4bdb2"
STEPS_PER_DEGREE = 500
METRES_PER_DEGREE = 111_195
NARROWEST_COAST = 40_000  # metres across a view. The coast is out by a kilometre or two, so a closer view omits it


class Lines(NamedTuple):
    """Lines or rings, stored end to end."""

    steps: Ints  # [axis, vertex]; from the previous vertex, in 1 / STEPS_PER_DEGREE
    sizes: Ints

    def vertices(self) -> Floats:
        """Returns the longitudes and latitudes, as [vertex, axis]."""
        return self.steps.cumsum(axis=1).T / STEPS_PER_DEGREE


class Atlas(NamedTuple):
    land: Lines
    borders: Lines
    towns: Floats  # [axis, town]; longitudes and latitudes, largest town first
    town_names: list[str]


class Towns(NamedTuple):
    """The world's towns, largest first."""

    positions: Floats  # [axis, town]; longitudes and latitudes
    names: list[str]
    countries: Ints  # [town]; an index into `country_names`
    country_names: list[str]


@cache
def read_towns() -> Towns:
    with np.load(ATLAS_FILE) as file:
        names, country_names = (file[f"{kind}_names"].tobytes().decode().split("\n") for kind in ("town", "country"))
        return Towns(file["towns"] / STEPS_PER_DEGREE, names, file["town_countries"], country_names)


@cache
def read_atlas() -> Atlas:
    with np.load(ATLAS_FILE) as file:
        land, borders = (Lines(file[name], file[f"{name}_sizes"]) for name in ("land", "borders"))
    return Atlas(land, borders, read_towns().positions, read_towns().names)


def near_longitude(longitudes: Floats, middle: float) -> Floats:
    """Shifts longitudes by whole turns, to within 180° of `middle`."""
    return longitudes + 360 * np.round((middle - longitudes) / 360)
