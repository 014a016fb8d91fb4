import math

import numpy as np
import pytest
from hypothesis import given
from oracle import distance_at
from problems import cloud_of, indexes, problems_with_exact_ties
from searches import lumpy

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.nearest_cores import NearestCores


def nearest_among(problem, row, chosen):
    """The nearest chosen row, with a tie to the lowest coordinates; None if group and time allow none."""
    found = [
        (apart, problem.position(other), other) for other, apart in problem.separations[row].items() if chosen[other]
    ]
    return min(found)[-1] if found else None


@given(problems_with_exact_ties())
def test_distances_and_assigned_labels_equal_the_oracle_on_both_searches(problem):
    labels, core = problem.dbscan()
    cores = [nearest_among(problem, row, core) for row in problem.rows]
    clustered = [nearest_among(problem, row, [label >= 0 for label in labels]) for row in problem.rows]
    distances = [
        math.inf if other is None else distance_at(problem.metric, problem.separations[row][other])
        for row, other in enumerate(cores)
    ]
    is_noise, everyone = np.array(labels) < 0, np.ones(len(labels), bool)
    assigned = [-1 if other is None else labels[other] for other in clustered]
    for index in indexes(cloud_of(problem)):
        nearest_cores = NearestCores(index, np.array(labels, np.int32), np.array(core))
        slack = 1e-3 if problem.metric == "haversine" else 1e-7
        assert nearest_cores.core_distances(everyone).tolist() == pytest.approx(distances, abs=slack)
        assert nearest_cores.nearest_clusters(is_noise).tolist() == np.where(is_noise, assigned, -1).tolist()
        points, offsets = nearest_cores.core_offsets(~np.array(core))
        assert points.tolist() == [row for row in problem.rows if not core[row] and cores[row] is not None]
        if problem.metric not in ("cosine", "haversine"):
            coords = index.cloud.coords
            assert (offsets == coords[points] - coords[[cores[row] for row in points]]).all()


@pytest.mark.parametrize("dims", [2, 30])
def test_far_points_find_the_nearest_in_a_deep_tree(dims):
    coords = lumpy(9000, dims)
    coords[-40:] *= np.geomspace(1, 1e30, 40)[:, None]  # such as a fill value, which must not blur the others
    groups = np.arange(len(coords), dtype=np.int32) % 3
    core = (coords[:, 0] < 6) & (groups < 2)
    core[-40:] = False
    labels = np.where(core, np.arange(len(core)), -1).astype(np.int32)
    wanted = ~core & (np.arange(len(core)) % 7 == 0) & (np.abs(coords).max(axis=1) < 1e6)
    expected = np.full(len(core), -1)
    for row in np.flatnonzero(wanted & (groups < 2)):
        others = np.flatnonzero(core & (groups == groups[row]))
        expected[row] = others[np.linalg.norm(coords[others] - coords[row], axis=1).argmin()]
    for index in indexes(Cloud(coords, groups=groups)):
        assert NearestCores(index, labels, core).nearest_clusters(wanted).tolist() == expected.tolist()


def test_east_is_measured_on_the_ground_and_across_the_antimeridian():
    index = indexes(Cloud(np.array([[60, 179.9], [60.15, -179.9]]), Metric.HAVERSINE))[1]
    _, offsets = NearestCores(index, np.array([0, -1], np.int32), np.array([True, False])).core_offsets(
        np.array([False, True])
    )
    assert offsets[0] == pytest.approx([0.15, 0.1], abs=1e-3)


def test_one_search_for_core_points_serves_later_queries_of_the_same_points(monkeypatch):
    searches, nearest = [], NearestCores._nearest
    monkeypatch.setattr(NearestCores, "_nearest", lambda *args: searches.append(args) or nearest(*args))
    core = np.array([True, False, False, True, False])
    for index in indexes(Cloud(np.array([[0.0], [1], [5], [10], [13]]))):
        nearest_cores = NearestCores(index, np.where(core, 0, -1).astype(np.int32), core)
        searches.clear()
        assert nearest_cores.core_distances(np.arange(5) == 4).tolist() == [math.inf] * 4 + [3]
        assert nearest_cores.core_distances(~core).tolist() == [math.inf, 1, 5, math.inf, 3]
        points, offsets = nearest_cores.core_offsets(~core & (np.arange(5) > 1))
        assert (points.tolist(), offsets.tolist(), len(searches)) == ([2, 4], [[5], [3]], 2)
