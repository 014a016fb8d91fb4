"""Reads a text stream into pieces of whole records, which threads can parse apart."""

import codecs
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import DataError, counted, printable, quoted
from dbscan_cli.tables import arrow
from dbscan_cli.tables.formats.csv.sniff import OPEN_QUOTE, Start, decode, parse_records, sniff
from dbscan_cli.tables.formats.csv.split import CR, LF, body_ends, field_counts, split_records
from dbscan_cli.tables.numbers import is_number
from dbscan_cli.tables.sources import Opened
from dbscan_cli.tables.table import ReadOptions, check_size
from dbscan_cli.threads import submit

LONGEST_RECORD = 64 * 2**20
BLOCK_SIZE = 8 * 2**20
PIECE_SIZE = 2**20
_HEADROOM = 2**14  # before a block, for the unfinished record of the last


@dataclass
class Piece:
    data: np.ndarray  # records end to end, each with its line end
    offsets: np.ndarray  # where each starts, and where the last ends
    file: str
    lines: np.ndarray | range  # on which each starts in the file

    def __len__(self) -> int:
        return len(self.lines)

    def part(self, start: int, stop: int) -> "Piece":
        offsets = self.offsets[start : stop + 1]
        return Piece(self.data[offsets[0] : offsets[-1]], offsets - offsets[0], self.file, self.lines[start:stop])

    def only(self, keep: np.ndarray) -> "Piece":
        return self.rebuilt(arrow.select(arrow.spans(self.data, self.offsets), keep), np.asarray(self.lines)[keep])

    def rebuilt(self, records: pa.Array, lines: np.ndarray | range) -> "Piece":
        offsets = np.append(0, np.cumsum(arrow.to_numpy(arrow.call("binary_length", records))))
        return Piece(np.frombuffer(arrow.contents(records), np.uint8), offsets.astype(np.int32), self.file, lines)

    def record(self, index: int) -> bytes:
        return self.data[self.offsets[index] : self.offsets[index + 1]].tobytes()

    def cells(self, index: int, delimiter: str) -> list[str]:
        return next(parse_records([self.record(index)], delimiter))


class CsvFile(NamedTuple):
    name: str
    start: Start
    pieces: list[Piece]
    lines_left_out: int

    @property
    def names(self) -> list[str]:
        return self.start.names


def load_csv(name: str, file: Opened, options: ReadOptions) -> CsvFile:
    rest, stream = (b"", _as_utf8(name, file, options.encoding)) if options.encoding else (file.head, file.stream)
    blocks = _Blocks(stream)
    data, final = blocks.next(rest)
    while not final and not re.search(rb"[\r\n]", data.data):
        _check_length(name, 1, len(data))
        data, final = blocks.next(data.tobytes())
    start = sniff(name, data.tobytes() + b"\n" if final and data[-1:].tobytes() not in b"\r\n" else data.data, options)
    dialect, line, left_out = start.dialect, start.lines + 1, len(start.titles)
    data, pieces, rows = data[start.offset :], [], 0
    while True:
        if final and len(data) and data[-1] not in (LF, CR):
            data = np.append(data, np.frombuffer(dialect.line_end, np.uint8))
        # A CR at the end of a block may be half of a CRLF.
        split = split_records(data if final or data[-1:] != CR else data[:-1], ord(dialect.delimiter))
        lines = range(line, line + len(split.ends)) if isinstance(split.lines, range) else split.lines + line
        block = Piece(data, np.concatenate([[0], split.ends], dtype=np.int32), name, lines)
        kept = _without_empty_rows(block, dialect.delimiter)
        pieces += _cut(kept, max(PIECE_SIZE, 2**13 * len(start.names)))
        line, rows, left_out = line + split.line_count, rows + len(kept), left_out + len(block) - len(kept)
        rest = data[block.offsets[-1] :].tobytes()
        check_size(name, rows)
        _check_length(name, line, len(rest))
        if final and rest:
            raise DataError(f"{name}, line {line}: {OPEN_QUOTE}. Is the file cut off?")
        if final:
            return CsvFile(name, start, pieces, left_out)
        data, final = blocks.next(rest)


def _as_utf8(name: str, file: Opened, encoding: str) -> io.BytesIO:
    try:
        return io.BytesIO(codecs.decode(file.head + file.stream.read(), encoding).encode())
    except UnicodeError as error:
        raise DataError(f"{name} is not in {encoding}: {printable(str(error))}. Check --encoding.") from error


