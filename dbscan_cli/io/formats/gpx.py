"""GPX, with GDAL's names for layers and columns. It is parsed here because GDAL drops or garbles nested extensions."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, chain
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, iterparse

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import DataError, printable
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.geometry import points_as_wkb
from dbscan_cli.io.columnar.table import ArrowTable
from dbscan_cli.io.filenames import FILENAME
from dbscan_cli.io.files.sources import Opened, Source
from dbscan_cli.io.formats.csv.dialect import Dialect
from dbscan_cli.io.formats.csv.typed import typed_column
from dbscan_cli.io.formats.gis import read as gis
from dbscan_cli.io.table import ReadOptions, check_size, chosen_layer
from dbscan_cli.io.text.numbers import to_floats

_LAYERS = {"wpt": "waypoints", "rtept": "route_points", "trkpt": "track_points"}
# The columns that count a point's place in the file, each with the element that it counts, from the outside in.
_COUNTERS = {
    "wpt": {},
    "rtept": {"route_fid": "rte", "route_point_id": "rtept"},
    "trkpt": {"track_fid": "trk", "track_seg_id": "trkseg", "track_seg_point_id": "trkpt"},
}
_INNER = {"rte": "rtept", "trk": "trkseg", "trkseg": "trkpt"}
_TIMES = [pa.timestamp(unit, zone) for unit in ("ms", "us", "ns") for zone in (None, "UTC")]
_TYPES = {  # the types to try before text
    "time": _TIMES,
    **dict.fromkeys(["sat", "dgpsid", *_COUNTERS["rtept"], *_COUNTERS["trkpt"]], (pa.int32(),)),
    **dict.fromkeys(["ele", "course", "speed", "magvar", "geoidheight", "hdop", "vdop", "pdop"], (pa.float64(),)),
    **dict.fromkeys(["name", "cmt", "desc", "src", "sym", "type", "fix"], ()),
}

Point = dict[str, str]  # the filled cells, by column


class Layer(NamedTuple):
    file: str
    points: list[Point]

    @property
    def rows(self) -> int:
        return len(self.points)


def read_file(source: Source, file: Opened, options: ReadOptions) -> Layer:
    try:
        layers = _layers(file.read())
    except (ParseError, LookupError, ValueError) as error:  # the last two for an unknown encoding
        raise DataError(f"Cannot read {source.name}: it is cut off or damaged ({printable(str(error))}).") from error
    filled = [name for name, points in layers.items() if points] or ["waypoints"]
    return Layer(source.name, layers[chosen_layer(source.name, "layer", options.layer, list(layers), filled)])


def _layers(content: bytes) -> dict[str, list[Point]]:
    layers: dict[str, list[Point]] = {name: [] for name in _LAYERS.values()}
    ended = dict.fromkeys([*_LAYERS, *_INNER], 0)  # how many of each element have ended within their parent
    for _, element in iterparse(io.BytesIO(content)):
        tag = _tag(element)
        if tag not in ended:
            continue
        if tag in _LAYERS:
            point = {column: str(ended[counted]) for column, counted in _COUNTERS[tag].items()}
            point |= {axis: element.get(axis, "") for axis in ("lat", "lon")}
            for name, text in _cells(element):
                point[_unused(name, point)] = text
            layers[_LAYERS[tag]].append(point)
        else:
            ended[_INNER[tag]] = 0
        ended[tag] += 1
        element.clear()
    return layers


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _cells(point: Element) -> Iterator[tuple[str, str]]:
    """Yields the name and the text of each value in a point, including the extensions at any depth."""
    links = 0
    for child in point:
        prefix = ""
        if _tag(child) == "link":
            links += 1
            prefix = f"link{links}_"
            yield f"{prefix}href", child.get("href", "")
        for element in child.iter():
            if text := (element.text or "").strip():
                yield prefix + _tag(element), text


def _unused(name: str, point: Point) -> str:
    candidate, number = name, 1
    while candidate in point:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def join_files(files: Sequence[Layer], options: ReadOptions) -> ArrowTable:
    """Returns the points, with the columns that any of them fills."""
    points = [point for file in files for point in file.points]
    names = [name for name in dict.fromkeys(chain.from_iterable(points)) if name not in ("lat", "lon")]
    check_size(files[0].file, columns=len(names))
    data = pa.table([pa.nulls(len(points))], ["rows"]).select([])
    for name in names:
        data = data.append_column(name, _typed(name, _texts(points, name)))
    coords = np.stack([to_floats(_texts(points, axis), ".") for axis in ("lon", "lat")], axis=1)
    wkb = arrow.cast(points_as_wkb(coords), pa.binary())
    whole = gis.layer_part("", data, "geometry", wkb, "EPSG:4326")
    starts = accumulate((file.rows for file in files), initial=0)
    parts = [
        whole._replace(name=file.file, data=whole.data.slice(start, file.rows))
        for file, start in zip(files, starts, strict=False)
    ]
    table = gis.join_files(parts, options)
    varying = [name for name in ("track_fid", "route_fid") if any(point.get(name, "0") != "0" for point in points)]
    table.track_columns = [FILENAME, *varying] if len(files) > 1 else varying
    return table


def _texts(points: list[Point], name: str) -> pa.Array:
    text = arrow.from_strings([point.get(name, "") for point in points])
    return arrow.where(arrow.byte_lengths(text) > 0, text)


def _typed(name: str, text: pa.Array) -> pa.Array | pa.ChunkedArray:
    if name not in _TYPES:
        return typed_column(pa.chunked_array([text]), Dialect(), is_measure=True)
    for kind in _TYPES[name]:
        with suppress(pa.ArrowInvalid):
            return arrow.cast(text, kind)
    return text
