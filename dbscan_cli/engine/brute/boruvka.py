"""The minimum spanning tree under mutual reachability, by Borůvka's algorithm over cached candidate edges.

Each point keeps a short list of its lightest edges to other components, and a lower bound on all its other edges.
Components merge along listed edges while the bounds prove those are the lightest. Only then are lists recomputed.
"""

from collections.abc import Callable, Iterator

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.brute.knn import KnnPairs, Reachability
from dbscan_cli.engine.graph.components import Edges, joined, merge_components

EDGES_PER_POINT = 16

KnnByStrip = Callable[[Ints, Floats, float, Reachability], Iterator[tuple[Ints, KnnPairs]]]  # as in `knn.py`


class EdgeLists:
    """Each point's lightest edges to other components, as far as they are known."""

    def __init__(self, knn_by_strip: KnnByStrip, core_dists: Floats) -> None:
        self._knn_by_strip, self.core_dists = knn_by_strip, core_dists
        self.targets = np.zeros((len(core_dists), EDGES_PER_POINT), np.int32)
        self.weights = np.full((len(core_dists), EDGES_PER_POINT), np.inf)  # infinite for an empty entry
        self.bounds = core_dists.copy()  # a lower bound on each point's unlisted edges to other components

    def lightest_entries(self) -> Ints:
        """Returns the index of the lightest edge in each point's list."""
        return self.weights.argmin(axis=1)

    def refill(self, unsure: Flags, components: Ints, lightest: Floats) -> None:
        """Recomputes the lists of the `unsure` points. `lightest` is each component's lightest known edge."""
        core_dists, reachability = self.core_dists, Reachability(components, self.core_dists)
        strips = self._knn_by_strip(
            np.flatnonzero(unsure), np.isfinite(core_dists).astype(float), EDGES_PER_POINT, reachability
        )
        for strip, nearest in strips:
            listed = nearest.ranks < EDGES_PER_POINT
            owners, indices = strip[nearest.rows[listed]], nearest.ranks[listed]
            self.weights[strip] = np.inf
            self.weights[owners, indices] = np.maximum(nearest.reduced[listed], core_dists[owners])
            self.targets[owners, indices] = nearest.slots[listed]
            self.bounds[strip] = np.maximum(nearest.kth, core_dists[strip])


def spanning_tree(lists: EdgeLists) -> Edges:
    """Returns the edges between slots. Groups, time limits and infinite core distances can make it a forest."""
    core_dists = lists.core_dists
    slots = np.arange(len(core_dists), dtype=np.int32)
    components, found = slots, [Edges(slots[:0], slots[:0], core_dists[:0])]
    while True:
        lists.weights[components[lists.targets] == components[:, None]] = np.inf
        indices = lists.lightest_entries()
        edges = Edges(slots, lists.targets[slots, indices], lists.weights[slots, indices])
        lightest = np.full(len(core_dists), np.inf)
        np.minimum.at(lightest, components, edges.lengths)
        unsure = lists.bounds < lightest[components]
        is_sure = np.bincount(components, unsure, len(core_dists)) == 0
        proven = is_sure[components] & np.isfinite(edges.lengths) & (edges.lengths == lightest[components])
        if proven.any():
            components, joining = merge_components(components, edges.select(proven))
            found.append(joining)
            continue
        # Skip the largest component, since the others find its edges.
        unsure &= components != np.bincount(components).argmax()
        if not unsure.any():
            return joined(found)
        lists.refill(unsure, components, lightest)
