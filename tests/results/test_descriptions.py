"""Keywords, shares, patterns, place names and membership."""

import re

import numpy as np
import pandas as pd
import pytest
from command import table_of
from pyproj import Geod

from dbscan_cli import cluster
from dbscan_cli.display.geography.atlas import read_towns

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TICKETS = table_of(
    "x,y,text,status,w",
    (0, 0, "Die Karte ist GESPERRT!", "open", 1),
    (0, 0, "die (Karte) ist weg", "open", 1),
    (0, 0, "", "done", 6),
    (0, 0, "die Karte ist 42", "", 1),
    (0, 0, "geheim geheim geheim", "secret", -1),
    ("", 0, "kaputt kaputt kaputt", "broken", 1),
    (9, 9, "die Überweisung ist C#", "done", 1),
    (9, 9, "die überweisung ist", "done", 1),
    (50, 50, "die Sonne ist", "stray", 1),
)
ON_TICKETS = "cluster --eps 1 -m 2 --where 'w>0' --on-invalid skip --cluster-table t.parquet -o o.csv"


def test_keywords_name_the_clusters(shell):
    summary = shell(f"{ON_TICKETS} --aggregate text:keywords", TICKETS).err
    expected = ["karte, gesperrt, weg", "überweisung, c#"]
    assert shell.parquet("t.parquet")["text_keywords"].to_pylist() == expected
    assert all(words in summary for words in expected)


def test_keywords_of_odd_columns(shell):
    shell(f"{ON_TICKETS} --aggregate text:keywords", TICKETS.encode("latin-1"))
    assert shell.parquet("t.parquet")["text_keywords"][0].as_py() == "karte, gesperrt, weg"
    frame = pd.DataFrame({"x": [0.0] * 5, "y": 0.0, "none": pd.array([None] * 5, "string")})
    assert cluster(frame, eps=1, aggregate="none:keywords").clusters["none_keywords"].isna().all()
    assert cluster(frame[:0], eps=1, aggregate="none:keywords,none:share").clusters.empty
    with pytest.raises(ValueError, match="does not hold text"):
        cluster(frame, eps=1, aggregate="x:keywords")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", {"done": [1 / 3, 1], "open": [2 / 3, 0], "stray": [0, 0]}),
        ("--weight w --only core", {"done": [0.75, 1], "open": [0.25, 0]}),
    ],
)
def test_shares(shell, options, expected):
    shell(f"{ON_TICKETS} --aggregate status:share {options}", TICKETS)
    columns = shell.parquet("t.parquet").to_pydict()
    assert {name.removeprefix("status_share_"): own for name, own in columns.items() if "share" in name} == expected


def test_too_many_shares_are_refused(shell):
    shell.fails("cluster --eps 1 --aggregate n:share", table_of("x,y,n", *[(0, 0, n) for n in range(21)]), 2, "has 21")


def test_patterns(shell):
    rows = table_of("x,y,CD3,CD4,IL7", (0, 0, 1, 2, 3), (0, 0, 3, 4, 5))
    shell("cluster --eps 1 -m 2 --aggregate 'CD*:mean,CD3:mean' --cluster-table t.parquet --plot p.html", rows)
    assert list(shell.parquet("t.parquet").to_pylist()[0].items())[-2:] == [("CD3_mean", 2), ("CD4_mean", 3)]
    shell.fails("cluster --eps 1 --aggregate 'Q*:mean'", rows, 2, "no column matches")


