"""Cuts a stream into pieces of whole records, as its bytes arrive."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from dbscan_cli.errors import DataError, Place
from dbscan_cli.io import arrow
from dbscan_cli.io.formats.csv.dialect import BOM
from dbscan_cli.io.formats.csv.load import LONGEST_RECORD
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.io.table import check_size

BLOCK_SIZE = 2**21
ONE_PER_LINE = "JSON Lines has one whole object on each line, as `jq -c` writes them."


def check_encoding(name: str, encoding: str | None) -> None:
    if encoding not in (None, "utf-8", "utf-8-sig"):
        raise DataError(f"{name} is JSON Lines, which is always UTF-8. Leave out --encoding.")


def read_pieces(name: str, head: bytes, read: Callable[[int], bytes]) -> Iterator[Piece]:
    """Yields the records that each call of `read` completes. `head` was read before."""
    splitter = Splitter(name)
    for block in chain([head], iter(lambda: read(BLOCK_SIZE), b""), [b"\n"]):
        for piece in splitter.split(block):
            check_size(name, piece.lines[-1])
            yield piece


class Splitter:
    """Cuts a file's bytes into records, block by block."""

    def __init__(self, name: str) -> None:
        self._name, self._rest, self._line = name, b"", 1

    def split(self, block: bytes) -> list[Piece]:
        """Returns the records that the block completes, without empty lines."""
        waiting, pieces = self._rest + block, []
        if self._line == 1:
            waiting = waiting.removeprefix(BOM)
        if end := waiting.rfind(b"\n") + 1:
            data = np.frombuffer(waiting, np.uint8, end)
            offsets = np.concatenate([[0], np.flatnonzero(data == ord("\n")) + 1], dtype=np.int32)
            lines = range(self._line, self._line + len(offsets) - 1)
            if len(piece := _objects(Piece(data, offsets, self._name, lines))):
                pieces.append(piece)
            self._line = lines.stop
        self._rest = waiting[end:]
        if len(self._rest) > LONGEST_RECORD:
            raise DataError(f"a record is past the limit of 64 MiB. {ONE_PER_LINE}", Place(self._name, self._line))
        return pieces


def _objects(piece: Piece) -> Piece:
    """Returns the lines that are not empty, or fails if one is not in braces."""
    data, offsets = piece.data, piece.offsets
    last = offsets[1:] - 2
    last -= (data[last] == ord("\r")) & (last > 0)
    if ((data[offsets[:-1]] == ord("{")) & (data[last] == ord("}"))).all():
        return piece
    is_object = arrow.matches(piece.records, r"(?s)^[ \t]*\{.*\}[ \t\r]*\n$")
    is_wrong = ~is_object & ~arrow.matches(piece.records, r"^[ \t\r]*\n$")
    if is_wrong.any():
        raise DataError(f"this is not a whole object. {ONE_PER_LINE}", piece.place(int(is_wrong.argmax())))
    return piece.only(is_object) if is_object.any() else replace(piece, lines=range(0))


def closing_braces(piece: Piece) -> np.ndarray:
    """Returns where in the piece each record's last brace is."""
    return _before_space(piece, piece.offsets[1:].astype(np.int64))


def are_empty(piece: Piece, braces: np.ndarray) -> np.ndarray:
    """Returns which records have no keys."""
    return piece.data[_before_space(piece, braces)] == ord("{")


def _before_space(piece: Piece, ends: np.ndarray) -> np.ndarray:
    """Returns the place of the last byte before each end that is not white space."""
    places = ends - 1
    for _ in range(2):  # as long as a line end can be
        places -= piece.data[places] <= ord(" ")
    if (piece.data[places] <= ord(" ")).any():
        filled = np.flatnonzero(piece.data > ord(" "))
        return filled[np.searchsorted(filled, ends) - 1]
    return places
