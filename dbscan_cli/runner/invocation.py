"""Manages one run of a command: its input and output files, its progress bar and its messages."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TextIO, cast

from dbscan_cli.diagnostics import Notice, collected_warnings, collecting_warnings
from dbscan_cli.display.terminal.messages import Drawing, ProgressBar, draw, say
from dbscan_cli.errors import DataError, UsageError, counted, listed, shell_words
from dbscan_cli.io.filenames import includes_filename, with_filenames
from dbscan_cli.io.files.outputs import STANDARD_OUTPUT, Outputs
from dbscan_cli.io.files.sources import Source, find_sources
from dbscan_cli.io.read import read_table
from dbscan_cli.io.table import ReadOptions, Table
from dbscan_cli.options.flags import as_arguments, entries
from dbscan_cli.options.run import RunOptions
from dbscan_cli.points.columns import USUAL_NAMES, Selection
from dbscan_cli.points.where import parse_conditions
from dbscan_cli.progress import status
from dbscan_cli.results.aggregates import parse_aggregates
from dbscan_cli.results.report import Alternative, Report, eps_text
from dbscan_cli.runner.options import DisplayOptions, InputOptions


class Invocation:
    """Finds the inputs and checks the outputs. A command then reads within `running`, and writes within `writing`."""

    def __init__(
        self,
        name: str,
        inputs: InputOptions,
        run: RunOptions,
        display: DisplayOptions,
        targets: dict[str, str | None],
        whole_input: str | None,
        also_read: Sequence[Source] = (),
    ) -> None:
        """Checks the files.

        `targets` maps each output option to its file. `whole_input` is the option, if any, whose file receives all of
        the input's rows and columns, and so may replace the input.
        """
        self.display, self._inputs, self._run = display, inputs, run
        self.sources = find_sources(inputs.inputs or [])
        if not inputs.inputs and (sys.stdin is None or sys.stdin.isatty()):
            arguments = "MODEL INPUT..." if name == "predict" else "INPUT..."
            raise UsageError(
                f"No input. Usage: dbscan {name} [OPTIONS] {arguments}, or pipe a table in. See `dbscan {name} --help`."
            )
        if len(self.sources) > 1 and targets.get("-o") in (None, STANDARD_OUTPUT):
            _check_last_is_an_input(self.sources)
        if display.plot_file is not None:
            import logging

            # Otherwise matplotlib logs a missing home folder, and that it is building its font cache.
            logging.getLogger("matplotlib").setLevel(logging.ERROR)
        targets = {**targets, "--report": display.report, "--plot": display.plot_file}
        self.outputs = Outputs(targets, self.sources, whole_input, also_read)
        self.arguments: Sequence[str] = sys.argv[1:]
        self.column_names: list[str] = []  # of the input, once it is read
        # Raised between reading and writing, so they concern only the columns that the run uses.
        self.result_warnings: list[Notice] = []
        self._read_warnings: list[Notice] = []
        self._bar = ProgressBar(display.quiet)
        self._drawings: list[tuple[Drawing, TextIO]] = []
        self._messages: list[tuple[str, str]] = []
        self._next: str | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        """Opens the outputs and shows progress. When the block ends, the files appear and the summary is shown."""
        with self._run.applied(), collecting_warnings(self._show_now), self.outputs.opened(), self._bar.showing():
            yield
        for drawing, stream in self._drawings:
            draw(drawing, stream)
        for kind, message in self._messages:
            say(kind, message)
        if self._next is not None:
            say("Next", self.cluster_command(self._next))

    def read_options(self, named_columns: Sequence[str]) -> ReadOptions:
        """Returns how to read the inputs. The columns that options name help to tell the header from a title."""
        likely_names = frozenset(name.strip().casefold() for name in (*named_columns, *USUAL_NAMES))
        return self._inputs.read_options()._replace(likely_names=likely_names)

    def read(self, named_columns: Sequence[str], where: Sequence[str] | None, aggregate: Sequence[str] = ()) -> Table:
        """Reads the inputs, with the column `filename` if an option names it."""
        with status.timing("read"):
            table = read_table(self.sources, self.read_options(named_columns))
        tested = [condition.column for condition in parse_conditions(where or ())]
        aggregated = [name for name, _ in parse_aggregates(aggregate)]
        if includes_filename([*named_columns, *tested, *aggregated, *entries(self.display.show or [])]):
            table = with_filenames(table)
        self.column_names, self._read_warnings = table.names, collected_warnings()
        self.display.shown_columns(table.names)  # refuses an unknown name before the clustering
        return table

    def hide_progress(self) -> None:
        self._bar.stop()

    @contextmanager
    def writing(self, report: Report, selection: Selection) -> Iterator[None]:
        """Times the block that writes the results. Then completes the report, writes it, and queues its warnings."""
        if sys.stdout and sys.stdout.isatty() and self.outputs.uses_standard_output:
            self._bar.stop()
        report["inputs"] = self._input_names()
        self.result_warnings = [warning for warning in collected_warnings() if warning not in self._read_warnings]
        with status.timing("write"):
            yield
        report["warnings"] = [str(warning) for warning in collected_warnings()]
        self._write_report(report)
        if self.display.quiet:
            self._messages += [("Note", note) for note in _quiet_notes(report, selection)]
        if alternatives := cast(list[Alternative], report.get("alternatives")):
            self._messages.append(("Note", _other_scales(alternatives, report)))
        self._messages += [("Warning", str(warning)) for warning in collected_warnings() if not warning.urgent]
        if (options := report.get("next")) is not None:
            self.suggest_next(str(options))

    def show(self, drawing: Drawing, stream: TextIO | None = None) -> None:
        """Shows a drawing at the end, when the time is known and the progress bar is gone."""
        self._drawings.append((drawing, stream or sys.stderr))

    def suggest_next(self, options: str) -> None:
        """Ends the summary with the command that clusters the same input with these options."""
        self._next = options

    def cluster_command(self, options: str) -> str:
        reading = shell_words(as_arguments(replace(self._inputs, inputs=None)))
        files = shell_words(
            f"./{name}" if name.startswith("-") and name != "-" else name for name in self._inputs.inputs or []
        )
        return " ".join(filter(None, ["dbscan cluster", files, reading, options]))

    def _show_now(self, warning: Notice) -> None:
        self._bar.say("Warning", str(warning))

    def _input_names(self) -> list[str]:
        given = self._inputs.inputs
        return given if given and "-" not in given else [source.name for source in self.sources]

    def _write_report(self, report: Report) -> None:
        if output := self.outputs.get("--report"):
            import json

            with output.writing() as file:
                file.write(json.dumps(report, indent=2, allow_nan=False).encode() + b"\n")


def _check_last_is_an_input(sources: Sequence[Source]) -> None:
    """Suggests -o if only the last input file is missing, as in `dbscan cluster in.csv out.csv`."""
    *others, last = sources
    if last.path and not last.path.exists() and all(other.path is None or other.path.exists() for other in others):
        raise DataError(
            f"Cannot read {last.name}: there is no such file. To write to it, pass -o {shell_words([str(last.path)])}."
        )


def _quiet_notes(report: Report, selection: Selection) -> Iterator[str]:
    """Yields the automatic choices that change a result too much to go unsaid, even in cron."""
    if selection.takes_all_features:
        left_out = f" Left out: {listed(report['left_out'])}." if report["left_out"] else ""
        yield f"Using the numeric columns {listed(report['columns'])}.{left_out} Choose with -c."
    for decision in report["decisions"]:
        if decision["choice"] == "scaling" and decision["source"] == "rule" and decision["value"] != "none":
            yield f"The columns are standardised: {decision['reason']} Override: {decision['option']}"


def _other_scales(alternatives: list[Alternative], report: Report) -> str:
    scales = (
        f"--eps {eps_text(other['eps'], report)} ({counted(other['clusters'], 'cluster')})" for other in alternatives
    )
    return f"Another scale fits nearly as well as the suggested eps: {', '.join(scales)}."
