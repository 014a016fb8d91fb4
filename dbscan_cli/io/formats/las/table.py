"""LAS files as a table: x, y and z in the CRS's units, and then the other dimensions."""

import io
import logging
import struct
from collections.abc import Sequence
from math import isclose
from typing import NamedTuple

import laspy
import numpy as np
import pyarrow as pa

from dbscan_cli.errors import DataError, Place, shortened
from dbscan_cli.geo.crs import check_same_crs
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.parts import Part
from dbscan_cli.io.columnar.table import ArrowTable
from dbscan_cli.io.files.sources import Opened, Source
from dbscan_cli.io.table import Kind, ReadOptions, Table, check_size
from dbscan_cli.threads import cached_property, for_each, slices

_AXES = ["x", "y", "z"]
_ROWS_AT_ONCE = 2**16
# GeoTIFF's key for the unit of x and y, and its codes for the metre and the two feet.
_LINEAR_UNIT_KEY = 3076
_METRES = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}


class LasFile(NamedTuple):
    name: str
    las: laspy.LasData

    @property
    def names(self) -> list[str]:
        return [*_AXES, *list(self.las.point_format.dimension_names)[len(_AXES) :]]

    def crs(self) -> str | None:
        """Returns None also for a CRS that cannot be read, or that the rest of the header contradicts."""
        header = self.las.header
        try:
            crs = header.parse_crs()
        except RuntimeError:  # pyproj's
            return None
        if crs is None or not crs.axis_info:
            return None
        if crs.is_geographic:  # for a projection with no EPSG code, laspy returns the CRS beneath it
            return crs.to_wkt() if np.abs([header.mins[:2], header.maxs[:2]]).max() <= 360 else None
        keys = [key for record in header.vlrs.get("GeoKeyDirectoryVlr") for key in record.geo_keys]
        units = [_METRES.get(key.value_offset) for key in keys if key.id == _LINEAR_UNIT_KEY]
        if any(unit and not isclose(unit, crs.axis_info[0].unit_conversion_factor, rel_tol=1e-5) for unit in units):
            return None
        return crs.to_wkt()

    def axis(self, axis: int, rows: slice = slice(None)) -> np.ndarray:
        """Returns coordinates. With a scale such as 0.01 they are the floats nearest the decimals that are meant."""
        ticks = self.las.points.array["XYZ"[axis]][rows]
        scale, offset = float(self.las.header.scales[axis]), float(self.las.header.offsets[axis])
        per_unit = 1 / scale if scale else 0.0
        if per_unit >= 1 and per_unit.is_integer():
            return (ticks + offset * per_unit) / per_unit
        return ticks * scale + offset

    def column(self, column: int) -> pa.Array:
        if column < len(_AXES):
            return arrow.from_numpy(self.axis(column))
        values = np.asarray(self.las.points[self.names[column]])
        if values.ndim == 1:
            return arrow.from_numpy(values)
        return pa.FixedSizeListArray.from_arrays(arrow.from_numpy(values.ravel()), values.shape[1])


def read_file(source: Source, file: Opened, options: ReadOptions) -> LasFile:
    stream = file.stream if file.stream.seekable() else io.BytesIO(file.read())
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    logging.getLogger("laspy").addHandler(logging.NullHandler())  # or it prints what is then raised here
    try:
        with laspy.open(stream, closefd=False) as reader:
            header = reader.header
            check_size(source.name, header.point_count)
            end = header.offset_to_point_data + header.point_count * header.point_format.size
            if not header.are_points_compressed and end > size:
                raise DataError(f"{source.name} is cut off: it is too short for its {header.point_count:,} points.")
            return LasFile(source.name, reader.read())
    except (laspy.LaspyException, RuntimeError, ValueError, struct.error) as error:
        raise DataError(f"Cannot read {source.name}: it is cut off or damaged ({shortened(str(error))}).") from error


class LasTable(Table):
    """Most runs need only x, y and z, so the other dimensions become columns when they are asked for."""

    own_coordinates = range(len(_AXES))

    def __init__(self, files: Sequence[LasFile]) -> None:
        self.files, self.names = files, files[0].names
        self.rows = sum(len(file.las.points) for file in files)
        for other in files[1:]:
            check_same_crs(files[0].name, self._crs, other.name, other.crs())

    @cached_property
    def _crs(self) -> str | None:
        return self.files[0].crs()

    def _only(self, columns: Sequence[int]) -> ArrowTable:
        """Returns a table of those columns alone."""
        names = [self.names[column] for column in columns]
        return ArrowTable(
            [Part(file.name, pa.Table.from_arrays(list(map(file.column, columns)), names)) for file in self.files]
        )

    @cached_property
    def _whole(self) -> ArrowTable:
        return self._only(range(len(self.names)))

    def crs(self, columns: Sequence[int]) -> str | None:
        return self._crs if sorted(columns) in ([0, 1], [0, 1, 2]) and 2 not in columns[:2] else None

    def declared_kind(self, column: int) -> Kind:
        return Kind.NUMBER if self.files[0].las.point_format.dimensions[column].num_elements == 1 else Kind.VECTOR

    def kinds(self) -> list[Kind]:
        return list(map(self.declared_kind, range(len(self.names))))

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        if len(self.files) > 1 or max(columns) >= len(_AXES):
            return self._only(columns).numbers(range(len(columns)))
        values = np.empty((self.rows, len(columns)), order="F")

        def fill(rows: slice) -> None:
            for place, axis in enumerate(columns):
                values[rows, place] = self.files[0].axis(axis, rows)

        for_each(fill, slices(self.rows, _ROWS_AT_ONCE))
        return values

    def column(self, column: int) -> pa.ChunkedArray:
        return self._only([column]).column(0)

    def column_as(self, column: int, kind: pa.DataType) -> pa.ChunkedArray:
        return self.column(column)

    def place(self, row: int) -> Place:
        return self._whole.place(row)

    def cells(self, row: int) -> list[str]:
        return self._whole.cells(row)

    def typed(self) -> pa.Table:
        return self._whole.data
