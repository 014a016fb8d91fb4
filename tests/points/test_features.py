"""Tables as they come: patterns, categories, scaling by column, filled cells, and times as the coordinate."""

import csv
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from command import table_of
from scipy.sparse.csgraph import connected_components

import dbscan_cli

NORMS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}
PLANS = table_of("spend,plan", *[(1, "free")] * 3, *[(1, "pro")] * 3, (1, "team"))


def rows_in(shell, name):
    return list(csv.DictReader((shell / name).read_text().splitlines()))


def mixed_rows(seed, count, values="abcd"):
    random = np.random.default_rng(seed)
    return [(int(random.integers(25)), random.choice(list(values)), random.choice(["u", "v"])) for _ in range(count)]


def distances(first, second, metric, divisor=1):
    parts = [[(a[0] - b[0], (a[1] != b[1]) / divisor, a[2] != b[2]) for b in second] for a in first]
    return np.linalg.norm(np.array(parts, float), NORMS[metric], axis=2)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("-c 'emb_*'", ["emb_1", "emb_2"]),
        ("-c '2-4,EMB_?'", ["emb_1", "emb_2", "b*"]),
        ("-c 'b*'", ["b*"]),
        ("-c 1-2", ["1-2"]),
        ("-c '*' --exclude '4-6'", ["a", "emb_1", "emb_2"]),
    ],
)
def test_patterns_and_ranges(shell, given, expected):
    table = "a,emb_1,emb_2,b*,bb,1-2\n1,2,3,4,5,6\n"
    assert shell.report(f"cluster {given} --eps 1", table)["columns"] == expected


@pytest.mark.parametrize("metric", NORMS)
@pytest.mark.parametrize(("eps", "divisor"), [(1, 1), (0.999999, 1), (2, 1), (0.5, 2)])
def test_categories_match_brute_force(shell, metric, eps, divisor):
    rows, new = mixed_rows(0, 90), mixed_rows(1, 60, "abcz")
    options = f"-c n,p,q --metric {metric} --eps {eps} -m 3 --scale p={divisor} --save-model m"
    result = shell(f"cluster {options} --add neighbors,kdist", table_of("n,p,q", *rows))
    apart = distances(rows, rows, metric, divisor)
    assert result.column("cluster_neighbors", int) == (apart <= eps).sum(axis=1).tolist()
    assert result.column("cluster_kdist", float) == pytest.approx(np.sort(apart)[:, 2])
    core = np.flatnonzero((apart <= eps).sum(axis=1) >= 3)
    count, parts = connected_components(apart[core][:, core] <= eps)
    labels = np.array(result.labels)[core]
    assert len(set(zip(parts, labels, strict=True))) == len(set(labels)) == count

    nearest = distances(new, [rows[row] for row in core], metric, divisor).min(axis=1)
    predicted = shell(f"predict m {shell.write('new.csv', table_of('n,p,q', *new))} --add outlier")
    assert [label >= 0 for label in predicted.labels] == (nearest <= eps).tolist()
    assert predicted.column("cluster_outlier", float) == pytest.approx(nearest / eps)


def test_categories_are_named_in_centres_traits_and_reasons(shell):
    line = "cluster -c spend,plan --scale standard --eps 0.9 -m 3 --add reason --cluster-table t.csv --save-model m"
    assert shell(line, PLANS).column("cluster_reason")[-1] == "plan=team"
    found = [(row["center_plan"], row["traits"]) for row in rows_in(shell, "t.csv")]
    assert found == [("free", "plan=free"), ("pro", "plan=pro")]
    assert shell("predict m --add reason", "plan,spend\npro,1\ngold,1\n").column("cluster_reason") == [
        None,
        "plan=gold",
    ]


