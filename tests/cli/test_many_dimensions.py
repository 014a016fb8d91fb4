"""The default method for wide tables, and the options that name and draw topics."""

import json

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import dbscan_cli

TRUTH = np.arange(240) % 4


def columns(dims=12):
    """Returns four well-separated groups."""
    random = np.random.default_rng(0)
    values = random.normal(0, 6, (4, dims))[TRUTH] + random.normal(size=(len(TRUTH), dims))
    return {f"f{axis}": values[:, axis] for axis in range(dims)}


def run(shell, options="", table=None, command="cluster"):
    """Returns the report, the output's columns and the messages."""
    name = shell.write("in.parquet", columns() if table is None else table)
    (shell / "out.parquet").unlink(missing_ok=True)
    result = shell(f"{command} {name} {options} --report r.json -o out.parquet")
    report = json.loads((shell / "r.json").read_text())
    return report, shell.parquet("out.parquet").to_pydict(), " ".join(result.err.split())


def test_manifold_is_the_default_from_four_features(shell):
    report, found, err = run(shell, "--assign-noise", columns(4))
    assert (report["method"], report["method_auto"]) == ("manifold", True)
    assert "approximate. Override: --method dbscan" in err
    assert adjusted_rand_score(TRUTH, found["cluster"]) == 1
    report, _, err = run(shell, table=columns(3))
    assert report["method"] == "dbscan"
    assert "manifold" not in err


def test_python_has_the_same_default():
    values = np.column_stack(list(columns().values()))
    assert dbscan_cli.cluster(values).report["method"] == "manifold"
    assert dbscan_cli.cluster(values[:, :3]).report["method"] == "dbscan"


def test_a_category_is_one_dimension(shell):
    table = columns(2) | {"plan": [f"plan {row % 5}" for row in range(len(TRUTH))]}
    assert run(shell, "-c 'f*,plan'", table)[0]["method"] == "dbscan"


@pytest.mark.parametrize(
    "options",
    [
        "--method dbscan",
        "--eps 5",
        "--eps auto",
        "--noise 5%",
        "-m 5",
        "--border first",
        "-c 'f*' --time t --time-eps 999",
    ],
)
def test_an_option_of_dbscan_selects_it(shell, options):
    report, _, err = run(shell, options, columns() | {"t": np.arange(len(TRUTH))})
    assert report["method"] == "dbscan"
    assert "manifold" not in err


@pytest.mark.parametrize(("dims", "method"), [(11, "dbscan"), (12, "manifold")])
def test_vectors_need_twelve_dimensions(shell, dims, method):
    assert run(shell, table={"v": np.column_stack(list(columns(dims).values())).tolist()})[0]["method"] == method


def test_an_output_of_dbscan_does_not_select_it(shell):
    shell.fails(f"cluster {shell.write('in.parquet', columns())} --add neighbors", b"", 2, "--method dbscan")


@pytest.mark.parametrize("options", ["--n-clusters 4", "--add probability", "--add layout"])
def test_an_option_that_dbscan_lacks_needs_many_dimensions(shell, options):
    assert run(shell, options)[0]["method"] == "manifold"
    narrow = shell.write("narrow.parquet", columns(3))
    assert "manifold" in shell(f"cluster {narrow} {options} -o o.parquet", code=2).err


@pytest.mark.parametrize(
    ("first", "method"), [("", "manifold"), ("--method dbscan", "dbscan"), ("--method hdbscan", "hdbscan")]
)
def test_a_tracked_run_keeps_its_method(shell, first, method):
    before = run(shell, f"{first} --track m")[1]
    report, after, _ = run(shell, "--track m")
    assert report["method"] == method
    assert after["cluster"] == before["cluster"]


def test_the_layout_has_an_island_for_each_cluster(shell):
    found = run(shell, "--add layout")[1]
    layout = np.column_stack([found["cluster_x"], found["cluster_y"]])
    centres = np.array([layout[group == TRUTH].mean(axis=0) for group in range(4)])
    assert (np.linalg.norm(layout[:, None] - centres, axis=2).argmin(axis=1) == TRUTH).all()
    assert run(shell, "--label-column again", found)[0]["columns"] == list(columns())


