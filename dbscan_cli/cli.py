"""The app, and the one place where an error becomes a message and an exit code."""

from importlib import import_module

import typer

from dbscan_cli.commands.declare import Version, command
from dbscan_cli.display.messages import say
from dbscan_cli.errors import Failure, printable

COMMANDS = ("cluster", "kdist", "compare", "predict")
_BROKEN_PIPE = 141


def make_app(names: tuple[str, ...]) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )

    @app.callback()
    def dbscan(version: Version = False) -> None:
        """Exact, fast DBSCAN clustering of CSV and Parquet files.

        \b
        dbscan cluster points.csv -o labelled.csv
        dbscan cluster points.csv --eps 0.3 -m 10 -o labelled.parquet
        dbscan kdist points.csv
        """

    for name in names:
        app.command()(command(getattr(import_module(f"dbscan_cli.commands.{name}"), name)))
    return app


def run(arguments: list[str]) -> int:
    try:
        # Only the command that was asked for is loaded.
        names = tuple(name for name in COMMANDS if arguments[:1] == [name]) or COMMANDS
        return make_app(names)(arguments, prog_name="dbscan", standalone_mode=False) or 0
    except typer.TyperException as error:
        if message := error.format_message():
            see = f"dbscan {names[0]} --help" if len(names) == 1 else "dbscan --help"
            say("Error", f"{printable(message).rstrip('.')}{'.' * (message[-1] not in '?)')} See `{see}`.")
        return error.exit_code
    except Failure as error:
        say("Error", str(error))
        return error.exit_code
    except SystemExit as ending:
        # typer ends a broken pipe this way, and shell completion too.
        return _BROKEN_PIPE if isinstance(ending.__context__, BrokenPipeError) else int(ending.code or 0)
    except (MemoryError, OSError, RuntimeError, ImportError) as error:
        if _is_out_of_memory(error):
            say("Error", "Out of memory. For a Parquet table too large for it, try `dbscan cluster --scheduler local`.")
        elif isinstance(error, OSError):
            place = f" ({printable(str(error.filename))})" if error.filename else ""
            say("Error", f"{printable(error.strerror or str(error))}{place}.")
        else:
            raise
        return 1


def _is_out_of_memory(error: BaseException | None) -> bool:
    """Under a cap on memory, it is often a new thread or a library that no longer fits."""
    signs = ("can't start new thread", "failed to map segment", "Cannot allocate memory", "bad_alloc")
    if error is None:
        return False
    return (
        isinstance(error, MemoryError)
        or any(sign in str(error) for sign in signs)
        or _is_out_of_memory(error.__context__)
    )
