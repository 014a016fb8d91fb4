"""HDBSCAN on both searches, against the definition and against scikit-learn."""

import math
import random

import numpy as np
import pytest
from command import table_of
from hypothesis import given
from hypothesis import strategies as st
from oracle import Hierarchy
from problems import cloud_of, indexes, problems_with_exact_ties
from sklearn.cluster import HDBSCAN as TheirHDBSCAN
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from dbscan_cli import threads
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.graph.rounding import resolution
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.hdbscan import HDBSCAN, ClusterSelection


@given(problems_with_exact_ties(most_rows=70), st.integers(0, 2**32))
def test_it_equals_the_definition(problem, seed):
    choose = random.Random(seed).choice
    min_size = choose([None, 1, 2, 3, 5, 9])
    cloud = cloud_of(problem)
    hierarchy, all_indexes = Hierarchy(problem, min_size, resolution(cloud)), indexes(cloud)
    for _ in range(3):
        selection, single = choose(["eom", "eom", "leaf"]), choose([False, True])
        max_size, eps = choose([None, None, 12]), choose([None, None, float(problem.eps)])
        labels, probabilities = hierarchy.labels_and_probabilities(
            selection=selection, single=single, max_size=max_size or math.inf, eps=eps or 0
        )
        method = HDBSCAN(
            min_samples=problem.min_samples,
            min_cluster_size=min_size,
            selection=ClusterSelection(selection),
            allow_single_cluster=single,
            max_cluster_size=max_size,
            eps=eps,
        )
        for index in all_indexes:
            fit = method.fit(index)
            assert fit.clustering.labels.tolist() == labels
            assert fit.probabilities() == pytest.approx(probabilities, abs=1e-5)
            assert fit.outlier_scores() == pytest.approx(hierarchy.outlier_scores(), abs=1e-5)


@pytest.mark.parametrize("count", [1, 3, 8])
def test_row_order_and_threads_do_not_change_the_grouping(count):
    points = np.round(make_blobs(50_000, 2, centers=30, random_state=0)[0] * 25) / 10
    order, method = np.random.default_rng(count).permutation(len(points)), HDBSCAN(min_samples=7, min_cluster_size=12)
    expected = method.fit(NeighborIndex(Cloud(points)))
    with threads.limit(count):
        shuffled = method.fit(NeighborIndex(Cloud(points[order])))
    assert expected.clustering.count > 100
    assert adjusted_rand_score(expected.clustering.labels[order], shuffled.clustering.labels) == 1
    assert shuffled.probabilities() == pytest.approx(expected.probabilities()[order])


@pytest.mark.parametrize(("dims", "metric"), [(2, "euclidean"), (6, "manhattan"), (40, "euclidean")])
def test_through_the_command_it_agrees_with_scikit_learn(shell, dims, metric):
    points = make_blobs(2000, dims, centers=6, cluster_std=[0.3, 0.4, 0.5, 0.6, 0.9, 1.2], random_state=dims)[0]
    shell.write("in.parquet", {"v": points.tolist()})
    result = shell(f"cluster in.parquet --method hdbscan --metric {metric} --add probability,outlier")
    theirs = TheirHDBSCAN(min_cluster_size=45, min_samples=5, metric=metric, copy=True).fit(points)
    assert adjusted_rand_score(theirs.labels_, result.labels) > 0.99
    assert np.abs(theirs.probabilities_ - result.column("cluster_probability", float)).mean() < 0.01
    assert "min-cluster-size 45" in result.err and "border" not in result.column("cluster_role")


NESTED = table_of("x", 0, 1, 2, 5, 6, 7, 100, 101, 102, 400)


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ("", [0, 0, 0, 1, 1, 1, 2, 2, 2, -1]),
        ("--eps 4", [0, 0, 0, 0, 0, 0, 1, 1, 1, -1]),
        ("--eps 3", [0, 0, 0, 1, 1, 1, 2, 2, 2, -1]),
        ("--eps 200 --allow-single-cluster", [0] * 9 + [-1]),
        ("--max-cluster-size 2 --min-cluster-size 2", [-1] * 10),
        ("--min-cluster-size 4", [-1] * 10),
        ("--min-cluster-size 4 --allow-single-cluster --selection leaf", [0] * 6 + [-1] * 4),
        ("--eps 4 --max-cluster-size 5", [0, 0, 0, 1, 1, 1, 2, 2, 2, -1]),
    ],
)
def test_the_options(shell, options, labels):
    assert shell(f"cluster --method hdbscan -m 2 --min-cluster-size 3 {options}", NESTED).labels == labels