def test_columns_that_are_only_named_like_a_layout_are_coordinates(shell):
    table = dict(zip(["cluster_x", "cluster_y"], columns(2).values(), strict=True))
    assert run(shell, table=table)[0]["columns"] == list(table)


@pytest.mark.parametrize("method", ["dbscan", "hdbscan", "manifold", "kmeans --n-clusters 4"])
def test_typical_is_the_value_in_the_row_nearest_the_centre(shell, method):
    table = columns() | {"text": [f"text {row}" for row in range(len(TRUTH))]}
    report, found, err = run(shell, f"--method {method} --aggregate text:typical --cluster-table c.parquet", table)
    values, expected = np.column_stack(list(columns().values())), []
    for cluster in range(4):
        rows = np.flatnonzero(np.equal(found["cluster"], cluster))
        expected.append(f"text {rows[np.linalg.norm(values[rows] - values[rows].mean(axis=0), axis=1).argmin()]}")
    assert shell.parquet("c.parquet")["text_typical"].to_pylist() == expected
    assert sorted(entry["name"] for entry in report["largest"]) == sorted(expected)
    assert expected[0] in err


def test_typical_is_empty_where_the_cell_is_and_skips_absent_clusters(shell):
    options = "-c x --eps 1 -m 2 --save-model m --aggregate text:typical --cluster-table c.parquet"
    run(shell, options, {"x": [0, 1, 2, 10, 11, 12], "text": ["a", None, "c", "d", "e", "f"]})
    assert shell.parquet("c.parquet")["text_typical"].to_pylist() == [None, "e"]
    run(shell, "--aggregate text:typical --cluster-table d.parquet", {"x": [12], "text": ["g"]}, "predict m")
    assert shell.parquet("d.parquet")["text_typical"].to_pylist() == ["g"]


@pytest.mark.parametrize(("dims", "is_included"), [(3, False), (4, True)])
def test_compare_includes_manifold_from_four_features(shell, dims, is_included):
    assert ("manifold" in run(shell, table=columns(dims), command="compare")[1]["method"]) == is_included


def test_compare_ranks_k_means_alone_by_the_silhouette(shell):
    report, runs, err = run(shell, "--method kmeans --n-clusters 2,3,4,5", command="compare")
    assert report["best_by"] == "silhouette"
    assert "by silhouette" in err
    assert runs["best"] == [False, False, True, False]


@pytest.mark.parametrize(("count", "groups"), [(2, [0, 0, 0, 1]), (3, [0, 0, 1, 2]), (4, [0, 1, 2, 3])])
def test_hdbscan_takes_the_level_with_so_many_clusters(shell, count, groups):
    table = {"x": np.array([0, 3, 10, 40])[TRUTH] + np.linspace(0, 1, len(TRUTH))}
    found = run(shell, f"--method hdbscan --n-clusters {count} --save-model m", table)[1]
    assert found["cluster"] == np.take(groups, TRUTH).tolist()
    new = {"x": [0.5, 3.5, 10.5, 40.5, 99]}
    assert run(shell, table=new, command="predict m")[1]["cluster"] == [*groups, -1]


def test_hdbscan_says_when_it_cannot_give_so_many_clusters(shell):
    assert "only 4 of the 9 clusters" in run(shell, "--method hdbscan --n-clusters 9")[2]
    line = "cluster in.parquet --method hdbscan --n-clusters 2 --selection leaf -o o.parquet"
    assert "leave out --selection" in " ".join(shell(line, code=2).err.split())


@pytest.mark.parametrize("options", ["-c at --eps 1min", "-c x --eps 1 --time at --time-eps 1min"])
def test_a_burst_in_time_gets_no_warning_about_noise(shell, options):
    hours = np.append(np.arange(100), np.full(5, 200))
    table = {"x": np.zeros(len(hours)), "at": (hours * 3600).astype("datetime64[s]")}
    report = run(shell, options, table)[0]
    assert (report["clusters"], report["noise"], report["warnings"]) == (1, 100, [])
