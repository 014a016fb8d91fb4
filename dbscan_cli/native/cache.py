"""The on-disk cache of kernels that were not precompiled. It uses only folders that no other user can write to."""

import os
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def _folders() -> Iterator[Path]:
    """Yields the user's cache, then a temporary folder for accounts that have no home."""
    default = "~/AppData/Local" if sys.platform == "win32" else "~/.cache"
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser(default))  # noqa: PTH111 (never raises)
    if home.is_absolute():
        yield home / "dbscan-cli"
    if sys.platform != "win32":
        yield Path(os.environ.get("TMPDIR") or "/tmp", f"dbscan-cli-{os.geteuid()}")


def _is_private(info: os.stat_result) -> bool:
    if sys.platform == "win32":
        return True  # `stat` shows no owner there, and a user's profile is private
    return info.st_uid == os.geteuid() and not info.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _checksum(code: bytes) -> bytes:
    return zlib.crc32(code).to_bytes(4)


def fetch(name: str) -> bytes | None:
    """Returns the cached machine code, or None if it is missing, corrupt or writable by other users."""
    for folder in _folders():
        with suppress(OSError), (folder / name).open("rb") as file:
            if _is_private(folder.lstat()) and _is_private(os.fstat(file.fileno())):
                checksum, code = file.read(4), file.read()
                if code and checksum == _checksum(code):
                    return code
    return None


def keep(name: str, code: bytes) -> None:
    """Writes machine code to the first usable cache folder.

    If none is writable, the next run compiles again. A half-written file is harmless, because it fails its checksum.
    """
    for folder in _folders():
        with suppress(OSError):
            folder.parent.mkdir(mode=0o700, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            if _is_private(folder.lstat()):
                with open(folder / name, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                    file.write(_checksum(code) + code)
                return
