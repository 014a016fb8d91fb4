import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from dbscan_cli.engine.scores.agreement import agreement

pytestmark = pytest.mark.filterwarnings("ignore:The number of unique classes")


def by_scikit_learn(truth, labels):
    return (
        *metrics.homogeneity_completeness_v_measure(truth, labels),
        metrics.adjusted_rand_score(truth, labels),
        metrics.adjusted_mutual_info_score(truth, labels),
    )


@given(st.integers(1, 3000), st.integers(1, 60), st.integers(1, 60), st.floats(0, 1))
def test_agreement_equals_scikit_learns(size, classes, clusters, kept):
    rng = np.random.default_rng(size)
    truth = (rng.random(size) ** 3 * classes).astype(int)
    labels = np.where(rng.random(size) < kept, truth, rng.integers(clusters, size=size)) % clusters - 1
    if len(set(truth)) < size or len(set(labels)) < size:
        assert agreement(truth, labels) == pytest.approx(by_scikit_learn(truth, labels), abs=1e-9)


@pytest.mark.parametrize("truth", [[0, 0, 0, 0], [0, 1, 2, 3], [0, 0, 1, 1], [0, 1, 0, 1]])
@pytest.mark.parametrize("labels", [[-1, -1, -1, -1], [3, 2, 1, 0], [0, 0, -1, -1]])
def test_degenerate_labelings(truth, labels):
    assert agreement(np.array(truth), np.array(labels)) == pytest.approx(by_scikit_learn(truth, labels), abs=1e-9)
