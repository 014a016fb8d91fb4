"""Works on the bytes of JSON Lines: splits them into records, and appends keys to records."""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import DataError, Place
from dbscan_cli.io import arrow
from dbscan_cli.io.formats.csv.piece import LONGEST_RECORD, Piece
from dbscan_cli.io.table import check_size

_BLOCK_SIZE = 2**21
_ONE_PER_LINE = "JSON Lines has one whole object on each line, as `jq -c` writes them."


def read_pieces(name: str, head: bytes, read: Callable[[int], bytes]) -> Iterator[Piece]:
    """Yields the records in pieces, without empty lines. `head` holds the bytes that were already read."""
    pending, line = head.removeprefix(b"\xef\xbb\xbf"), 1
    for block in chain(iter(lambda: read(_BLOCK_SIZE), b""), [b"\n"]):
        lines, pending = whole_lines(name, pending + block, line)
        line += len(lines)
        check_size(name, line - 1)
        if piece := _objects(lines):
            yield piece
        if len(pending) > LONGEST_RECORD:
            raise DataError(f"a record is past the limit of 64 MiB. {_ONE_PER_LINE}", Place(name, line))


def whole_lines(name: str, text: bytes, first_line: int) -> tuple[Piece, bytes]:
    """Returns the lines that have ended, and the bytes after them."""
    data = np.frombuffer(text, np.uint8, text.rfind(b"\n") + 1)
    offsets = np.concatenate([[0], np.flatnonzero(data == ord("\n")) + 1], dtype=np.int32)
    return Piece(data, offsets, name, range(first_line, first_line + len(offsets) - 1)), text[len(data) :]


def _objects(piece: Piece) -> Piece | None:
    """Returns the lines that are not empty, if any. Fails if one is not enclosed in braces."""
    data, offsets = piece.data, piece.offsets
    last = offsets[1:] - 2
    last -= (data[last] == ord("\r")) & (last > 0)
    if ((data[offsets[:-1]] == ord("{")) & (data[last] == ord("}"))).all():
        return piece
    is_object = arrow.matches(piece.records, r"(?s)^[ \t]*\{.*\}[ \t\r]*\n$")
    is_wrong = ~is_object & ~arrow.matches(piece.records, r"^[ \t\r]*\n$")
    if is_wrong.any():
        raise DataError(f"this is not a whole object. {_ONE_PER_LINE}", piece.place(int(is_wrong.argmax())))
    return piece.only(is_object) if is_object.any() else None


def with_members(piece: Piece, members: list[pa.Array | bytes]) -> list[bytes | pa.Buffer]:
    """Returns the records' bytes, with the members inserted before each record's closing brace."""
    braces = _last_nonblank(piece, piece.offsets[1:].astype(np.int64))
    is_empty = piece.data[_last_nonblank(piece, braces)] == ord("{")
    commas = arrow.take(arrow.from_bytes([b",", b""]), is_empty.view(np.int8))
    records = arrow.joined(arrow.spans(piece.data, np.append(0, braces)), commas, *members)
    return [arrow.contents(records), piece.data[braces[-1] :].tobytes()]


def _last_nonblank(piece: Piece, ends: np.ndarray) -> np.ndarray:
    """Returns the position of the last byte before each end that is not whitespace."""
    positions = ends - 1
    for _ in range(2):  # usually there is only a line ending to skip
        positions -= piece.data[positions] <= ord(" ")
    if (piece.data[positions] <= ord(" ")).any():
        nonblank = np.flatnonzero(piece.data > ord(" "))
        return nonblank[np.searchsorted(nonblank, ends) - 1]
    return positions
