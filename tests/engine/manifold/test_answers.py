"""What the manifold method must find, and must not find, in generated tables."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from dbscan_cli.engine.borders import Border
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.manifold import group
from dbscan_cli.engine.methods.base import Trained
from dbscan_cli.engine.methods.manifold import Manifold
from dbscan_cli.engine.metrics import Metric


def blobs(sizes, dims, apart=5.0, seed=0):
    """Returns Gaussian clusters of unit variance, and the cluster of each row."""
    rng, truth = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    return rng.normal(0, apart, (len(sizes), dims))[truth] + rng.normal(size=(len(truth), dims)), truth


def fit(coords, metric=Metric.EUCLIDEAN, weights=None, **parameters):
    return Manifold(**parameters).fit(NeighborIndex(Cloud(coords, metric, weights)))


def labels_of(coords, *args, **parameters):
    return fit(coords, *args, **parameters).clustering.labels


def predicted(found, coords):
    cloud, data = found.index.cloud, found.model_data()
    return found.method.predict(Trained(cloud.take(data.points), *found.saved_rows(data)), Cloud(coords, cloud.metric))


def agreement(truth, labels):
    """Returns the adjusted Rand index of the rows that are in clusters, which must be nearly all."""
    assert np.mean(labels < 0) < 0.03
    return adjusted_rand_score(truth[labels >= 0], labels[labels >= 0])


@pytest.mark.parametrize("step", [0, 0.01])
@pytest.mark.parametrize(("rows", "parameters"), [(2, {}), (4, {}), (20, {"min_cluster_size": 50})])
def test_far_rows_with_too_few_companions_are_noise(rows, parameters, step):
    coords, truth = blobs([200] * 3, 8)
    labels = labels_of(np.vstack([coords, -999 + step * blobs([rows], 8)[0]]), **parameters)
    assert (labels[600:] == -1).all() and agreement(truth, labels[:600]) == 1


def test_vectors_that_are_related_to_nothing_are_noise_even_if_many():
    coords, truth = blobs([100] * 10, 100, apart=1.5)
    labels = labels_of(np.vstack([coords, np.random.default_rng(1).normal(size=(100, 100))]), Metric.COSINE)
    assert np.mean(labels[1000:] == -1) > 0.9 and agreement(truth, labels[:1000]) == 1


def test_rows_between_clusters_are_border_rows():
    coords = blobs([200] * 6, 20, apart=0.9)[0]
    usual, strict = fit(coords).clustering, fit(coords, border=Border.NOISE).clustering
    assert usual.noise < 10 < np.count_nonzero(~usual.core)
    assert (strict.labels == np.where(usual.core, usual.labels, -1)).all()


@pytest.mark.parametrize("dims", [4, 30])
@pytest.mark.parametrize("kind", ["correlated", "uniform", "lognormal"])
def test_rows_without_structure_are_one_cluster(kind, dims):
    rng = np.random.default_rng(0)
    if kind == "correlated":
        coords = rng.normal(size=(1200, dims)) / np.arange(1, dims + 1) @ rng.normal(size=(dims, dims))
    else:
        coords = getattr(rng, kind)(size=(1200, dims))
    assert fit(coords).clustering.count == 1


@pytest.mark.parametrize("dims", [4, 8, 20])
def test_two_overlapping_groups_are_found_although_shuffled_columns_look_the_same(dims):
    coords, truth = blobs([800, 800], dims, apart=0)
    coords[:, 0] += 4.5 * truth
    assert agreement(truth, labels_of(coords)) > 0.9


@pytest.mark.parametrize(
    "sizes", [[3, 3], [5, 5], [6, 6, 6], [50, 6], [3000, 40], [1000, 1000, 8], [12] * 60, [60] * 40]
)
def test_every_distinct_group_is_found(sizes):
    coords, truth = blobs(sizes, 8, apart=8)
    assert agreement(truth, labels_of(coords)) == 1


@pytest.mark.parametrize("sizes", [[4] * 40, [300, 300, 4, 4]])
def test_groups_of_four_are_found_with_a_minimum_of_three(sizes):
    coords, truth = blobs(sizes, 8, apart=15)
    assert agreement(truth, labels_of(coords, min_cluster_size=3)) == 1


def test_identical_rows_apart_from_the_rest_are_a_cluster():
    coords, truth = blobs([200, 200, 200, 1], 16)
    rows = np.append(np.arange(600), [600] * 600)
    found = fit(coords[rows])
    assert agreement(truth[rows], found.clustering.labels) == 1
    assert (found.probabilities()[600:] == 1).all()


def test_weights_that_are_amounts_make_no_clusters():
    coords, truth = blobs([12, 12, 1], 6, apart=10)
    labels = labels_of(coords, weights=np.random.default_rng(0).uniform(1000, 2000, 25))
    assert labels[-1] == -1 and agreement(truth[:-1], labels[:-1]) == 1


def test_weights_may_all_be_zero():
    coords, truth = blobs([30, 30], 6)
    assert agreement(truth, labels_of(coords, weights=np.zeros(60))) == 1


@pytest.mark.parametrize(("texts", "copies"), [(5, 12), (30, 12), (6, 60)])
def test_near_copies_do_not_shatter_topics(texts, copies):
    coords, truth = blobs([texts] * 10, 100, apart=1.5)
    coords = coords.repeat(copies, axis=0)
    coords += np.random.default_rng(1).normal(0, 0.05, coords.shape)
    assert agreement(truth.repeat(copies), labels_of(coords, Metric.COSINE)) == 1


def test_a_rare_flag_makes_no_cluster():
    coords, truth = blobs([500] * 3, 10)
    flag = 2.0 * (np.random.default_rng(1).random(1500) < 0.04)
    assert agreement(truth, labels_of(np.column_stack([coords, flag]))) == 1


@pytest.mark.parametrize("decimals", [0, 6])
def test_neither_row_order_nor_the_last_bits_matter(decimals):
    coords = blobs([150] * 6, 6, apart=1.6)[0].round(decimals)

    def standardised(coords):
        return (coords - coords.mean(axis=0)) / coords.std(axis=0)

    first, second = fit(standardised(coords)), fit(standardised(coords[::-1] * [1000, 1, 1, 0.1, 1, 7]))
    assert first.clustering.count > 1
    assert adjusted_rand_score(first.clustering.labels, second.clustering.labels[::-1]) == 1
    assert (first.clustering.core == second.clustering.core[::-1]).all()


@pytest.mark.parametrize("border", [Border.NEAREST, Border.NOISE])
def test_a_sample_loses_no_group_and_its_model_repeats_the_fit(monkeypatch, border):
    monkeypatch.setattr(group, "SAMPLE_POINTS", 1000)
    coords, truth = blobs([8000, 8000, 12, 1, 1], 8, apart=8)
    rows = np.append(np.arange(len(truth)), [len(truth) - 1] * 50)  # one odd row, and a pile
    found = fit(coords[rows], border=border)
    labels, odd = found.clustering.labels, len(truth) - 2
    assert len(found.model_data().points) < 1100
    assert labels[odd] == -1 and (labels[16_000:odd] >= 0).all() and labels[-1] >= 0
    assert agreement(truth[rows], labels) == 1
    again = predicted(found, coords[rows]).clustering
    assert (again.labels == labels).all() and (again.core == found.clustering.core).all()


def test_parallel_vectors_get_their_labels_again():
    coords = np.arange(1.0, 9)[:, None] * [0.1, 0.7, 0.3]
    found = fit(coords, Metric.COSINE)
    again = predicted(found, 3 * coords)
    assert (again.clustering.labels == 0).all() and (found.clustering.labels == 0).all()
