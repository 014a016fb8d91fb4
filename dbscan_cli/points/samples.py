"""What a few of a column's cells say about it: that it holds points as text, or counts the rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dbscan_cli.geo.crs import is_geographic
from dbscan_cli.io import arrow
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.io.text import text_points
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.io.text.numbers import PADDING, is_missing

_SAMPLE_ROWS = 40
_SHORTEST_COUNT = 5  # fewer rows may well rise by one by chance


def _cells(table: Table, columns: Sequence[int], rows: list[int]) -> list[list[str]]:
    """Returns the text of these rows, for each column."""
    if not columns:
        return []
    if table.file_ranges():  # a text file is cheap to read by row, and a stored table by column
        records = [table.cells(row) for row in rows]
        return [[record[column] for record in records] for column in columns]
    found = []
    for column in columns:
        stored = table.column(column)
        values = arrow.whole(pa.chunked_array([arrow.whole(stored[row : row + 1]) for row in rows], stored.type))
        found.append([(cell or b"").decode("utf-8", "replace") for cell in as_text(values).to_pylist()])
    return found


def _filled_samples(table: Table, columns: Sequence[int]) -> list[list[str]]:
    """Returns filled cells from all over the table, for each column."""
    rows = np.linspace(0, table.rows - 1, min(table.rows, _SAMPLE_ROWS)).astype(int).tolist()
    return [[cell.strip(PADDING) for cell in cells if not is_missing(cell)] for cells in _cells(table, columns, rows)]


def kinds_in_text(table: Table, columns: Sequence[int], is_guess: bool = False) -> dict[int, Kind]:
    """Finds the text columns among these that mostly hold vectors or WKT points.

    A guess passes over lists of one number or of many lengths, which are rather references or tags.
    """
    texts = [column for column in columns if table.declared_kind(column) is None]
    kinds = {}
    for column, cells in zip(texts, _filled_samples(table, texts), strict=True):
        lengths = np.array([text_points.vector_length(cell) for cell in cells], int)
        vectors = np.count_nonzero(lengths)
        if is_guess and not any("..." in cell for cell in cells):
            vectors = np.bincount(lengths)[2:].max(initial=0)
        if cells and 2 * vectors >= len(cells):
            kinds[column] = Kind.VECTOR
        elif cells and 2 * sum(map(text_points.is_wkt_point, cells)) >= len(cells):
            kinds[column] = Kind.GEOMETRY
    return kinds


def wkt_crs(table: Table, column: int) -> str | None:
    """Returns the CRS that an SRID before WKT points names."""
    (cells,) = _filled_samples(table, [column])
    srid = next(filter(None, map(text_points.srid_of, cells)), "0")
    if int(srid):
        return f"EPSG:{srid}"
    return None


def wkt_is_in_degrees(table: Table, column: int) -> bool:
    """Tells whether WKT points are longitudes and latitudes: by their SRID, or else by whether most could be."""
    if crs := wkt_crs(table, column):
        return is_geographic(crs)
    (cells,) = _filled_samples(table, [column])
    points = text_points.parse_wkt_points(pa.chunked_array([arrow.from_bytes([cell.encode() for cell in cells])]))
    on_globe = (np.abs(points[:, 0]) <= 360) & (np.abs(points[:, 1]) <= 90)
    return bool(2 * np.count_nonzero(on_globe) >= np.count_nonzero(np.isfinite(points[:, 0])))


def row_counters(table: Table, columns: Sequence[int]) -> list[int]:
    """Finds the columns that rise by one from each row to the next. The count may start again in each text file."""
    if table.rows < _SHORTEST_COUNT:
        return []
    ranges = [rows for rows in table.file_ranges() if rows] or [range(table.rows)]
    longest = max(ranges, key=len)
    if len(longest) < 2:
        return []
    pairs = _cells(table, columns, list(longest[:2]))
    suspects = [column for column, pair in zip(columns, pairs, strict=True) if _are_consecutive(*pair)]
    if not suspects:
        return []
    values = table.numbers(suspects)
    # A row with no number, such as a footer, does not speak against the rest.
    steps = np.concatenate([np.diff(values[rows.start : rows.stop], axis=0) for rows in ranges])
    counts = ((steps == 1) | np.isnan(steps)).all(axis=0)
    return [column for column, is_counter in zip(suspects, counts, strict=True) if is_counter]


def _are_consecutive(first: str, second: str) -> bool:
    try:
        return float(first).is_integer() and float(second) - float(first) == 1
    except ValueError:
        return False
