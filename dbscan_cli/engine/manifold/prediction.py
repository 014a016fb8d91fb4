"""Labels new points by the vote of their nearest training points, and measures how far a point lies from a cluster."""

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering
from dbscan_cli.engine.manifold.neighbours import InvertedFile
from dbscan_cli.engine.manifold.reduce import Reducer
from dbscan_cli.engine.methods.base import SavedRows
from dbscan_cli.engine.metrics import L1, L2, L_INF, SMALLEST_EPS
from dbscan_cli.threads import for_each

VOTERS = 5
_FENCE = 1.5  # interquartile ranges above the third quartile, as in a box plot


class GroupPredictor:
    """One group's training rows, projected and indexed once for any number of predictions."""

    def __init__(self, known: Cloud, saved: SavedRows, rows: Ints) -> None:
        self._known, self._saved, self._rows = known, saved, rows
        self._reducer = Reducer.fit(known, rows)
        self._index = InvertedFile(self._reducer.apply(known, rows), saved.values["cell"][rows], known.metric.norm)

    def vote(self, new: Cloud, rows: Ints) -> tuple[Ints, Ints, Floats]:
        """Returns the label, the nearest cluster and the outlier score of each of these new rows."""
        found = self._index.nearest(self._reducer.apply(new, rows), VOTERS).points
        voters = self._rows[np.where(found < 0, found[:, :1], found)]
        lengths, ballots = lengths_between(new, rows, self._known, voters), self._saved.labels[voters]
        closest = np.take_along_axis(voters, lengths.argmin(axis=1, keepdims=True), axis=1)[:, 0]
        scores = outlier_scores(lengths.min(axis=1), self._saved.values["reach"][closest])
        weights = 1 / np.maximum(lengths, SMALLEST_EPS)  # so a training row gets its own label
        labels = np.where(scores > 1, NOISE, _winners(ballots, weights))
        return labels, _winners(ballots, weights * (ballots != NOISE)), scores


def _winners(ballots: Ints, weights: Floats) -> Ints:
    totals = np.einsum("ijk,ik->ij", ballots[:, :, None] == ballots[:, None, :], weights)
    return ballots[np.arange(len(ballots)), totals.argmax(axis=1)]


def lengths_between(cloud: Cloud, rows: Ints, others: Cloud, other_rows: Ints) -> Floats:
    """Returns the lengths in the original space from each row to each of its `other_rows`."""
    lengths, order = np.empty(other_rows.shape), {L2: 2, L1: 1, L_INF: np.inf}[cloud.metric.norm]

    def measure(part: slice) -> None:
        own = cloud.positions(rows[part])
        for column in range(other_rows.shape[1]):
            lengths[part, column] = np.linalg.norm(others.positions(other_rows[part, column]) - own, order, axis=1)

    for_each(measure, cloud.chunks(len(rows)))
    return lengths


def cluster_reaches(spacings: Floats, labels: Ints) -> Floats:
    """Returns, for each point, the upper fence of its cluster's spacings, or the largest one if that is less."""
    clusters = Clustering(labels + 1, int(labels.max()) + 2)  # noise is one more cluster
    ordered, sizes = clusters.sorted_by_cluster(spacings), clusters.sizes
    starts = np.minimum(sizes.cumsum() - sizes, len(ordered) - 1)
    lower, upper = ordered[starts + sizes // 4], ordered[starts + 3 * sizes // 4]
    largest = ordered[starts + np.maximum(sizes - 1, 0)]
    return np.minimum(upper + _FENCE * (upper - lower), largest)[clusters.labels]


def outlier_scores(lengths: Floats, reaches: Floats) -> Floats:
    return lengths / np.maximum(reaches, SMALLEST_EPS)
