"""Inputs that change during a run."""

import os
import subprocess
import time

import pytest
from command import DBSCAN

APPEND_AFTER_THE_FIRST_READ = """
import sys, threading
from dbscan_cli.__main__ import main

def watch(frame, event, function):
    if event == "c_return" and function.__name__ == "read1" and str(getattr(function.__self__, "name", "")) == "in.csv":
        sys.setprofile(None)
        with open("in.csv", "a") as file:
            file.write("2")

threading.setprofile(watch)
main()
"""


def append_before_the_end(shell, output):
    """Appends a row once the output is written, while the command waits to hand over its report."""
    shell.write("in.csv", "x\n1\n")
    os.mkfifo(shell / "report")
    line = [DBSCAN, "cluster", "in.csv", "--eps", "1", "-o", output, "--report", "report"]
    with subprocess.Popen(line, cwd=shell.folder, stderr=subprocess.PIPE, text=True) as process:
        while not any(path.stat().st_size for path in shell.folder.glob(".*.tmp")):
            assert process.poll() is None
            time.sleep(0.01)
        with (shell / "in.csv").open("a") as file:
            file.write("2\n")
        (shell / "report").read_bytes()
        return process.wait(), process.stderr.read()


def test_a_file_that_grows_while_it_is_read(shell):
    shell.write("in.csv", "x\n" + "1\n" * 100)
    shell.write("run.py", APPEND_AFTER_THE_FIRST_READ)
    assert "in.csv changed" in shell.bash("python run.py cluster in.csv --eps 1 -o out.csv", code=1).err
    assert shell.files() == ["in.csv", "run.py"]


@pytest.mark.posix
def test_a_row_appended_to_a_file_written_in_place_survives(shell):
    code, message = append_before_the_end(shell, "in.csv")
    assert code == 1 and "in.csv changed" in message
    assert (shell / "in.csv").read_text() == "x\n1\n2\n" and shell.files() == ["in.csv", "report"]


@pytest.mark.posix
def test_a_log_may_grow_once_it_is_read(shell):
    assert append_before_the_end(shell, "out.csv")[0] == 0
    assert (shell / "out.csv").read_text() == "x,cluster,cluster_role\n1,-1,noise\n"
