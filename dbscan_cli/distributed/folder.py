"""Writes the output folder atomically: it is staged under a temporary name and renamed when complete."""

import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from dbscan_cli.distributed.prefix import check_prefix
from dbscan_cli.errors import UsageError, printable
from dbscan_cli.interrupts import on_interrupt
from dbscan_cli.io.files.access import access_of, create, grant
from dbscan_cli.io.files.folders import MARKER
from dbscan_cli.io.files.locks import failures_named, temporary_path
from dbscan_cli.io.files.s3 import S3Path
from dbscan_cli.io.files.sources import remote_path


def _resolved(name: str) -> Any:
    """Returns an `S3Path` or a real `Path`. They compare only with their own kind."""
    return remote_path(name) or Path(os.path.realpath(name))


def check_folder(name: str, inputs: Sequence[str], other_outputs: Sequence[str]) -> Path | S3Path:
    """Returns the folder's real path, or the prefix in S3. Fails if replacing it would lose anything."""
    folder, shown = _resolved(name), printable(name)
    for path in (path for path in map(_resolved, inputs) if type(path) is type(folder)):
        if path.is_relative_to(folder) or folder.is_relative_to(path):
            raise UsageError(f"The output folder {shown} overlaps the input. Name another.")
    if any(type(path) is type(folder) and path.is_relative_to(folder) for path in map(_resolved, other_outputs)):
        raise UsageError(f"The report cannot go inside the output folder {shown}. Name another file.")
    if isinstance(folder, Path):
        _check_contents(folder, shown)
    else:
        check_prefix(folder)
    return folder


def _check_contents(folder: Path, shown: str) -> None:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"With --scheduler, -o names a folder, and {shown} is a file.")
    if folder.exists():
        marker = folder / MARKER
        ours = {MARKER, *marker.read_text(errors="replace").split()} if marker.is_file() else set()
        if {entry.name for entry in folder.iterdir()} - ours:
            raise UsageError(
                f"The folder {shown} holds files that no earlier run wrote, so it is not replaced. Name another."
            )


@contextmanager
def staged(folder: Path, files: int) -> Iterator[list[str]]:
    """Yields the paths to write, whose names sort in row order, and replaces the folder on success."""
    old = folder.with_name(f".dbscan-{os.urandom(6).hex()}.old")  # holds the user's data, so no later run deletes it
    names = [f"part-{number:07d}.parquet" for number in range(files)]

    def clean_up() -> None:
        if old.exists() and not folder.exists():
            old.rename(folder)
        shutil.rmtree(old, ignore_errors=True)

    try:
        with on_interrupt(clean_up), ExitStack() as stack:
            with failures_named(printable(str(folder))):
                staging = stack.enter_context(temporary_path(folder.parent))
                _make_staging(staging, folder, names)
            yield [str(staging / name) for name in names]
            with failures_named(printable(str(folder))):
                for attempt in staging.glob(".*.tmp"):  # left by workers that died
                    attempt.unlink()
                (staging / MARKER).write_text("".join(f"{name}\n" for name in names))
                _check_contents(folder, printable(str(folder)))
                if access := access_of(folder):
                    grant(staging, access)
                    folder.rename(old)
                staging.rename(folder)
    finally:
        clean_up()


def _make_staging(staging: Path, folder: Path, names: list[str]) -> None:
    """Creates the staging folder with the old one's permissions, and empty files whose permissions workers copy."""
    access = access_of(folder)
    if access is None:
        staging.mkdir()
        return
    staging.mkdir(stat.S_IRWXU)
    grant(staging, access._replace(mode=access.mode | stat.S_IRWXU))
    if old_files := [access for path in sorted(folder.glob("part-*")) if (access := access_of(path))]:
        shared = old_files[0]
        if any(access != shared for access in old_files):  # then the owner alone gets access
            shared = shared._replace(mode=stat.S_IRUSR | stat.S_IWUSR, attributes={})
        for name in names:
            create(staging / name, shared).close()
