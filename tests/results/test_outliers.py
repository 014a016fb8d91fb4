import json
import math

import pytest
from command import table_of

ROWS = [(0, 0), (1, 0), (2, 0), (3, 0), (20, 0), (20, 1), (20, 2), (2, -6), (26, 2), (11, 0)]
TABLE = table_of('age,"spend, net"', *ROWS)
OPTIONS = "--eps 1 -m 3 --add outlier,reason,size"


def test_scores_reasons_and_assigned_labels(shell):
    result = shell(f"cluster {OPTIONS} --assign-noise --save-model m --cluster-table t.csv --report r.json", TABLE)
    scores = [1, 0, 0, 1, 1, 0, 1, 6, math.hypot(6, 1), 9]
    reasons = [
        "age low",
        None,
        None,
        "age high for its neighbours",
        "spend, net low for its neighbours",
        None,
        "spend, net high",
    ]
    reasons += ["spend, net low", "age high", "age high"]
    assert result.column("cluster_outlier", float) == pytest.approx(scores)
    assert result.column("cluster_reason") == reasons
    assert result.labels == [0, 0, 0, 0, 1, 1, 1, 0, 1, 0]
    assert result.column("cluster_role")[-3:] == ["noise"] * 3 and result.column("cluster_size", int)[-3:] == [6, 4, 6]
    report = json.loads((shell / "r.json").read_text())
    assert (report["noise"], report["assigned"], report["largest"][0]["size"]) == (3, 3, 6)

    again = shell("predict m --add outlier,reason --only noise --report r.json", TABLE)
    assert again.column("cluster_outlier", float) == pytest.approx(scores[-3:]) and again.labels == [0, 1, 0]
    assert again.column("cluster_reason") == reasons[-3:]
    worst = json.loads((shell / "r.json").read_text())["worst"]
    assert [entry["row"] for entry in worst] == [10, 9, 8] and worst[2] == {
        "row": 8,
        "outlier": 6,
        "reason": reasons[7],
    }
    assert "worst row" in again.err and "spend, net low" in again.err


def test_a_row_that_no_core_point_may_meet_is_infinitely_odd(shell):
    table = table_of("x,van", *[(0, "a")] * 3, (0, "b"), ("", "a"))
    line = f"cluster {OPTIONS} --by van --assign-noise --on-invalid skip --save-model m"
    result = shell(line, table)
    assert result.column("cluster_outlier", float) == [0, 0, 0, math.inf, None]
    assert result.labels == [0, 0, 0, -1, None] and not any(result.column("cluster_reason"))
    records = shell(f"{line} --format jsonl", table).out.splitlines()
    assert [json.loads(record)["cluster_outlier"] for record in records] == [0, 0, 0, 1e15, None]
    assert shell.report("predict m --on-invalid skip", table)["worst"] == [{"row": 4, "outlier": None, "reason": None}]


@pytest.mark.parametrize("method", ["hdbscan", "multi-density"])
def test_a_model_gives_its_training_rows_their_scores_again(shell, method):
    fitted = shell(f"cluster sample_data/densities.csv --method {method} --add outlier,reason --save-model m")
    predicted = shell("predict m sample_data/densities.csv --add outlier,reason")
    assert predicted.column("cluster_outlier", float) == pytest.approx(fitted.column("cluster_outlier", float))
    assert predicted.column("cluster_reason") == fitted.column("cluster_reason")
    assert -1 not in shell("predict m sample_data/densities.csv --assign-noise").labels


def test_vectors_have_no_reason_and_k_means_no_score(shell):
    result = shell("cluster sample_data/documents.parquet --metric cosine --eps 0.03 -m 2 --add outlier,reason")
    assert not any(result.column("cluster_reason")) and max(result.column("cluster_outlier", float)) > 1
    for option in ("--add outlier", "--assign-noise"):
        shell.fails(f"cluster --method kmeans --n-clusters 2 {option}", TABLE, 2, option, "K-Means")
    assert shell(f"cluster {OPTIONS} --assign-noise", "x,y\n").out.endswith(b"cluster_reason,cluster_size\n")


def test_a_reason_that_disagrees_with_the_median_says_so(shell):
    table = table_of("age,spend", *[(20, 0)] * 3, *[(60, 170)] * 5, (20, 5), (60, 160), (60, 190))
    expected = ["spend high for its neighbours", "spend low", "spend high"]
    assert shell("cluster --eps 1 -m 3 --add reason --save-model m", table).column("cluster_reason")[-3:] == expected
    new = table_of("age,spend", (20, 5), (60, 160), (60, 190))
    assert shell("predict m --add reason", new).column("cluster_reason") == expected


def test_sizes_and_aggregates_follow_the_assigned_labels(shell):
    table = table_of("x,amount", (0, 1), (1, 2), (4, 4), (6, 8), (20, 16), (21, 32))
    line = (
        "-c x --eps 1 -m 2 --assign-noise --aggregate amount:sum --add size --cluster-table t.parquet --report r.json"
    )
    result = shell(f"cluster {line} --save-model m", table)
    assert result.column("cluster_size", int) == [4, 4, 4, 4, 2, 2]
    clusters = shell.parquet("t.parquet").to_pydict()
    assert (clusters["size"], clusters["assigned"], clusters["amount_sum"]) == ([4, 2], [2, 0], [15, 48])
    assert [entry["size"] for entry in json.loads((shell / "r.json").read_text())["largest"]] == [4, 2]


def test_a_cluster_with_only_assigned_rows_has_no_shape(shell):
    shell("cluster --eps 1 -m 2 --save-model m", table_of("a,b", "0,0", "1,0", "20,0", "21,0"))
    shell("predict m --assign-noise --cluster-table t.geojson", table_of("a,b", "0,0", "30,0"))
    features = json.loads((shell / "t.geojson").read_text())["features"]
    found = [(each["properties"]["size"], each["properties"]["max_a"], bool(each["geometry"])) for each in features]
    assert found == [(1, 0, True), (1, None, False)]
