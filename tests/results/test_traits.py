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
    assert "high" not in traits[0] and "low" not in traits[0]
    assert all("age low" in words and "spend high" in words and "shoe" not in words for words in traits[1:])


@pytest.mark.parametrize(
    ("names", "metric"),
    [("x y", None), ("pos_x pos_y", None), ("lat lon", "euclidean"), ("Easting Northing", None), ("a b", "cosine")],
)
def test_places_and_vectors_have_none(names, metric):
    result = cluster(pd.DataFrame([[1, 2], [3, 1]], columns=names.split()), eps=0.1, min_samples=1, metric=metric)
    assert "traits" not in result.clusters and "traits" not in result.report["largest"][0]


def distinct_traits(frame, **options):
    result = cluster(frame, **options)
    traits = result.clusters["traits"].tolist()
    assert all(traits) and len({frozenset(words.split("; ")) for words in traits}) == len(traits)
    assert all(entry["traits"] == traits[entry["cluster"]] for entry in result.report["largest"])
    return traits


def test_the_largest_cluster_is_compared_with_the_others():
    frame = pd.DataFrame({"age": np.append(np.linspace(20, 30, 90), np.linspace(70, 80, 10))})
    assert distinct_traits(frame, eps=5) == ["age low", "age high"]
    assert distinct_traits(frame, eps=100) == ["like the whole table"]


def test_clusters_that_would_read_alike_get_their_means():
    ages = np.repeat([20, 40, 60, 75], [60, 10, 15, 15]) + np.resize([-1, 1, 0, 0, 0], 100)
    assert distinct_traits(pd.DataFrame({"age": ages}), eps=3)[2:] == ["age high (mean 60)", "age high (mean 75)"]


def test_hundreds_of_clusters_all_differ():
    rng = np.random.default_rng(0)
    centres = rng.integers(12, size=(300, 3))
    frame = pd.DataFrame(centres[rng.integers(300, size=3000)] + rng.normal(0, 0.01, (3000, 3)), columns=list("pqr"))
    frame["plan"] = rng.choice(["free", "pro"], 3000)
    assert len(distinct_traits(frame, columns="p,q,r,plan", eps=0.3, min_samples=1)) > 400


def test_a_wide_table_is_described_by_its_markers():
    counts, kind = np.random.default_rng(0).poisson(1, (150, 300)), np.arange(150) % 3
    for each in range(3):
        counts[kind == each, 100 * each : 100 * each + 3] += 20
    traits = distinct_traits(pd.DataFrame(counts).add_prefix("gene"), method="kmeans", n_clusters=3, scale="none")
    assert [set(words.split("; ")) for words in traits] == [
        {f"gene{first + step} high" for step in range(3)} for first in (0, 100, 200)
    ]


def test_a_flag_is_named_by_its_value():
    frame = pd.DataFrame({"spend": np.repeat([1, 2, 50, 51], 10), "member": np.repeat([0, 1, 0], [20, 15, 5])})
    assert distinct_traits(frame, eps=5) == ["spend low; member=0", "spend high; member=1 (75% vs 38%)"]


def test_long_traits_fit_a_terminal_whole(shell):
    frame = segments(300).rename(
        columns={"age": "age_at_the_first_purchase", "spend": "spend_in_the_last_twelve_months"}
    )
    frame.to_csv(shell / "in.csv", index=False)
    summary = shell("cluster in.csv --method kmeans --n-clusters 1 --by kind --aggregate kind:top -o /dev/null").err
    table = summary[summary.index("cluster ") : summary.index("Time")]
    assert max(map(len, table.splitlines())) <= 80 and table.count("spend_in_the_last_twelve_months") == 2
