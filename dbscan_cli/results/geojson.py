"""The cluster table as GeoJSON (RFC 7946), with each cluster's outline."""

import json
from math import isfinite
from typing import Any, BinaryIO

import pyarrow as pa
import shapely

from dbscan_cli.tables import arrow
from dbscan_cli.tables.text import as_text


def write_geojson(file: BinaryIO, outlines: Any, clusters: pa.Table) -> None:
    properties = zip(*map(_json_values, clusters.columns), strict=True)
    file.write(b'{"type": "FeatureCollection", "features": [')
    for number, (hull, values) in enumerate(zip(shapely.to_geojson(outlines), properties, strict=True)):
        described = json.dumps(dict(zip(clusters.column_names, values, strict=True)), ensure_ascii=False)
        file.write(b",\n" if number else b"\n")
        file.write(f'{{"type": "Feature", "properties": {described}, "geometry": {hull}}}'.encode())
    file.write(b"\n]}\n")


def _json_values(column: pa.ChunkedArray) -> list[Any]:
    if pa.types.is_floating(column.type):
        return [value if isfinite(value) else None for value in arrow.to_numpy(column).tolist()]
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        return column.to_pylist()
    texts = as_text(arrow.whole(column))
    if pa.types.is_timestamp(column.type):
        texts = arrow.replace(texts, " ", "T")
    return [None if text is None else text.decode("utf-8", "backslashreplace") for text in texts.to_pylist()]
