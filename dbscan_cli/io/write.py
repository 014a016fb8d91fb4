"""Writes a table, or the input's rows with added columns, in any format."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import UsageError
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.metadata import with_index_stored, with_text_names
from dbscan_cli.io.formats import CSV, GEOJSON, JSON_LINES, LAS, SHAPEFILE, WORKBOOK, FileFormat
from dbscan_cli.io.read import module_of
from dbscan_cli.io.table import Locations, Table
from dbscan_cli.io.targets import Target
from dbscan_cli.io.text.text_output import refuse_to_drop_lines
from dbscan_cli.progress import status

if TYPE_CHECKING:
    from dbscan_cli.io.columnar.geometry import Geometries

_FOR_INFINITY = 1e15  # near the largest number that a Shapefile holds


def write_table(target: Target, data: pa.Table, geometries: "Geometries | None" = None) -> None:
    """Writes a table, with any geometries as a column `geometry`. GIS formats require them."""
    written = target.format or CSV
    if geometries is not None:
        from dbscan_cli.io.columnar import geometry

        data = geometry.with_shapes(data, geometries)
        if written.is_text and not written.is_gis:
            data = geometry.with_wkt(data)
    elif written.is_gis:
        raise UsageError(f"{target.output.option} has no geometries to write as {written.name}. Use .csv or .parquet.")
    module_of(written).write_table(target, data)


def write_rows(
    target: Target,
    table: Table,
    added: pa.Table,
    keep: np.ndarray | None,
    locate: Callable[[], Locations] | None = None,
) -> None:
    """Writes the rows selected by `keep`, with the added columns. `locate` supplies points for a GIS format."""
    status.begin("Writing")
    table = table.stored
    check_rows_target(target, table)
    written = _format_for_rows(target, table)
    added = storable(added, written)
    records_format = CSV if table.format is WORKBOOK else table.format
    if written is records_format and written.keeps_records:
        module_of(written).write_records(target, table, added, keep)
        return
    refuse_to_drop_lines(target, table)
    data = table.typed()
    if keep is not None or written.is_text or written.is_gis:
        data = with_index_stored(data)
    data = extended(data, added, None)
    if written.is_gis or (written.is_text and table.format and table.format.is_gis):
        from dbscan_cli.io.columnar import geometry

        data = geometry.as_layer(data, locate) if written.is_gis else geometry.with_wkt(data)
    module_of(written).write_table(target, data if keep is None else arrow.select(data, keep))


def storable(added: pa.Table, written: FileFormat | None) -> pa.Table:
    """Replaces infinity with a large number in formats that lack it. A null would escape filters like `> 2`."""
    if written not in (JSON_LINES, GEOJSON, SHAPEFILE):
        return added
    for place, column in enumerate(added.columns):
        if pa.types.is_floating(column.type) and np.isposinf(values := arrow.to_numpy(column)).any():
            finite = arrow.from_numpy(np.where(np.isposinf(values), _FOR_INFINITY, values), arrow.is_valid(column))
            added = added.set_column(place, added.field(place), finite)
    return added


def _format_for_rows(target: Target, table: Table) -> FileFormat:
    """Returns the target's format. The default is JSON Lines for JSON Lines input, and otherwise CSV."""
    is_named = target.is_asked or (target.format is not None and target.suffix != ".csv")
    if table.format and target.output.replaces_input and not is_named:
        return table.format  # a file written in place keeps its format, even if it is misnamed .csv
    if target.format:
        return target.format
    return JSON_LINES if table.format is JSON_LINES else CSV


def check_rows_target(target: Target, table: Table) -> None:
    """Fails if this table's rows cannot be written to the target."""
    if target.format is LAS and table.format is not LAS:
        raise UsageError("LAS and LAZ are written only from LAS or LAZ. Use .csv or .parquet.")
    if target.output.replaces_input and table.pair_columns:
        raise UsageError(f"The output has a row for each id, so it cannot replace the pairs in {target.output.name}.")
    if target.output.replaces_input and table.format and table.format.is_read_only:
        raise UsageError(
            f"Cannot write over {target.output.name}: {table.format.name} is read-only. Name another file."
        )
    if target.output.replaces_input and table.format and table.format.is_gis:
        raise UsageError(f"Writing over {target.output.name} could lose its layer's metadata. Name another file.")


def extended(data: pa.Table, added: pa.Table, keep: np.ndarray | None) -> pa.Table:
    """Returns the rows selected by `keep`, with the added columns."""
    for name, column in zip(added.column_names, added.columns, strict=True):
        data = data.append_column(name, arrow.plain(column))
    return with_text_names(data if keep is None else arrow.select(data, keep))
