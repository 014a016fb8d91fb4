"""Timing, peak memory and result tables."""

import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
DATA = Path(os.environ.get("DBSCAN_BENCHMARK_DATA", HERE / "data"))
DBSCAN = shlex.quote(str(Path(sys.executable).with_name("dbscan")))
PEER = shlex.join([sys.executable, str(HERE / "peers.py")])
_BUDGET = 2.5  # seconds of repeats

# A child starts with its parent's peak memory, so a small process stands between us and the command.
_LAUNCHER = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1], shell=True).pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss, status)
"""


class Measured(NamedTuple):
    seconds: float
    megabytes: int
    output: str


def alone(function, *args):
    """In a process of its own: some libraries leave threads spinning, which would slow the next contender."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def best_time(work, most=7, warm=False):
    """The best of as many runs as fit the budget, and the last result. `warm` first runs it once, untimed."""
    if warm:
        work()
    times = []
    while not times or (len(times) < most and sum(times) < _BUDGET):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def _once(command):
    # Or the run would also pay for flushing and deleting the last one's output.
    for name in re.findall(r"(?:ours|theirs)\.(?:csv|parquet)", command):
        (DATA / name).unlink(missing_ok=True)
    # Each contender finds its input in the page cache, whoever ran before it.
    for path in filter(Path.is_file, (DATA / word for word in command.split())):
        with path.open("rb") as file:
            while file.read(2**24):
                pass
    done = subprocess.run([sys.executable, "-S", "-c", _LAUNCHER, command], capture_output=True, text=True, cwd=DATA)
    *output, last = done.stdout.splitlines()
    seconds, peak, status = last.split()
    if int(status):
        raise RuntimeError(f"{command}\n{done.stderr}")
    return Measured(float(seconds), int(peak) >> (20 if sys.platform == "darwin" else 10), "\n".join(output))


def side_by_side(*commands, budget=2 * _BUDGET):
    """Each shell command's best run. They take turns, so that a slow spell of the machine hits all alike."""
    rounds = []
    while len(rounds) < 25 and sum(run.seconds for runs in rounds for run in runs) < budget * len(commands):
        rounds.append([_once(command) for command in commands])
    return [min(runs) for runs in zip(*rounds, strict=True)]


def table(header, rows):
    def spelled(cell):
        if isinstance(cell, float):
            return f"{cell:.3f}" if cell < 0.1 else f"{cell:.2f}" if cell < 10 else f"{cell:.1f}"
        return f"{cell:,}" if isinstance(cell, int) else str(cell)

    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(spelled, row))} |", flush=True)
    print()
