"""Borůvka's candidate edge lists for the wide search, initialised from the k-distance shortlists."""

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.graph.edge_lists import EDGES_PER_POINT, EdgeLists, Reachability
from dbscan_cli.engine.wide.scanner import Scanner, Shortlists
from dbscan_cli.engine.wide.shortlists import KnnQuery

_LOOK_AHEAD = 1.2  # searching a little past the lightest known edge saves work in later rounds


class ScannedEdgeLists(EdgeLists):
    """Edge lists filled by the kernel. Weights are lower bounds, made exact when they become a list's lightest."""

    def __init__(self, scanner: Scanner, core_dists: Floats, known: Shortlists | None) -> None:
        super().__init__(core_dists)
        self._scanner, self._is_exact = scanner, np.ones(self.weights.shape, bool)
        if known is not None:
            self._keep(known)

    def lightest_entries(self) -> Ints:
        indices = super().lightest_entries()
        slots = np.arange(len(indices))
        while True:
            slots = slots[~self._is_exact[slots, indices[slots]] & (self.weights[slots, indices[slots]] < np.inf)]
            if not len(slots):
                return indices
            lightest = slots, indices[slots]
            self.weights[lightest] = np.maximum(
                self.weights[lightest], self._scanner.exact(slots, self.targets[lightest])
            )
            self._is_exact[lightest] = True
            indices[slots] = self.weights[slots].argmin(axis=1)

    def refill(self, unsure: Flags, components: Ints, lightest: Floats) -> None:
        """Recomputes lists only up to each component's lightest known edge, since a small radius prunes sooner."""
        slots, lightest = np.flatnonzero(unsure), lightest.copy()
        goes_first = np.zeros(len(slots), bool)
        goes_first[np.unique(components[slots], return_index=True)[1]] = True
        goes_first &= lightest[components[slots]] == np.inf  # one point goes first, to give its component a bound
        for chosen in (slots[goes_first], slots[~goes_first]):
            caps, reachability = lightest[components] * _LOOK_AHEAD, Reachability(components, self.core_dists)
            query = KnnQuery(self._scanner, np.isfinite(self.core_dists).astype(float), 1, caps, reachability)
            for lists, nearest in query.solve(chosen, EDGES_PER_POINT):
                self._keep(lists)
                np.minimum.at(lightest, components[lists.slots], np.maximum(nearest, self.core_dists[lists.slots]))

    def _keep(self, lists: Shortlists) -> None:
        """Replaces some points' edges with the lightest in their shortlists."""
        slots, own = lists.slots, self.core_dists[lists.slots]
        lows = np.maximum(lists.lows, np.maximum(self.core_dists[lists.targets], own[:, None]))
        order = np.argsort(lows, axis=1)
        rows, kept = np.arange(len(slots))[:, None], order[:, :EDGES_PER_POINT]
        indices = slots[:, None], np.arange(kept.shape[1])
        self.weights[slots] = np.inf
        self.weights[indices], self.targets[indices] = lows[rows, kept], lists.targets[rows, kept]
        self._is_exact[indices] = lists.highs[rows, kept] <= lows[rows, kept]
        first_dropped = lows[rows, order[:, EDGES_PER_POINT : EDGES_PER_POINT + 1]].min(axis=1, initial=np.inf)
        self.bounds[slots] = np.maximum(np.minimum(lists.bounds, first_dropped), own)
