"""Step 3: the neighbour graph, weighted as in UMAP (McInnes, Healy and Melville 2018), and votes along its edges."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.native.runtime import Kernel, inline
from dbscan_cli.threads import for_each, slices

_BISECTIONS = 14
_LEAST_WEIGHT = 1e-6
_VOTING_TASKS = 16
_SMOOTHING_ROUNDS = 2


class Graph(NamedTuple):
    """An undirected graph as adjacency lists. A point's edges are those from its start to its stop."""

    starts: Ints
    stops: Ints
    degrees: Floats  # [point]: the total weight of its edges
    targets: Ints
    weights: Floats  # from 0 to 1


class Votes(NamedTuple):
    """What each point's neighbours are labelled. Noise does not vote."""

    winners: Ints  # the label with the most edge weight; NOISE if there is none
    for_winner: Floats  # that weight
    for_own: Floats  # the weight for the point's own label


def neighbour_graph(neighbours: Ints, lengths: Floats) -> Graph:
    """Returns the graph of each point's neighbours, which are listed nearest first, with -1 for a missing one."""
    size, count = neighbours.shape
    weights = np.empty((size, count), np.float32)
    for_each(lambda part: np.copyto(weights[part], _memberships(lengths[part])), slices(size, 2048))
    capacities = np.full(size, count)  # a point's own edges, and then those that lead to it
    np.add.at(capacities, neighbours.ravel(), 1)
    starts, total = capacities.cumsum() - capacities, capacities.sum()
    graph = Graph(starts, starts.copy(), np.zeros(size), np.empty(total, np.int32), np.empty(total, np.float32))
    _symmetrise(1, size, count, neighbours, weights, graph)
    return graph


def _memberships(lengths: Floats) -> Floats:
    """Returns weights that fall exponentially from 1 at the nearest neighbour, and add up to log2 of their number."""
    excess = np.nan_to_num(lengths, posinf=1e20)
    excess -= excess[:, :1]
    # Bisects the logarithm of each point's rate of decay.
    rates, step = np.ones((len(lengths), 1), np.float32), 2.0**16
    for _ in range(_BISECTIONS):
        is_too_flat = np.exp(-rates * excess).sum(axis=1, keepdims=True) > np.log2(lengths.shape[1] + 1)
        rates *= np.where(is_too_flat, step, 1 / step)
        step **= 0.5
    return np.maximum(np.exp(-rates * excess), _LEAST_WEIGHT)


@Kernel
def _symmetrise(_task: int, size: int, count: int, neighbours: Ints, weights: Floats, graph: Graph) -> None:
    """Adds each edge in both directions. If each end lists the other, the weights combine as probabilities do."""
    for point in range(size):
        for rank in range(count):
            other, weight, back = neighbours[point, rank], weights[point, rank], 0.0
            if other < 0:
                continue
            for other_rank in range(count):
                if neighbours[other, other_rank] == point:
                    back = weights[other, other_rank]
            _add_edge(graph, point, other, weight + back - weight * back)
            if back == 0:
                _add_edge(graph, other, point, weight)


@inline
def _add_edge(graph: Graph, point: int, other: int, weight: float) -> None:
    graph.targets[graph.stops[point]], graph.weights[graph.stops[point]] = other, weight
    graph.stops[point] += 1
    graph.degrees[point] += weight


def votes(graph: Graph, labels: Ints, points: Ints | None = None) -> Votes:
    """Returns the votes of the neighbours of these points, or of all."""
    points = np.arange(len(labels)) if points is None else points
    result = Votes(np.full(len(points), NOISE, np.int32), np.zeros(len(points)), np.zeros(len(points)))
    tasks = min(_VOTING_TASKS, 1 + len(points) // 4096)
    _count_votes(tasks, tasks, len(points), points, graph, labels, np.zeros((tasks, labels.max() + 1)), result)
    return result


def spread(graph: Graph, labels: Ints) -> Ints:
    """Returns the labels with noise given its neighbours' label, round by round, as far as the edges reach."""
    labels = labels.copy()
    while len(noise := np.flatnonzero(labels == NOISE)):
        labels[noise] = winners = votes(graph, labels, noise).winners
        if winners.max() == NOISE:
            break
    return labels


def smoothed(graph: Graph, labels: Ints) -> Ints:
    """Returns the labels after each point has taken that of its neighbours a few times, which tidies the boundaries."""
    for _ in range(_SMOOTHING_ROUNDS):
        found = votes(graph, labels)
        labels = np.where(found.for_winner > found.for_own, found.winners, labels)
    return labels


@Kernel
def _count_votes(
    task: int, tasks: int, size: int, points: Ints, graph: Graph, labels: Ints, tally: Floats, result: Votes
) -> None:
    for index in range(size * task // tasks, size * (task + 1) // tasks):
        point = points[index]
        for edge in range(graph.starts[point], graph.stops[point]):
            label = labels[graph.targets[edge]]
            if label != NOISE:
                tally[task, label] += graph.weights[edge]
        if labels[point] != NOISE:
            result.for_own[index] = tally[task, labels[point]]
        for edge in range(graph.starts[point], graph.stops[point]):
            label = labels[graph.targets[edge]]
            if label != NOISE:
                if tally[task, label] > result.for_winner[index]:
                    result.winners[index], result.for_winner[index] = label, tally[task, label]
                tally[task, label] = 0
