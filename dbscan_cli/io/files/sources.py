"""Finds and opens the inputs, detects their formats from their first bytes, and notices if they change."""

import io
import json
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, compress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from dbscan_cli.errors import DataError, UsageError, printable
from dbscan_cli.io.files.folders import changed_error, files_in, refuse_table_format
from dbscan_cli.io.files.windows import expand_wildcards
from dbscan_cli.io.formats import GEOJSON, JSON_LINES, JSON_START, PARQUET, XML_START, FileFormat, format_of
from dbscan_cli.io.formats.unsupported import refuse_unsupported

if TYPE_CHECKING:
    from dbscan_cli.io.files.s3 import S3Path

_COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh\d(1AY&SY|\x17rE8)": "bz2", rb"\x28\xb5\x2f\xfd|.\x2a\x4d\x18": "zstd"}
_MAGIC_BYTES = 10
_JSON_HEAD_BYTES = 2**16
_XML_HEAD_BYTES = 2**13
_URL = re.compile(r"[a-zA-Z][a-zA-Z\d+.-]+://")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"

Partition = tuple[tuple[str, str | None], ...]  # the keys and values of folders named key=value


class Snapshot:
    """A file's identity, size and times at one moment. Pipes and devices never count as changed."""

    def __init__(self, name: str, file: "Path | int | S3Path") -> None:
        self._name, self._file = name, file
        self._state = self._current_state()

    def _current_state(self) -> tuple[object, ...] | None:
        if not isinstance(self._file, Path | int):
            return self._file.version()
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
            raise changed_error(self._name)


@contextmanager
def unchanged(snapshots: Sequence[Snapshot]) -> Iterator[None]:
    """Fails if a file changed during the block. This replaces any other error, which the change may have caused."""
    try:
        yield
    finally:
        for snapshot in snapshots:
            snapshot.check()


class Source(NamedTuple):
    path: Path | None  # None for standard input, and for an object in S3
    partition: Partition = ()
    remote: "S3Path | None" = None

    @property
    def name(self) -> str:
        if self.remote:
            return str(self.remote)
        return "standard input" if self.path is None else printable(str(self.path))

    @property
    def is_pipe(self) -> bool:
        """Whether it is not a regular file, so that reading to its end may block."""
        try:
            return not (self.remote or stat.S_ISREG(os.stat(self.path or 0).st_mode))  # noqa: PTH116 (a descriptor)
        except OSError:
            return False


class Opened(NamedTuple):
    format: FileFormat
    head: bytes  # the bytes already read from the stream
    stream: Any

    def read(self) -> bytes:
        """Returns the whole content."""
        return self.head + self.stream.read()


def remote_path(name: str) -> "S3Path | None":
    """Returns the place in S3 that a URL names, or None for a file's name. Fails for any other URL."""
    if not _URL.match(name):
        return None
    from dbscan_cli.io.files.s3 import parse_url

    return parse_url(name)


def source_named(name: str) -> Source:
    """Returns the one file or object of that name."""
    remote = remote_path(name)
    return Source(None if remote else Path(name), remote=remote)


def find_sources(inputs: Sequence[str]) -> list[Source]:
    """Returns the files that the arguments name. No argument means standard input."""
    sources: list[Source] = []
    named_files = []
    expanded = ([name] if _URL.match(name) else expand_wildcards(name) for name in inputs or ["-"])
    for name in chain.from_iterable(expanded):
        if not name:
            raise UsageError("An input's name is empty. Is a variable not set?")
        if name == "-":
            sources.append(Source(None))
        elif remote := remote_path(name):
            remote, kind = remote.for_reading()
            is_prefix = name.endswith("/") or kind == "Directory"
            sources += _in_prefix(remote) if is_prefix else [Source(None, remote=remote)]
        elif Path(name).is_dir():
            sources += _in_folder(Path(name))
        else:
            sources.append(Source(Path(name)))
            named_files.append(Path(name))
    # A glob such as table/*.parquet includes outdated files, just as the folder does.
    if len(named_files) > 1:
        for folder in sorted({path.parent for path in named_files if PARQUET.names(path)}):
            refuse_table_format(folder)
    if sources.count(Source(None)) > 1:
        raise UsageError("Standard input (-) can be read only once.")
    return sources


def _in_folder(folder: Path) -> list[Source]:
    sources = [Source(path, _partition(path.relative_to(folder))) for path in files_in(folder) if _is_parquet(path)]
    if not sources:
        name = printable(str(folder))
        raise DataError(f"The folder {name} holds no Parquet files. To read CSV files, name them: {name}/*.csv")
    return sources


