"""Models that earlier releases wrote, with the answers that those releases gave."""

import json

import pytest
from command import FIXTURES, table_of

# The labels of format_3_rows.csv, and their outlier scores or, for K-Means, their distances.
FORMAT_3_ANSWERS = {
    "dbscan": (
        [2, 0, -1, 2, 0, None, 2, -1, None, -1, 0, 1],
        [0.1529, 0.6626, 1.0487, 0.0729, 0.7663, None, 0.4367, 1.0487, None, 1.5534, 0.3701, 0.6313],
    ),
    "hdbscan": (
        [0, 1, 2, 3, 4, 5, 0, 1, 2, 3, 4, 5],
        [0.3075, 0.258, 0.5833, 0.4099, 0.796, 0.3908, 0.5047, 0.3861, 0.6858, 0.1011, 0.5667, 0.6881],
    ),
    "kmeans": (
        [0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2],
        [0.1206, 0.1952, 0.1443, 0.1866, 0.351, 0.124, 0.2896, 0.151, 0.3401, 0.1149, 0.2012, 0.3005],
    ),
    "manifold": (
        [0, 1, 2, 0, -1, 2, 0, -1, -1, -1, 1, 2],
        [0.2447, 0.5862, 0.7456, 0.5236, 1.1347, 0.8314, 0.9876, 1.1904, 1.1599, 1.098, 0.8125, 0.9996],
    ),
}


def test_a_model_of_format_1_still_opens(shell):
    """Fitted with --by site --scale minmax --eps 0.1 -m 2 on x of 0, 1, 10 at site a, and 10, 10 at site b."""
    result = shell(
        f"predict {FIXTURES / 'format_1.model'} --report r.json -o -",
        table_of("site,X", "a,2", "a,2.1", "b,9", "a,10", "new,0"),
    )
    assert result.labels == [0, -1, 1, -1, -1]
    assert result.column("cluster_role") == ["border", "noise", "border", "noise", "noise"]
    assert "not seen 1 group, whose rows are noise: new" in result.err
    assert json.loads((shell / "r.json").read_text())["unseen_groups"] == ["new"]


@pytest.mark.parametrize(
    ("name", "labels"), [("dbscan", [0, 3, -1, -1, -1]), ("hdbscan", [0, 3, 3, -1, -1]), ("kmeans", [0, 1, 1, 0, 0])]
)
def test_a_model_of_format_2_still_opens(shell, name, labels):
    """Fitted on x of 0 to 2 and 12 to 14 at site a, and 5 to 7 and 30 to 32 at site b, all at 10:00."""
    rows = [("a", 2.5, 11), ("b", 29.5, 10), ("b", 29.5, 12), ("c", 1, 10), ("a", -30, 10)]
    table = table_of("site,x,at", *((site, x, f"2027-01-01T{hour}:00") for site, x, hour in rows))
    assert shell(f"predict {FIXTURES / f'format_2_{name}.model'}", table).labels == labels


@pytest.mark.parametrize("name", FORMAT_3_ANSWERS)
def test_a_model_of_format_3_answers_as_it_did(shell, name):
    """DBSCAN has a category, scaling, fill, weights and --where, and HDBSCAN has groups."""
    added, (labels, scores) = "distance" if name == "kmeans" else "outlier", FORMAT_3_ANSWERS[name]
    result = shell(f"predict {FIXTURES / f'format_3_{name}.model'} {FIXTURES / 'format_3_rows.csv'} --add {added}")
    assert result.labels == labels
    assert result.column(f"cluster_{added}", float) == pytest.approx(scores, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "options", "kept"),
    [
        ("dbscan", "-c a,b,plan --weight w", {"method": "dbscan", "scale": "standard", "eps": 0.4, "min_samples": 4}),
        ("manifold", "", {"method": "manifold", "scale": "none"}),
    ],
)
def test_a_model_of_format_3_goes_on_tracking_with_its_settings(shell, name, options, kept):
    shell.write("m", (FIXTURES / f"format_3_{name}.model").read_bytes())
    report = shell.report(f"cluster {FIXTURES / 'format_3_rows.csv'} {options} --track m")
    assert {key: report[key] for key in kept} == kept and not report["changes"]["new"]


def test_the_sleeping_ids_of_format_3_return(shell):
    """Pairs at 0, 10 and 20 were ids 0 to 2. Then 1 left, and in the last run 2 left and 3 appeared at 30."""
    shell.write("m", (FIXTURES / "format_3_tracked.model").read_bytes())
    table = table_of("x", 40, 41, 30, 31, 20, 21, 10, 11, 0, 1)
    assert shell("predict m", table).labels[::2] == [-1, 3, -1, -1, 0]
    shell("cluster --track m", table_of("x", 0, 1))
    assert shell("cluster --track m", table).labels[::2] == [4, 3, 2, 1, 0]
