"""The searches over pairs, matrices and bits, against the oracle."""

import math
import random
from dataclasses import replace
from fractions import Fraction
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import Hierarchy
from problems import cloud_of, random_problem
from searches import outcome

from dbscan_cli.engine.borders import Border
from dbscan_cli.engine.graph.components import Edges
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.engine.methods.hdbscan import HDBSCAN
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.pairwise import dense
from dbscan_cli.engine.pairwise.given import GivenDistances, to_distances
from dbscan_cli.engine.suggest.noise import reach_distances


def given_problem(seed, is_matrix):
    """Distances in tenths, with repeated pairs and lone items. They need not obey the triangle inequality."""
    rng, problem = random.Random(seed), random_problem(seed, metrics=["manhattan"], most_rows=50)
    size, metric = len(problem.points), rng.choice([Metric.PRECOMPUTED, Metric.SIMILARITY])
    firsts = rng.choices(range(size), k=size * rng.choice([0, 1, 2, 4, 9]))
    reach = rng.choice([3, 6, size])
    pairs = [(i, (i + rng.randint(-reach, reach)) % size, Fraction(rng.randint(0, 12), 10)) for i in firsts]
    problem = replace(problem, points=[(row,) for row in range(size)], eps=Fraction(rng.randint(1, 7), 10), pairs=pairs)
    if not is_matrix:
        problem.groups = problem.times = None

    first, second = (np.array([pair[end] for pair in pairs], np.int32) for end in (0, 1))
    values = [1 - pair[2] if metric is Metric.SIMILARITY else pair[2] for pair in pairs]
    dtype = rng.choice([np.float32, np.float64])
    distances = Edges(first, second, to_distances(np.array(values, dtype), metric)[0])
    if is_matrix:
        matrix = np.where(np.eye(size), 0, np.inf)
        np.minimum.at(matrix, (first, second), distances.lengths)
        distances = np.minimum(matrix, matrix.T)
    own = cloud_of(problem)
    by_row = own.weights, own.groups, own.times, own.time_eps
    return problem, GivenDistances(
        own.coords[:, :0], metric, *by_row, distances=distances, is_float32=dtype is np.float32
    )


def case(kind, seed):
    if kind in ("pairs", "matrix"):
        return given_problem(seed, is_matrix=kind == "matrix")
    problem = random_problem(seed, metrics=[kind], most_rows=50)
    return problem, cloud_of(problem)


@pytest.fixture(params=["listed", "streamed"])
def tiles(request):
    """The usual tiles, or tiny ones with no room to list pairs, as on a large table."""
    tiny = {"_STRIP": 16, "_BLOCK": 24, "_FIRST_ROUND": 2, "_PAIRS_KEPT_ANYWAY": 0, "_PAIRS_KEPT_PER_POINT": 0}
    with patch.dict(vars(dense), tiny if request.param == "streamed" else {}):
        yield


@pytest.mark.parametrize("kind", ["pairs", "matrix", "jaccard", "hamming"])
@settings(max_examples=settings().max_examples // 4)
@given(st.integers(0, 2**32))
def test_it_equals_the_oracle(tiles, kind, seed):
    problem, cloud = case(kind, seed + (dense._STRIP == 16))
    index, eps, min_samples = NeighborIndex(cloud), float(problem.eps), problem.min_samples
    for border in Border:
        fit = DBSCAN(eps=eps, min_samples=min_samples, border=border).fit(index)
        assert outcome(fit.clustering) == problem.dbscan(border)
    cores = problem.k_distances()
    assert index.k_distances(min_samples).tolist() == pytest.approx(cores)

    search = index.search(None, min_samples)
    reaches = [min(max(cores[j], float(apart)) for j, apart in row.items()) for row in problem.separations]
    found = cloud.from_reduced(reach_distances(search, index.cores(min_samples)))
    assert found.tolist() == pytest.approx(np.array(reaches)[search.rows].tolist(), abs=1e-6)

    fit = DBSCAN(eps=eps, min_samples=min_samples).fit(index)
    core = fit.clustering.core
    to_core = [min((float(d) for j, d in row.items() if core[j]), default=math.inf) for row in problem.separations]
    assert fit.nearest_cores.core_distances(np.ones(len(core), bool)).tolist() == pytest.approx(to_core, abs=1e-6)

    size = 2 + seed % 4
    labels, probabilities = Hierarchy(problem, size).labels_and_probabilities()
    fit = HDBSCAN(min_samples=min_samples, min_cluster_size=size).fit(index)
    assert fit.clustering.labels.tolist() == labels
    assert fit.probabilities() == pytest.approx(probabilities, abs=1e-5)
