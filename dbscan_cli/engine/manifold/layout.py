"""Step 4: lays the graph out in a few dimensions, by UMAP's stochastic gradient descent with a = b = 1."""

import numpy as np

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.manifold.graph import Graph
from dbscan_cli.native.runtime import Kernel, inline

DIMS = 4
_START_SPREAD = 3  # the standard deviation along the first axis
_NEGATIVE_SAMPLES = 5  # random points that repel, for each neighbour that attracts
_SOFTENING = 0.07  # limits the repulsion between very close points
_TASK_POINTS = 512

Vector = tuple[float, float, float, float]  # unlike an array, it stays in registers


def lay_out(graph: Graph, start: Floats, epochs: int, rng: np.random.Generator) -> Floats:
    """Returns the points' positions, in as many dimensions as `start` has: at most DIMS.

    Each point moves only itself, against the previous epoch's positions, so the number of threads changes nothing.
    """
    size, dims = start.shape
    positions = np.zeros((size, DIMS))  # unused axes stay at 0
    positions[:, :dims] = start * (_START_SPREAD / (start[:, 0].std() or 1)) + rng.normal(0, 1e-3, start.shape)
    moved = np.empty_like(positions)
    for epoch in range(epochs):
        shuffled = positions.take(rng.permutation(size), axis=0)
        rate = 1 - epoch / epochs
        _move(-(-size // _TASK_POINTS), size, rate, graph, rng.random(size), positions, shuffled, moved)
        positions, moved = moved, positions
    return positions[:, :dims]


@Kernel
def _move(
    task: int, size: int, rate: float, graph: Graph, draws: Floats, positions: Floats, shuffled: Floats, moved: Floats
) -> None:
    """Runs one epoch. `draws` has a random number from 0 to 1 for each point."""
    for point in range(task * _TASK_POINTS, min((task + 1) * _TASK_POINTS, size)):
        here = _row(positions, point)
        credit, stranger = draws[point], int(draws[point] * size)
        for edge in range(graph.starts[point], graph.stops[point]):
            # Systematic sampling: an edge is used with a probability equal to its weight.
            credit += graph.weights[edge]
            if credit < 1:
                continue
            credit -= 1
            offset, squared = _offset(here, _row(positions, graph.targets[edge]))
            target = _plus(here, offset, -2 * rate / (1 + squared))
            for _ in range(_NEGATIVE_SAMPLES):
                stranger = stranger + 1 if stranger + 1 < size else 0
                offset, squared = _offset(here, _row(shuffled, stranger))
                target = _plus(target, offset, 2 * rate / ((_SOFTENING + squared) * (1 + squared)))
            here = target
        moved[point, 0], moved[point, 1], moved[point, 2], moved[point, 3] = here


@inline
def _row(positions: Floats, point: int) -> Vector:
    return positions[point, 0], positions[point, 1], positions[point, 2], positions[point, 3]


@inline
def _offset(here: Vector, other: Vector) -> tuple[Vector, float]:
    """Returns `here - other`, and its squared length."""
    x, y, z, w = here[0] - other[0], here[1] - other[1], here[2] - other[2], here[3] - other[3]
    return (x, y, z, w), (x * x + y * y) + (z * z + w * w)


@inline
def _plus(a: Vector, b: Vector, factor: float) -> Vector:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2], a[3] + factor * b[3]
