"""Clustering in parts gives one machine's labels."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import cloud_of, problems

from dbscan_cli.distributed import parts
from dbscan_cli.distributed.space import cut_space, halo_widths, locations, route
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.kdtree.search import KDTreeSearch
from dbscan_cli.engine.methods.dbscan import DBSCAN, Border


def in_parts(cloud, parameters, most):
    """Returns the labels, the core flags and the number of parts, from all but Dask itself."""
    has_groups = cloud.groups is not None
    placed = locations(cloud, np.arange(cloud.groups.max() + 1.0) if has_groups else None)
    halos = halo_widths(cloud, parameters.eps, has_groups, cloud.times is not None)
    routed = list(route(cut_space(placed, halos, most), placed))
    shared = np.bincount(np.concatenate([rows for _, rows, _ in routed])) > 1
    # A shuffle keeps no order.
    found = [
        parts.cluster_part(
            parts.PartPoints(cloud.take(rows[::-1]), rows[::-1], owned[::-1], shared[rows[::-1]]), parameters
        )
        for _, rows, owned in routed
    ]
    merge = parts.merge_overlaps([clustered.overlap for clustered in found])
    numbering = parts.number_clusters(
        [parts.count_members(clustered, merge) for clustered in found], merge, parameters.min_cluster_size or 1
    )
    labels, core = np.full(len(cloud), -9), np.zeros(len(cloud), bool)
    for clustered in found:
        labels[clustered.rows], core[clustered.rows] = (
            numbering.numbers[parts.merged_labels(clustered, merge)],
            clustered.core,
        )
    return labels.tolist(), (core & (labels >= 0)).tolist(), len(routed)


def assert_as_one_machine(cloud, parameters, most):
    whole = parameters.fit(NeighborIndex(cloud)).clustering
    labels, core, count = in_parts(cloud, parameters, most)
    assert (labels, core) == (whole.labels.tolist(), whole.core.tolist())
    return count


@given(problems(), st.sampled_from(Border), st.sampled_from([1, 6]), st.integers(2, 12))
def test_tiny_parts(problem, border, min_cluster_size, most):
    assert_as_one_machine(
        cloud_of(problem),
        DBSCAN(
            eps=float(problem.eps), min_samples=problem.min_samples, border=border, min_cluster_size=min_cluster_size
        ),
        most,
    )


@pytest.mark.parametrize("border", Border)
def test_snakes_ties_and_contested_borders_on_the_cuts(border):
    rng = np.random.default_rng(0)
    snake = [(x, y) for y in range(41) for x in range(40) if y % 4 == 0 or x == (39 if y % 8 < 4 else 0)]
    lattice = rng.integers(45, size=(1700, 2)) + np.array([60, 0])
    cloud = Cloud(rng.permutation(np.concatenate([snake, snake, lattice])) / 10)
    parameters = DBSCAN(eps=0.1, min_samples=5, border=border)
    assert assert_as_one_machine(cloud, parameters, 30) > 60
    assert assert_as_one_machine(cloud, replace(parameters, min_cluster_size=12), 300) > 8


@pytest.mark.parametrize("border", Border)
def test_parts_on_the_kd_tree(border, monkeypatch):
    cloud = Cloud(np.random.default_rng(1).integers(70, size=(4000, 2)) / 10)
    monkeypatch.setattr(parts, "choose_search", lambda cloud, eps, _: KDTreeSearch(cloud, cloud.radius(eps).length))
    assert assert_as_one_machine(cloud, DBSCAN(eps=0.1, min_samples=5, border=border), 300) > 8
