"""Compiling does not interfere with the caller's own use of numba."""

import subprocess
import sys

from command import ROOT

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
