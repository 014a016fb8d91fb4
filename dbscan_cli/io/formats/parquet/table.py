"""Parquet files as a table, which remembers how they were stored."""

from collections.abc import Sequence

import pyarrow as pa

from dbscan_cli.diagnostics import warn
from dbscan_cli.io.columnar.parts import Part, common_schema
from dbscan_cli.io.columnar.table import ArrowTable
from dbscan_cli.io.formats.parquet.storage import common_storage, storage_of, with_storage


def parquet_schema(parts: Sequence[Part]) -> pa.Schema:
    """Returns the parts' common schema, with the storage of them all."""
    return with_storage(common_schema(parts), common_storage([storage_of(part.data.schema) for part in parts]))


class ParquetTable(ArrowTable):
    def typed(self) -> pa.Table:
        for warning in storage_of(self.schema).warnings():
            warn(warning)
        return self.data
