"""Lock files, which show that a run is alive: the operating system releases a lock even if the run is killed."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from dbscan_cli.errors import DataError, printable
from dbscan_cli.interrupts import on_interrupt


@contextmanager
def failures_named(name: str) -> Iterator[None]:
    """Turns an OSError into the message "Cannot write NAME"."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = error.strerror or printable(str(error))
        may_be_open = sys.platform == "win32" and isinstance(error, PermissionError)
        hint = " If another program has it open, close it there." if may_be_open else ""
        raise DataError(f"Cannot write {name}: {cause}.{hint}") from error


@contextmanager
def locked(path: Path, name: str) -> Iterator[None]:
    """Lets one run at a time use `path`. Fails at once if another run has it."""
    real = Path(os.path.realpath(path))
    with ExitStack() as stack:
        with failures_named(name):
            try:
                stack.enter_context(_holding(real.with_name(f".{real.name[:200]}.lock")))
            except BlockingIOError:
                raise DataError(f"Another run is using {name}. Try again when it has finished.") from None
        yield


@contextmanager
def temporary_path(folder: Path) -> Iterator[Path]:
    """Yields an unused path for a file or folder, and deletes it at the end. Also deletes those of killed runs."""
    for lock in folder.glob(".dbscan-????????????.lock"):
        with suppress(OSError), _holding(lock):
            _delete(lock.with_suffix(".tmp"))
    path = folder / f".dbscan-{os.urandom(6).hex()}.tmp"
    with ExitStack() as stack:
        lock = stack.enter_context(_deleting(path.with_suffix(".lock")))
        with suppress(OSError):  # a file system without locks can still be written to
            stack.enter_context(_holding(lock, wait=True))
        yield stack.enter_context(_deleting(path))


@contextmanager
def _holding(lock: Path, wait: bool = False) -> Iterator[None]:
    """Creates and locks the file, and deletes it at the end. Unless `wait`, raises BlockingIOError if it is held."""
    if sys.platform == "win32":  # an open file cannot be deleted there, so keeping it open is the lock
        try:
            lock.unlink(missing_ok=True)
            file = lock.open("xb")
        except OSError as error:
            raise BlockingIOError if lock.exists() else error from None
        with _deleting(lock), discarding(file):
            yield
        return
    import fcntl

    while True:
        with os.fdopen(os.open(lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666), "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            # The previous holder may have deleted the file just before we locked it.
            if _is_at(lock, file.fileno()):
                with _deleting(lock):
                    yield
                return


def _is_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


@contextmanager
def discarding(file: Any) -> Iterator[None]:
    """Closes a file unflushed when the block or the program ends, since Windows cannot delete an open file."""
    with on_interrupt(file.raw.close), file.raw:
        yield


@contextmanager
def _deleting(path: Path) -> Iterator[Path]:
    """Deletes the path when the block ends, or when a signal ends the program."""
    with on_interrupt(lambda: _delete(path)):
        try:
            yield path
        finally:
            _delete(path)


def _delete(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)  # refuses a symbolic link
        else:
            path.unlink()
