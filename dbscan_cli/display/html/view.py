"""Describes the plot of a page: where the sampled rows lie, and how each clustering colours them."""

import numpy as np

from dbscan_cli.display.html.document import Json
from dbscan_cli.display.html.rows import Sample
from dbscan_cli.display.projection import Projection, is_near, padded
from dbscan_cli.display.scene import COLOURS, NOISE_COLOUR, Scene
from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import counted, shortened
from dbscan_cli.points.names import Axis, axis_name
from dbscan_cli.results.roles import ROLES, role_codes

_MOST_ROWS, _MOST_ROWS_IN_SPACE = 80_000, 30_000  # that a browser draws in a few seconds
_DIGITS = 8  # across the frame, which is far more than a zoom can tell apart


class View:
    """The axes of a page's plot: three where the points have three, and else the projection's two."""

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
        self.most_rows = _MOST_ROWS if len(self.axes) == 2 else _MOST_ROWS_IN_SPACE
        self.has_own_plane = points.unscaled.shape[1] > 1 and not projection.is_principal

    @staticmethod
    def _range(values: Floats) -> tuple[float, float]:
        near = values[is_near(values)]
        return padded(float(near.min()), float(near.max()))

    def rounded(self, values: Floats, axis: int) -> Floats:
        """Returns coordinates without the digits that would only lengthen the file."""
        low, high = self.box[axis]
        return np.round(values.astype(np.float64), min(_DIGITS - int(np.ceil(np.log10(high - low))), 100))

    def describe(self, sample: Sample, scenes: list[Scene]) -> Json:
        points = self.projection.points
        return {
            "isMap": self.projection.is_map,
            "isOnEarth": self.projection.is_map and _is_on_earth(self.projection),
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

    def _layer(self, scene: Scene, sample: Sample) -> Json:
        core, labels = scene.clustering.core, scene.clustering.labels[sample.points]
        kept = len(sample.rows)
        return {
            "title": scene.title.replace("\n", ": "),
            "numbers": scene.numbers[labels],
            "shades": scene.shades[labels],
            "roles": None if core is None else role_codes(labels, core[sample.points])[:kept],
            "centres": scene.centres if len(self.axes) == 2 else None,
            "tags": [
                {"text": str(number), "colour": scene.colour(label), "at": [values[point] for values in self.axes]}
                for label, number, point in scene.tags()
            ],
        }

    def _notes(self, sample: Sample) -> list[str]:
        count, notes = len(self.axes[0]), []
        if len(sample.points) < count:
            notes.append(
                f"A random sample: {len(sample.points):,} of {count:,} rows are drawn. The counts are of all rows."
            )
        if len(self.axes) == 2 and self.projection.is_principal:
            notes.append("This is a projection: clusters that overlap here may lie apart.")
        within = [(values >= low) & (values <= high) for values, (low, high) in zip(self.axes, self.box, strict=True)]
        if outside := count - int(np.count_nonzero(np.all(within, axis=0))):
            notes.append(f"Far outside the first view: {counted(outside, 'row')}.")
        return notes


def _is_on_earth(projection: Projection) -> bool:
    """Returns False for places in the sky, which a base map would not fit."""
    return not any(found and found.axis is Axis.DECLINATION for found in map(axis_name, projection.names))
