"""Converts a list column to a matrix."""

import numpy as np
import pyarrow as pa

from dbscan_cli.io import arrow
from dbscan_cli.io.table import check_size


def list_lengths(column: pa.ChunkedArray) -> np.ndarray:
    return arrow.to_numpy(arrow.call("list_value_length", column), 0)


def vectors_of(column: pa.ChunkedArray, length: int | None = None) -> np.ndarray:
    """Returns [row, axis], with rows of NaN for lists of the wrong length. float32 stays float32.

    The right length is the given one, or else the most common one.
    """
    lengths = list_lengths(column)
    if length is None:
        found, counts = np.unique(lengths[lengths > 0], return_counts=True)
        length = int(found[counts.argmax()]) if len(found) else 1
    check_size("The vector", columns=length)
    single = column.type.value_type in (pa.float16(), pa.float32())
    vectors, start = np.empty((len(column), length), np.float32 if single else np.float64), 0
    for chunk in column.chunks:
        part, fits = vectors[start : start + len(chunk)], lengths[start : start + len(chunk)] == length
        part[~fits] = np.nan
        lists = chunk if fits.all() else arrow.select(chunk, fits)
        part[fits] = arrow.to_floats(arrow.call("list_flatten", lists)).reshape(-1, length)
        start += len(chunk)
    return vectors
