"""Writes the output to a prefix in S3, where nothing can be renamed. Writing the marker object commits a run."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Lock

from dbscan_cli.errors import DataError, UsageError
from dbscan_cli.interrupts import on_interrupt
from dbscan_cli.io.files.folders import MARKER
from dbscan_cli.io.files.s3 import RUN_FILE, S3Path, concurrently


def check_prefix(prefix: S3Path) -> set[str]:
    """Returns the names under the prefix, or fails if replacing them would lose anything but earlier results."""
    if prefix.kind() == "File":
        raise UsageError(f"With --scheduler, -o names a prefix, and {prefix} is an object.")
    names = set(prefix.names())
    if not all(map(RUN_FILE.fullmatch, names - {MARKER} - prefix.result_names())):
        raise UsageError(f"{prefix} holds objects that no earlier run wrote, so it is not replaced. Name another.")
    return names


@contextmanager
def staged_objects(prefix: S3Path, files: int) -> Iterator[Sequence[S3Path]]:
    """Yields the objects to write, under names that readers skip, and makes them the result on success."""
    run = os.urandom(6).hex()
    final_names = {f"_part-{n:07d}-{run}.tmp": f"part-{n:07d}-{run}.parquet" for n in range(files)}
    publishing = Lock()

    def copy(name: str) -> None:
        with prefix.accessing("write") as store:
            store.copy_file((prefix / name).path, (prefix / final_names[name]).path)

    def delete(name: str) -> None:
        with (prefix / name).accessing("delete") as store, suppress(FileNotFoundError):
            store.delete_file((prefix / name).path)

    def clean_up() -> None:
        publishing.acquire()  # a signal waits for the publishing to end, or keeps it from starting
        with suppress(DataError):
            _for_each(delete, {name for name in prefix.names() if run in name} - prefix.result_names())

    if MARKER not in check_prefix(prefix):
        (prefix / MARKER).write(b"")  # so that the first run's objects, too, are read only once all are there
    with on_interrupt(clean_up):
        try:
            yield [prefix / name for name in final_names]
            with publishing:
                outdated = check_prefix(prefix) - {MARKER}
                _for_each(copy, set(final_names))
                (prefix / MARKER).write("".join(f"{name}\n" for name in final_names.values()).encode())
                _for_each(delete, outdated)
        except BaseException:
            clean_up()
            publishing.release()
            raise


def _for_each(request: Callable[[str], None], names: set[str]) -> None:
    concurrently(request, sorted(names, reverse=True))  # visible names come before those that start with _
