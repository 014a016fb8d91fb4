"""Consecutive whole records, which one thread can parse."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import Place
from dbscan_cli.io import arrow

LONGEST_RECORD = 64 * 2**20


class Piece:
    def __init__(self, data: np.ndarray, offsets: np.ndarray, file: str, lines: np.ndarray | range) -> None:
        self.data = data  # the bytes of the records, with their line ends
        self.offsets = offsets  # int32: where each record starts, and where the last one ends
        self.file = file
        self.lines = lines  # the line of the file on which each record starts

    @classmethod
    def from_records(cls, records: pa.Array, file: str, lines: np.ndarray | range) -> "Piece":
        offsets = np.append(0, np.cumsum(arrow.byte_lengths(records)))
        return cls(np.frombuffer(arrow.contents(records), np.uint8), offsets.astype(np.int32), file, lines)

    def __len__(self) -> int:
        return len(self.lines)

    rows = property(__len__)

    @property
    def records(self) -> pa.Array:
        return arrow.spans(self.data, self.offsets)

    def record(self, index: int) -> bytes:
        return self.data[self.offsets[index] : self.offsets[index + 1]].tobytes()

    def place(self, index: int) -> Place:
        return Place(self.file, int(self.lines[index]))

    def part(self, start: int, stop: int) -> "Piece":
        offsets = self.offsets[start : stop + 1]
        return Piece(self.data[offsets[0] : offsets[-1]], offsets - offsets[0], self.file, self.lines[start:stop])

    def cut(self, size: int) -> list["Piece"]:
        """Returns parts of about `size` bytes."""
        marks = np.arange(0, self.offsets[-1], size, dtype=np.int32)
        cuts = sorted({*np.searchsorted(self.offsets, marks).tolist(), len(self)})
        return [self.part(start, stop) for start, stop in pairwise(cuts)]

    def only(self, keep: np.ndarray) -> "Piece":
        lines = np.arange(self.lines.start, self.lines.stop) if isinstance(self.lines, range) else self.lines
        return Piece.from_records(arrow.select(self.records, keep), self.file, lines[keep])

    def with_fields(self, indices: Sequence[int], bodies: Sequence[bytes]) -> "Piece":
        """Returns a copy in which the records at `indices` have other text before their line ends."""
        records = []
        for index, body in zip(indices, bodies, strict=True):
            old = self.record(index)
            records.append(body + old[len(old.rstrip(b"\r\n")) :])
        order = np.arange(len(self))
        order[indices] = len(self) + np.arange(len(records))
        both = pa.concat_arrays([self.records, arrow.from_bytes(records)])
        return Piece.from_records(arrow.take(both, order), self.file, self.lines)
