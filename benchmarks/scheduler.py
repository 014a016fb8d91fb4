"""Runs on Dask, beside one machine."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import inputs
from measure import DATA, DBSCAN, side_by_side, table


@contextmanager
def two_small_workers():
    """A scheduler and two workers of one thread and 2 GB each, on loopback."""
    dask, address = str(Path(sys.executable).with_name("dask")), "tcp://127.0.0.1:18786"
    private = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [
        [dask, "scheduler", "--port", "18786", *private],
        [dask, "worker", address, "--nworkers", "2", "--nthreads", "1", "--memory-limit", "2GB", *private],
    ]
    processes = [subprocess.Popen(command, cwd=DATA, stderr=subprocess.DEVNULL) for command in commands]
    try:
        from distributed import Client

        with Client(address, timeout=60) as client:
            client.wait_for_workers(2)
        yield address
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait()


def _command(rows, scheduler=None):
    where = f"--scheduler {scheduler} -o ours" if scheduler else "-o ours.parquet"
    return f"{DBSCAN} cluster {inputs.blobs(rows, 'parquet')} --eps {inputs.blob_eps(rows)} -m 10 {where} --report -"


def _row(rows, scheduler, name):
    alone, spread = side_by_side(_command(rows), _command(rows, scheduler))
    for key in ("clusters", "core", "border", "noise", "largest"):
        assert json.loads(alone.output)[key] == json.loads(spread.output)[key]
    return [rows, name, spread.seconds, alone.seconds, alone.megabytes, f"{spread.seconds / alone.seconds:.1f}x"]


def run():
    rows = [_row(20_000_000, "local", "`local`")]
    with two_small_workers() as address:
        rows += [_row(size, address, "two of 2 GB") for size in (10_000_000, 20_000_000, 100_000_000)]
    table(["Rows", "Workers", "Seconds", "One machine", "Its MB", "Time against it"], rows)
