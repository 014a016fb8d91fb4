"""HDBSCAN does not take rounding for density."""

import random
from fractions import Fraction

import numpy as np
import pytest
from command import table_of
from oracle import Hierarchy, Problem
from problems import cloud_of, indexes
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from dbscan_cli.engine.methods.hdbscan import HDBSCAN


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("weighted", [False, True])
def test_it_equals_the_definition(metric, weighted):
    rng = random.Random(1)
    points = [tuple(Fraction(round(rng.gauss(centre, 1.3)), 10) for centre in (row % 2 * 5, 0)) for row in range(90)]
    weights = [Fraction(rng.choice([1, 7, 20]), 10) for _ in points] if weighted else None
    problem = Problem(points, 1, 4, metric, weights)
    hierarchy = Hierarchy(problem, 6, resolution=0.15)
    for index in indexes(cloud_of(problem)):
        fit = HDBSCAN(min_samples=4, min_cluster_size=6).fit(index)
        assert fit.clustering.labels.tolist() == hierarchy.labels_and_probabilities()[0]
        assert fit.outlier_scores() == pytest.approx(hierarchy.outlier_scores(), abs=1e-6)


@pytest.mark.parametrize(
    ("steps", "gap", "options"),
    [([1, 1], 20, ""), ([0.3, 0.3], 7, ""), ([0.3, 1e-9], 7, ""), ([0.3, 0.1, 0.2], 9, "--scale standard")],
)
def test_rounded_blobs_are_found(shell, steps, gap, options):
    points, truth = make_blobs(9000, centers=gap * np.eye(3, len(steps)), random_state=0)
    shell.write("in.parquet", {"v": (np.round(points / steps) * steps).tolist()})
    labels = shell(f"cluster in.parquet --method hdbscan {options}").labels
    assert max(labels) == 2 and adjusted_rand_score(truth, labels) > 0.95


def test_outlier_scores_still_rank(shell):
    values = np.round(np.random.default_rng(0).normal([2, 5], 0.15, (40, 2)), 1).ravel()
    result = shell("cluster --method hdbscan --add outlier", table_of("x", *values, 7, 900))
    *usual, near, far = result.column("cluster_outlier", float)
    assert max(usual) < near < far < 1
