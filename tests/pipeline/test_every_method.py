"""What every method in `METHODS` must do, so that a new one is checked without a test of its own."""

import numpy as np
import pandas as pd
import pytest

from dbscan_cli import cluster, load
from dbscan_cli.engine.methods import METHODS

NEEDED = {
    "kmeans": {"n_clusters": 2},
    "stops": {"eps": 3, "time": "t", "min_duration": 5},
}


@pytest.mark.parametrize("method", METHODS)
def test_groups_stay_apart_and_a_model_repeats_the_labels(tmp_path, method):
    points = np.random.default_rng(0).normal(size=(120, 2)) + np.repeat([[0], [50]], 60, axis=0)
    one = pd.DataFrame(points, columns=["x", "y"]).assign(t=range(120))
    table = pd.concat([one.assign(g="a"), one.assign(g="b")], ignore_index=True)
    result = cluster(table, method=method, by="g", **NEEDED.get(method, {}))
    first, second = (set(labels) - {-1} for labels in np.split(result.labels, 2))
    assert len(first) == len(second) >= 2 and not first & second
    result.save(tmp_path / "model")
    assert np.mean(load(tmp_path / "model").predict(table).labels == result.labels) > 0.95
