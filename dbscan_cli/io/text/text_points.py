"""Reads points that are held in one cell: lists of numbers, and text such as [0.1, 0.2], (1, 2) or WKT."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import DataError, Place, listed
from dbscan_cli.io import arrow
from dbscan_cli.io.table import check_size
from dbscan_cli.io.text import numbers
from dbscan_cli.threads import in_parallel, slices

_SPACE = " \t\r\n"
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_NUMPY_SCALAR = r"np\.\w+\(([^()]*)\)"  # as a list of numpy's numbers is printed
_ITEM = rf"(?:np\.\w+\()?(?:{_NUMBER}|nan|NaN|None|null|-?inf|\.\.\.)\)?"
_VECTOR = rf"(?a)\[\s*+{_ITEM}(?:[\s,]++{_ITEM})*+(?:\s*\]|[\s,e-]*\.*(?<=\.\.\.))"
_WKT_POINT = (
    r"(?i)^(?:SRID=(?P<srid>\d+); *)?POINT *(?P<tag>ZM|Z|M)? *"
    rf"\( *(?P<x>{_NUMBER}) +(?P<y>{_NUMBER})(?: +(?P<third>{_NUMBER}))?(?: +{_NUMBER})? *\)$"
)
_PAIR = (  # in parentheses, perhaps below an address, or else with decimals, since 42,3 may be one number
    rf'(?s)^[\s"]*(?:(?:.*\n)?\( *({_NUMBER})°? *, *({_NUMBER})°? *\)|(-?\d+\.\d+) *, *(-?\d+\.\d+))[\s"]*$'
)
_BYTES_AT_ONCE = 2**20


def vector_length(cell: str) -> int:
    """Counts the items of a vector, even a truncated one. Returns 0 for other text."""
    if not re.fullmatch(_VECTOR, cell):
        return 0
    return len(cell.strip("[]").replace(",", " ").split())


def match_wkt_point(cell: str) -> re.Match[str] | None:
    """Matches a WKT point. The groups include x, y, and the `srid` that PostGIS writes before it."""
    return re.match(_WKT_POINT, cell, re.ASCII)


def pair_in(cell: str) -> list[str]:
    """Returns the two numbers of a pair as written, or nothing for other text."""
    match = re.match(_PAIR, cell, re.ASCII)
    return list(filter(None, match.groups())) if match else []


def pairs_as_wkt(column: pa.ChunkedArray, swapped: bool) -> pa.ChunkedArray:
    text = replace_pattern(arrow.trimmed(column), _PAIR, r"POINT (\2\4 \1\3)" if swapped else r"POINT (\1\3 \2\4)")
    return pa.chunked_array([text])


def _batches(column: pa.ChunkedArray) -> list[tuple[int, pa.Array]]:
    """Splits a column into batches for the threads, each with the index of its first row."""
    batches, start = [], 0
    for chunk in column.chunks:
        size = max(1, _BYTES_AT_ONCE * len(chunk) // max(chunk.nbytes, 1))
        batches += [(start + rows.start, chunk[rows]) for rows in slices(len(chunk), size)]
        start += len(chunk)
    return batches


def replace_pattern(text: pa.Array, pattern: str, new: str) -> pa.Array:
    return arrow.call("replace_substring_regex", text, options=arrow.kernels.ReplaceSubstringOptions(pattern, new))


def parse_vectors(column: pa.ChunkedArray, place: Callable[[int], Place]) -> pa.ChunkedArray:
    """Returns lists of floats. A cell that is not a vector gives an empty list, or one with a NaN."""

    def refuse_truncated(first_row: int, text: pa.Array) -> None:
        truncated = arrow.matches(text, r"(?s)^\[.*\.\.\.")
        if truncated.any():
            raise DataError(
                "the vector was cut short with '...' when it was saved. "
                "Save the table as Parquet, or turn each array into a list first.",
                place(first_row + int(truncated.argmax())),
            )

    def parse(batch: tuple[int, pa.Array]) -> pa.Array:
        first_row, text = batch[0], arrow.trimmed(batch[1], _SPACE + '"')
        in_brackets = arrow.matches(text, r"^\[") & arrow.matches(text, r"\]$")
        if not in_brackets.all():
            refuse_truncated(first_row, text)
            text = arrow.where(in_brackets, text)
        lists = _split(arrow.trimmed(text, "[]" + _SPACE))
        items = arrow.trimmed(lists.values, _SPACE)
        try:
            values = arrow.cast(items, pa.float64())
        except pa.ArrowInvalid:
            refuse_truncated(first_row, text)
            values = arrow.from_numpy(numbers.to_floats(replace_pattern(items, _NUMPY_SCALAR, r"\1"), "."))
        return pa.ListArray.from_arrays(lists.offsets, values)

    return pa.chunked_array(list(in_parallel(parse, _batches(column))), pa.list_(pa.float64()))


def _split(text: pa.Array) -> pa.Array:
    """Splits each cell at its commas or, if it has none, at its spaces."""
    has_commas = arrow.matches(text, ",")
    if not has_commas.any():
        return arrow.call("ascii_split_whitespace", text)
    if np.count_nonzero(has_commas) < len(text) - text.null_count:
        text = arrow.where(has_commas, text, replace_pattern(text, r"\s+", ","))
    return arrow.call("split_pattern", text, options=arrow.kernels.SplitPatternOptions(","))


def parse_wkt_points(column: pa.ChunkedArray) -> np.ndarray:
    """Returns [row, x y], and z if any point has one. What is not a point becomes NaN."""
    points = np.empty((len(column), 3), order="F")

    def fill(batch: tuple[int, pa.Array]) -> set[str]:
        """Fills in the rows, and returns their SRIDs."""
        first_row, text = batch[0], arrow.trimmed(batch[1], _SPACE + '"')
        found = arrow.call("extract_regex", text, options=arrow.kernels.ExtractRegexOptions(_WKT_POINT))
        srid, tag, *axes = found.flatten()
        part = points[first_row : first_row + len(text)]
        for axis, digits in enumerate(axes):
            filled = arrow.byte_lengths(digits) > 0
            part[:, axis] = arrow.to_numpy(arrow.cast(arrow.where(filled, digits), pa.float64()))
        part[arrow.matches(tag, "^[mM]$"), 2] = np.nan  # a measure, not a height
        return set(filter(None, arrow.call("unique", srid).to_pylist()))

    srids = set().union(*in_parallel(fill, _batches(column)))
    if len(srids) > 1:
        raise DataError(f"The WKT points have the SRIDs {listed(sorted(srids))}. Reproject them to one CRS first.")
    return points[:, :2] if np.isnan(points[:, 2]).all() else points


def vectors_of(column: pa.ChunkedArray, length: int | None) -> np.ndarray:
    """Returns [row, axis], with rows of NaN for lists of the wrong length. float32 stays float32.

    The right length is the given one, or else the most common one.
    """
    lengths = arrow.to_numpy(arrow.call("list_value_length", column), 0)
    if length is None:
        found, counts = np.unique(lengths[lengths > 0], return_counts=True)
        length = int(found[counts.argmax()]) if len(found) else 1
    check_size("The vector", columns=length)

    def flattened(lists: pa.Array) -> np.ndarray:
        return arrow.to_floats(arrow.call("list_flatten", lists)).reshape(-1, length)

    single = column.type.value_type in (pa.float16(), pa.float32())
    vectors, start = np.empty((len(column), length), np.float32 if single else np.float64), 0
    for chunk in column.chunks:
        part, fits = vectors[start : start + len(chunk)], lengths[start : start + len(chunk)] == length
        if fits.all():
            part[:] = flattened(chunk)  # much faster than through a mask
        else:
            part[~fits] = np.nan
            part[fits] = flattened(arrow.select(chunk, fits))
        start += len(chunk)
    return vectors
