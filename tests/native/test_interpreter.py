"""The interpreter catches bad indices, and finds none in the engine's kernels."""

import numpy as np
import pytest
from kernels import copy_one, sum_lanes
from problems import cloud_of, random_problem
from searches import lumpy, outcome

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.kdtree.search import KDTreeSearch
from dbscan_cli.engine.methods.dbscan import dbscan
from dbscan_cli.engine.methods.multi_density import multi_density
from dbscan_cli.engine.scores.dbcv import dbcv
from dbscan_cli.engine.scores.silhouette import silhouettes
from dbscan_cli.native.runtime import interpreted


@pytest.mark.parametrize(
    ("kernel", "shape", "index"),
    [(copy_one, 4, 4), (copy_one, 4, -1), (sum_lanes, (2, 40), 9), (sum_lanes, (2, 40), -1)],
)
def test_an_index_out_of_bounds(kernel, shape, index):
    with interpreted(), pytest.raises(IndexError):
        kernel(1, np.zeros(shape), index, np.zeros(1))


@pytest.mark.parametrize("seed", range(25))
def test_the_trees_kernels_stay_in_bounds(seed):
    problem = random_problem(seed)
    eps, min_samples = float(problem.eps), problem.min_samples
    with interpreted():
        search = KDTreeSearch(cloud_of(problem))
        assert outcome(dbscan(search, eps, min_samples)) == problem.dbscan()
        found = NeighborIndex(search.cloud, search).k_distances(min_samples)
        assert found == pytest.approx(problem.k_distances(), rel=1e-6, abs=1e-3)
        problem.min_samples += 3
        assert outcome(multi_density(search, eps, problem.min_samples)[0]) == problem.multi_density()


def test_the_scores_kernels_stay_in_bounds():
    cloud = Cloud(lumpy(150, 2))
    clustering = dbscan(KDTreeSearch(cloud), 0.8, 4)

    def scores():
        return [dbcv(cloud, clustering, 0), *silhouettes(cloud, clustering, 0).with_noise]

    expected = scores()
    with interpreted():
        assert scores() == pytest.approx(expected)
