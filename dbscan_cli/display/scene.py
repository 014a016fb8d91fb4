"""What all plots of a clustering share: the positions of its rows, and each cluster's number, colour and name."""

import textwrap
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.display.geography.places import describe_places
from dbscan_cli.display.projection import Projection
from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.clustering import NOISE, Clustering
from dbscan_cli.errors import counted
from dbscan_cli.io import arrow
from dbscan_cli.results.labelled import Labelled, largest_first
from dbscan_cli.results.outliers import reason_column
from dbscan_cli.threads import cached_property

# No colour is grey, which means noise, or too pale to see as a small dot.
COLOURS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#17becf", "#e377c2", "#bcbd22"),
    *("#8c564b", "#3f4fd0", "#00a087", "#f2b701", "#b0246e", "#6baed6", "#7fc14b", "#f4796b", "#6a3d9a"),
)
NOISE_COLOUR, ANOMALY_COLOUR = "#a9afb9", "#454d59"
INK = "#1d2430"
MAX_LISTED, MAX_TAGS, MAX_ODD_ROWS = 2000, 15, 100
_TAG_WIDTH = 30  # characters in a line
_CROWD = 0.07  # the distance between tagged points, as a share of the frame
_TAG_SAMPLE = 100_000


class Tag(NamedTuple):
    """A text label with a cluster's number and name, and the point that it is attached to."""

    label: int
    text: str
    point: int


class OddRows(NamedTuple):
    """The noise points with the highest outlier scores, highest first."""

    points: Ints
    scores: Floats
    reasons: pa.Array

    @staticmethod
    def of(labelled: Labelled, keep: Flags | None) -> "OddRows":
        """Finds them among the rows that `keep` flags."""
        is_wanted = labelled.clustering.labels == NOISE
        if keep is not None:
            is_wanted &= labelled.points.by_point(keep)
        scores, wanted = labelled.fit.outlier_scores(is_wanted), np.flatnonzero(is_wanted)
        points = wanted[np.argsort(-scores[wanted], kind="stable")[:MAX_ODD_ROWS]]
        return OddRows(points, scores[points], arrow.take(reason_column(labelled), labelled.points.rows_of(points)))


@dataclass(frozen=True, eq=False)
class Scene:
    projection: Projection
    clustering: Clustering
    title: str
    ids: Ints | None = None  # [label]; the numbers to show, if they are not the labels themselves
    names: dict[int, str] = field(default_factory=dict)  # by label
    odd_rows: OddRows | None = None  # if the run looks for anomalies
    assigned: Flags | None = None  # [point]; noise that --assign-noise put in a cluster
    noun: str = "cluster"  # what the method calls its clusters

    @cached_property
    def numbers(self) -> Ints:
        """Returns the number that each label is shown as. The extra last entry is for NOISE."""
        return np.append(np.arange(self.clustering.count) if self.ids is None else self.ids, NOISE)

    @cached_property
    def colour_indices(self) -> Ints:
        """Returns each label's index in COLOURS. The extra last entry is NOISE."""
        return np.where(self.numbers == NOISE, NOISE, self.numbers % len(COLOURS))

    def colour(self, label: int) -> str:
        return (*COLOURS, self.noise_colour)[self.colour_indices[label]]

    @property
    def noise_colour(self) -> str:
        return NOISE_COLOUR if self.odd_rows is None else ANOMALY_COLOUR

    @cached_property
    def ranking(self) -> Ints:
        """Returns the labels of the non-empty clusters, largest first. Weighted rows count by weight."""
        weights = self.projection.points.cloud.weights
        return largest_first(self.clustering.sizes, None if weights is None else self.clustering.weighed(weights))

    def places(self, count: int) -> list[str]:
        """Returns the town that each of the `count` largest clusters is near. They are empty if this is no map."""
        labels = self.ranking[:count]
        if not self.projection.is_on_earth:
            return [""] * len(labels)
        return describe_places(self.projection.points, self.clustering, labels)

    @property
    def outside_note(self) -> str | None:
        return self.describe_outside(self.projection.inside)

    def describe_outside(self, inside: Flags) -> str | None:
        """Says how many rows a frame leaves out, and how many whole clusters."""
        if not (rows := len(inside) - int(np.count_nonzero(inside))):
            return None
        sizes_inside = Clustering(self.clustering.labels[inside], self.clustering.count).sizes
        clusters = len(self.ranking) - np.count_nonzero(sizes_inside)
        note = f"{counted(rows, 'row')} {'lies' if rows == 1 else 'lie'} outside the frame"
        return f"{note}, with {clusters:,} of the {self.noun}s" if clusters else note

    def tags(self) -> list[Tag]:
        """Returns tags for the largest clusters that are in the frame. A plot omits those that would overlap.

        In a crowd only the largest cluster's tag has a name, because long tags would hide the rows.
        """
        projection, step = self.projection, 1 + len(self.clustering.labels) // _TAG_SAMPLE
        left, right, bottom, top = projection.frame.padded()
        points = np.flatnonzero(projection.inside[::step]) * step
        labels = self.clustering.labels[points]
        positions = np.column_stack([projection.x[points] / (right - left), projection.y[points] / (top - bottom)])
        tags, named = [], list[Floats]()
        for label, place in zip(self.ranking[:MAX_TAGS].tolist(), self.places(MAX_TAGS), strict=True):
            if len(own := np.flatnonzero(labels == label)):
                # Use the row nearest the median, because the centre of a ring is outside the cluster.
                chosen = own[np.square(positions[own] - np.median(positions[own], axis=0)).sum(axis=1).argmin()]
                text, name = str(self.numbers[label]), self.names.get(label) or place
                if name and all(np.hypot(*(positions[chosen] - other)) > _CROWD for other in named):
                    lines = textwrap.wrap(f"{text} · {name}", _TAG_WIDTH)
                    text = "\n".join(lines[:2]) + ("..." if lines[2:] else "")
                    named.append(positions[chosen])
                tags.append(Tag(label, text, int(points[chosen])))
        return tags
