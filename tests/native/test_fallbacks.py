"""The dendrogram and K-Means take a slower way where their kernels cannot be compiled."""

import numpy as np
import pytest

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.graph.dendrogram import single_linkage
from dbscan_cli.engine.graph.edges import Edges
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.kmeans import KMeans
from dbscan_cli.errors import CompileError
from dbscan_cli.native.runtime import Kernel


@pytest.fixture(autouse=True)
def no_compiler(monkeypatch):
    def fail(*_):
        raise CompileError("broken")

    monkeypatch.setattr(Kernel, "_entry", fail)


def test_a_large_dendrogram():
    first = np.arange(50_000, dtype=np.int32)
    dendrogram = single_linkage(len(first) + 1, Edges(first, first + 1, first + 1.0))
    assert np.array_equal(dendrogram.sizes, first + 2)


def test_k_means_on_many_groups():
    points, groups = np.tile([0.0, 1, 10, 11], 60)[:, None], np.repeat(np.arange(60), 4)
    fit = KMeans(n_clusters=2, n_init=1).fit(NeighborIndex(Cloud(points, groups=groups)))
    assert np.array_equal(fit.clustering.labels, np.arange(240) // 2)
