"""Connected components over arrays of edges."""

import numpy as np

from dbscan_cli.engine.arrays import Ints


def merged(roots: Ints, first: Ints, second: Ints) -> Ints:
    """Returns `roots`, which maps each item to the lowest of its set, with the edges `first`–`second` added."""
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
    """Returns, for each item, the lowest of its set's values."""
    lowest = values.copy()
    np.minimum.at(lowest, roots, values)
    return lowest[roots]
