import datetime

import pyarrow as pa
import pytest
from command import FIXTURES, table_of

WITHIN = "cluster --eps 1 -m 2 --time t --time-eps 5min"


@pytest.mark.parametrize(("unit", "per_second"), [("s", 1), ("ms", 10**3), ("us", 10**6), ("ns", 10**9)])
def test_parquet_timestamps_are_exact_to_the_tick(shell, unit, per_second):
    start, gap = 1_700_000_000 * per_second + 1, 300 * per_second
    shell.write(
        "in.parquet",
        {"x": [0] * 4, "t": pa.array([start, start + gap, start + 2 * gap + 1, 0], pa.timestamp(unit, "UTC"))},
    )
    assert shell(f"{WITHIN} in.parquet").labels == [0, 0, -1, -1]


def test_dates_and_numbers_as_time(shell):
    shell.write("in.parquet", {"x": [0] * 3, "t": [datetime.date(2024, 1, day) for day in (1, 2, 4)]})
    assert shell(f"{WITHIN} in.parquet --time-eps 1d").labels == [0, 0, -1]
    numbers = table_of("x,t", "0,0.3", "0,0.4", "0,0.51")
    assert shell(f"{WITHIN} --time-eps 0.1", numbers).labels == [0, 0, -1]
    shell.fails(WITHIN, numbers, 2, "bare number")
    shell.fails(f"{WITHIN} in.parquet --time-eps 5", "", 2, "needs a unit")


@pytest.mark.parametrize("option", ["--time date,time", "--time date --time time"])
def test_a_date_and_a_time_of_day_are_joined(shell, option):
    line = f"cluster --eps 50m {option} --time-eps 1h"
    assert shell(f"{line} {FIXTURES / 'date-and-time.csv'}").labels == [-1] * 6
    table = table_of("lat,lon,date,time", "1,1,31/01/2024,23:30", "1,1,01/02/2024,0:30", "1,1,01/02/2024,1:31 AM")
    assert shell(f"{line} -m 2 --on-invalid skip", table + "1,1,01/02/2024,\n").labels == [0, 0, -1, None]


@pytest.mark.parametrize("date_type", [pa.date32(), pa.timestamp("ns")])
def test_stored_dates_and_times_of_day(shell, date_type):
    days = pa.array([datetime.date(2024, 1, 31), *[datetime.date(2024, 2, 1)] * 2]).cast(date_type)
    clocks = [datetime.time(23, 55), datetime.time(0, 0), datetime.time(0, 5, 0, 1)]
    shell.write("in.parquet", {"x": [0] * 3, "d": days, "t": clocks})
    assert shell("cluster in.parquet --eps 1 -m 2 --time d,t --time-eps 5min").labels == [0, 0, -1]


def test_what_cannot_be_joined(shell):
    table = table_of("x,d,t", "0,2024-01-01,noon")
    shell.fails("cluster --eps 1 --time d,t --time-eps 1h", table, 1, "line 2", "'noon'")
    shell.fails("cluster --eps 1 --time d,t,x --time-eps 1h", table, 2, "--time")


def test_seconds_since_1970(shell):
    table = table_of("x,t", "0,1700000000.1", "0,1700000300.1", "0,1700000600.100001")
    result = shell(f"{WITHIN} --time-format %s --cluster-table t.csv", table)
    assert result.labels == [0, 0, -1] and "2023-11-14 22:13:20.1" in (shell / "t.csv").read_text()
    shell.fails(f"{WITHIN} --time-format %s", "x,t\n0,1700000000000\n", 1, "line 2", "seconds since 1970")


def test_a_date_and_a_time_of_day_are_one_coordinate(shell):
    table = "date,time\n2024-03-01,17:00\n2024-03-02,01:00\n2024-03-02,09:00\n2024-03-02,19:00\n"
    assert shell("cluster -c date,time -e 9h -m 2 --save-model m", table).labels == [0, 0, 0, -1]
    assert shell("predict m", table).labels == [0, 0, 0, -1]
