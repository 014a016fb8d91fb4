"""The input of the outline functions: points grouped by cluster."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints


class ClusterPoints(NamedTuple):
    """The points of some non-empty clusters, stored one cluster after another."""

    x: Floats  # or longitude
    y: Floats  # or latitude
    sizes: Ints  # [cluster]

    @property
    def starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes

    def ranges(self, values: Floats) -> tuple[Floats, Floats]:
        """Returns the minimum and maximum of a per-point value in each cluster."""
        return np.minimum.reduceat(values, self.starts), np.maximum.reduceat(values, self.starts)

    def batches(self, points: int) -> list[tuple[slice, "ClusterPoints"]]:
        """Splits into batches of whole clusters, each of about this many points. Each comes with its range."""
        edges = np.append(self.starts, len(self.x))
        firsts = np.flatnonzero(np.diff(edges[:-1] // points, prepend=-1)).tolist()
        batches = []
        for first, stop in zip(firsts, [*firsts[1:], len(self.sizes)], strict=True):
            own = slice(edges[first], edges[stop])
            batches.append((slice(first, stop), ClusterPoints(self.x[own], self.y[own], self.sizes[first:stop])))
        return batches
