"""A clustering as every plot shows it: where its rows lie, and each cluster's number and colour."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dbscan_cli.display.projection import Projection
from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.clustering import NOISE, Clustering
from dbscan_cli.errors import counted
from dbscan_cli.threads import cached_property

# None is grey, which is for noise, or too pale to be seen as a small dot.
COLOURS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#17becf", "#e377c2", "#bcbd22"),
    *("#8c564b", "#3f4fd0", "#00a087", "#f2b701", "#b0246e", "#6baed6", "#7fc14b", "#f4796b", "#6a3d9a"),
)
NOISE_COLOUR = "#30343b"
_MOST_TAGS = 15
_TAG_SAMPLE = 100_000
_TAG_SPACING = 0.05  # of the frame


class Tag(NamedTuple):
    """A cluster's number, and one of its rows to pin it to."""

    label: int
    number: int
    point: int


@dataclass(frozen=True, eq=False)
class Scene:
    projection: Projection
    clustering: Clustering
    title: str
    ids: Ints | None = None  # [label], where clusters are not known by their labels

    @cached_property
    def numbers(self) -> Ints:
        """Returns the number that each label is shown as. The extra last entry is for NOISE."""
        return np.append(np.arange(self.clustering.count) if self.ids is None else self.ids, NOISE)

    @cached_property
    def shades(self) -> Ints:
        """Returns each label's place in COLOURS. The extra last entry is NOISE."""
        return np.where(self.numbers == NOISE, NOISE, self.numbers % len(COLOURS))

    def colour(self, label: int) -> str:
        return (*COLOURS, NOISE_COLOUR)[self.shades[label]]

    @cached_property
    def ranking(self) -> Ints:
        """Returns the labels that have rows, from the largest cluster down: by weight, if the rows have one."""
        weights, sizes = self.projection.points.cloud.weights, self.clustering.sizes
        order = np.argsort(-(sizes if weights is None else self.clustering.weighed(weights)), kind="stable")
        return order[sizes[order] > 0]

    @property
    def centres(self) -> tuple[Floats, Floats] | None:
        """Returns where K-Means' centres are drawn."""
        if self.clustering.core is not None or "centre" not in self.clustering.per_cluster or not len(self.ranking):
            return None
        return self.projection.of_centres(self.clustering.per_cluster["centre"])

    @property
    def outside_note(self) -> str | None:
        outside = self.projection.outside
        if not outside:
            return None
        return f"{counted(outside, 'row')} {'lies' if outside == 1 else 'lie'} far outside the frame"

    def tags(self, most: int = _MOST_TAGS, spacing: float = _TAG_SPACING) -> list[Tag]:
        """Returns tags for the largest clusters, less those that would cover a larger one's."""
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
            # The row nearest the middle that is free: a ring's own centre is not in it.
            free = own[(np.abs(places[own, None] - taken).max(axis=2) >= spacing).all(axis=1)]
            if len(free):
                chosen = free[np.square(places[free] - np.median(places[own], axis=0)).sum(axis=1).argmin()]
                tags.append(Tag(label, int(self.numbers[label]), int(points[chosen])))
                taken = np.vstack([taken, places[chosen]])
        return tags
