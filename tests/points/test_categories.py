import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
from command import FIXTURES, table_of

from dbscan_cli import cluster


def test_predict_knows_a_group_in_another_stored_type(shell):
    times = pa.array([datetime.datetime(2024, 1, 1, 8), datetime.datetime(2024, 1, 1, 8, 0, 0, 500_000)])
    levels = pa.array([0.1, 1e-5], pa.float32())
    shell.write("old.parquet", {"x": [0, 0], "t": times, "level": levels})
    shell.write("new.parquet", {"x": [0, 0], "t": times.cast(pa.timestamp("ns")), "level": levels.cast(pa.float64())})
    shell("cluster old.parquet --by t,level --eps 1 -m 1 --save-model m")
    assert shell("predict m new.parquet").labels == [0, 1]


def test_whether_a_column_is_a_category_depends_on_no_order():
    table = pd.read_csv(FIXTURES / "mostly-text.csv", dtype={"plan": str})
    # Numbers in the evenly spaced rows that a sample reads.
    is_number = table.plan.str.isdigit().fillna(False).to_numpy(bool)
    order = np.argsort(np.isin(np.arange(400), np.linspace(0, 399, 40).astype(int)), kind="stable").argsort()
    for rows in (np.arange(400), np.argsort(is_number), np.argsort(is_number)[order]):
        report = cluster(table.iloc[rows], columns="plan,inc,age", scale="standard", on_invalid="fill", eps=1).report
        assert (report["categories"], report["skipped"]) == (["plan"], 0)


def test_text_is_compared_in_one_unicode_form_and_other_spellings_are_named(shell):
    result = shell(f"cluster {FIXTURES / 'category-spelling.csv'} -c size,plan -e 0.5 -m 2")
    cafes = [row["cluster"] for row in result.rows if row["plan"].startswith("Caf")]
    assert len(set(cafes)) == 1 and "'PRO', 'Pro', 'pro'" in result.err
    table = table_of("x,shop", "1,Caf\u00e9", "1,Cafe\u0301")
    assert shell("cluster --by shop --where shop=Cafe\u0301 -e 1 -m 2", table).labels == [0, 0]
