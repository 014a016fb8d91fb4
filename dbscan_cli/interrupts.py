"""Handles termination signals: removes unfinished files, then exits promptly."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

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
    for cleanup in _cleanups[::-1]:
        with suppress(Exception):
            cleanup()
    # A shell stops its loop or script only if the signal itself ended the command.
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # reached only as PID 1 in a container, which ignores the default action


def handle_signals() -> None:
    """Installs the handler for SIGINT, SIGTERM and SIGHUP, except where the signal is being ignored."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
