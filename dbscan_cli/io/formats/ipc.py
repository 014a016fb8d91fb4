"""Arrow IPC, as a file (also called Feather) or as a stream."""

import re
from collections.abc import Sequence

import pyarrow as pa

from dbscan_cli.errors import DataError
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.geo_metadata import with_geo
from dbscan_cli.io.columnar.metadata import written_metadata
from dbscan_cli.io.columnar.parts import Part, comparable, native_file, with_wide_indices
from dbscan_cli.io.columnar.table import ArrowTable
from dbscan_cli.io.files.sources import Opened, Source
from dbscan_cli.io.table import ReadOptions, check_size
from dbscan_cli.io.targets import Target
from dbscan_cli.threads import thread_count

_BATCH_ROWS = 2**20


def read_file(source: Source, file: Opened, options: ReadOptions) -> list[Part]:
    """Returns a part for each stream, since streams may be concatenated."""
    pa.set_cpu_count(thread_count())
    buffer = native_file(source, file).read_buffer()
    content = pa.BufferReader(buffer)
    parts: list[Part] = []
    is_file_format = file.head.startswith(b"ARROW1")
    if is_file_format and re.search(rb"ARROW1ARROW1\0\0", buffer):  # the last footer would point into the first file
        raise DataError(f"{source.name} is several Arrow files joined together. Name them as separate inputs.")
    while not parts or (not is_file_format and content.tell() < content.size()):
        reader = pa.ipc.open_file(content) if is_file_format else pa.ipc.open_stream(content)
        check_size(source.name, columns=len(reader.schema))
        data = reader.read_all()
        data.validate(full=True)  # the reader trusts the file's offsets
        if reader.stats.num_replaced_dictionaries:
            data = arrow.cast_leaves(data, with_wide_indices)
        name = f"{source.name} (stream {len(parts) + 1})" if parts else source.name
        parts.append(Part(name, _without_null_categories(data)))
    return parts


def _without_null_categories(data: pa.Table) -> pa.Table:
    """Re-encodes the columns whose dictionaries hold a null, which Arrow can neither merge nor write to Parquet."""
    for index, (field, column) in enumerate(zip(data.schema, data.columns, strict=True)):
        if pa.types.is_dictionary(field.type) and any(chunk.dictionary.null_count for chunk in column.chunks):
            encoded = arrow.plain(column).dictionary_encode()
            data = data.set_column(index, field.with_type(encoded.type).with_nullable(True), encoded)
    return data


def join_files(files: Sequence[list[Part]], options: ReadOptions) -> ArrowTable:
    return ArrowTable(comparable([part for parts in files for part in parts]), options.decimal)


def write_table(target: Target, data: pa.Table) -> None:
    """Writes a stream to standard output and to a file named .arrows, and otherwise the file format."""
    data = data.replace_schema_metadata(written_metadata(with_geo(data.schema)))
    is_stream = target.output.is_standard or target.output.path.suffix.lower() == ".arrows"
    new_writer = pa.ipc.new_stream if is_stream else pa.ipc.new_file
    options = pa.ipc.IpcWriteOptions(unify_dictionaries=True)
    with target.output.writing() as file, new_writer(file, data.schema, options=options) as writer:
        writer.write_table(data, _BATCH_ROWS)
