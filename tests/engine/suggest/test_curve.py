"""The curve over every eps is what DBSCAN finds there."""

import numpy as np
import pytest
from hypothesis import assume, given
from problems import cloud_of, indexes, problems

from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.engine.suggest.curve import eps_curve, noise_shares


@given(problems())
def test_it_equals_dbscan_at_each_eps(problem):
    cloud, min_samples = cloud_of(problem), problem.min_samples
    index, fresh = indexes(cloud)[len(cloud) % 2], NeighborIndex(cloud)
    cores = np.sort(index.cores(min_samples))
    assume(((cores > 0) & (cores < np.inf)).any())
    tree = index.spanning_tree(min_samples)
    curve = eps_curve(tree, cores)
    noise, last = (
        noise_shares(tree.search, tree.cores, curve.eps),
        DBSCAN(eps=1e100, min_samples=min_samples).fit(fresh).clustering,
    )
    for place in np.linspace(0, len(curve.eps) - 1, 5).astype(int):
        method = DBSCAN(eps=curve.eps[place], min_samples=min_samples)
        found = method.fit(fresh).clustering
        assert np.array_equal(method.fit(index).clustering.labels, found.labels)  # cut from the tree
        assert (curve.clusters[place], curve.core_share[place]) == (found.count, found.core.mean())
        assert noise[place] == pytest.approx(found.noise / len(cloud))
        together, joinable = (np.square(np.bincount(c.labels[found.core])).sum() or 1 for c in (found, last))
        assert curve.diversity[place] == pytest.approx(np.log(joinable / together))
