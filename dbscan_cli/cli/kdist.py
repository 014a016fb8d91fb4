"""`dbscan kdist`."""

import sys
from functools import partial

from dbscan_cli.errors import UsageError, shell_words
from dbscan_cli.io.files.outputs import STANDARD_OUTPUT, Output
from dbscan_cli.io.targets import Format, target_for
from dbscan_cli.io.write import write_rows
from dbscan_cli.options.flags import OptionGroup
from dbscan_cli.options.method import KdistOptions
from dbscan_cli.options.points import PointOptions
from dbscan_cli.options.run import RunOptions
from dbscan_cli.pipeline.kdist import measure_k_distances
from dbscan_cli.points.units import format_eps
from dbscan_cli.results.report import KdistCharts, KdistReport, eps_text, rounded
from dbscan_cli.runner.invocation import Invocation
from dbscan_cli.runner.options import InputOptions, KdistDisplayOptions, format_flag, output_flag


class KdistFiles(OptionGroup):
    output: str | None = output_flag("Write the rows plus kdist. With -, in place of the number.")
    format: Format | None = format_flag()

    def check(self) -> None:
        if self.format and self.output is None:
            raise UsageError("--format is for the rows that -o writes. Pass -o FILE, or -o - for standard output.")


def kdist(
    options: KdistOptions,
    points: PointOptions,
    files: KdistFiles,
    inputs: InputOptions,
    run: RunOptions,
    display: KdistDisplayOptions,
) -> None:
    """Suggest an eps from the k-distance curve.

    \b
    dbscan kdist points.csv -m 8 --plot curve.png
    dbscan cluster points.csv --eps "$(dbscan kdist -q points.csv -m 8)" -m 8

    A row's k-distance is the smallest eps that makes it core. Standard output
    gets the suggested eps alone.
    """
    invocation = Invocation("kdist", inputs, run, display, {"-o": files.output}, whole_input="-o")
    with invocation.running():
        target = None if files.output is None else target_for(invocation.outputs["-o"], files.format)
        table = invocation.read(points.named_columns, points.where)
        result = measure_k_distances(table, options, points, run, target is not None, display.explains)
        report, selection = result.report, result.points.selection
        with invocation.writing(report, selection):
            if result.charts is not None:
                _show(invocation, report, result.charts)
            if report["eps"] is not None and not display.quiet:
                chosen = ["--eps", eps_text(rounded(report["eps"], report), report), "-m", str(report["min_samples"])]
                invocation.suggest_next(shell_words([*chosen, *result.plan.arguments(with_eps=True)]))
            if target is not None:
                write_rows(target, result.points.table, result.added, None, result.points.locations)
    if report["eps"] is not None and not invocation.outputs.uses_standard_output:
        eps = rounded(report["eps"], report) if sys.stdout and sys.stdout.isatty() else report["eps"]
        _print(format_eps(eps, report["eps_unit"]))


def _show(invocation: Invocation, report: KdistReport, charts: KdistCharts) -> None:
    display = invocation.display
    if not display.quiet or display.plots_in_terminal:
        from dbscan_cli.display.kdist_summary import kdist_sketches, kdist_summary

        invocation.show(partial(kdist_sketches if display.quiet else kdist_summary, report, charts))
    if display.plot_file is not None:
        from dbscan_cli.runner.plots import plot_k_distances

        plot_k_distances(invocation, report, charts)


def _print(line: str) -> None:
    output = Output("-o", STANDARD_OUTPUT)
    output.prepare()
    with output.writing() as file:
        file.write(f"{line}\n".encode())
