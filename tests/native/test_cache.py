import os

import numpy as np
import pytest
from command import table_of

from dbscan_cli.native import cache


def many_points(rows):
    return table_of("x,y", *(np.random.default_rng(0).random((rows, 2)) * 100).round(4).tolist())


@pytest.mark.posix
def test_copies_started_together_on_a_cold_cache(shell, cold):
    """One of them with numba switched off, which must make no difference."""
    shell.write("in.csv", many_points(3000))
    shell.bash(
        f"export {{XDG_CACHE_HOME,TMPDIR,PYTHONPATH}}='{cold['TMPDIR']}'\n"
        "dbscan cluster in.csv --eps 3 -o 1.csv 2> 1.log &\n"
        "NUMBA_DISABLE_JIT=1 dbscan cluster in.csv --eps 3 -o 2.csv 2> 2.log\n"
        "wait $!"
    )
    logs = (shell / "1.log").read_text() + (shell / "2.log").read_text()
    assert "Compiling" in logs and "Cannot compile" not in logs
    warm = shell("cluster in.csv --eps 3", env=cold)
    assert (shell / "1.csv").read_bytes() == (shell / "2.csv").read_bytes() == warm.out and "Compiling" not in warm.err


def test_a_small_run_never_waits_for_the_compile(shell, cold):
    assert "Compiling" not in shell("cluster", many_points(2000), env=cold).err


@pytest.mark.posix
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
