"""Builds the scatter plot of a page: a sample of rows, their positions and cells, and their colours in each run."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.display.geography import atlas
from dbscan_cli.display.html.document import Json, as_script_text
from dbscan_cli.display.projection import LAYOUT_NOTE, Projection, Viewport, is_inlier, padded
from dbscan_cli.display.scene import COLOURS, MAX_LISTED, Scene
from dbscan_cli.engine.arrays import Flags, Floats, Ints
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
_FEWEST_TYPICAL, _MOST_TYPICAL = 3, 20  # rows of each listed cluster that a sample always has
_WORLD_TOWNS = 3000  # a page has the largest of the world, and all near its rows
_COARSE_COAST = 0.25  # degrees between vertices, far from the rows
_LONGEST_CELL = 100  # characters, if the page has no room for more
_LONG_DECIMAL = re.compile(r"-?\d+\.\d{7,}(e-\d+)?")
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


def essential_points(scene: Scene, distances: Floats, keep: Flags | None) -> Ints:
    """Returns the points that a sample must have: the oddest, and those nearest the centre of each listed cluster."""
    labels, listed = scene.clustering.labels, scene.ranking[:MAX_LISTED]
    if keep is not None:
        distances = np.where(scene.projection.points.by_point(keep), distances, np.nan)  # the others come last
    members = np.flatnonzero(np.isin(labels, listed))
    members = members[np.argsort(distances[members])]
    members = members[np.argsort(labels[members], kind="stable")]
    ranks = np.arange(len(members)) - np.searchsorted(labels[members], labels[members])
    typical = members[ranks < np.clip(MAX_LISTED // max(len(listed), 1), _FEWEST_TYPICAL, _MOST_TYPICAL)]
    return typical if scene.odd_rows is None else np.append(scene.odd_rows.points, typical)


def sample_rows(
    projection: Projection,
    requested: list[int],
    seed: int,
    most: int,
    essential: Ints | None = None,
    added: pa.Table | None = None,
    keep: Flags | None = None,
) -> RowSample:
    """Samples as many points as a page can hold, adds the essential ones, and reads the cells that `keep` allows."""
    points = projection.points
    table, count = points.table, len(points.cloud)
    columns, left_out = _shown_columns(points, requested)
    added_columns = [] if added is None else added.columns[:_MAX_OTHER_COLUMNS]
    added_names = [] if added is None else added.column_names

    def cells_of(rows: Ints) -> list[list[str]]:
        return [*_read(points, columns, rows), *(texts(arrow.take(column, rows)) for column in added_columns)]

    if isinstance(table, CsvTable):
        most = min(most, max(_MAX_PARSED // len(table.names), _TRIAL_ROWS))
    shuffled = np.random.default_rng(seed).choice(count, min(most, count), replace=False)
    trial = cells_of(points.rows_of(np.sort(shuffled[:_TRIAL_ROWS])))
    trial_size = len(as_script_text([list(map(shown, cells)) for cells in trial]).encode())
    chosen = shuffled[: _MAX_BYTES * _TRIAL_ROWS // trial_size]
    if essential is not None:
        chosen = np.append(chosen, np.setdiff1d(essential, chosen))
    is_kept = np.ones(len(chosen), bool) if keep is None else keep[points.rows_of(chosen)]
    # The other points are ordered by position, so that their order does not reveal their row numbers.
    kept, others = np.sort(chosen[is_kept]), chosen[~is_kept]
    others = others[np.argsort(projection.x[others])]
    rows = points.rows_of(kept)
    names = [shortened(name, 40) for name in [*(table.names[c] for c in columns), *added_names[: len(added_columns)]]]
    left_out += len(added_names) - len(added_columns)
    cells = _fitted(cells_of(rows), np.isin(kept, [] if essential is None else essential))
    return RowSample(np.append(kept, others), rows, names, cells, left_out)


def _fitted(cells: list[list[str]], is_essential: Flags) -> list[list[str]]:
    """Cuts long cells, but only as far as the page's size requires. The essential rows have room of their own."""
    lengths = np.array([list(map(len, own)) for own in cells]).reshape(len(cells), len(is_essential))
    limits = np.full(len(is_essential), _LONGEST_CELL)
    for rows in (is_essential, ~is_essential):
        for longest in (3 * _LONGEST_CELL, 10 * _LONGEST_CELL, 100 * _LONGEST_CELL, _MAX_BYTES):
            if np.minimum(lengths[:, rows], longest).sum() < _MAX_BYTES / 3:
                limits[rows] = longest
    return [list(map(shown, own, limits.tolist())) for own in cells]


