"""Lets one run at a time use a file that it will replace."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dbscan_cli.errors import DataError
from dbscan_cli.interrupts import on_interrupt
from dbscan_cli.io.files.outputs import failures_named


@contextmanager
def locked(path: Path, name: str) -> Iterator[None]:
    """Holds a lock on a file beside `path`, or fails at once. The system releases it if the run is killed."""
    real = Path(os.path.realpath(path))
    lock = real.with_name(f".{real.name[:200]}.lock")
    with failures_named(name):
        descriptor = _acquire(lock, name)

    def remove() -> None:
        with suppress(OSError):
            lock.unlink()

    try:
        with on_interrupt(remove):
            yield
    finally:
        remove()
        os.close(descriptor)


def _acquire(lock: Path, name: str) -> int:
    while True:
        descriptor = os.open(lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise DataError(f"Another run is using {name}. Try again when it has finished.") from None
        # The run before may have removed the file between our opening and our locking it.
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), lock.stat()):
                return descriptor
        os.close(descriptor)
