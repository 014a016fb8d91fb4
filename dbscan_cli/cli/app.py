"""Builds and runs the Typer app. This is the one place where an error becomes a message and an exit code."""

import errno
import re
import sys
from importlib import import_module
from typing import TYPE_CHECKING

from dbscan_cli.errors import Failure, printable

if TYPE_CHECKING:
    import typer

COMMANDS = ("cluster", "kdist", "compare", "predict")
_BROKEN_PIPE = 141
# Under a memory limit, it is often a thread, a shared library or a codec's buffer that does not fit. Libraries report
# those in text alone. The patterns match from the start of a message, so a file name or a cell in it cannot match.
# An ImportError holds no user text.
_OUT_OF_MEMORY_MESSAGES = {
    "RuntimeError": r"can't start new thread",
    "SystemError": r"error return without exception set",  # an allocation failed during an import
    "ImportError": r"(?s).*(failed to map segment|cannot map zero-fill pages|[Cc]annot allocate memory)",
    "ArrowException": r"Unknown error: Failed to launch worker thread",
    "OSError": r"(Could not open Parquet input source '<Buffer>': )?Could(n't| not) deserialize thrift: std::bad_alloc"
    r"|(ZSTD|zlib) [\w ]+ failed: (Allocation error|out of memory|insufficient memory)"
    r"|\S+\.so[.\d]*: (failed to map segment|cannot map zero-fill pages)",
}


def make_app(names: tuple[str, ...]) -> "typer.Typer":
    """Returns the app with these subcommands."""
    import typer

    from dbscan_cli.cli.declare import Version, command

    app = typer.Typer(
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )

    @app.callback()
    def dbscan(version: Version = False) -> None:
        """Exact, fast DBSCAN and HDBSCAN for tables, GIS layers and lidar.

        \b
        dbscan cluster points.csv -o labelled.csv
        dbscan cluster points.csv --eps 0.3 -m 10 -o labelled.parquet
        dbscan kdist points.csv
        """

    for name in names:
        app.command()(command(getattr(import_module(f"dbscan_cli.cli.{name}"), name)))
    return app


def run(arguments: list[str]) -> int:
    """Runs the command and returns its exit code. Imports happen inside the `try`, as they can run out of memory."""
    try:
        return _run_app(arguments)
    except Exception as error:
        return report(error)


def _run_app(arguments: list[str]) -> int:
    import typer

    # Only the command that was asked for is loaded.
    names = tuple(name for name in COMMANDS if arguments[:1] == [name]) or COMMANDS
    try:
        # Given the arguments, Typer leaves wildcards alone on Windows. Only input paths are expanded, later.
        return make_app(names)(arguments, prog_name="dbscan", standalone_mode=False) or 0
    except typer.TyperException as error:
        if message := printable(error.format_message()).rstrip("."):
            if not message.endswith(("?", ")")):
                message += "."
            see = f"dbscan {names[0]} --help" if len(names) == 1 else "dbscan --help"
            _say_error(f"{message} See `{see}`.")
        return error.exit_code
    except SystemExit as ending:
        # Typer raises SystemExit after a broken pipe and after shell completion.
        return _BROKEN_PIPE if isinstance(ending.__context__, BrokenPipeError) else int(ending.code or 0)


def report(error: Exception) -> int:
    """Prints the error's message and returns its exit code. An error that is a bug is raised again."""
    if _is_out_of_memory(error):
        # No styling, since there may be no memory left for an import.
        advice = "For a Parquet table too large for it, try `dbscan cluster --scheduler local`."
        sys.stderr.write(f"Error: Out of memory. {advice}\n")
        return 1
    if isinstance(error, Failure):
        _say_error(str(error))
        return error.exit_code
    if isinstance(error, OSError):
        place = f" ({printable(str(error.filename))})" if error.filename else ""
        _say_error(f"{printable(error.strerror or str(error))}{place}.")
        return 1
    raise error


def _say_error(message: str) -> None:
    from dbscan_cli.display.terminal.messages import say

    say("Error", message)


def _is_out_of_memory(error: BaseException | None) -> bool:
    """Returns whether the error, or any error that led to it, is a failed allocation."""
    if error is None:
        return False
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
        return True
    pattern = _OUT_OF_MEMORY_MESSAGES.get(type(error).__name__)  # by name, to avoid importing pyarrow
    if pattern and re.match(pattern, str(error)):
        return True
    return _is_out_of_memory(error.__cause__ or error.__context__)
