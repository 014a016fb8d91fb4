"""Describes clusters from their distances alone: their links, typical rows, silhouettes and layout."""

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints, Numbers
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.graph.components import Edges, joined
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import Capability, Fit
from dbscan_cli.engine.pairwise.dense import pairwise_search
from dbscan_cli.engine.pairwise.given import GivenDistances
from dbscan_cli.engine.pairwise.sparse import SparseSearch, distinct_pairs
from dbscan_cli.engine.shapes import Shapes
from dbscan_cli.progress import status
from dbscan_cli.threads import cached_property, slices

_NEIGHBOURS, _SMOOTHINGS, _EPOCHS = 15, 20, 200  # of a layout
_OWN, _NEAREST, _NOISE = 0, 1, 2


def search_of(index: NeighborIndex) -> SparseSearch:
    """Returns the search for a metric that has no norm."""
    search = index.search(None, 1)
    assert isinstance(search, SparseSearch)
    return search


def shares_within_eps(fit: Fit) -> Floats:
    """Returns the share of each cluster's pairs of rows that are within eps: 1 if all are, and less for a chain."""
    index, clustering, eps = fit.index, fit.clustering, fit.method.eps or 0
    labels, sizes, linked = clustering.labels, clustering.sizes, np.zeros(clustering.count + 1)
    if len(labels):
        for first, second, _ in search_of(index).pairs_within(index.cloud.radius(eps).reduced):
            np.add.at(linked, labels[first[labels[first] == labels[second]]], 1)
    return np.divide(linked[:NOISE], sizes * (sizes - 1) / 2, out=np.ones(len(sizes)), where=sizes > 1)


class ShapesByDensity(Shapes):
    """The shapes of clusters that have no centres. A row is the more central the more neighbours it has."""

    def __init__(self, fit: Fit) -> None:
        super().__init__(fit.index.cloud, fit.clustering)
        self._fit = fit

    @cached_property
    def _lengths(self) -> Floats:
        method, index = self._fit.method, self._fit.index
        if Capability.FIXED_EPS in method.supports:
            return -index.neighbour_counts(method.eps or 0)[self._members]
        return index.k_distances(method.min_samples or 1)[self._members]

    def _rounding_errors(self, lengths: Floats) -> Floats:
        return np.zeros(len(lengths))


def cluster_distances(cloud: Cloud, labels: Ints, first_noise: int, rows: Ints) -> Floats:
    """Returns the rows' total distances to their own clusters, and the means to the nearest other and to the noise.

    Labels from `first_noise` on are noise. A pair with no distance counts as the largest distance that there is.
    """
    search, sizes = pairwise_search(cloud), np.bincount(labels)
    farthest = _farthest(cloud)
    # At first every pair is the farthest. Each known pair then takes off its difference from that.
    found = np.full((3, len(cloud)), np.inf)
    found[_OWN] = farthest * sizes[labels]
    groups = np.zeros(len(cloud), np.int32) if cloud.groups is None else cloud.groups
    for kind, is_rival in ((_NEAREST, labels < first_noise), (_NOISE, labels >= first_noise)):
        rival_rows = np.bincount(groups, is_rival)[groups] - is_rival * sizes[labels]
        found[kind, rival_rows > 0] = farthest
    for part in slices(len(rows), search.queries_at_once):
        is_query, everyone = np.bincount(rows[part], minlength=len(cloud)) > 0, np.ones(len(cloud), bool)
        edges = joined(list(search.between(np.full(len(cloud), farthest), is_query, everyone)))
        cells = np.cumsum(is_query).take(edges.first) * len(sizes) + labels[edges.second]
        cells, savings = _sums_by_key(cells, farthest - edges.lengths)
        queries, clusters = np.divmod(cells, len(sizes))
        queries = np.flatnonzero(is_query)[queries - 1]
        is_own = clusters == labels[queries]
        found[_OWN, queries[is_own]] -= savings[is_own]
        kinds, means = np.where(clusters < first_noise, _NEAREST, _NOISE), farthest - savings / sizes[clusters]
        np.minimum.at(found, (kinds[~is_own], queries[~is_own]), means[~is_own])
    return np.maximum(found[:, rows], 0)


def _farthest(cloud: Cloud) -> float:
    if not isinstance(cloud, GivenDistances):
        return 1.0  # under Jaccard
    lengths = distinct_pairs(cloud.distances).lengths if isinstance(cloud.distances, Edges) else cloud.distances
    return float(lengths.max(initial=0, where=lengths < np.inf))


def _sums_by_key(keys: Ints, values: Floats) -> tuple[Ints, Numbers]:
    """Returns some keys, among them all whose values do not add up to 0, and their sums."""
    if keys.max() < 2 * len(keys):
        sums = np.bincount(keys, values)
        return np.flatnonzero(sums), sums[sums != 0]
    distinct, places = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(places, values)


def graph_layout(index: NeighborIndex, seed: int) -> Floats:
    """Returns a 2-D position for each point, from the graph of its nearest neighbours."""
    from dbscan_cli.engine.manifold.graph import neighbour_graph
    from dbscan_cli.engine.manifold.layout import lay_out

    status.begin("Laying out the graph")
    neighbours, lengths = search_of(index).nearest_lists(_NEIGHBOURS + 1)
    neighbours, lengths = neighbours[:, 1:].copy(), lengths[:, 1:]
    scale = lengths.max(initial=0, where=lengths < np.inf) or 1
    graph, rng = neighbour_graph(neighbours, (lengths / scale).astype(np.float32)), np.random.default_rng(seed)
    # Neighbours start near each other, or a cluster could end in several pieces.
    start = rng.normal(size=(len(neighbours), 2))
    neighbours = np.where(neighbours < 0, np.arange(len(neighbours))[:, None], neighbours)
    for _ in range(_SMOOTHINGS):
        start = start[neighbours].mean(axis=1)
    return lay_out(graph, start, _EPOCHS, rng)