@pytest.mark.parametrize(
    ("method", "columns", "plot"),
    [
        ("hdbscan --min-cluster-size 15", "plan", "-"),
        ("kmeans --n-clusters 2", "spend,plan", "p.html"),
        ("multi-density", "spend,age,plan", "p.png"),
    ],
)
def test_categories_in_every_method_and_plot(shell, method, columns, plot):
    table = table_of("spend,age,plan", *[(n % 10 / 100, n % 7 / 100, "ab"[n // 20]) for n in range(40)])
    shell(f"cluster -c {columns} --method {method} --plot {plot} -o o.csv", table)
    labels = [int(row["cluster"]) for row in rows_in(shell, "o.csv")]
    assert not (set(labels[:20]) & set(labels[20:])) - {-1}


@pytest.mark.filterwarnings("ignore:One cluster")
def test_typed_categories():
    frame = pd.DataFrame({"size": pd.Categorical([1, 1, 9, 9]), "paid": [True] * 4})
    result = dbscan_cli.cluster(frame, columns="size,paid", eps=1, min_samples=2)
    assert result.labels.tolist() == [0] * 4 and result.report["categories"] == ["size", "paid"]


def test_tracking_survives_new_values(shell):
    line = "cluster -c spend,plan -m 3 --track m"
    assert shell(f"{line} --eps 0.5 --scale standard", PLANS).labels == [0, 0, 0, 1, 1, 1, -1]
    assert shell(line, PLANS.replace("free", "zero")).labels == [2, 2, 2, 1, 1, 1, -1]
    assert shell(line, PLANS).labels == [0, 0, 0, 1, 1, 1, -1]


def test_traits_name_what_top_hides(shell):
    rows = [(n // 200 * 50, "phd" if n < 80 else "basic" if n >= 340 else "degree") for n in range(400)]
    largest = shell.report("cluster -c spend --eps 1 --aggregate school:top", table_of("spend,school", *rows))[
        "largest"
    ]
    assert [(entry.get("name"), entry["traits"]) for entry in largest] == [
        (None, "spend=0; school=phd (40% vs 20%)"),
        (None, "spend=50; school=basic (30% vs 15%)"),
    ]


def test_scaling_by_column(shell):
    values = np.random.default_rng(0).lognormal(size=(30, 4))
    a, b, c, d = values.T
    scaled = np.column_stack([a / a.std(), np.log1p(b) / np.log1p(b).std(), c / 3, d])
    shell.write("in.csv", table_of("a,b,c,d", *values.tolist()))
    options = "in.csv --scale standard,b=log,c=3,d=none --eps 2 -m 2"
    result = shell(f"cluster {options} --add kdist --save-model m")
    expected = np.sort(np.linalg.norm(scaled[:, None] - scaled, axis=2))[:, 1]
    assert result.column("cluster_kdist", float) == pytest.approx(expected)
    assert shell("predict m in.csv").labels == result.labels
    assert shell.report("predict m in.csv")["scale"] == "standard,b=log,c=3,d=none"


def test_fill(shell):
    table = "id,spend,plan\na,1,p\nb,5,p\nc,90,p\nd,NA,p\ne,5,\nf,oops,p\n,,\ng,5,\n"
    options = "-c spend,plan --eps 0.5 -m 2 --on-invalid fill"
    result = shell(f"cluster {options} --save-model m --report r.json", table)
    assert result.labels == [-1, 0, -1, 0, 1, None, None, 1] and result.column("spend")[3] == "NA"
    assert shell.report(f"cluster {options}", table)["filled"] == 3
    new = "id,spend,plan\na,,p\nb,90,p\nc,90,\nd,5,\n"
    assert shell("predict m", new).labels == [0, -1, -1, 1]  # the model's median, not the new table's
    assert shell("predict m --on-invalid skip", new).labels == [None, -1, None, None]
    assert shell("cluster -c spend,plan --track m", table.replace(",,\n", "")).labels == [-1, 0, -1, 0, 1, None, 1]


def test_fill_invents_no_place(shell):
    table = "x,y,spend\n0,0,1\n0,,1\n0,0,\n"
    assert shell("cluster -c x,y,spend --eps 1 -m 2 --on-invalid fill", table).labels == [0, None, 0]


def test_time_as_the_coordinate(shell):
    steps = [0, 100, 200, 301, 60_000, 60_100, 60_200]
    times = [datetime(2024, 3, 1) + timedelta(milliseconds=step) for step in steps]
    shell.write("in.csv", table_of("seen", *times))
    result = shell("cluster in.csv -c seen --eps 100ms -m 2 --cluster-table t.csv --save-model m")
    assert result.labels == [0, 0, 0, -1, 1, 1, 1]
    burst = rows_in(shell, "t.csv")[1]
    found = [datetime.fromisoformat(burst[name]) for name in ("start", "center_seen", "end")]
    assert found == times[4:] and burst["duration"] == "0.2"
    shell.write("in.parquet", {"seen": pa.array(times[3:], pa.timestamp("ns"))})
    assert shell("predict m in.parquet").labels == [-1, 1, 1, 1]
    assert shell("cluster in.csv -c seen --eps 1s -m 2 --min-duration 300ms").labels == [0] * 4 + [-1] * 3
    shell("cluster in.csv -c seen --eps 100ms -m 2 --track t")
    assert shell("cluster in.parquet -c seen --track t").labels == [-1, 1, 1, 1]
    assert shell("kdist in.csv -c seen -m 2 -q").out.strip().endswith(b"s")
    assert shell("cluster -c t --time-format %s --eps 1min -m 2", "t\n0\n60\n121\n").labels == [0, 0, -1]
    frame = pd.DataFrame({"seen": times})
    assert dbscan_cli.cluster(frame, columns="seen", eps=timedelta(seconds=1), min_samples=2).report["clusters"] == 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-c 'no*'", "no column matches"),
        ("-c 3-2", "must rise"),
        ("-c n,name", "101 different values"),
        ("-c n,plan --scale plan=log", "only a divisor"),
        ("-c n,plan --metric cosine", "cannot compare categories"),
        ("-c n --scale log,robust", "--scale takes"),
        ("-c n,seen", "holds times"),
        ("-c seen --eps 5", "unit of time"),
        ("-c seen --scale standard", "does not apply"),
        ("-c n --eps 5min", "--time-format %s"),
        ("-c n --eps 1 --min-duration 5min", "--min-duration needs"),
    ],
)
def test_refusals(shell, options, words):
    table = table_of("n,name,plan,seen", *[(n, f"row{n}", "p", "2024-01-31") for n in range(101)])
    shell.fails(f"cluster {options}", table, 2, words)


@pytest.mark.parametrize(
    "options", ["-c n,plan", "-c seen", "--on-invalid fill", "--scale standard,n=2", "--where n=1", "--crs EPSG:26910"]
)
def test_dask_refuses_by_name(shell, options):
    shell.write("in.parquet", {"n": [1.0], "plan": ["p"], "seen": [datetime(2024, 1, 1)]})
    eps = "1s" if "seen" in options else "1"
    shell.fails(
        f"cluster in.parquet {options} --eps {eps} --scheduler local -o out", b"", 2, "not work with --scheduler"
    )
