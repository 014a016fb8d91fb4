"""Lays a grid over each cluster, and measures distances on it in cells."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.metrics import L2, L_INF
from dbscan_cli.geo.outlines.globe import longitudes_within
from dbscan_cli.geo.outlines.members import ClusterPoints

MAX_CELLS = 2**23  # along one side of a cluster
_FINEST = 2.0**-38  # the smallest cell, relative to the coordinates, whose vertices float64 can separate
_WIDEST_DEGREES = 2.0  # the widest cell, so that an outline around a pole still looks round


@dataclass(frozen=True, eq=False)
class Grids:
    """A grid of square cells for each cluster, in the plane."""

    west: Floats  # [cluster]: where column 0 is
    south: Floats
    width: Floats  # [cluster]: of a cell
    height: Floats
    norm: int

    @staticmethod
    def over(members: ClusterPoints, cells: Floats, norm: int, magnitude: float) -> "Grids":
        """Returns one grid per cluster, with the cell sizes in `cells`.

        A cell is enlarged if the cluster would be over MAX_CELLS cells across, or if float precision requires it.
        """
        (west, east), (south, north) = members.ranges(members.x), members.ranges(members.y)
        largest = np.abs([west, east, south, north]).max(axis=0) + magnitude
        least = np.maximum(np.maximum(east - west, north - south) / MAX_CELLS, _FINEST * largest)
        cells = np.maximum(cells, np.maximum(least, 1e-150))
        return Grids(west, south, cells, cells, norm)

    def columns_within(self, distance: float, clusters: Ints, rows: Floats) -> Ints:
        """Returns how many columns to either side of each point are within the distance."""
        return np.full(len(rows), int(np.ceil(distance)))

    def reduced_distances(self, clusters: Ints, rows: Floats, across: Floats, up: Floats) -> Iterator[Floats]:
        """Yields [column, point] for each row of nodes. `across` and `up` are the nodes' offsets from the points."""
        term = np.square if self.norm == L2 else np.abs
        combine = np.maximum if self.norm == L_INF else np.add
        across = term(across)
        for offsets in term(up):
            yield combine(across, offsets)


class GlobeGrids(Grids):
    """Grids of longitude and latitude. A cell is square where its cluster is nearest the equator, else narrower."""

    @staticmethod
    def around(members: ClusterPoints, degrees: Floats) -> "GlobeGrids":
        """Returns grids whose cells are this many degrees high."""
        (west, east), (south, north) = members.ranges(members.x), members.ranges(members.y)
        nearest_equator = np.maximum(south, -north)
        breadth = np.maximum((east - west) * np.cos(np.radians(np.maximum(nearest_equator, 0))), north - south)
        height = np.maximum(degrees, np.maximum(breadth / MAX_CELLS, _FINEST * 360))
        width = height / np.cos(np.radians(np.maximum(nearest_equator - height, 0)))
        return GlobeGrids(west, south, np.minimum(width, _WIDEST_DEGREES), height, L2)

    def _latitudes(self, clusters: Ints, rows: Floats) -> Floats:
        return self.south[clusters] + rows * self.height[clusters]

    def columns_within(self, distance: float, clusters: Ints, rows: Floats) -> Ints:
        longitudes = longitudes_within(distance * self.height[clusters], self._latitudes(clusters, rows))
        return np.ceil(longitudes / self.width[clusters]).astype(np.int64)

    def reduced_distances(self, clusters: Ints, rows: Floats, across: Floats, up: Floats) -> Iterator[Floats]:
        """Yields squared chords, by the haversine formula. A row past a pole is as far as its latitude alone says."""
        width, height = np.radians(self.width[clusters]), np.radians(self.height[clusters])
        latitudes = np.radians(self._latitudes(clusters, rows))
        across = np.square(2 * np.sin(across * (width / 2).astype(np.float32)) / height.astype(np.float32))
        across *= np.cos(latitudes).astype(np.float32)
        for offsets in up:
            narrowing = np.maximum(np.cos((latitudes + offsets * height).astype(np.float32)), 0)
            yield across * narrowing + np.square(offsets)
