"""Output files that appear whole or not at all."""

import io
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from dbscan_cli.errors import DataError, UsageError, printable
from dbscan_cli.interrupts import on_interrupt
from dbscan_cli.io.files.access import Access, access_of, create
from dbscan_cli.io.files.changes import Snapshot
from dbscan_cli.io.files.sources import Source

STANDARD_OUTPUT = "-"
_DESCRIPTORS = {STANDARD_OUTPUT: 1, "/dev/stdout": 1, "/dev/stderr": 2}


def _identity(path: Path | int) -> object:
    """Returns a key that is equal for two names of one file, whether or not it exists yet."""
    try:
        info = os.stat(path)  # noqa: PTH116 (also takes a descriptor)
    except OSError:
        return path if isinstance(path, int) else os.path.realpath(path)
    return object() if stat.S_ISCHR(info.st_mode) else (info.st_dev, info.st_ino)


@contextmanager
def failures_named(name: str) -> Iterator[None]:
    """Turns a failure to write into a message with that name."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"Cannot write {name}: {error.strerror or printable(str(error))}.") from error


class Output:
    """One output. A regular file is written beside its place and renamed, a pipe or a device directly."""

    def __init__(self, option: str, target: str) -> None:
        self.option, self.path = option, Path(target)
        # Opened by name, these would replace the file that the shell is appending to.
        numbered = re.fullmatch(r"(?:/dev|/proc/self)/fd/(\d{1,9})", target)
        self._descriptor = int(numbered[1]) if numbered else _DESCRIPTORS.get(target)
        self.is_standard = self._descriptor == 1
        self.name = "standard output" if self.is_standard else printable(target)
        self.identity = _identity(self.path if self._descriptor is None else self._descriptor)
        self.replaced_input: Snapshot | None = None  # as it was before it was read
        self.holds_state = False  # for the next run, so it must last and goes into place after all others
        self._file: BinaryIO | None = None
        self._temporary: Path | None = None
        self._names_folder = target.endswith("/")
        self._companions: list[Output] = []
        self._outdated: list[Path] = []
        self._usual_access: Access | None = None  # for a file that replaces none

    @property
    def replaces_input(self) -> bool:
        return self.replaced_input is not None

    @property
    def is_file(self) -> bool:
        """Whether it is a new file of its own, and not a pipe, a device or a descriptor."""
        return self._temporary is not None

    @property
    def is_plain_file(self) -> bool:
        """Whether it is a regular file, or will be one."""
        return self._descriptor is None and (self.path.is_file() or not self.path.exists())

    @property
    def is_terminal(self) -> bool:
        return self._file is not None and self._file.isatty()

    def prepare(self) -> None:
        """Opens the output, so that a place which cannot be written fails before any work."""
        with failures_named(self.name):
            if self._descriptor is not None:
                self._file = io.BufferedWriter(io.FileIO(self._descriptor, "w", closefd=False))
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
        self._temporary = self._final.with_name(f".dbscan-{os.urandom(6).hex()}.tmp")
        self._file = create(self._temporary, access_of(self._final) or self._usual_access)

    @contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        with failures_named(self.name):
            self._file = self._file or self.path.open("wb")
            yield self._file
            self._file.flush()
            if self.replaces_input or self.holds_state:
                os.fsync(self._file.fileno())
            if self._descriptor is None:
                self._file.close()

    def companion(self, suffix: str) -> "Output":
        """Returns a file of the same stem that appears with this one, and is as private as the one it replaces."""
        if not self._temporary:
            raise UsageError(f"{self.name} would be several files, so it cannot be a pipe or a device.")
        companion = Output(self.option, str(self._final.with_suffix(suffix)))
        companion._usual_access = access_of(self._final)
        self._companions.append(companion)
        companion.prepare()
        return companion

    def outdates(self, suffix: str) -> None:
        """Has the file of the same stem removed when this one appears."""
        self._outdated.append(self._final.with_suffix(suffix))

    @contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        """Yields a private folder, beside the output if that is a file, for a library that writes only by path."""
        from tempfile import TemporaryDirectory

        with failures_named(self.name):
            folder = TemporaryDirectory(".tmp", ".dbscan-", self._temporary.parent if self._temporary else None)
            with on_interrupt(folder.cleanup), folder:
                yield Path(folder.name)

    def commit(self) -> None:
        """Puts the file in its place, unless that would destroy what was written to the input meanwhile."""
        if self.replaced_input:
            self.replaced_input.check()
        for companion in self._companions:
            companion.commit()
        if self._temporary:
            with failures_named(self.name):
                for path in self._outdated:
                    path.unlink(missing_ok=True)
                self._temporary.replace(self._final)

    def discard(self) -> None:
        for companion in self._companions:
            companion.discard()
        if self._temporary:
            self._temporary.unlink(missing_ok=True)


class Outputs:
    """All of a command's outputs. The files appear together when the block ends without an error."""

    def __init__(
        self,
        targets: dict[str, str | None],
        sources: Sequence[Source],
        whole_input: str | None,
        also_read: Sequence[Source],
    ) -> None:
        """Checks that no output would overwrite another, or lose an input.

        `targets` is by option. `whole_input` is the option, if any, that gets all the input's rows and columns.
        """
        self._outputs = {option: Output(option, target) for option, target in targets.items() if target is not None}
        inputs, others = ({_identity(source.path or 0) for source in group} for group in (sources, also_read))
        seen: dict[object, Output] = {}
        for output in self._outputs.values():
            keys = [output.identity]
            if output.is_standard:
                keys.append(STANDARD_OUTPUT)
            for key in keys:
                if (twin := seen.setdefault(key, output)) is not output:
                    mend = "Send the data elsewhere with -o FILE" if output.is_standard else "Give each its own file"
                    first = "The data" if twin.option == "-o" else twin.option
                    raise UsageError(f"{first} and {output.option} would both go to {output.name}. {mend}.")
            if output.identity in inputs | others and output.path.is_file() and not output.is_standard:
                if output.option != whole_input or len(sources) > 1 or output.identity in others:
                    raise UsageError(
                        f"{output.option} would overwrite the input {output.name} and lose data. Name another file."
                    )
                output.replaced_input = Snapshot(output.name, output.path)

    def __getitem__(self, option: str) -> Output:
        return self._outputs[option]

    def get(self, option: str) -> Output | None:
        return self._outputs.get(option)

    @property
    def uses_standard_output(self) -> bool:
        return any(output.is_standard for output in self._outputs.values())

    @contextmanager
    def opened(self) -> Iterator[None]:
        try:
            with on_interrupt(self._discard):
                for output in self._outputs.values():
                    output.prepare()
                yield
                # One that replaces the input may yet refuse, so it goes first.
                in_order = sorted(self._outputs.values(), key=lambda each: (not each.replaces_input, each.holds_state))
                for output in in_order:
                    output.commit()
        finally:
            self._discard()

    def _discard(self) -> None:
        for output in self._outputs.values():
            output.discard()
