"""The cluster table as GeoJSON (RFC 7946), with each cluster's convex hull."""

import json
from math import isfinite
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import shapely

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.tables import arrow
from dbscan_cli.tables.text import as_text

_POLAR = 80  # degrees of latitude


def write_geojson(file: BinaryIO, labelled: Labelled, clusters: pa.Table) -> None:
    properties = zip(*map(_json_values, clusters.columns), strict=True)
    file.write(b'{"type": "FeatureCollection", "features": [')
    for number, (hull, values) in enumerate(zip(shapely.to_geojson(_hulls(labelled)), properties, strict=True)):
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


def _hulls(labelled: Labelled) -> Any:
    points, labels = labelled.points, labelled.clustering.labels
    rows = np.flatnonzero(labels != NOISE)
    if not len(rows):
        return np.empty(0, object)
    rows = rows[np.argsort(labels[rows])]
    starts = np.flatnonzero(np.diff(labels[rows], prepend=NOISE))
    # A line needs two points, so each cluster's first is doubled. Lines are far quicker to make than multipoints.
    rows, starts = np.insert(rows, starts, rows[starts]), starts + np.arange(len(starts))
    plane = points.unscaled[rows, 1::-1] if points.selection.geographic else points.unscaled[rows, :2]
    plane, sizes = plane.astype(np.float64), np.diff(starts, append=len(rows))
    if points.selection.geographic:
        plane[:, 0] -= 360 * np.round(plane[:, 0] / 360)
    hulls = shapely.convex_hull(shapely.linestrings(plane, indices=np.repeat(np.arange(len(starts)), sizes)))
    if points.selection.geographic:
        west, south, east, north = shapely.bounds(hulls).T
        is_polar = (south > _POLAR) | (north < -_POLAR)
        for wide in np.flatnonzero(east - west > np.where(is_polar, 10, 180)):
            own = plane[starts[wide] : starts[wide] + sizes[wide]]
            if is_polar[wide] and points.cloud.metric is Metric.HAVERSINE:
                # Straight lines on the map bend away from the pole, and could leave the centre out.
                own = np.vstack([own, labelled.shapes.centre_coords()[labels[rows[starts[wide]]], ::-1]])
            hulls[wide] = _around_the_globe(own)
    return shapely.orient_polygons(hulls)


def _around_the_globe(plane: Floats) -> Any:
    """A cluster that surrounds a pole is a cap. One across the antimeridian is cut there."""
    longitudes, south, north = np.sort(plane[:, 0]), plane[:, 1].min(), plane[:, 1].max()
    gaps = np.diff(longitudes, append=longitudes[0] + 360)
    if south == north and abs(south) == 90:
        return shapely.Point(0, south)
    if gaps.max() <= 180 and (north > _POLAR or south < -_POLAR):
        return shapely.box(-180, -90 if south < -_POLAR else south, 180, 90 if north > _POLAR else north)
    if gaps[-1] == gaps.max():
        return shapely.convex_hull(shapely.linestrings(plane))
    hull = shapely.convex_hull(shapely.linestrings(plane + [360, 0] * (plane[:, :1] <= longitudes[gaps.argmax()])))
    western = shapely.intersection(hull, shapely.box(-180, -90, 180, 90))
    eastern = shapely.transform(shapely.intersection(hull, shapely.box(180, -90, 540, 90)), lambda xy: xy - [360, 0])
    return shapely.union(western, eastern)
