"""`dbscan compare`."""

import sys
from functools import partial

from dbscan_cli.io.files.outputs import STANDARD_OUTPUT
from dbscan_cli.io.targets import Format, target_for
from dbscan_cli.io.write import write_rows, write_table
from dbscan_cli.options.compare import CompareOptions
from dbscan_cli.options.flags import OUTPUT, OptionGroup, flag
from dbscan_cli.options.method import TuningOptions
from dbscan_cli.options.points import PointOptions
from dbscan_cli.options.run import RunOptions
from dbscan_cli.pipeline.compare import compare_runs
from dbscan_cli.results.labelled import as_table, point_column
from dbscan_cli.results.scores import CompareReport, best_run, runs_table
from dbscan_cli.runner.invocation import Invocation
from dbscan_cli.runner.options import DisplayOptions, InputOptions, format_flag, output_flag


class CompareFiles(OptionGroup):
    output: str | None = output_flag("The results, one row per run, as .csv, .tsv or .parquet.")
    format: Format | None = format_flag()
    labels_output: str | None = flag(
        OUTPUT, "--labels-output", metavar="FILE", help="The input's rows plus cluster_1, cluster_2, ... by run."
    )


def compare(
    options: CompareOptions,
    tuning: TuningOptions,
    points: PointOptions,
    files: CompareFiles,
    inputs: InputOptions,
    run: RunOptions,
    display: DisplayOptions,
) -> None:
    """Score several methods and parameters side by side.

    \b
    dbscan compare points.csv --plot runs.png
    dbscan compare points.csv -e 0.1,0.2 -m 5,10 --n-clusters 2,3 --truth label

    With no lists it tries DBSCAN around the suggested eps, HDBSCAN,
    multi-density, K-Means, and from 4 features manifold. The best run is
    marked: by ARI with --truth, else by DBCV or the silhouette.
    """
    options.methods(tuning, points)
    targets = {"-o": STANDARD_OUTPUT if files.output is None else files.output, "--labels-output": files.labels_output}
    invocation = Invocation("compare", inputs, run, display, targets, whole_input="--labels-output")
    with invocation.running():
        target = target_for(invocation.outputs["-o"], files.format)
        labels_target = None if files.labels_output is None else target_for(invocation.outputs["--labels-output"])
        table = invocation.read(points.named_columns, points.where)
        result = compare_runs(
            table, options, tuning, points, run, adds_columns=bool(labels_target), keeps_clusterings=bool(display.plot)
        )
        with invocation.writing(result.report, result.points.selection):
            if labels_target:
                labels = {name: point_column(result.points, found.labels) for name, found in result.clusterings.items()}
                write_rows(labels_target, result.points.table, as_table(labels), None, result.points.locations)
            shows_table = files.output is None and files.format is None and target.output.is_terminal
            if shows_table or not display.quiet:
                _summarise(invocation, result.report, shows_table)
            if display.plot is not None:
                from dbscan_cli.runner import plots

                if display.plots_in_terminal:
                    for drawing in plots.comparison_drawings(result):
                        invocation.show(drawing)
                else:
                    plots.plot_comparison(invocation, result, options, run.seed)
            if not shows_table:
                write_table(target, runs_table(result.report["runs"]))


def _summarise(invocation: Invocation, report: CompareReport, table_is_output: bool) -> None:
    from dbscan_cli.display.compare_summary import opening, results_table, verdict

    if not invocation.display.quiet:
        invocation.show(lambda _: opening(report))
    invocation.show(partial(results_table, report), sys.stdout if table_is_output else sys.stderr)
    if not invocation.display.quiet:
        invocation.show(lambda _: verdict(report))
        if (best := best_run(report)) and best["options"]:
            invocation.suggest_next(best["options"])
