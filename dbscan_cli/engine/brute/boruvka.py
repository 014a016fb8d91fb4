"""The minimum spanning tree under mutual reachability, by Borůvka's algorithm over short lists of edges.

Each point lists its lightest edges to other components, and knows a bound on all that it has not listed. Components
join along listed edges for as long as the bounds prove those the lightest. Only then are distances computed again.
"""

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.brute.kdist import Reachability, nearest_by_strip
from dbscan_cli.engine.brute.pairs import PairFinder
from dbscan_cli.engine.graph.edges import Edges

LISTED = 16


class EdgeLists:
    """Each point's lightest edges to other components, as far as they are known."""

    def __init__(self, finder: PairFinder, cores: Floats) -> None:
        self.finder, self.cores = finder, cores
        self.targets = np.zeros((len(cores), LISTED), np.int32)
        self.weights = np.full((len(cores), LISTED), np.inf)  # infinite where there is none
        self.bounds = cores.copy()  # no other edge to another component is lighter

    def lightest_places(self) -> Ints:
        """Returns where each list has its lightest edge."""
        return self.weights.argmin(axis=1)

    def list_again(self, unsure: Flags, components: Ints, lightest: Floats) -> None:
        """Makes the unsure points' lists anew. `lightest` is each component's lightest known edge."""
        cores, reachability = self.cores, Reachability(components, self.cores)
        strips = nearest_by_strip(
            self.finder, np.flatnonzero(unsure), np.isfinite(cores).astype(float), LISTED, reachability
        )
        for strip, nearest in strips:
            listed = nearest.ranks < LISTED
            owners, places = strip[nearest.rows[listed]], nearest.ranks[listed]
            self.weights[strip] = np.inf
            self.weights[owners, places] = np.maximum(nearest.reduced[listed], cores[owners])
            self.targets[owners, places] = nearest.slots[listed]
            self.bounds[strip] = np.maximum(nearest.kth, cores[strip])


def spanning_tree(lists: EdgeLists) -> Edges:
    """Returns the edges by slot, as reduced distances. Groups, time and infinite cores may leave several trees."""
    cores = lists.cores
    slots = np.arange(len(cores), dtype=np.int32)
    components, found = slots, [Edges(slots[:0], slots[:0], cores[:0])]
    while True:
        lists.weights[components[lists.targets] == components[:, None]] = np.inf
        places = lists.lightest_places()
        edges = Edges(slots, lists.targets[slots, places], lists.weights[slots, places])
        lightest = np.full(len(cores), np.inf)
        np.minimum.at(lightest, components, edges.lengths)
        unsure = lists.bounds < lightest[components]
        is_sure = np.bincount(components, unsure, len(cores)) == 0
        proven = is_sure[components] & np.isfinite(edges.lengths) & (edges.lengths == lightest[components])
        if proven.any():
            components, joining = _joined(components, edges.select(proven))
            found.append(joining)
            continue
        # The others will find the largest component's edges.
        unsure &= components != np.bincount(components).argmax()
        if not unsure.any():
            first, second, lengths = zip(*found, strict=True)
            return Edges(np.concatenate(first), np.concatenate(second), np.concatenate(lengths))
        lists.list_again(unsure, components, lightest)


def reach_distances(finder: PairFinder, cores: Floats) -> Floats:
    """Returns the least reduced distance at which each point has another, core point in reach."""
    slots, result = np.arange(len(cores)), np.full(len(cores), np.inf)
    for strip, nearest in nearest_by_strip(
        finder, slots, np.isfinite(cores).astype(float), 1, Reachability(slots, cores)
    ):
        result[strip] = nearest.kth
    return result


def _joined(components: Ints, edges: Edges) -> tuple[Ints, Edges]:
    """Joins each component along one of its edges. Returns the new components, and the edges that close no cycle."""
    owners, chosen = np.unique(components[edges.first], return_index=True)
    edges = edges.select(chosen)
    following = np.arange(len(components), dtype=np.int32)
    lowest = following.copy()
    following[owners] = components[edges.second]
    # Every path ends in a cycle, whose lowest component names them all and drops its own edge.
    for _ in range(len(owners).bit_length()):
        lowest, following = np.minimum(lowest, lowest[following]), following[following]
    roots = lowest[following]
    closes_cycle: Flags = roots[owners] == owners
    return roots[components], edges.select(~closes_cycle)
