"""Detects when a file changes while it is in use."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dbscan_cli.errors import DataError


class Snapshot:
    """A file's identity, size and times at one moment. Pipes and devices never count as changed."""

    def __init__(self, name: str, file: Path | int) -> None:
        self._name, self._file = name, file
        self._state = self._current_state()

    def _current_state(self) -> tuple[int, ...] | None:
        try:
            info = os.stat(self._file)  # noqa: PTH116 (also takes a descriptor)
        except OSError:
            return None
        if not stat.S_ISREG(info.st_mode):
            return None
        # Tools such as cp -p can set mtime back, but not ctime.
        return info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns

    def check(self) -> None:
        """Fails if the file has been modified, replaced or deleted since the snapshot."""
        if self._current_state() != self._state:
            raise DataError(
                f"{self._name} changed during the run, so nothing was written. "
                "Run again once it is complete, or on a copy."
            )


@contextmanager
def unchanged(snapshots: Sequence[Snapshot]) -> Iterator[None]:
    """Fails if a file changed during the block. This replaces any other error, which the change may have caused."""
    try:
        yield
    finally:
        for snapshot in snapshots:
            snapshot.check()