def _in_prefix(prefix: "S3Path") -> list[Source]:
    from dbscan_cli.io.files.s3 import concurrently, names_to_read

    def is_parquet(name: str) -> bool:
        return PARQUET.names(Path(name)) or format_of((prefix / name).head()) is PARQUET

    names = names_to_read(prefix)
    sources = [
        Source(None, _partition(PurePosixPath(name)), prefix / name)
        for name in compress(names, concurrently(is_parquet, names))
    ]
    if not sources:
        raise DataError(f"The prefix {prefix} holds no Parquet objects. To read CSV objects, name each one.")
    return sources


def _is_parquet(path: Path) -> bool:
    if PARQUET.names(path) or not path.is_file():
        return PARQUET.names(path)
    with path.open("rb") as file:
        return format_of(file.read(5)) is PARQUET


def _partition(relative: Path | PurePosixPath) -> Partition:
    pairs = [part.split("=", 1) for part in relative.parts[:-1] if "=" in part]
    return tuple((unquote(key), None if value == _NULL_PARTITION else unquote(value)) for key, value in pairs)


@contextmanager
def opened(source: Source) -> Iterator[Opened]:
    """Opens and decompresses an input. Fails, naming the input, if it changes or cannot be read."""
    try:
        with source.remote.reading() if source.remote else _reading(source) as file:
            yield _recognised(source, file)
    except (OSError, pa.ArrowException) as error:
        if isinstance(error, MemoryError):
            raise
        cause = getattr(error, "strerror", None) or f"it is cut off or damaged ({printable(str(error).strip())})"
        raise DataError(f"Cannot read {source.name}: {cause}.") from error


@contextmanager
def _reading(source: Source) -> Iterator[Any]:
    place = source.path or sys.__stdin__.fileno()  # type: ignore[union-attr]
    with unchanged([Snapshot(source.name, place)]), open(place, "rb", closefd=bool(source.path)) as file:
        with suppress(OSError, AttributeError, ImportError):  # only Linux has this, and only for a pipe
            import fcntl

            fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, 2**20)  # a larger pipe buffer means fewer context switches
        yield file


def _recognised(source: Source, file: Any) -> Opened:
    head = _first_bytes(file)
    if not head:
        raise DataError(f"{source.name} is empty.")
    if re.match(JSON_START + rb"|\[\s*\{|\[?\s*$", head):
        head = _first_object(head, file)
    refuse_unsupported(source.name, head)
    for magic, codec in _COMPRESSIONS.items():
        if re.match(magic, head):
            unpacked = pa.CompressedInputStream(pa.PythonFile(_Unseekable(file, head), "r"), codec)
            return _recognised(source, io.BufferedReader(_Unseekable(unpacked)))
    if re.match(XML_START, head):
        head += file.read(_XML_HEAD_BYTES)  # far enough to see the root element
    found = format_of(head)
    return Opened(JSON_LINES if found is GEOJSON and _starts_with_record(head) else found, head, file)


def _first_bytes(file: Any) -> bytes:
    """Reads enough bytes to detect the format. Stops after two short lines of text, so as not to block a stream."""
    head = b""
    while len(head) < _MAGIC_BYTES and not re.match(rb"(?:[\t -~]+\r?\n){2}", head):
        if not (more := file.read1(_MAGIC_BYTES - len(head))):
            break
        head += more
    return head


def _starts_with_record(head: bytes) -> bool:
    """Returns whether the first line is a complete JSON object other than a FeatureCollection."""
    with suppress(ValueError, RecursionError):
        return json.loads(head.partition(b"\n")[0]).get("type") != "FeatureCollection"
    return False


def _first_object(head: bytes, file: Any) -> bytes:
    """Extends the head far enough to distinguish GeoJSON from JSON Lines, of which it waits for one line only."""
    while len(head) < _JSON_HEAD_BYTES and not re.match(rb"\s*+.*\}\s*\n", head):
        if not (line := file.readline(_JSON_HEAD_BYTES)):
            break
        head += line
    return head


class _Unseekable(io.RawIOBase):
    """A stream that returns `head`, and then the rest of `stream`."""

    def __init__(self, stream: Any, head: bytes = b"") -> None:
        self._stream, self._head = stream, io.BytesIO(head)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._stream.readinto(buffer)
