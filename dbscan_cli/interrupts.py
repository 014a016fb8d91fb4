"""Handles termination signals: removes unfinished files, then exits promptly."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_CONTROL_C_EXIT = 0xC000013A - 2**32  # the status with which Windows ends a program on Ctrl-C
_cleanups: list[Callable[[], None]] = []


@contextmanager
def on_interrupt(cleanup: Callable[[], None]) -> Iterator[None]:
    """Registers `cleanup` to run if a signal ends the program inside the block."""
    _cleanups.append(cleanup)
    try:
        yield
    finally:
        _cleanups.remove(cleanup)


def _stop(number: int, _frame: object) -> None:
    threading.excepthook = lambda _: None  # the command's thread may fail once its files are closed
    for cleanup in _cleanups[::-1]:
        with suppress(Exception):
            cleanup()
    if sys.platform == "win32":
        os._exit(_CONTROL_C_EXIT)
    # A shell stops its loop or script only if the signal itself ended the command.
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # reached only as PID 1 in a container, which ignores the default action


def handle_signals() -> None:
    """Handles SIGINT, SIGTERM, SIGHUP and SIGBREAK. A signal that is already ignored (by nohup, say) stays so."""
    for number in signal.Signals:
        if number.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
