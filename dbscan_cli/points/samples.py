"""Infers from a sample of cells whether a column holds points as text, degrees, times or a row counter."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dbscan_cli.geo.crs import is_geographic
from dbscan_cli.io import arrow
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.io.text import text_points
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.io.text.numbers import PADDING, is_missing, mostly_numbers
from dbscan_cli.points.names import is_clock

DATE = r"^(\d{1,4}[-/.]\w{1,9}[-/.]\d+($|[ T])|\d{1,2} [A-Za-z]{3,9}\.? \d{4}|[A-Za-z]{3,9}\.? \d{1,2},? \d{4})"
_SAMPLE_ROWS = 40
_MIN_COUNTER_ROWS = 5  # fewer rows may well rise by chance
_MIN_RISING_SHARE = 0.95  # the least share of a clock's steps that do not go back. Joined recordings restart it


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


def filled_samples(table: Table, columns: Sequence[int]) -> list[list[str]]:
    """Returns non-empty cells from evenly spaced rows that are not excluded, for each column."""
    if not columns:
        return []
    candidates = range(table.rows) if table.excluded is None else np.flatnonzero(~table.excluded)
    places = np.linspace(0, len(candidates) - 1, min(len(candidates), _SAMPLE_ROWS)).astype(int)
    rows = [int(candidates[place]) for place in places]
    return [[cell.strip(PADDING) for cell in cells if not is_missing(cell)] for cells in _cells(table, columns, rows)]


def holds_times(table: Table, column: int) -> bool:
    """Returns whether a column is stored as times, or is text that mostly looks like dates."""
    if table.declared_kind(column) is not None:
        return table.declared_kind(column) is Kind.OTHER and pa.types.is_temporal(table.column(column).type)
    cells = filled_samples(table, [column])[0]
    return 2 * sum(1 for cell in cells if re.match(DATE, cell) and not mostly_numbers([cell])) > len(cells)


def holds_times_of_day(table: Table, column: int) -> bool:
    """Returns whether a column is stored as times of day, or is text that mostly looks like 14:05."""
    if table.declared_kind(column) is not None:
        return table.declared_kind(column) is Kind.OTHER and pa.types.is_time(table.column(column).type)
    cells = filled_samples(table, [column])[0]
    return 2 * sum(1 for cell in cells if re.match(r"\d?\d:\d\d", cell)) > len(cells)


def kinds_in_text(table: Table, columns: Sequence[int], is_guess: bool = False) -> dict[int, Kind]:
    """Finds the text columns among these that mostly hold vectors or WKT points.

    A guess ignores lists of one number or of varying length, which are more likely references or tags.
    """
    texts = [column for column in columns if table.declared_kind(column) is None]
    kinds = {}
    for column, cells in zip(texts, filled_samples(table, texts), strict=True):
        lengths = np.array([text_points.vector_length(cell) for cell in cells], int)
        vectors = np.count_nonzero(lengths)
        if is_guess and not any("..." in cell for cell in cells):
            vectors = np.bincount(lengths)[2:].max(initial=0)
        if cells and 2 * vectors >= len(cells):
            kinds[column] = Kind.VECTOR
        elif cells and 2 * sum(1 for cell in cells if text_points.match_wkt_point(cell)) >= len(cells):
            kinds[column] = Kind.GEOMETRY
    return kinds


def columns_of_pairs(table: Table, columns: Sequence[int]) -> list[int]:
    """Finds the text columns among these that mostly hold pairs of numbers, such as (42.3, -71.05)."""
    texts = [column for column in columns if table.declared_kind(column) is None]
    samples = zip(texts, filled_samples(table, texts), strict=True)
    return [column for column, cells in samples if 2 * sum(map(bool, map(text_points.pair_in, cells))) > len(cells)]


def looks_like_degrees(table: Table, columns: list[int]) -> bool:
    """Returns whether over a third of the numbers in these columns or pairs are under 200, with 4+ decimals."""
    cells = [cell for sample in filled_samples(table, columns) for cell in sample]
    numbers = [number for cell in cells for number in text_points.pair_in(cell) or [cell]]
    return 3 * sum(1 for number in numbers if re.fullmatch(r"-?1?\d?\d[.,]\d{4,}", number)) > len(numbers)


def _wkt_sample(table: Table, column: int) -> list[re.Match[str]]:
    return list(filter(None, map(text_points.match_wkt_point, filled_samples(table, [column])[0])))


def declared_crs(table: Table, columns: list[int], kind: Kind) -> str | None:
    """Returns the CRS of these columns: the input's own, or else that of --crs."""
    return _own_crs(table, columns, kind) or table.given_crs


def _own_crs(table: Table, columns: list[int], kind: Kind) -> str | None:
    """Returns the CRS that the file gives these columns, or that the SRID of WKT points names."""
    if kind is not Kind.GEOMETRY or table.declared_kind(columns[0]) is not None:
        return table.crs(columns)
    srid = next((point["srid"] for point in _wkt_sample(table, columns[0]) if point["srid"]), "0")
    return f"EPSG:{srid}" if int(srid) else None


def wkt_is_in_degrees(table: Table, column: int) -> bool:
    """Returns whether WKT points are longitudes and latitudes: by their SRID, or else by their range."""
    if crs := declared_crs(table, [column], Kind.GEOMETRY):
        return is_geographic(crs)
    on_globe = [abs(float(point["x"])) <= 360 and abs(float(point["y"])) <= 90 for point in _wkt_sample(table, column)]
    return 2 * sum(on_globe) >= len(on_globe)


def row_counters(table: Table, columns: Sequence[int]) -> list[int]:
    """Finds the columns that only record the order of rows: those that rise by one, and rising ones named as a time."""
    if table.rows < _MIN_COUNTER_ROWS:
        return []
    ranges = [rows for rows in table.file_ranges() if rows] or [range(table.rows)]
    longest = max(ranges, key=len)
    if len(longest) < 2:
        return []
    pairs = _cells(table, columns, list(longest[:2]))
    clocks = [column for column in columns if is_clock(table.names[column])] if len(columns) > 1 else []
    suspects = [c for c, pair in zip(columns, pairs, strict=True) if c in clocks or _are_consecutive(*pair)]
    if not suspects:
        return []
    values = table.numbers(suspects)
    # The count may restart in each file. A row with no number, such as a footer, is ignored.
    steps = np.concatenate([np.diff(values[rows.start : rows.stop], axis=0) for rows in ranges])
    counts = ((steps == 1) | np.isnan(steps)).all(axis=0)
    rises = np.isin(suspects, clocks) & (np.mean(~(steps < 0), axis=0) >= _MIN_RISING_SHARE)
    return [column for column, is_counter in zip(suspects, counts | rises, strict=True) if is_counter]


def _are_consecutive(first: str, second: str) -> bool:
    try:
        return float(first).is_integer() and float(second) - float(first) == 1
    except ValueError:
        return False


def boolean_columns(table: Table, columns: Sequence[int]) -> list[int]:
    """Finds the columns among these in which some cells are the words true or false."""
    samples = zip(columns, filled_samples(table, columns), strict=True)
    return [column for column, cells in samples if {"true", "false"} & {cell.strip().lower() for cell in cells}]
