"""JSON Lines as a table. The keys of inner objects are columns too, named like `place.lat`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import DataError, Place
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.parts import Part
from dbscan_cli.io.columnar.table import ArrowTable
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.io.formats.jsonl.parse import parse_piece
from dbscan_cli.io.table import check_size
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.threads import in_parallel


class JsonLinesTable(ArrowTable):
    def __init__(
        self, pieces: Sequence[Piece], schema: pa.Schema | None, decimal: str | None, earlier: pa.DataType | None = None
    ) -> None:
        """Parses any run of records. `schema` is what the first of them show, and `earlier` the type of any before."""
        self.pieces = pieces
        self.starts = np.cumsum([0, *map(len, pieces)])
        parsed = list(in_parallel(lambda piece: parse_piece(piece, schema), pieces))
        if earlier is not None:
            parsed.insert(0, pa.nulls(0, earlier))
        if not any(rows.type.num_fields for rows in parsed):
            raise DataError(f"The records of {pieces[0].file} have no keys.")
        self._records = pa.Table.from_struct_array(pa.chunked_array(_of_one_type(parsed)))
        names, columns = zip(*_with_inner_keys(self._records.column_names, self._records.columns), strict=True)
        check_size(pieces[0].file, columns=len(names))
        super().__init__([Part(pieces[0].file, pa.Table.from_arrays(list(columns), list(names)))], decimal)

    def place(self, row: int) -> Place:
        number = int(np.searchsorted(self.starts, row, side="right")) - 1
        return self.pieces[number].place(row - int(self.starts[number]))

    def typed(self) -> pa.Table:
        return self._records


def _with_inner_keys(names: list[str], columns: list[pa.ChunkedArray]) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Yields the columns, and after them those inside objects."""
    yield from zip(names, columns, strict=True)
    for name, column in zip(names, columns, strict=True):
        if pa.types.is_struct(column.type):
            yield from _with_inner_keys([f"{name}.{field.name}" for field in column.type], column.flatten())


def _of_one_type(chunks: list[pa.Array]) -> list[pa.Array]:
    """Returns the pieces' values of one key in a type that holds them all, which is text if no other does."""
    kinds = {chunk.type for chunk in chunks} - {pa.null()}
    if kinds and all(map(pa.types.is_struct, kinds)):
        if any(kind.num_fields for kind in kinds):  # Parquet has no type for an empty object
            return _with_all_keys(chunks)
    else:
        with suppress(pa.ArrowException):
            schemas = [pa.schema([("values", kind)]) for kind in (pa.null(), *kinds)]
            common = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
            return [arrow.cast(chunk, common) for chunk in chunks]
    return [arrow.cast(as_text(chunk), pa.string()) for chunk in chunks]


def _with_all_keys(chunks: list[pa.Array]) -> list[pa.Array]:
    """Returns objects that each have the keys of all, in the order in which those first appear."""
    found = [
        dict(zip(chunk.type.names, chunk.flatten(), strict=True)) if chunk.type.num_fields else {} for chunk in chunks
    ]
    keys = list(dict.fromkeys(key for members in found for key in members))
    by_key = [
        _of_one_type([members.get(key, pa.nulls(len(chunk))) for members, chunk in zip(found, chunks, strict=True)])
        for key in keys
    ]
    return [
        pa.StructArray.from_arrays(columns, keys, mask=arrow.call("is_null", chunk) if chunk.null_count else None)
        for chunk, *columns in zip(chunks, *by_key, strict=True)
    ]
