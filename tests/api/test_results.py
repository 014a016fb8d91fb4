"""Models, tracking, plots, `kdist` and `compare` from Python give what the command gives."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from command import SAMPLES
from matplotlib.figure import Figure

from dbscan_cli import cluster, compare, kdist, load

MOONS = pd.read_csv(SAMPLES / "moons.csv")
NEW = pd.DataFrame({"y": [-0.5, 0.0, 1.0, 0.3], "x": [1.0, 9.0, 0.0, 0.5]}, index=list("abcd"))


@pytest.mark.parametrize(
    ("keywords", "options"),
    [
        ({"scale": "robust", "noise": "1%"}, "--scale robust --noise 1%"),
        ({"method": "hdbscan"}, "--method hdbscan"),
        ({"method": "kmeans", "n_clusters": 3}, "--method kmeans --n-clusters 3"),
    ],
)
def test_models_pass_both_ways(shell, keywords, options):
    NEW.to_csv(shell.folder / "new.csv", index=False)
    shell(f"cluster sample_data/moons.csv {options} --save-model command.model")
    expected = shell("predict command.model new.csv").labels
    assert len(set(expected)) > 1
    result = cluster(MOONS, **keywords)
    result.save(shell.folder / "python.model")
    assert shell("predict python.model new.csv").labels == expected
    assert result.predict(NEW).labels.tolist() == expected
    assert load(shell.folder / "command.model").predict(NEW).labels.tolist() == expected


def test_a_prediction_is_a_result():
    flagged = cluster(MOONS, eps=0.15).predict(NEW, add=["outlier", "reason"], only="noise")
    assert flagged.table.index.tolist() == ["b", "d"] and flagged.table["cluster_reason"].iloc[0].startswith("x")
    assert flagged.clusters["size"].sum() == 2
    assert flagged.predict(NEW).labels.tolist() == flagged.labels.tolist()


def test_editing_the_labels_leaves_the_model_alone():
    result = cluster(MOONS, eps=0.15)
    labels = result.labels.copy()
    result.labels += 1
    assert (result.predict(MOONS).labels == labels).all()


def test_an_array_is_predicted_by_position():
    points = MOONS[["x", "y"]].to_numpy()
    result = cluster(points, eps=0.15)
    assert (result.predict(points).labels == result.labels).all()


def test_tracking_continues_the_commands_ids(shell):
    earlier = shell("cluster sample_data/moons.csv --eps 0.15 --track ids.model").labels
    path, order = shell.folder / "ids.model", np.argsort(earlier, kind="stable")[::-1]
    assert cluster(MOONS.iloc[order], track=path).labels.tolist() == np.take(earlier, order).tolist()
    saved = path.read_bytes()
    with pytest.raises(ValueError, match="max_noise"):
        cluster(MOONS.assign(x=MOONS["x"] * 1000), track=path, max_noise="10%")
    assert path.read_bytes() == saved


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: load(SAMPLES / "moons.csv"), ValueError, "model"),
        (lambda: load("absent.model"), ValueError, "absent.model"),
        (lambda: kdist(MOONS[:0]), ValueError, "no valid rows"),
        (lambda: kdist(MOONS, minpts=3), TypeError, "'minpts'.*min_samples"),
        (lambda: cluster(MOONS).predict(NEW[["x"]]), ValueError, "needs a column 'y'"),
        (lambda: cluster(MOONS).predict(NEW, eps=1), TypeError, "'eps'"),
        (lambda: cluster(MOONS).plot("a.gif"), ValueError, r"plot\(\) takes a .png"),
        (lambda: compare(MOONS, method="kmeans", noise="1%"), ValueError, 'noise applies only to method="dbscan"'),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_kdist_suggests_the_commands_eps(shell):
    assert kdist(MOONS, min_samples=8).eps == float(shell("kdist sample_data/moons.csv -m 8").out)
    pings = pd.read_csv(SAMPLES / "pings.csv")
    suggestion = kdist(pings)
    assert suggestion.eps == shell("kdist sample_data/pings.csv").out.decode().strip()
    assert suggestion.table.columns.tolist() == [*pings.columns, "kdist"]


def test_compare_scores_as_the_command_does(shell):
    expected = shell("compare sample_data/moons.csv -e 0.05,0.15 --truth label")
    comparison = compare(MOONS, eps=[0.05, 0.15], truth="label")
    assert comparison.runs["ari"].tolist() == pytest.approx(expected.column("ari", float))
    assert (comparison.labels[2] == cluster(MOONS, eps=0.15).labels).all()


@pytest.mark.parametrize(("run", "word"), [(cluster, "2 clusters"), (kdist, "suggested eps"), (compare, "DBCV")])
def test_results_show_and_plot_themselves(tmp_path, capfd, run, word):
    dpi = matplotlib.rcParams["figure.dpi"]
    result = run(MOONS.rename(columns={"x": "<b>"}).assign(secret="hidden"), columns=["<b>", "y"])
    shown = result._repr_html_()
    assert word in shown and "&lt;b&gt;" in shown and "<b>" not in shown
    assert isinstance(result.plot(), Figure)
    result.plot(tmp_path / "plot.png")
    result.plot(tmp_path / "page.html")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "secret" not in page and "pytest" not in page
    assert matplotlib.rcParams["figure.dpi"] == dpi and capfd.readouterr() == ("", "")
