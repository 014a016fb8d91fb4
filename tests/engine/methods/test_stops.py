import json
import random
from contextlib import nullcontext
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from command import table_of
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import Problem
from problems import cloud_of, problems

from dbscan_cli.engine import runs
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.stops import Stops
from dbscan_cli.native.runtime import interpreted


def check(problem, rng, mode=nullcontext):
    min_duration, max_gap = rng.choice([0, 1, 3, 10, 40]), rng.choice([None, None, 1, 3])
    cloud = cloud_of(problem)
    if rng.random() < 0.3:
        cloud = replace(cloud, times=cloud.times.astype(float))
    method = Stops(eps=float(problem.eps), min_duration=min_duration, max_gap=max_gap)
    with mode():
        found = method.fit(NeighborIndex(cloud)).clustering
    assert (found.labels.tolist(), found.core.tolist()) == problem.stops(min_duration, max_gap)


@settings(max_examples=50)
@given(problems(most_rows=60), st.randoms(use_true_random=False))
def test_every_metric_equals_the_oracle(problem, rng):
    problem.times = [rng.randrange(len(problem.points)) for _ in problem.points]
    check(problem, rng)


@pytest.mark.parametrize("seed", range(40))
def test_a_track_that_lingers_and_jumps_equals_the_oracle(seed):
    rng, place, rows = random.Random(seed), (0, 0), []
    for moment in range(150):
        if rng.random() < rng.choice([0.01, 0.2]):
            place = tuple(value + rng.randint(-3, 3) for value in place)
        rows.append((moment - rng.choice([0, 0, 1]), tuple(Fraction(value + rng.randint(0, 2), 10) for value in place)))
    rng.shuffle(rows)
    times, points = map(list, zip(*rows, strict=True))
    check(
        Problem(points, Fraction(rng.choice([3, 4, 5]), 10), 1, times=times), rng, [nullcontext, interpreted][seed < 8]
    )


def test_the_work_for_an_object_that_lies_still_is_about_linear(monkeypatch):
    is_within, tests = runs._is_within, []
    monkeypatch.setattr(runs, "_is_within", lambda *arguments: tests.append(1) or is_within(*arguments))
    cloud = Cloud(np.random.default_rng(0).random((1500, 2)), times=np.arange(1500))
    with interpreted():
        found = Stops(eps=2, min_duration=700).fit(NeighborIndex(cloud)).clustering
    assert found.count == 1 and found.core.all() and 1500 < len(tests) < 40 * 1500


def track(*legs):
    """A position each minute, northwards. A leg is its minutes, and the metres walked in each."""
    metres = np.cumsum([step for minutes, step in legs for _ in range(minutes)])
    moments = np.datetime64("2027-01-01T08:00") + np.arange(len(metres))
    return table_of("lat,lon,t", *((40 + north / 111_195, 116, at) for north, at in zip(metres, moments, strict=True)))


def test_a_walk_is_no_stop_and_dbscan_points_to_this_method(shell):
    table, options = track((60, 30)), "-e 40m --time t --min-duration 8min"
    result = shell(f"cluster --method stops {options}", table)
    assert set(result.labels) == {-1} and "shorter --min-duration" in result.err
    result = shell(f"cluster {options} --time-eps 5min -m 2", table)
    assert set(result.labels) == {0} and "--method stops" in result.err


def test_stops_with_their_table_their_model_and_lasting_ids(shell):
    table, line = track((5, 100), (10, 0), (5, 100), (20, 0)), "cluster --method stops --time t --min-duration 8min"
    result = shell(f"{line} -e 50m --track m --cluster-table t.parquet --add outlier", table)
    assert result.labels == [-1] * 4 + [0] * 11 + [-1] * 4 + [1] * 21
    assert shell.parquet("t.parquet")["duration"].to_pylist() == [600, 1200]
    assert result.column("cluster_outlier", float)[3:5] == pytest.approx([2, 0], abs=1e-3)
    assert shell("predict m", table).labels == result.labels
    header, *rows = table.splitlines(keepends=True)
    later = shell(f"{line} -e 50m --track m --report r.json", header + "".join(rows[16:]))
    assert set(later.labels) == {-1, 1} and json.loads((shell / "r.json").read_text())["changes"]["gone"] == [0]


def test_a_silence_breaks_a_stop_only_with_time_eps(shell):
    table, line = table_of("x,t", *((0, t) for t in (0.1, 0.2, 0.3, 9.1, 9.3))), "cluster --method stops -e 1 --time t"
    assert shell(f"{line} --min-duration 0.2", table).labels == [0] * 5
    assert shell(f"{line} --min-duration 0.2 --time-eps 1", table).labels == [0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ("--time t --min-duration 1", "needs --eps"),
        ("-e 1", "needs --time and --min-duration"),
        ("-e 1 --time t --min-duration 1 -m 3", "--min-samples applies only"),
        ("-e auto --time t --min-duration 1", "cannot choose"),
        ("-e 1 --time t --min-duration 1h", "--min-duration as a bare number"),
    ],
)
def test_refusals(shell, options, word):
    shell.fails(f"cluster --method stops {options}", "x,t\n0,0\n", 2, word)


@pytest.mark.parametrize(
    ("places", "labels"),
    [
        ([0, 0, 0, 90, 0, 0, 0], [0, 0, 0, -1, 0, 0, 0]),
        ([0, 0, 90, 0, 90, 0, 0], [0, 0, -1, 0, -1, 0, 0]),
        ([0, 0, -1, 90, 1, 0, 0], [0, 0, 0, -1, 0, 0, 0]),
        ([0, 0, 0, 90, 90, 0, 0], [-1] * 7),
    ],
)
def test_a_spike_is_noise_and_breaks_no_run(shell, places, labels):
    line = "cluster --method stops -e 1 --time t --time-eps 1 --min-duration 5"
    assert shell(line, table_of("t,x", *enumerate(places))).labels == labels


@pytest.mark.parametrize("method", ["--method stops --min-duration 9.9", "-m 3"])
def test_times_tie_as_they_are_written(shell, method):
    times = [f"{1_700_000_000 + tenths / 10:.1f}" for tenths in range(100)]
    table = table_of("x,t", *((0, time) for time in [*times, "1700000010.000001", "1e18"]))
    assert shell(f"cluster -c x -e 1 --time t --time-eps 0.1 {method}", table).labels == [0] * 100 + [-1, -1]


def test_single_precision_times_tie_too(shell):
    shell.write("t.parquet", {"x": np.zeros(50), "t": (1000 + np.arange(50) / 10).astype(np.float32)})
    assert set(shell("cluster t.parquet -c x -e 1 --time t --time-eps 0.1 -m 3").labels) == {0}
