"""Writes a table as Parquet."""

from functools import partial
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dbscan_cli.io.columnar.geo_metadata import with_geo
from dbscan_cli.io.columnar.metadata import SPARK_KEY, written_metadata
from dbscan_cli.io.formats.parquet import spark
from dbscan_cli.io.formats.parquet.footer import MAGIC, moved, split_file
from dbscan_cli.io.formats.parquet.storage import storage_of
from dbscan_cli.progress import status
from dbscan_cli.threads import in_parallel, slices

_ROW_GROUP_BYTES = 2**24
_GROUPS_AT_ONCE = 4  # each waits in memory until it is written, and more would only wait for the disk


def write_parquet(file: BinaryIO, data: pa.Table) -> None:
    """Writes the table. One that was read from Parquet keeps its compression."""
    storage = storage_of(data.schema)
    data = data.replace_schema_metadata(_file_metadata(data.schema))
    group_rows = int(np.clip(len(data) * _ROW_GROUP_BYTES // max(data.get_total_buffer_size(), 1), 2**12, 2**20))
    new_writer = partial(
        pq.ParquetWriter,
        schema=data.schema,
        compression=storage.compression or "snappy",
        write_time_adjusted_to_utc=storage.times_are_utc,
        use_dictionary=[field.name for place, field in enumerate(data.schema) if _repeats(data.column(place))],
        use_compliant_nested_type=False,  # Arrow would otherwise rename the elements of lists
        write_page_index=False,  # it holds offsets outside the footer
    )

    def write(sink: Any, rows: slice) -> Any:
        with new_writer(sink) as writer:
            writer.write_table(data[rows], group_rows)
        return sink

    groups = slices(len(data), group_rows)
    if len(groups) <= 1:
        write(file, slice(None))
        return
    # pyarrow's writer uses one thread. So each row group is encoded as a file of its own, and these are joined.
    file.write(MAGIC)
    footers: list[pq.FileMetaData] = []
    distance = 0
    for batch in slices(len(groups), _GROUPS_AT_ONCE):
        for sink in in_parallel(lambda rows: write(pa.BufferOutputStream(), rows), groups[batch]):
            pages, footer = split_file(sink.getvalue())
            file.write(pages)
            footers.append(moved(footer, distance, len(footers)))
            distance += len(pages)
            status.fraction = len(footers) / len(groups)
    for other in footers[1:]:
        footers[0].append_row_groups(other)
    footers[0].write_metadata_file(ending := pa.BufferOutputStream())
    file.write(ending.getvalue()[len(MAGIC) :])


def _file_metadata(schema: pa.Schema) -> dict[bytes, bytes] | None:
    """Returns the input's metadata, without entries that are wrong for the output."""
    metadata = schema.metadata or {}
    has_native_geometry = any(isinstance(field.type, pa.ExtensionType) for field in schema)
    kept = written_metadata(schema if has_native_geometry else with_geo(schema))
    if SPARK_KEY in metadata and (updated := spark.updated_schema(metadata[SPARK_KEY], schema)):
        kept[SPARK_KEY] = updated
    return kept or None


def _repeats(column: pa.ChunkedArray) -> bool:
    """Returns whether to try dictionary encoding, which doubles the time to write values that never repeat."""
    is_text = column.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
    if is_text or pa.types.is_integer(column.type):
        sample = column[:2048]
        return len(sample.unique()) <= 0.9 * len(sample)
    return pa.types.is_dictionary(column.type)
