"""The kinds of table that Python callers hold: each goes in as Arrow, and comes back as its own kind."""

import sys
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Flags
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.geo_metadata import wkb_field
from dbscan_cli.io.columnar.parts import Part
from dbscan_cli.io.columnar.table import ArrowTable
from dbscan_cli.io.table import Table


class Frame(ABC):
    def __init__(self, data: Any) -> None:
        self.data = data

    def table(self) -> Table:
        return ArrowTable([Part("The table", self.to_arrow())])

    def default_keywords(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """Returns the keywords with any defaults that this kind of table changes."""
        return keywords

    @abstractmethod
    def to_arrow(self) -> pa.Table: ...

    @abstractmethod
    def alike(self, table: pa.Table) -> Any:
        """Returns an Arrow table as this kind."""

    @abstractmethod
    def extended(self, added: pa.Table, keep: Flags | None) -> Any:
        """Returns the kept rows with the added columns, and leaves the caller's table as it is."""


def _decoded(table: pa.Table) -> pa.Table:
    """Returns the table with plain text in place of dictionaries, as the command writes it."""
    return pa.Table.from_arrays([arrow.plain(column) for column in table.columns], table.column_names)


class ArrowFrame(Frame):
    def to_arrow(self) -> pa.Table:
        return self.data

    def alike(self, table: pa.Table) -> pa.Table:
        return table

    def extended(self, added: pa.Table, keep: Flags | None) -> pa.Table:
        from dbscan_cli.io.write import extended

        return extended(self.data, added, keep)


class PolarsFrame(Frame):
    def to_arrow(self) -> pa.Table:
        return self.data.to_arrow()

    def alike(self, table: pa.Table) -> Any:
        return sys.modules["polars"].from_arrow(_decoded(table))

    def extended(self, added: pa.Table, keep: Flags | None) -> Any:
        whole = self.data.hstack(self.alike(added))
        return whole if keep is None else whole.filter(keep)


class PandasFrame(Frame):
    def to_arrow(self) -> pa.Table:
        fields, columns = [], []
        for name, column in self.data.items():
            if column.dtype.name == "geometry":
                columns.append(
                    pa.array(sys.modules["shapely"].to_wkb(np.asarray(column), flavor="iso"), pa.large_binary())
                )
                crs = column.array.crs
                fields.append(wkb_field(str(name), pa.large_binary(), None if crs is None else crs.to_json()))
            else:
                columns.append(_from_pandas(column))
                fields.append(pa.field(str(name), columns[-1].type))
        return pa.Table.from_arrays(columns, schema=pa.schema(fields))

    def alike(self, table: pa.Table) -> Any:
        import pandas as pd

        def nullable(column: pa.ChunkedArray) -> Any:
            # Whole numbers would become floats where a cell is empty.
            has_gaps = column.null_count and pa.types.is_integer(column.type)
            return column.to_pandas(types_mapper=lambda _: pd.Int64Dtype()) if has_gaps else column.to_pandas()

        return pd.DataFrame(dict(zip(table.column_names, map(nullable, _decoded(table).columns), strict=True)))

    def extended(self, added: pa.Table, keep: Flags | None) -> Any:
        whole = self.data.assign(**{name: column.array for name, column in self.alike(added).items()})
        return whole if keep is None else whole[keep]


class GeoPandasFrame(PandasFrame):
    """A GeoDataFrame, whose active geometry holds the points unless keywords name other columns."""

    def table(self) -> Table:
        table = super().table()
        if self.data.active_geometry_name in self.data.columns:
            table.own_coordinates = [list(self.data.columns).index(self.data.active_geometry_name)]
        return table


class ArrayFrame(PandasFrame):
    """An array, whose columns are named as those of a file with no header."""

    def __init__(self, data: Any) -> None:
        import pandas as pd

        array = np.asarray(data)
        if array.dtype.names:
            super().__init__(pd.DataFrame(array))
        elif array.ndim in (1, 2) and array.dtype.kind in "fiub":
            matrix = array[:, None] if array.ndim == 1 else array
            if np.ma.is_masked(data):
                matrix = np.where(np.ma.getmaskarray(data).reshape(matrix.shape), np.nan, matrix)
            super().__init__(pd.DataFrame(matrix, columns=[f"column_{n + 1}" for n in range(matrix.shape[1])]))
        else:
            raise ValueError(
                "data must be a pandas, polars or Arrow table, or an array of numbers with a row for each point, "
                f"not {type(data).__name__}. To cluster a file, read it first."
            )
        self._is_matrix = not array.dtype.names

    def default_keywords(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """Makes every column of a matrix a coordinate, unless keywords give some another part."""
        naming = {"columns", "exclude", "lat", "weight", "by", "time", "truth", "propagate"}
        if self._is_matrix and not naming & keywords.keys():
            return keywords | {"columns": list(self.data.columns)}
        return keywords


def _from_pandas(column: Any) -> pa.Array:
    """Returns a column as Arrow, or as text if it holds values that have no common type."""
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        return pa.array(column.astype(object).map(str, na_action="ignore"), pa.large_string(), from_pandas=True)


def frame_for(data: Any) -> Frame:
    """Wraps a table by its kind. A library that was never imported cannot have made it."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if (geopandas := sys.modules.get("geopandas")) and isinstance(data, geopandas.GeoDataFrame):
        return GeoPandasFrame(data)
    if pandas and isinstance(data, pandas.DataFrame):
        return PandasFrame(data)
    if polars and isinstance(data, polars.LazyFrame):
        return PolarsFrame(data.collect())
    if polars and isinstance(data, polars.DataFrame):
        return PolarsFrame(data)
    if isinstance(data, pa.Table | pa.RecordBatch | pa.RecordBatchReader | dict):
        return ArrowFrame(pa.table(data))
    if (duckdb := sys.modules.get("duckdb")) and isinstance(data, duckdb.DuckDBPyRelation):
        return ArrowFrame(pa.table(data))
    return ArrayFrame(data)
