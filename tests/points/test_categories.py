import datetime

import pyarrow as pa


def test_predict_knows_a_group_in_another_stored_type(shell):
    times = pa.array([datetime.datetime(2024, 1, 1, 8), datetime.datetime(2024, 1, 1, 8, 0, 0, 500_000)])
    levels = pa.array([0.1, 1e-5], pa.float32())
    shell.write("old.parquet", {"x": [0, 0], "t": times, "level": levels})
    shell.write("new.parquet", {"x": [0, 0], "t": times.cast(pa.timestamp("ns")), "level": levels.cast(pa.float64())})
    shell("cluster old.parquet --by t,level --eps 1 -m 1 --save-model m")
    assert shell("predict m new.parquet").labels == [0, 1]