def test_probability_and_glosh(shell):
    table = table_of("x", 0, 1, 2, 6, 100, 101, 102, 400)
    result = shell("cluster --method hdbscan -m 2 --min-cluster-size 3 --add probability,outlier", table)
    assert result.column("cluster_probability", float) == [1, 1, 1, 0.25, 1, 1, 1, 0]
    assert result.column("cluster_outlier", float) == pytest.approx([0, 0, 0, 0.75, 0, 0, 0, 1 - 1 / 298])


def test_the_default_size_follows_each_groups_weight(shell):
    table = table_of("x,g,w", *((x, "a", 1) for x in range(8)), *((x, "b", 50) for x in range(8)))
    report = shell.report("cluster --method hdbscan --by g --weight w", table)
    assert (report["min_cluster_size"], report["min_cluster_size_range"]) == (250, [5, 250])


@pytest.mark.parametrize("groups", ["", "--by g"])
def test_the_unit_of_the_weights_does_not_matter(shell, groups):
    points, truth = make_blobs(400, centers=[[0, 0], [9, 0], [0, 9], [9, 9]], random_state=0)
    weights, results = np.random.default_rng(0).lognormal(size=400), []
    for factor in (1, 1e-4, 12345):
        shell.write("in.parquet", {"v": points.tolist(), "w": weights * factor, "g": truth % 2})
        command = f"cluster in.parquet -c v --method hdbscan --weight w {groups}"
        results.append(shell(f"{command} --save-model m").labels)
        assert shell("predict m in.parquet").labels == results[0]
        assert (
            shell(f"{command} --track t{factor}").labels == shell(f"{command} --track t{factor}").labels == results[0]
        )
    assert results[0] == results[1] == results[2] and adjusted_rand_score(truth, results[0]) > 0.95


def test_a_single_cluster_leaves_out_far_rows(shell):
    shell.write("in.parquet", {"v": [*np.random.default_rng(0).normal(size=(40, 2)).tolist(), [500, 500]]})
    assert shell("cluster in.parquet --method hdbscan --allow-single-cluster").labels == [0] * 40 + [-1]


@pytest.mark.parametrize("step", [1e-9, 0.3])
def test_predict_accepts_rows_like_the_training_rows_and_no_far_ones(shell, step):
    points = make_blobs(4000, centers=[[0, 0], [100, 0]], random_state=0)[0]
    shell.write("in.parquet", {"v": (np.round(points[:3000] / step) * step).tolist()})
    shell.write("new.parquet", {"v": [[0, 90], [0, 9], *points[3000:].tolist()]})
    assert -1 not in shell("cluster in.parquet --method hdbscan --save-model m").labels
    labels = shell("predict m new.parquet").labels
    assert labels[:2] == [-1, -1] and labels.count(-1) < 8


def test_too_few_rows_are_named_as_the_cause(shell):
    assert "fewer rows than min-samples (20)" in shell("cluster --method hdbscan -m 20", NESTED).err


def test_options_of_other_methods_are_refused(shell):
    shell.fails("cluster --selection leaf", NESTED, 2, "--selection", "--method hdbscan")
    shell.fails("cluster --add probability", NESTED, 2, "--method hdbscan")
    shell.fails("cluster --method hdbscan --border first", NESTED, 2, "--border")
    shell.fails("cluster --method hdbscan --eps auto", NESTED, 2, "--eps")
    shell.fails("cluster --method hdbscan --min-cluster-size 9 --max-cluster-size 8", NESTED, 2, "--max-cluster-size")


def test_mostly_noise_gets_a_warning(shell):
    xs = [*range(10), *range(30, 40), *(100.0 * 3**power for power in range(90))]
    result = shell("cluster --method hdbscan -m 2 --min-cluster-size 10", "\n".join(["x", *map(str, xs)]))
    assert "82% of the rows are in no cluster of 10 rows" in result.err