def test_a_value_that_the_largest_clusters_share_is_no_name(shell):
    rows = table_of("x,y,crime", *[(9 * (n // 2), 0, "theft") for n in range(16)], (99, 0, "arson"))
    report = shell.report("cluster --eps 1 -m 1 --aggregate crime:top --cluster-table t.parquet", rows)
    assert not any("name" in entry for entry in report["largest"])
    assert shell.parquet("t.parquet")["crime_top"].to_pylist() == ["theft"] * 8 + ["arson"]


def places_of(rows, eps):
    result = cluster(pd.DataFrame(rows, columns=["lat", "lon"]), eps=eps, min_samples=1)
    places = result.clusters["place_name"].tolist()
    assert all(entry["place_name"] == places[entry["cluster"]] for entry in result.report["largest"])
    return places


def test_a_wide_cluster_is_not_near_a_town():
    rows = [(latitude, 105.0) for latitude in range(12, 40)]
    (place,) = places_of(rows, "200km")
    reach, town = re.fullmatch(r"within ([\d,]+) km of (.*)", place).groups()
    longitude, latitude = read_towns().positions[:, read_towns().names.index(town)]
    farthest = max(Geod(ellps="sphere").inv(longitude, latitude, lon, lat)[2] for lat, lon in rows) / 1000
    assert farthest <= int(reach.replace(",", "")) < 1.5 * farthest


def test_places_in_one_town_differ():
    rows = [(44.98, -93.264)] * 3 + [(44.99, -93.264)] * 2 + [(44.9903, -93.264)]
    assert places_of(rows, "10m") == [
        "near Minneapolis",
        "1.1 km N of Minneapolis",
        "1.1 km N of Minneapolis (44.9903, -93.2640)",
    ]


def test_the_summary_of_stops_has_groups_and_durations(shell):
    rows = [
        (48.85, 2.35, f"2024-03-01 10:{minute:02}:00", van) for van in ("red", "blue") for minute in range(0, 30, 5)
    ]
    line = "cluster --method stops --eps 50m --time at --min-duration 10min --by van -o o.csv"
    summary = shell(line, table_of("lat,lon,at,van", *rows)).err
    assert re.search(r"25 min +red .*\n?.*near Paris", summary) and re.search("25 min +blue", summary)


def expected_memberships(points, labels, known, known_labels, weights):
    """The last column is the noise. Rows that are not among the known ones add their own votes."""
    shares = np.zeros((len(points), known_labels.max() + 2))
    for row, point in enumerate(points):
        distances = np.linalg.norm(known - point, axis=1)
        limit = np.sort(distances)[15 if points is known else 14]
        np.add.at(shares[row], known_labels, np.maximum(1 - distances / limit, 0) * weights)
        shares[row, labels[row]] += points is not known
    return (shares / shares.sum(axis=1, keepdims=True))[:, :-1]


def blobs(seed, dims):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(150, dims)) + np.arange(150)[:, None] % 3 * 6 / dims**0.5
    points[-1] += 1000
    return points


def memberships_in(result):
    return np.array([[float(cell) for name, cell in row.items() if "membership" in name] for row in result.rows])


@pytest.mark.parametrize(
    ("dims", "options"),
    [
        (2, "--eps 0.7 --weight w"),
        (2, "--method kmeans --n-clusters 3"),
        (9, "--method hdbscan"),
        (9, "--method manifold"),
    ],
)
def test_membership_matches_brute_force(shell, dims, options):
    points, weights = blobs(0, dims), 1 + np.arange(150) % 2
    table = pd.DataFrame(points).add_prefix("v").assign(w=weights).to_csv(index=False)
    result = shell(f"cluster -c 'v*' --scale none --add membership {options}", table)
    labels = np.array(result.labels)
    expected = expected_memberships(points, labels, points, labels, weights if "weight" in options else 1)
    assert memberships_in(result) == pytest.approx(expected, abs=1e-4)
    assert labels[-1] >= 0 or expected[-1].sum() < 0.05


@pytest.mark.parametrize("dims", [2, 9])
def test_membership_of_new_rows(shell, dims):
    known, new = blobs(0, dims), blobs(1, dims)
    tables = [pd.DataFrame(points).add_prefix("v").to_csv(index=False) for points in (known, new)]
    known_labels = np.array(shell("cluster --scale none --method hdbscan --save-model m -o -", tables[0]).labels)
    result = shell("predict m --add membership", tables[1])
    assert memberships_in(result) == pytest.approx(
        expected_memberships(new, result.labels, known, known_labels, 1), abs=1e-4
    )


@pytest.mark.parametrize("method", ["hdbscan", "manifold"])
def test_probability_of_new_rows(shell, method):
    known, new = (pd.DataFrame(blobs(seed, 4)).add_prefix("v").to_csv(index=False) for seed in (0, 1))
    shell(f"cluster --scale none --method {method} --save-model m", known)
    result = shell("predict m --add probability", new)
    found = np.array(result.column("cluster_probability", float))
    assert ((found > 0) == (np.array(result.labels) >= 0)).all() and found.max() <= 1
    assert found[-1] == 0 and found[found > 0].min() < 0.9


def test_membership_by_the_centres_of_a_model(shell):
    shell("cluster --method kmeans --n-clusters 2 --save-model m", "x,y\n0,0\n4,0\n")
    result = shell("predict m --add membership", "x,y\n0,0\n1,0\n2,5\n")
    assert memberships_in(result) == pytest.approx(np.array([[1, 0], [0.9, 0.1], [0.5, 0.5]]))


def test_membership_heeds_time(shell):
    rows = table_of("x,y,t", *[(0, 0, 0)] * 3, *[(0, 0, 50)] * 2, (0, 0, 99))
    result = shell("cluster --eps 1 -m 2 --time t --time-eps 5 --add membership", rows)
    assert memberships_in(result).tolist() == [[1, 0]] * 3 + [[0, 1]] * 2 + [[0, 0]]


@pytest.mark.parametrize("metric", ["euclidean", "jaccard"])
def test_membership_stays_in_its_group(shell, metric):
    table = table_of("g," + ",".join("abcdefhi"), *[(group, *[1, 0] * 4) for group in "ppqq"])
    fit = shell(f"cluster --by g --metric {metric} -e 0.5 -m 2 --add membership --save-model m", table)
    for result in (fit, shell("predict m --add membership", table)):
        assert result.column("cluster_membership_0", float) == [1, 1, 0, 0]
