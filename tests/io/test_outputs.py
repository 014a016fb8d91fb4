"""Files appear whole or not at all, and never at the cost of an input."""

import os
import subprocess
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import DBSCAN

ALL_CORE = "--eps 100 -m 1"


@pytest.mark.parametrize(
    "line",
    [
        "cluster in.csv --only noise -o in.csv",
        "cluster in.csv in.csv -o in.csv",
        "cluster in.csv -o o.csv --report ./in.csv",
        "compare in.csv -o in.csv",
    ],
)
def test_an_input_is_never_lost(shell, line):
    shell.write("in.csv", "x\n1\n")
    shell.fails(f"{line} --eps 1", "", 2, "overwrite the input")
    assert (shell / "in.csv").read_text() == "x\n1\n"


def test_a_failure_leaves_the_old_output(shell):
    shell.write("out.csv", "old")
    shell.fails("cluster --eps 1 -o out.csv --report r.json", "x\n1\nbad\n", 1, "'bad'")
    assert (shell / "out.csv").read_text() == "old"


def test_an_unwritable_output_is_reported_before_reading(shell):
    shell.fails("cluster -o nowhere/out.csv", "", 1, "Cannot write nowhere/out.csv")
    shell.fails("cluster --report -", "", 2, "-o FILE")


@pytest.mark.posix
def test_named_pipes(shell):
    os.mkfifo(shell / "in"), os.mkfifo(shell / "out")
    result = shell.bash(
        f"printf 'x\\n1\\n' > in & dbscan cluster in {ALL_CORE} -o out --format parquet & cat out; wait"
    )
    assert pq.read_table(pa.BufferReader(result.out))["cluster"].to_pylist() == [0]


@pytest.mark.posix
def test_an_open_descriptor_is_appended_to(shell):
    result = shell.bash(
        f"echo old > log; printf 'x\\n1' | dbscan cluster {ALL_CORE} -o /dev/fd/3 3>>log 2>/dev/null; cat log"
    )
    assert result.out == b"old\nx,cluster,cluster_role\n1,0,core\n"


@pytest.mark.posix
def test_temporary_files_are_removed_only_once_their_run_is_dead(shell):
    os.mkfifo(shell / "report")  # without a reader, so the run waits with its output unfinished
    line = [DBSCAN, "cluster", shell.write("in.csv", "x\n1\n"), "--eps", "1", "-o", "a.csv", "--report", "report"]
    with subprocess.Popen(line, cwd=shell.folder) as process:
        try:
            deadline = time.monotonic() + 120
            while not (unfinished := list(shell.folder.glob(".*.tmp"))):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.01)
            shell("cluster in.csv --eps 1 -o b.csv")
            assert unfinished[0].exists()
        finally:
            process.kill()
    shell.write(".dbscan-0123456789ab.tmp/layer.gpkg", "the folder of another killed run")
    shell.write(".dbscan-0123456789ab.lock", "")
    shell("cluster in.csv --eps 1 -o b.csv")
    assert shell.files() == ["b.csv", "in.csv", "report"]
