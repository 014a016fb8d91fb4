"""`cluster()` is the command, for tables in memory."""

import json
import random
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from datetime import timedelta
from inspect import signature
from typing import get_type_hints

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from command import SAMPLES, Shell
from hypothesis import given, settings
from hypothesis import strategies as st

from dbscan_cli import cluster
from dbscan_cli.api.keywords import in_keywords
from dbscan_cli.pipeline.cluster import ClusterOptions


def random_case(seed):
    """A table, and keywords that fit it."""
    rng, choose = np.random.default_rng(seed), random.Random(seed).choice
    rows, names = choose([60, 400]), choose([("x", "y"), ("lat", "lon"), ("height", "width")])
    places = rng.integers(4, size=(rows, 1)) + rng.normal(size=(rows, 2)) * 0.2
    table = {
        names[0]: pa.array(places[:, 0], mask=rng.random(rows) < 0.03),
        names[1]: places[:, 1],
        "kind": rng.choice(["a", "b", "007"], rows),
        "seen": pa.array(rng.integers(600, size=rows), pa.timestamp("s")).cast(pa.timestamp("ms")),
        "w": rng.integers(1, 4, rows),
    }
    eps = choose([None, "20km" if names[0] == "lat" else 0.2])
    keywords = choose(
        [
            {"eps": eps, "border": choose(["first", "noise", None]), "add": ["kdist", "size"], "by": "kind"},
            {"eps": eps, "min_samples": 3, "time": "seen", "time_eps": "5min", "only": "noise,representative"},
            {"eps": eps, "method": "multi-density", "min_samples": 9, "propagate": "kind"},
            {"method": "hdbscan", "selection": choose(["leaf", None]), "add": ["probability", "outlier"]},
            {"method": "kmeans", "n_clusters": 3, "seed": seed, "add": "distances", "label_column": "k"},
        ]
    )
    keywords |= {"on_invalid": "skip", "weight": choose([None, "w"]), "truth": choose([None, "kind"])}
    keywords |= {
        "min_cluster_size": choose([None, 8]),
        "scale": None if names[0] == "lat" else choose([None, "robust"]),
    }
    return pa.table(table), {name: value for name, value in keywords.items() if value is not None}


def as_flags(keywords):
    values = {name: ",".join(value) if isinstance(value, list) else value for name, value in keywords.items()}
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in values.items())


@settings(max_examples=16)
@given(st.integers(0, 2**32))
def test_it_gives_what_the_command_writes(tmp_path_factory, seed):
    (table, keywords), shell = random_case(seed), Shell(tmp_path_factory.mktemp("case"))
    shell.write("in.parquet", table)
    report = shell(f"cluster in.parquet {as_flags(keywords)} -o out.parquet --cluster-table t.parquet --report -").json
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        result = cluster(table, **keywords)
    assert result.table.to_pydict() == shell.parquet("out.parquet").to_pydict()
    assert result.clusters.to_pydict() == shell.parquet("t.parquet").to_pydict()
    assert [str(warning.message) for warning in warned] == list(map(in_keywords, report["warnings"]))
    differing = dict.fromkeys(["inputs", "seconds", "warnings"])
    assert json.loads(json.dumps(result.report | differing)) == report | differing


def test_every_option_is_a_keyword():
    groups = [kind for kind in get_type_hints(ClusterOptions).values() if kind is not bool]
    options = {option.name for kind in groups for option in fields(kind)}
    assert set(signature(cluster).parameters) == {"data", "track", *options}


def test_a_pandas_frame_keeps_its_index_and_is_not_changed(capfd):
    frame = pd.DataFrame({"x": [0, 1, np.nan, 9], 7: [{}, "a", 1, None]}, index=pd.Index(list("baab"), name="key"))
    before = frame.copy()
    result = cluster(frame, columns="x", eps=1, min_samples=2, on_invalid="skip", add="size")
    assert frame.equals(before) and result.table.iloc[:, :2].equals(before)
    assert result.table["cluster"].tolist() == [0, 0, pd.NA, -1] and result.labels.tolist() == [0, 0, -1, -1]
    assert result.table["cluster_role"].tolist() == ["core", "core", "skipped", "noise"]
    assert result.clusters[["cluster", "size", "center_x"]].to_numpy().tolist() == [[0, 2, 0.5]]
    assert cluster(frame.dropna(subset="x"), columns="x", eps=1, min_samples=2, only="noise").table["x"].tolist() == [9]
    assert capfd.readouterr() == ("", "")


