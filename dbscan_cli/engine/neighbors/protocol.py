"""What the methods ask of a neighbour search."""

from typing import Any, Protocol

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud, Radius
from dbscan_cli.threads import for_each, slices


class Grower(Protocol):
    """Clusters that claim only free points, and grow only through those whose count reaches their threshold."""

    labels: Ints  # the slot of each point's seed, or -1 while it is free
    core: Flags

    def grow(self, seeds: Ints, thresholds: Floats) -> None:
        """Each seed in turn starts a cluster, if it is free and its free neighbours weigh its threshold."""


class Search(Protocol):
    """A search keeps the points in an order of its own. Every array here is indexed by that order's slots."""

    cloud: Cloud
    rows: Ints  # the row in each slot

    def count(self, radius: Radius, min_weight: float) -> Floats:
        """The weight of each point's neighbours, itself included. Exact if `min_weight` is infinite.

        Otherwise a count is only on the right side of `min_weight`, and those below it are never too low.
        """

    def connect(self, radius: Radius, core: Flags) -> Ints:
        """For each core point, the first row among the core points connected to it; -1 for the others."""

    def lowest_label(self, radius: Radius, labels: Ints, border_candidates: Flags) -> tuple[Ints, Flags]:
        """`labels`, with each seeker given the lowest in its reach; and the seekers that reach several."""

    def next_nearest_label(self, radius: Radius, labels: Ints, slots: Ints, above: Ints) -> Ints:
        """Returns, for each of `slots`, the lowest label above its `above` among its nearest labelled points, or -1.

        The nearest are those in the radius whose distance is within `radius.slack` of the least.
        """

    def k_distances(self, min_weight: float) -> Floats:
        """The least total of the norm within which each point has `min_weight` weight, or infinity."""

    def grower(self, radius: Radius, counts: Floats) -> Grower | None:
        """None if this search cannot do it at this reach."""


def in_row_order(search: Search, values: Any) -> Any:
    result = np.empty_like(values)
    for_each(lambda part: result.put(search.rows[part], values[part]), slices(len(values), 2**17))
    return result
