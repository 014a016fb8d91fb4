"""Arrow IPC, as a file (also called Feather) or as a stream."""

from collections.abc import Sequence

import pyarrow as pa

from dbscan_cli.io.columnar.geo_metadata import with_geo
from dbscan_cli.io.columnar.metadata import written_metadata
from dbscan_cli.io.columnar.parts import Part, comparable
from dbscan_cli.io.columnar.table import ArrowTable
from dbscan_cli.io.files.sources import Opened, Source
from dbscan_cli.io.table import ReadOptions, check_size
from dbscan_cli.io.targets import Target
from dbscan_cli.threads import thread_count

_BATCH_ROWS = 2**20


def read_file(source: Source, file: Opened, options: ReadOptions) -> Part:
    pa.set_cpu_count(thread_count())
    if source.path is not None and file.stream.seekable():
        content = pa.OSFile(bytes(source.path))
    else:
        content = pa.BufferReader(file.read())
    reader = pa.ipc.open_file(content) if file.head.startswith(b"ARROW1") else pa.ipc.open_stream(content)
    check_size(source.name, columns=len(reader.schema))
    data = reader.read_all()
    data.validate(full=True)  # the reader trusts the file's offsets
    return Part(source.name, data)


def join_files(files: Sequence[Part], options: ReadOptions) -> ArrowTable:
    return ArrowTable(comparable(files), options.decimal)


def write_table(target: Target, data: pa.Table) -> None:
    """Writes a stream to standard output and to a file named .arrows, and else the file format."""
    data = data.replace_schema_metadata(written_metadata(with_geo(data.schema)))
    is_stream = target.output.is_standard or target.output.path.suffix.lower() == ".arrows"
    new_writer = pa.ipc.new_stream if is_stream else pa.ipc.new_file
    options = pa.ipc.IpcWriteOptions(unify_dictionaries=True)
    with target.output.writing() as file, new_writer(file, data.schema, options=options) as writer:
        writer.write_table(data, _BATCH_ROWS)
