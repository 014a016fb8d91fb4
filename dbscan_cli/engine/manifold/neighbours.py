"""Step 2: approximate nearest neighbours from an inverted file. A query searches only the nearest k-means cells."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.clustering import sums_by_label
from dbscan_cli.engine.metrics import L1, L2, Metric
from dbscan_cli.native.lanes import LANES, Lanes, absolute, less, load, lowest_bit, maximum, store
from dbscan_cli.native.runtime import Kernel, inline

_CELL_ROWS = 256  # on average
_PROBES, _QUICK_PROBES = 16, 8  # cells searched for each query
_EXACT_ROWS = 2 * _PROBES * _CELL_ROWS  # up to this many rows make one cell, so the search is exact
_TRAINING_ROWS, _ITERATIONS = 24, 2  # of k-means: rows for each cell, and passes over them
_TASK_ROWS = 64


class Neighbours(NamedTuple):
    """Each query's nearest points, nearest first. Where too few were found, the rest are -1 at infinity."""

    points: Ints
    reduced: Floats  # reduced distances


class _CellBlocks(NamedTuple):
    """The points of each cell, in blocks of LANES."""

    starts: Ints  # [cell]: its first block
    points: Ints  # [block, lane]
    coords: Floats  # [block * dims + axis, lane]: infinite in unused lanes


class InvertedFile:
    """Vectors arranged by cell for searching. `cells` is their partition, from `k_means_cells`.

    A quick one searches fewer cells. Its vectors move to their nearest centres, so that each still finds itself.
    """

    def __init__(self, vectors: Floats, cells: Ints, norm: int, is_quick: bool = False) -> None:
        cells = np.unique(cells, return_inverse=True)[1]
        centres = _means(vectors, cells)
        if is_quick:
            used, cells = np.unique(exact_nearest(centres, vectors, 1, norm).points[:, 0], return_inverse=True)
            centres = centres[used]
        self._centres, self._blocks, self._norm = centres, _blocks(vectors, cells), norm
        self._probes = min(_QUICK_PROBES if is_quick else _PROBES, len(centres))

    def nearest(self, queries: Floats, count: int) -> Neighbours:
        probes = exact_nearest(self._centres, queries, self._probes, self._norm).points
        return _search(self._blocks, queries, probes, count, self._norm)


def nearest_others(vectors: Floats, cells: Ints, count: int, metric: Metric) -> tuple[Ints, Floats]:
    """Returns each vector's nearest others and the lengths to them. A missing one is -1, at infinity."""
    found = InvertedFile(vectors, cells, metric.norm).nearest(vectors, count + 1)
    # Each point finds itself, though not always first: another may have the same projection.
    is_own = found.points[:, 1:] == np.arange(len(vectors))[:, None]
    return np.where(is_own, found.points[:, :1], found.points[:, 1:]), metric.reduced_to_length(found.reduced[:, 1:])


def exact_nearest(vectors: Floats, queries: Floats, count: int, norm: int) -> Neighbours:
    one_cell = _blocks(vectors, np.zeros(len(vectors), np.int32))
    return _search(one_cell, queries, np.zeros((len(queries), 1), np.int32), count, norm)


