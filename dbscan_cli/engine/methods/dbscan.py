"""DBSCAN: finds the core points, connects them into clusters, and attaches the border points."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dbscan_cli.engine.arrays import Flags, Ints
from dbscan_cli.engine.borders import Border, attach
from dbscan_cli.engine.cloud import Cloud, Radius
from dbscan_cli.engine.clustering import NOISE, Clustering
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import Capability, DensityMethod, Fit, Trained, no_points
from dbscan_cli.engine.search import Search
from dbscan_cli.progress import status
from dbscan_cli.threads import for_each, in_parallel, slices

if TYPE_CHECKING:
    from dbscan_cli.engine.graph.spanning_tree import SpanningTree

# With many rows in few dimensions, a new k-d tree search is faster than cutting a spanning tree that is at hand.
_FEW_DIMS, _FEW_ROWS = 3, 20_000


@dataclass(frozen=True, kw_only=True)
class DBSCAN(DensityMethod):
    name = "dbscan"
    title = "DBSCAN"
    supports = frozenset(
        {
            Capability.FIXED_EPS,
            Capability.ROLES,
            Capability.BORDER,
            Capability.TIME,
            Capability.K_DISTANCES,
            Capability.ANY_METRIC,
            Capability.DASK,
        }
    )
    compared_eps_factors = (0.5, 0.7, 1, 1.4, 2)

    border: Border = Border.NEAREST

    def fit(self, index: NeighborIndex) -> Fit:
        if not len(index.cloud):
            return Fit(self, no_points(), index)
        eps = self.required_eps()
        tree = index.known_spanning_tree(self.min_samples)
        if tree is not None and (index.cloud.dims > _FEW_DIMS or len(index.cloud) <= _FEW_ROWS):
            clustering = _from_tree(tree, eps, self.border)
        else:
            clustering = dbscan(index.search(eps, self.min_samples), eps, self.min_samples, self.border)
        return Fit(self, clustering, index)

    def predict(self, trained: Trained, new: Cloud) -> Fit:
        return self._predict_by_core_points(trained, new, self.border)

    def for_tracking(self) -> Self:
        return replace(self, border=Border.NEAREST)

    def report(self) -> dict[str, Any]:
        return super().report() | {"border_rule": str(self.border)}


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
    # With weights a count does not show that a point has no neighbours: they may weigh nothing.
    alone = 1 if search.cloud.weights is None else -1

    def classify(part: slice) -> None:
        core[part] = counts[part] >= min_weight
        border_candidates[part] = ~core[part] & (counts[part] > alone)

    for_each(classify, slices(len(counts), 2**18))
    return core, border_candidates


def _number_clusters(search: Search, first_rows: Ints, core: Flags) -> Clustering:
    """Numbers the clusters in the order of their first core rows, and returns the labels in row order."""
    rows, parts = search.rows, slices(len(first_rows), 2**17)
    leaders = np.sort(np.concatenate([*in_parallel(lambda part: rows[part][first_rows[part] == rows[part]], parts)]))
    numbers = np.empty(len(rows) + 1, np.int32)
    numbers[leaders], numbers[NOISE] = np.arange(len(leaders)), NOISE
    # Random writes are the cost here, so one write stores both the label and, in its lowest bit, the role.
    packed = np.empty(len(rows), np.int32)
    core_rows = np.empty(len(rows), bool)

    def scatter(part: slice) -> None:
        packed[rows[part].astype(np.intp)] = numbers.take(first_rows[part]) << 1 | core[part]

    def unpack(part: slice) -> None:
        core_rows[part] = packed[part] & 1
        packed[part] >>= 1

    for step in (scatter, unpack):
        for_each(step, parts)
    return Clustering(packed, len(leaders), core_rows)