def _shown_columns(points: Points, requested: list[int]) -> tuple[list[int], int]:
    """Returns the first coordinates and the columns that options name, and how many more did not fit."""
    selection = points.selection
    coordinates = selection.coordinates if selection.kind is Kind.NUMBER or points.table.pair_columns else []
    others = [*(column for column in selection.used if column not in selection.coordinates), *requested]
    others = [c for c in dict.fromkeys(others) if points.table.declared_kind(c) not in (Kind.VECTOR, Kind.GEOMETRY)]
    shown = {*coordinates[:_MAX_COORDINATES], *others[:_MAX_OTHER_COLUMNS]}
    return sorted(shown), len({*coordinates, *others}) - len(shown)


def _read(points: Points, columns: list[int], rows: Ints) -> list[list[str]]:
    table, times = points.table, points.times
    if isinstance(table, CsvTable):
        # Reading a whole column as text would parse every row of the file.
        parsed = [table.cells(row) for row in rows.tolist()]
        found = {column: [cells[column] for cells in parsed] for column in columns}
    else:
        found = {column: texts(arrow.take(arrow.plain(table.values(column)), rows)) for column in columns}
    if times is not None and getattr(times.type, "tz", None):  # in UTC, as the list of clusters has them
        found[points.selection.times_source[0]] = texts(arrow.cast(arrow.from_numpy(times.ticks[rows]), times.type))
    return [found[column] for column in columns]


def texts(values: pa.ChunkedArray) -> list[str]:
    """Formats values as text."""
    cells = as_text(without_empty_fractions(arrow.whole(values)), is_opaque(values)).to_pylist()
    found = [(cell or b"").decode("utf-8", "surrogateescape") for cell in cells]
    if pa.types.is_timestamp(values.type):
        return [cell.replace("Z", " UTC") for cell in without_midnights(found)]
    return found


def shown(cell: str, longest: int = _LONGEST_CELL) -> str:
    """Returns a cell as a page shows it. Long decimals are rounded, but a latitude stays within a metre."""
    if _LONG_DECIMAL.fullmatch(cell) and abs(number := float(cell)) < 1e13:
        return f"{number:.4g}" if abs(number) < 1 else f"{round(number, 5 if abs(number) < 1000 else 2):.15g}"
    return cell if len(cell) <= longest and cell.isprintable() else shortened(cell, longest)


def _is_near(frame: Viewport, longitudes: Floats, latitudes: Floats) -> Flags:
    left, right, bottom, top = frame
    is_near = np.abs(atlas.near_longitude(longitudes, (left + right) / 2) - (left + right) / 2) < right - left + 2
    return is_near & (np.abs(latitudes - (bottom + top) / 2) < top - bottom + 2)


def _thinned(lines: atlas.Lines, extent: Viewport) -> Json:
    """Returns the lines in full near the rows. Elsewhere they keep one vertex in each cell of a coarse grid."""
    vertices, starts = lines.vertices().T, lines.sizes.cumsum() - lines.sizes
    is_kept = _is_near(extent, *vertices) | np.diff(vertices // _COARSE_COAST, prepend=0).any(axis=0)
    is_kept[starts] = is_kept[starts - 1] = True
    steps = np.diff(lines.steps.cumsum(axis=1)[:, is_kept], prepend=0)
    return {"steps": steps, "sizes": np.add.reduceat(is_kept, starts)}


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
            "isProjected": len(self.axes) == 2 and self.projection.is_reduced,
            "isStacked": self.projection.is_stacked,
            "noun": scenes[0].noun,
            "names": self.names,
            "kinds": self.kinds,
            "categories": self.categories,
            "box": self.box,
            "axes": [self.rounded(values[sample.points], axis) for axis, values in enumerate(self.axes)],
            "counts": self._counts(sample.points),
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

    def _counts(self, points: Ints) -> Ints:
        """Returns how many of all the rows lie at the position of each of these points."""
        hashes = np.zeros(len(self.axes[0]), np.uint64)
        for values in self.axes:
            hashes = (hashes ^ (values.astype(np.float64) + 0.0).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
            hashes ^= hashes >> 32  # round numbers differ only in their high bits
        ordered = np.sort(hashes)
        return np.searchsorted(ordered, hashes[points], "right") - np.searchsorted(ordered, hashes[points])

    def _atlas(self) -> Json:
        world = atlas.read_atlas()
        towns = np.flatnonzero(
            _is_near(self.projection.frame, *world.towns) | (np.arange(len(world.town_names)) < _WORLD_TOWNS)
        )
        x, y = self.axes[:2]
        extent = Viewport(x.min(), x.max(), y.min(), y.max())
        return {
            "land": _thinned(world.land, extent),
            "borders": _thinned(world.borders, extent),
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
