"""Keeps Borůvka's lists of edges for wide vectors. They start as the k-distances' own lists."""

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.brute.boruvka import LISTED, EdgeLists
from dbscan_cli.engine.brute.kdist import Reachability
from dbscan_cli.engine.wide.scanner import Scanner, Shortlists
from dbscan_cli.engine.wide.shortlists import Question

_LOOK_AHEAD = 1.2  # listing a little beyond the lightest known edge serves the next rounds too


class ScannedEdgeLists(EdgeLists):
    """Lists edges with the kernel. A weight is only a lower bound until it is the lightest of its list."""

    def __init__(self, scanner: Scanner, cores: Floats, known: Shortlists | None) -> None:
        super().__init__(scanner, cores)
        self._scanner, self._is_exact = scanner, np.ones(self.weights.shape, bool)
        if known is not None:
            self._keep(known)

    def lightest_places(self) -> Ints:
        places = super().lightest_places()
        slots = np.arange(len(places))
        while True:
            slots = slots[~self._is_exact[slots, places[slots]] & (self.weights[slots, places[slots]] < np.inf)]
            if not len(slots):
                return places
            lightest = slots, places[slots]
            self.weights[lightest] = np.maximum(
                self.weights[lightest], self.finder.exact(slots, self.targets[lightest])
            )
            self._is_exact[lightest] = True
            places[slots] = self.weights[slots].argmin(axis=1)

    def list_again(self, unsure: Flags, components: Ints, lightest: Floats) -> None:
        """Lists only as far as each component's lightest known edge, since a short reach rules pairs out sooner."""
        slots, lightest = np.flatnonzero(unsure), lightest.copy()
        is_scout = np.zeros(len(slots), bool)
        is_scout[np.unique(components[slots], return_index=True)[1]] = True
        is_scout &= lightest[components[slots]] == np.inf  # one point finds an edge for a component that knows none
        for chosen in (slots[is_scout], slots[~is_scout]):
            caps, reachability = lightest[components] * _LOOK_AHEAD, Reachability(components, self.cores)
            question = Question(self._scanner, np.isfinite(self.cores).astype(float), 1, caps, reachability)
            for lists, nearest in question.answers(chosen, LISTED):
                self._keep(lists)
                np.minimum.at(lightest, components[lists.slots], np.maximum(nearest, self.cores[lists.slots]))

    def _keep(self, lists: Shortlists) -> None:
        """Replaces some points' edges with the lightest in their shortlists."""
        slots, own = lists.slots, self.cores[lists.slots]
        lows = np.maximum(lists.lows, np.maximum(self.cores[lists.targets], own[:, None]))
        order = np.argsort(lows, axis=1)
        rows, kept = np.arange(len(slots))[:, None], order[:, :LISTED]
        places = slots[:, None], np.arange(kept.shape[1])
        self.weights[slots] = np.inf
        self.weights[places], self.targets[places] = lows[rows, kept], lists.targets[rows, kept]
        self._is_exact[places] = lists.highs[rows, kept] <= lows[rows, kept]
        first_dropped = lows[rows, order[:, LISTED : LISTED + 1]].min(axis=1, initial=np.inf)
        self.bounds[slots] = np.maximum(np.minimum(lists.bounds, first_dropped), own)
