"""Reads CSV or JSON Lines in batches of rows, as the bytes arrive."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.io.table import ReadOptions, Table
from dbscan_cli.io.targets import Target

FEW_ROWS = 8  # that may come before those with the columns that are needed


class Batches(ABC):
    """The rows of one input that have arrived and are not yet done with."""

    def __init__(self, name: str, options: ReadOptions, has_columns: Callable[[list[str]], bool]) -> None:
        """Starts with no rows. Until `has_columns` finds the needed names, the table may be yet to begin."""
        self.name, self._options, self._has_columns = name, options, has_columns
        self._pieces: list[Piece] = []
        self.rows_done = 0
        self.lines_left_out = 0
        self.has_ended = False

    @property
    def rows(self) -> int:
        return sum(map(len, self._pieces))

    @property
    def size(self) -> int:
        """The bytes of the waiting rows."""
        return sum(len(piece.data) for piece in self._pieces)

    @abstractmethod
    def add(self, data: bytes) -> None:
        """Takes the next bytes, which may end anywhere."""

    @abstractmethod
    def end(self) -> None:
        """Takes the end of the input, and sets `has_ended`."""

    @abstractmethod
    def ready(self) -> int:
        """Returns how many of the waiting rows can be read now."""

    @abstractmethod
    def table(self, rows: int) -> Table:
        """Returns the first waiting rows."""

    @abstractmethod
    def spelled(
        self, target: Target, table: Table, added: pa.Table, keep: np.ndarray | None
    ) -> Iterator[bytes | pa.Buffer]:
        """Yields a table's part of the output."""

    def drop(self, table: Table) -> None:
        """Goes on to the rows after this table's."""
        self._pieces = divided(self._pieces, table.rows)[1]
        self.rows_done += table.rows


def divided(pieces: Sequence[Piece], rows: int) -> tuple[list[Piece], list[Piece]]:
    """Returns the first so many rows, and the others."""
    first, others = [], []
    for piece in pieces:
        if rows >= len(piece):
            first.append(piece)
        elif rows <= 0:
            others.append(piece)
        else:
            first.append(piece.part(0, rows))
            others.append(piece.part(rows, len(piece)))
        rows -= len(piece)
    return first, others
