"""What differs between Windows and POSIX systems. These tests start the installed command, with real streams."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import DBSCAN, ENVIRONMENT, WINDOWS

from dbscan_cli.errors import shell_words

ALL_CORE = "--eps 100 -m 1"
on_windows = pytest.mark.skipif(not WINDOWS, reason="needs Windows")

INTERRUPT_ONCE_WRITING = """
import glob, signal, threading, time
from dbscan_cli.__main__ import main

def interrupt():
    while not glob.glob(".*.tmp"):
        time.sleep(0.02)
    time.sleep(0.2)
    signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.SIG_DFL)
threading.Thread(target=interrupt, daemon=True).start()
main()
"""


@contextmanager
def waiting_for_input(shell, *arguments):
    """Runs Python with a standard input that stays open."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *arguments], cwd=shell.folder, env=ENVIRONMENT, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_pipes_keep_line_ends_and_control_z(shell, end):
    result = shell(f"cluster -c x {ALL_CORE}", end.join([b"x,t", b"1,\x1a", b"2,b", b""]), env=ENVIRONMENT)
    assert result.out == end.join([b"x,t,cluster,cluster_role", b"1,\x1a,0,core", b"2,b,0,core", b""])


def test_parquet_passes_through_pipes(shell):
    columns = {"x": [1.0], "raw": [bytes(range(256))]}
    content = (shell / shell.write("in.parquet", columns)).read_bytes()
    out = shell(f"cluster -c x {ALL_CORE} --format parquet", content, env=ENVIRONMENT).out
    assert pq.read_table(pa.BufferReader(out)).select(list(columns)).to_pydict() == columns


def test_the_null_device_is_not_a_terminal_or_a_file(shell):
    shell(f"cluster {ALL_CORE} --format parquet -o {os.devnull} --report /dev/null", "x\n1\n")
    line = [DBSCAN, "cluster", "sample_data/moons.csv", "-q", "--format", "parquet"]  # prints a note
    null = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    assert subprocess.run(line, cwd=shell.folder, env=ENVIRONMENT, **null).returncode == 0
    assert shell.files() == []


@pytest.mark.parametrize("suffix", ["csv", "parquet", "gpkg", "shp"])
def test_names_outside_any_one_code_page(shell, suffix):
    shell.write("größe 東京/in.csv", "lat,lon,高さ\n50,8,1\n")
    name = f"größe 東京/Ελλάδα.{suffix}"
    shell(f"cluster 'größe 東京/in.csv' --eps 1km -m 1 -o '{name}'")
    result = shell(f"cluster '{name}' -c 高さ {ALL_CORE} --label-column again", env=ENVIRONMENT)
    assert result.column("again", int) == [0] and "Ελλάδα" in result.err and "高さ" in result.err


def test_ctrl_c_leaves_the_old_output_and_nothing_else(shell):
    shell.write("out.csv", "old")
    with waiting_for_input(shell, "-c", INTERRUPT_ONCE_WRITING, "cluster", "-o", "out.csv") as process:
        assert process.wait(120) == (0xC000013A if WINDOWS else -signal.SIGINT) and process.stderr.read() == b""
    assert shell.files() == ["out.csv"] and (shell / "out.csv").read_text() == "old"


def test_a_live_run_keeps_its_lock_and_files_and_a_killed_one_does_not(shell):
    line = f"cluster {ALL_CORE} --track m -o out.csv"
    with waiting_for_input(shell, "-m", "dbscan_cli", *line.split()) as process:
        deadline = time.monotonic() + 120
        while ".m.lock" not in shell.files():
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.02)
        time.sleep(0.2)
        shell.fails(line, "x\n1\n", 1, "Another run is using m")
    shell(line, "x\n1\n")
    assert shell.files() == ["m", "out.csv"]


@on_windows
def test_wildcards_are_expanded_in_inputs_only(shell):
    shell.write("[a]/2.csv", "emb_1,z\n2,0\n"), shell.write("[a]/1.csv", "emb_1,z\n1,0\n"), shell.write("emb_file", "")
    result = shell(f"cluster [a]/*.csv -c emb_* {ALL_CORE}", env=ENVIRONMENT)
    assert result.column("emb_1", int) == [1, 2]
    shell.fails("cluster *.tsv", "", 1, "No file matches *.tsv")
    shell.fails("cluster [a]/?.csv -o [a]/1.csv", "", 2, "overwrite the input")


@on_windows
def test_an_output_that_another_program_has_open_is_left_alone(shell):
    with (shell / shell.write("out.csv", "old")).open() as file:
        shell.fails(f"cluster {ALL_CORE} -q -c x -o out.csv", "x\n1\n", 1, "Cannot write out.csv", "close it")
        assert file.read() == "old"


@on_windows
def test_outputs_that_differ_only_in_case_are_one_file(shell):
    shell.fails("cluster -o out.csv --report OUT.CSV", "x\n1\n", 2, "both go to")


@on_windows
def test_a_replaced_file_keeps_its_access_list(shell):
    from ctypes import byref, c_void_p, string_at, windll

    from dbscan_cli.io.files.windows import read_access_list, write_access_list

    everyone = c_void_p()
    convert = windll.advapi32.ConvertStringSecurityDescriptorToSecurityDescriptorW
    assert convert("D:P(A;;FA;;;WD)", 1, byref(everyone), None)
    path = shell / shell.write("out.csv", "old")
    inherited = read_access_list(path)
    write_access_list(path, string_at(everyone, windll.advapi32.GetSecurityDescriptorLength(everyone)))
    explicit = read_access_list(path)
    shell(f"cluster {ALL_CORE} -o out.csv", "x\n1\n")
    assert read_access_list(path) == explicit != inherited and "core" in path.read_text()


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("--eps", "--eps"),
        ("x,y", "x,y"),
        ("01,02", "'01,02'"),
        ("-x.csv", "'-x.csv'"),
        ("@a", "'@a'"),
        ("", "''"),
        ("C:\\my data\\$a.csv", "'C:\\my data\\$a.csv'"),
        ("it's ’", "'it''s ’’'"),
        ("a\t$", '"a$([char]9)$([char]36)"'),
    ],
)
def test_commands_are_quoted_for_powershell_on_windows(monkeypatch, word, expected):
    monkeypatch.setattr(sys, "platform", "win32")
    assert shell_words([word]) == expected
