"""Pipes, signals, bare environments and terminals."""

import os
import re
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from command import DBSCAN, ENVIRONMENT, table_of

from dbscan_cli.engine.native import cache

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and a working memory cap")


def many_points(rows):
    return table_of("x,y", *(np.random.default_rng(0).random((rows, 2)) * 100).round(4).tolist())


def test_a_reader_that_goes_away(shell):
    shell.write("in.csv", many_points(15_000))
    result = shell.bash("dbscan cluster in.csv --eps 1 --report r.json | head -1", code=141)
    assert (result.out, result.err, shell.files()) == (b"x,y,cluster,cluster_role\n", "", ["in.csv"])


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_leaves_nothing_behind(shell, number, code):
    def hear_signals():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [DBSCAN, "cluster", "-o", "out.csv"], cwd=shell.folder, preexec_fn=hear_signals, **pipes
    ) as process:
        while not shell.files() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(number)
        assert (process.wait(20), process.stderr.read(), shell.files()) == (code, b"", [])


@on_linux
def test_a_full_disk(shell):
    shell.fails("cluster --eps 1 -o /dev/full", "x,y\n1,2\n", 1, "No space left")
    shell.fails("cluster --eps 1 -o /dev/full --format parquet", "x,y\n1,2\n", 1, "No space left")


@on_linux
def test_exhausted_memory(shell):
    result = shell.bash("(yes 1,2 || true) | (ulimit -v 2500000; dbscan cluster --eps 1 -j 2 -o out.csv)", code=1)
    assert "Out of memory" in result.err and "--scheduler" in result.err and shell.files() == []


def test_a_file_size_limit(shell):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    assert "too large" in shell("cluster --eps 1 -o out.csv", many_points(500), code=1, preexec_fn=limit).err
    assert shell.files() == []


@pytest.mark.parametrize(
    "environment", [{}, {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "HOME": "/dev/null"}]
)
def test_a_bare_environment(shell, environment):
    result = shell("cluster --eps 1 -m 1 --plot -", "größe,y\n1,2\n", env=environment)
    assert result.out.decode() == "größe,y,cluster,cluster_role\n1,2,0,core\n" and "1 cluster" in result.err


def test_copies_started_together_on_a_cold_cache(shell):
    shell.write("in.csv", many_points(21_000))
    shell.bash(
        "export XDG_CACHE_HOME=$PWD/cache\n"
        "for n in 1 2; do dbscan cluster in.csv --eps 1 -o $n.csv 2> $n.log & done; wait"
    )
    assert "Compiling" in (shell / "1.log").read_text() + (shell / "2.log").read_text()
    warm = shell("cluster in.csv --eps 1", env={**ENVIRONMENT, "XDG_CACHE_HOME": str(shell / "cache")})
    assert (shell / "1.csv").read_bytes() == (shell / "2.csv").read_bytes() == warm.out and "Compiling" not in warm.err


def test_a_small_run_never_waits_for_the_compile(shell):
    cold = {**ENVIRONMENT, "XDG_CACHE_HOME": str(shell / "cache"), "TMPDIR": str(shell.folder)}
    assert "Compiling" not in shell("cluster", many_points(6000), env=cold).err


def test_the_cache_trusts_only_whole_and_private_files(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    folder = tmp_path / "dbscan-cli"
    cache.keep("kernel", b"code")
    assert cache.fetch("kernel") == b"code"
    (folder / "kernel").write_bytes((folder / "kernel").read_bytes()[:-1])
    assert cache.fetch("kernel") is None
    cache.keep("kernel", b"code")
    folder.chmod(0o777)
    assert cache.fetch("kernel") is None
    cache.keep("kernel", b"other")
    assert cache.fetch("kernel") == b"other" and (tmp_path / f"dbscan-cli-{os.geteuid()}" / "kernel").exists()


def test_markup_and_escape_codes_stay_text(shell):
    table = "[bold]a[/],\x1b[31mb,$\\c$\n1,2,3\n"
    summary = shell("cluster --eps 1 --exclude 2 --plot out.svg", table).err
    assert "[bold]a[/]" in summary and "\\x1b[31mb" in summary and "\x1b" not in summary
    assert "$\\c$" in (shell / "out.svg").read_text()
    shell.fails("cluster --eps 1 -c 1", table + "[/x]\x1b[2J,1,1\n", 1, "'[/x]\\x1b[2J'")


def test_on_a_terminal(shell):
    code, screen = shell.on_terminal("cluster sample_data/moons.csv")
    assert code == 0 and "5 of 1,040 rows" in screen and "\x1b[" in screen and screen.count("\n") < 30
    assert shell.on_terminal("cluster sample_data/moons.csv -q -o -")[1].count("\n") == 1041
    assert not re.search(r"\x1b\[[\d;]*m", shell.on_terminal("cluster sample_data/moons.csv", NO_COLOR="1")[1])
    assert shell.on_terminal("cluster sample_data/moons.csv --format parquet")[0] == 2
    code, screen = shell.on_terminal("cluster")
    assert code == 2 and "Usage" in screen


@pytest.mark.parametrize(
    "line", ["cluster --help", "kdist sample_data/towns.csv --eps 20km", "compare sample_data/rings.csv --truth label"]
)
def test_everything_fits_80_columns(shell, line):
    screen = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", shell.on_terminal(line)[1])
    assert max(map(len, screen.splitlines())) <= 80 and "…" not in screen


def test_version_and_completion(shell):
    assert re.fullmatch(rb"dbscan \d+\.\d+\.\d+\n", shell.bash("python -m dbscan_cli --version").out)
    words = {"_DBSCAN_COMPLETE": "complete_bash", "COMP_WORDS": "dbscan cluster --metric ch", "COMP_CWORD": "3"}
    assert shell("", env={**ENVIRONMENT, **words}).out.split() == [b"chebyshev"]
