"""Parquet files as a table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dbscan_cli.errors import DataError, printable, quoted
from dbscan_cli.tables import arrow, numbers
from dbscan_cli.tables.geometry import geometry_columns, keep_geometry_types
from dbscan_cli.tables.pandas_metadata import stored_index
from dbscan_cli.tables.sources import Opened, Source
from dbscan_cli.tables.table import Kind, Table, check_size
from dbscan_cli.tables.text import as_text, is_opaque
from dbscan_cli.threads import for_each, slices, thread_count

_BATCH_VALUES = 2**20
_NOT_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


class ParquetPart(NamedTuple):
    name: str
    data: pa.Table
    partition: tuple[tuple[str, str | None], ...] = ()
    first_row: int = 0  # in its file

    @property
    def names(self) -> list[str]:
        return [*self.data.column_names, *(key for key, _ in self.partition if key not in self.data.column_names)]


def open_parquet(file: Any) -> pq.ParquetFile:
    keep_geometry_types()
    pa.set_cpu_count(thread_count())
    return pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True)


def load_parquet(source: Source, file: Opened) -> ParquetPart:
    on_disk = source.path is not None and file.stream.seekable()
    reader = open_parquet(
        pa.OSFile(bytes(source.path or b"")) if on_disk else pa.BufferReader(file.head + file.stream.read())
    )
    check_size(source.name, reader.metadata.num_rows, len(reader.schema_arrow))
    return ParquetPart(source.name, read_row_groups(reader, range(reader.num_row_groups)), source.partition)


def read_row_groups(reader: pq.ParquetFile, groups: range, columns: list[str] | None = None) -> pa.Table:
    """In batches: a list column read whole takes several times its size on the way."""
    metadata = {key: value for key, value in (reader.metadata.metadata or {}).items() if key != b"ARROW:schema"}
    metadata = {**metadata, **(reader.schema_arrow.metadata or {})}
    if not groups:
        return reader.read(columns).replace_schema_metadata(metadata)
    first = reader.metadata.row_group(groups[0])
    widest = max((first.column(place).num_values for place in range(first.num_columns)), default=1)
    batch_size = max(1, _BATCH_VALUES * first.num_rows // max(widest, 1)) if first.num_rows else _BATCH_VALUES
    batches = list(reader.iter_batches(batch_size, groups, columns))
    if not batches:
        return reader.read_row_groups(groups, columns).replace_schema_metadata(metadata)
    return pa.Table.from_batches(batches).replace_schema_metadata(metadata)


def partition_types(partitions: Sequence[tuple[tuple[str, str | None], ...]]) -> dict[str, pa.DataType]:
    """Integers where every folder's value is written as one, else text."""
    types: dict[str, pa.DataType] = {}
    for key, value in (pair for partition in partitions for pair in partition):
        whole = value is None or (value.lstrip("-").isdecimal() and len(value) < 19 and str(int(value)) == value)
        types[key] = types.get(key, pa.int64()) if whole else pa.string()
    return types


def _with_partition(part: ParquetPart, types: dict[str, pa.DataType]) -> pa.Table:
    data = part.data
    for key, value in part.partition:
        if key not in data.column_names:
            one = pa.nulls(1, types[key]) if value is None else arrow.cast(arrow.from_strings([value]), types[key])
            data = data.append_column(key, arrow.take(one, np.zeros(len(data), np.int8)))
    return data


