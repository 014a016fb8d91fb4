"""Reads the packaged map data, and describes a place by a town near it."""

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
_NEAR = 2000  # metres
_DIRECTIONS = ("E", "NE", "N", "NW", "W", "SW", "S", "SE")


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


@cache
def read_atlas() -> Atlas:
    with np.load(ATLAS_FILE) as file:
        land, borders = (Lines(file[name], file[f"{name}_sizes"]) for name in ("land", "borders"))
        return Atlas(land, borders, file["towns"] / STEPS_PER_DEGREE, file["town_names"].tobytes().decode().split("\n"))


def near_longitude(longitudes: Floats, middle: float) -> Floats:
    """Shifts longitudes by whole turns, to within 180° of `middle`."""
    return longitudes + 360 * np.round((middle - longitudes) / 360)


def unit_vectors(longitudes: Floats, latitudes: Floats) -> Floats:
    """Returns points on the unit sphere, as [axis, point]."""
    lon, lat = np.radians(longitudes, dtype=np.float64), np.radians(latitudes, dtype=np.float64)
    return np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def describe_places(means: Floats) -> list[str]:
    """Returns `near Lima` or `240 km SW of Lima` for each cluster, given the mean of its rows' unit vectors.

    The town is the largest that lies within the cluster's spread, or is almost as close to its centre as the nearest.
    """
    atlas, places = read_atlas(), []
    towns, radius = unit_vectors(*atlas.towns), np.degrees(METRES_PER_DEGREE)
    for mean in means:
        length = float(np.linalg.norm(mean)) or 1.0
        spread, cosines = np.sqrt(max(2 - 2 * length, 0)), mean / length @ towns  # the spread is in radians
        reach = max(1.5 * np.arccos(min(cosines.max(), 1)), spread, _NEAR / radius)
        town = int(np.argmax(cosines >= np.cos(min(reach, np.pi))))
        metres = radius * np.arccos(min(cosines[town], 1))
        if metres <= max(radius * spread, _NEAR):
            places.append(f"near {atlas.town_names[town]}")
        else:
            east = np.cross([0, 0, 1], towns[:, town])
            eighths = round(np.arctan2(mean @ np.cross(towns[:, town], east), mean @ east) / np.pi * 4)
            places.append(f"{metres / 1000:,.0f} km {_DIRECTIONS[eighths]} of {atlas.town_names[town]}")
    return places
