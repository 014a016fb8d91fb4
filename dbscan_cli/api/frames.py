"""Adapters that convert each supported type of table to Arrow, and the results back to that type."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Flags
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.geo_metadata import wkb_field
from dbscan_cli.io.columnar.parts import Part
from dbscan_cli.io.columnar.table import ArrowTable
from dbscan_cli.io.table import Table
from dbscan_cli.io.write import extended


class Frame:
    """The adapter for an Arrow table, and the base of the others."""

    def __init__(self, data: Any) -> None:
        self.data = data

    def table(self) -> Table:
        return ArrowTable([Part("The table", self.to_arrow())])

    def default_keywords(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """Returns the keywords, plus any defaults that are specific to this type of table."""
        return keywords

    def to_arrow(self) -> pa.Table:
        return self.data

    def from_arrow(self, table: pa.Table) -> Any:
        return table

    def labelled(self, table: Table, added: pa.Table, keep: Flags | None) -> Any:
        """Returns the kept rows with the added columns. `table` has the rows, which for pairs are their ids."""
        if table.pair_columns:
            return self.from_arrow(extended(table.typed(), added, keep))
        return self.with_columns(added, keep)

    def with_columns(self, added: pa.Table, keep: Flags | None) -> Any:
        """Returns a new table of the kept rows, with the added columns."""
        return extended(self.data, added, keep)


class PolarsFrame(Frame):
    def to_arrow(self) -> pa.Table:
        return pa.table({column.name: _from_polars(column) for column in self.data})

    def from_arrow(self, table: pa.Table) -> Any:
        return sys.modules["polars"].from_arrow(_decoded(table))

    def with_columns(self, added: pa.Table, keep: Flags | None) -> Any:
        whole = self.data.hstack(self.from_arrow(added))
        return whole if keep is None else whole.filter(keep)


class PandasFrame(Frame):
    def to_arrow(self) -> pa.Table:
        fields, columns = [], []
        for name, column in self.data.items():
            if column.dtype.name == "geometry":
                wkb = sys.modules["shapely"].to_wkb(np.asarray(column), flavor="iso")
                columns.append(pa.array(wkb, pa.large_binary()))
                crs = column.array.crs
                fields.append(wkb_field(str(name), pa.large_binary(), None if crs is None else crs.to_json()))
            else:
                columns.append(_from_pandas(column))
                fields.append(pa.field(str(name), columns[-1].type))
        return pa.Table.from_arrays(columns, schema=pa.schema(fields))

    def from_arrow(self, table: pa.Table) -> Any:
        import pandas as pd

        def nullable(column: pa.ChunkedArray) -> Any:
            # By default, pandas converts integers with nulls to floats.
            has_gaps = column.null_count and pa.types.is_integer(column.type)
            return column.to_pandas(types_mapper=lambda _: pd.Int64Dtype()) if has_gaps else column.to_pandas()

        return pd.DataFrame(dict(zip(table.column_names, map(nullable, _decoded(table).columns), strict=True)))

    def with_columns(self, added: pa.Table, keep: Flags | None) -> Any:
        whole = self.data.assign(**{name: column.array for name, column in self.from_arrow(added).items()})
        return whole if keep is None else whole[keep]


class GeoPandasFrame(PandasFrame):
    """A GeoDataFrame, whose active geometry holds the points unless keywords name other columns."""

    def table(self) -> Table:
        table = super().table()
        if self.data.active_geometry_name in self.data.columns:
            table.own_coordinates = [list(self.data.columns).index(self.data.active_geometry_name)]
        return table


class ArrayFrame(PandasFrame):
    """A numpy array or a nested list. Its columns are named column_1, column_2 and so on."""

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
        """Makes every column of a matrix a coordinate, unless a keyword names columns."""
        naming = {"columns", "exclude", "lat", "weight", "by", "time", "truth", "propagate", "labels"}
        if self._is_matrix and all(keywords.get(name) is None for name in naming):
            return keywords | {"columns": list(self.data.columns)}
        return keywords


class SparseFrame(PandasFrame):
    """A SciPy sparse matrix of distances, as pairs of row numbers."""

    def to_arrow(self) -> pa.Table:
        from dbscan_cli.api.estimator_distances import stored_entries

        entries, rows = stored_entries(self.data), np.arange(self.data.shape[0], dtype=np.int32)
        # Each row is first paired with itself, so that all are listed, in order.
        values = np.append(np.full(len(rows), np.nan, np.float32), entries.lengths)
        return pa.table(
            {"row": np.append(rows, entries.first), "column": np.append(rows, entries.second), "value": values}
        )

    def default_keywords(self, keywords: dict[str, Any]) -> dict[str, Any]:
        if keywords.get("metric") not in ("precomputed", "similarity"):
            raise ValueError("A sparse matrix needs metric='precomputed' or 'similarity'. Else pass data.toarray().")
        return keywords


def _from_pandas(column: Any) -> pa.Array:
    """Converts a pandas column to Arrow. Periods, intervals and values that have no Arrow type become text."""
    import pandas as pd

    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    if isinstance(values.dtype, pd.PeriodDtype | pd.IntervalDtype):
        column = column.astype("category").cat.rename_categories(str)
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        return _as_text(None if is_null else value for value, is_null in zip(column, column.isna(), strict=True))


def _from_polars(column: Any) -> pa.Array:
    """Converts a polars column to Arrow. 128-bit integers become int64 if they fit; other unknown types become text."""
    polars = sys.modules["polars"]
    if column.dtype == polars.Object:  # Arrow would get the objects' addresses
        return _as_text(column)
    try:
        return column.to_arrow()
    except pa.ArrowInvalid:
        if column.dtype.is_integer() and column.cast(polars.Int64, strict=False).null_count() == column.null_count():
            return column.cast(polars.Int64).to_arrow()
        return _as_text(column.to_list())


def _as_text(values: Iterable[Any]) -> pa.Array:
    texts = [None if value is None else str(value).encode(errors="backslashreplace") for value in values]
    return pa.array(texts, pa.large_string())


def _decoded(table: pa.Table) -> pa.Table:
    """Returns the table without dictionary encoding, as the command writes it."""
    return pa.Table.from_arrays([arrow.plain(column) for column in table.columns], table.column_names)


def frame_for(data: Any) -> Frame:
    """Returns the adapter for a table. Only libraries that are already imported can have created it."""
    if (geopandas := sys.modules.get("geopandas")) and isinstance(data, geopandas.GeoDataFrame):
        return GeoPandasFrame(data)
    if (pandas := sys.modules.get("pandas")) and isinstance(data, pandas.DataFrame):
        return PandasFrame(data)
    if (polars := sys.modules.get("polars")) and isinstance(data, polars.DataFrame | polars.LazyFrame):
        return PolarsFrame(data.lazy().collect())
    if hasattr(data, "tocsr"):  # before dictionaries, as one kind of sparse matrix is one
        return SparseFrame(data)
    if isinstance(data, pa.Table | pa.RecordBatch | pa.RecordBatchReader | dict):
        return Frame(pa.table(data))
    if (duckdb := sys.modules.get("duckdb")) and isinstance(data, duckdb.DuckDBPyRelation):
        return Frame(pa.table(data))
    return ArrayFrame(data)
