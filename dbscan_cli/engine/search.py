"""What the methods ask of a neighbour search.

A search reorders the points so that neighbours lie together in memory. A "slot" is a place in that order, as a "row"
is a place in the cloud. `search.rows[slot]` gives the row, and `in_row_order` converts a whole array.
"""

from typing import Any, Protocol

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud, Radius
from dbscan_cli.engine.graph.edges import Edges
from dbscan_cli.threads import for_each, slices


class Search(Protocol):
    """Answers questions about the neighbours of all points at once. Arrays are indexed by slot; labels are int32."""

    cloud: Cloud
    rows: Ints  # the row in each slot

    def count(self, radius: Radius, min_weight: float) -> Floats:
        """Returns the weight of each point's neighbours, itself included. Exact if `min_weight` is infinite.

        Otherwise a count is only on the right side of `min_weight`, and those below it are never too low.
        """

    def connect(self, radius: Radius, core: Flags) -> Ints:
        """Returns, for each core point, the first row among the core points connected to it; -1 for the others."""

    def lowest_label(self, radius: Radius, labels: Ints, border_candidates: Flags) -> tuple[Ints, Flags]:
        """Returns `labels` with each candidate given the lowest in its radius, and which candidates had several."""

    def nearest_distances(self, limit: float, labels: Ints, queries: Flags) -> Floats:
        """Returns, for each query in the order of the slots, the reduced distance to the nearest labelled point.

        It is `limit`, which may be infinite, if none is nearer.
        """

    def next_label(self, reduced_radii: Floats, labels: Ints, slots: Ints, above: Ints) -> Ints:
        """Returns, for each of `slots`, the lowest label in its own radius that is above its `above`, or -1."""

    def k_distances(self, min_weight: float) -> Floats:
        """Returns the least reduced distance within which each point's neighbours weigh `min_weight`, or infinity."""

    def spanning_tree(self, cores: Floats) -> Edges:
        """Returns a minimum spanning forest under max(cores[a], cores[b], d(a, b)), all as reduced distances."""

    def reach_distances(self, cores: Floats) -> Floats:
        """Returns, for each point a, the least max(cores[b], d(a, b)) over the others: where it stops being noise."""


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
