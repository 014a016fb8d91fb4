from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pyarrow as pa
import pytest
from command import FIXTURES, table_of

from dbscan_cli.points.dates import read_dates

# The first two are five minutes apart, and the third is a second more from the second.
FORMATS = {
    "ISO": ["2024-01-31T23:55:00", "2024-02-01 00:00", "2024-02-01T00:05:01"],
    "offsets": ["2024-02-01T00:55:00+01:00", "2024-02-01T00:00:00Z", "2024-01-31T19:05:01-0500"],
    "day first": ["31.01.2024 23:55", "01.02.2024 00:00", "01.02.2024 00:05:01"],
    "all of one shape": ["31/01/2024 23:55:00.0 +01", "01/02/2024 00:00:00.0 +01", "01/02/2024 00:05:00.1 +01"],
    "month first": ["1/31/2024 11:55 PM", "2/1/2024", "2/1/2024 12:05:01 am"],
    "mixed": ["31 Jan 2024 23:55", "2024/02/01", '"Thu, February 1, 2024 00:05:00.5"'],
    "ISO's basic form": ["20240131T235500Z", "20240201T000000Z", "20240201T000501Z"],
    "the basic form cut short": ["20240131T2355Z", "20240201T00Z", "20240201T000501Z"],
    "no-break spaces": ["1/31/2024 11:55\u202fPM", "2/1/2024\u00a012:00\u202fAM", "2/1/2024 12:05:01\u202fAM"],
    "ctime": ["Wed Jan 31 23:55:00 2024", "Thu Feb  1 00:00:00 2024", "Thu Feb  1 00:05:01 2024"],
    "leap second, 24:00": ["31.1.2024 23:54:60", "31.1.2024 24:00", "1.2.2024 0:05:00.000000001"],
    "short offsets": ["31.1.2024 23:25 -0:30", "1.2.2024 5:30 +530", "1.2.2024 1:05:01 GMT+1"],
    "a clock alone": ["09:55", "10:00:00", "10:05:01"],
}
WITHIN = "cluster --eps 1 -m 2 --time t --time-eps 5min"


@pytest.mark.parametrize("times", FORMATS.values(), ids=FORMATS)
def test_formats_of_time(shell, times):
    assert shell(WITHIN, table_of("x,t", *((0, time) for time in times))).labels == [0, 0, -1]


def test_day_and_month_are_never_guessed(shell):
    table = table_of("x,t", "0,01/02/2024", "0,02/02/2024")
    shell.fails(WITHIN, table, 1, "line 2", "'01/02/2024'", "--time-format")
    for time_format, labels in (("day-first", [0, 0]), ("month-first", [-1, -1]), ("%d/%m/%Y", [0, 0])):
        assert shell(f"{WITHIN} --time-eps 1d --time-format {time_format}", table).labels == labels
    assert shell(f"{WITHIN} --time-format %d/%m/%Y", table + "0,2024-02-01T00:01Z\n").labels == [0, -1, 0]
    assert shell(f"{WITHIN} --time-eps 1d --time-format year-first", "x,t\n0,20240131\n0,20240201\n").labels == [0, 0]
    shell.fails(f"{WITHIN} --time-format %H:%M", "x,t\n0,10:00\n0,now\n", 1, "'now'")
    shell.fails(WITHIN, table_of("x,t", "0,13/02/2024", "0,02/13/2024"), 1, "another order")
    shell.fails(WITHIN, table_of("x,t", "0,2024-01-01T00:00+01:00", "0,2024-01-01T00:00"), 1, "line 3", "offset")
    shell.fails(WITHIN, table_of("x,t", "0,2024-01-01", "0,soon"), 1, "line 3", "'soon'")


@pytest.mark.parametrize("placeholder", ["12/31/9999", "31/12/2099"])
def test_a_placeholder_does_not_decide_the_order(shell, placeholder):
    table = table_of("x,t", "0,01/02/2024", "0,02/02/2024", f"0,{placeholder}")
    shell.fails(f"{WITHIN} --time-eps 1d", table, 1, "line 2", "--time-format")
    assert shell(f"{WITHIN} --time-eps 1d", table + "0,13/02/2024\n").labels == [0, 0, -1, -1]


def test_leading_zeros_lost_from_a_number_are_restored(shell):
    line = f"cluster {FIXTURES / 'hhmm-unpadded.csv'} -e 1km -m 3 --time day,hhmm --time-eps 1h"
    assert shell(f"{line} --time-format '%Y-%m-%d %H%M'").labels == [0, 0, 0, 1, 1, 1]
    assert shell(f"{WITHIN} --time-format %H%M%S", table_of("x,t", "0,5", "0,505", "0,50500")).labels == [0, 0, -1]
    days = table_of("x,t", "0,1112024", "0,01112024", "0,11012024")
    assert shell(f"{WITHIN} --time-format %m%d%Y", days).labels == [0, 0, -1]
    shell.fails(f"{WITHIN} --time-format %Y%m%d", table_of("x,t", "0,2020111"), 1, "'2020111'")


@pytest.mark.parametrize("time_format", ["%d.%m.%Y %H:%M:%S.%f%z", "%b %d, %Y %I:%M:%S.%f %p %z"])
def test_random_times_round_trip(time_format):
    random = np.random.default_rng(0)
    zones = [timezone(timedelta(minutes=int(minutes))) for minutes in random.integers(-48, 56, 500) * 15]
    ticks = random.integers(-(10**15), 2 * 10**15, 500).tolist()
    times = [datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=tick) for tick in ticks]
    text = pa.array([time.astimezone(zone).strftime(time_format) for time, zone in zip(times, zones, strict=True)])
    assert read_dates(text, None, True, None)[0].tolist() == ticks
