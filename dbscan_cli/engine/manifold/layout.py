"""Step 4: lays the graph out in a few dimensions, by UMAP's stochastic gradient descent with a = b = 1."""

import numpy as np

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.manifold.graph import Graph
from dbscan_cli.native.lanes import stack_array
from dbscan_cli.native.runtime import Kernel, inline

DIMS = 4
_START_SPREAD = 3  # the standard deviation along the first axis
_NEGATIVE_SAMPLES = 5  # random points that repel, for each neighbour that attracts
_SOFTENING = 0.07  # limits the repulsion between very close points
_TASK_POINTS = 512


def lay_out(graph: Graph, start: Floats, epochs: int, seed: int) -> Floats:
    """Returns the points' positions, in as many dimensions as `start` has: at most DIMS.

    Each point moves only itself, against the previous epoch's positions, so the number of threads changes nothing.
    """
    size, dims = start.shape
    rng = np.random.default_rng(seed)
    positions = np.zeros((size, DIMS), np.float32)  # unused axes stay at 0
    positions[:, :dims] = start * (_START_SPREAD / (start[:, 0].std() or 1)) + rng.normal(0, 1e-3, start.shape)
    moved = np.empty_like(positions)
    for epoch in range(epochs):
        shuffled = positions.take(rng.permutation(size), axis=0)
        rate = 1 - epoch / epochs
        _move(-(-size // _TASK_POINTS), size, rate, graph, rng.random(size), positions, shuffled, moved)
        positions, moved = moved, positions
    return positions[:, :dims].astype(np.float64)


@Kernel
def _move(
    task: int, size: int, rate: float, graph: Graph, draws: Floats, positions: Floats, shuffled: Floats, moved: Floats
) -> None:
    """Runs one epoch. `draws` has a random number from 0 to 1 for each point."""
    here = stack_array(1, DIMS)
    for point in range(task * _TASK_POINTS, min((task + 1) * _TASK_POINTS, size)):
        for axis in range(DIMS):
            here[0, axis] = positions[point, axis]
        credit, stranger = draws[point], int(draws[point] * size)
        for edge in range(graph.starts[point], graph.stops[point]):
            # Systematic sampling: an edge is used with a probability equal to its weight.
            credit += graph.weights[edge]
            if credit < 1:
                continue
            credit -= 1
            neighbour = graph.targets[edge]
            _step_from(here, positions, neighbour, -2 * rate / (1 + _squared_distance(here, positions, neighbour)))
            for _ in range(_NEGATIVE_SAMPLES):
                stranger = stranger + 1 if stranger + 1 < size else 0
                squared = _squared_distance(here, shuffled, stranger)
                _step_from(here, shuffled, stranger, 2 * rate / ((_SOFTENING + squared) * (1 + squared)))
        for axis in range(DIMS):
            moved[point, axis] = here[0, axis]


@inline
def _squared_distance(here: Floats, positions: Floats, other: int) -> float:
    total = 0.0
    for axis in range(DIMS):
        difference = here[0, axis] - positions[other, axis]
        total += difference * difference
    return total


@inline
def _step_from(here: Floats, positions: Floats, other: int, factor: float) -> None:
    """Moves away from another point by a multiple of the distance, or towards it if that is negative."""
    for axis in range(DIMS):
        here[0, axis] += factor * (here[0, axis] - positions[other, axis])
