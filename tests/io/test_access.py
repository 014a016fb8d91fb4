"""A file that is replaced keeps its access rights, and they never widen."""

import os
import struct

import pytest

ALL_CORE = "--eps 100 -m 1"


ACL = "system.posix_acl_access"

pytestmark = pytest.mark.posix


def acl(user, group, mask, others):
    """Returns Linux's form of an ACL with an entry for one more user."""
    entries = [(0x01, 6, -1), (0x02, user, os.getuid()), (0x04, group, -1), (0x10, mask, -1), (0x20, others, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def set_or_skip(path, name, value):
    try:
        os.setxattr(path, name, value)
    except (AttributeError, OSError):
        pytest.skip(f"the file system has no {name}")


def test_writing_in_place_through_a_link_keeps_permissions(shell):
    (shell / shell.write("in.csv", "x\n1\n")).chmod(0o640)
    (shell / "link.csv").symlink_to("in.csv")
    shell(f"cluster in.csv {ALL_CORE} -o link.csv --report new.json", umask=0o022)
    assert (shell / "in.csv").read_text() == "x,cluster,cluster_role\n1,0,core\n" and (shell / "link.csv").is_symlink()
    assert [(shell / name).stat().st_mode & 0o777 for name in ("in.csv", "new.json")] == [0o640, 0o644]


def test_an_acl_and_other_attributes_are_kept(shell):
    path = shell / shell.write("out.csv", "old")
    attributes = {ACL: acl(user=6, group=0, mask=6, others=0), "user.origin": b"survey"}
    for name, value in attributes.items():
        set_or_skip(path, name, value)
    shell("cluster --eps 1 -o out.csv", "x\n1\n")
    assert {name: os.getxattr(path, name) for name in attributes} == attributes


def test_the_folders_default_acl_is_not_added(shell):
    path = shell / shell.write("shared/out.csv", "old")
    path.chmod(0o640)
    set_or_skip(path.parent, "system.posix_acl_default", acl(user=6, group=4, mask=6, others=0))
    shell("cluster --eps 1 -o shared/out.csv", "x\n1\n")
    assert ACL not in os.listxattr(path) and path.stat().st_mode & 0o777 == 0o640


@pytest.fixture
def replace_with_another_group(tmp_path, monkeypatch):
    from dbscan_cli.io.files.access import access_of, create

    def refuse(*_):
        raise PermissionError

    def replace_file(old):
        access = access_of(old)
        monkeypatch.setattr(os, "chown", refuse)
        create(tmp_path / "new", access._replace(group=access.group + 1)).close()
        return tmp_path / "new"

    return replace_file


@pytest.mark.parametrize(("before", "after"), [(0o660, 0o600), (0o664, 0o644), (0o604, 0o600)])
def test_another_group_gains_nothing(shell, replace_with_another_group, before, after):
    (shell / shell.write("old", "")).chmod(before)
    assert replace_with_another_group(shell / "old").stat().st_mode & 0o777 == after


def test_another_group_gains_nothing_from_an_acl(shell, replace_with_another_group):
    set_or_skip(shell / shell.write("old", ""), ACL, acl(user=6, group=6, mask=6, others=4))
    assert os.getxattr(replace_with_another_group(shell / "old"), ACL) == acl(user=6, group=4, mask=6, others=4)
