"""The interface of an input table, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import DataError, Place, UsageError, listed, printable, quoted, shell_words
from dbscan_cli.geo.crs import is_geographic
from dbscan_cli.io.formats import FileFormat

MOST_ROWS = 1_000_000_000
MOST_COLUMNS = 50_000
_BATCH_ROWS = 2**16


class Kind(Enum):
    NUMBER = auto()
    VECTOR = auto()
    GEOMETRY = auto()
    OTHER = auto()


class ReadOptions(NamedTuple):
    """Options for reading. None means that the setting is detected."""

    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    encoding: str | None = None
    layer: str | None = None
    likely_names: frozenset[str] = frozenset()  # in lower case; they help to tell the header from a title line


class Locations(NamedTuple):
    """Where the rows lie on a map."""

    coords: np.ndarray  # [row, x y] or [row, x y z], with NaN for a row that has no point
    crs: str | None


class Table(ABC):
    """The rows of all the inputs. Columns are given by their index in `names`, since names may repeat."""

    names: list[str]
    rows: int
    lines_left_out = 0  # titles, comments, count lines and empty lines
    excluded: np.ndarray | None = None  # the rows to ignore: those that fail --where, and withheld LAS points
    given_crs: str | None = None  # from --crs, for coordinates to which the file gives none
    format: FileFormat | None = None  # None for a table that was passed in from Python
    pair_columns: Sequence[str] = ()  # if the rows are the ids of a table of pairs, the names of its three columns
    own_coordinates: Sequence[int] = ()  # the columns that the format defines as coordinates
    inputs: Sequence[tuple[str, int]] = ()  # each input's name and number of rows. Empty for a table from Python
    track_columns: Sequence[str] = ()  # the columns that tell the tracks apart, if the format has several

    @property
    def stored(self) -> "Table":
        """The table as its files hold it, without the column that `filenames.py` adds."""
        return self

    @abstractmethod
    def kinds(self) -> list[Kind]:
        """Returns what each column holds. Text is judged by its contents."""

    @abstractmethod
    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """Returns floats by row and column, with NaN for what is missing or unreadable."""

    @abstractmethod
    def column(self, column: int) -> pa.ChunkedArray:
        """Returns a column as it is stored. A CSV column is bytes."""

    @abstractmethod
    def place(self, row: int) -> Place:
        """Returns the row's file, and its line or row number there."""

    @abstractmethod
    def cells(self, row: int) -> list[str]:
        """Returns one row as text, for messages."""

    @abstractmethod
    def typed(self) -> pa.Table:
        """Returns every column, with the types that Parquet should keep."""

    @abstractmethod
    def column_as(self, column: int, kind: pa.DataType) -> pa.ChunkedArray:
        """Parses text as that type, or raises ArrowInvalid. A column that is not text is returned as stored."""

    def batches(self, columns: Sequence[int]) -> list[Callable[[], pa.Table]]:
        """Returns a function for each run of rows, which reads those rows of the columns as `column` would."""
        stored = pa.Table.from_arrays(list(map(self.column, columns)), list(map(str, columns)))
        return [partial(stored.slice, start, _BATCH_ROWS) for start in range(0, self.rows, _BATCH_ROWS)]

    def values(self, column: int) -> pa.ChunkedArray:
        """Returns a column's values, to be copied to another table."""
        return self.column(column)

    def declared_kind(self, column: int) -> Kind | None:
        """Returns the kind that the file declares: None for text, which may or may not be numbers."""
        return None

    def is_categorical(self, column: int) -> bool:
        """Returns whether the file declares the column to be boolean or categorical."""
        return False

    def crs(self, columns: Sequence[int]) -> str | None:
        """Returns the CRS that the file gives a geometry column, or these coordinates. None if it is unknown."""
        return None

    def is_geographic(self, column: int) -> bool:
        return is_geographic(self.crs([column]))

    def file_ranges(self) -> list[range]:
        """Returns the rows of each text file, which may end in a row of totals."""
        return []


def distinct_names(names: list[str]) -> list[str]:
    """Returns unique, non-empty UTF-8 names, which Parquet readers require."""
    result: dict[str, None] = {}
    for place, name in enumerate(names, 1):
        name = printable(name) if any("\udc80" <= char <= "\udcff" for char in name) else name
        if not name or name in result:
            name = f"{name or 'column'}_{place}"
            while name in result or name in names:
                name += "_"
        result[name] = None
    return list(result)


def check_same_columns(files: Sequence[Any]) -> None:
    """Fails unless the files, which each have a `name` and `names`, have the columns of the first."""
    first, *others = files
    wanted = [name.strip().casefold() for name in first.names]
    for other in others:
        names = [name.strip().casefold() for name in other.names]
        if names != wanted:
            is_earlier_output = len(files) == 2 and names[: len(wanted) + 1] == [*wanted, "cluster"]
            hint = f" To write to it, pass -o {shell_words([other.name])}." if is_earlier_output else ""
            raise DataError(
                f"{other.name} has the columns {listed(other.names)}, but {first.name} has {listed(first.names)}. "
                f"Inputs must have the same columns in the same order.{hint}"
            )


def chosen_layer(file_name: str, noun: str, asked: str | None, names: list[str], likely: list[str]) -> str:
    """Returns the layer that --layer names, or else the only likely one. If none is likely, all are considered."""
    if not names:
        raise DataError(f"{file_name} has no {noun} to read.")
    if asked is not None and asked not in names:
        raise UsageError(f"{file_name} has no {noun} {quoted(asked)}. It has {listed(names, 50)}.", option="--layer")
    candidates = (likely or names) if asked is None else [asked]
    if len(candidates) > 1:
        raise DataError(f"{file_name} has several {noun}s: {listed(candidates, 50)}. Choose one with --layer.")
    return candidates[0]


def check_size(name: str, rows: int = 0, columns: int = 0) -> None:
    if rows > MOST_ROWS:
        raise DataError(f"{name} is past the limit of {MOST_ROWS:,} rows for one machine. See --scheduler.")
    if columns > MOST_COLUMNS:
        raise DataError(f"{name} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}.")
