"""DBSCAN: find the core points, connect them, attach the borders."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

import numpy as np

from dbscan_cli.engine.arrays import Flags, Ints
from dbscan_cli.engine.cloud import Radius
from dbscan_cli.engine.clustering import NOISE, Clustering
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import DensityMethod, Feature, Fit, no_points
from dbscan_cli.engine.nearest import nearest_labels
from dbscan_cli.engine.search import Search
from dbscan_cli.progress import status
from dbscan_cli.threads import for_each, slices

if TYPE_CHECKING:
    from dbscan_cli.engine.graph.spanning_tree import SpanningTree

# With many rows in few dimensions, the k-d tree finds the clusters afresh sooner than a spanning tree is cut.
_FEW_DIMS, _FEW_ROWS = 3, 20_000


class Border(StrEnum):
    NEAREST = "nearest"
    FIRST = "first"
    NOISE = "noise"


@dataclass(frozen=True, kw_only=True)
class DBSCAN(DensityMethod):
    name = "dbscan"
    title = "DBSCAN"
    supports = frozenset({Feature.FIXED_EPS, Feature.ROLES, Feature.TIME, Feature.DASK})
    compared_eps_factors = (0.5, 0.7, 1, 1.4, 2)

    border: Border = Border.NEAREST

    def fit(self, index: NeighborIndex) -> Fit:
        if not len(index.cloud):
            return Fit(self, no_points(), None)
        eps = self.required_eps()
        tree = index.known_spanning_tree(self.min_samples)
        if tree is not None and (index.cloud.dims > _FEW_DIMS or len(index.cloud) <= _FEW_ROWS):
            clustering = _from_tree(tree, eps, self.border)
        else:
            clustering = dbscan(index.search(eps, self.min_samples), eps, self.min_samples, self.border)
        return Fit(self, clustering, index.cloud.weights)


def dbscan(search: Search, eps: float, min_samples: int, border: Border = Border.NEAREST) -> Clustering:
    radius = search.cloud.radius(eps)
    status.begin("Finding core points")
    core, border_candidates = find_core_points(search, radius, min_samples)
    status.begin("Connecting core points")
    first_rows = search.connect(radius, core)
    status.begin("Attaching border points")
    first_rows = attach(search, radius, first_rows, border_candidates, border)
    return _number_clusters(search, first_rows, core)


def _from_tree(tree: "SpanningTree", eps: float, border: Border) -> Clustering:
    """Cuts the spanning tree at eps, so that only the border points need a search."""
    search, radius = tree.search, tree.search.cloud.radius(eps)
    core, first_rows = tree.cut(radius)
    status.begin("Attaching border points")
    return _number_clusters(search, attach(search, radius, first_rows, ~core, border), core)


def find_core_points(search: Search, radius: Radius, min_samples: int) -> tuple[Flags, Flags]:
    """Returns the core points, and the border candidates: the other points that may have a neighbour."""
    min_weight = search.cloud.min_weight(min_samples)
    counts = search.count(radius, min_weight)
    core, border_candidates = np.empty(len(counts), bool), np.empty(len(counts), bool)
    # With weights a count cannot tell who is alone: the neighbours may weigh nothing.
    alone = 1 if search.cloud.weights is None else -1

    def sort_out(part: slice) -> None:
        core[part] = counts[part] >= min_weight
        border_candidates[part] = ~core[part] & (counts[part] > alone)

    for_each(sort_out, slices(len(counts), 2**18))
    return core, border_candidates


def attach(search: Search, radius: Radius, labels: Ints, border_candidates: Flags, border: Border) -> Ints:
    """Gives each candidate the label of a labelled point in its radius, if there is one. All arrays are by slot."""
    if border is Border.NOISE:
        return labels
    result, contested = search.lowest_label(radius, labels, border_candidates)
    if border is Border.NEAREST and contested.any():
        result[contested] = nearest_labels(search, labels, contested, radius)
    return result


def _number_clusters(search: Search, first_rows: Ints, core: Flags) -> Clustering:
    rows = search.rows
    leaders = np.sort(rows[first_rows == rows])
    numbers = np.empty(len(rows) + 1, np.int32)
    numbers[leaders], numbers[NOISE] = np.arange(len(leaders)), NOISE
    # Random writes are the cost here, so the role rides along in the label's lowest bit.
    packed = np.empty(len(rows), np.int32)
    core_rows = np.empty(len(rows), bool)

    def scatter(part: slice) -> None:
        packed[rows[part].astype(np.intp)] = numbers.take(first_rows[part]) << 1 | core[part]

    def unpack(part: slice) -> None:
        core_rows[part] = packed[part] & 1
        packed[part] >>= 1

    for step in (scatter, unpack):
        for_each(step, slices(len(rows), 2**17))
    return Clustering(packed, len(leaders), core_rows)
