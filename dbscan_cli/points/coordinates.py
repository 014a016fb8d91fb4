"""Reads the coordinates and their CRS, from columns of numbers or from one column of vectors or geometries."""

import numpy as np
import pyarrow as pa

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.arrays import Floats
from dbscan_cli.errors import DataError, UsageError, quoted
from dbscan_cli.geo.crs import (
    LON_LAT,
    crs_name,
    degrees_per_unit,
    is_geographic,
    largest_distortion,
    same_crs,
    with_degrees,
)
from dbscan_cli.io import arrow
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.io.text import text_points
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.io.text.text_points import vectors_of
from dbscan_cli.points.checks import without_excluded
from dbscan_cli.points.columns import Selection
from dbscan_cli.points.names import Axis, axis_name, is_longitude_first, units_per_degree
from dbscan_cli.points.profile import ColumnProfile
from dbscan_cli.points.samples import columns_of_pairs, declared_crs

_MAX_DISTORTION, _NOTABLE_DISTORTION = 1.1, 1.02
_SAMPLE_POINTS = 1000


def read_coordinates(profile: ColumnProfile, selection: Selection, axes: int | None) -> Floats:
    """Returns [row, axis], with NaN for what cannot be read, and for categories."""
    if selection.kind is Kind.NUMBER:
        return _read_numbers(profile, selection)
    table, column = profile.table, selection.coordinates[0]
    if selection.kind is Kind.VECTOR and (vectors := _shared_vectors(table, column, axes)) is not None:
        return vectors
    stored, name, is_text = without_excluded(table, column), table.names[column], table.declared_kind(column) is None
    if is_text and not arrow.is_text(stored.type):  # a column of nulls
        stored = pa.chunked_array([as_text(arrow.whole(stored))])
    if selection.kind is Kind.VECTOR:
        if is_text:
            stored = text_points.parse_vectors(stored, lambda row: table.place(row).in_column(name))
        return vectors_of(stored, axes)
    from dbscan_cli.io.columnar.geometry import points_of

    if columns_of_pairs(table, [column]):
        latitude_first = selection.geographic and not is_longitude_first(name)
        if latitude_first:
            warn(f"Column {quoted(name)} is read as (latitude, longitude). For the other order, name it lon_lat.")
        stored = text_points.pairs_as_wkt(stored, swapped=latitude_first)
    points = text_points.parse_wkt_points(stored) if is_text else points_of(stored)
    if axes and not table.rows:
        return np.empty((0, axes))
    if axes and axes > points.shape[1]:
        raise DataError(f"The points in column {quoted(name)} have no z.")
    if selection.geographic:
        size = degrees_per_unit(declared_crs(table, selection.coordinates, selection.kind))
        return points[:, 1::-1] if size == 1 else points[:, 1::-1] * size
    if axes is None and points.shape[1] == 3:
        in_all, with_z = np.count_nonzero(np.isfinite(points[:, [0, 2]]), axis=0)
        if 2 * with_z <= in_all:
            warn(f"Only {with_z:,} of {in_all:,} points in column {quoted(name)} have a z, so it is left out.")
            return points[:, :2]
    return points[:, :axes]


def _shared_vectors(table: Table, column: int, axes: int | None) -> Floats | None:
    """Returns the vectors without copying them, if the table holds them as they are needed."""
    from dbscan_cli.io.columnar.table import ArrowTable

    vectors = table.shared_vectors(column) if isinstance(table, ArrowTable) and table.excluded is None else None
    return vectors if vectors is not None and axes in (None, vectors.shape[1]) else None


def _read_numbers(profile: ColumnProfile, selection: Selection) -> Floats:
    table = profile.table
    if not selection.categories:
        numbers = profile.take_numbers(selection.coordinates)
        return _in_degrees(table, selection.coordinates, numbers) if selection.geographic else numbers
    coords = np.full((table.rows, len(selection.coordinates)), np.nan, order="F")
    if columns := selection.number_columns:
        coords[:, np.isin(selection.coordinates, columns)] = profile.take_numbers(columns)
    return coords


def _in_degrees(table: Table, columns: list[int], angles: Floats) -> Floats:
    """Converts angles, in place, from the unit of --crs or of a name such as latitudeE7."""
    for column, values in zip(columns, angles.T, strict=True):
        divisor = units_per_degree(table.names[column])
        # A column may have been divided already, and kept its name.
        if divisor > 1 and not np.any((np.abs(values) <= 360) & (np.floor(values) < values)):
            values /= divisor
    if (size := degrees_per_unit(table.given_crs)) != 1:
        angles *= size
    return angles


def names_of_axes(table: Table, selection: Selection, count: int) -> list[str]:
    names = [table.names[column] for column in selection.coordinates]
    if selection.kind is Kind.GEOMETRY:
        return ["lat", "lon"] if selection.geographic else ["x", "y", "z"][:count]
    if selection.kind is Kind.VECTOR:
        return [f"{names[0]}[{axis}]" for axis in range(count)]
    return [",".join(names)] if selection.is_time else names


def crs_of(table: Table, selection: Selection) -> str | None:
    """Returns the CRS of the coordinates as read, with any angles in degrees, or None if it is unknown."""
    declared = declared_crs(table, selection.coordinates, selection.kind)
    if not selection.geographic or is_geographic(declared):
        return with_degrees(declared)
    first = axis_name(table.names[selection.coordinates[0]])
    return None if first and first.axis is Axis.DECLINATION else LON_LAT


def check_given_crs(table: Table, selection: Selection, axes: int) -> None:
    """Refuses a --crs that contradicts the input, or that the coordinates have no use for."""
    if selection.kind is Kind.VECTOR or selection.categories or axes not in (2, 3):
        raise UsageError("--crs needs coordinates that are x, y and perhaps z, or latitude and longitude.")
    own = crs_of(table, selection)
    if not same_crs(own, with_degrees(table.given_crs)):
        raise UsageError(
            f"The input is in {crs_name(own)}, not in {crs_name(table.given_crs)}. "
            "--crs only names the CRS of an input that states none; it does not reproject."
        )


def check_true_lengths(crs: str, points: Floats) -> None:
    """Refuses an eps in metres or feet where the projection distorts lengths too much, as Web Mercator does."""
    sample = points[np.linspace(0, len(points) - 1, min(len(points), _SAMPLE_POINTS)).astype(int)]
    distortion = largest_distortion(crs, sample)
    problem = f"Lengths in {crs_name(crs)} are up to {distortion - 1:.0%} off those on the ground at these points."
    if distortion > _MAX_DISTORTION:
        raise UsageError(f"{problem} Reproject them, or give a bare --eps in the map's own units.")
    if distortion > _NOTABLE_DISTORTION:
        warn(f"{problem} --eps is measured on the map.")
