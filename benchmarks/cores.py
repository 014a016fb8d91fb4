"""How well ten million rows use the cores: time and memory by the number of threads, and each stage's serial share."""

import os
import shlex
import time
from collections import defaultdict
from unittest.mock import patch

from measure import DATA, DBSCAN, alone, side_by_side, table

from dbscan_cli.cli import app
from dbscan_cli.native.runtime import Kernel
from dbscan_cli.progress import Status
from dbscan_cli.threads import is_pool_thread

ROWS = 10**7


def cpu_by_stage(arguments):
    """Runs the command. Returns each stage's serial and total CPU time.

    Serial is the time on the command's own thread, and in kernels that it starts with a single task.
    """
    stages, begin, call = defaultdict(lambda: [0.0, 0.0]), Status.begin, Kernel.__call__
    stage, serial, total = "Starting", 0.0, 0.0

    def next_stage(status, name):
        nonlocal stage, serial, total
        stages[stage][0] += time.thread_time() - serial
        stages[stage][1] += time.process_time() - total
        stage, serial, total = name, time.thread_time(), time.process_time()
        begin(status, name)

    def timed_call(kernel, tasks, *args):
        elsewhere = time.process_time() - time.thread_time()
        call(kernel, tasks, *args)
        if tasks == 1 and not is_pool_thread():
            stages[stage][0] += time.process_time() - time.thread_time() - elsewhere

    os.chdir(DATA)
    (DATA / "ours.csv").unlink(missing_ok=True)
    with patch.object(Status, "begin", next_stage), patch.object(Kernel, "__call__", timed_call):
        assert app.run(arguments) == 0
    next_stage(Status(), "")
    return dict(stages)


def run():
    import inputs  # here, or the stage `Starting` would include importing polars

    line = f"cluster {inputs.blobs(ROWS)} --eps {inputs.blob_eps(ROWS)} -m 10 -o ours.csv"
    commands = {f"`-j {threads}`": f"{DBSCAN} {line} -j {threads}" for threads in (1, 2, 64)}
    # Under `-j 1` the command's own thread still works beside the pool's, on another core.
    commands["`-j 1`, held to one core"] = f"taskset -c {min(os.sched_getaffinity(0))} {DBSCAN} {line} -j 1"
    runs = side_by_side(*commands.values(), budget=10)
    rows = [
        [name, run.seconds, run.megabytes, f"{run.seconds / runs[1].seconds:.2f}x"]
        for name, run in zip(commands, runs, strict=True)
    ]
    table(["10,000,000 rows of CSV", "Seconds", "MB", "Time against `-j 2`"], rows)

    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command sets it
    trials = [alone(cpu_by_stage, shlex.split(f"{line} -q -j 2")) for _ in range(3)]
    stages = min(trials, key=lambda trial: sum(total for _, total in trial.values()))
    stages["All"] = [sum(column) for column in zip(*stages.values(), strict=True)]
    rows = [[name, serial, total, f"{serial / total:.0%}"] for name, (serial, total) in stages.items()]
    table(["Stage", "Serial CPU seconds", "All CPU seconds", "Serial share"], rows)
