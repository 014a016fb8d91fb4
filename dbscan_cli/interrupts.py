"""Ends the program promptly on a signal, after removing what it was in the middle of making."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_cleanups: list[Callable[[], None]] = []


@contextmanager
def on_interrupt(cleanup: Callable[[], None]) -> Iterator[None]:
    """Has `cleanup` called if a signal ends the program inside the block."""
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
    os._exit(128 + number)  # a container's first process is immune to that


def handle_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
