import numpy as np
import pytest

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.graph.condensed_tree import condense
from dbscan_cli.engine.graph.tree_selection import level_nearest
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.manifold.gaps import _fences
from dbscan_cli.engine.manifold.graph import neighbour_graph, spread, votes
from dbscan_cli.engine.manifold.layout import lay_out
from dbscan_cli.engine.manifold.neighbours import InvertedFile, exact_nearest, k_means_cells
from dbscan_cli.engine.manifold.reduce import distinct_rows
from dbscan_cli.engine.metrics import L1, L2, L_INF
from dbscan_cli.native.runtime import interpreted


def random_graph(size=40, count=6):
    vectors = np.random.default_rng(0).normal(size=(size, 3)).astype(np.float32)
    found = exact_nearest(vectors, vectors, count + 1, L2)
    neighbours = found.points[:, 1:].copy()
    return vectors, neighbours, neighbour_graph(neighbours, np.sqrt(found.reduced[:, 1:]))


def as_matrix(graph):
    matrix = np.zeros((len(graph.starts),) * 2)
    for point, edges in enumerate(map(slice, graph.starts, graph.stops)):
        np.add.at(matrix[point], graph.targets[edges], graph.weights[edges])
    return matrix


def test_distinct_rows_are_those_of_numpy():
    coords = np.random.default_rng(0).integers(-1, 2, size=(3000, 6)) * np.tile([[1.0], [-1.0]], (1500, 1))
    distinct, points = distinct_rows(Cloud(coords), np.arange(3000))
    assert len(distinct) == len(np.unique(coords, axis=0))
    assert (coords[distinct][points] == coords).all()


@pytest.mark.parametrize(("norm", "order"), [(L2, 2), (L1, 1), (L_INF, np.inf)])
@pytest.mark.parametrize("dims", [1, 6, 7])
def test_a_search_of_few_cells_is_exact(norm, order, dims):
    vectors = np.random.default_rng(dims).normal(size=(70, dims)).astype(np.float32)
    expected = np.linalg.norm(vectors[:9, None] - vectors, order, axis=2).argsort(axis=1)[:, :5]
    cells = np.arange(70) // 40 * 3
    with interpreted():
        assert (InvertedFile(vectors, cells, norm).nearest(vectors[:9], 5).points == expected).all()
    assert (InvertedFile(vectors, cells, norm).nearest(vectors[:9], 5).points == expected).all()


def test_a_search_of_many_cells_finds_nearly_all_neighbours():
    vectors = np.random.default_rng(0).normal(size=(20_000, 8)).astype(np.float32)
    cells = k_means_cells(vectors, L2)
    assert cells.max() > 64
    expected = np.linalg.norm(vectors[:100, None] - vectors, axis=2).argsort(axis=1)[:, :10]
    assert (InvertedFile(vectors, cells, L2).nearest(vectors[:100], 10).points == expected).mean() > 0.97


def test_the_graph_is_symmetric_and_links_every_neighbour_once():
    with interpreted():
        _, neighbours, graph = random_graph()
    matrix, listed = as_matrix(graph), np.zeros((40, 40), bool)
    np.put_along_axis(listed, neighbours, True, axis=1)
    assert ((matrix > 0) == (listed | listed.T)).all()
    assert np.allclose(matrix, matrix.T) and np.allclose(matrix.sum(axis=1), graph.degrees)
    assert np.allclose(matrix[np.arange(40), neighbours[:, 0]], 1)


def test_votes_add_up_the_weights_of_each_label():
    graph = random_graph()[2]
    labels = np.random.default_rng(1).integers(-1, 3, 40, np.int32)
    totals = as_matrix(graph) @ (labels[:, None] == np.arange(3))
    with interpreted():
        found, full = votes(graph, labels), spread(graph, labels)
    assert np.allclose(found.for_winner, totals.max(axis=1))
    assert np.allclose(found.for_own, np.where(labels < 0, 0, totals[np.arange(40), labels]))
    assert np.allclose(totals[np.arange(40), full][labels < 0], totals.max(axis=1)[labels < 0])


def test_the_compiled_layout_equals_the_checked_one():
    vectors, _, graph = random_graph()
    with interpreted():
        checked = lay_out(graph, vectors, 2, np.random.default_rng(0))
    assert np.allclose(lay_out(graph, vectors, 2, np.random.default_rng(0)), checked)


@pytest.mark.parametrize(("count", "sizes"), [(1, [20]), (2, [10, 10]), (3, [5, 5, 10]), (4, [5] * 4), (9, [5] * 4)])
def test_the_level_nearest_to_a_count_in_each_group(count, sizes):
    line = np.concatenate([start + np.arange(5.0) for start in (0, 10, 100, 130)])
    cloud = Cloud(np.tile(line, 2)[:, None], groups=np.repeat([0, 1], 20))
    tree = condense(NeighborIndex(cloud).spanning_tree(2), np.array([5, 5]))
    chosen = level_nearest(tree, count)
    assert [sorted(tree.sizes[chosen & (tree.groups == group)]) for group in (0, 1)] == [sizes, sizes]


def test_a_reach_is_the_fence_but_no_more_than_the_largest_spacing():
    spacings = np.array([1, 2, 3, 4, 5, 1, 2, 3, 4, 50.0])
    assert _fences(spacings, np.repeat([0, 1], 5)).tolist() == [5] * 5 + [10] * 5