def test_every_kind_of_table_gives_the_same_labels(shell):
    expected = shell("cluster sample_data/pings.csv --eps 40m --by van --time seen_at --time-eps 5min").labels
    path, keywords = SAMPLES / "pings.csv", {"eps": "40m", "by": ["van"], "time": "seen_at"}
    as_pandas = pd.read_csv(path, parse_dates=["seen_at"], dtype={"van": "category"})
    for table in (as_pandas, pl.read_csv(path), pa.Table.from_pandas(as_pandas)):
        result = cluster(table, time_eps=timedelta(minutes=5), **keywords)
        assert type(result.table) is type(result.clusters) is type(table)
        assert result.labels.tolist() == np.asarray(result.table["cluster"]).tolist() == expected


def test_a_duckdb_relation_comes_back_as_arrow():
    relation = duckdb.sql("select * from (values (0.0), (0.5), (9.0)) rows(v)")
    assert cluster(relation, eps=1, min_samples=2).table["cluster"].to_pylist() == [0, 0, -1]


def test_the_columns_that_a_run_adds_are_no_features_for_the_next():
    rows = pd.read_csv(SAMPLES / "customers.csv")
    first = cluster(rows, method="hdbscan", scale="log", add="probability,outlier,reason,size,kdist,distance")
    assert cluster(first.table, scale="log", label_column="again").report["columns"] == first.report["columns"]


def test_every_column_of_an_array_is_a_coordinate():
    result = cluster([[0, 0], [1, 0], [2, 0], [3, 9]], eps=1, min_samples=2)
    assert result.labels.tolist() == [0, 0, 0, -1] and result.report["columns"] == ["column_1", "column_2"]
    assert cluster(np.array([0.5, 1, 9], np.float32), eps=1, min_samples=2).labels.tolist() == [0, 0, -1]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"eps": -1}, "eps must be a number above 0"),
        ({"min_samples": 0}, "min_samples must be from 1"),
        ({"min_samples": "many"}, "min_samples must be a whole number"),
        ({"time": "x"}, "time needs time_eps"),
        ({"metric": "taxi"}, "metric must be euclidean, "),
        ({"n_clusters": 2}, 'n_clusters applies only to method="hdbscan", "kmeans" or "manifold"'),
        ({"columns": "--odd"}, "columns: there is no column '--odd'"),
        ({"weight": "name"}, "row 1, column 'name'.* pass on_invalid=\"skip\""),
        ({"eps": 0.1, "max_noise": "1%", "only": "representative"}, "more than max_noise 1%"),
    ],
)
def test_errors_name_keywords(keywords, message):
    with pytest.raises(ValueError, match=message):
        cluster(pd.DataFrame({"x": [1.0, 2], "y": [0, 5], "name": ["a", "b"]}), **keywords)


@pytest.mark.parametrize("text", ["--eps", "-m", "--scale log", "it's --min-samples", "a' or '--by", "--unknown-flag"])
def test_messages_keep_the_users_text(text):
    for table, keywords, expected in [
        ({text: ["a"]}, {}, f": {text}."),
        ({"x": [1.0]}, {"columns": text}, f"columns: there is no column '{text}'"),
        ({text: ["1", f"{text} !"]}, {"columns": text}, f"column '{text}': '{text} !'"),
    ]:
        with pytest.raises(ValueError) as raised:
            cluster(table, eps=1, **keywords)
        assert expected in str(raised.value)
    with pytest.warns(UserWarning) as warned:
        cluster({text: np.arange(50) ** 2 * 1e4, "b": np.arange(50) % 7 / 7}, eps=1e9)
    assert any(text in str(warning.message) and 'scale="standard"' in str(warning.message) for warning in warned)


def test_only_real_options_and_values_become_keywords():
    message = "--scale suggests --method hdbscan or kmeans, -m 2 and --no-such-option."
    assert in_keywords(message) == 'scale suggests method="hdbscan" or "kmeans", min_samples 2 and --no-such-option.'


def test_warnings_point_at_the_caller():
    with pytest.warns(UserWarning, match="Leave eps out") as warned:
        cluster(pd.read_csv(SAMPLES / "moons.csv"), eps=0.001)
    assert warned[0].filename == __file__


def test_from_several_threads_at_once():
    tables = [np.random.default_rng(seed).random((size, 2)) * size**0.5 for seed, size in enumerate([900, 25_000] * 3)]
    expected = [cluster(table, eps=1).labels for table in tables]
    with ThreadPoolExecutor(6) as pool:
        found = pool.map(lambda n: cluster(tables[n], eps=1, threads=n + 1).labels, range(6))
    assert all(map(np.array_equal, found, expected))
