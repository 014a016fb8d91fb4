"""Writes the bytes of a text format, compressed if the file name ends in .gz, .bz2 or .zst."""

import codecs
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from dbscan_cli.errors import DataError, UsageError, counted
from dbscan_cli.io.table import Table
from dbscan_cli.io.targets import Target
from dbscan_cli.threads import in_parallel, slices

_BATCH_BYTES = 2**21


def batches_of(data: pa.Table) -> list[slice]:
    """Splits the rows into slices of about 2 MB, for threads to format."""
    return slices(len(data), max(1024, len(data) * _BATCH_BYTES // max(data.get_total_buffer_size(), 1)))


def refuse_to_drop_lines(target: Target, table: Table) -> None:
    """Refuses to overwrite an input if its titles, comments or empty lines would be lost."""
    if target.output.replaces_input and table.lines_left_out:
        raise UsageError(
            f"Writing over {target.output.name} in another format would lose "
            f"{counted(table.lines_left_out, 'title, comment or empty line')}. Name another file."
        )


def write_text(target: Target, parts: Iterable[Any], encoding: str | None = None) -> None:
    """Writes pieces of UTF-8, in another encoding if one is given."""
    if encoding:
        parts = codecs.iterencode((bytes(part).decode() for part in parts), encoding)
    if target.codec:
        parts = _compressed(parts, target.codec)
    try:
        with target.output.writing() as file:
            for part in parts:
                file.write(part)
                file.flush()  # a reader may be waiting for this part
    except UnicodeError as error:
        raise DataError(f"A new column's name cannot be written in {encoding}. Change --label-column.") from error


def _compressed(parts: Iterable[Any], codec: str) -> Iterable[pa.Buffer]:
    """Compresses the parts in parallel. All three formats allow concatenated streams."""
    import bz2

    def compress(part: bytes) -> Any:
        # Arrow offers bzip2 only as a stream. Its codecs have state, so threads must not share one.
        return bz2.compress(part) if codec == "bz2" else pa.Codec(codec, compression_level=3).compress(part)

    return in_parallel(compress, _gathered(parts))


def _gathered(parts: Iterable[Any]) -> Iterator[bytes]:
    """Joins small parts, which would compress badly."""
    batch: list[Any] = []
    for part in parts:
        batch.append(part)
        if sum(map(len, batch)) >= 2**19:
            yield b"".join(batch)
            batch = []
    yield b"".join(batch)
