"""`predict` on a pipe that stays open. A test that waits for an answer which never comes fails by its time limit."""

import gzip
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from command import DBSCAN, ENVIRONMENT, table_of

_PATIENCE = 120


@pytest.fixture
def model(shell):
    shell("cluster --eps 1 -m 2 -q -o /dev/null --save-model model", table_of("x,y", (0, 0), (0, 1), (1, 0)))


@contextmanager
def following(shell, options, stdout=subprocess.PIPE):
    arguments = [DBSCAN, "predict", "model", *options.split()]
    pipes = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, bufsize=0, cwd=shell.folder, env=ENVIRONMENT, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def until(descriptor, ending):
    received = b""
    while not received.endswith(ending):
        more = ThreadPoolExecutor(1).submit(os.read, descriptor, 4096).result(_PATIENCE)
        assert more, received
        received += more
    return received


def test_each_anomaly_comes_before_the_next_row_and_an_error_ends_the_run(shell, model):
    with following(shell, "--only noise") as process:
        output = process.stdout.fileno()
        process.stdin.write(b"x,y\n9,9\n0,0\n7")
        assert until(output, b"noise\n") == b"x,y,cluster,cluster_role\n9,9,-1,noise\n"
        process.stdin.write(b"0,8\n")
        assert until(output, b"\n") == b"70,8,-1,noise\n"
        process.stdin.write(b"1,oops\n")
        assert process.wait(_PATIENCE) == 1
        assert b"standard input, line 5, column 'y'" in process.stderr.read()


@pytest.mark.posix
def test_a_terminal_gets_the_rows_as_text(shell, model):
    ours, theirs = os.openpty()
    with following(shell, "--only noise", stdout=theirs) as process:
        process.stdin.write(b"x,y,note\n9,9,\x1b[2J\n")
        assert until(ours, b"noise\r\n").endswith(b"9,9,\\x1b[2J,-1,noise\r\n")
    os.close(ours)
    os.close(theirs)


def test_a_closed_pipe_ends_the_run(shell, model):
    with following(shell, "--report report.json") as process:
        process.stdin.write(b'{"x": 9, "y": 9}\n')
        assert until(process.stdout.fileno(), b"\n") == b'{"x": 9, "y": 9,"cluster":-1,"cluster_role":"noise"}\n'
        process.stdout.close()
        process.stdin.write(b'{"x": 9, "y": 9}\n')
        assert process.wait(_PATIENCE) == 141 and not process.stderr.read()
    assert shell.files() == ["model"]


@pytest.mark.posix
def test_held_rows_are_announced_and_an_interrupt_leaves_no_file(shell, model):
    with following(shell, "-o out.csv") as process:
        process.stdin.write(b'x,y\n9,9\n"1,500",2\n')
        assert b"line 3, column 'x': '1,500' could hold" in until(process.stderr.fileno(), b"\n")
        process.send_signal(signal.SIGTERM)
        assert process.wait(_PATIENCE) == -signal.SIGTERM
    assert shell.files() == ["model"]


def test_a_long_compressed_stream_equals_the_file(shell, model):
    rows = np.random.default_rng(0).normal(0, 2, (9000, 2)).round(3).tolist()
    content = table_of("x,y,note", *((*row, "n" * 2000) for row in rows)).encode()
    shell.write("in.csv", content)
    options = "--add outlier --only noise -o out.csv.gz --report -"
    outcomes = []
    for source, stdin in (("in.csv", b""), ("", gzip.compress(content, 1))):
        report = shell(f"predict model {source} {options}", stdin).json
        outcomes.append(({**report, "seconds": 0, "inputs": 0}, gzip.decompress((shell / "out.csv.gz").read_bytes())))
    assert outcomes[0] == outcomes[1]
    shell.fails("predict model -o cut.csv", gzip.compress(content, 1)[:-99], 1, "cut off")
