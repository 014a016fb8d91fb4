"""Runs the steps that cluster a sample of distinct rows. For a table that is not large, the sample is all of them."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.manifold.chance import beats_chance, without_accidents
from dbscan_cli.engine.manifold.gaps import NEIGHBOURS, Neighbourhoods, islands, near_copies
from dbscan_cli.engine.manifold.gaussians import redrawn, without_halves
from dbscan_cli.engine.manifold.graph import Graph, neighbour_graph, smoothed, spread
from dbscan_cli.engine.manifold.layout import DIMS, lay_out
from dbscan_cli.engine.manifold.neighbours import k_means_cells, nearest_others
from dbscan_cli.engine.manifold.prediction import VOTERS
from dbscan_cli.engine.manifold.reduce import COMPONENTS, evened, principal_components, winsorised
from dbscan_cli.engine.manifold.selection import SMALLEST_SIZE, select_clusters
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.progress import status
from dbscan_cli.threads import serial_blas

FEW_POINTS = 30
_EPOCHS = 50
_TOUCHING = 10  # neighbours of each point
_MOST_LAYOUTS, _LAYOUT_POINTS = 4, 24_000  # a small table's layouts vary more, and several of them cost little


class Parameters(NamedTuple):
    """The options of the method."""

    min_size: int | None
    n_clusters: int | None
    seed: int

    def least_weight(self, weights: Floats) -> float:
        """Returns the weight of the smallest group that is not noise: by default, that of five typical points."""
        typical = float(np.median(weights[weights > 0])) if weights.any() else 1
        return min(np.clip(len(weights) // 3, 3, SMALLEST_SIZE) * typical, max(self.min_size or np.inf, 2))


class SampleFit(NamedTuple):
    """The clusters of a sample, in which every point has one, however odd it is."""

    near: Neighbourhoods
    points: Ints  # those of the sample that were laid out: one for each set of near-copies
    graph: Graph
    components: Floats  # the first principal components
    labels: Ints
    is_core: Flags


def fit_sample(cloud: Cloud, rows: Ints, weights: Floats, parameters: Parameters) -> SampleFit:
    status.begin("Finding neighbours")
    near = Neighbourhoods.of(cloud, rows, weights)
    firsts, sets, sizes = np.unique(near_copies(near, cloud.metric), return_inverse=True, return_counts=True)
    totals, is_set = np.bincount(sets, weights).astype(np.float64), sizes > 2
    if sizes[is_set].sum() > len(rows) / 10 and _form_topics(cloud, rows[firsts[is_set]], totals[is_set], parameters):
        fit = fit_sample(cloud, rows[firsts], totals, parameters)
        return fit._replace(points=firsts[fit.points])

    graph, vectors = _graph(cloud, near)
    components, whole = principal_components(winsorised(vectors), DIMS), np.zeros(len(rows), np.int32)
    fit = SampleFit(near, np.arange(len(rows)), graph, components, whole, np.ones(len(rows), bool))
    if len(rows) <= SMALLEST_SIZE or parameters.n_clusters == 1:
        return fit
    status.begin("Laying out the graph")
    rng, attempts = np.random.default_rng(parameters.seed), np.clip(_LAYOUT_POINTS // len(rows), 1, _MOST_LAYOUTS)
    # Side by side, the layouts give distances in which the accidents of each average out.
    layout = np.hstack([lay_out(graph, components, _EPOCHS, rng) for _ in range(attempts)])
    selected = select_clusters(graph, layout, weights, parameters.min_size, parameters.n_clusters)
    fit = fit._replace(labels=_completed(graph, selected), is_core=selected != NOISE)
    return _checked(cloud, fit, vectors, parameters) if parameters.n_clusters is None else fit


def _form_topics(cloud: Cloud, rows: Ints, weights: Floats, parameters: Parameters) -> bool:
    """Returns whether tight sets, given by one row each, make up larger clusters. If not, they are the clusters."""
    wants_small = (parameters.min_size or SMALLEST_SIZE) < SMALLEST_SIZE or (parameters.n_clusters or 0) > len(rows) / 3
    # In few dimensions, a few dozen random points often have a valley.
    if len(rows) < FEW_POINTS or wants_small or (_is_table(cloud) and not beats_chance(cloud, rows)):
        return False
    return bool(fit_sample(cloud, rows, weights, Parameters(None, None, parameters.seed)).labels.any())


def _checked(cloud: Cloud, fit: SampleFit, vectors: Floats, parameters: Parameters) -> SampleFit:
    """Splits the layout's clusters along wide gaps, and joins those that nothing divides."""
    status.begin("Checking the clusters")
    near, least, labels = fit.near, parameters.least_weight(fit.near.weights), smoothed(fit.graph, fit.labels)
    island = islands(near, labels, least)
    parts = renumbered(island * len(labels) + labels)
    has_large_part = np.bincount(island, near.is_heavy(parts, least))[island] > 0
    parts = np.where(has_large_part, parts, len(parts) + island)  # the layout may have cut a small island to bits
    parts = renumbered(np.where(near.is_heavy(parts, least), parts, NOISE))
    if parts.max() == NOISE:  # every weight is 0
        return fit
    # Only neighbours on one island show that their clusters touch.
    nearest = near.neighbours[:, :_TOUCHING]
    touching = np.where((island[nearest] == island[:, None]) & (nearest >= 0), nearest, fit.points[:, None])
    if parameters.min_size is None and _is_table(cloud):
        with serial_blas():
            parts = renumbered(redrawn(vectors, touching, without_halves(vectors, touching, parts)))
    joined = without_accidents(cloud, near, touching, parts)
    labels = _completed(neighbour_graph(np.ascontiguousarray(nearest), near.lengths[:, :_TOUCHING]), joined)
    # The layout's noise means nothing in a cluster that it split by accident, or in a distinct group that it missed.
    is_remade = (np.bincount(labels, joined != parts) > 0) | (np.bincount(labels, fit.is_core) == 0)
    return fit._replace(labels=labels, is_core=fit.is_core | is_remade[labels])


def _is_table(cloud: Cloud) -> bool:
    """Returns whether the axes are measurements that were not projected, and that may be rotated."""
    return cloud.metric is Metric.EUCLIDEAN and cloud.dims <= COMPONENTS


def _graph(cloud: Cloud, near: Neighbourhoods) -> tuple[Graph, Floats]:
    """Returns the neighbour graph, and the vectors that it is the graph of."""
    vectors, size = near.vectors, len(near.rows)
    count = int(np.clip(min(size / 3, 2 * np.sqrt(size)), VOTERS, NEIGHBOURS))
    neighbours, lengths = near.neighbours[:, :count], near.lengths[:, :count]
    if _is_table(cloud) and size > FEW_POINTS:
        vectors = evened(vectors, neighbours)
        neighbours, lengths = nearest_others(vectors, k_means_cells(vectors, cloud.metric.norm), count, cloud.metric)
    return neighbour_graph(np.ascontiguousarray(neighbours), lengths), vectors


def renumbered(labels: Ints) -> Ints:
    """Returns the labels without unused numbers."""
    return (np.unique(np.append(labels, NOISE), return_inverse=True)[1][:-1] - 1).astype(np.int32)


def _completed(graph: Graph, labels: Ints) -> Ints:
    """Returns the labels spread to the noise. Points that no edge links to a cluster make one more."""
    return renumbered(spread(graph, renumbered(labels)) + 1)
