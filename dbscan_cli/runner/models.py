"""The files of --save-model and --track."""

from collections.abc import Iterator
from contextlib import contextmanager

from dbscan_cli.engine.methods.base import Method
from dbscan_cli.errors import UsageError
from dbscan_cli.io.files.locks import locked
from dbscan_cli.io.files.outputs import Output, Outputs
from dbscan_cli.io.files.sources import Source
from dbscan_cli.model.load import load_model
from dbscan_cli.model.save import save_model
from dbscan_cli.pipeline.result import Result
from dbscan_cli.pipeline.track import Track


@contextmanager
def tracking(output: Output, method: Method) -> Iterator[Track | None]:
    """Keeps other runs from the file, and yields what it holds: None if there is no such file yet."""
    if not output.is_plain_file:
        raise UsageError(f"--track needs a file that it can read and replace, and {output.name} is none.")
    output.holds_state = True
    with locked(output.path, output.name):
        if not output.path.exists():
            yield None
            return
        hint = "Give --track a file from an earlier run, or a name that is not taken."
        track = Track(output.name, load_model(Source(output.path), hint))
        track.check_method(method)
        yield track


def save_models(outputs: Outputs, result: Result) -> None:
    next_id = result.report.get("next_id", result.labelled.clustering.count)
    for option in ("--save-model", "--track"):
        if output := outputs.get(option):
            with output.writing() as file:
                save_model(file, result.labelled, next_id)
