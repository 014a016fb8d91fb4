"""Copies the permissions of a file or folder to its replacement, and never widens them."""

import os
import stat
import struct
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from dbscan_cli.io.files import windows

_ACL, _DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"
_CONTENT_ATTRIBUTES = ("security.capability", "security.ima", "security.evm")  # valid only for the old bytes
# Linux stores an ACL as a version, and then entries of a tag, permission bits and a user or group.
_ACL_VERSION_BYTES = 4
_ACL_ENTRY = struct.Struct("<HHI")
_OWNING_GROUP, _NAMED_GROUP, _MASK, _OTHERS = 0x04, 0x08, 0x10, 0x20


class Access(NamedTuple):
    owner: int
    group: int
    mode: int
    attributes: dict[str, bytes]  # extended attributes, including ACLs


def access_of(path: Path) -> Access | None:
    """Returns a file's owner, group and permissions, or None if it does not exist."""
    try:
        info = path.stat()
    except FileNotFoundError:
        return None
    attributes = {}
    if sys.platform == "win32":
        attributes[_ACL] = windows.read_access_list(path)
    for name in _attribute_names(path):
        if name not in _CONTENT_ATTRIBUTES:
            with suppress(PermissionError):
                attributes[name] = os.getxattr(path, name)
    return Access(info.st_uid, info.st_gid, stat.S_IMODE(info.st_mode), attributes)


def create(path: Path, access: Access | None) -> BinaryIO:
    """Creates a file that stays private until it has the given permissions. With None, the umask decides."""
    mode = 0o666 if access is None else 0o600
    file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb")
    if access is not None:
        grant(path if sys.platform == "win32" else file.fileno(), access)
    return file


def grant(target: Path | int, access: Access) -> None:
    """Sets the owner, group and extended attributes where allowed, and then the ACL and the mode."""
    if sys.platform == "win32":
        windows.write_access_list(target, access.attributes.get(_ACL, b""))
        return
    for owner, group in ((-1, access.group), (access.owner, -1)):
        with suppress(OSError):
            os.chown(target, owner, group)
    info = os.stat(target)  # noqa: PTH116 (also takes a descriptor)
    if info.st_uid != access.owner:
        access = access._replace(mode=access.mode & ~stat.S_ISUID)
    if info.st_gid != access.group:
        access = _for_another_group(access)
    for name, value in access.attributes.items():
        if name not in (_ACL, _DEFAULT_ACL):
            with suppress(OSError):
                os.setxattr(target, name, value)
    inherited = _attribute_names(target)
    for name in (_ACL, _DEFAULT_ACL):
        if name in access.attributes:
            os.setxattr(target, name, access.attributes[name])
        elif name in inherited:
            os.removexattr(target, name)
    os.chmod(target, access.mode)  # noqa: PTH101 (also takes a descriptor)


def _attribute_names(target: Path | int) -> list[str]:
    try:
        return os.listxattr(target)
    except (AttributeError, OSError):  # not supported by this system or file system
        return []


def _for_another_group(access: Access) -> Access:
    """Narrows the permissions so that nobody gains access when the file gets a different group."""
    attributes = {name: value for name, value in access.attributes.items() if not name.startswith("system.")}
    for name in (_ACL, _DEFAULT_ACL):
        if name in access.attributes:
            attributes[name] = _narrowed(access.attributes[name])
    if _ACL in attributes:
        group = access.mode >> 3 & 0o7  # with an ACL, these bits are its mask
        others = next(bits for tag, bits, _ in _entries(attributes[_ACL]) if tag == _OTHERS)
    else:
        group = others = access.mode >> 3 & access.mode & 0o7
    mode = access.mode & ~(stat.S_ISGID | 0o077) | group << 3 | others
    return access._replace(mode=mode, attributes=attributes)


def _entries(acl: bytes) -> list[tuple[int, int, int]]:
    return list(_ACL_ENTRY.iter_unpack(acl[_ACL_VERSION_BYTES:]))


def _narrowed(acl: bytes) -> bytes:
    """Limits the ACL's owning group and others to the permissions that all groups and others shared."""
    shared = 0o7
    for tag, bits, _ in _entries(acl):
        if tag in (_OWNING_GROUP, _NAMED_GROUP, _MASK, _OTHERS):
            shared &= bits
    entries = [(tag, shared if tag in (_OWNING_GROUP, _OTHERS) else bits, who) for tag, bits, who in _entries(acl)]
    return acl[:_ACL_VERSION_BYTES] + b"".join(_ACL_ENTRY.pack(*entry) for entry in entries)
