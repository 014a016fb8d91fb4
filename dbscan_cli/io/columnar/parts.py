"""Unifies the columns and types of the files that make up one table, locally or on Dask."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import DataError, printable
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.geo_metadata import merged_geo
from dbscan_cli.io.columnar.metadata import GEO_KEY, SPARK_KEY, STORAGE_KEY, with_index_stored, without_dtypes
from dbscan_cli.io.files.sources import Opened, Partition, Source
from dbscan_cli.io.table import check_same_columns


class Part(NamedTuple):
    """Consecutive rows of one file."""

    name: str
    data: pa.Table
    partition: Partition = ()
    first_row: int = 0  # in its file
    file_rows: int | None = None  # None if the part is the whole file

    @property
    def names(self) -> list[str]:
        return [*self.data.column_names, *(key for key, _ in self.partition if key not in self.data.column_names)]

    @property
    def rows(self) -> int:
        return len(self.data)

    def with_index_stored(self) -> "Part":
        """Returns the part with pandas' named range index as a column, for when it is not the whole table."""
        return self._replace(data=with_index_stored(self.data, self.first_row, self.file_rows))


def native_file(source: Source, file: Opened) -> pa.NativeFile:
    """Returns the input as a seekable Arrow file. A pipe or a compressed file is first read into memory."""
    if source.path is not None and file.stream.seekable():
        return pa.OSFile(bytes(source.path))
    return pa.BufferReader(file.read())


def comparable(files: Sequence[Part]) -> list[Part]:
    """Returns whole files ready to be joined, or fails if their columns differ."""
    parts = [part.with_index_stored() for part in files] if len(files) > 1 else list(files)
    check_same_columns(parts)
    return parts


def common_schema(parts: Sequence[Part]) -> pa.Schema:
    """Returns the first part's names and metadata, with types that hold every part's values."""
    folder_types = _partition_types([part.partition for part in parts])
    schemas = []
    for part in parts:
        fields = [*part.data.schema, *(pa.field(key, folder_types[key]) for key in part.names[part.data.num_columns :])]
        renamed = [field.with_name(name) for field, name in zip(fields, parts[0].names, strict=True)]
        schemas.append(pa.schema(renamed, part.data.schema.metadata))
    schema = schemas[0]
    if len(schemas) > 1:
        with _type_errors():
            if any(other != schema for other in schemas):
                schema = pa.unify_schemas(schemas, promote_options="permissive")
        fields = [field.with_type(arrow.map_type(field.type, with_wide_indices)) for field in schema]
        schema = pa.schema(fields, schemas[0].metadata)
        schema = merged_geo(schema, [(part.name, part.data.schema) for part in parts])
    return schema


def conformed(part: Part, schema: pa.Schema) -> pa.Table:
    """Returns the part's rows with its Hive partition columns, cast to the schema's names and types."""
    data = part.data
    for key, value in part.partition:
        if key not in data.column_names:
            kind = schema.field(data.num_columns).type
            one = pa.nulls(1, kind) if value is None else arrow.cast(arrow.from_strings([value]), kind)
            data = data.append_column(key, arrow.take(one, np.zeros(len(data), np.int8)))
    metadata = data.schema.metadata or {}
    if data.column_names != schema.names:
        data = data.rename_columns(schema.names).replace_schema_metadata(metadata)
    if data.schema != schema:
        changed = [own.name for own, common in zip(data.schema, schema, strict=True) if own.type != common.type]
        if changed:
            metadata.pop(SPARK_KEY, None)
        with _type_errors():
            data = pa.concat_tables([pa.Table.from_batches([], schema), data], promote_options="permissive")
        data = without_dtypes(data.replace_schema_metadata(metadata), changed)
    shared = {key: value for key, value in (schema.metadata or {}).items() if key in (GEO_KEY, STORAGE_KEY)}
    return data.replace_schema_metadata((data.schema.metadata or {}) | shared)


@contextmanager
def _type_errors() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise DataError(f"The inputs' columns differ in type. {printable(str(error))}.") from error


def _partition_types(partitions: Sequence[Partition]) -> dict[str, pa.DataType]:
    """Returns each partition key's type: integer if all its values are integers, else text."""
    types: dict[str, pa.DataType] = {}
    for partition in partitions:
        for key, value in partition:
            if value is None or _is_integer(value):
                types.setdefault(key, pa.int64())
            else:
                types[key] = pa.string()
    return types


def _is_integer(text: str) -> bool:
    return text.removeprefix("-").isdecimal() and len(text) < 19 and str(int(text)) == text


def with_wide_indices(kind: pa.DataType) -> pa.DataType:
    """Returns a categorical type with 32-bit indices, so that several dictionaries can be merged."""
    if pa.types.is_dictionary(kind) and kind.index_type.bit_width < 32:
        return pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
    return kind
