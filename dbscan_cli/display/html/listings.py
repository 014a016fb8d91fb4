"""Builds the sortable list of a page: the clusters of a run, or the runs of a comparison."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import shapely

from dbscan_cli.display.charts import DistanceUnit, short_number
from dbscan_cli.display.html.document import Json
from dbscan_cli.display.html.view import View, texts
from dbscan_cli.display.scene import Scene
from dbscan_cli.display.summary import amount_text
from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.shapes import Shapes
from dbscan_cli.errors import shortened
from dbscan_cli.io import arrow
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.results.report import Report

_MAX_CLUSTERS = 2000
_MAX_COLUMNS = 12
_MAX_VERTICES = 50_000
_NOT_LISTED = ("core", "representative_row")  # of use only to scripts


class ClusterOutput(NamedTuple):
    """The results of `cluster` or `predict` that a page is built from."""

    labelled: Labelled
    added: pa.Table  # the columns that the run adds
    keep: Flags | None  # [row]; the rows that --only keeps
    clusters: pa.Table  # the cluster table
    outlines: Any  # [label]; shapely geometries, or None if they do not lie in the plane of the plot


def column(name: str, cells: list[str], keys: Any = None) -> Json:
    """Returns a column of a list. A numeric column has `keys`, the values to sort by."""
    return {"name": name, "cells": cells, "keys": keys}


def cluster_list(result: ClusterOutput, scene: Scene, view: View, report: Report) -> Json:
    """Returns the list of the largest clusters, with their bounding boxes and outlines."""
    clusters, outlines, labels = result.clusters, result.outlines, scene.ranking[:_MAX_CLUSTERS]
    places = np.searchsorted(np.flatnonzero(scene.clustering.sizes), labels)  # the table has no empty clusters
    numbers = scene.numbers[labels]
    columns = [column("cluster", list(map(str, numbers.tolist())), numbers)]
    for name in _listed_names(result):
        columns.append(_formatted_column(name, arrow.take(clusters.column(name), places), report))
    boxes = _boxes(view, result.labelled.shapes, labels)
    if outlines is not None:
        boxes[:, :2] += _overhangs(outlines[labels], boxes[:, :2], view.projection.is_map)[..., None] * [-1, 1]
    is_cut = len(labels) < len(scene.ranking)
    return {
        "title": "Clusters",
        "note": f"The largest {len(labels):,} of {len(scene.ranking):,}." if is_cut else "",
        "hint": "Choose one to zoom to it.",
        "columns": columns,
        "numbers": numbers,
        "colours": [scene.colour(label) for label in labels.tolist()],
        "boxes": boxes,
        "outlines": None if outlines is None else _rings(outlines[labels], view),
    }


def _listed_names(result: ClusterOutput) -> list[str]:
    """Returns the columns of the cluster table to list, with the geometric ones last."""
    points, clusters = result.labelled.points, result.clusters
    axes = points.axis_names
    axes = list(dict.fromkeys([*axes, *(axis.removeprefix("center_") for axis in axes)]))
    geometric = ["area", "radius", *(f"center_{axis}" for axis in axes)]
    left_out = {*_NOT_LISTED, *geometric, *(f"{end}_{axis}" for end in ("min", "max") for axis in axes)}
    names = clusters.column_names[1:]
    if result.keep is not None and (result.labelled.written.labels[~points.by_point(result.keep)] != NOISE).any():
        # Groups, times, weights and aggregates would reveal cells of the rows that --only leaves out.
        names = [name for name in names[len(points.selection.by) :] if name in ("size", "traits", *geometric)]
    first = [name for name in names if name not in left_out]
    # Names and traits are the most informative, so they come right after the size.
    first.sort(key=lambda name: name not in ("size", "weight") and not arrow.is_text(clusters.column(name).type))
    return [*first, *(name for name in geometric if name in names)][:_MAX_COLUMNS]


def _formatted_column(name: str, values: pa.ChunkedArray, report: Report) -> Json:
    if not pa.types.is_floating(values.type) and not pa.types.is_integer(values.type):
        return column(shortened(name, 40), texts(values))
    numbers = arrow.to_floats(values)
    if name == "radius" and len(numbers):
        cells = list(map(DistanceUnit.of(report, float(np.median(numbers))).format, numbers.tolist()))
    elif name == "area" and report["eps_unit"] == "m":
        size, unit = (1e6, "km²") if np.median(numbers) >= 1e5 else (1, "m²")
        cells = [f"{_amount(number / size)} {unit}" for number in numbers.tolist()]
    elif name in ("size", "weight", "area", "duration") or name.endswith("_sum"):
        cells = list(map(_amount, numbers.tolist()))
    elif pa.types.is_integer(values.type):
        cells = texts(values)  # it may be an id or a year
    else:
        cells = [short_number(number, 6) if np.isfinite(number) else "" for number in numbers.tolist()]
    return column(shortened(name, 40), cells, numbers)


def _amount(number: float) -> str:
    return amount_text(number) if np.isfinite(number) else ""


def _boxes(view: View, shapes: Shapes, labels: Ints) -> Floats:
    """Returns each cluster's range along each axis, as [cluster, axis, end]."""
    boxes = np.array([shapes.ranges(values) for values in view.axes], np.float64).transpose(2, 0, 1)[labels]
    if view.projection.is_map:
        # A cluster that crosses the map's edge has a narrower range if longitudes wrap elsewhere.
        for start in (0, -180):
            wrapped = np.array(shapes.ranges((view.axes[0] - start) % 360 + start)).T[labels]
            narrower = np.ptp(wrapped, axis=1) < np.ptp(boxes[:, 0], axis=1) - 1
            boxes[narrower, 0] = wrapped[narrower]
    return boxes


def _overhangs(outlines: Any, boxes: Floats, is_map: bool) -> Floats:
    """Returns how far each outline reaches past its rows, as [cluster, axis]."""
    bounds = shapely.bounds(outlines)
    sides = bounds[:, 2:] - bounds[:, :2]
    overhangs = np.fmax((sides - np.ptp(boxes, axis=2)) / 2, 0)
    if is_map:
        is_cut = sides[:, 0] > 180  # split at the antimeridian, so its width is meaningless
        overhangs[is_cut, 0] = overhangs[is_cut, 1]
    return overhangs


def _rings(outlines: Any, view: View) -> list[list[list[Floats]]]:
    """Returns each outline's rings as x and y. They are simplified until they have few enough vertices."""
    west, south, east, north = shapely.bounds(outlines).T
    tolerances = np.nan_to_num(np.maximum(east - west, north - south))
    simple = outlines
    for share in (1e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3):
        if shapely.get_num_coordinates(simple).sum() <= _MAX_VERTICES:
            break
        simple = shapely.simplify(simple, tolerances * share, preserve_topology=False)
    polygons, owners = shapely.get_parts(simple, return_index=True)
    rings, places = shapely.get_rings(polygons, return_index=True)
    found: list[list[list[Floats]]] = [[] for _ in outlines]
    for ring, owner in zip(rings, owners[places].tolist(), strict=True):
        x, y = shapely.get_coordinates(ring).T
        found[owner].append([view.rounded(x, 0), view.rounded(y, 1)])
    return found
