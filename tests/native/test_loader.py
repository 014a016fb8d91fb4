"""Kernels come from the package's library. Stale code never runs, and an installed copy generates none."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from command import ENVIRONMENT, ROOT, table_of

from dbscan_cli.engine.graph import dendrogram
from dbscan_cli.errors import Failure
from dbscan_cli.native import loader

LINE = table_of("x", *(row + row // 1000 for row in range(3000)))
BAN_EXECUTABLE_MEMORY = "import ctypes, sys\nif ctypes.CDLL(None).prctl(65, 1, 0, 0, 0): sys.exit(77)\n"
COMMAND = "from dbscan_cli.__main__ import main\nmain()"
# The second call multiplies matrices, so threadpoolctl makes a ctypes callback.
FROM_PYTHON = """
import numpy as np, dbscan_cli
for shape in (3000, 2), (500, 40):
    dbscan_cli.DBSCAN(eps=0.5).fit(np.random.default_rng(0).random(shape))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="a feature of Linux")
@pytest.mark.parametrize(("script", "clusters"), [(COMMAND, b"3 clusters"), (FROM_PYTHON, b"")], ids=["command", "api"])
def test_where_executable_memory_is_banned(script, clusters):
    command = [sys.executable, "-c", BAN_EXECUTABLE_MEMORY + script, "cluster", "--eps", "1", "-m", "2"]
    done = subprocess.run(command, input=LINE.encode(), capture_output=True, env=ENVIRONMENT)
    if done.returncode == 77:
        pytest.skip("needs Linux 6.3")
    assert done.returncode == 0 and clusters in done.stderr, done.stderr


def test_an_installed_copy_refuses_a_kernel_that_was_edited(shell):
    # Wine lacks the call that the default, copy2, makes.
    shutil.copytree(ROOT / "dbscan_cli", shell / "site/dbscan_cli", copy_function=shutil.copyfile)
    with (shell / "site/dbscan_cli/engine/kdtree/build.py").open("a") as source:
        source.write("# edited\n")
    result = shell("cluster --eps 1 -m 2", LINE, code=1, env={**ENVIRONMENT, "PYTHONPATH": str(shell / "site")})
    assert "lacks the kernel" in result.err and not result.out


def test_a_checkout_refuses_argument_types_that_an_installed_copy_would_lack():
    built = loader.library_path()
    if (
        not built.exists()
        or loader.fingerprint.of_function(dendrogram._inherit.function).encode() not in built.read_bytes()
    ):
        pytest.skip("the kernel was edited after the build")
    with pytest.raises(Failure, match="run_every_kernel"):
        dendrogram._inherit(1, 0, np.zeros(1, np.int16), np.zeros(1, np.int16))


@pytest.mark.parametrize(
    ("features", "level"),
    [
        ("X86_V3 X86_V4 AVX512_ICL", "x86-64-v4"),
        ("X86_V3", "x86-64-v3"),
        ("AVX FMA3 AVX2 AVX512F AVX512CD AVX512_SKX", "x86-64-v4"),
        ("AVX FMA3 AVX2 AVX512F AVX512CD AVX512_KNL", "x86-64-v3"),
        ("AVX AVX2", "baseline"),
        ("ASIMDHP SVE", "baseline"),
    ],
)
def test_a_processor_gets_only_code_that_it_can_run(monkeypatch, features, level):
    monkeypatch.setattr(np, "show_config", lambda mode: {"SIMD Extensions": {"found": features.split()}})
    assert loader.host_level.__wrapped__() == level
