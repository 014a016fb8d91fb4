"""Reads the user's own distances: a table of pairs, or a square matrix."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dbscan_cli.diagnostics import skips_invalid, warn
from dbscan_cli.engine.arrays import Flags, Ints
from dbscan_cli.engine.graph.components import Edges
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.pairwise.given import GivenDistances, matrix_fault, symmetrise, to_distances
from dbscan_cli.errors import DataError, InvalidRow, UsageError, counted, listed, quoted
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.parts import Part
from dbscan_cli.io.columnar.table import ArrowTable
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.points.categories import dense_codes, read_groups
from dbscan_cli.points.checks import Validity
from dbscan_cli.points.columns import ColumnOptions, Selection
from dbscan_cli.points.ids import numbered_ids
from dbscan_cli.points.lookup import find_column, find_columns
from dbscan_cli.points.points import Points, Preprocessing, read_weights
from dbscan_cli.progress import status

_PAIR_COLUMNS = 3
_DIAGONALS = ({0}, {1})  # of distances, and of similarities
_DIAGONAL_SAMPLE, _ID_SAMPLE = 8, 100
_NUMBER = r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?"
_FRACTION = r"^-?\d+[.,]\d*[1-9]"


def read_distances(table: Table, options: ColumnOptions, preprocessing: Preprocessing) -> Points:
    """Returns the rows of a matrix as points. For pairs, the points belong to a new table with a row for each id."""
    status.begin("Parsing")
    selection = _offered_columns(table, options)
    columns = selection.coordinates
    if matrix := _matrix_columns(table, columns):
        return _read_matrix(table, replace(selection, coordinates=matrix), preprocessing)
    if options.weight or options.by or options.reserved:
        option = "--weight" if options.weight else "--by" if options.by else "--truth, --propagate or --labels"
        raise UsageError(f"{option} needs a row for each item, and the table is one of pairs.")
    if len(columns) < _PAIR_COLUMNS or (options.columns and len(columns) > _PAIR_COLUMNS):
        raise UsageError(
            f"--metric {options.metric} needs a square matrix, or pairs in three columns: two ids and a number. "
            f"There are {counted(table.rows, 'row')} of {listed(table.names[column] for column in columns)}."
        )
    return _read_pairs(table, columns[:_PAIR_COLUMNS], selection.metric, bool(options.columns), preprocessing)


def refuse_matrix(table: Table, options: ColumnOptions) -> None:
    """Refuses to take a matrix of distances for coordinates, when no metric says which it is."""
    square = _square_columns(table, _offered_columns(table, options).coordinates)
    if _diagonal(table, square) != {0}:
        return
    values = table.numbers(square)
    if values.any() and matrix_fault(values, Metric.PRECOMPUTED) is None:
        raise UsageError(
            "The table is square and symmetric with a zero diagonal, like a matrix of distances. If it is one, pass "
            "--metric precomputed. If its rows are coordinates, pass --metric euclidean."
        )


def _offered_columns(table: Table, options: ColumnOptions) -> Selection:
    """Selects the columns of -c, or else all, without those that other options name."""
    names = table.names
    weight = None if options.weight is None else find_column(names, options.weight, "--weight")
    by = find_columns(names, options.by, "--by")
    taken = {weight, *by, *options.reserved, *find_columns(names, options.exclude, "--exclude")}
    offered = find_columns(names, options.columns, "--columns") or range(len(table.stored.names))
    columns = [column for column in offered if column not in taken]
    return Selection(columns, Kind.VECTOR, options.metric or Metric.PRECOMPUTED, weight=weight, by=by)


def _square_columns(table: Table, columns: list[int]) -> list[int]:
    """Returns one column for each row, skipping any first column of names. There are none if the counts differ."""
    return columns[-table.rows :] if table.rows and len(columns) - table.rows in (0, 1) else []


def _diagonal(table: Table, columns: list[int]) -> set[float | None]:
    """Returns the rounded values that start the diagonal, with None for text."""
    cells = (
        table.cells(row)[column].strip() for row, column in enumerate(columns[: min(table.rows, _DIAGONAL_SAMPLE)])
    )
    return {round(float(cell.replace(",", ".")), 4) if re.fullmatch(_NUMBER, cell) else None for cell in cells}


def _matrix_columns(table: Table, columns: list[int]) -> list[int]:
    """Returns the columns of the matrix, without any first column of names. There are none if the rows are pairs."""
    square = _square_columns(table, columns)
    diagonal = _diagonal(table, square)
    if diagonal in _DIAGONALS:
        return square
    for matrix in (columns, columns[1:]):
        if min(table.rows, len(matrix)) > _PAIR_COLUMNS and _diagonal(table, matrix) in _DIAGONALS:
            raise DataError(
                f"The table starts like a matrix, but has {counted(table.rows, 'row')} and "
                f"{counted(len(matrix), 'column')}. Name the matrix's columns with -c, or the three of the pairs."
            )
    # A few pairs can be square too, but many columns of numbers are a matrix with a wrong diagonal.
    return square if table.rows > _PAIR_COLUMNS and None not in diagonal else []


def _number_type(table: Table, column: int) -> pa.DataType:
    """Returns the type of a column that is stored as numbers, or else the null type."""
    return table.column(column).type if table.declared_kind(column) is Kind.NUMBER else pa.null()


def _reject_values(table: Table, is_invalid: Flags, metric: Metric, cell_of: Callable[[int], tuple[int, int]]) -> None:
    """Fails on a negative or missing distance, or warns that such pairs are skipped."""
    if not is_invalid.any():
        return
    row, column = cell_of(int(is_invalid.argmax()))
    error = Validity(table).bad_cell(row, column)
    if np.isfinite(value := table.numbers([column])[row, 0]) or value < 0:
        problem = "a similarity cannot be above 1" if metric is Metric.SIMILARITY else "a distance cannot be negative"
        error = InvalidRow(f"{problem}, and this is {value:.10g}.", error.place)
    if not skips_invalid():
        raise error
    warn(f"{error.problem} Skipped {counted(int(is_invalid.sum()), 'such value')}.", error.place)


def _read_matrix(table: Table, selection: Selection, preprocessing: Preprocessing) -> Points:
    validity, columns, metric = Validity(table), selection.coordinates, selection.metric
    weights = read_weights(table, selection, validity)
    groups = read_groups(table, selection.by) if selection.by else None
    rows, values = validity.kept(np.arange(table.rows)), table.numbers(columns)
    if validity.valid is not None:
        values = values[np.ix_(rows, rows)]

    def cell_of(place: int) -> tuple[int, int]:
        return int(rows[place // len(rows)]), columns[rows[place % len(rows)]]

    distances, is_invalid = to_distances(values, metric)
    # A wrong diagonal comes first, since it shows a wrong metric, which makes other values invalid.
    if fault := matrix_fault(values, metric):
        row, column = cell_of(fault[0] * len(rows) + fault[1])
        raise DataError(fault[2], table.place(row).in_column(table.names[column]))
    _reject_values(table, is_invalid, metric, cell_of)
    symmetrise(distances)
    cloud = GivenDistances(
        np.empty((len(rows), 0)),
        metric,
        validity.kept(weights),
        None if groups is None else validity.kept(groups.codes),
        distances=distances,
        is_float32=_number_type(table, columns[0]) == pa.float32(),
    )
    return Points(
        table, selection, cloud, validity.valid, cloud.coords, None, groups, None, preprocessing, table.excluded
    )


def _read_pairs(
    table: Table, columns: list[int], metric: Metric, are_named: bool, preprocessing: Preprocessing
) -> Points:
    validity, values = Validity(table), table.numbers(columns[2:])[:, 0]
    ends, ids = numbered_ids(table, columns[:2])
    if not are_named and len(fractions := np.flatnonzero(arrow.matches(ids[:_ID_SAMPLE], _FRACTION))):
        raise UsageError(
            f"The table is not a square matrix, and {quoted(ids[fractions[0]].as_py())} does not look like the id of a "
            "pair. Name the two columns of ids and the column of numbers with -c."
        )
    if (is_empty := arrow.byte_lengths(ids) == 0).any():
        lacks = is_empty[ends.T]
        validity.reject(
            lacks.any(axis=1), lambda row: validity.bad_cell(row, columns[lacks[row].argmax()]), "an id is missing."
        )
    if validity.valid is not None:
        ends, ids = _renumbered(ends[:, validity.valid], ids)
    lengths, is_invalid = to_distances(validity.kept(values), metric)
    is_invalid &= ends[0] != ends[1]  # such a pair only lists its id
    _reject_values(table, is_invalid, metric, lambda place: (validity.kept(np.arange(table.rows))[place], columns[2]))

    cloud = GivenDistances(
        np.empty((len(ids), 0)),
        metric,
        distances=Edges(ends[0], ends[1], lengths),
        is_float32=_number_type(table, columns[2]) == pa.float32(),
        order_of_ids=lambda some: arrow.to_numpy(arrow.call("sort_indices", arrow.take(ids, some))).view(np.int64),
    )
    item, kinds = arrow.decoded(ids), {_number_type(table, column) for column in columns[:2]}
    if len(kinds) == 1 and pa.types.is_integer(*kinds):
        item = arrow.cast(item, *kinds)
    items = ArrowTable([Part("The items", pa.Table.from_arrays([item], ["item"]))])
    items.pair_columns = [table.names[column] for column in columns]
    selection = Selection([0], Kind.VECTOR, metric)
    return Points(items, selection, cloud, None, cloud.coords, None, None, None, preprocessing)


def _renumbered(ends: Ints, ids: pa.Array) -> tuple[Ints, pa.Array]:
    """Drops the ids that these pairs do not name."""
    numbers = dense_codes(ends.T.ravel())
    kept = np.empty(numbers.max(initial=-1) + 1, np.int32)
    kept[numbers] = ends.T.ravel()
    return numbers.reshape(-1, 2).T.copy(), arrow.take(ids, kept)
