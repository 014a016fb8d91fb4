"""The CRS of the chosen columns, and what follows from it for lengths."""

from typing import TYPE_CHECKING

import numpy as np

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.arrays import Floats
from dbscan_cli.errors import UsageError
from dbscan_cli.geo.crs import LON_LAT, crs_name, is_geographic, largest_distortion, with_degrees
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.points.names import Axis, axis_name
from dbscan_cli.points.samples import wkt_crs

if TYPE_CHECKING:
    from dbscan_cli.points.columns import Selection

_MOST_DISTORTION, _NOTABLE_DISTORTION = 1.1, 1.02
_SAMPLE_POINTS = 1000


def declared_crs(table: Table, columns: list[int], kind: Kind) -> str | None:
    """Returns the CRS that the file gives these columns, or that an SRID before WKT does."""
    if kind is Kind.GEOMETRY and table.declared_kind(columns[0]) is None:
        return wkt_crs(table, columns[0])
    return table.crs(columns)


def crs_of(table: Table, selection: "Selection") -> str | None:
    """Returns the CRS of the points as they are read, which has any angles in degrees. None if it is unknown."""
    declared = declared_crs(table, selection.coordinates, selection.kind)
    if not selection.geographic or is_geographic(declared):
        return with_degrees(declared)
    first = axis_name(table.names[selection.coordinates[0]])
    return None if first and first.axis is Axis.DECLINATION else LON_LAT


def check_true_lengths(crs: str, points: Floats) -> None:
    """Refuses a length on the ground where the map's lengths are far from it, as in Web Mercator."""
    sample = points[np.linspace(0, len(points) - 1, min(len(points), _SAMPLE_POINTS)).astype(int)]
    distortion = largest_distortion(crs, sample)
    problem = f"Lengths in {crs_name(crs)} are up to {distortion - 1:.0%} off those on the ground at these points."
    if distortion > _MOST_DISTORTION:
        raise UsageError(f"{problem} Reproject them, or give a bare --eps in the map's own units.")
    if distortion > _NOTABLE_DISTORTION:
        warn(f"{problem} --eps is measured on the map.")
