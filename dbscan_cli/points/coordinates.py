"""Reads and checks the coordinates, whether they are columns of numbers, vectors or geometries."""

import numpy as np
import pyarrow as pa

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.cloud import largest_magnitude
from dbscan_cli.engine.metrics import LARGEST_COORDINATE, Metric
from dbscan_cli.errors import DataError, UsageError, quoted
from dbscan_cli.geo.crs import degrees_per_unit
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.vectors import vectors_of
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.io.text import text_points
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.points.checks import Validity
from dbscan_cli.points.columns import Selection
from dbscan_cli.points.crs import declared_crs
from dbscan_cli.points.rounding import LARGEST_EXACT, check_rounding


def read_coordinates(table: Table, selection: Selection, axes: int | None) -> Floats:
    """Returns [row, axis], with NaN for what cannot be read."""
    if selection.kind is Kind.NUMBER:
        return table.numbers(selection.coordinates)
    column = selection.coordinates[0]
    stored, name, is_text = table.column(column), quoted(table.names[column]), table.declared_kind(column) is None
    if is_text and not arrow.is_text(stored.type):  # a column of nulls
        stored = pa.chunked_array([as_text(arrow.whole(stored))])
    if selection.kind is Kind.VECTOR:
        if is_text:
            stored = text_points.parse_vectors(stored, lambda row: table.place(row).in_column(table.names[column]))
        return vectors_of(stored, axes)
    from dbscan_cli.io.columnar.geometry import points_of

    points = text_points.parse_wkt_points(stored) if is_text else points_of(stored)
    if axes and not table.rows:
        return np.empty((0, axes))
    if axes and axes > points.shape[1]:
        raise DataError(f"The points in column {name} have no z.")
    if selection.geographic:
        size = degrees_per_unit(declared_crs(table, selection.coordinates, selection.kind))
        return points[:, 1::-1] if size == 1 else points[:, 1::-1] * size
    if axes is None and points.shape[1] == 3:
        in_all, with_z = np.count_nonzero(np.isfinite(points[:, [0, 2]]), axis=0)
        if 2 * with_z <= in_all:
            warn(f"Only {with_z:,} of {in_all:,} points in column {name} have a z, so it is left out.")
            return points[:, :2]
    return points[:, :axes]


def check_has_direction(table: Table, selection: Selection, coords: Floats) -> None:
    """Refuses points of one coordinate, which cosine would sort by their sign alone."""
    if coords.shape[1] == 1 and np.isfinite(coords).any():
        raise UsageError(
            f"Cosine compares directions, and the one number in column {quoted(table.names[selection.coordinates[0]])} "
            "has only a sign. Name a column of vectors, or several columns, with -c."
        )


def check_coordinates(table: Table, selection: Selection, coords: Floats, validity: Validity) -> float:
    """Rejects the rows that have no usable point, and returns the largest absolute coordinate of all rows."""
    validity.check_totals(coords)
    largest = largest_magnitude(coords)
    if not largest <= LARGEST_COORDINATE:
        validity.check_size(coords, selection)
    if not largest < LARGEST_EXACT:
        check_rounding(table, selection.coordinates, coords, validity)
    if selection.metric is Metric.HAVERSINE:
        validity.check_degrees(coords, selection)
    return largest


def names_of_axes(table: Table, selection: Selection, count: int) -> list[str]:
    names = [table.names[column] for column in selection.coordinates]
    if selection.kind is Kind.GEOMETRY:
        return ["lat", "lon"] if selection.geographic else ["x", "y", "z"][:count]
    if selection.kind is Kind.VECTOR:
        return [f"{names[0]}[{axis}]" for axis in range(count)]
    return names
