import numpy as np
import pandas as pd
import pytest

from dbscan_cli import cluster

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def segments(rows):
    """Returns three kinds of row. One huge spender would hide the others' differences from a mean and a deviation."""
    rng, kind = np.random.default_rng(0), np.arange(rows) % 3
    spend = np.array([10, 100, 1000])[kind] * rng.lognormal(0, 0.1, rows)
    spend[-1] = 1e12
    age = np.array([70, 20, 45])[kind] + rng.normal(size=rows)
    return pd.DataFrame({"kind": kind, "age": age, "spend": spend, "shoe": rng.normal(size=rows), "same": 1})


@pytest.mark.parametrize("rows", [300, 30_000])
def test_traits_name_what_differs_despite_skew(rows):
    result = cluster(segments(rows), method="kmeans", n_clusters=1, by="kind")
    traits = [set(words.split("; ")) for words in result.clusters["traits"]]
    assert traits == [{"age high", "spend low"}, {"age low"}, {"spend high"}]
    assert [entry["traits"] for entry in result.report["largest"]] == result.clusters["traits"].tolist()


@pytest.mark.parametrize("rows", [300, 30_000])
def test_rows_count_by_their_weight(rows):
    frame = segments(rows).assign(w=lambda frame: np.where(frame["kind"] == 0, 1000, 1))
    traits = cluster(frame, method="kmeans", n_clusters=1, by="kind", weight="w").clusters["traits"]
    assert pd.isna(traits[0]) and set(traits[1].split("; ")) == {"age low", "spend high"}


@pytest.mark.parametrize(
    ("names", "metric"),
    [("x y", None), ("pos_x pos_y", None), ("lat lon", "euclidean"), ("Easting Northing", None), ("a b", "cosine")],
)
def test_places_and_vectors_have_none(names, metric):
    result = cluster(pd.DataFrame([[1, 2], [3, 1]], columns=names.split()), eps=0.1, min_samples=1, metric=metric)
    assert "traits" not in result.clusters and "traits" not in result.report["largest"][0]


def test_long_traits_fit_a_terminal_whole(shell):
    frame = segments(300).rename(
        columns={"age": "age_at_the_first_purchase", "spend": "spend_in_the_last_twelve_months"}
    )
    frame.to_csv(shell / "in.csv", index=False)
    summary = shell("cluster in.csv --method kmeans --n-clusters 1 --by kind --aggregate kind:top -o /dev/null").err
    table = summary[summary.index("cluster ") : summary.index("Time")]
    assert max(map(len, table.splitlines())) <= 80 and table.count("spend_in_the_last_twelve_months") == 2
