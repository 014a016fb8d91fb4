"""The suggested eps finds the clusters that are there, and says so when there are none or it cannot choose."""

import numpy as np
import pytest
from command import FIXTURES, table_of
from sklearn.datasets import load_wine, make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.engine.suggest import curve
from dbscan_cli.engine.suggest.rule import Doubt, suggest_eps


def suggested(points, min_samples=5, **more):
    index = NeighborIndex(Cloud(points, **more))
    suggestion = suggest_eps(index, min_samples)
    return suggestion, DBSCAN(eps=suggestion.eps, min_samples=min_samples).fit(index).clustering


SHAPES = {
    "moons": make_moons(3000, noise=0.05, random_state=5),
    "rings": make_circles(1500, noise=0.03, factor=0.5, random_state=5),
    "blobs": make_blobs(2000, 9, centers=6, random_state=5),
    "many small blobs": make_blobs(6000, 2, centers=200, center_box=(0, 2000), random_state=5),
    "one column": make_blobs(4000, 1, centers=[[0], [14], [30]], random_state=5),
}


@pytest.mark.parametrize(("points", "truth"), SHAPES.values(), ids=SHAPES)
def test_separated_shapes_are_found_with_or_without_a_few_rows(points, truth):
    rng = np.random.default_rng(0)
    stray = rng.uniform(points.min(axis=0), points.max(axis=0), (50 * (points.shape[1] > 1), points.shape[1]))
    points = np.concatenate([points, stray])
    suggestion, clustering = suggested(points)
    assert adjusted_rand_score([*truth, *[-1] * len(stray)], clustering.labels) > 0.95 and not suggestion.doubt
    assert suggested(points[rng.random(len(points)) > 0.01])[0].eps == pytest.approx(suggestion.eps, rel=0.25)


@pytest.mark.parametrize("dims", [1, 2, 3, 12])
@pytest.mark.parametrize("draw", ["normal", "uniform"])
@pytest.mark.parametrize("min_samples", [3, 5, 20])
def test_noise_is_one_cluster_or_gets_a_warning(draw, dims, min_samples):
    suggestion, clustering = suggested(getattr(np.random.default_rng(dims), draw)(size=(2000, dims)), min_samples)
    assert suggestion.doubt in (Doubt.NO_CLUSTERS, Doubt.WEAK_CLUSTERS)
    assert suggestion.doubt is Doubt.WEAK_CLUSTERS or clustering.sizes.max() > 1900


def test_weak_clusters_in_many_dimensions_are_not_made_one(shell):
    wine, truth = load_wine(return_X_y=True)
    assert adjusted_rand_score(truth, suggested(scale(wine))[1].labels) > 0.35
    report = shell.report(f"cluster {FIXTURES}/auto-eps-one-cluster.csv --scale standard --truth label")
    assert report["clusters"] > 1 and report["scores"]["ari"] > 0.45


@pytest.mark.parametrize("scaling", ["standard", "log"])
def test_a_column_of_whole_steps_is_not_sliced(shell, scaling):
    rng = np.random.default_rng(0)
    segments = rng.integers(3, size=9000)
    ages = np.rint(np.array([22, 42, 70])[segments] + rng.uniform(-5, 5, 9000))
    spend = np.array([100, 900, 300])[segments] * rng.lognormal(0, 0.1, 9000)
    table = table_of("age,spend,segment", *zip(ages, spend.round(2), segments, strict=True))
    assert shell.report(f"cluster --scale {scaling} --truth segment", table)["scores"]["ari"] > 0.95


def test_groups_are_not_taken_for_clusters():
    points, truth = make_blobs(4000, 2, centers=[[0, 0], [12, 0]], random_state=0)
    groups = np.arange(4000) % 8
    assert adjusted_rand_score(truth * 8 + groups, suggested(points, groups=groups)[1].labels) > 0.95


def test_rows_that_weigh_nothing_are_sampled():
    points, truth = make_blobs(90_000, 2, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
    suggestion, clustering = suggested(points, weights=(np.arange(90_000) < 900) * 1.0)
    assert len(suggestion.measured.cloud) < 40_000 and adjusted_rand_score(truth, clustering.labels) > 0.9


def test_a_large_min_samples_is_estimated_from_a_sample():
    points, truth = make_blobs(90_000, 2, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
    suggestion, clustering = suggested(points, 3000)
    assert len(suggestion.measured.cloud) < 40_000 and adjusted_rand_score(truth, clustering.labels) > 0.98


@pytest.mark.parametrize("name", ["moons", "rings", "many small blobs", "one column"])
@pytest.mark.parametrize("groups", [1, 2])
def test_the_interpolated_curve_of_a_huge_table_finds_them_too(monkeypatch, name, groups):
    monkeypatch.setattr(curve, "_MAX_EXACT_ROWS", 0)
    points, truth = SHAPES[name]
    numbers = np.repeat(np.arange(groups), len(points))
    suggestion, clustering = suggested(np.tile(points, (groups, 1)), groups=numbers if groups > 1 else None)
    assert 1 < suggestion.curve.is_measured.sum() <= 10 and not suggestion.doubt
    assert adjusted_rand_score(np.tile(truth, groups) * groups + numbers, clustering.labels) > 0.95


def test_a_second_scale_is_named_even_when_quiet(shell):
    centres = [[x + dx, 0] for x in range(0, 1800, 300) for dx in (0, 9)]
    table = table_of("x,y", *make_blobs(1800, centers=centres, random_state=0)[0].tolist())
    result = shell("cluster -q -o /dev/null --report -", table)
    (other,) = result.json["alternatives"]
    assert {other["clusters"], result.json["clusters"]} == {6, 12} and f"--eps {other['eps']:g} (" in result.err
    assert "Another scale" in shell("kdist -q", table).err
    assert {stretch["clusters"] for stretch in shell("kdist --report -", table).json["lasting"]} >= {6, 12}


def test_where_no_one_eps_fits_it_points_to_hdbscan(shell):
    dense = make_blobs(1200, centers=[[x, y] for x in range(3) for y in range(3)], cluster_std=0.08, random_state=0)[0]
    sparse = make_blobs(1500, centers=[[100, 0], [0, 100], [100, 100]], cluster_std=8, random_state=0)[0]
    table = table_of("x,y", *np.concatenate([dense, sparse]).tolist())
    assert "--method hdbscan" in shell("cluster -q", table).err
    assert shell.report("cluster --method hdbscan", table)["clusters"] == 12
