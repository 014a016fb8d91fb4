"""Writes output files atomically, and refuses outputs that would overwrite an input or each other."""

import errno
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

from dbscan_cli.errors import DataError, UsageError, printable
from dbscan_cli.io.files.access import Access, access_of, create
from dbscan_cli.io.files.locks import discarding, failures_named, temporary_path
from dbscan_cli.io.files.sidecars import SIDECAR_SUFFIXES, sidecars_of
from dbscan_cli.io.files.sources import Snapshot, Source, remote_path
from dbscan_cli.io.files.windows import is_terminal
from dbscan_cli.io.formats import GEOPACKAGE, SHAPEFILE

if TYPE_CHECKING:
    from dbscan_cli.io.files.s3 import S3Path

STANDARD_OUTPUT = "-"
_DESCRIPTORS = {STANDARD_OUTPUT: 1, "/dev/stdout": 1, "/dev/stderr": 2}


def _identity(path: Path | int) -> object:
    """Returns a key that is equal for two names of one file, whether or not it exists yet."""
    with suppress(OSError):
        info = os.stat(path)  # noqa: PTH116 (also takes a descriptor)
        if stat.S_ISCHR(info.st_mode):
            return object()
        if info.st_ino:  # on Windows, pipes and some network drives have none
            return info.st_dev, info.st_ino
    return path if isinstance(path, int) else os.path.normcase(os.path.realpath(path))


def _sidecars(path: Path | None) -> list[Path]:
    """Returns the paths that a Shapefile's other files may have. Other formats have none."""
    if path is None or not SHAPEFILE.names(path):
        return []
    stems = dict.fromkeys([path, Path(os.path.realpath(path))])
    cases = [case for suffix in SIDECAR_SUFFIXES for case in (suffix, suffix.upper())]
    return [file for stem in stems for file in (*map(stem.with_suffix, cases), *sidecars_of(stem))]


def _identities(sources: Sequence[Source]) -> set[object]:
    sidecars = {_identity(path) for source in sources for path in _sidecars(source.path)}
    return sidecars | set(map(_source_identity, sources))


def _source_identity(source: Source) -> object:
    return source.remote or _identity(source.path or 0)


class Output:
    """One output. A regular file is written to a temporary file and renamed. A pipe or device is written directly."""

    def __init__(self, option: str, target: str) -> None:
        self.option, self.path = option, Path(os.devnull if target == "/dev/null" else target)
        # Opening these by name would truncate a file that the shell is appending to.
        numbered = re.fullmatch(r"(?:/dev|/proc/self)/fd/(\d{1,9})", target)
        self._descriptor = int(numbered[1]) if numbered else _DESCRIPTORS.get(target)
        self.is_standard = self._descriptor == 1
        self.name = "standard output" if self.is_standard else printable(target)
        self.identity = _identity(self.path if self._descriptor is None else self._descriptor)
        self.replaces_input = False
        self.original: Snapshot | None = None  # set if the new file is made from the old one, which must not change
        self.holds_state = False  # the next run depends on it, so it is synced to disk and committed last
        self._file: BinaryIO | None = None
        self._temporary: Path | None = None
        self._names_folder = target.endswith(("/", os.sep))
        self._sidecars: list[Output] = []
        self._default_access: Access | None = None  # used if no file is replaced
        self._cleanup = ExitStack()

    @property
    def is_file(self) -> bool:
        """Whether it was opened as a temporary file, and not as a pipe, device or descriptor."""
        return self._temporary is not None

    @property
    def is_plain_file(self) -> bool:
        """Whether it is a regular file, or will be one."""
        return self._descriptor is None and (self.path.is_file() or not self.path.exists())

    @property
    def holds_data(self) -> bool:
        """Whether writing it may replace something: false for a pipe, a device or a new file."""
        return self.path.is_file() and not self.is_standard

    @property
    def is_terminal(self) -> bool:
        return self._file is not None and is_terminal(self._file)

    def prepare(self) -> None:
        """Opens the output, so that an unwritable path fails before any work is done."""
        with failures_named(self.name):
            if self._descriptor is not None:
                self._file = os.fdopen(self._descriptor, "wb", closefd=False)
            elif self.path.is_dir() or self._names_folder:
                raise DataError(f"Cannot write {self.name}: it is a folder. Give {self.option} a file's name.")
            elif self.path.exists() and not os.access(self.path, os.W_OK):
                raise DataError(f"Cannot write {self.name}: Permission denied.")
            elif self.is_plain_file:
                self._open_temporary()
            elif not self.path.is_fifo():  # opening a named pipe would wait for its reader
                self._file = self.path.open("wb")

    def _open_temporary(self) -> None:
        self._final = Path(os.path.realpath(self.path))
        if sys.platform == "win32" and self._final.exists():
            self._final.open("r+b").close()  # fails now, and not after the work, if Excel has the file open
        self._temporary = self._cleanup.enter_context(temporary_path(self._final.parent))
        self._file = create(self._temporary, access_of(self._final) or self._default_access)
        self._cleanup.enter_context(discarding(self._file))

    @contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        with failures_named(self.name):
            self._file = self._file or self.path.open("wb")
            try:
                yield self._file
                self._file.flush()
            except OSError as error:
                if sys.platform == "win32" and error.errno == errno.EINVAL and not self.is_file:
                    raise BrokenPipeError(errno.EPIPE, "Broken pipe") from error  # how Windows reports one
                raise
            if self.original or self.holds_state:
                os.fsync(self._file.fileno())
            if self._descriptor is None:
                self._file.close()

    def sidecar(self, suffix: str) -> "Output":
        """Returns an output of the same stem, committed with this one. If new, it gets this one's permissions."""
        if not self._temporary:
            raise UsageError(f"{self.name} would be several files, so it cannot be a pipe or a device.")
        sidecar = Output(self.option, str(self._final.with_suffix(suffix)))
        sidecar._default_access = access_of(self._final)
        self._sidecars.append(sidecar)
        self._cleanup.callback(sidecar.clean_up)
        sidecar.prepare()
        return sidecar

    @contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        """Yields a private temporary folder, for a library that can only write to a path."""
        from tempfile import gettempdir

        parent = self._temporary.parent if self._temporary else Path(gettempdir())
        with failures_named(self.name), temporary_path(parent) as folder:
            folder.mkdir(stat.S_IRWXU)
            yield folder

    def commit(self) -> None:
        """Renames the temporary file to the output's name."""
        if self.original:
            self.original.check()
        if self._sidecars:
            with failures_named(self.name):  # an old CRS or index must not outlive its Shapefile
                for path in set(sidecars_of(self._final)) - {sidecar.path for sidecar in self._sidecars}:
                    path.unlink()
        for sidecar in self._sidecars:
            sidecar.commit()
        if self._temporary and self._file:
            with failures_named(self.name):
                self._file.close()
                self._temporary.replace(self._final)

    def cancel(self) -> None:
        """Leaves the file as it is, although the other outputs are committed."""
        self._temporary = None

    def clean_up(self) -> None:
        """Deletes the temporary files that were not committed."""
        self._cleanup.close()


