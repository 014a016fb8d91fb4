"""The minimum spanning tree under mutual reachability, by Borůvka's algorithm over cached candidate edges.

Each point keeps a short list of its lightest edges to other components, and a lower bound on all its other edges.
Components merge along listed edges while the bounds prove those are the lightest. Only then are lists recomputed.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.graph.components import Edges, joined, merge_components

EDGES_PER_POINT = 16


class Reachability(NamedTuple):
    """Makes a query use reachability distance, max(core(b), d(a, b)), and ignore points of the same component."""

    components: Ints
    core_dists: Floats


class EdgeLists(ABC):
    """Each point's lightest edges to other components, as far as they are known."""

    def __init__(self, core_dists: Floats) -> None:
        self.core_dists = core_dists
        self.targets = np.zeros((len(core_dists), EDGES_PER_POINT), np.int32)
        self.weights = np.full((len(core_dists), EDGES_PER_POINT), np.inf)  # infinite for an empty entry
        self.bounds = core_dists.copy()  # a lower bound on each point's unlisted edges to other components

    def lightest_entries(self) -> Ints:
        """Returns the index of the lightest edge in each point's list."""
        return self.weights.argmin(axis=1)

    @abstractmethod
    def refill(self, unsure: Flags, components: Ints, lightest: Floats) -> None:
        """Recomputes the lists of the `unsure` points. `lightest` is each component's lightest known edge."""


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
