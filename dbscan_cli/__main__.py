"""Starts and ends the process. All of it is about time: on a small file, start-up is most of a run."""

import gc
import os
import sys
import threading
from contextlib import suppress

from dbscan_cli.cli.app import report, run
from dbscan_cli.interrupts import handle_signals

_ENVIRONMENT = {
    # Our own threads run the matrix products side by side.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}


def _reuse_freed_memory() -> None:
    """Has glibc keep freed arrays. Handed back to the system, each must be cleared again for the next one."""
    import ctypes

    trim_threshold, mmap_threshold, arena_max = -1, -3, -8
    with suppress(AttributeError):  # another C library
        for setting, value in ((trim_threshold, 2**29), (mmap_threshold, 2**25), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(setting, value)


def _run_beside_main_thread(arguments: list[str]) -> int:
    """Returns the command's exit code. Python handles signals only on the main thread, between library calls."""
    exit_codes = []
    worker = threading.Thread(target=lambda: exit_codes.append(run(arguments)), daemon=True)
    try:
        worker.start()
    except RuntimeError as error:
        return report(error)
    while worker.is_alive():
        worker.join(0.1)
    return exit_codes[0] if exit_codes else 1


def main() -> None:
    handle_signals()
    os.environ.update(_ENVIRONMENT)
    _reuse_freed_memory()
    gc.set_threshold(200_000)
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: PTH123, SIM115
    exit_code = _run_beside_main_thread(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    if "matplotlib" in sys.modules or "distributed" in sys.modules:
        import atexit

        atexit._run_exitfuncs()  # they remove temporary folders
    os._exit(exit_code)  # without freeing every array and module one by one


if __name__ == "__main__":
    main()