class ParquetTable(Table):
    def __init__(
        self, parts: list[ParquetPart], decimal: str | None, types: dict[str, pa.DataType] | None = None
    ) -> None:
        types = types or partition_types([part.partition for part in parts])
        self._parts, self._given_mark = parts, decimal
        self._starts = np.cumsum([0, *(len(part.data) for part in parts)])
        self.names = parts[0].names
        tables = [_with_partition(part, types) for part in parts]
        self.data = tables[0]
        if len(tables) > 1:
            try:
                renamed = [
                    table if table.column_names == self.names else table.rename_columns(self.names) for table in tables
                ]
                self.data = pa.concat_tables(renamed, promote_options="permissive")
            except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
                raise DataError(f"The inputs' columns differ in type. {printable(str(error))}.") from error
        self.rows = len(self.data)
        self._geometries = geometry_columns(self.data.schema)

    def declared_kind(self, column: int) -> Kind | None:
        kind = arrow.plain(self.data.column(column)[:0]).type
        if column in self._geometries:
            return Kind.GEOMETRY
        if arrow.is_list(kind) and arrow.is_number(kind.value_type):
            return Kind.VECTOR
        if arrow.is_text(kind) or kind in (pa.bool_(), pa.null()):
            return None
        return Kind.NUMBER if arrow.is_number(kind) else Kind.OTHER

    def is_geographic(self, column: int) -> bool:
        return self._geometries[column]

    def kinds(self) -> list[Kind]:
        index = stored_index(self.data.schema)
        return [
            Kind.OTHER
            if self.names[column] in index
            else self.declared_kind(column) or (Kind.NUMBER if self._is_spoiled_numbers(column) else Kind.OTHER)
            for column in range(len(self.names))
        ]

    def _is_spoiled_numbers(self, column: int) -> bool:
        """One bad cell makes other programs store numbers as text. Text that is all digits was meant as text."""
        sample = arrow.plain(self.data.column(column)[:400])
        if not arrow.is_text(sample.type) or not numbers.mostly_numbers(map(printable, _texts(sample))):
            return False
        return bool(arrow.matches(arrow.trimmed(self.column(column)), r"\D").any())

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        single = all(self.data.schema.field(column).type in (pa.float16(), pa.float32()) for column in columns)
        wide = len(columns) > 24
        values = np.empty((self.rows, len(columns)), np.float32 if single and wide else float, "C" if wide else "F")
        stored = [arrow.plain(self.data.column(column)) for column in columns]
        for place, column in enumerate(stored):
            if not arrow.is_number(column.type):
                values[:, place] = self._from_text(columns[place])

        def fill(rows: slice) -> None:
            for place, column in enumerate(stored):
                if arrow.is_number(column.type):
                    values[rows, place] = arrow.to_floats(column[rows])

        for_each(fill, slices(self.rows, max(2**12, 2**18 // len(columns))))
        return values

    def _from_text(self, column: int) -> np.ndarray:
        stored, name = self.column(column), quoted(self.names[column])
        if pa.types.is_boolean(stored.type):
            return arrow.to_numpy(arrow.cast(stored, pa.float64()))
        if not arrow.is_text(stored.type):
            return np.full(self.rows, np.nan)
        text = arrow.whole(stored)
        return numbers.read_column(
            text, self._given_mark or ".", self._given_mark, lambda row: f"{self.place(row)}, column {name}"
        )

    def column(self, column: int) -> pa.ChunkedArray:
        values = arrow.plain(self.data.column(column))
        # Few of Arrow's functions take views.
        return arrow.cast(values, _NOT_VIEWS[values.type]) if values.type in list(_NOT_VIEWS) else values

    def column_as(self, column: int, kind: pa.DataType) -> pa.ChunkedArray:
        stored = self.column(column)
        return arrow.cast(arrow.cast(stored, pa.large_string()), kind) if arrow.is_text(stored.type) else stored

    def place(self, row: int) -> str:
        number = int(np.searchsorted(self._starts, row, side="right")) - 1
        return f"{self._parts[number].name}, row {self._parts[number].first_row + row - self._starts[number] + 1}"

    def cells(self, row: int) -> list[str]:
        return [_texts(column[row : row + 1])[0].decode("utf-8", "surrogateescape") for column in self.data.columns]

    def typed(self, warnings: list[str]) -> pa.Table:
        return self.data


def _texts(values: pa.ChunkedArray) -> list[bytes]:
    return [cell or b"" for cell in as_text(arrow.whole(values), is_opaque(values)).to_pylist()]
