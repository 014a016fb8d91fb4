"""A table whose columns are typed Arrow arrays, read from Parquet, Arrow, a GIS layer or a data frame."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import Place, printable
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.geo_metadata import geometry_columns
from dbscan_cli.io.columnar.metadata import stored_index
from dbscan_cli.io.columnar.parts import Part, common_schema, conformed
from dbscan_cli.io.table import Kind, Table, check_size
from dbscan_cli.io.text import numbers
from dbscan_cli.io.text.formatting import as_text, is_opaque
from dbscan_cli.threads import for_each, slices

_NOT_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


class ArrowTable(Table):
    def __init__(self, parts: Sequence[Part], decimal: str | None = None, schema: pa.Schema | None = None) -> None:
        """Joins the parts. `schema` may be that of a larger table which they belong to."""
        parts = [part._replace(data=arrow.cast_leaves(part.data, _without_view_dictionary)) for part in parts]
        if schema is None:
            schema = common_schema(parts)
        self._origins, self._given_mark = [(part.name, part.first_row) for part in parts], decimal
        self._starts = np.cumsum([0, *(len(part.data) for part in parts)])
        self.data = pa.concat_tables([conformed(part, schema) for part in parts])
        self.schema, self.names, self.rows = self.data.schema, schema.names, len(self.data)
        self._geometries = geometry_columns(self.schema)

    def declared_kind(self, column: int) -> Kind | None:
        kind = arrow.plain(self.data.column(column)[:0]).type
        if column in self._geometries:
            return Kind.GEOMETRY if self._geometries[column].may_hold_points else Kind.OTHER
        if arrow.is_list(kind) and (arrow.is_number(kind.value_type) or kind.value_type == pa.bool_()):
            return Kind.VECTOR
        if arrow.is_text(kind) or kind in (pa.bool_(), pa.null()):
            return None
        return Kind.NUMBER if arrow.is_number(kind) else Kind.OTHER

    def is_categorical(self, column: int) -> bool:
        kind = self.schema.field(column).type
        return bool(pa.types.is_boolean(kind) or pa.types.is_dictionary(kind))

    def crs(self, columns: Sequence[int]) -> str | None:
        return self._geometries[columns[0]].crs if columns[0] in self._geometries else None

    def kinds(self) -> list[Kind]:
        index = stored_index(self.schema)
        return [Kind.OTHER if name in index else self._kind(column) for column, name in enumerate(self.names)]

    def _kind(self, column: int) -> Kind:
        if declared := self.declared_kind(column):
            return declared
        return Kind.NUMBER if self._is_numeric_text(column) else Kind.OTHER

    def _is_numeric_text(self, column: int) -> bool:
        """Returns whether a text column holds mostly numbers. One with nothing but digits is taken for ids."""
        sample = arrow.plain(self.data.column(column)[:400])
        if not arrow.is_text(sample.type) or not numbers.mostly_numbers(map(printable, _texts(sample))):
            return False
        return bool(arrow.matches(arrow.trimmed(self.column(column)), r"\D").any())

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        single = all(self.schema.field(column).type in (pa.float16(), pa.float32()) for column in columns)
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

    def shared_vectors(self, column: int) -> np.ndarray | None:
        """Returns a column of float vectors as a read-only view, or None if any is missing or of another length.

        Vectors are most of their table's memory. So the column's chunks are joined in place, and no copy stays.
        """
        kind = self.schema.field(column).type
        if not arrow.is_list(kind) or kind.value_type not in (pa.float32(), pa.float64()) or not self.rows:
            return None
        lengths = arrow.to_numpy(arrow.call("list_value_length", self.data.column(column)), 0)
        if not 0 < lengths.min() == lengths.max() or lengths.sum() >= 2**31:  # the limit of a list's offsets
            return None
        check_size("The vector", columns=int(lengths[0]))
        joined = arrow.whole(self.data.column(column))
        self.data = self.data.set_column(column, self.schema.field(column), joined)
        pa.default_memory_pool().release_unused()
        return arrow.to_numpy(arrow.call("list_flatten", joined)).reshape(self.rows, -1)

    def _from_text(self, column: int) -> np.ndarray:
        stored = self.column(column)
        if pa.types.is_boolean(stored.type):
            return arrow.to_numpy(arrow.cast(stored, pa.float64()))
        if not arrow.is_text(stored.type):
            return np.full(self.rows, np.nan)
        return numbers.read_column(
            arrow.whole(stored),
            self._given_mark or ".",
            self._given_mark,
            lambda row: self.place(row).in_column(self.names[column]),
        )

    def column(self, column: int) -> pa.ChunkedArray:
        values = arrow.plain(self.data.column(column))
        # Few of Arrow's functions accept string views.
        return arrow.cast(values, _NOT_VIEWS[values.type]) if values.type in list(_NOT_VIEWS) else values

    def column_as(self, column: int, kind: pa.DataType) -> pa.ChunkedArray:
        stored = self.column(column)
        return arrow.cast(arrow.cast(stored, pa.large_string()), kind) if arrow.is_text(stored.type) else stored

    def place(self, row: int) -> Place:
        number = int(np.searchsorted(self._starts, row, side="right")) - 1
        name, first_row = self._origins[number]
        return Place(name, int(first_row + row - self._starts[number] + 1), "row")

    def cells(self, row: int) -> list[str]:
        return [self._cell(row, column) for column in range(len(self.names))]

    def _cell(self, row: int, column: int) -> str:
        value = self.data.column(column)[row : row + 1]
        if column in self._geometries and self._geometries[column].encoding == "wkb":
            from dbscan_cli.io.columnar.geometry import wkt_of

            if text := wkt_of(value)[0].as_py():
                return text
        return _texts(value)[0].decode("utf-8", "surrogateescape")

    def typed(self) -> pa.Table:
        return self.data


def _without_view_dictionary(kind: pa.DataType) -> pa.DataType:
    """Replaces a dictionary of views, as polars writes, which Arrow can neither decode nor write to Parquet."""
    if pa.types.is_dictionary(kind) and kind.value_type in list(_NOT_VIEWS):
        return pa.dictionary(kind.index_type, _NOT_VIEWS[kind.value_type], kind.ordered)
    return kind


def _texts(values: pa.ChunkedArray) -> list[bytes]:
    return [cell or b"" for cell in as_text(arrow.whole(values), is_opaque(values)).to_pylist()]
