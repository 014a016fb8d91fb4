"""Builds the scatter plot of a page: a sample of rows, their positions and cells, and their colours in each run."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.display.geography import atlas
from dbscan_cli.display.html.document import Json, as_script_text
from dbscan_cli.display.projection import LAYOUT_NOTE, Projection, is_inlier, padded
from dbscan_cli.display.scene import COLOURS, MAX_LISTED, Scene
from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.clustering import first_rows
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import shortened
from dbscan_cli.io import arrow
from dbscan_cli.io.formats.csv.table import CsvTable
from dbscan_cli.io.table import Kind
from dbscan_cli.io.text.formatting import as_text, is_opaque
from dbscan_cli.points.points import Points
from dbscan_cli.results.aggregates import without_empty_fractions
from dbscan_cli.results.durations import without_midnights
from dbscan_cli.results.labelled import role_codes

_MAX_BYTES = 8_000_000  # the most bytes of table cells to put in the page
_MAX_PARSED = 4_000_000  # CSV cells, since reading one cell of a row parses them all
_MAX_COORDINATES, _MAX_OTHER_COLUMNS = 12, 40
_ROWS_PER_CLUSTER = 3  # that a sample always has
_WORLD_TOWNS = 3000  # a page has the largest of the world, and all near its rows
_LONGEST_CELL = 100
_TRIAL_ROWS = 500  # read first, to estimate the bytes per row
_MAX_ROWS, _MAX_ROWS_IN_3D = 80_000, 30_000  # a browser draws this many in a few seconds
_ROLES = ("noise", "border", "core", "assigned")  # as `role_codes` numbers them, and one more
_DIGITS = 8  # digits of precision across the frame, which is enough for any zoom


class RowSample(NamedTuple):
    """The points that a page draws. Only the first `len(rows)` have cells; --only leaves out the rest."""

    points: Ints
    rows: Ints
    names: list[str]
    cells: list[list[str]]  # [column][row]
    columns_left_out: int


def essential_points(scene: Scene, seed: int) -> Ints:
    """Returns the points that a sample must have: the oddest, and a few of each listed cluster."""
    labels, listed = scene.clustering.labels, scene.ranking[:MAX_LISTED]
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    found = [] if scene.odd_rows is None else [scene.odd_rows.points]
    for _ in range(_ROWS_PER_CLUSTER):
        firsts = first_rows(labels[shuffled], scene.clustering.count)[listed]
        firsts = firsts[firsts < len(shuffled)]
        found.append(shuffled[firsts])
        shuffled = np.delete(shuffled, firsts)
    return np.concatenate(found)


def sample_rows(
    points: Points,
    requested: list[int],
    seed: int,
    most: int,
    essential: Ints | None = None,
    added: pa.Table | None = None,
    keep: Flags | None = None,
) -> RowSample:
    """Samples as many points as a page can hold, adds the essential ones, and reads the cells that `keep` allows."""
    table, count = points.table, len(points.cloud)
    columns, left_out = _shown_columns(points, requested)
    added_columns = [] if added is None else added.columns[:_MAX_OTHER_COLUMNS]
    added_names = [] if added is None else added.column_names

    def cells_of(rows: Ints) -> list[list[str]]:
        return [*_read(points, columns, rows), *(texts(arrow.take(column, rows)) for column in added_columns)]

    if isinstance(table, CsvTable):
        most = min(most, max(_MAX_PARSED // len(table.names), _TRIAL_ROWS))
    shuffled = np.random.default_rng(seed).choice(count, min(most, count), replace=False)
    trial_size = len(as_script_text(cells_of(points.rows_of(np.sort(shuffled[:_TRIAL_ROWS])))).encode())
    chosen = shuffled[: _MAX_BYTES * _TRIAL_ROWS // trial_size]
    if essential is not None:
        chosen = np.append(chosen, np.setdiff1d(essential, chosen))
    is_kept = np.ones(len(chosen), bool) if keep is None else keep[points.rows_of(chosen)]
    # The other points are ordered by position, so that their order does not reveal their row numbers.
    kept, others = np.sort(chosen[is_kept]), chosen[~is_kept]
    others = others[np.argsort(points.unscaled[others, 0])]
    rows = points.rows_of(kept)
    names = [shortened(name, 40) for name in [*(table.names[c] for c in columns), *added_names[: len(added_columns)]]]
    left_out += len(added_names) - len(added_columns)
    return RowSample(np.append(kept, others), rows, names, cells_of(rows), left_out)


def _shown_columns(points: Points, requested: list[int]) -> tuple[list[int], int]:
    """Returns the first coordinates and the columns that options name, and how many more did not fit."""
    selection = points.selection
    coordinates = selection.coordinates if selection.kind is Kind.NUMBER else []
    others = [*(column for column in selection.used if column not in selection.coordinates), *requested]
    others = [c for c in dict.fromkeys(others) if points.table.declared_kind(c) not in (Kind.VECTOR, Kind.GEOMETRY)]
    shown = {*coordinates[:_MAX_COORDINATES], *others[:_MAX_OTHER_COLUMNS]}
    return sorted(shown), len({*coordinates, *others}) - len(shown)


def _read(points: Points, columns: list[int], rows: Ints) -> list[list[str]]:
    table, times = points.table, points.times
    if isinstance(table, CsvTable):
        # Reading a whole column as text would parse every row of the file.
        parsed = [table.cells(row) for row in rows.tolist()]
        found = {column: [_shown(cells[column]) for cells in parsed] for column in columns}
    else:
        found = {column: texts(arrow.take(arrow.plain(table.values(column)), rows)) for column in columns}
    if times is not None and getattr(times.type, "tz", None):  # in UTC, as the list of clusters has them
        found[points.selection.times_source[0]] = texts(arrow.cast(arrow.from_numpy(times.ticks[rows]), times.type))
    return [found[column] for column in columns]


def texts(values: pa.ChunkedArray) -> list[str]:
    """Formats values as text for a page."""
    cells = as_text(without_empty_fractions(arrow.whole(values)), is_opaque(values)).to_pylist()
    found = [_shown((cell or b"").decode("utf-8", "surrogateescape")) for cell in cells]
    if pa.types.is_timestamp(values.type):
        return [cell.replace("Z", " UTC") for cell in without_midnights(found)]
    return found


def _shown(cell: str) -> str:
    return cell if len(cell) <= _LONGEST_CELL and cell.isprintable() else shortened(cell, _LONGEST_CELL)


class View:
    """The axes of a page's plot: three for 3-D points, and otherwise the two of the projection."""

    def __init__(self, projection: Projection) -> None:
        self.projection, points = projection, projection.points
        axes, self.is_to_scale = projection.axes, projection.aspect is not None
        if projection.is_reduced and not projection.is_layout and points.unscaled.shape[1] == 3:
            axes, self.is_to_scale = [projection.column_axis(column) for column in range(3)], points.scaling is None
        self.names, self.axes, self.kinds, self.categories = zip(*axes, strict=True)
        frame = projection.frame.padded()
        self.box = [frame[:2], frame[2:]] if len(axes) == 2 else [self._range(values) for values in self.axes]
        self.most_rows = _MAX_ROWS if len(self.axes) == 2 else _MAX_ROWS_IN_3D
        self.has_own_plane = not projection.is_reduced

    @staticmethod
    def _range(values: Floats) -> tuple[float, float]:
        near = values[is_inlier(values)]
        return padded(float(near.min()), float(near.max()))

    def rounded(self, values: Floats, axis: int) -> Floats:
        """Rounds coordinates, to keep the file small."""
        low, high = self.box[axis]
        return np.round(values.astype(np.float64), min(_DIGITS - int(np.ceil(np.log10(high - low))), 100))

    def describe(self, sample: RowSample, scenes: list[Scene]) -> Json:
        points = self.projection.points
        return {
            "isMap": self.projection.is_map,
            "atlas": self._atlas() if self.projection.is_on_earth else None,
            "isOnSphere": points.cloud.metric is Metric.HAVERSINE,
            "isToScale": self.is_to_scale,
            "hasOwnPlane": self.has_own_plane,
            "names": self.names,
            "kinds": self.kinds,
            "categories": self.categories,
            "box": self.box,
            "axes": [self.rounded(values[sample.points], axis) for axis, values in enumerate(self.axes)],
            "rows": sample.rows + 1,
            "columns": sample.names,
            "cells": sample.cells,
            "columnsLeftOut": sample.columns_left_out,
            "colours": COLOURS,
            "noiseColour": scenes[0].noise_colour,
            "roles": _ROLES,
            "layers": [self._layer(scene, sample) for scene in scenes],
            "note": " ".join(self._notes(sample, scenes[0])),
        }

    def _atlas(self) -> Json:
        world, (left, right, bottom, top) = atlas.read_atlas(), self.projection.frame
        x, y = world.towns
        is_near = np.abs(atlas.near_longitude(x, (left + right) / 2) - (left + right) / 2) < right - left + 2
        is_near &= np.abs(y - (bottom + top) / 2) < top - bottom + 2
        towns = np.flatnonzero(is_near | (np.arange(len(x)) < _WORLD_TOWNS))
        return {
            "land": world.land._asdict(),
            "borders": world.borders._asdict(),
            "towns": world.towns[:, towns],
            "townNames": [world.town_names[town] for town in towns],
            "stepsPerDegree": atlas.STEPS_PER_DEGREE,
            "metresPerDegree": atlas.METRES_PER_DEGREE,
            "narrowestCoast": atlas.NARROWEST_COAST,
            "colours": {"land": atlas.LAND_COLOUR, "water": atlas.WATER_COLOUR, "border": atlas.BORDER_COLOUR},
            "credit": atlas.CREDIT,
        }

    def _layer(self, scene: Scene, sample: RowSample) -> Json:
        core, labels = scene.clustering.core, scene.clustering.labels[sample.points]
        roles = None if core is None else role_codes(labels, core[sample.points])
        if roles is not None and scene.assigned is not None:
            roles[scene.assigned[sample.points]] = _ROLES.index("assigned")
        return {
            "title": scene.title.replace("\n", ": "),
            "numbers": scene.numbers[labels],
            "colourIndices": scene.colour_indices[labels],
            "roles": None if roles is None else roles[: len(sample.rows)],
            "tags": [
                {
                    "text": text,
                    "number": scene.numbers[label],
                    "colour": scene.colour(label),
                    "at": [values[point] for values in self.axes],
                }
                for label, text, point in scene.tags()
            ],
        }

    def _notes(self, sample: RowSample, scene: Scene) -> list[str]:
        count, notes = len(self.axes[0]), []
        if len(sample.points) < count:
            notes.append(f"A sample of {len(sample.points):,} of {count:,} rows is drawn. Counts use all rows.")
        if self.projection.is_layout:
            notes.append(LAYOUT_NOTE)
        elif len(self.axes) == 2 and self.projection.is_reduced:
            notes.append("This is a projection: clusters that overlap here may really be far apart.")
        within = [(values >= low) & (values <= high) for values, (low, high) in zip(self.axes, self.box, strict=True)]
        if outside := scene.describe_outside(np.all(within, axis=0)):
            notes.append(f"{outside}.")
        return notes
