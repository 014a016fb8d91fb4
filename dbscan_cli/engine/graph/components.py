"""Edge lists and their connected components."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints


class Edges(NamedTuple):
    first: Ints
    second: Ints
    lengths: Floats

    def select(self, chosen: Flags | Ints | slice) -> "Edges":
        return Edges(self.first[chosen], self.second[chosen], self.lengths[chosen])


def merged(roots: Ints, first: Ints, second: Ints) -> Ints:
    """A vectorised union-find. Adds edges to `roots`, which maps each item to the lowest item of its component."""
    while len(first):
        first, second = roots[first], roots[second]
        apart = first != second
        first, second = first[apart], second[apart]
        if len(first):
            roots = roots.copy()  # other threads may be reading the old map
            np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second))
            while (roots != (shorter := roots[roots])).any():
                roots = shorter
    return roots


def lowest_in_set(roots: Ints, values: Ints) -> Ints:
    """Returns, for each item, the minimum of `values` over its component."""
    lowest = values.copy()
    np.minimum.at(lowest, roots, values)
    return lowest[roots]
