"""`dbscan cluster --scheduler`."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from dbscan_cli.diagnostics import collecting_warnings, skipping_invalid, skips_invalid, warn
from dbscan_cli.distributed.chunks import open_dataset
from dbscan_cli.distributed.folder import check_folder, staged
from dbscan_cli.engine.methods.base import Feature
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import DataError, UsageError, missing_extra, quoted
from dbscan_cli.io.files.outputs import STANDARD_OUTPUT
from dbscan_cli.io.targets import Format
from dbscan_cli.pipeline.cluster import ClusterOptions
from dbscan_cli.pipeline.noise_limit import check_noise, exceeds
from dbscan_cli.pipeline.result import ResultPlan
from dbscan_cli.pipeline.stopwatch import Stopwatch
from dbscan_cli.pipeline.valid_points import EVERY_ROW_SKIPPED
from dbscan_cli.points.advice import warn_of_dominant_column
from dbscan_cli.points.columns import select_columns
from dbscan_cli.points.points import read_points
from dbscan_cli.points.scaling import Divisors, Scale, parse_scale
from dbscan_cli.points.time_formats import NO_INFERENCE
from dbscan_cli.results.report import ClusterReport, describe_input, describe_method
from dbscan_cli.results.roles import Role
from dbscan_cli.runner.display_options import DisplayOptions
from dbscan_cli.runner.file_options import InputOptions
from dbscan_cli.runner.invocation import Invocation
from dbscan_cli.runner.labelled_output import LabelledFiles, show_summary

_MANY_COPIES, _OVERLOADED = 2, 1.8


def _refuse_unsupported(options: ClusterOptions, files: LabelledFiles, display: DisplayOptions) -> None:
    method, results = options.chosen_method(), options.results
    scale = parse_scale(options.points.scale or ())
    asked = {
        f"--method {method.name}": Feature.DASK not in method.supports,
        "--metric cosine": options.points.metric is Metric.COSINE,
        f"--scale {scale}": scale in (Scale.ROBUST, Scale.LOG),
        "--only representative": Role.REPRESENTATIVE in results.roles(),
        f"--format {files.format}": files.format not in (None, Format.PARQUET),
        "--add": results.add,
        "--assign-noise": results.assign_noise,
        "--truth": results.truth,
        "--propagate": results.propagate,
        "--aggregate": results.aggregate,
        "--outline": results.outline,
        "--min-duration": options.method.min_duration,
        "--cluster-table": files.cluster_table,
        "--plot": display.plot,
        "--save-model": options.saves_model,
        "--track": options.tracks,
    }
    for name, is_given in asked.items():
        if is_given:
            raise UsageError(f"{name} does not work with --scheduler.")
    if options.method.given_eps() is None:
        raise UsageError("--scheduler needs an --eps. Run `dbscan kdist` on one region of the table to find one.")
    if files.output in (None, STANDARD_OUTPUT):
        raise UsageError("--scheduler writes a folder of Parquet files. Name it with -o FOLDER.")


def cluster_on_dask(
    address: str, options: ClusterOptions, files: LabelledFiles, inputs: InputOptions, display: DisplayOptions
) -> None:
    invocation = Invocation("cluster", inputs, options.run, display, {}, whole_input=None)
    _refuse_unsupported(options, files, display)
    read_paths = [*(inputs.inputs or []), *(str(source.path) for source in invocation.sources)]
    folder = check_folder(str(files.output), read_paths, [display.report] if display.report else [])
    if not (find_spec("dask") and find_spec("distributed")):
        raise missing_extra("--scheduler", "dask")
    with invocation.running():
        report = _run(invocation, address, options, folder)
    check_noise(options.results.max_noise, report)


def _run(invocation: Invocation, address: str, options: ClusterOptions, folder: Path) -> ClusterReport:
    stopwatch, results = Stopwatch(), options.results
    with stopwatch.timing("read"):
        dataset = open_dataset(invocation.sources)
        ResultPlan(results, options.chosen_method(), dataset.head.names)  # refuses names that are taken
        columns = options.points.column_options((), results.label_column, [options.method.given_eps()])
        selection = select_columns(dataset.head, columns)
        if selection.row_counters:
            raise UsageError(
                f"Column {quoted(dataset.head.names[selection.row_counters[0]])} counts the first rows, and on Dask "
                "the rest are not seen in time. Choose the columns with -c, or pass it to --exclude."
            )
        method = options.chosen_method(selection)
        in_metres = options.chosen_method(replace(selection, in_degrees=False))  # as the workers measure
        assert isinstance(in_metres, DBSCAN)
        preprocessing = options.points.preprocessing()
        preprocessing = replace(preprocessing, time_format=preprocessing.time_format or NO_INFERENCE)
        # The first rows show most mistakes before a worker is started.
        with skipping_invalid(True), collecting_warnings():
            head = read_points(dataset.head, selection, preprocessing)
        from dbscan_cli.distributed import connect, run, tasks

    warn_of_dominant_column(head)
    scale = preprocessing.scale
    if isinstance(scale, Divisors):
        scale = head.scaling or Scale.NONE
    preprocessing = replace(preprocessing, scale=Scale.NONE, axes=head.unscaled.shape[1])
    reader = tasks.Reader(dataset.head.names, selection, preprocessing, dataset.schema, skips_invalid())
    with staged(folder, len(dataset.chunks)) as paths, stopwatch.timing("read"), connect.connected(address) as client:
        connect.check_cluster(client, sorted({chunk.path for chunk in dataset.chunks}), str(Path(paths[0]).parent))
        plan = run.make_plan(client, dataset, reader, scale, in_metres.required_eps())
        if dataset.rows and not plan.points and not exceeds(results.max_noise, dataset.rows, dataset.rows):
            raise DataError(f"{EVERY_ROW_SKIPPED} Leave out --on-invalid skip to see why.")
        if plan.copies > _MANY_COPIES or plan.overload > _OVERLOADED:
            warn(
                f"The table does not split well: a row goes to {plan.copies:.1f} parts on average, and the largest "
                f"part is {plan.overload:.1f} times the usual size. Halos are twice eps wide, so try a smaller --eps "
                "or fewer columns.",
                urgent=True,
            )
        with stopwatch.timing("cluster"):
            clustered = run.cluster_parts(client, dataset, plan, in_metres)
        with stopwatch.timing("write"):
            writer = tasks.Writer(dataset.schema, results.label_column, results.roles())
            run.write_parts(client, dataset, clustered, writer, paths)

    report: ClusterReport = {
        **describe_input(head, options.points.time_eps, stopwatch.seconds),
        **describe_method(method),
        **clustered.counts,
        "rows": dataset.rows,
        "skipped": dataset.rows - plan.points,
        "groups": None,
        "parts": len(plan.space.loads),
    }
    for warning in options.outcome_warnings(report):
        warn(warning)
    with invocation.writing(report, selection):
        show_summary(invocation, report)
    return report
