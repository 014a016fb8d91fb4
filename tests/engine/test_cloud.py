from dataclasses import replace

import numpy as np
import pytest
from problems import METRICS
from searches import lumpy, outcome, searches

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.methods.dbscan import dbscan
from dbscan_cli.engine.metrics import Metric


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e200])
def test_one_bad_coordinate_is_refused(metric, value):
    points = np.ones((25_000, 2))
    points[-7, 1] = value
    with pytest.raises(ValueError, match="NaN, infinity or beyond"):
        Cloud(points, metric)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"coords": np.ones(2)}, "shape"),
        ({"coords": np.ones((2, 0))}, "shape"),
        ({"coords": np.zeros((2, 2)), "metric": Metric.COSINE}, "zeros"),
        ({"weights": np.ones(3)}, "shape"),
        ({"weights": np.array([1, np.nan])}, "Weights"),
        ({"weights": np.array([1, -1])}, "Weights"),
        ({"times": np.array([1, np.inf])}, "Times"),
    ],
)
def test_other_bad_arrays(fields, words):
    with pytest.raises(ValueError, match=words):
        Cloud(**{"coords": np.ones((2, 2)), **fields})


def test_a_known_extent_does_not_outlive_its_points():
    cloud = Cloud(np.ones((2, 2)), known_extent=3)
    assert (cloud.extent, replace(cloud, coords=np.full((2, 2), -9.0)).extent) == (3, 9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8, np.int32])
@pytest.mark.parametrize(("metric", "eps"), [(Metric.EUCLIDEAN, 5), (Metric.COSINE, 2e-4)])
def test_strided_and_read_only_arrays_of_any_type(dtype, metric, eps):
    points = np.abs(np.round(lumpy(600, 3) * 9)) + 1
    counts = np.arange(len(points)) % 3

    def awkward(values):
        strided = np.repeat(values.astype(dtype)[::-1], 2, axis=-1)[..., ::2][::-1]
        strided.flags.writeable = False
        return strided

    plain = Cloud(points, metric, counts.astype(float), times=counts, time_eps=1)
    expected = dbscan(searches(plain)[0], eps, 4)
    assert expected.count > 3
    for search in searches(Cloud(awkward(points), metric, awkward(counts), times=awkward(counts), time_eps=1)):
        assert outcome(dbscan(search, eps, 4)) == outcome(expected)
