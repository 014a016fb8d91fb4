"""Measures the memory that a command takes."""

import shlex
import sys

# A child of pytest itself would report pytest's own peak.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
_MEASURE_ON_WINDOWS = """
import psutil, sys
from dbscan_cli.cli.app import run
assert run(sys.argv[2:]) == 0
print(psutil.Process().memory_info().peak_wset)
"""


def peak_megabytes(shell, line):
    script = _MEASURE_ON_WINDOWS if sys.platform == "win32" else _MEASURE
    peak = int(shell.bash(f"python -c {shlex.quote(script)} dbscan {line}").out)
    return peak / (2**10 if sys.platform == "linux" else 2**20)
