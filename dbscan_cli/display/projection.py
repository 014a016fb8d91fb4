"""Lays points out in two dimensions, for both kinds of plot."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.metrics import Metric, to_degrees
from dbscan_cli.errors import shortened
from dbscan_cli.points.points import Points
from dbscan_cli.threads import in_parallel


class Projection:
    """The table's own two columns, or else the two principal components of the space that was clustered."""

    def __init__(self, points: Points) -> None:
        self._points, cloud = points, points.cloud
        names, self._turn = [shortened(name, 40) for name in points.axis_names], 0.0
        self.is_map = points.selection.geographic
        self.is_principal = len(names) > 2 and len(cloud) > 0
        if self.is_principal:
            sample = cloud.positions(slice(0, None, 1 + len(cloud) * cloud.dims // 2**21))
            self._origin = sample.mean(axis=0)
            centred = (sample - self._origin) / (np.abs(sample - self._origin).max() or 1)
            variances, axes = np.linalg.eigh(centred.T @ centred) if cloud.dims <= len(sample) else _wide_eigh(centred)
            self._axes, shares = axes[:, :-3:-1], variances[:-3:-1] / (variances.sum() or 1)
            self.names = [
                f"principal component {number} ({share:.0%} of variance)" for number, share in enumerate(shares, 1)
            ]
            parts = in_parallel(lambda part: (cloud.positions(part) - self._origin) @ self._axes, cloud.chunks())
            self.x, self.y = np.concatenate(list(parts)).T
        elif len(names) == 1:
            self.names, self.x, self.y = (
                [names[0], "row"],
                points.unscaled[:, 0],
                points.rows_of(np.arange(len(cloud))) + 1.0,
            )
        elif points.selection.geographic:
            self.names, (self.y, longitudes) = names[::-1], points.unscaled.T
            # Points on both sides of the antimeridian are drawn together, if that makes the map much narrower.
            self._turn = 360.0 * bool(len(cloud) and np.ptp(longitudes % 360) < np.ptp(longitudes) / 2)
            self.x = longitudes % 360 if self._turn else longitudes
        else:
            self.names, (self.x, self.y) = names[:2], points.unscaled.T[:2]

    @property
    def aspect(self) -> float | None:
        """How much longer a unit of y should look than a unit of x, or None if that means nothing."""
        points = self._points
        if not len(self.x) or points.unscaled.shape[1] == 1 or (points.scaling and not self.is_principal):
            return None
        aspect = 1 / max(np.cos(np.radians(self.y.mean())), 0.1) if points.cloud.metric is Metric.HAVERSINE else 1.0
        return aspect if np.ptp(self.x) / 8 < np.ptp(self.y) * aspect < np.ptp(self.x) * 8 else None

    def of_centres(self, centres: Floats) -> tuple[Floats, Floats]:
        points = self._points
        if self.is_principal:
            return tuple(((centres - self._origin) @ self._axes).T)
        centres = to_degrees(centres) if points.cloud.metric is Metric.HAVERSINE else centres
        centres = centres if points.scaling is None else points.scaling.undo(centres)
        if centres.shape[1] == 1:
            return centres[:, 0], np.full(len(centres), self.y.mean())
        if points.selection.geographic:
            return centres[:, 1] % 360 if self._turn else centres[:, 1], centres[:, 0]
        return centres[:, 0], centres[:, 1]


def _wide_eigh(centred: Floats) -> tuple[Floats, Floats]:
    """For more axes than rows. A row of zeros makes sure of two components."""
    _, singular, axes = np.linalg.svd(np.pad(centred, [(0, 1), (0, 0)]), full_matrices=False)
    return singular[::-1] ** 2, axes[::-1].T


def bins(values: Floats, count: int, low: float, high: float) -> Ints:
    scaled = (values - low) / (high - low) * count if high > low else np.full(len(values), count // 2)
    return np.clip(scaled, 0, count - 1).astype(np.int32)


class Curve(NamedTuple):
    """Sorted k-distances, falling from the left, at evenly spaced ranks."""

    ranks: Ints
    values: Floats
    top: float  # where to cut the axis, so that a few outliers do not flatten the rest

    @staticmethod
    def of(k_distances: Floats, marks: list[float]) -> "Curve":
        falling = np.sort(k_distances[np.isfinite(k_distances)])[::-1]
        ranks = np.unique(np.linspace(0, len(falling) - 1, 2000).astype(int))
        return Curve(ranks + 1, falling[ranks], max(min(falling[0], 4 * max(marks)), 1.15 * max(marks)))
