"""The estimators stand in for scikit-learn's."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn import cluster as sklearn_cluster
from sklearn import config_context
from sklearn.base import clone, is_clusterer
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import check_clustering, check_estimator

from dbscan_cli import DBSCAN, HDBSCAN

POINTS = make_blobs(900, 2, centers=7, random_state=3)[0]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [DBSCAN(), HDBSCAN()], ids=repr)
def test_scikit_learns_own_checks(estimator):
    differs = {"check_sample_weight_equivalence_on_dense_data": "It shuffles the rows, which renumbers the clusters"}
    check_estimator(estimator, expected_failed_checks=differs if isinstance(estimator, HDBSCAN) else None)
    check_clustering(type(estimator).__name__, estimator)
    assert is_clusterer(estimator)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"eps": 0.4, "min_samples": 9, "metric": "cityblock", "algorithm": "ball_tree", "leaf_size": 5, "n_jobs": -1},
        {"eps": 0.3, "metric": "minkowski", "p": 1},
        {"eps": 0.3, "metric": "chebyshev"},
        {"eps": 2e-5, "metric": "cosine"},
        {"eps": 0.03, "metric": "haversine"},
    ],
    ids=str,
)
def test_dbscan_gives_scikit_learns_attributes(parameters):
    points = POINTS / 10 if parameters.get("metric") == "haversine" else POINTS
    for weights in (None, np.random.default_rng(0).integers(0, 3, len(points))):
        ours = DBSCAN(**parameters).fit(points, sample_weight=weights)
        theirs = sklearn_cluster.DBSCAN(**parameters).fit(points, sample_weight=weights)
        assert theirs.labels_.max() > 1 and ours.labels_.dtype == theirs.labels_.dtype
        for name in ("labels_", "core_sample_indices_", "components_", "n_features_in_"):
            assert np.array_equal(getattr(ours, name), getattr(theirs, name))


@pytest.mark.parametrize(
    "parameters",
    [
        {"min_cluster_size": 25, "store_centers": "both"},
        {"min_cluster_size": 10, "min_samples": 2, "cluster_selection_method": "leaf"},
        {"min_samples": 1, "metric": "manhattan"},
        {"min_cluster_size": 20, "min_samples": 2, "max_cluster_size": 100},
        {"min_cluster_size": 400, "min_samples": 2, "allow_single_cluster": True},
        {"min_cluster_size": 400, "min_samples": 2, "allow_single_cluster": True, "cluster_selection_epsilon": 0.3},
        {"min_cluster_size": 500, "min_samples": 2, "allow_single_cluster": True, "cluster_selection_method": "leaf"},
    ],
    ids=str,
)
def test_hdbscan_gives_scikit_learns_attributes(parameters):
    ours, theirs = HDBSCAN(**parameters).fit(POINTS), sklearn_cluster.HDBSCAN(**parameters, copy=True).fit(POINTS)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) > 0.99
    assert np.nanmean(np.abs(ours.probabilities_ - theirs.probabilities_)) < 0.01
    assert adjusted_rand_score(ours.dbscan_clustering(0.4), theirs.dbscan_clustering(0.4)) == 1
    for name in ("centroids_", "medoids_") if "store_centers" in parameters else ():
        assert np.sort(getattr(ours, name), 0) == pytest.approx(np.sort(getattr(theirs, name), 0), abs=0.02)


@pytest.mark.parametrize(("cut", "size"), [(0, 1), (1, 2), (1.5, 1), (3, 2), (3.5, 3), (np.inf, 2)])
def test_dbscan_clustering_is_scikit_learns(cut, size):
    points = [[0], [1], [4], [5], [20], [90], [91]]
    ours = HDBSCAN(2).fit(points).dbscan_clustering(cut, size)
    theirs = sklearn_cluster.HDBSCAN(2, copy=True).fit(points).dbscan_clustering(cut, size)
    assert adjusted_rand_score(ours, theirs) == 1 and np.array_equal(ours == -1, theirs == -1)


def test_epsilon_overrides_the_maximum_size_as_in_scikit_learn():
    estimator = HDBSCAN(2, max_cluster_size=3, cluster_selection_epsilon=4)
    assert estimator.fit_predict([[0], [1], [4], [5], [90], [91]]).tolist() == [0, 0, 0, 0, 1, 1]


@pytest.mark.parametrize("estimator", [DBSCAN(0.4), HDBSCAN(20)], ids=repr)
def test_metadata_routing_passes_the_weights(estimator):
    weights = np.random.default_rng(0).integers(0, 9, len(POINTS))
    with config_context(enable_metadata_routing=True):
        with pytest.raises(ValueError, match="set_fit_request"):
            make_pipeline(estimator).fit(POINTS, sample_weight=weights)
        pipeline = clone(make_pipeline(clone(estimator).set_fit_request(sample_weight="mass")))
        labels = pipeline.fit_predict(POINTS, mass=weights)
    assert np.array_equal(labels, estimator.fit_predict(POINTS, sample_weight=weights))
    assert not np.array_equal(labels, estimator.fit_predict(POINTS))


def test_hdbscan_marks_rows_that_are_not_finite():
    points = [[0], [1], [np.nan], [4], [5], [np.inf], [90], [91]]
    assert HDBSCAN(2).fit_predict(points).tolist() == [0, 0, -3, 1, 1, -2, 2, 2]
    assert HDBSCAN(2, cluster_selection_epsilon=4).fit_predict(points).tolist() == [0, 0, -3, 0, 0, -2, 1, 1]


def test_the_defaults_are_scikit_learns():
    assert HDBSCAN().get_params().keys() >= sklearn_cluster.HDBSCAN().get_params().keys()
    assert DBSCAN().get_params() == sklearn_cluster.DBSCAN().get_params() | {"border": "first"}
    assert repr(DBSCAN(0.3, border="noise")) == "DBSCAN(border='noise', eps=0.3)"


def test_the_hdbscan_packages_keywords_change_nothing():
    theirs = {"prediction_data": True, "gen_min_span_tree": True, "approx_min_span_tree": False, "core_dist_n_jobs": -1}
    estimator = clone(HDBSCAN(min_cluster_size=15, metric="euclidean", cluster_selection_method="eom", **theirs))
    assert np.array_equal(estimator.fit(POINTS).predict(POINTS), HDBSCAN(15).fit_predict(POINTS))


def test_in_a_pipeline_cloned_and_pickled():
    pipeline = clone(make_pipeline(StandardScaler(), DBSCAN())).set_params(dbscan__eps=0.1)
    expected = sklearn_cluster.DBSCAN(0.1).fit_predict(scale(POINTS))
    assert np.array_equal(pipeline.fit_predict(POINTS), expected)
    assert np.array_equal(pickle.loads(pickle.dumps(pipeline))[-1].labels_, expected)


@pytest.mark.parametrize("rows", [300, 25_000])
def test_any_kind_of_array_works_and_stays_as_it_was(rows):
    points = np.random.default_rng(0).integers(0, min(rows // 8, 250), (rows, 2))
    expected = sklearn_cluster.DBSCAN(1.5, min_samples=4).fit_predict(points)
    read_only = points.astype(float)
    read_only.flags.writeable = False
    strided = np.repeat(points.astype(np.float32), 3, axis=1)[:, ::3]
    kinds = [points.astype(kind) for kind in (np.uint8, np.float16, ">f8", object)]
    for given in (points.tolist(), read_only, strided, np.asfortranarray(points), pd.DataFrame(points), *kinds):
        assert np.array_equal(DBSCAN(np.float32(1.5), min_samples=np.uint8(4)).fit_predict(given), expected)
        assert np.array_equal(given, points)


@pytest.mark.parametrize(
    ("parameters", "points", "words"),
    [
        ({}, np.append(np.ones((25_000, 2)), [[np.nan, 1]], axis=0), "NaN"),
        ({}, scipy.sparse.eye(3), "Sparse"),
        ({}, [[2**60 + 1], [2**60]], "whole numbers"),
        ({}, np.ma.masked_equal([[1], [2]], 2), "masked"),
        ({"metric": "precomputed"}, POINTS, "square"),
        ({"metric": "precomputed"}, [[0, 1], [2, 0]], r"X\[0, 1\].*symmetric"),
        ({"metric": "precomputed"}, [[1, 0], [0, 1]], "similarity"),
        ({"metric": "precomputed"}, scipy.sparse.csr_array([[0, 0], [-1, 0]]), r"X\[1, 0\] is -1"),
        ({"metric": "jaccard"}, [[0, 1], [2, 0]], r"X\[1, 0\] is 2"),
        ({"metric": "dice"}, POINTS, "not supported"),
        ({"metric": "minkowski", "p": 3}, POINTS, "p must"),
        ({"metric_params": {"w": [1, 2]}}, POINTS, "metric_params"),
        ({"metric": "haversine"}, [[48, 11]], "radians"),
        ({"metric": "cosine"}, [[0, 0]], "zeros"),
        ({"eps": 0}, POINTS, "eps"),
        ({"min_samples": 2.5}, POINTS, "min_samples"),
        ({"border": "last"}, POINTS, "border"),
    ],
)
def test_what_is_not_supported_raises(parameters, points, words):
    with pytest.raises(ValueError, match=words):
        DBSCAN(**parameters).fit(points)


def test_scikit_learn_is_not_needed(shell):
    script = (
        "import sys; sys.modules['sklearn'] = None; import dbscan_cli as d; print(d.DBSCAN(1).fit_predict([[0]] * 5))"
    )
    assert shell.bash(f'python -c "{script}"').out.strip() == b"[0 0 0 0 0]"


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_dbscan_predicts_the_cluster_of_the_nearest_core_point(metric):
    eps = 0.0005 if metric == "cosine" else 0.4
    model = DBSCAN(eps, metric=metric, border="nearest").fit(POINTS)
    new = np.random.default_rng(0).uniform(-12, 12, (500, 2))
    distances = pairwise_distances(new, model.components_, metric)
    nearest = model.labels_[model.core_sample_indices_][distances.argmin(axis=1)]
    expected = np.where(distances.min(axis=1) <= eps, nearest, -1)
    assert len(set(expected)) > 2 and (model.predict(new) == expected).all()


@pytest.mark.parametrize("estimator", [DBSCAN(0.4), HDBSCAN(15), HDBSCAN(15, metric="cosine")], ids=repr)
def test_the_fitted_rows_are_predicted_as_they_were_labelled(estimator):
    model = pickle.loads(pickle.dumps(estimator.fit(POINTS)))
    assert model.labels_.max() > 1 and (model.predict(POINTS) == model.labels_).all()


def test_predict_where_there_is_no_cluster_or_no_number():
    assert DBSCAN(1e-9).fit(POINTS).predict(POINTS[:2]).tolist() == [-1, -1]
    assert HDBSCAN(15).fit(POINTS).predict([[np.nan, 0], [np.inf, 0], [99, 99]]).tolist() == [-3, -2, -1]
    assert HDBSCAN(15).fit(POINTS).predict([[np.nan, 0]]).tolist() == [-3]
