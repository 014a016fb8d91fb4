"""`dbscan predict`."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer

from dbscan_cli.io.files.sources import source_named
from dbscan_cli.io.table import Table
from dbscan_cli.model.file import load_model
from dbscan_cli.model.model import Model
from dbscan_cli.options.points import PredictOptions
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.options.run import RunOptions
from dbscan_cli.pipeline.limits import check_noise
from dbscan_cli.pipeline.predict import check_predict_options, predict_rows
from dbscan_cli.pipeline.result import Result
from dbscan_cli.results.report import ClusterReport
from dbscan_cli.runner.invocation import Invocation
from dbscan_cli.runner.labelled_output import LabelledFiles, whole_input, write_result
from dbscan_cli.runner.options import DisplayOptions, InputOptions


def predict(
    model_path: Annotated[
        str, typer.Argument(metavar="MODEL", show_default=False, help="From --save-model or --track.")
    ],
    given: PredictOptions,
    files: LabelledFiles,
    results: ResultOptions,
    inputs: InputOptions,
    run: RunOptions,
    display: DisplayOptions,
) -> None:
    """Label new rows with a saved model.

    \b
    dbscan cluster normal.csv --scale robust --save-model normal.model
    dbscan predict normal.model latest.csv --add outlier,reason --only noise

    A row takes the cluster of the nearest core point within eps, with the role
    border, or else is noise. With HDBSCAN it takes that of the nearest training
    row, if near enough, and with K-Means the nearest centre. Rows from a pipe
    are answered as they arrive.
    """
    source = source_named(model_path)
    model = load_model(source, "The first argument of predict is a file from `dbscan cluster --save-model` or --track.")
    check_predict_options(model, given, results)
    run = run.with_saved_fill(model.fills)
    invocation = Invocation("predict", inputs, run, display, files.targets, whole_input(results), also_read=[source])
    with invocation.running():
        files.check_formats(invocation.outputs)
        explains = not display.quiet or display.report is not None
        check = partial(files.check_points, invocation.outputs)
        label = partial(
            predict_rows, model=model, given=given, options=results, run=run, check=check, lists_worst=explains
        )
        report = _labelled(invocation, files, results, model, label, model_path, given)
    check_noise(results.max_noise, report)


def _labelled(
    invocation: Invocation,
    files: LabelledFiles,
    results: ResultOptions,
    model: Model,
    label: Callable[[Table], Result],
    model_path: str,
    given: PredictOptions,
) -> ClusterReport:
    """Labels and writes the input, in batches if it may be long in coming, and returns the report."""
    table = None
    if invocation.sources[0].is_pipe:
        from dbscan_cli.stream.command import Stream

        stream = Stream(invocation, files, results, model)
        if stream.is_possible and (table := stream.start()) is None:
            return stream.run(label, given, model_path)
    result = label(table or invocation.read(model.needed_columns, given.where or model.where, results.aggregate or ()))
    result.report["model"] = model_path
    with invocation.writing(result.report, result.labelled.points.selection):
        write_result(invocation, files, result)
    return result.report
