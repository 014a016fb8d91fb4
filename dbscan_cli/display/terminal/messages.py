"""Writes to standard error: warnings, notes, summaries and the progress bar."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any, TextIO

from dbscan_cli.interrupts import on_interrupt
from dbscan_cli.io.files.windows import is_terminal
from dbscan_cli.progress import Status, reporting

if TYPE_CHECKING:
    from rich.console import Console

Drawing = Callable[["Console"], Any]

_BAR_DELAY = 0.8  # seconds before the bar appears
_COLOURS = {"Error": 31, "Warning": 33, "Note": 36}


def make_console(stream: TextIO) -> "Console":
    """Returns a console with markup off, so that users' text is never interpreted."""
    from rich.console import Console

    terminal = is_terminal(stream)
    colours = "auto" if terminal and not os.environ.get("NO_COLOR") else None
    return Console(
        file=stream,
        markup=False,
        emoji=False,
        highlight=False,
        force_terminal=terminal,
        legacy_windows=False,
        color_system=colours,  # type: ignore[arg-type]
        width=None if terminal else 80,
    )


def draw(drawing: Drawing, stream: TextIO) -> None:
    console = make_console(stream)
    # The output files are already written, so failing to print a summary is not an error.
    with suppress(OSError):
        with console.capture() as captured:
            console.print(drawing(console))
        text = "".join(line.rstrip() + "\n" for line in captured.get().splitlines())
        print(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding), end="", file=stream, flush=True)


def say(kind: str, message: str) -> None:
    """Prints a message: one line in a log, and wrapped at words on a terminal."""
    line = f"{kind}: {message}"
    if kind == "Next":  # a command, which would not survive being wrapped and pasted
        line = f"{kind:10}{message}"
    elif is_terminal(sys.stderr):
        from textwrap import fill

        width = os.get_terminal_size(2).columns or 80
        line = fill(line, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
        if not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
            line = line.replace(kind, f"\x1b[1;{_COLOURS[kind]}m{kind}\x1b[0m", 1)
    with suppress(OSError):
        print(line, file=sys.stderr, flush=True)


class ProgressBar:
    """A progress bar that appears only on a terminal, and only if the run is slow."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._status = Status()
        self._done = threading.Event()
        self._drawing = threading.Lock()
        self._progress: Any = None
        self._thread = threading.Thread(target=self._draw, daemon=True)

    @contextmanager
    def showing(self) -> Iterator[None]:
        with reporting(self._status), ExitStack() as stack:
            if not self._quiet and is_terminal(sys.stderr):
                self._thread.start()
                stack.enter_context(on_interrupt(self.stop))
                stack.callback(self.stop)
            yield

    def stop(self) -> None:
        self._done.set()
        with self._drawing:
            self._clear()

    def say(self, kind: str, message: str) -> None:
        with self._drawing:
            self._clear()
            say(kind, message)

    def _clear(self) -> None:
        if self._progress:
            self._progress.stop()
            self._progress = None

    def _draw(self) -> None:
        if self._done.wait(_BAR_DELAY):
            return
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

        columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        progress = Progress(
            *columns,
            console=make_console(sys.stderr),
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        task, status = progress.add_task(""), self._status
        while not self._done.wait(0.1):
            with self._drawing:
                if self._done.is_set():
                    return
                progress.tasks[0].total = None if status.fraction is None else 1.001  # over 1, or rich stops its timer
                progress.update(task, description=status.stage, completed=status.fraction or 0)
                self._progress = progress
                progress.start()
                progress.refresh()