class _Blocks:
    """While one block is being split, the next is being read."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._ahead: Callable[[], np.ndarray] = self._read

    def _read(self) -> np.ndarray:
        block = np.empty(_HEADROOM + BLOCK_SIZE, np.uint8)
        return block[: _HEADROOM + self._stream.readinto(block[_HEADROOM:].data)]

    def next(self, rest: bytes) -> tuple[np.ndarray, bool]:
        """`rest` and then the next block, and whether that was the last."""
        block = self._ahead()
        final = len(block) < _HEADROOM + BLOCK_SIZE
        if not final:
            self._ahead = submit(self._read).result
        # The last block is copied, or a thousand small files would each hold a whole one.
        if final or len(rest) > _HEADROOM:
            return np.concatenate([np.frombuffer(rest, np.uint8), block[_HEADROOM:]]), final
        block[_HEADROOM - len(rest) : _HEADROOM] = np.frombuffer(rest, np.uint8)
        return block[_HEADROOM - len(rest) :], final


def _check_length(name: str, line: int, length: int) -> None:
    if length > LONGEST_RECORD:
        raise DataError(f"{name}, line {line}: a record is past the limit of 64 MiB. Is a quote left open?")


def _cut(block: Piece, size: int) -> list[Piece]:
    marks = np.arange(0, block.offsets[-1], size, dtype=np.int32)
    cuts = sorted({*np.searchsorted(block.offsets, marks).tolist(), len(block)})
    return [block.part(start, stop) for start, stop in pairwise(cuts)]


def _without_empty_rows(block: Piece, delimiter: str) -> Piece:
    """Empty rows hold only spaces, separators and empty quotes."""
    is_filler = np.zeros(256, bool)
    is_filler[list(b' \t"\r\n' + delimiter.encode())] = True
    suspects, depth = np.flatnonzero(is_filler.take(block.data.take(block.offsets[:-1]))), 1
    while len(suspects) and depth < 12:
        places = np.minimum(block.offsets[suspects] + depth, block.offsets[suspects + 1] - 1)
        suspects, depth = suspects[is_filler[block.data[places]]], depth + 1
    if not len(suspects):
        return block
    records = arrow.take(arrow.spans(block.data, block.offsets), suspects)
    field = r'[ \t]*(?:" *")?[ \t]*'
    keep = np.ones(len(block), bool)
    keep[suspects] = ~arrow.matches(records, rf"^{field}(?:\x{ord(delimiter):02x}{field})*[\r\n]*$")
    return block if keep.all() else block.only(keep)


def swallowed_rows(piece: Piece, delimiter: str) -> str | None:
    """A warning, if a quoted field holds what look like whole rows. That is valid CSV, but likely a stray quote."""
    if isinstance(piece.lines, range) and len(piece.record(len(piece) - 1).splitlines()) == 1:
        return None
    for index in [*np.flatnonzero(np.diff(piece.lines) > 1)[:20].tolist(), len(piece) - 1]:
        numeric = list(map(is_number, piece.cells(index, delimiter)))
        lines = [decode(line).split(delimiter) for line in piece.record(index).splitlines()]
        if len(lines) > 1 and any(numeric) and all(list(map(is_number, line)) == numeric for line in lines):
            return (
                f"{piece.file}, line {piece.lines[index]}: quotes join {len(lines)} lines into one row, though each "
                "looks like a row itself. If the first quote is stray, remove it."
            )
    return None


def evened(piece: Piece, delimiter: str, names: list[str]) -> Piece:
    """Adds or drops a trailing separator where that makes a record fit the header. Any other misfit is an error."""
    counts = field_counts(piece.data, ord(delimiter), piece.offsets)
    ends = body_ends(piece.data, piece.offsets[1:])
    spare = (counts == len(names) + 1) & (piece.data[ends - 1] == ord(delimiter))
    short = (counts == len(names) - 1) & (names[-1] == "")
    for index in np.flatnonzero((counts != len(names)) & ~spare & ~short)[:1]:
        cause = "Is a separator in the text unquoted?" if counts[index] > len(names) else "Is the row cut off?"
        if re.search(re.escape(delimiter).encode() + b' +"', piece.record(index)):
            cause = "Quotes protect a separator only if no space comes before them."
        raise DataError(
            f"{piece.file}, line {piece.lines[index]}: {quoted(piece.record(index).rstrip())} has "
            f"{counted(counts[index], 'field')} where "
            f"{len(names)} are expected. {cause} If the table was misread, see --delimiter and --skip-rows."
        )
    data = np.delete(piece.data, ends[spare] - 1)
    dropped = np.cumsum(spare)
    data = np.insert(data, (ends - dropped)[short], ord(delimiter))
    offsets = piece.offsets + np.append(0, np.cumsum(short) - dropped).astype(np.int32)
    return Piece(data, offsets, piece.file, piece.lines)
