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

    def reversed(self) -> "Edges":
        return Edges(self.second, self.first, self.lengths)


def joined(parts: list[Edges]) -> Edges:
    return Edges(*map(np.concatenate, zip(*parts, strict=True)))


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


def merge_components(components: Ints, edges: Edges) -> tuple[Ints, Edges]:
    """Merges each component along one of its edges. Returns the new components, and the edges that form no cycle."""
    owners, chosen = np.unique(components[edges.first], return_index=True)
    edges = edges.select(chosen)
    following = np.arange(len(components), dtype=np.int32)
    lowest = following.copy()
    following[owners] = components[edges.second]
    # Pointer jumping. Every path ends in a cycle, whose lowest component becomes the root and drops its edge.
    for _ in range(len(owners).bit_length()):
        lowest, following = np.minimum(lowest, lowest[following]), following[following]
    roots = lowest[following]
    closes_cycle: Flags = roots[owners] == owners
    return roots[components], edges.select(~closes_cycle)
