"""What all plots of a clustering share: the positions of its rows, and each cluster's number and colour."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dbscan_cli.display.projection import Projection
from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.clustering import NOISE, Clustering
from dbscan_cli.errors import counted
from dbscan_cli.threads import cached_property

# No colour is grey, which means noise, or too pale to see as a small dot.
COLOURS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#17becf", "#e377c2", "#bcbd22"),
    *("#8c564b", "#3f4fd0", "#00a087", "#f2b701", "#b0246e", "#6baed6", "#7fc14b", "#f4796b", "#6a3d9a"),
)
NOISE_COLOUR = "#30343b"
_MAX_TAGS = 15
_TAG_SAMPLE = 100_000
_TAG_SPACING = 0.05  # as a share of the frame


class Tag(NamedTuple):
    """A text label with a cluster's number, and the point that it is attached to."""

    label: int
    number: int
    point: int


@dataclass(frozen=True, eq=False)
class Scene:
    projection: Projection
    clustering: Clustering
    title: str
    ids: Ints | None = None  # [label]; the numbers to show, if they are not the labels themselves

    @cached_property
    def numbers(self) -> Ints:
        """Returns the number that each label is shown as. The extra last entry is for NOISE."""
        return np.append(np.arange(self.clustering.count) if self.ids is None else self.ids, NOISE)

    @cached_property
    def colour_indices(self) -> Ints:
        """Returns each label's index in COLOURS. The extra last entry is NOISE."""
        return np.where(self.numbers == NOISE, NOISE, self.numbers % len(COLOURS))

    def colour(self, label: int) -> str:
        return (*COLOURS, NOISE_COLOUR)[self.colour_indices[label]]

    @cached_property
    def ranking(self) -> Ints:
        """Returns the labels of the non-empty clusters, largest first. Weighted rows count by weight."""
        weights, sizes = self.projection.points.cloud.weights, self.clustering.sizes
        order = np.argsort(-(sizes if weights is None else self.clustering.weighed(weights)), kind="stable")
        return order[sizes[order] > 0]

    @property
    def centres(self) -> tuple[Floats, Floats] | None:
        """Returns the plot coordinates of the K-Means centres, if there are any."""
        if self.clustering.core is not None or "centre" not in self.clustering.per_cluster or not len(self.ranking):
            return None
        return self.projection.of_centres(self.clustering.per_cluster["centre"])

    @property
    def outside_note(self) -> str | None:
        outside = self.projection.outside
        if not outside:
            return None
        return f"{counted(outside, 'row')} {'lies' if outside == 1 else 'lie'} far outside the frame"

    def tags(self, most: int = _MAX_TAGS, spacing: float = _TAG_SPACING) -> list[Tag]:
        """Returns tags for the largest clusters, omitting any that would overlap a larger cluster's tag."""
        projection, step = self.projection, 1 + len(self.clustering.labels) // _TAG_SAMPLE
        left, right, bottom, top = projection.frame.padded()
        points = np.flatnonzero(projection.inside[::step]) * step
        labels = self.clustering.labels[points]
        places = np.column_stack([projection.x[points] / (right - left), projection.y[points] / (top - bottom)])
        tags: list[Tag] = []
        taken = np.empty((0, 2))
        for label in self.ranking[:most].tolist():
            own = np.flatnonzero(labels == label)
            own = own[:: 1 + len(own) // 1000]
            # Use the free row nearest the median, because the centre of a ring is outside the cluster.
            free = own[(np.abs(places[own, None] - taken).max(axis=2) >= spacing).all(axis=1)]
            if len(free):
                chosen = free[np.square(places[free] - np.median(places[own], axis=0)).sum(axis=1).argmin()]
                tags.append(Tag(label, int(self.numbers[label]), int(points[chosen])))
                taken = np.vstack([taken, places[chosen]])
        return tags
