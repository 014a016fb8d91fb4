"""A run on Dask gives one machine's output, or an error."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import DBSCAN, ENVIRONMENT
from distributed import SchedulerPlugin

from dbscan_cli import __version__


def write_tracks(shell, rows=30_000):
    rng = np.random.default_rng(0)
    for day in (1, 2, 3):
        table = {
            "lat": rng.uniform(-0.1, 0.1, rows),
            "lon": (rng.uniform(179.9, 180.1, rows) + 180) % 360 - 180,
            "t": pa.array(rng.integers(10**7, size=rows), pa.timestamp("ms")),
            "van": rng.choice(["a", "b"], rows),
            "w": pa.array(rng.integers(3, size=rows), mask=rng.random(rows) < 0.01),
        }
        shell.write(f"tracks/day={day}/part.parquet", table)


def assert_same_output(shell, options, folder):
    alone = shell(f"cluster tracks {options} -o alone.parquet --report -").json
    assert shell.parquet(folder).equals(shell.parquet("alone.parquet"))
    spread = json.loads((shell / "r.json").read_text())
    assert alone["clusters"] > 10 and spread["parts"] > 1
    assert all(spread[key] == alone[key] for key in ("rows", "clusters", "core", "border", "noise", "skipped"))
    for entry in alone["largest"]:
        for key in ("name", "group", "duration", "place_name"):  # Dask does not describe clusters
            entry.pop(key, None)
    assert spread["largest"] == [pytest.approx(entry) for entry in alone["largest"]]


def test_local_workers_with_every_option(shell):
    write_tracks(shell)
    options = (
        "--eps 250m --by van --time t --time-eps 30min --weight w --on-invalid skip --border first --min-cluster-size 9"
    )
    shell.write("out/part-0000009.parquet", "of an earlier run")
    shell.write("out/_DBSCAN_CLI", "part-0000009.parquet\n")
    shell(f"cluster tracks {options} --scheduler local -j 2 -o out --report r.json")
    assert_same_output(shell, options, "out")


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def kill_when_clustering(shell, line, client, workers):
    """Returns the exit code and the messages of a run that loses these workers."""
    environment = {**ENVIRONMENT, "DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT": "1s"}

    def is_clustering():
        assert process.poll() is None, process.stderr.read()
        return any(str(key).startswith("cluster") for keys in client.has_what().values() for key in keys)

    wait_until(lambda: not any(client.has_what().values()))  # an earlier run's results are released
    process = subprocess.Popen([DBSCAN, *line.split()], cwd=shell.folder, stderr=subprocess.PIPE, env=environment)
    try:
        wait_until(is_clustering)
        for worker in workers:
            worker.kill()
        return process.wait(120), process.stderr.read().decode()
    finally:
        process.kill()


def test_a_run_survives_a_lost_worker_but_not_the_last(shell, own_cluster):
    client, workers = own_cluster
    write_tracks(shell, 200_000)
    options = "--eps 0.002 --metric chebyshev --scale standard -m 350"
    line = f"cluster tracks {options} --scheduler {client.scheduler.address} --report r.json"
    code, messages = kill_when_clustering(shell, f"{line} -o out", client, workers[:1])
    assert code == 0, messages
    assert_same_output(shell, options, "out")

    before = shell.files()
    code, messages = kill_when_clustering(shell, f"{line} -o second", client, workers)
    assert code == 1 and "Every worker was lost" in messages and shell.files() == before


def test_a_bad_row_and_another_version(shell, client):
    def set_version(version):
        sys.modules["dbscan_cli"].__version__ = version

    shell.write("bad.parquet", {"x": [1.0] * 2000 + [None]})
    line = f"cluster bad.parquet --eps 1 --scheduler {client.scheduler.address} -o out"
    shell.fails(line, "", 1, "row 2001")
    client.run(set_version, "0.0.1")
    try:
        shell.fails(line, "", 1, "has dbscan-cli 0.0.1")
    finally:
        client.run(set_version, __version__)


def test_a_file_replaced_between_the_passes(shell, client):
    old, new = (str(shell / name) for name in ("in.parquet", "new.parquet"))

    class ReplaceAfterTheFirstTask(SchedulerPlugin):
        def transition(self, key, start, finish, *args, **kwargs):
            if finish == "memory" and os.access(new, os.F_OK):
                os.replace(new, old)  # noqa: PTH105

    shell.write("in.parquet", {"x": [1.0, 1.0, 9.0]})
    shell.write("new.parquet", {"x": [9.0, 1.0, 1.0]})
    client.register_plugin(ReplaceAfterTheFirstTask())
    result = shell(f"cluster in.parquet --eps 1 -m 2 --scheduler {client.scheduler.address} -o out", code=1)
    assert "in.parquet changed" in result.err and shell.files() == ["in.parquet"]


def test_files_whose_types_differ(shell, client):
    kinds = [("us", np.float32, np.int32), ("ns", np.float64, np.float64)]
    for number, (unit, floats, numbers) in enumerate(kinds):
        columns = {
            "x": np.arange(75, dtype=numbers) * 10,
            "day": pd.to_datetime(["2024-01-31"] * 75).as_unit(unit),
            "level": np.resize(np.array([0.1, 2**-20], floats), 75),
            "seen": pd.to_datetime(["2024-01-31 14:05"] * 75).as_unit(unit),
            "kind": pd.Categorical([f"{unit}{n}" for n in range(75)]),
        }
        frame = pd.DataFrame(columns, pd.RangeIndex(1000 * number, 1000 * number + 75, name="sid"))
        frame.to_parquet(shell / f"{unit}.parquet", compression="zstd")
    line = "cluster us.parquet ns.parquet -c x --eps 1 -m 2 --by day,level --time seen --time-eps 1h"
    shell(f"{line} -o alone.parquet")
    shell(f"{line} --scheduler {client.scheduler.address} -o out")
    alone, paths = shell.parquet("alone.parquet"), sorted((shell / "out").glob("part-*"))
    assert shell.parquet("out").to_pydict() == alone.to_pydict() and max(alone["cluster"].to_pylist()) == 36
    assert [pq.read_schema(path) for path in paths] == [alone.schema] * 2
    assert pq.read_metadata(paths[1]).row_group(0).column(0).compression == "ZSTD"
    assert pd.read_parquet(shell / "out").index.tolist() == [*range(75), *range(1000, 1075)]


@pytest.mark.posix
def test_a_replaced_folder_keeps_its_access(shell, client):
    shell.write("in.parquet", {"x": [1.0]})
    part = shell / shell.write("out/part-0000000.parquet", "of an earlier run")
    shell.write("out/_DBSCAN_CLI", part.name)
    part.chmod(0o600)
    part.parent.chmod(0o751)
    shell(f"cluster in.parquet --eps 1 --scheduler {client.scheduler.address} -o out")
    assert [path.stat().st_mode & 0o777 for path in (part, part.parent)] == [0o600, 0o751]
    assert shell.parquet("out")["cluster"].to_pylist() == [-1]


def test_coordinates_that_are_only_in_the_folders_names(shell, client):
    for day in (1, 2):
        shell.write(f"in/day={day}/part.parquet", {"note": ["a", "b"]})
    shell(f"cluster in -c day --eps 0.5 -m 2 --scheduler {client.scheduler.address} -o out")
    assert shell.parquet("out")["cluster"].to_pylist() == [0, 0, 1, 1]
