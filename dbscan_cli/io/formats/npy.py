"""NumPy's .npy files: a matrix with a row for each point, or a structured array."""

import io
from collections.abc import Sequence
from tokenize import TokenError

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import DataError, printable
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.parts import Part, comparable
from dbscan_cli.io.columnar.table import ArrowTable
from dbscan_cli.io.files.sources import Opened, Source
from dbscan_cli.io.table import ReadOptions, check_size


def read_file(source: Source, file: Opened, options: ReadOptions) -> Part:
    with io.BytesIO(file.read()) as content:
        try:
            array = np.load(content, allow_pickle=False)
        except (ValueError, TokenError) as error:
            problem = "it is cut off, damaged, or holds pickled objects, which are never loaded"
            raise DataError(f"Cannot read {source.name}: {problem} ({printable(str(error))}).") from error
        if content.read(1):
            raise DataError(f"{source.name} has more data after its first array. Save each array in its own file.")
    try:
        return Part(source.name, _columns(source.name, array.astype(array.dtype.newbyteorder("="), copy=False)))
    except pa.ArrowNotImplementedError as error:
        raise DataError(f"{source.name} holds a type that cannot be read, such as complex numbers.") from error


def _columns(file_name: str, array: np.ndarray) -> pa.Table:
    if array.ndim == 1 and array.dtype.names and all(array[name].ndim == 1 for name in array.dtype.names):
        return pa.table({name: array[name] for name in array.dtype.names})
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiub" or 0 in array.shape[1:]:
        raise DataError(f"{file_name} holds {array.dtype.name} in the shape {array.shape}, not a matrix of numbers.")
    matrix = array if array.ndim == 2 else array[:, None]
    check_size(file_name, *matrix.shape)
    columns = [arrow.from_numpy(column) for column in np.ascontiguousarray(matrix.T)]
    return pa.table(columns, _matrix_names(len(columns)))


def _matrix_names(count: int) -> list[str]:
    return [f"column_{number + 1}" for number in range(count)]


def join_files(files: Sequence[Part], options: ReadOptions) -> ArrowTable:
    table = ArrowTable(comparable(files), options.decimal)
    if table.names == _matrix_names(len(table.names)):
        table.own_coordinates = range(len(table.names))
    return table
