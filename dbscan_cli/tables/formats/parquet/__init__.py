"""Parquet: reading files, joining them into a table, and writing one back as it was stored."""

from dbscan_cli.tables.formats.parquet.read import load_parquet
from dbscan_cli.tables.formats.parquet.table import ParquetTable
from dbscan_cli.tables.formats.parquet.write import write_parquet

__all__ = ["ParquetTable", "load_parquet", "write_parquet"]
