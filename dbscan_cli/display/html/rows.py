"""Chooses the rows that a page holds, and reads their cells."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.display.html.document import as_script_text
from dbscan_cli.engine.arrays import Flags, Ints
from dbscan_cli.errors import shortened
from dbscan_cli.io import arrow
from dbscan_cli.io.formats.csv.table import CsvTable
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.io.text.formatting import as_text, is_opaque
from dbscan_cli.points.points import Points

_MOST_BYTES = 8_000_000  # of cells
_MOST_PARSED = 4_000_000  # CSV cells, since reading one cell of a row parses them all
_MOST_COLUMNS, _MOST_COORDINATES, _MOST_ADDED = 16, 6, 6
_LONGEST_CELL = 100
_TRIAL_ROWS = 500  # read first, to estimate the bytes per row


class Sample(NamedTuple):
    """The points that a page draws. Only the first `len(rows)` have cells; --only leaves out the rest."""

    points: Ints
    rows: Ints
    names: list[str]
    cells: list[list[str]]  # [column][row]
    columns_left_out: int


def sample_rows(
    points: Points, requested: list[int], seed: int, most: int, added: pa.Table | None = None, keep: Flags | None = None
) -> Sample:
    """Draws a uniform sample of as many points as a page can hold, and reads the cells of those that `keep` flags."""
    table, count = points.table, len(points.cloud)
    wanted = _wanted_columns(points, requested)
    columns = sorted(wanted[:_MOST_COLUMNS])
    added_columns = [] if added is None else added.columns[:_MOST_ADDED]
    added_names = [] if added is None else added.column_names

    def cells_of(rows: Ints) -> list[list[str]]:
        return [*_read(table, columns, rows), *(texts(arrow.take(column, rows)) for column in added_columns)]

    if isinstance(table, CsvTable):
        most = min(most, max(_MOST_PARSED // len(table.names), _TRIAL_ROWS))
    shuffled = np.random.default_rng(seed).choice(count, min(most, count), replace=False)
    trial_size = len(as_script_text(cells_of(points.rows_of(np.sort(shuffled[:_TRIAL_ROWS])))).encode())
    chosen = shuffled[: _MOST_BYTES * _TRIAL_ROWS // trial_size]
    is_kept = np.ones(len(chosen), bool) if keep is None else keep[points.rows_of(chosen)]
    # The other points are ordered by position, so that their order does not reveal their row numbers.
    kept, others = np.sort(chosen[is_kept]), chosen[~is_kept]
    others = others[np.argsort(points.unscaled[others, 0])]
    rows = points.rows_of(kept)
    names = [shortened(name, 40) for name in [*(table.names[c] for c in columns), *added_names[:_MOST_ADDED]]]
    return Sample(np.append(kept, others), rows, names, cells_of(rows), len(wanted) + len(added_names) - len(names))


def _wanted_columns(points: Points, requested: list[int]) -> list[int]:
    """Returns the columns that the run uses and those requested, most useful first: a name beats a tenth coordinate."""
    selection = points.selection
    coordinates = selection.coordinates if selection.kind is Kind.NUMBER else []
    is_coordinate = set(selection.coordinates)
    others = [column for column in [*selection.used, *requested] if column not in is_coordinate]
    ranked = dict.fromkeys([*coordinates[:_MOST_COORDINATES], *others, *coordinates])
    return [column for column in ranked if points.table.declared_kind(column) not in (Kind.VECTOR, Kind.GEOMETRY)]


def _read(table: Table, columns: list[int], rows: Ints) -> list[list[str]]:
    if not isinstance(table, CsvTable):
        return [texts(arrow.take(arrow.plain(table.values(column)), rows)) for column in columns]
    # Reading a whole column as text would parse every row of the file.
    parsed = [table.cells(row) for row in rows.tolist()]
    return [[_shown(cells[column]) for cells in parsed] for column in columns]


def texts(values: pa.ChunkedArray) -> list[str]:
    """Formats values as text for a page."""
    cells = as_text(arrow.whole(values), is_opaque(values)).to_pylist()
    return [_shown((cell or b"").decode("utf-8", "surrogateescape")) for cell in cells]


def _shown(cell: str) -> str:
    return cell if len(cell) <= _LONGEST_CELL and cell.isprintable() else shortened(cell, _LONGEST_CELL)
