"""Runs the steps on one group of rows, and keeps what later questions about the result need."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, numbers_for
from dbscan_cli.engine.manifold.graph import Graph, neighbour_graph, spread, votes
from dbscan_cli.engine.manifold.layout import DIMS, lay_out
from dbscan_cli.engine.manifold.neighbours import InvertedFile, k_means_cells
from dbscan_cli.engine.manifold.prediction import VOTERS, cluster_reaches, lengths_between, outlier_scores
from dbscan_cli.engine.manifold.reduce import Reducer, distinct_rows, principal_components, winsorised
from dbscan_cli.engine.manifold.selection import SMALLEST_SIZE, could_be_chance, select_clusters
from dbscan_cli.progress import status

NEIGHBOURS = 30
_OUTLIER_SCORE = 1.25  # above which a row is noise. The margin over 1 keeps the tails of skewed columns
_EPOCHS, _PICTURE_EPOCHS = 50, 150
_MOST_LAYOUTS, _LAYOUT_POINTS = 4, 24_000  # a small table's layouts vary more, and several of them cost little


class GroupFit(NamedTuple):
    """The clusters of one group. Its distinct rows are its points, and the arrays from `distinct` on are by point."""

    rows: Ints
    points: Ints  # for each of `rows`
    could_be_chance: bool
    distinct: Ints  # one of the point's rows
    cells: Ints
    voters: Ints  # its nearest other points
    graph: Graph
    components: Floats  # the first principal components
    labels: Ints
    reaches: Floats  # of its cluster, or of the one that it would be assigned to

    def spread(self, labels: Ints) -> Ints:
        return spread(self.graph, labels)

    def shares(self, labels: Ints) -> Floats:
        """Returns the share of each point's edge weight that leads to its own label."""
        own, total = votes(self.graph, labels).for_own, self.graph.degrees
        return np.divide(own, total, out=np.ones(len(own)), where=own < total)

    def outlier_scores(self, cloud: Cloud, points: Ints | slice = slice(None)) -> Floats:
        lengths = lengths_between(cloud, self.distinct[points], cloud, self.distinct[self.voters[points]])
        return outlier_scores(lengths.min(axis=1), self.reaches[points])

    def picture(self, seed: int) -> Floats:
        status.begin("Laying out the graph")
        start = np.pad(self.components, [(0, 0), (0, 1)])[:, :2]  # there may be only one component
        return lay_out(self.graph, start, _PICTURE_EPOCHS, np.random.default_rng(seed))


def fit_group(cloud: Cloud, rows: Ints, min_size: int | None, count: int | None, seed: int) -> GroupFit:
    status.begin("Projecting")
    distinct, points = distinct_rows(cloud, rows)
    vectors = Reducer.fit(cloud, distinct).apply(cloud, distinct)

    status.begin("Finding neighbours")
    cells = k_means_cells(vectors, cloud.metric.norm)
    order = np.argsort(cells, kind="stable")  # keeps neighbours close in memory
    distinct, vectors, cells, points = distinct[order], vectors[order], cells[order], np.argsort(order)[points]
    graph, voters = _graph_and_voters(cloud, vectors, cells)

    components = principal_components(winsorised(vectors), DIMS)
    weights = np.bincount(points, None if cloud.weights is None else cloud.weights[rows]).astype(np.float64)
    labels, is_doubtful = np.zeros(len(distinct), np.int32), False
    if count is None and len(distinct) <= NEIGHBOURS and np.median(weights) >= (min_size or SMALLEST_SIZE):
        labels = numbers_for(weights >= (min_size or SMALLEST_SIZE))[:-1]  # a few much repeated rows are the clusters
    elif len(distinct) > SMALLEST_SIZE and count != 1:
        status.begin("Laying out the graph")
        rng, attempts = np.random.default_rng(seed), np.clip(_LAYOUT_POINTS // len(distinct), 1, _MOST_LAYOUTS)
        # Side by side, the layouts give distances in which the accidents of each average out.
        layout = np.hstack([lay_out(graph, components, _EPOCHS, rng) for _ in range(attempts)])
        selection = select_clusters(graph, layout, weights, min_size, count)
        labels, is_doubtful = selection.labels, could_be_chance(selection, vectors)

    spacings = lengths_between(cloud, distinct, cloud, distinct[voters[:, -1:]])[:, 0]
    reaches = cluster_reaches(spacings, spread(graph, labels))
    fit = GroupFit(rows, points, is_doubtful, distinct, cells, voters, graph, components, labels, reaches)
    # The graph links every point to its neighbours, however far away they are, so outliers are removed here.
    suspects = np.flatnonzero((spacings > _OUTLIER_SCORE * reaches) & (len(distinct) > SMALLEST_SIZE))
    labels[suspects[fit.outlier_scores(cloud, suspects) > _OUTLIER_SCORE]] = NOISE
    return fit


def _graph_and_voters(cloud: Cloud, vectors: Floats, cells: Ints) -> tuple[Graph, Ints]:
    """Returns the neighbour graph, and each point's nearest others. A missing one is the point itself."""
    own = np.arange(len(vectors), dtype=np.int32)[:, None]
    count = int(np.clip(len(vectors) // 3, VOTERS, NEIGHBOURS))
    found = InvertedFile(vectors, cells, cloud.metric.norm).nearest(vectors, count + 1)
    # Each point finds itself, though not always first: another may have the same projection.
    neighbours = np.where(found.points[:, 1:] == own, found.points[:, :1], found.points[:, 1:])
    lengths = cloud.metric.reduced_to_length(found.reduced[:, 1:])
    del found  # before the graph takes its memory
    graph = neighbour_graph(neighbours, lengths)
    voters = neighbours[:, : int(np.clip(len(vectors) - 1, 1, VOTERS))]
    return graph, np.where(voters < 0, own, voters)
