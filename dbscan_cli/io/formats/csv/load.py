"""Reads a delimited file into pieces of whole records, which threads can parse independently."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dbscan_cli.diagnostics import skips_invalid
from dbscan_cli.errors import DataError, Place, counted, printable
from dbscan_cli.io.files.sources import Opened
from dbscan_cli.io.formats.csv.layout import OPEN_QUOTE, CsvLayout, detect_layout
from dbscan_cli.io.formats.csv.piece import LONGEST_RECORD, Piece
from dbscan_cli.io.formats.csv.ragged_rows import footer_to_rows
from dbscan_cli.io.formats.csv.skipped_lines import separate_rows
from dbscan_cli.io.formats.csv.split import CR, LF, split_in_parts
from dbscan_cli.io.table import ReadOptions, check_size
from dbscan_cli.threads import in_parallel, submit

BLOCK_SIZE = 8 * 2**20
PIECE_SIZE = 2**20
_HEADROOM = 2**14  # free bytes before each block, for the previous block's unfinished record


class CsvFile(NamedTuple):
    name: str
    layout: CsvLayout
    pieces: list[Piece]
    skipped_lines: list[Piece]  # the comments and empty lines between the rows

    @property
    def names(self) -> list[str]:
        return self.layout.names

    @property
    def rows(self) -> int:
        return sum(map(len, self.pieces))

    @property
    def lines_left_out(self) -> int:
        return len(self.layout.titles) + len(self.layout.under_header) + sum(map(len, self.skipped_lines))


def load_csv(name: str, file: Opened, options: ReadOptions) -> CsvFile:
    """Reads a whole file, and separates the rows from the other lines. No field is parsed yet."""
    rest, stream = file.head, file.stream
    if options.encoding:
        with decoding(name, options.encoding):
            rest, stream = b"", io.BytesIO(codecs.decode(file.read(), options.encoding).encode())
    blocks = _Blocks(stream)
    data, final = blocks.next(rest)
    while not final and not re.search(rb"[\r\n]", data.data):
        check_length(name, 1, len(data))
        data, final = blocks.next(data.tobytes())
    is_unterminated = final and data[-1:].tobytes() not in b"\r\n"
    layout = detect_layout(name, data.tobytes() + b"\n" if is_unterminated else data.data, options)
    loaded, splitter = CsvFile(name, layout, [], []), CsvSplitter(name, layout)
    data, row_count = data[layout.offset :], 0
    while True:
        rows, skipped = splitter.split(data, final)
        loaded.pieces.extend(rows)
        loaded.skipped_lines.extend(skipped)
        row_count += sum(map(len, rows))
        check_size(name, row_count)
        if final:
            break
        data, final = blocks.next(splitter.rest)
    footer_lines = footer_to_rows(loaded.pieces, layout.dialect, layout.names)
    check_count(name, layout, row_count - footer_lines)
    return loaded


class CsvSplitter:
    """Splits the bytes below the header into records, block by block."""

    def __init__(self, name: str, layout: CsvLayout) -> None:
        self._name, self._layout, self._line = name, layout, layout.lines + 1
        self.rest = b""  # the unfinished record, with which the next block must begin

    def split(self, data: np.ndarray, final: bool) -> tuple[list[Piece], list[Piece]]:
        """Returns a block's rows, and its comments and empty lines."""
        dialect, names = self._layout.dialect, self._layout.names
        if final and len(data) and data[-1] not in (LF, CR):
            data = np.append(data, np.frombuffer(dialect.line_end, np.uint8))
        # A CR at the end of a block may be half of a CRLF.
        settled = data if final or data[-1:].tobytes() != b"\r" else data[:-1]
        pieces, end = [], 0
        for start, split in split_in_parts(settled, dialect.separators, max(PIECE_SIZE, 2**13 * len(names))):
            line, end = self._line, start + int(split.ends[-1])
            lines = range(line, line + len(split.ends)) if isinstance(split.lines, range) else split.lines + line
            pieces.append(Piece(data[start:end], np.concatenate([[0], split.ends], dtype=np.int32), self._name, lines))
            self._line += split.line_count
        separate = partial(separate_rows, dialect=dialect, names=names, keep_empty_rows=skips_invalid())
        parts = list(in_parallel(separate, pieces))
        self.rest = data[end:].tobytes()
        check_length(self._name, self._line, len(self.rest))
        if final and self.rest:
            raise DataError(f"{OPEN_QUOTE}. Is the file cut off?", Place(self._name, self._line))
        return [rows for rows, _ in parts if rows], [skipped for _, skipped in parts if skipped]


def check_count(name: str, layout: CsvLayout, rows: int) -> None:
    """Refuses a count line that is wrong: either it is a broken row, or rows are missing."""
    count_line = layout.count_line
    if count_line is None or int(count_line.cells[0]) == rows:
        return
    line = count_line.lines.stop
    fix = f"pass --skip-rows {line}" if layout.header is None else "fix or remove that line"
    raise DataError(
        f"{int(count_line.cells[0])} looks like a count of the rows, but the "
        f"table has {counted(rows, 'row')}. Is the file or that line cut off? If not, {fix}.",
        Place(name, line),
    )


@contextmanager
def decoding(name: str, encoding: str) -> Iterator[None]:
    """Turns a decoding error into a DataError."""
    try:
        yield
    except UnicodeError as error:
        raise DataError(f"{name} is not in {encoding}: {printable(str(error))}. Check --encoding.") from error


class _Blocks:
    """Reads a stream in blocks. While one is being split, the next is being read."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._ahead: Callable[[], np.ndarray] = self._read

    def _read(self) -> np.ndarray:
        block = np.empty(_HEADROOM + BLOCK_SIZE, np.uint8)
        return block[: _HEADROOM + self._stream.readinto(block[_HEADROOM:].data)]

    def next(self, rest: bytes) -> tuple[np.ndarray, bool]:
        """Returns `rest` and then the next block, and whether that was the last."""
        block = self._ahead()
        final = len(block) < _HEADROOM + BLOCK_SIZE
        if not final:
            self._ahead = submit(self._read).result
        # The last block is copied, or a thousand small files would each hold a whole one.
        if final or len(rest) > _HEADROOM:
            return np.concatenate([np.frombuffer(rest, np.uint8), block[_HEADROOM:]]), final
        block[_HEADROOM - len(rest) : _HEADROOM] = np.frombuffer(rest, np.uint8)
        return block[_HEADROOM - len(rest) :], final


def check_length(name: str, line: int, length: int) -> None:
    if length > LONGEST_RECORD:
        raise DataError("a record is longer than the limit of 64 MiB. Is a quote left open?", Place(name, line))
