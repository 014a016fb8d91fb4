"""Prepares the columns of a table of features: encodes the categories, and fills in the missing values."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dbscan_cli.diagnostics import skipping_invalid, skips_invalid
from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.metrics import LARGEST_COORDINATE, Metric
from dbscan_cli.errors import UsageError, quoted
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.points.categories import matching_codes, missing_cells, read_categories, warn_of_spellings
from dbscan_cli.points.checks import Validity
from dbscan_cli.points.columns import Selection
from dbscan_cli.points.defaults import position_columns
from dbscan_cli.points.scaling import quartiles

MAX_CATEGORY_VALUES = 100

# For each axis that is a category, its sorted values. A row's coordinate is the index of its value in that list,
# or the length of the list for a value that a model has not seen. The empty value stands for a missing one.
CategoryValues = Mapping[int, list[bytes]]


class Learned(NamedTuple):
    """What a model has learned about the features from its training rows."""

    categories: CategoryValues
    fill_values: Floats | None  # [axis]; None if there were no rows, or an old format does not say


def fillable_axes(table: Table, selection: Selection) -> list[int]:
    """Returns the axes that are numeric features, as opposed to parts of a position, a time or a vector."""
    if selection.kind is not Kind.NUMBER or selection.geographic or selection.is_time or selection.metric.is_binary:
        return []
    others = {*position_columns(table, selection.coordinates), *selection.categories}
    return [axis for axis, column in enumerate(selection.coordinates) if column not in others]


def is_table_of_features(table: Table, selection: Selection) -> bool:
    """Returns whether some coordinate is a measurement or a category, and so not part of a place, time or vector."""
    if selection.metric is Metric.COSINE or table.given_crs is not None:
        return False
    return bool(selection.categories or fillable_axes(table, selection))


def find_gaps(table: Table, selection: Selection, coords: Floats, validity: Validity) -> Flags:
    """Flags the missing numbers that can be filled, as [row, axis]. An unreadable cell is not missing."""
    gaps = np.zeros_like(coords, bool)
    for axis in fillable_axes(table, selection):
        if len(rows := np.flatnonzero(np.isnan(coords[:, axis]))):
            gaps[rows, axis] = missing_cells(table, selection.coordinates[axis], rows)
    rows = np.flatnonzero(np.isnan(coords).all(axis=1))
    if selection.metric is not Metric.COSINE:  # there, a row with no numbers has no vector
        # Blank rows and footers, whose text is in the first cell, hold no record.
        for column in range(1 if len(table.names) > 2 else 0, len(table.names)):
            rows = rows[missing_cells(table, column, rows)] if len(rows) else rows
    is_blank = np.zeros(table.rows, bool)
    is_blank[rows] = True
    warning = "" if skips_invalid() else "the row has no measurements."
    with skipping_invalid(True):  # also where gaps are filled by default
        validity.reject(is_blank, lambda row: validity.bad_cell(row, selection.coordinates[-1]), warning)
    return gaps


def column_medians(coords: Floats, weights: Floats | None, gaps: Flags | None = None) -> Floats:
    """Returns each axis's weighted median, without its gaps. It is NaN for an axis with no values."""
    medians = np.full(coords.shape[1], np.nan)
    for axis, values in enumerate(coords.T):
        present = slice(None) if gaps is None else ~gaps[:, axis]
        if len(values := values[present]):
            medians[axis] = np.median(values) if weights is None else quartiles(values, weights[present])[1]
    return medians


def fill_gaps(
    selection: Selection, coords: Floats, gaps: Flags, weights: Floats | None, known: Learned | None, validity: Validity
) -> None:
    """Fills the gaps in place: with a model's medians, or else those of the valid rows."""
    axes = np.flatnonzero(validity.kept(gaps).any(axis=0))
    if known is None:
        own = validity.kept(coords[:, axes])
        medians = column_medians(own, validity.kept(weights), validity.kept(gaps[:, axes]))
    elif known.fill_values is None and len(axes):
        raise UsageError("The model has no medians for --on-invalid fill. Make it again, or pass --on-invalid skip.")
    else:
        medians = np.empty(0) if known.fill_values is None else known.fill_values[axes]
    for axis, median in zip(axes.tolist(), medians.tolist(), strict=True):
        if abs(median) <= LARGEST_COORDINATE:
            coords[gaps[:, axis], axis] = median
        else:
            validity.reject_cells(gaps[:, axis], selection.coordinates[axis])


def encode_categories(
    table: Table, selection: Selection, coords: Floats, gaps: Flags | None, known: Learned | None, validity: Validity
) -> CategoryValues:
    """Writes the categories' codes into `coords`, and returns their values. Empty cells are gaps, or are invalid."""
    columns = {axis: read_categories(table, selection.coordinates[axis]) for axis in selection.category_axes}
    for axis, column in columns.items():
        if gaps is None:
            validity.reject_cells(column.codes < 0, selection.coordinates[axis])
        else:
            gaps[:, axis] = column.codes < 0
    categories = {}
    for axis, column in columns.items():
        names: list[bytes] = [*column.names.to_pylist(), b""]
        if known is None:
            counts = np.bincount(validity.kept(column.codes) % len(names))
            categories[axis] = sorted(names[code] for code in np.flatnonzero(counts))
            _check_count(table.names[selection.coordinates[axis]], len(set(categories[axis]) - {b""}))
            warn_of_spellings(table.names[selection.coordinates[axis]], categories[axis])
        else:
            categories[axis] = known.categories[axis]
        coords[:, axis] = _codes(names, categories[axis])[column.codes]
    return categories


def _check_count(name: str, count: int) -> None:
    if count > MAX_CATEGORY_VALUES:
        raise UsageError(
            f"Column {quoted(name)} is not numeric, and has {count:,} different values: a category may have "
            f"{MAX_CATEGORY_VALUES}. Leave it out, or cluster each value's rows separately with --by."
        )


def _codes(names: list[bytes], values: list[bytes]) -> Ints:
    return matching_codes({(value,): code for code, value in enumerate(values)}, [(name,) for name in names])


def recode(coords: Floats, own: CategoryValues, other: CategoryValues) -> None:
    """Converts, in place, the categories' codes to those of another run."""
    for axis, values in own.items():
        coords[:, axis] = _codes(values, other[axis])[coords[:, axis].astype(np.intp)]
