"""What every command does around its own work: outputs, reading, timing, and the closing words."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
import pyarrow as pa

from dbscan_cli.commands.options import Reading, Running, Space
from dbscan_cli.display.messages import Drawing, ProgressBar, draw, say
from dbscan_cli.engine.arrays import Flags
from dbscan_cli.errors import UsageError, listed, quoted
from dbscan_cli.points.columns import USUAL_NAMES, Selection, select_columns
from dbscan_cli.progress import status
from dbscan_cli.results.facts import Facts, column_facts
from dbscan_cli.tables import arrow
from dbscan_cli.tables.outputs import STANDARD_OUTPUT, Output, Outputs
from dbscan_cli.tables.read import read_table
from dbscan_cli.tables.sources import Source, find_sources
from dbscan_cli.tables.table import Table
from dbscan_cli.tables.text import as_text
from dbscan_cli.threads import set_threads

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_PREVIEW_ROWS = 5


class Job:
    def __init__(self, name: str, reading: Reading, running: Running) -> None:
        set_threads(running.threads)
        self.running, self._read_options = running, reading.read_options()
        self.sources = find_sources(reading.inputs or [])
        if not reading.inputs and (sys.stdin is None or sys.stdin.isatty()):
            raise UsageError(
                f"No input. Usage: dbscan {name} [OPTIONS] {'MODEL ' * (name == 'predict')}INPUT..., "
                f"or pipe a table in. See `dbscan {name} --help`."
            )
        if running.plot not in (None, STANDARD_OUTPUT) and not str(running.plot).lower().endswith(_PLOT_SUFFIXES):
            raise UsageError(
                f"--plot takes a .png, .svg or .pdf file, or - for the terminal, not {quoted(running.plot or '')}."
            )
        self.warnings: list[str] = []
        self.facts: Facts = {
            "inputs": [source.name for source in self.sources]
            if not reading.inputs or "-" in reading.inputs
            else reading.inputs
        }
        self._seconds = {"read": 0.0, "cluster": 0.0, "write": 0.0}
        self._drawings: list[tuple[Any, Drawing]] = []
        self._notes: list[str] = []
        self._said: list[str] = []
        self._bar = ProgressBar(running.quiet)

    @contextmanager
    def making(
        self, targets: dict[str, str | None], whole_input: str | None, also_read: Sequence[Source] = ()
    ) -> Iterator[Outputs]:
        """When the block ends, the report is written, the files appear, and the summary is shown."""
        plot = None if self.running.plot == STANDARD_OUTPUT else self.running.plot
        targets = {**targets, "--report": self.running.report, "--plot": plot}
        self.outputs = Outputs(targets, self.sources, whole_input, also_read)
        with self.outputs.opened(), self._bar.showing():
            yield self.outputs
            self.facts |= {"warnings": self.warnings, "seconds": self._seconds}
            self._write_report()
        for stream, drawing in self._drawings:
            draw(drawing, stream)
        for note in self._notes:
            say("Note", note)
        for warning in dict.fromkeys(self.warnings):
            if warning not in self._said:
                say("Warning", warning)

    def warn_now(self, warning: str) -> None:
        """For what may make the user stop a long run."""
        self.warnings.append(warning)
        self._said.append(warning)
        self._bar.say("Warning", warning)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Time that inner blocks count is not counted again."""
        started = perf_counter() - sum(self._seconds.values())
        if stage == "write" and sys.stdout and sys.stdout.isatty() and self.outputs.uses_standard_output:
            self._bar.stop()
        yield
        self._seconds[stage] += perf_counter() - sum(self._seconds.values()) - started

    def read(self, named: Sequence[str]) -> Table:
        """`named` are the columns that options ask for."""
        names = frozenset(name.strip().casefold() for name in (*named, *USUAL_NAMES))
        table = read_table(self.sources, replace(self._read_options, likely_names=names))
        if table.has_titles and self.outputs.replaces_input:
            raise UsageError("Writing over the input would lose the lines above its header. Name another file.")
        self.warnings += table.warnings
        return table

    def select(self, table: Table, space: Space, spoken_for: Sequence[int | None], label_column: str) -> Selection:
        selection = select_columns(table, space.options([c for c in spoken_for if c is not None], label_column))
        self.facts["time_eps"] = space.time_eps
        if selection.guessed and self.running.quiet:
            facts = column_facts(table.names, selection)
            left_out = f" Left out: {listed(facts['left_out'])}." if facts["left_out"] else ""
            self._notes.append(f"Using the numeric columns {listed(facts['columns'])}.{left_out} Choose with -c.")
        return selection

    def show(self, drawing: Drawing, stream: Any = None) -> None:
        """At the end, when the time is known and the progress bar is gone."""
        self._drawings.append((stream or sys.stderr, drawing))

    def summarise(self, drawing: Drawing) -> None:
        if not self.running.quiet:
            self.show(drawing)

    def print_result(self, line: str) -> None:
        output = Output("-o", STANDARD_OUTPUT)
        output.prepare()
        with output.writing() as file:
            file.write(f"{line}\n".encode())

    def preview(self, table: Table, added: pa.Table, keep: Flags | None) -> None:
        from dbscan_cli.display.summary import preview

        rows = np.arange(min(table.rows, _PREVIEW_ROWS)) if keep is None else np.flatnonzero(keep)[:_PREVIEW_ROWS]
        ours = [as_text(arrow.whole(arrow.take(column, rows))).to_pylist() for column in added.columns]
        cells = [
            [*table.cells(row), *(column[place] or "" for column in ours)] for place, row in enumerate(rows.tolist())
        ]
        total, names = table.rows if keep is None else int(keep.sum()), [*table.names, *added.column_names]
        self.show(lambda console: preview(names, cells, added.num_columns, total, console), sys.stdout)

    def plot(self, figure: Callable[[Any], Any]) -> None:
        """`figure` is given the module `report.figures`, which is slow to import."""
        if output := self.outputs.get("--plot"):
            status.begin("Plotting")
            from dbscan_cli.display import figures

            with output.writing() as file:
                figures.save(figure(figures), file, output.path.suffix.lower())

    def _write_report(self) -> None:
        if output := self.outputs.get("--report"):
            import json

            with output.writing() as file:
                file.write(json.dumps(self.facts, indent=2, allow_nan=False).encode() + b"\n")
