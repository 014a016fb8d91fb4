"""LAS files as a table: x, y and z in the CRS's units, and then the other dimensions."""

import io
import logging
import struct
from collections.abc import Sequence
from contextlib import suppress
from math import isclose
from typing import NamedTuple

import laspy
import numpy as np
import pyarrow as pa
import pyproj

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
_PROJECTION_KEY, _LINEAR_UNIT_KEY, _VERTICAL_CRS_KEY, _VERTICAL_UNIT_KEY = 3072, 3076, 4096, 4099
_USER_DEFINED = 32767
_UNITS = {9001: ("metre", 1.0), 9002: ("foot", 0.3048), 9003: ("US survey foot", 1200 / 3937)}  # by EPSG code


class LasFile(NamedTuple):
    name: str
    las: laspy.LasData

    @property
    def names(self) -> list[str]:
        return [*_AXES, *list(self.las.point_format.dimension_names)[len(_AXES) :]]

    @property
    def rows(self) -> int:
        return len(self.las.points)

    def axis(self, axis: int, rows: slice = slice(None)) -> np.ndarray:
        """Returns coordinates. With a scale such as 0.01 each is the float nearest its decimal value."""
        steps = self.las.points.array["XYZ"[axis]][rows]
        scale, offset = float(self.las.header.scales[axis]), float(self.las.header.offsets[axis])
        per_unit = 1 / scale if scale else 0.0
        if per_unit >= 1 and per_unit.is_integer():
            return (steps + offset * per_unit) / per_unit
        return steps * scale + offset

    def column(self, column: int) -> pa.Array:
        if column < len(_AXES):
            return arrow.from_numpy(self.axis(column))
        name = self.names[column]
        values, valid = np.asarray(self.las.points[name]), None
        for record in self.las.header.vlrs.get("ExtraBytesVlr"):
            for entry in record.extra_bytes_structs:
                if entry.data_type and entry.format_name() == name and entry.no_data is not None:
                    valid = (self.las.points.array[name] != entry.no_data).ravel()  # compared before scaling
        flat = arrow.from_numpy(values.ravel(), valid)
        return flat if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])

    def withheld(self) -> np.ndarray:
        """Returns which points are flagged as withheld. In LAS 1.0 that bit is part of the classification."""
        return np.asarray(self.las.points["withheld"], bool) & (str(self.las.header.version) != "1.0")


def read_file(source: Source, file: Opened, options: ReadOptions) -> LasFile:
    stream = file.stream if file.stream.seekable() else io.BytesIO(file.read())
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    logging.getLogger("laspy").addHandler(logging.NullHandler())  # or laspy also prints the errors that it raises
    try:
        with laspy.open(stream, closefd=False) as reader:
            header = reader.header
            check_size(source.name, header.point_count)
            end = header.offset_to_point_data + header.point_count * header.point_format.size
            if not header.are_points_compressed and end > size:
                raise DataError(f"{source.name} is cut off: it is too short for its {header.point_count:,} points.")
            return LasFile(source.name, reader.read())
    except BaseException as error:
        # A panic in the LAZ decoder is a BaseException whose class cannot be imported.
        is_panic = type(error).__name__ == "PanicException"
        if not is_panic and not isinstance(error, laspy.LaspyException | RuntimeError | ValueError | struct.error):
            raise
        raise DataError(f"Cannot read {source.name}: it is cut off or damaged ({shortened(str(error))}).") from error


class LasTable(Table):
    """Most runs need only x, y and z, so the other dimensions become columns when they are asked for."""

    own_coordinates = range(len(_AXES))

    def __init__(self, files: Sequence[LasFile]) -> None:
        self.files, self.names = files, files[0].names
        self.rows = sum(file.rows for file in files)
        withheld = np.concatenate([file.withheld() for file in files])
        self.excluded = withheld if withheld.any() else None
        for other in files[1:]:
            check_same_crs(files[0].name, self._crs, other.name, crs_of(other.las.header))

    @cached_property
    def _crs(self) -> str | None:
        return crs_of(self.files[0].las.header)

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


def crs_of(header: laspy.LasHeader) -> str | None:
    """Returns the CRS as WKT. None if it is missing or unreadable, or the rest of the header contradicts it."""
    keys = {key.id: key.value_offset for record in header.vlrs.get("GeoKeyDirectoryVlr") for key in record.geo_keys}
    crs = None
    with suppress(pyproj.exceptions.CRSError):
        crs = header.parse_crs()
    # For a projection with no EPSG code, laspy returns the geographic CRS that it is based on.
    is_projected = keys.get(_PROJECTION_KEY) == _USER_DEFINED or np.abs([header.mins[:2], header.maxs[:2]]).max() > 360
    if crs is not None and crs.is_geographic and not is_projected:
        return crs.to_wkt()
    unit = _UNITS.get(keys.get(_LINEAR_UNIT_KEY, 0))
    if crs is None or crs.is_geographic or not crs.axis_info:
        if unit is None:
            return None
        crs = pyproj.CRS(f'LOCAL_CS["User-defined projection",UNIT["{unit[0]}",{unit[1]}]]')
    metres = crs.axis_info[0].unit_conversion_factor
    if unit and not isclose(unit[1], metres, rel_tol=1e-5):
        return None
    vertical = _vertical_crs(keys)
    if vertical and len(crs.axis_info) == 2 and not isclose(vertical.axis_info[0].unit_conversion_factor, metres):
        crs = pyproj.crs.CompoundCRS(f"{crs.name} + {vertical.name}", [crs, vertical])
    return crs.to_wkt()


def _vertical_crs(keys: dict[int, int]) -> pyproj.CRS | None:
    """Returns the CRS of z. The unit key wins, since files in feet often name a vertical CRS in metres."""
    unit = _UNITS.get(keys.get(_VERTICAL_UNIT_KEY, 0))
    with suppress(KeyError, pyproj.exceptions.CRSError):
        crs = pyproj.CRS.from_epsg(keys[_VERTICAL_CRS_KEY])
        if crs.is_vertical and (unit is None or isclose(unit[1], crs.axis_info[0].unit_conversion_factor)):
            return crs
    if unit is None:
        return None
    return pyproj.CRS(f'VERT_CS["height ({unit[0]})",VERT_DATUM["unknown",2005],UNIT["{unit[0]}",{unit[1]}]]')
