"""Chooses the rows that a page holds, and reads their cells."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.display.html.document import as_script_text
from dbscan_cli.engine.arrays import Ints
from dbscan_cli.errors import shortened
from dbscan_cli.io import arrow
from dbscan_cli.io.formats.csv.table import CsvTable
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.io.text.formatting import as_text, is_opaque
from dbscan_cli.points.points import Points

_MOST_BYTES = 8_000_000  # of cells
_MOST_PARSED = 4_000_000  # cells: a row of text is parsed whole
_MOST_COLUMNS, _MOST_COORDINATES, _MOST_ADDED = 16, 6, 6
_LONGEST_CELL = 100
_TRIAL_ROWS = 500


class Sample(NamedTuple):
    points: Ints  # rising
    names: list[str]
    cells: list[list[str]]  # [column][point]
    columns_left_out: int


def sample_rows(points: Points, added: pa.Table | None, seed: int, most: int) -> Sample:
    """Returns as many rows as a page can hold. Every row has the same chance, so density shows as it is."""
    table, count = points.table, len(points.cloud)
    columns = _shown_columns(points)
    ours = [] if added is None else added.columns[:_MOST_ADDED]
    our_names = [] if added is None else added.column_names[:_MOST_ADDED]

    def cells_of(chosen: Ints) -> list[list[str]]:
        rows = points.rows_of(chosen)
        return [*_read(table, columns, rows), *(texts(arrow.take(column, rows)) for column in ours)]

    if isinstance(table, CsvTable):
        most = min(most, max(_MOST_PARSED // len(table.names), _TRIAL_ROWS))
    shuffled = np.random.default_rng(seed).choice(count, min(most, count), replace=False)
    trial_size = len(as_script_text(cells_of(np.sort(shuffled[:_TRIAL_ROWS]))).encode())
    chosen = np.sort(shuffled[: _MOST_BYTES * _TRIAL_ROWS // trial_size])
    names = [shortened(name, 40) for name in [*(table.names[column] for column in columns), *our_names]]
    left_out = len(table.names) + (0 if added is None else added.num_columns) - len(names)
    return Sample(chosen, names, cells_of(chosen), left_out)


def _shown_columns(points: Points) -> list[int]:
    """Returns the columns to show. Of too many, a name or an id says more about a row than a tenth coordinate."""
    selection, table = points.selection, points.table
    coordinates = selection.coordinates if selection.kind is Kind.NUMBER else []
    taken = set(selection.used)
    others = [column for column in range(len(table.names)) if column not in taken]
    roles = selection.used[len(selection.coordinates) :]
    ranked = [*coordinates[:_MOST_COORDINATES], *roles, *others, *coordinates[_MOST_COORDINATES:]]
    readable = [column for column in ranked if table.declared_kind(column) not in (Kind.VECTOR, Kind.GEOMETRY)]
    return sorted(list(dict.fromkeys(readable))[:_MOST_COLUMNS])


def _read(table: Table, columns: list[int], rows: Ints) -> list[list[str]]:
    if not isinstance(table, CsvTable):
        return [texts(arrow.take(arrow.plain(table.values(column)), rows)) for column in columns]
    # A column of text could only be had by parsing every row of the file.
    by_column: list[list[str]] = [[] for _ in columns]
    for cells in map(table.cells, rows.tolist()):
        for own, column in zip(by_column, columns, strict=True):
            own.append(_shown(cells[column]))
    return by_column


def texts(values: pa.ChunkedArray) -> list[str]:
    """Returns values as the text that a page shows."""
    cells = as_text(arrow.whole(values), is_opaque(values)).to_pylist()
    return [_shown((cell or b"").decode("utf-8", "surrogateescape")) for cell in cells]


def _shown(cell: str) -> str:
    return cell if len(cell) <= _LONGEST_CELL and cell.isprintable() else shortened(cell, _LONGEST_CELL)
