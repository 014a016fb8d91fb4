from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from command import table_of

from dbscan_cli import cluster

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def visits(unit="s"):
    """Returns stops of 5, 15, 14 and 40 minutes, with a row each minute."""
    minutes = [6, 16, 15, 41]
    seen = pd.date_range("2026-01-01", periods=sum(minutes), freq="min", unit=unit)
    return pd.DataFrame({"x": np.repeat([0, 100, 200, 300], minutes), "seen": seen})


@pytest.mark.parametrize("method", ["dbscan", "hdbscan", "multi-density"])
@pytest.mark.parametrize(("unit", "least"), [("s", "15min"), ("ns", timedelta(minutes=15)), ("s", "840.5s")])
def test_brief_clusters_become_noise_and_the_rest_are_renumbered(method, unit, least):
    keywords = {"eps": 1, "min_samples": 4, "time": "seen", "time_eps": "3min", "method": method}
    if method == "hdbscan":
        keywords |= {"min_cluster_size": 4, "add": "probability"}
    assert cluster(visits(unit), **keywords).clusters["duration"].tolist() == [300, 900, 840, 2400]
    result = cluster(visits(unit), **keywords, min_duration=least)
    assert result.labels.tolist() == [-1] * 6 + [0] * 16 + [-1] * 15 + [1] * 41
    assert (result.table["cluster_role"] == "noise").sum() == result.report["noise"] == 21
    assert result.clusters["duration"].tolist() == [900, 2400]


def test_a_duration_in_plain_numbers_is_not_lost_to_rounding():
    frame = pd.DataFrame({"x": [0, 0, 9, 9], "t": [0.1, 0.3, 0.1, 0.29]})
    assert cluster(frame, eps=1, min_samples=2, time="t", time_eps=1, min_duration=0.2).labels.tolist() == [
        0,
        0,
        -1,
        -1,
    ]


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"min_duration": "5min"}, "min_duration needs time"),
        ({"min_duration": "soon", "time": "seen", "time_eps": "1h"}, "min_duration must be"),
        ({"min_duration": 5, "time": "seen", "time_eps": "1h"}, "min_duration needs a unit"),
    ],
)
def test_what_cannot_work_is_refused(keywords, words):
    with pytest.raises(ValueError, match=words):
        cluster(visits(), eps=1, **keywords)


def test_stops_become_places(shell):
    pings = [("a", 0, 10), ("a", 60, 10), ("a", 900, 10), ("a", 1000, 10), ("b", 0, 10), ("b", 30, 10), ("b", 500, 20)]
    table = table_of("ship,t,lat,lon", *((*ping, 5) for ping in pings))
    shell("cluster --eps 50m -m 2 --by ship --time t --time-eps 100 --cluster-table stops.csv -o /dev/null", table)
    line = "cluster stops.csv --eps 50m -m 1 --label-column place --aggregate ship:distinct,duration:sum"
    (place,) = shell(f"{line} --cluster-table - -o /dev/null").rows
    assert (place["size"], place["ship_distinct"], place["duration_sum"]) == ("3", "2", "190")
    assert float(place["center_lat"]) == pytest.approx(10) and place["min_lon"] == "5"
