"""What files need on Windows alone: access lists, wildcards, and telling a console from NUL."""

import io
import sys
from pathlib import Path
from typing import IO, Any

from dbscan_cli.errors import DataError, printable

_DACL = 4  # the part of a security descriptor that says who has access


def is_terminal(stream: IO[Any]) -> bool:
    """Like `isatty`, which on Windows is also true of NUL. Only a console has a raw stream other than FileIO."""
    binary = getattr(stream, "buffer", stream)
    return stream.isatty() and not (sys.platform == "win32" and isinstance(getattr(binary, "raw", binary), io.FileIO))


def expand_wildcards(name: str) -> list[str]:
    """Returns the paths that match * and ?, which Windows shells leave to the program and no name there can hold."""
    if sys.platform != "win32" or not {"*", "?"} & set(name.removeprefix("\\\\?\\")):
        return [name]
    from glob import glob

    if matches := glob(name.replace("[", "[[]")):  # noqa: PTH207 (the pattern may be absolute)
        return sorted(matches)
    raise DataError(f"No file matches {printable(name)}.")


if sys.platform == "win32":
    from ctypes import byref, c_ulong, create_string_buffer, windll

    def read_access_list(path: Path) -> bytes:
        """Returns the file's access control list, or nothing if its file system has none."""
        descriptor, size = create_string_buffer(2**17), c_ulong()  # a list takes at most 64 KiB
        if windll.advapi32.GetFileSecurityW(str(path), _DACL, descriptor, len(descriptor), byref(size)):
            return descriptor.raw[: windll.advapi32.GetSecurityDescriptorLength(descriptor)]
        return b""

    def write_access_list(path: Path, descriptor: bytes) -> None:
        """Sets the file's access control list, where that is allowed."""
        if descriptor:
            windll.advapi32.SetFileSecurityW(str(path), _DACL, descriptor)
