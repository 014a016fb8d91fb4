"""Reads, lists and writes objects in S3, through pyarrow's filesystem."""

import io
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from configparser import Error as ConfigError
from configparser import RawConfigParser
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import cache
from mimetypes import types_map
from pathlib import Path
from typing import Any, BinaryIO, TypeVar
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from pyarrow import fs

from dbscan_cli.errors import DataError, UsageError, printable
from dbscan_cli.io.files.folders import MARKER, changed_error, is_hidden, table_error

Item = TypeVar("Item")
Result = TypeVar("Result")

RUN_FILE = re.compile(r"_?part-\d{7}-[0-9a-f]{12}\.(parquet|tmp)")  # written by a run on Dask, whose id it holds
_ATTEMPTS, _CONNECT_SECONDS, _STALLED_SECONDS = 5, 10, 60
_PARALLEL_REQUESTS = 16
_FIRST_READ_BYTES, _READ_BYTES, _QUEUED_BYTES = 2**20, 2**23, 2**26
_PORTS = {"http": 80, "https": 443}
_DENIED = "access is denied. Check the bucket's permissions, and AWS_PROFILE or AWS_ACCESS_KEY_ID and its secret"
_CAUSES = {
    "ACCESS_DENIED|INVALID_ACCESS_KEY|SIGNATURE|Token|status 40[13]": _DENIED,
    "INTERNAL_FAILURE": "the server failed, or refused the request. Run again, or check the permissions",
    "NO_SUCH_BUCKET": "there is no such bucket",
    "NO_SUCH_KEY|RESOURCE_NOT_FOUND": "there is no such object",
    "NETWORK_CONNECTION|TIMEOUT": f"the connection failed {_ATTEMPTS} times. Check the network, proxy and endpoint",
    "Redirect|status 301|AuthorizationHeaderMalformed": "the bucket is in another region. Set AWS_REGION to it",
}
_TABLE_MARKERS = {
    "a Delta Lake": r"/_delta_log/",
    "an Iceberg": r"/metadata/[^/]*\.metadata\.json",
    "a Hudi": r"/\.hoodie",
}
# pyarrow cannot abort an upload, and completes one that is garbage collected. So a failed one is kept here for good.
_unfinished_uploads: set[Any] = set()


@dataclass(frozen=True)
class S3Path:
    """An object or a prefix. It holds no credentials, so it can be sent to a worker, which uses its own."""

    path: str  # bucket/key, with no slash at the end
    region: str = field(repr=False)
    endpoint: str | None = field(repr=False)
    is_anonymous: bool = field(default=False, repr=False, compare=False)  # requests are not signed

    def __str__(self) -> str:
        return printable(f"s3://{self.path}")

    def __truediv__(self, name: str) -> "S3Path":
        return replace(self, path=f"{self.path}/{name}")

    def is_relative_to(self, other: "S3Path") -> bool:
        return f"{self.path}/".startswith(f"{other.path}/")

    @contextmanager
    def accessing(self, verb: str = "read") -> Iterator[fs.S3FileSystem]:
        """Yields the filesystem, and turns its errors into messages."""
        with _explained(f"{verb} {self}"):
            yield _filesystem(self.region, self.endpoint, self.is_anonymous)

    def kind(self) -> str:
        """Returns `File` for an object, `Directory` for a prefix, or `NotFound`."""
        with self.accessing() as store:
            return store.get_file_info(self.path).type.name

    def for_reading(self) -> tuple["S3Path", str]:
        """Returns how to read this path, and its `kind`. What is public may refuse credentials, and yet allow none."""
        for path in (self, replace(self, is_anonymous=True)):
            try:
                return path, path.kind()
            except DataError as error:
                if _DENIED not in str(error):
                    raise
        return self, "NotFound"  # a listing may still be allowed, and otherwise reports the refusal

    def version(self) -> tuple[Any, ...] | None:
        """Returns a value that changes with the object's content, or None if there is no such object."""
        with self.accessing(), suppress(FileNotFoundError), self.open() as file:
            return _version(file)
        return None

    def open(self) -> Any:
        """Returns the object as an Arrow file, of which each read is a request. Use it within `accessing`."""
        return _filesystem(self.region, self.endpoint, self.is_anonymous).open_input_file(self.path)

    @contextmanager
    def reading(self) -> Iterator[BinaryIO]:
        """Yields the content, and fails if the object changes meanwhile."""
        with self.accessing(), self.open() as file:
            version, reader = _version(file), io.BufferedReader(_Download(file), min(file.size() + 1, _READ_BYTES))
            start = reader.peek(1)  # pyarrow neither retries nor explains a read shorter than the server's error text
            # One request cannot mix two versions, and Parquet's last bytes show that it got them all.
            is_whole = len(start) == file.size() and start[:4] == start[-4:] == b"PAR1"
            try:
                yield reader
            finally:
                if not is_whole and self.version() != version:
                    raise changed_error(str(self))

    def head(self) -> bytes:
        """Returns enough bytes to detect the format."""
        with self.reading() as file:
            return file.read(5)

    def write(self, content: Any) -> None:
        upload = Upload(self)
        upload.write(content)
        upload.commit()

    def names(self) -> list[str]:
        """Lists the objects under this prefix, at any depth, by the rest of their keys."""
        with self.accessing("list") as store:
            found = store.get_file_info(fs.FileSelector(self.path, allow_not_found=True, recursive=True))
        return sorted(
            (info.path[len(self.path) + 1 :] for info in found if info.is_file), key=lambda name: name.split("/")
        )

    def result_names(self) -> set[str]:
        """Returns the objects of the last run on Dask that wrote to this prefix and finished."""
        with self.accessing(), suppress(FileNotFoundError), (self / MARKER).open() as file:
            return set(file.read().decode(errors="replace").split())
        return set()


