"""Reads one Parquet file, or some of its row groups."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from dbscan_cli.tables import arrow
from dbscan_cli.tables.formats.parquet import spark
from dbscan_cli.tables.formats.parquet.storage import Storage, read_storage
from dbscan_cli.tables.geometry import keep_geometry_types
from dbscan_cli.tables.pandas_metadata import with_index_stored
from dbscan_cli.tables.sources import Opened, Partition, Source
from dbscan_cli.tables.table import check_size
from dbscan_cli.threads import thread_count

_BATCH_VALUES = 2**20


class ParquetPart(NamedTuple):
    """Consecutive rows of one file."""

    name: str
    data: pa.Table
    partition: Partition
    storage: Storage
    first_row: int  # in its file
    file_rows: int

    @property
    def names(self) -> list[str]:
        return [*self.data.column_names, *(key for key, _ in self.partition if key not in self.data.column_names)]

    def with_index_stored(self) -> "ParquetPart":
        """Returns the part with pandas' named range index as a column, for when it is not the whole table."""
        return self._replace(data=with_index_stored(self.data, self.first_row, self.file_rows))


class ParquetReader:
    """An open file. INT96 timestamps are read as microseconds, which reach the year 9999, unless that loses digits."""

    def __init__(self, source: Source, file: pa.NativeFile, int96_unit: str | None = None) -> None:
        """Reads the footer. Giving `int96_unit` spares a pass over such columns."""
        keep_geometry_types()
        pa.set_cpu_count(thread_count())
        self._source = source
        self._reader = _open(file, "us")
        self.metadata = self._reader.metadata
        self.int96_unit = int96_unit or "us"
        self._spark_types: dict[str, pa.DataType] = {}
        if any(column.physical_type == "INT96" for column in self._reader.schema):
            in_nanos = _open(file, "ns")
            if spark.is_from_spark(self._reader):  # whose timestamps are instants, to the microsecond
                self._spark_types = spark.types_in_utc(self._reader, in_nanos)
            elif not int96_unit and spark.needs_nanoseconds(source.name, self._reader, in_nanos):
                self.int96_unit = "ns"
            if self.int96_unit == "ns":
                self._reader = in_nanos
        self.schema = self._reader.schema_arrow

    def read(self, groups: range, columns: list[str] | None = None) -> ParquetPart:
        """Returns those row groups. They are read in batches: a list column read whole takes several times its size."""
        batches = []
        if groups:
            batches = list(self._reader.iter_batches(self._batch_size(groups[0]), groups, columns))
        data = pa.Table.from_batches(batches) if batches else self._reader.read_row_groups(groups, columns)
        first_row = sum(self.metadata.row_group(number).num_rows for number in range(groups.start))
        return self._as_part(data, first_row)

    def head(self, rows: int) -> ParquetPart:
        """Returns at most so many of the first rows."""
        batches = []
        if rows and self.metadata.num_rows:
            batches.append(next(self._reader.iter_batches(rows)))
        return self._as_part(pa.Table.from_batches(batches, self.schema), 0)

    def _batch_size(self, group_number: int) -> int:
        group = self.metadata.row_group(group_number)
        if not group.num_rows:
            return _BATCH_VALUES
        widest = max((group.column(place).num_values for place in range(group.num_columns)), default=1)
        return max(1, _BATCH_VALUES * group.num_rows // max(widest, 1))

    def _as_part(self, data: pa.Table, first_row: int) -> ParquetPart:
        for place, field in enumerate(data.schema):
            if field.name in self._spark_types:
                kind = self._spark_types[field.name]
                data = data.set_column(place, field.with_type(kind), arrow.cast(data.column(place), kind))
        metadata = {key: value for key, value in (self.metadata.metadata or {}).items() if key != b"ARROW:schema"}
        data = data.replace_schema_metadata(metadata | (self.schema.metadata or {}))
        source = self._source
        storage = read_storage(self._reader)
        return ParquetPart(source.name, data, source.partition, storage, first_row, self.metadata.num_rows)


def _open(file: pa.NativeFile, int96_unit: str) -> pq.ParquetFile:
    return pq.ParquetFile(
        file,
        buffer_size=2**20,
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit=int96_unit,
    )


def load_parquet(source: Source, file: Opened) -> ParquetPart:
    """Reads a whole file. One that is not on disk is first read into memory, since its footer comes last."""
    if source.path is not None and file.stream.seekable():
        reader = ParquetReader(source, pa.OSFile(bytes(source.path)))
    else:
        reader = ParquetReader(source, pa.BufferReader(file.head + file.stream.read()))
    check_size(source.name, reader.metadata.num_rows, len(reader.schema))
    return reader.read(range(reader.metadata.num_row_groups))
