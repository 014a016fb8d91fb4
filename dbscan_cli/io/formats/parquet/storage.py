"""A Parquet file's codec and the logical types that Arrow drops, passed to the writer in the schema's metadata."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from dbscan_cli.diagnostics import warn
from dbscan_cli.errors import quoted
from dbscan_cli.io.columnar.metadata import STORAGE_KEY, with_entry
from dbscan_cli.io.columnar.parts import Part, common_schema
from dbscan_cli.io.columnar.table import ArrowTable

_CODECS = {"UNCOMPRESSED": "none", "GZIP": "gzip", "BROTLI": "brotli", "ZSTD": "zstd", "LZ4": "lz4", "LZ4_RAW": "lz4"}
# pyarrow shows the logical type of a group only in the printed schema.
_VARIANT_GROUP = re.compile(r" group field_id=-?\d+ (.*) \(Variant\b")


class Storage(NamedTuple):
    """A file's codec, and the paths of its columns whose logical type Arrow drops."""

    compression: str | None = None  # None if unknown
    utc_times: Sequence[str] = ()
    local_times: Sequence[str] = ()
    intervals: Sequence[str] = ()
    variants: Sequence[str] = ()

    @property
    def times_are_utc(self) -> bool:
        """Whether times of day are written as UTC. pyarrow has one setting for all of a file's columns."""
        return bool(self.utc_times) and not self.local_times

    def warnings(self) -> list[str]:
        """Returns a warning for each column whose type cannot be written back."""
        changes = [(self.intervals, "INTERVAL", "its 12 bytes"), (self.variants, "VARIANT", "its binary fields")]
        if not self.times_are_utc:
            changes.append((self.utc_times, "TIMETZ", "a plain time in UTC"))
        return [
            f"Column {quoted(path)} is written as {written}, since pyarrow cannot keep its type, {kind}. "
            "Cast it to text first to avoid that."
            for paths, kind, written in changes
            for path in paths
        ]


def read_storage(reader: pq.ParquetFile) -> Storage:
    """Reads the storage details from the file's footer."""
    utc_times, local_times, intervals = [], [], []
    for column in reader.schema:
        if column.converted_type == "INTERVAL":
            intervals.append(column.path)
        elif column.logical_type.type == "TIME":
            if json.loads(column.logical_type.to_json())["isAdjustedToUTC"]:
                utc_times.append(column.path)
            else:
                local_times.append(column.path)
    variants = _VARIANT_GROUP.findall(str(reader.schema))
    return Storage(_compression(reader.metadata), utc_times, local_times, intervals, variants)


def _compression(metadata: pq.FileMetaData) -> str | None:
    """Returns the codec of the first row group's largest column."""
    if not metadata.num_row_groups or not metadata.num_columns:
        return None
    columns = map(metadata.row_group(0).column, range(metadata.num_columns))
    return _CODECS.get(max(columns, key=lambda column: column.total_compressed_size).compression, "snappy")


def common_storage(storages: Sequence[Storage]) -> Storage:
    """Returns the first codec that is known, with the columns of all the files."""
    codecs, *path_lists = zip(*storages, strict=True)
    paths = [sorted(set().union(*lists)) for lists in path_lists]
    return Storage(next(filter(None, codecs), None), *paths)


def storage_of(schema: pa.Schema) -> Storage:
    """Returns the storage recorded by `with_storage`, or the defaults."""
    return Storage(*json.loads((schema.metadata or {}).get(STORAGE_KEY, "[]")))


def with_storage(schema: pa.Schema, storage: Storage) -> pa.Schema:
    return with_entry(schema, STORAGE_KEY, json.dumps(storage))


def parquet_schema(parts: Sequence[Part]) -> pa.Schema:
    """Returns the parts' common schema, with the storage of them all."""
    return with_storage(common_schema(parts), common_storage([storage_of(part.data.schema) for part in parts]))


class ParquetTable(ArrowTable):
    def typed(self) -> pa.Table:
        for warning in storage_of(self.schema).warnings():
            warn(warning)
        return self.data
