"""`dbscan predict`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from dbscan_cli.commands.display_options import DisplayOptions
from dbscan_cli.commands.file_options import InputOptions
from dbscan_cli.commands.invocation import Invocation
from dbscan_cli.commands.labelled_output import LabelledFiles, whole_input, write_result
from dbscan_cli.model.file import load_model
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.options.run import RunOptions
from dbscan_cli.pipeline.noise_limit import check_noise
from dbscan_cli.pipeline.predict import check_predict_options, predict_rows
from dbscan_cli.tables.sources import Source


def predict(
    model_path: Annotated[
        str, typer.Argument(metavar="MODEL", show_default=False, help="From `dbscan cluster --save-model`.")
    ],
    files: LabelledFiles,
    results: ResultOptions,
    inputs: InputOptions,
    run: RunOptions,
    display: DisplayOptions,
) -> None:
    """Label new rows with a saved model.

    \b
    dbscan cluster normal.csv --scale robust --save-model normal.model
    dbscan predict normal.model latest.csv --only noise --max-noise 2% -q

    A row takes the cluster of the nearest core point within eps, with the role
    border, or else is noise. The model's --border rule applies. With K-Means a
    row takes the nearest centre.
    """
    source = Source(Path(model_path))
    model = load_model(source)
    check_predict_options(model, results)
    invocation = Invocation("predict", inputs, run, display, files.targets, whole_input(results), also_read=[source])
    with invocation.running():
        files.check_formats(invocation.outputs)
        check = partial(files.check_points, invocation.outputs)
        result = predict_rows(invocation.read(model.columns), model, results, run, check)
        result.report["model"] = model_path
        with invocation.writing(result.report, result.labelled.points.selection):
            write_result(invocation, files, results, result)
    check_noise(results.max_noise, result.report)
