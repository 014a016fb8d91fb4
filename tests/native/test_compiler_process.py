"""A compile is apart from the caller's numba, and one that fails ends well."""

import subprocess
import sys

import pytest
from command import ROOT, table_of

BESIDE_NUMBA = """
import os
import numba, numpy as np
from kernels import copy_one

before = dict(os.environ)
assert numba.njit(lambda x: x[1] + 1)(np.arange(3)) == 2
target = np.zeros(1)
copy_one(1, np.arange(9.0), 7, target)
assert target[0] == 7
assert numba.njit(lambda x: x[2] * 2)(np.arange(3)) == 4
assert dict(os.environ) == before and numba.config.OPT == 3
"""


def test_beside_the_callers_numba(cold):
    environment = {name: value for name, value in cold.items() if not name.startswith("NUMBA_")}
    done = subprocess.run([sys.executable, "-c", BESIDE_NUMBA], cwd=ROOT / "tests", env=environment, timeout=240)
    assert done.returncode == 0


@pytest.mark.parametrize(
    ("package", "source"),
    [("numba", "raise ImportError('broken')"), ("numba", "import os; os._exit(9)"), ("llvmlite", "raise OSError")],
)
def test_a_failed_compile_falls_back_to_brute_force(shell, cold, package, source):
    shell.write(f"broken/{package}/__init__.py", source)
    table = table_of("x", *(row + row // 7000 for row in range(21_000)))
    result = shell("cluster -c x --eps 1 -m 2", table, env={**cold, "PYTHONPATH": str(shell / "broken")})
    assert result.labels == [row // 7000 for row in range(21_000)] and "slower search" in result.err


def test_a_failed_compile_with_no_fallback_is_one_line(shell, cold):
    shell.write("broken/numba/__init__.py", "raise ImportError('first\\nsecond')")
    broken = {**cold, "PYTHONPATH": str(shell / "broken")}
    result = shell("cluster sample_data/moons.csv --add silhouette -q", code=1, env=broken)
    assert "Cannot compile" in result.err and "first second" in result.err and len(result.err.splitlines()) == 1