class ObjectOutput(Output):
    """An object in S3. It is uploaded while it is written, as to a pipe, and appears on commit."""

    holds_data, is_plain_file = True, False

    def __init__(self, option: str, target: str, remote: "S3Path") -> None:
        super().__init__(option, target)
        self.identity = self.remote = remote
        self._is_cancelled = False
        if SHAPEFILE.names(self.path) or GEOPACKAGE.names(self.path):
            raise UsageError(f"A Shapefile or GeoPackage cannot be written to S3. Give {option} a .parquet or a file.")

    def prepare(self) -> None:
        from dbscan_cli.io.files.s3 import Upload

        is_prefix = self._names_folder
        with suppress(DataError):  # the credentials may allow only writing
            is_prefix = is_prefix or self.remote.kind() == "Directory"
        if is_prefix:
            raise DataError(f"Cannot write {self.name}: it is a prefix. Give {self.option} an object's name.")
        self._upload = Upload(self.remote)

    @contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        yield cast(BinaryIO, self._upload)

    def commit(self) -> None:
        if self.original:
            self.original.check()
        if not self._is_cancelled:
            self._upload.commit()

    def cancel(self) -> None:
        self._is_cancelled = True


def _output(option: str, target: str) -> Output:
    remote = remote_path(target)
    return ObjectOutput(option, target, remote) if remote else Output(option, target)


def _commit_order(output: Output) -> tuple[bool, ...]:
    """Puts first the outputs that may fail to commit: those whose original may have changed, and then uploads."""
    return not output.original, output.holds_state, not isinstance(output, ObjectOutput)


class Outputs:
    """All of a command's outputs. They are committed together when `opened` ends without an error."""

    def __init__(
        self,
        targets: dict[str, str | None],
        sources: Sequence[Source],
        whole_input: str | None,
        also_read: Sequence[Source],
    ) -> None:
        """Checks that no output would overwrite another, or lose an input.

        `targets` maps options to paths. `whole_input` is the option, if any, that gets all of the input's rows and
        columns, and so may replace it. `also_read` are other files that the run reads, such as a model.
        """
        self._outputs = {option: _output(option, target) for option, target in targets.items() if target is not None}
        inputs, others = _identities(sources), _identities(also_read)
        seen: dict[object, Output] = {}
        for output in self._outputs.values():
            for file in (output, *(Output(output.option, str(path)) for path in _sidecars(output.path))):
                for key in (file.identity, STANDARD_OUTPUT) if file.is_standard else (file.identity,):
                    if (other := seen.setdefault(key, output)) is not output:
                        fix = "Send the data elsewhere with -o FILE" if file.is_standard else "Give each its own file"
                        first = "The data" if other.option == "-o" else other.option
                        raise UsageError(f"{first} and {output.option} would both go to {file.name}. {fix}.")
                if file.identity in inputs | others and file.holds_data:
                    is_sole_input = len(sources) == 1 and file.identity == _source_identity(sources[0])
                    if not is_sole_input or file is not output or file.option != whole_input or file.identity in others:
                        raise UsageError(
                            f"{output.option} would overwrite the input {file.name} and lose data. Name another file."
                        )
                    output.replaces_input = True
                    output.original = Snapshot(output.name, sources[0].remote or output.path)

    def __getitem__(self, option: str) -> Output:
        return self._outputs[option]

    def get(self, option: str) -> Output | None:
        return self._outputs.get(option)

    @property
    def uses_standard_output(self) -> bool:
        return any(output.is_standard for output in self._outputs.values())

    @contextmanager
    def opened(self) -> Iterator[None]:
        with ExitStack() as stack:
            for output in self._outputs.values():
                stack.callback(output.clean_up)
                output.prepare()
            yield
            for output in sorted(self._outputs.values(), key=_commit_order):
                output.commit()
