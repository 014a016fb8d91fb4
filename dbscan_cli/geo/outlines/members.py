"""The rows of each cluster, side by side."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints


class Members(NamedTuple):
    """The points of some clusters, none of them empty, one cluster after another."""

    x: Floats  # or longitude
    y: Floats  # or latitude
    sizes: Ints  # [cluster]

    @property
    def starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes

    def ranges(self, values: Floats) -> tuple[Floats, Floats]:
        """Returns each cluster's least and greatest of a value per point."""
        return np.minimum.reduceat(values, self.starts), np.maximum.reduceat(values, self.starts)

    def batches(self, points: int) -> list[tuple[slice, "Members"]]:
        """Returns runs of whole clusters, each of about this many points, with their places."""
        edges = np.append(self.starts, len(self.x))
        firsts = np.flatnonzero(np.diff(edges[:-1] // points, prepend=-1)).tolist()
        batches = []
        for first, stop in zip(firsts, [*firsts[1:], len(self.sizes)], strict=True):
            own = slice(edges[first], edges[stop])
            batches.append((slice(first, stop), Members(self.x[own], self.y[own], self.sizes[first:stop])))
        return batches
