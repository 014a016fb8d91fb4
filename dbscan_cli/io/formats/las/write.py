"""Writes the input's point records, with the added columns as extra dimensions."""

import io
import json
from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import laspy
import numpy as np
import pyarrow as pa

from dbscan_cli.errors import DataError, UsageError, quoted
from dbscan_cli.io import arrow
from dbscan_cli.io.formats.las.table import LasFile, LasTable
from dbscan_cli.io.targets import Target
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.threads import in_parallel, slices

_LONGEST_TEXT = 31  # of a dimension's name or description, before the closing zero byte
_LONGEST_RECORD = 2**16 - 1
_MOST_DIMENSIONS = _LONGEST_RECORD // 192  # as many 192-byte descriptions as fit in one record
_PLAIN_BATCH, _COMPRESSED_BATCH = 2**16, 2**20  # rows; the compressor shares a batch among the cores
_LEGEND_USER, _LEGEND_RECORD = "dbscan-cli", 1


class Dimension(NamedTuple):
    values: np.ndarray
    no_data: int | None = None  # marks an empty cell; floats use NaN
    legend: Sequence[str] = ()  # the text for each code


def write_records(target: Target, table: LasTable, added: pa.Table, keep: np.ndarray | None) -> None:
    dimensions = dict(zip(added.column_names, map(_dimension, added.columns), strict=True))
    header = _header(table.files[0], dimensions)
    first, *others = table.files
    records = first.las.points.array
    if others:
        records = np.concatenate([records, *(_on_the_same_grid(other, first) for other in others)])
    is_compressed = target.suffix == ".laz"
    size = _COMPRESSED_BATCH if is_compressed else _PLAIN_BATCH

    def batch(rows: slice) -> laspy.PackedPointRecord:
        points = _extended(records[rows], header, {name: column.values[rows] for name, column in dimensions.items()})
        return laspy.PackedPointRecord(points if keep is None else points[keep[rows]], header.point_format)

    with target.output.writing() as file:
        # The header is completed last, which a pipe does not allow, nor a file that the shell appends to.
        stream = file if target.output.is_file else io.BytesIO()
        with laspy.LasWriter(stream, header, do_compress=is_compressed, closefd=False) as writer:
            for points in in_parallel(batch, slices(len(records), size)):
                writer.write_points(points)
            if header.evlrs:
                writer.write_evlrs(header.evlrs)
        if isinstance(stream, io.BytesIO):
            file.write(stream.getbuffer())


def _dimension(column: pa.ChunkedArray) -> Dimension:
    """Returns a column as numbers, since LAS has no text."""
    values, legend = arrow.whole(column), []
    if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        if not pa.types.is_dictionary(values.type):
            values = arrow.call("dictionary_encode", values)
        legend = [(text or b"").decode("utf-8", "replace") for text in as_text(values.dictionary).to_pylist()]
        values = arrow.cast(values.indices, pa.uint8() if len(legend) < 255 else pa.uint32())
    if pa.types.is_floating(values.type) or not values.null_count:
        return Dimension(arrow.to_numpy(values), None, legend)
    limits = np.iinfo(arrow.to_numpy(values[:0]).dtype)
    no_data = limits.min or limits.max
    return Dimension(arrow.to_numpy(values, no_data), no_data, legend)


def _header(first: LasFile, dimensions: dict[str, Dimension]) -> laspy.LasHeader:
    """Returns the input's header with the added dimensions, and without COPC's index into the old file's bytes."""
    own = first.las.header
    if own.global_encoding.waveform_data_packets_internal:
        raise DataError(f"{first.name} holds waveforms, which cannot be copied. Write .csv or .parquet.")
    if len(dimensions) + len(list(own.point_format.extra_dimensions)) > _MOST_DIMENSIONS:
        raise UsageError(f"LAS holds at most {_MOST_DIMENSIONS} extra dimensions. Write .csv or .parquet.")
    for records in (own.vlrs, own.evlrs or []):
        records[:] = [record for record in records if record.user_id != "copc"]
    header = deepcopy(own)
    if str(header.version) == "1.0":  # laspy cannot write it, and 1.1 has the same layout
        header.version = laspy.header.Version(1, 1)
    extra = []
    for name, dimension in dimensions.items():
        if len(name) > _LONGEST_TEXT or not name.isascii():
            raise UsageError(
                f"LAS names have up to {_LONGEST_TEXT} ASCII characters, unlike {quoted(name)}. See --label-column."
            )
        no_data = None if dimension.no_data is None else np.array([dimension.no_data])
        extra.append(laspy.ExtraBytesParams(name, dimension.values.dtype, no_data=no_data))
    _add_dimensions(header, extra)
    if legends := {name: dimension.legend for name, dimension in dimensions.items() if dimension.legend}:
        content = json.dumps(legends).encode()
        if len(content) > _LONGEST_RECORD:
            raise DataError("The added columns have more different texts than LAS can list. Write .csv or .parquet.")
        header.vlrs.append(laspy.VLR(_LEGEND_USER, _LEGEND_RECORD, "The text for each code, as JSON", content))
    return header


def _add_dimensions(header: laspy.LasHeader, extra: list[laspy.ExtraBytesParams]) -> None:
    """Adds the dimensions, and keeps what the header says of the older ones, which laspy would rewrite in part."""
    older = [entry for record in header.vlrs.get("ExtraBytesVlr") for entry in record.extra_bytes_structs]
    header.add_extra_dims(extra)
    entries = header.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs
    entries[: len(older)] = older
    for entry in entries:
        if entry.data_type:  # else the options are a number of bytes
            entry.options &= ~(entry.MIN_BIT_MASK | entry.MAX_BIT_MASK)  # laspy takes both from the first point


def _extended(records: np.ndarray, header: laspy.LasHeader, added: dict[str, np.ndarray]) -> np.ndarray:
    """Returns the records' bytes, each followed by its added values."""
    points = np.empty(len(records), header.point_format.dtype())
    whole = np.dtype({"names": ["old"], "formats": [f"V{records.itemsize}"], "itemsize": points.itemsize})
    points.view(whole)["old"] = records.view(f"V{records.itemsize}")
    for name, values in added.items():
        points[name] = values
    return points


def _on_the_same_grid(other: LasFile, first: LasFile) -> np.ndarray:
    """Returns a file's records under the first one's scales and offsets, or fails if that would change a value."""
    ours, theirs = first.las.header, other.las.header
    refusal = DataError(
        f"{other.name} and {first.name} differ in point format or grid, so one LAS file cannot hold both unchanged. "
        "Write .parquet, or merge them first."
    )
    if (
        theirs.point_format != ours.point_format
        or theirs.global_encoding.gps_time_type != ours.global_encoding.gps_time_type
    ):
        raise refusal
    records = other.las.points.array.copy()
    for axis, name in enumerate("XYZ"):
        shift = (theirs.offsets[axis] - ours.offsets[axis]) / ours.scales[axis]
        steps = records[name] * (theirs.scales[axis] / ours.scales[axis]) + shift
        if (np.abs(steps - np.round(steps)) > 1e-4).any() or (np.abs(steps) >= 2**31 - 1).any():
            raise refusal
        records[name] = np.round(steps)
    return records
