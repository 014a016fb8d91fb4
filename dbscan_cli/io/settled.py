"""What a stream's earlier batches have shown, so that a later one is read as a part of the whole."""

from dataclasses import dataclass, field

import numpy as np

from dbscan_cli.errors import DataError


class Undecided(DataError):
    """A doubt that later rows may remove. The rows before `row` are not in doubt."""

    def __init__(self, message: str, row: int) -> None:
        super().__init__(message)
        self.row = row


@dataclass
class DecimalMark:
    """What a column's earlier cells have shown of their decimal mark."""

    used: str | None = None  # to read cells that had a point or a comma
    is_proven: bool = False


@dataclass
class Sums:
    """The finite values of each coordinate, added up to recognise a row of totals."""

    total: np.ndarray
    absolute: np.ndarray
    count: np.ndarray


@dataclass
class Settled:
    """Reading a batch adds to this. So each attempt gets a copy, which is kept only if the batch is."""

    rows: int = 0  # before the batch
    is_last: bool = False
    marks: dict[str, DecimalMark] = field(default_factory=dict)  # by column
    sums: Sums | None = None
    crs: str | None = None
    time_kind: str | None = None
    time_example: tuple[bytes, str] | None = None  # the first valid time, and its place
    wrong_date_orders: set[str] = field(default_factory=set)

    def mark_of(self, column: str) -> DecimalMark:
        return self.marks.setdefault(column, DecimalMark())
