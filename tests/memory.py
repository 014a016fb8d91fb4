"""Measures the memory that a command takes."""

import shlex
import sys

# A child of pytest itself would report pytest's own peak.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def peak_megabytes(shell, line):
    peak = int(shell.bash(f"python -c {shlex.quote(_MEASURE)} dbscan {line}").out)
    return peak / (2**20 if sys.platform == "darwin" else 2**10)