def _version(file: Any) -> tuple[Any, ...]:
    return file.size(), file.metadata().get("ETag")


def concurrently(request: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """A `map` for work that mostly waits for S3, and so needs more threads than there are cores."""
    context = copy_context()
    with ThreadPoolExecutor(_PARALLEL_REQUESTS) as pool:
        return list(pool.map(lambda item: context.copy().run(request, item), items))


def parse_url(url: str) -> S3Path:
    """Returns the place that a URL names. A URL that is refused is never shown, because it may hold a secret."""
    scheme, _, path = url.partition("://")
    if scheme != "s3":
        raise UsageError(
            f"Only s3:// URLs are supported, not {scheme}://. Use a pipe, as in `curl -fsS URL | dbscan cluster`, "
            "`gcloud storage cat URL | dbscan cluster` or `dbscan cluster FILE | rclone rcat REMOTE:PATH`."
        )
    if not re.fullmatch(r"[\w.-]+(/[^/]+)*/?", path) or re.search(r"\?.*=", path) or not path.isprintable():
        raise UsageError(
            "Write an S3 URL as s3://bucket/key. Credentials and settings go in the AWS_* variables, not in the URL."
        )
    region, endpoint = _settings()
    with _explained(f"reach {printable(url)}"):
        region = _region_of(path.partition("/")[0], region or "us-east-1", endpoint)
    return S3Path(path.removesuffix("/"), region, endpoint)


@cache
def _region_of(bucket: str, expected: str, endpoint: str | None) -> str:
    """Returns the bucket's region, which S3 names even when it refuses a request.

    pyarrow follows no redirect, and its `resolve_s3_region` uses neither the endpoint nor the proxy.
    """
    try:
        _filesystem(expected, endpoint, False).get_file_info(bucket)
    except OSError as error:
        if found := re.search(r"the bucket is located in '([a-z\d-]+)'", str(error)):
            return found[1]
        if "NETWORK_CONNECTION" in str(error):
            raise
    return expected


def _settings() -> tuple[str | None, str | None]:
    """Returns the region and the endpoint, in the AWS CLI's order of precedence. pyarrow finds the credentials."""
    variable, config = os.environ.get, RawConfigParser(strict=False)
    try:
        config.read(Path(variable("AWS_CONFIG_FILE") or "~/.aws/config").expanduser(), "utf-8-sig")
    except (ConfigError, UnicodeError):  # their messages quote the file
        raise DataError("The AWS config file is not valid. Check it with `aws configure list`.") from None
    name = variable("AWS_PROFILE") or variable("AWS_DEFAULT_PROFILE") or "default"
    profile = next((dict(config[section]) for section in (f"profile {name}", name) if section in config), {})
    service = re.search(r"endpoint_url *= *(\S+)", config.get(f"services {profile.get('services')}", "s3", fallback=""))
    configured = service[1] if service else profile.get("endpoint_url")
    return (
        variable("AWS_REGION") or variable("AWS_DEFAULT_REGION") or profile.get("region"),
        variable("AWS_ENDPOINT_URL_S3") or variable("AWS_ENDPOINT_URL") or configured,
    )


@cache
def _filesystem(region: str, endpoint: str | None, is_anonymous: bool) -> fs.S3FileSystem:
    # Unlike `from_uri`, the constructor never asks AWS for a bucket's region.
    return fs.S3FileSystem(
        anonymous=is_anonymous,
        region=region,
        endpoint_override=endpoint,
        proxy_options=_proxy_for(endpoint or f"s3.{region}.amazonaws.com"),
        connect_timeout=_CONNECT_SECONDS,
        request_timeout=_STALLED_SECONDS,
        retry_strategy=fs.AwsDefaultS3RetryStrategy(_ATTEMPTS - 1),  # it counts only the retries
    )


def _proxy_for(endpoint: str) -> dict[str, Any] | None:
    """Returns the proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY choose. pyarrow does not read them."""
    server = urlsplit(endpoint if "://" in endpoint else f"https://{endpoint}")
    if not (url := getproxies().get(server.scheme)) or proxy_bypass(server.netloc):
        return None
    with suppress(ValueError):
        proxy = urlsplit(url if "://" in url else f"http://{url}")
        if proxy.scheme in _PORTS and proxy.hostname:
            login = {"username": unquote(proxy.username or ""), "password": unquote(proxy.password or "")}
            return {"scheme": proxy.scheme, "host": proxy.hostname, "port": proxy.port or _PORTS[proxy.scheme], **login}
    raise UsageError(f"Write {server.scheme.upper()}_PROXY like http://host:3128.")  # its value may hold a password


@contextmanager
def _explained(action: str) -> Iterator[None]:
    """Explains an error from S3 by its code alone, because the server's text may quote credentials."""
    try:
        yield
    except FileNotFoundError:
        raise DataError(f"Cannot {action}: there is no such object.") from None
    except OSError as error:
        if not (code := re.search(r"AWS Error (.+?) during|Bucket '.*' not found", str(error))):
            raise
        name = code[1] or "NO_SUCH_BUCKET"
        causes = (cause for pattern, cause in _CAUSES.items() if re.search(pattern, name))
        raise DataError(f"Cannot {action}: {next(causes, f'the server answered {name}')}.") from None


def names_to_read(prefix: S3Path) -> list[str]:
    """Lists a prefix by the rules for a folder. Of what runs on Dask wrote, only the last complete result is listed."""
    names = prefix.names()
    if not names:
        raise DataError(f"Cannot read {prefix}: there is no such prefix, or it is empty.")
    _refuse_table_format(prefix, names)
    parent = prefix
    while enclosing := re.fullmatch(r"(.+)/(data|[^/]*=[^/]*)", parent.path):
        parent = replace(parent, path=enclosing[1])
        for marker in ("_delta_log", "metadata", ".hoodie"):
            inside = []
            with suppress(DataError):  # access may be limited to the prefix
                inside = (parent / marker).names()
            _refuse_table_format(parent, [f"{marker}/{name}" for name in inside])
    found = set(names)
    for folder in [name.removesuffix(MARKER) for name in names if f"/{name}".endswith(f"/{MARKER}")]:
        result = prefix / folder.rstrip("/") if folder else prefix
        current = {folder + name for name in result.result_names()}
        if not current <= found:
            raise DataError(f"{result} lacks objects that its {MARKER} lists. If it is being replaced, run again.")
        found -= {name for name in names if name.startswith(folder) and RUN_FILE.fullmatch(name, len(folder))} - current
    return [name for name in names if name in found and not _is_hidden(*name.split("/"))]


def _is_hidden(*parts: str) -> bool:
    return is_hidden(parts[-1], is_folder=False) or any(is_hidden(part, is_folder=True) for part in parts[:-1])


def _refuse_table_format(prefix: S3Path, names: list[str]) -> None:
    for kind, pattern in _TABLE_MARKERS.items():
        if any(re.search(pattern, f"/{name}") for name in names):
            raise table_error(str(prefix), kind)


class _Download(io.RawIOBase):
    """Reads an object in requests that start small, for when only its format is wanted, and then grow."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        return self._file.readinto(memoryview(buffer)[: _FIRST_READ_BYTES + 16 * self._file.tell()])

    def readall(self) -> bytes:
        return self._file.read()


class Upload(io.RawIOBase):
    """A multipart upload. The object appears only on `commit`, and not when this file is closed."""

    def __init__(self, target: S3Path) -> None:
        self._target, self._queued = target, 0
        metadata = {"Content-Type": types_map.get(Path(target.path).suffix.lower(), "application/octet-stream")}
        with target.accessing("write") as store:
            self._stream = store.open_output_stream(target.path, compression=None, metadata=metadata)
        _unfinished_uploads.add(self._stream)

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._stream.tell()

    def write(self, data: Any) -> int:
        with self._target.accessing("write"):
            if self._queued > _QUEUED_BYTES:  # parts wait in memory until they are sent
                self._stream.flush()
                self._queued = 0
            size = self._stream.write(data)
        self._queued += size
        return size

    def commit(self) -> None:
        with self._target.accessing("write"):
            self._stream.close()  # completes the upload only if every part arrived
        _unfinished_uploads.remove(self._stream)
