"""--aggregate agrees with pandas."""

import io
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from command import table_of

from dbscan_cli import cluster

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
FUNCTIONS = ["sum", "mean", "median", "min", "max", "distinct", "top"]
ASKED = {"whole": FUNCTIONS, "real": FUNCTIONS, "word": FUNCTIONS[3:], "flag": FUNCTIONS[:3]}


def gappy_frame(seed):
    """Returns 30 clusters, noise and skipped rows. Cells are often empty, and all are in one cluster."""
    rng, rows = np.random.default_rng(seed), 400
    x = np.where(rng.random(rows) < 0.1, rng.uniform(100, 1e6, rows), rng.integers(30, size=rows))
    frame = pd.DataFrame(
        {
            "whole": pd.array(rng.integers(-5, 6, rows), "Int64"),
            "real": rng.normal(size=rows).round(1),
            "word": rng.choice(["ant", "Bee", "é", "a,b", "10 z"], rows),
            "flag": pd.array(rng.random(rows) < 0.5, "boolean"),
        }
    )
    frame = frame.mask((rng.random(frame.shape) < 0.3) | (x == 7)[:, None])
    return frame.assign(x=np.where(rng.random(rows) < 0.1, np.nan, x), w=rng.integers(1, 9, rows))


def by_pandas(frame, column, function, weighted):
    def top(rows):
        votes = rows.assign(w=rows["w"] if weighted else 1).groupby(column, sort=False)["w"].sum()
        return votes.idxmax() if len(votes) else None

    groups = frame[frame["cluster"] >= 0].groupby("cluster")
    if function == "top":
        return pd.Series([top(rows) for _, rows in groups])
    return groups[column].agg(lambda cells: cells.dropna().agg(function.replace("distinct", "nunique")))


def cells_of(column):
    return [None if pd.isna(cell) else cell for cell in column]


@pytest.mark.parametrize(("suffix", "weight"), [("csv", ""), ("csv", "--weight w"), ("parquet", "--weight w")])
def test_they_agree_with_pandas(shell, suffix, weight):
    frame = gappy_frame(len(suffix + weight))
    getattr(frame, f"to_{suffix}")(shell / f"in.{suffix}", index=False)
    asked = ",".join(f"{column}:{function}" for column, functions in ASKED.items() for function in functions)
    line = f"cluster in.{suffix} -c x --eps 0.1 -m 9 {weight} --on-invalid skip --aggregate {asked}"
    clusters = pd.read_csv(io.BytesIO(shell(f"{line} -o out.csv --cluster-table -").out))
    frame["cluster"] = pd.read_csv(shell / "out.csv")["cluster"]
    assert frame["cluster"].isna().any() and (frame["cluster"] < 0).any() and len(clusters) > 15
    for column, functions in ASKED.items():
        for function in functions:
            expected = cells_of(by_pandas(frame, column, function, bool(weight)))
            assert cells_of(clusters[f"{column}_{function}"]) == pytest.approx(expected), (column, function)


def of_one_cluster(values, functions):
    table = pa.table({"x": np.zeros(len(values)), "v": values})
    clusters = cluster(table, columns="x", eps=1, min_samples=1, aggregate={"v": functions}).clusters
    return [clusters[f"v_{function}"][0].as_py() for function in functions]


@pytest.mark.parametrize(
    "values",
    [
        pa.array([2**53 + 1, None, 2]),
        pa.array([2**63 - 1, 2**63 - 1, -5]),
        pa.array([2**64 - 1, 3], pa.uint64()),
        pa.array([127, 127], pa.int8()),
        pa.array([str(2**60 + 1), "NA", "-3"]),
        pa.array([Decimal("0.1"), Decimal("0.2"), None]),
        pa.array([Decimal("1000000000000000.01"), Decimal("0.02")]),
    ],
)
def test_sums_are_exact(values):
    numbers = [Decimal(value) for value in values.to_pylist() if value not in (None, "NA")]
    assert of_one_cluster(values, ["sum", "min", "max"]) == [sum(numbers), min(numbers), max(numbers)]


