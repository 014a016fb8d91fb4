"""Ends the program promptly on a signal, after removing what it was in the middle of making."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_cleanups: list[Callable[[], None]] = []


@contextmanager
def on_interrupt(cleanup: Callable[[], None]) -> Iterator[None]:
    _cleanups.append(cleanup)
    try:
        yield
    finally:
        _cleanups.remove(cleanup)


def _stop(number: int, _frame: object) -> None:
    for cleanup in _cleanups[::-1]:
        with suppress(Exception):
            cleanup()
    os._exit(128 + number)


def handle_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
