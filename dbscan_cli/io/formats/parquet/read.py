"""Reads one Parquet file, or some of its row groups."""

import pyarrow as pa
import pyarrow.parquet as pq

from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.geo_metadata import as_plain_wkb, keep_geometry_types
from dbscan_cli.io.columnar.parts import Part, native_file
from dbscan_cli.io.files.sources import Opened, Source
from dbscan_cli.io.formats.parquet import spark
from dbscan_cli.io.formats.parquet.storage import read_storage, with_storage
from dbscan_cli.io.table import check_size
from dbscan_cli.threads import thread_count

_BATCH_VALUES = 2**20


class ParquetReader:
    """An open file. INT96 timestamps are read as microseconds, which reach the year 9999, unless that loses digits."""

    def __init__(self, source: Source, file: pa.NativeFile, int96_unit: str | None = None) -> None:
        """Reads the footer. Giving `int96_unit` avoids scanning such columns."""
        keep_geometry_types()
        pa.set_cpu_count(thread_count())
        self._source = source
        self._reader = _open(file, "us")
        self.metadata = self._reader.metadata
        self.int96_unit = int96_unit or "us"
        self._spark_types: dict[str, pa.DataType] = {}
        if any(column.physical_type == "INT96" for column in self._reader.schema):
            in_nanos = _open(file, "ns")
            if spark.is_from_spark(self._reader):  # Spark's timestamps are UTC microseconds
                self._spark_types = spark.types_in_utc(self._reader, in_nanos)
            elif not int96_unit and spark.needs_nanoseconds(source.name, self._reader, in_nanos):
                self.int96_unit = "ns"
            if self.int96_unit == "ns":
                self._reader = in_nanos
        self.schema = self._reader.schema_arrow
        self._native_geometries = {
            column.path for column in self._reader.schema if column.logical_type.type in ("GEOMETRY", "GEOGRAPHY")
        }

    def read(self, groups: range, columns: list[str] | None = None) -> Part:
        """Returns those row groups. They are read in batches: a list column read whole takes several times its size."""
        batches = []
        if groups:
            batches = list(self._reader.iter_batches(self._batch_size(groups[0]), groups, columns))
        data = pa.Table.from_batches(batches) if batches else self._reader.read_row_groups(groups, columns)
        first_row = sum(self.metadata.row_group(number).num_rows for number in range(groups.start))
        return self._as_part(data, first_row)

    def head(self, rows: int) -> Part:
        """Returns the first `rows` rows, or fewer."""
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

    def _as_part(self, data: pa.Table, first_row: int) -> Part:
        for place, field in enumerate(data.schema):
            if field.name in self._spark_types:
                kind = self._spark_types[field.name]
                data = data.set_column(place, field.with_type(kind), arrow.cast(data.column(place), kind))
            elif field.name not in self._native_geometries and (plain := as_plain_wkb(field)) is not field:
                data = data.set_column(place, plain, arrow.plain(data.column(place)))
        metadata = {key: value for key, value in (self.metadata.metadata or {}).items() if key != b"ARROW:schema"}
        schema = self.schema.with_metadata(metadata | (self.schema.metadata or {}))
        data = data.replace_schema_metadata(with_storage(schema, read_storage(self._reader)).metadata)
        return Part(self._source.name, data, self._source.partition, first_row, self.metadata.num_rows)


def _open(file: pa.NativeFile, int96_unit: str) -> pq.ParquetFile:
    return pq.ParquetFile(
        file,
        buffer_size=2**20,
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit=int96_unit,
    )


def load_parquet(source: Source, file: Opened) -> Part:
    """Reads a whole file."""
    reader = ParquetReader(source, native_file(source, file))
    check_size(source.name, reader.metadata.num_rows, len(reader.schema))
    return reader.read(range(reader.metadata.num_row_groups))