def k_means_cells(vectors: Floats, norm: int) -> Ints:
    """Returns a cell for each vector. They must be in random order."""
    if len(vectors) <= _EXACT_ROWS:
        return np.zeros(len(vectors), np.int32)
    centres = vectors[: len(vectors) // _CELL_ROWS]
    sample = vectors[: _TRAINING_ROWS * len(centres)]
    for _ in range(_ITERATIONS):
        centres = _means(sample, exact_nearest(centres, sample, 1, norm).points[:, 0])
    return exact_nearest(centres, vectors, 1, norm).points[:, 0]


def _means(vectors: Floats, cells: Ints) -> Floats:
    """Returns the mean of each cell that is not empty."""
    sizes = np.bincount(cells)
    sums = sums_by_label(cells, len(sizes), vectors, into=np.zeros((len(sizes), vectors.shape[1]), np.float32))
    return (sums[sizes > 0] / sizes[sizes > 0, None]).astype(np.float32)


def _blocks(vectors: Floats, cells: Ints) -> _CellBlocks:
    sizes, order = np.bincount(cells), np.argsort(cells, kind="stable")
    starts = np.append(0, np.cumsum(-(-sizes // LANES)))
    ranks = np.arange(len(cells)) - np.repeat(sizes.cumsum() - sizes, sizes)  # within the cell
    blocks, lanes = np.repeat(starts[:-1], sizes) + ranks // LANES, ranks % LANES
    points = np.full((starts[-1], LANES), -1, np.int32)
    coords = np.full((starts[-1], vectors.shape[1], LANES), np.inf, np.float32)
    points[blocks, lanes], coords[blocks, :, lanes] = order, vectors[order]
    return _CellBlocks(starts, points, coords.reshape(-1, LANES))


def _search(blocks: _CellBlocks, queries: Floats, probes: Ints, count: int, norm: int) -> Neighbours:
    shape = len(queries), count
    found = Neighbours(np.full(shape, -1, np.int32), np.full(shape, np.inf, np.float32))
    order = np.argsort(probes[:, 0], kind="stable")  # so that consecutive queries find their cells in the cache
    sizes = _Sizes(len(queries), queries.shape[1], probes.shape[1], count)
    tasks = -(-len(queries) // _TASK_ROWS)
    _scan_cells(tasks, sizes, norm, blocks, queries, order, probes, found, np.empty((tasks, LANES), np.float32))
    return found


class _Sizes(NamedTuple):
    queries: int
    dims: int
    probes: int
    neighbours: int


@Kernel
def _scan_cells(
    task: int,
    sizes: _Sizes,
    norm: int,
    blocks: _CellBlocks,
    queries: Floats,
    order: Ints,
    probes: Ints,
    found: Neighbours,
    scratch: Floats,
) -> None:
    last = sizes.neighbours - 1
    for position in range(task * _TASK_ROWS, min((task + 1) * _TASK_ROWS, sizes.queries)):
        query = order[position]
        for probe in range(sizes.probes):
            cell = probes[query, probe]
            for block in range(blocks.starts[cell], blocks.starts[cell + 1]):
                reduced = _distances(blocks.coords, block, queries, query, sizes.dims, norm)
                nearer = less(reduced, found.reduced[query, last])
                store(scratch, task, 0, reduced)
                while nearer:
                    lane = lowest_bit(nearer)
                    nearer &= nearer - 1
                    insert_neighbour(found, query, last, blocks.points[block, lane], scratch[task, lane])


@inline
def _distances(coords: Floats, block: int, queries: Floats, query: int, dims: int, norm: int) -> Lanes:
    """Returns the reduced distances from a query to a block's points."""
    row = block * dims
    total = absolute(load(coords, row, 0) - queries[query, 0])
    if norm != L2:
        for axis in range(1, dims):
            difference = absolute(load(coords, row + axis, 0) - queries[query, axis])
            total = total + difference if norm == L1 else maximum(total, difference)
        return total
    # Three axes at a time, so that an addition need not wait for the previous one.
    total, axis = total * total, 1
    while axis + 2 < dims:
        first = load(coords, row + axis, 0) - queries[query, axis]
        second = load(coords, row + axis + 1, 0) - queries[query, axis + 1]
        third = load(coords, row + axis + 2, 0) - queries[query, axis + 2]
        total, axis = total + (first * first + second * second + third * third), axis + 3
    for rest in range(axis, dims):
        difference = load(coords, row + rest, 0) - queries[query, rest]
        total = total + difference * difference
    return total


@inline
def insert_neighbour(found: Neighbours, query: int, last: int, point: int, reduced: float) -> None:
    """Inserts a point into a query's sorted list, if it is nearer than the last."""
    if reduced >= found.reduced[query, last]:
        return
    rank = last
    while rank > 0 and found.reduced[query, rank - 1] > reduced:
        found.points[query, rank] = found.points[query, rank - 1]
        found.reduced[query, rank] = found.reduced[query, rank - 1]
        rank -= 1
    found.points[query, rank], found.reduced[query, rank] = point, reduced
