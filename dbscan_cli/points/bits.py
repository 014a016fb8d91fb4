"""Reads rows of 0 and 1 for Jaccard and Hamming, as one byte each."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Floats, Numbers
from dbscan_cli.errors import InvalidRow
from dbscan_cli.io import arrow
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.points.checks import Validity
from dbscan_cli.points.columns import Selection
from dbscan_cli.points.coordinates import read_coordinates
from dbscan_cli.points.profile import ColumnProfile


def _stored_bits(table: Table, selection: Selection, axes: int | None) -> Numbers | None:
    """Returns a column of complete lists of booleans or bytes, without the floats that other vectors become."""
    if table.declared_kind(selection.coordinates[0]) is not Kind.VECTOR or not table.rows:
        return None
    column = table.column(selection.coordinates[0])
    if column.type.value_type not in (pa.bool_(), pa.uint8(), pa.int8()):
        return None
    lengths, values = arrow.to_numpy(arrow.call("list_value_length", column), 0), arrow.call("list_flatten", column)
    if values.null_count or not 0 < lengths.min() == lengths.max() == (axes or lengths[0]):
        return None
    return arrow.to_numpy(values).view(np.uint8).reshape(table.rows, -1)


def read_bits(profile: ColumnProfile, selection: Selection, axes: int | None, validity: Validity) -> Numbers:
    """Returns the coordinates as bytes, and rejects the rows that have another value than 0 or 1."""
    table = profile.table
    if (stored := _stored_bits(table, selection, axes)) is not None and stored.max() <= 1:
        return stored
    coords = read_coordinates(profile, selection, axes)
    if selection.kind is Kind.NUMBER:
        _read_booleans(table, selection.coordinates, coords)
    is_one = coords == 1
    is_bit = is_one | (coords == 0)

    def explain(row: int) -> InvalidRow:
        axis, wanted = int(is_bit[row].argmin()), f"0 or 1, as {selection.metric} needs"
        if selection.kind is Kind.NUMBER:
            return validity.bad_cell(row, selection.coordinates[axis], wanted)
        if np.isnan(coords[row, axis]):
            return validity.bad_cell(row, selection.coordinates[0], f"a list of {coords.shape[1]:,} bits")
        place = table.place(row).in_column(table.names[selection.coordinates[0]])
        return InvalidRow(f"value {axis + 1:,} of the list is {coords[row, axis]:g}, not {wanted}.", place)

    validity.reject(~np.asarray(is_bit.all(axis=1)), explain)
    return is_one.view(np.uint8)


def _read_booleans(table: Table, columns: Sequence[int], coords: Floats) -> None:
    """Fills in the cells that are the words true and false."""
    axes = np.flatnonzero(np.isnan(coords).any(axis=0)).tolist()
    if not axes:
        return
    cells = pa.concat_tables(read() for read in table.batches([columns[axis] for axis in axes]))
    for axis, column in zip(axes, cells.columns, strict=True):
        text = arrow.trimmed(as_text(arrow.whole(column)))
        for value, word in enumerate(("false", "true")):
            coords[arrow.matches(text, f"^(?i:{word})$"), axis] = value