def test_times_are_ordered_and_averaged_as_times():
    days = [date(2020, 1, 9), None, date(2019, 12, 30), date(2020, 1, 1)]
    assert of_one_cluster(days, ["min", "max", "median"]) == [days[2], days[0], datetime(2020, 1, 1)]
    spelled = ["09/01/2020", "", "30/12/2019", "01/01/2020"]
    assert of_one_cluster(spelled, ["min", "max", "mean"]) == [spelled[2], spelled[0], datetime(2020, 1, 3)]
    assert of_one_cluster([timedelta(hours=1), timedelta(hours=2)], ["sum"]) == [timedelta(hours=3)]


def test_odd_columns():
    assert of_one_cluster(pa.array(["b", "a", "b"]).dictionary_encode(), FUNCTIONS[3:]) == ["a", "b", 2, "b"]
    assert of_one_cluster(["1.40.3", "1.40.2"], ["min"]) == ["1.40.2"]
    assert of_one_cluster(["1.50", "1.5", "2"], ["distinct", "top"]) == [2, "1.5"]
    assert of_one_cluster(pa.nulls(2), FUNCTIONS) == [0, None, None, None, None, 0, None]
    assert of_one_cluster(["NA", "NA", "ZA"], ["distinct", "top"]) == [2, "NA"]  # Namibia
    assert of_one_cluster(["NA", "NA", "5"], ["distinct", "top", "sum"]) == [1, "5", 5]
    assert of_one_cluster([np.inf, -np.inf], ["sum", "median", "max"]) == [None, None, np.inf]


def test_numbers_as_a_spreadsheet_writes_them_and_a_footer(shell):
    table = 'x;y;"sales: a,b"\n1;1;1.200,50\n1;2;3,25\n2;1;\nTotal;;1.203,75\n'
    line = "cluster --eps 2 -m 2 --on-invalid skip --aggregate 'sales: a,b:sum' -o /dev/null --cluster-table -"
    assert shell(line, table).column("sales: a,b_sum", float) == [1203.75]


def test_a_word_among_numbers_stops_the_run_or_is_left_out(shell):
    line, table = "cluster -c x --eps 1 -m 2 --aggregate v:sum", table_of("x,v", (1, 2), (1, 3), (1, "lots"))
    shell.fails(f"{line} --cluster-table t.csv", table, 1, "line 4", "'lots'", "--on-invalid skip")
    result = shell(f"{line} --on-invalid skip --cluster-table - -o /dev/null", table)
    assert (result.column("size"), result.column("v_sum")) == (["3"], ["5"]) and "1 such cell" in result.err


@pytest.mark.parametrize(
    ("aggregate", "words"),
    [
        ("word", "COL:FN"),
        ("word:mode", "COL:FN"),
        ("nope:sum", "no column"),
        ("word:sum", "numbers"),
        ("day:sum", "times"),
    ],
)
def test_what_cannot_work_is_refused(aggregate, words):
    with pytest.raises(ValueError, match=words):
        cluster(pa.table({"x": [1], "word": ["a"], "day": [date(2020, 1, 1)]}), eps=1, aggregate=aggregate)


def test_the_summary_ranks_by_weight_and_shows_names(shell):
    rows = [(0, "hamlet", 1)] * 5 + [(9, "suburb", 10), (9, "suburb", 10), (9, "[bold]city\x1b", 5000)]
    line = "cluster -c x --eps 1 -m 2 --weight people --aggregate name:top -o /dev/null --report -"
    result = shell(line, table_of("x,name,people", *rows))
    assert [(entry["cluster"], entry["weight"]) for entry in result.json["largest"]] == [(1, 5020), (0, 5)]
    assert result.err.index("5,020  99.9%  [bold]city\\x1b") < result.err.index("hamlet")
