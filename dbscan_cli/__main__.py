"""Starts and ends the process. All of it is about time: on a small file, start-up is most of a run."""

import gc
import os
import sys
import threading
from contextlib import suppress

from dbscan_cli.interrupts import handle_signals

_ENVIRONMENT = {
    # Our own threads run the matrix products side by side.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    # Each kernel is optimised once as a whole, so numba need not optimise every function in it.
    "NUMBA_OPT": "0",
}


def _reuse_freed_memory() -> None:
    """glibc hands each freed array back to the system, which must then clear it for the next one."""
    import ctypes

    trim_threshold, mmap_threshold, arena_max = -1, -3, -8
    with suppress(AttributeError):  # another C library
        for setting, value in ((trim_threshold, 2**29), (mmap_threshold, 2**25), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(setting, value)


def main() -> None:
    handle_signals()
    os.environ.update(_ENVIRONMENT)
    _reuse_freed_memory()
    gc.set_threshold(200_000)
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: PTH123, SIM115
    exit_codes = []

    def work() -> None:
        from dbscan_cli.cli import run

        exit_codes.append(run(sys.argv[1:]))

    # Python handles signals only on the main thread, and only between library calls. So it just waits.
    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    while worker.is_alive():
        worker.join(0.1)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    if "matplotlib" in sys.modules or "distributed" in sys.modules:
        import atexit

        atexit._run_exitfuncs()  # they remove temporary folders
    os._exit(exit_codes[0] if exit_codes else 1)  # without freeing every array and module one by one


if __name__ == "__main__":
    main()
