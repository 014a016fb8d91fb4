"""The entry point. It keeps start-up and shutdown short, since on a small file they are most of a run."""

import gc
import io
import os
import sys
import threading
from contextlib import suppress

from dbscan_cli.cli.app import report, run
from dbscan_cli.interrupts import handle_signals

_ENVIRONMENT = {
    # Our thread pool already runs matrix products in parallel.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}


def _reuse_freed_memory() -> None:
    """Tunes glibc's malloc to reuse freed memory. Fresh pages from the system are slow, as they must be zeroed."""
    import ctypes

    trim_threshold, mmap_threshold, arena_max = -1, -3, -8
    with suppress(AttributeError, TypeError):  # not glibc
        for setting, value in ((trim_threshold, 2**29), (mmap_threshold, 2**25), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(setting, value)


def _set_up_windows_streams() -> None:
    """Makes redirected text UTF-8, as the data is, and turns on a console's support for colour codes."""
    if sys.platform != "win32":
        return
    import ctypes
    import msvcrt

    console, mode, virtual_terminal = ctypes.windll.kernel32, ctypes.c_ulong(), 4
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
            handle = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno()))
            if console.GetConsoleMode(handle, ctypes.byref(mode)):
                console.SetConsoleMode(handle, mode.value | virtual_terminal)


def _run_in_thread(arguments: list[str]) -> int:
    """Runs the command and returns its exit code. The main thread stays free, so it handles signals at once."""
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
    _set_up_windows_streams()
    gc.set_threshold(200_000)
    sys.stderr = sys.stderr or open(os.devnull, "w", encoding="utf-8")  # noqa: PTH123, SIM115
    exit_code = _run_in_thread(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    if "matplotlib" in sys.modules or "distributed" in sys.modules:
        import atexit

        atexit._run_exitfuncs()  # they remove temporary folders
    os._exit(exit_code)  # skips the slow teardown of arrays and modules


if __name__ == "__main__":
    main()
