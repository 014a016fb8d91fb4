"""`dbscan cluster`."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

from dbscan_cli.errors import UsageError
from dbscan_cli.options.flags import OUTPUT, RUNNING, flag
from dbscan_cli.options.method import MethodOptions, TuningOptions
from dbscan_cli.options.points import PointOptions
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.options.run import RunOptions
from dbscan_cli.pipeline.cluster import ClusterOptions, cluster_rows
from dbscan_cli.pipeline.limits import check_noise
from dbscan_cli.runner.invocation import Invocation
from dbscan_cli.runner.labelled_output import LabelledFiles, whole_input, write_result
from dbscan_cli.runner.options import DisplayOptions, InputOptions

if TYPE_CHECKING:
    from dbscan_cli.pipeline.track import Track


class ClusterFiles(LabelledFiles):
    save_model: str | None = flag(OUTPUT, "--save-model", metavar="FILE", help="For `dbscan predict`.")
    track: str | None = flag(
        OUTPUT, "--track", metavar="FILE", help="Keep cluster ids from run to run, in a model that each run replaces."
    )
    scheduler: str | None = flag(
        RUNNING,
        "--scheduler",
        metavar="ADDRESS",
        help="Run on Dask, or on workers here with 'local'. Parquet in, a folder out.",
    )


def cluster(
    method: MethodOptions,
    tuning: TuningOptions,
    points: PointOptions,
    files: ClusterFiles,
    results: ResultOptions,
    inputs: InputOptions,
    run: RunOptions,
    display: DisplayOptions,
) -> None:
    """Label every row with its cluster and role.

    \b
    dbscan cluster customers.csv -o labelled.csv     # all settings are chosen
    dbscan cluster places.csv --eps 500m -m 10 --plot map.png -o labelled.csv
    dbscan cluster crimes.csv --noise 90% --cluster-table hotspots.csv
    dbscan cluster texts.parquet --metric cosine --aggregate text:keywords
    dbscan cluster pairs.csv --metric precomputed --eps 0.3 -m 2 -o same.csv

    \b
    Your rows come back unchanged, plus cluster (from 0; noise is -1) and
    cluster_role. A summary says what was chosen for you, and why.
    Too much noise?          Raise --eps, or lower -m.
    One cluster takes all?   Lower --eps.
    A set number of groups?  Use --method kmeans --n-clusters 4.
    Dense and sparse places? Use --method hdbscan.
    Stops in GPS tracks?     Use --method stops.
    """
    saves_model, tracks = files.save_model is not None, files.track is not None
    options = ClusterOptions(method, tuning, points, results, run, saves_model, tracks, display.explains)
    if files.scheduler is not None:
        from dbscan_cli.distributed.command import cluster_on_dask

        cluster_on_dask(files.scheduler, options, files, inputs, display)
        return

    targets = {**files.targets, "--save-model": files.save_model, "--track": files.track}
    invocation = Invocation("cluster", inputs, run, display, targets, whole_input(results))
    outputs = invocation.outputs
    tracked: AbstractContextManager[Track | None] = nullcontext()
    if saves_model or tracks:
        from dbscan_cli.runner import models
    if tracks:
        tracked = models.tracking(outputs["--track"], options.method.method)
    with tracked as track, invocation.running():
        files.check_formats(outputs)
        if saves_model and outputs["--save-model"].is_terminal:
            raise UsageError("A model is binary. Give --save-model a file.")
        where = points.where or (track.model.where if track else None)
        table = invocation.read(points.named_columns, where, results.aggregate or ())
        result = cluster_rows(table, options, partial(files.check_points, outputs), track)
        if files.track is not None:
            result.report["track"] = files.track
        with invocation.writing(result.report, result.labelled.points.selection):
            if saves_model or tracks:
                models.save_models(outputs, result)
            write_result(invocation, files, result)
    check_noise(results.max_noise, result.report)
