"""Signals and broken pipes."""

import signal
import subprocess
import time

import pytest
from command import DBSCAN, table_of


@pytest.mark.posix
def test_a_broken_pipe(shell):
    shell.write("in.csv", table_of("x,y", *((n, n) for n in range(15_000))))
    result = shell.bash("dbscan cluster in.csv --eps 1 --report r.json | head -1", code=141)
    assert (result.out, result.err, shell.files()) == (b"x,y,cluster,cluster_role\n", "", ["in.csv"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.posix
def test_a_signal_leaves_nothing_behind_and_sets_the_exit_status(shell, number):
    def restore_sigint():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [DBSCAN, "cluster", "-o", "out.csv"], cwd=shell.folder, preexec_fn=restore_sigint, **pipes
    ) as process:
        deadline = time.monotonic() + 60
        while not shell.files() and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.02)
        process.send_signal(number)
        assert (process.wait(20), process.stderr.read(), shell.files()) == (-number, b"", [])
