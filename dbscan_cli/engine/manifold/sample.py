"""Runs the steps that cluster a sample of distinct rows. For a table that is not large, the sample is all of them."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.manifold.chance import without_accidents
from dbscan_cli.engine.manifold.gaps import NEIGHBOURS, Neighbourhoods, near_copies, with_distinct_groups
from dbscan_cli.engine.manifold.graph import Graph, neighbour_graph, smoothed, spread
from dbscan_cli.engine.manifold.layout import DIMS, lay_out
from dbscan_cli.engine.manifold.neighbours import k_means_cells, nearest_others
from dbscan_cli.engine.manifold.prediction import VOTERS
from dbscan_cli.engine.manifold.reduce import COMPONENTS, evened, principal_components, winsorised
from dbscan_cli.engine.manifold.selection import SMALLEST_SIZE, select_clusters
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.progress import status

FEW_POINTS = 30
_EPOCHS = 50
_MOST_LAYOUTS, _LAYOUT_POINTS = 4, 24_000  # a small table's layouts vary more, and several of them cost little


class Wishes(NamedTuple):
    """What the user asked for."""

    min_size: int | None
    count: int | None
    seed: int

    def least_weight(self, weights: Floats) -> float:
        """Returns the weight of the smallest group that is not noise: by default, that of five typical points."""
        typical = float(np.median(weights[weights > 0])) if weights.any() else 1
        return min(SMALLEST_SIZE * typical, max(self.min_size or np.inf, 2))


class SampleFit(NamedTuple):
    """The clusters of a sample, in which every point has one, however odd it is."""

    near: Neighbourhoods
    points: Ints  # those of the sample that were laid out: one for each set of near-copies
    graph: Graph
    components: Floats  # the first principal components
    labels: Ints
    is_core: Flags


def fit_sample(cloud: Cloud, rows: Ints, weights: Floats, wishes: Wishes) -> SampleFit:
    status.begin("Finding neighbours")
    near = Neighbourhoods.of(cloud, rows, weights)
    firsts, sets, sizes = np.unique(near_copies(near), return_inverse=True, return_counts=True)
    # A few tight sets are clusters, and so are many if they form no larger groups or the user asks for small ones.
    wants_small = (wishes.min_size or SMALLEST_SIZE) < SMALLEST_SIZE or (wishes.count or 0) > len(firsts) / 3
    if np.count_nonzero(sizes > 2) >= FEW_POINTS and sizes[sizes > 2].sum() > len(rows) / 10 and not wants_small:
        fit = fit_sample(cloud, rows[firsts], np.bincount(sets, weights), wishes)
        if fit.labels.max() > 0:
            return fit._replace(points=firsts[fit.points])

    graph, vectors = _graph(cloud, near)
    components = principal_components(winsorised(vectors), DIMS)
    labels, is_core = np.zeros(len(rows), np.int32), np.ones(len(rows), bool)
    if len(rows) > SMALLEST_SIZE and wishes.count != 1:
        status.begin("Laying out the graph")
        rng, attempts = np.random.default_rng(wishes.seed), np.clip(_LAYOUT_POINTS // len(rows), 1, _MOST_LAYOUTS)
        # Side by side, the layouts give distances in which the accidents of each average out.
        layout = np.hstack([lay_out(graph, components, _EPOCHS, rng) for _ in range(attempts)])
        selected = select_clusters(graph, layout, weights, wishes.min_size, wishes.count)
        status.begin("Checking the clusters")
        labels = _completed(graph, selected)
        is_core = selected != NOISE
        if wishes.count is None:
            parts = _renumbered(with_distinct_groups(near, smoothed(graph, labels), wishes.least_weight(weights)))
            joined = without_accidents(cloud, near, parts)
            labels = _completed(graph, joined)
            # The layout's gaps mean nothing in clusters that were joined, or in a distinct group that it missed.
            is_core |= ((np.bincount(labels, joined != parts) > 0) | (np.bincount(labels, is_core) == 0))[labels]
    return SampleFit(near, np.arange(len(rows)), graph, components, labels, is_core)


def _graph(cloud: Cloud, near: Neighbourhoods) -> tuple[Graph, Floats]:
    """Returns the neighbour graph, and the vectors that it is the graph of."""
    vectors, count = near.vectors, int(np.clip(len(near.rows) // 3, VOTERS, NEIGHBOURS))
    neighbours, lengths = near.neighbours[:, :count], near.lengths[:, :count]
    if cloud.metric is Metric.EUCLIDEAN and cloud.dims <= COMPONENTS and len(vectors) > FEW_POINTS:
        vectors = evened(vectors, neighbours[:, :30])
        neighbours, lengths = nearest_others(vectors, k_means_cells(vectors, cloud.metric.norm), count, cloud.metric)
    return neighbour_graph(np.ascontiguousarray(neighbours), lengths), vectors


def _renumbered(labels: Ints) -> Ints:
    """Returns the labels without unused numbers."""
    return (np.unique(np.append(labels, NOISE), return_inverse=True)[1][:-1] - 1).astype(np.int32)


def _completed(graph: Graph, labels: Ints) -> Ints:
    """Returns the labels spread to the noise. Points that no edge links to a cluster make one more."""
    return _renumbered(spread(graph, _renumbered(labels)) + 1)
