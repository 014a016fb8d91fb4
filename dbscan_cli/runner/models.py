"""Reads and writes the files of --save-model and --track."""

from collections.abc import Iterator
from contextlib import contextmanager

from dbscan_cli.errors import UsageError
from dbscan_cli.io.files.locks import locked
from dbscan_cli.io.files.outputs import Output, Outputs
from dbscan_cli.io.files.sources import Source
from dbscan_cli.model.file import load_model, save_model
from dbscan_cli.pipeline.limits import noise_error
from dbscan_cli.pipeline.result import Result
from dbscan_cli.pipeline.track import Track


@contextmanager
def tracking(output: Output, method: str | None) -> Iterator[Track | None]:
    """Locks the --track file and yields its model, or None if the file does not exist yet. `method` is --method."""
    if not output.is_plain_file:
        raise UsageError(f"--track needs a file that it can read and replace, and {output.name} is none.")
    with locked(output.path, output.name):
        if not output.path.exists():
            yield None
            return
        hint = "Give --track a file from an earlier run, or a name that is not taken."
        track = Track(output.name, load_model(Source(output.path), hint))
        track.check_method(method)
        yield track


def save_models(outputs: Outputs, result: Result) -> None:
    """Writes the models, unless --max-noise is about to fail the run: a bad feed must not replace a good model."""
    has_failed = noise_error(result.options.max_noise, result.report) is not None
    model = None if has_failed else result.model()
    for output in filter(None, map(outputs.get, ("--save-model", "--track"))):
        if model is None:
            output.cancel()
            continue
        output.holds_state = True
        with output.writing() as file:
            save_model(file, model)
