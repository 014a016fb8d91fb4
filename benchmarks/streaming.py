"""`predict` on a pipe: time and memory for many rows, and the wait for a single one."""

import shlex
import subprocess
import time

import inputs
from measure import DATA, DBSCAN, side_by_side, table

ROWS = 1_000_000
REPEATS = 50
TRAINING_ROWS = (20_000, 1_000_000)


def _model(rows):
    name = f"blobs-{rows}.model"
    options = f"--eps {inputs.blob_eps(rows)} -m 10 --save-model {name} -q -o /dev/null"
    command = f"{DBSCAN} cluster {inputs.blobs(rows)} -c x,y {options}"
    subprocess.run(command, shell=True, check=True, cwd=DATA)
    return name


def _longest_wait(model):
    """Seconds from writing an anomaly to reading it back, in a run that has started."""
    command = shlex.split(f"{DBSCAN} predict {model} --only noise --add outlier")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, bufsize=0, cwd=DATA, **pipes) as process:
        process.stdin.write(b"x,y\n1e6,1e6\n")
        for _ in ("header", "row"):
            process.stdout.readline()
        waits = []
        for row in range(5):
            started = time.perf_counter()
            process.stdin.write(b"1e6,%d\n" % row)
            process.stdout.readline()
            waits.append(time.perf_counter() - started)
    return max(waits)


def _measured(training_rows):
    model, source = _model(training_rows), inputs.blobs(ROWS, "csv")
    rows = f"(cat {source}; for _ in $(seq 2 {REPEATS}); do tail -n +2 {source}; done)"
    (piped,) = side_by_side(f"{rows} | {DBSCAN} predict {model} > /dev/null")
    return training_rows, ROWS * REPEATS, piped.seconds, piped.megabytes, _longest_wait(model)


def run():
    table(["Training rows", "Piped rows", "Seconds", "Peak MB", "Seconds for one row"], map(_measured, TRAINING_ROWS))
