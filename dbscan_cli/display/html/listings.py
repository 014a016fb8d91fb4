"""Builds the sortable lists of a page: the clusters of a run, and its oddest rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import shapely

from dbscan_cli.display.charts import DistanceUnit, short_number
from dbscan_cli.display.html.document import Json
from dbscan_cli.display.html.view import RowSample, View, shown, texts
from dbscan_cli.display.scene import MAX_LISTED, OddRows, Scene
from dbscan_cli.display.summary import amount_text, duration_text
from dbscan_cli.engine.arrays import Flags, Floats
from dbscan_cli.errors import shortened
from dbscan_cli.io import arrow
from dbscan_cli.points.points import Points
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.results.report import Report

_MAX_CENTRES = 12
_MAX_VERTICES = 50_000
_LONGEST_NAME = 300  # characters
_NOT_LISTED = ("core", "representative_row")  # of use only to scripts
_HEADINGS = {
    "size": "rows",
    "traits": "what stands out",
    "assigned": "of which assigned",
    "place_name": "where",
    "share_within_eps": "share of pairs within eps",
}
_PREFIXES = {"center": "centre", "min": "bottom", "max": "top"}  # of a coordinate; only heights have their ends listed
_SUFFIXES = {
    "top": "most common",
    "typical": "typical",
    "sum": "total",
    "mean": "average",
    "median": "median",
    "min": "lowest",
    "max": "highest",
    "distinct": "distinct",
    "keywords": "keywords of",
}


class ClusterOutput(NamedTuple):
    """The results of `cluster` or `predict` that a page is built from."""

    labelled: Labelled
    added: pa.Table  # the columns that the run adds
    keep: Flags | None  # [row]; the rows that --only keeps
    hides_members: bool  # whether --only leaves out rows of a cluster
    clusters: pa.Table  # the cluster table
    outlines: Any  # [label]; shapely geometries, or None if they do not lie in the plane of the plot


def column(name: str, cells: list[str], keys: Any = None) -> Json:
    """Returns a column of a list. A numeric column has `keys`, the values to sort by."""
    return {"name": name, "cells": cells, "keys": keys}


def cluster_list(result: ClusterOutput, scene: Scene, view: View, report: Report) -> Json:
    """Returns the list of the largest clusters, with their outlines."""
    clusters, outlines, labels = result.clusters, result.outlines, scene.ranking[:MAX_LISTED]
    places = np.searchsorted(np.flatnonzero(scene.clustering.sizes), labels)  # the table has no empty clusters
    numbers = scene.numbers[labels]
    columns = [column(scene.noun, list(map(str, numbers.tolist())), numbers)]
    points = result.labelled.points
    for name in _listed_names(result, view):
        heading = "density per km²" if name == "density" and view.projection.is_map else _heading(name, points)
        columns.append(column(heading, *_formatted(name, arrow.take(clusters.column(name), places), points, report)))
    note = f"Only the largest {len(labels):,} of {len(scene.ranking):,} are listed, sorted and filtered here."
    return {
        "title": f"{scene.noun.capitalize()}s",
        "note": note if len(labels) < len(scene.ranking) else "",
        "hint": "Choose one to see its rows.",
        "columns": columns,
        "numbers": numbers,
        "colours": [scene.colour(label) for label in labels.tolist()],
        "outlines": None if outlines is None else _rings(outlines[labels], view),
    }


def odd_row_list(odd: OddRows, sample: RowSample, noise: int) -> Json:
    """Returns the list of the oddest rows. Its `dots` are their positions in the sample."""
    dots = np.searchsorted(sample.points[: len(sample.rows)], odd.points)
    rows = sample.rows[dots] + 1
    scores = [amount_text(score) if np.isfinite(score) else "∞" for score in odd.scores.tolist()]
    columns = [column("row", [f"{row:,}" for row in rows.tolist()], rows), column("outlier score", scores, odd.scores)]
    if any(reasons := list(map(shown, texts(odd.reasons)))):
        columns.append(column("reason", reasons))
    for name, cells in zip(sample.names, sample.cells, strict=True):
        if not name.endswith(("_outlier", "_reason")):
            own = [cells[dot] for dot in dots.tolist()]
            columns.append(column(name, own, _as_numbers(own)))
    note = f"The {len(dots):,} oddest of {noise:,} noise rows." if len(dots) < noise else ""
    return {"title": "Oddest rows", "note": note, "hint": "Each has a ring.", "columns": columns, "dots": dots}


def _as_numbers(cells: list[str]) -> Floats | None:
    try:
        return np.array([float(cell or "nan") for cell in cells])
    except ValueError:
        return None


def _listed_names(result: ClusterOutput, view: View) -> list[str]:
    """Returns the columns of the cluster table to list, with the geometric ones last."""
    points, clusters = result.labelled.points, result.clusters
    axes = points.axis_names
    axes = list(dict.fromkeys([*axes, *(axis.removeprefix("center_") for axis in axes)]))
    heights = [f"min_{view.names[2]}", f"max_{view.names[2]}"] if view.projection.z is not None else []
    geometric = [*heights, "area", "radius", *(f"center_{axis}" for axis in axes[:_MAX_CENTRES])]
    left_out = {*_NOT_LISTED, *geometric, *(f"{end}_{axis}" for end in ("min", "max", "center") for axis in axes)}
    names = clusters.column_names[1:]
    if result.hides_members:
        # Groups, times, weights and aggregates would reveal cells of the rows that --only leaves out.
        harmless = ("size", "traits", "place_name", *geometric)
        names = [name for name in names[len(points.selection.by) :] if name in harmless]
    first = [name for name in names if name not in left_out]
    # What names a cluster comes first, since the list keeps that in view. Then come its size and other words.
    words = [name for name in first if arrow.is_text(clusters.column(name).type)]
    naming = [name for name in words if len(clusters) < 2 or len(clusters.column(name).unique()) > 1]
    naming += [name for name in first if name == "start"]
    first = [*naming[:1], *(name for name in ("size", "start", "duration", "weight") if name in first), *words, *first]
    # An aggregate of the height counts assigned rows too, so a second height would differ from it.
    aggregated = {"_".join(name.rsplit("_", 1)[::-1]) for name in first} & set(heights)
    return list(dict.fromkeys([*first, *(name for name in geometric if name in names and name not in aggregated)]))


def _heading(name: str, points: Points) -> str:
    """Returns a column of the cluster table in plain words, such as `most common street` for street_top."""
    (prefix, _, axis), (aggregated, _, suffix) = name.partition("_"), name.rpartition("_")
    if aggregated in points.table.names and suffix in _SUFFIXES:
        return f"{_SUFFIXES[suffix]} {shortened(aggregated, 40)}"
    if (parts := name.partition("_share_"))[0] in points.table.names and parts[2]:
        return f"share of {shortened(parts[0], 40)}={shortened(parts[2], 40)}"
    if prefix in _PREFIXES and axis and name not in points.table.names:
        return f"{_PREFIXES[prefix]} {shortened(axis, 40)}"
    return _HEADINGS.get(name, shortened(name, 40))


def _formatted(name: str, values: pa.ChunkedArray, points: Points, report: Report) -> tuple[list[str], Floats | None]:
    """Returns the cells of a column of the cluster table, and its numbers if it has any."""
    if not pa.types.is_floating(values.type) and not pa.types.is_integer(values.type):
        return [shown(text, _LONGEST_NAME) for text in texts(values)], None
    numbers, is_in_metres = arrow.to_floats(values), report["eps_unit"] == "m"
    formatted: Callable[[float], str] = partial(short_number, digits=6)
    if name == "radius" and report["eps_unit"] == "s":
        formatted = duration_text
    elif name == "radius":
        formatted = DistanceUnit.of(report, float(np.median(numbers))).format
    elif name == "area" and is_in_metres:
        size, unit = (1e6, "km²") if np.median(numbers) >= 1e5 else (1, "m²")
        return [f"{amount_text(area / size)} {unit}" if np.isfinite(area) else "" for area in numbers.tolist()], numbers
    elif name == "duration" and points.times is not None and hasattr(points.times.type, "unit"):
        formatted = duration_text
    elif _heading(name, points).startswith("share of "):
        formatted = "{:.1%}".format
    elif name in ("size", "weight", "area", "density", "duration") or name.endswith("_sum"):
        formatted = amount_text
    elif pa.types.is_integer(values.type):
        return texts(values), numbers  # it may be an id or a year
    return [shown(formatted(number)) if np.isfinite(number) else "" for number in numbers.tolist()], numbers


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
