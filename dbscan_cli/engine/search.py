"""The `Search` protocol: the neighbour queries that the clustering methods are built from.

A search reorders the points so that neighbours are close in memory. A "slot" is an index in that order, and a "row" is
an index in the cloud. `search.rows[slot]` gives the row, and `in_row_order` converts a whole array.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud, Radius
from dbscan_cli.engine.graph.components import Edges
from dbscan_cli.threads import for_each, slices


class Nearest(NamedTuple):
    """The nearest labelled point of each query point. Distances are reduced, and capped at the query's limit."""

    slots: Ints  # the query points, in ascending order
    reduced: Floats  # the distance to the nearest
    targets: Ints  # its slot, if `runner_up` is larger than `reduced`
    runner_up: Floats  # a lower bound on the distance to the second nearest

    @staticmethod
    def without_targets(queries: Flags, reduced: Floats) -> "Nearest":
        """Returns the result of a search that finds only distances, so that every nearest point may be tied."""
        return Nearest(np.flatnonzero(queries), reduced, np.full(len(reduced), -1, np.int32), runner_up=reduced)

    def select(self, chosen: Flags) -> "Nearest":
        if chosen.all():
            return self
        return Nearest(self.slots[chosen], self.reduced[chosen], self.targets[chosen], self.runner_up[chosen])


class Search(Protocol):
    """Runs neighbour queries for all points at once. Arrays are indexed by slot. Labels are int32, -1 for none."""

    cloud: Cloud
    rows: Ints  # the row in each slot
    is_tree: bool  # a tree's queries get slower with min-samples, unlike those of brute force

    def count(self, radius: Radius, min_weight: float, chosen: Flags | None = None) -> Floats:
        """Returns the total weight within the radius of each (chosen) point, including its own.

        Counts are exact if `min_weight` is infinite. Otherwise the search may stop early: a count reaches `min_weight`
        exactly when the true count does, and a count below it is an upper bound.
        """

    def connect(self, radius: Radius, core: Flags) -> Ints:
        """Finds the connected components of the core points. Labels each with its lowest row, and other points -1."""

    def lowest_label(self, radius: Radius, labels: Ints, border_candidates: Flags) -> tuple[Ints, Flags]:
        """Gives each candidate the lowest label within its radius. Also returns which ones saw several labels."""

    def nearest_points(self, limit: float, labels: Ints, queries: Flags) -> Nearest:
        """Finds each query point's nearest labelled point, up to the reduced distance `limit`."""

    def next_label(self, reduced_radii: Floats, labels: Ints, slots: Ints, above: Ints) -> Ints:
        """Returns, for each of `slots`, the lowest label greater than `above` within its own radius, or -1."""

    def k_distances(self, min_weight: float, chosen: Flags | None = None) -> Floats:
        """Returns the smallest reduced radius around each (chosen) point that holds `min_weight`, or infinity."""

    def spanning_tree(self, core_dists: Floats) -> Edges:
        """Returns the minimum spanning forest under mutual reachability: max(core(a), core(b), d(a, b)), reduced."""

    def reach_distances(self, core_dists: Floats) -> Floats:
        """Returns, for each point a, the minimum over b ≠ a of max(core(b), d(a, b)): when a core point reaches it."""


def in_row_order(search: Search, values: Any) -> Any:
    """Reorders an array from slots to rows."""
    result = np.empty_like(values)
    for_each(lambda part: result.put(search.rows[part], values[part]), slices(len(values), 2**17))
    return result


def in_slot_order(search: Search, values: Any) -> Any:
    """Reorders an array from rows to slots."""
    result = np.empty_like(values)
    for_each(lambda part: values.take(search.rows[part], out=result[part], mode="clip"), slices(len(values), 2**17))
    return result
