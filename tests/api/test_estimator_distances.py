"""The estimators on precomputed distances, functions and bits, against scikit-learn."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn import cluster as theirs
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, pairwise_distances

from dbscan_cli import DBSCAN, HDBSCAN

POINTS = make_blobs(300, 2, centers=5, center_box=(-6, 6), cluster_std=0.6, random_state=3)[0]
MATRIX = pairwise_distances(POINTS)


def within(limit, with_diagonal):
    rows, columns = np.nonzero((limit >= MATRIX) & (with_diagonal | ~np.eye(len(MATRIX), dtype=bool)))
    return sparse.csr_matrix((np.minimum(MATRIX, MATRIX.T)[rows, columns], (rows, columns)), MATRIX.shape)


INPUTS = {
    "dense": MATRIX,
    "float32": MATRIX.astype(np.float32),
    "sparse": within(7, True),
    "no diagonal": within(7, False),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.EfficiencyWarning")
@pytest.mark.parametrize("given", INPUTS.values(), ids=INPUTS)
def test_precomputed_matches_scikit_learn_and_stays_as_it_was(given):
    before = pickle.dumps(given)
    for weights in (None, np.arange(len(POINTS)) % 3):
        ours = DBSCAN(0.3, metric="precomputed").fit(given, sample_weight=weights)
        expected = theirs.DBSCAN(0.3, metric="precomputed").fit(given.copy(), sample_weight=weights)
        assert expected.labels_.max() > 2 and np.array_equal(ours.labels_, expected.labels_)
        assert np.array_equal(ours.core_sample_indices_, expected.core_sample_indices_)
        assert ours.components_.shape == expected.components_.shape
    ours = HDBSCAN(10, 4, metric="precomputed").fit(given)
    expected = theirs.HDBSCAN(10, 4, metric="precomputed", copy=True).fit(given.copy())
    assert adjusted_rand_score(ours.labels_, expected.labels_) > 0.97  # it removes tied edges one by one
    assert np.abs(ours.probabilities_ - expected.probabilities_).mean() < 0.01
    assert adjusted_rand_score(ours.dbscan_clustering(0.3), expected.dbscan_clustering(0.3)) == 1
    assert pickle.dumps(given) == before


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("kind", [DBSCAN, HDBSCAN])
def test_a_matrix_and_a_function_give_the_labels_of_the_points(kind):
    expected = kind().fit_predict(POINTS)
    assert np.array_equal(kind(metric="precomputed").fit_predict(MATRIX), expected)
    assert np.array_equal(kind(metric="similarity").fit_predict(1 - MATRIX), expected)
    options = {"metric": lambda a, b, power: abs(complex(*(a - b))) ** power, "metric_params": {"power": 1}}
    model = kind(**options).fit(POINTS)
    assert np.array_equal(model.labels_, expected)
    assert adjusted_rand_score(getattr(theirs, kind.__name__)(**options).fit_predict(POINTS), expected) > 0.98
    with pytest.raises(ValueError, match="predict needs"):
        model.predict(POINTS)


def test_hdbscan_takes_a_graph_in_pieces_with_lone_items():
    first, second = np.array([[0, 0, 1, 3, 3, 4, 6], [1, 2, 2, 4, 5, 5, 7]])
    graph = sparse.coo_array(([0, 1, 1, 2, 2, 2, 1], (first, second)), (9, 9))
    assert HDBSCAN(3, 2, metric="precomputed").fit_predict(graph).tolist() == [0, 0, 0, 1, 1, 1, -1, -1, -1]


@pytest.mark.parametrize(("metric", "eps"), [("jaccard", 0.25), ("hamming", 0.05)])
def test_bits_match_scikit_learn(metric, eps):
    rng = np.random.default_rng(0)
    bits = (rng.random((8, 100)) < 0.2)[rng.integers(8, size=400)] ^ (rng.random((400, 100)) < 0.04)
    expected = theirs.DBSCAN(eps, metric=metric, algorithm="brute").fit_predict(bits)
    assert expected.max() > 4 and expected.min() == -1
    for given in (bits, bits.astype(np.uint8), bits.astype(float)):
        assert np.array_equal(DBSCAN(eps, metric=metric).fit(given).predict(given), expected)
    model = HDBSCAN(15, metric=metric, store_centers="both").fit(bits)
    assert len(model.medoids_) == 8 and np.array_equal(model.predict(bits), model.labels_)
