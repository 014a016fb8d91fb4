"""Builds the scatter plot of a page: a sample of rows, their positions and cells, and their colours in each run."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.display.html.document import Json, as_script_text
from dbscan_cli.display.projection import Projection, is_inlier, padded
from dbscan_cli.display.scene import COLOURS, NOISE_COLOUR, Scene
from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import counted, shortened
from dbscan_cli.io import arrow
from dbscan_cli.io.formats.csv.table import CsvTable
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.io.text.formatting import as_text, is_opaque
from dbscan_cli.points.names import Axis, axis_name
from dbscan_cli.points.points import Points
from dbscan_cli.results.labelled import ROLES, role_codes

_MAX_BYTES = 8_000_000  # of cells
_MAX_PARSED = 4_000_000  # CSV cells, since reading one cell of a row parses them all
_MAX_COLUMNS, _MAX_COORDINATES, _MAX_ADDED = 16, 6, 6
_LONGEST_CELL = 100
_TRIAL_ROWS = 500  # read first, to estimate the bytes per row
_MAX_ROWS, _MAX_ROWS_IN_3D = 80_000, 30_000  # a browser draws this many in a few seconds
_DIGITS = 8  # of precision across the frame, which is enough for any zoom


class RowSample(NamedTuple):
    """The points that a page draws. Only the first `len(rows)` have cells; --only leaves out the rest."""

    points: Ints
    rows: Ints
    names: list[str]
    cells: list[list[str]]  # [column][row]
    columns_left_out: int


def sample_rows(
    points: Points, requested: list[int], seed: int, most: int, added: pa.Table | None = None, keep: Flags | None = None
) -> RowSample:
    """Draws a uniform sample of as many points as a page can hold, and reads the cells of those that `keep` flags."""
    table, count = points.table, len(points.cloud)
    wanted = _wanted_columns(points, requested)
    columns = sorted(wanted[:_MAX_COLUMNS])
    added_columns = [] if added is None else added.columns[:_MAX_ADDED]
    added_names = [] if added is None else added.column_names

    def cells_of(rows: Ints) -> list[list[str]]:
        return [*_read(table, columns, rows), *(texts(arrow.take(column, rows)) for column in added_columns)]

    if isinstance(table, CsvTable):
        most = min(most, max(_MAX_PARSED // len(table.names), _TRIAL_ROWS))
    shuffled = np.random.default_rng(seed).choice(count, min(most, count), replace=False)
    trial_size = len(as_script_text(cells_of(points.rows_of(np.sort(shuffled[:_TRIAL_ROWS])))).encode())
    chosen = shuffled[: _MAX_BYTES * _TRIAL_ROWS // trial_size]
    is_kept = np.ones(len(chosen), bool) if keep is None else keep[points.rows_of(chosen)]
    # The other points are ordered by position, so that their order does not reveal their row numbers.
    kept, others = np.sort(chosen[is_kept]), chosen[~is_kept]
    others = others[np.argsort(points.unscaled[others, 0])]
    rows = points.rows_of(kept)
    names = [shortened(name, 40) for name in [*(table.names[c] for c in columns), *added_names[:_MAX_ADDED]]]
    return RowSample(np.append(kept, others), rows, names, cells_of(rows), len(wanted) + len(added_names) - len(names))


def _wanted_columns(points: Points, requested: list[int]) -> list[int]:
    """Returns the columns that the run uses and those requested, most useful first: a name beats a tenth coordinate."""
    selection = points.selection
    coordinates = selection.coordinates if selection.kind is Kind.NUMBER else []
    is_coordinate = set(selection.coordinates)
    others = [column for column in [*selection.used, *requested] if column not in is_coordinate]
    ranked = dict.fromkeys([*coordinates[:_MAX_COORDINATES], *others, *coordinates])
    return [column for column in ranked if points.table.declared_kind(column) not in (Kind.VECTOR, Kind.GEOMETRY)]


def _read(table: Table, columns: list[int], rows: Ints) -> list[list[str]]:
    if not isinstance(table, CsvTable):
        return [texts(arrow.take(arrow.plain(table.values(column)), rows)) for column in columns]
    # Reading a whole column as text would parse every row of the file.
    parsed = [table.cells(row) for row in rows.tolist()]
    return [[_shown(cells[column]) for cells in parsed] for column in columns]


def texts(values: pa.ChunkedArray) -> list[str]:
    """Formats values as text for a page."""
    cells = as_text(arrow.whole(values), is_opaque(values)).to_pylist()
    return [_shown((cell or b"").decode("utf-8", "surrogateescape")) for cell in cells]


def _shown(cell: str) -> str:
    return cell if len(cell) <= _LONGEST_CELL and cell.isprintable() else shortened(cell, _LONGEST_CELL)


class View:
    """The axes of a page's plot: three for 3-D points, and otherwise the two of the projection."""

    def __init__(self, projection: Projection) -> None:
        self.projection, points = projection, projection.points
        self.names, self.axes = projection.names, [projection.x, projection.y]
        self.is_to_scale = projection.aspect is not None
        if projection.z is not None:
            self.axes.append(projection.z)
        elif projection.is_principal and points.unscaled.shape[1] == 3:
            self.names, self.axes = [shortened(name, 40) for name in points.axis_names], list(points.unscaled.T)
            self.is_to_scale = points.scaling is None
        self.box = [self._range(values) for values in self.axes]
        self.most_rows = _MAX_ROWS if len(self.axes) == 2 else _MAX_ROWS_IN_3D
        self.has_own_plane = points.unscaled.shape[1] > 1 and not projection.is_principal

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
        is_sky = any(found and found.axis is Axis.DECLINATION for found in map(axis_name, self.names))
        return {
            "isMap": self.projection.is_map,
            "isOnEarth": self.projection.is_map and not is_sky,
            "isOnSphere": points.cloud.metric is Metric.HAVERSINE,
            "isToScale": self.is_to_scale,
            "hasOwnPlane": self.has_own_plane,
            "names": self.names,
            "box": self.box,
            "axes": [self.rounded(values[sample.points], axis) for axis, values in enumerate(self.axes)],
            "rows": sample.rows + 1,
            "columns": sample.names,
            "cells": sample.cells,
            "columnsLeftOut": sample.columns_left_out,
            "colours": COLOURS,
            "noiseColour": NOISE_COLOUR,
            "roles": ROLES,
            "layers": [self._layer(scene, sample) for scene in scenes],
            "note": " ".join(self._notes(sample)),
        }

    def _layer(self, scene: Scene, sample: RowSample) -> Json:
        core, labels = scene.clustering.core, scene.clustering.labels[sample.points]
        kept = len(sample.rows)
        return {
            "title": scene.title.replace("\n", ": "),
            "numbers": scene.numbers[labels],
            "colourIndices": scene.colour_indices[labels],
            "roles": None if core is None else role_codes(labels, core[sample.points])[:kept],
            "centres": scene.centres if len(self.axes) == 2 else None,
            "tags": [
                {"text": str(number), "colour": scene.colour(label), "at": [values[point] for values in self.axes]}
                for label, number, point in scene.tags()
            ],
        }

    def _notes(self, sample: RowSample) -> list[str]:
        count, notes = len(self.axes[0]), []
        if len(sample.points) < count:
            notes.append(f"A random sample of {len(sample.points):,} of {count:,} rows is drawn. Counts use all rows.")
        if len(self.axes) == 2 and self.projection.is_principal:
            notes.append("This is a projection: clusters that overlap here may really be far apart.")
        within = [(values >= low) & (values <= high) for values, (low, high) in zip(self.axes, self.box, strict=True)]
        if outside := count - int(np.count_nonzero(np.all(within, axis=0))):
            notes.append(f"Far outside the initial view: {counted(outside, 'row')}.")
        return notes
