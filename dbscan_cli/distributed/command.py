"""`dbscan cluster --scheduler`: checks the options, runs the stages on Dask and reports the result."""

from collections.abc import Iterable
from dataclasses import fields, replace
from importlib.util import find_spec
from pathlib import Path
from typing import cast

from dbscan_cli.diagnostics import collecting_warnings, skips_invalid, warn
from dbscan_cli.distributed.chunks import open_dataset
from dbscan_cli.distributed.folder import check_folder, staged
from dbscan_cli.distributed.prefix import staged_objects
from dbscan_cli.engine.methods.base import Capability
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import DataError, UsageError, missing_extra, quoted
from dbscan_cli.io.files.outputs import STANDARD_OUTPUT
from dbscan_cli.io.files.s3 import S3Path
from dbscan_cli.io.table import Table
from dbscan_cli.io.targets import Format
from dbscan_cli.options.flags import OptionGroup, flag_of
from dbscan_cli.options.run import OnInvalid
from dbscan_cli.pipeline.advice import eps_advice
from dbscan_cli.pipeline.cluster import ClusterOptions
from dbscan_cli.pipeline.limits import EVERY_ROW_SKIPPED, check_noise, exceeds
from dbscan_cli.pipeline.plan import Plan, plan_points
from dbscan_cli.pipeline.result import ResultPlan
from dbscan_cli.points.advice import warn_of_bad_rows, warn_of_dominant_column
from dbscan_cli.points.defaults import LeftOut
from dbscan_cli.points.scaling import NO_SCALING, Scale, Scaling
from dbscan_cli.points.times import NO_INFERENCE
from dbscan_cli.progress import status
from dbscan_cli.results.labelled import Role
from dbscan_cli.results.report import ClusterReport, MethodReport
from dbscan_cli.runner.invocation import Invocation
from dbscan_cli.runner.labelled_output import LabelledFiles, show_summary
from dbscan_cli.runner.options import DisplayOptions, InputOptions

# Any other option of `cluster` is refused, so a new one cannot be silently ignored.
SUPPORTED_OPTIONS = {
    *("method", "eps", "min_samples", "border", "min_cluster_size"),
    *("columns", "exclude", "lat", "lon", "metric", "scale", "weight", "by", "time", "time_eps", "time_format"),
    *("inputs", "output", "format", "only", "label_column", "max_noise", "report"),
    *("scheduler", "on_invalid", "threads", "seed", "quiet"),
}


def refuse_unsupported_options(groups: Iterable[OptionGroup]) -> None:
    for group in groups:
        for option in fields(group):
            if option.name not in SUPPORTED_OPTIONS and getattr(group, option.name) != option.default:
                raise UsageError(f"{flag_of(option).names[0]} does not work with --scheduler.")


def _check_options(options: ClusterOptions, files: LabelledFiles, *other_groups: OptionGroup) -> None:
    method, scale, eps = options.possible_methods()[0], options.points.scale_rules(), options.method.given_eps()
    metric = options.points.metric or Metric.EUCLIDEAN
    unsupported_values = {
        f"--method {method.name}": Capability.DASK not in method.supports,
        f"--metric {metric}": metric is Metric.COSINE or not metric.takes_numbers,
        f"--scale {scale.method}": scale.method in (Scale.AUTO, Scale.ROBUST, Scale.LOG),
        "An --eps in sd": eps is not None and eps.unit == "sd" and not options.points.scale,
        "--scale with a method and rules for single columns": scale.needs_fitting and bool(scale.by_column),
        "--on-invalid fill": options.run.on_invalid is OnInvalid.FILL,
        "--only representative": Role.REPRESENTATIVE in options.results.roles(),
        f"--format {files.format}": files.format not in (None, Format.PARQUET),
    }
    for name, is_given in unsupported_values.items():
        if is_given:
            raise UsageError(f"{name} does not work with --scheduler.")
    groups = [group for group in vars(options).values() if isinstance(group, OptionGroup)]
    refuse_unsupported_options([*groups, files, *other_groups])
    if eps is None:
        raise UsageError("--scheduler needs an --eps. Run `dbscan kdist` on one region of the table to find one.")
    if files.output in (None, STANDARD_OUTPUT):
        raise UsageError("--scheduler writes a folder of Parquet files. Name it with -o FOLDER.")


def cluster_on_dask(
    address: str, options: ClusterOptions, files: LabelledFiles, inputs: InputOptions, display: DisplayOptions
) -> None:
    invocation = Invocation("cluster", inputs, options.run, display, {}, whole_input=None)
    _check_options(options, files, inputs, display)
    read_paths = [*(inputs.inputs or []), *(str(source.path) for source in invocation.sources if source.path)]
    folder = check_folder(str(files.output), read_paths, [display.report] if display.report else [])
    if not (find_spec("dask") and find_spec("distributed")):
        raise missing_extra("--scheduler", "dask")
    with invocation.running():
        report = _run(invocation, address, options, folder)
    check_noise(options.results.max_noise, report)


def _plan_first_rows(head: Table, options: ClusterOptions) -> Plan:
    """Plans the run on the first rows, which catches most mistakes before any worker starts."""
    request = options.request(head.names)
    points = request.points
    if points.time and points.time_format is None:
        points = replace(points, time_format=NO_INFERENCE)
    request = request._replace(points=points, run=replace(request.run, on_invalid=OnInvalid.SKIP))
    with collecting_warnings():
        plan = plan_points(head, request, may_skip_all=True)
    selection = plan.points.selection
    if selection.categories or selection.is_time:
        name = quoted(head.names[(selection.categories or selection.coordinates)[0]])
        kind = "a time" if selection.is_time else "a category"
        raise UsageError(f"Column {name} is {kind}, and such a coordinate does not work with --scheduler.")
    for column, reason in selection.left_out.items():
        if reason in (LeftOut.COUNTER, LeftOut.EMPTY):
            looks = "looks like a row number" if reason is LeftOut.COUNTER else "is over half empty"
            raise UsageError(
                f"Column {quoted(head.names[column])} {looks} in the first rows, and Dask checks only those. "
                "Choose the columns with -c, or pass it to --exclude."
            )
    return plan


def _run(invocation: Invocation, address: str, options: ClusterOptions, folder: Path | S3Path) -> ClusterReport:
    results = options.results
    with status.timing("read"):
        dataset = open_dataset(invocation.sources)
        ResultPlan(results, options.build(DBSCAN), dataset.head.names)  # fails if an added column's name is taken
        first = _plan_first_rows(dataset.head, options)
        head, selection = first.points, first.points.selection
        method = options.build(DBSCAN, selection)
        in_metres = options.build(DBSCAN, replace(selection, in_degrees=False))  # the workers measure in metres
        assert isinstance(in_metres, DBSCAN)
        from dbscan_cli.distributed import connect, run, tasks

    warn_of_dominant_column(head)
    rules = options.points.scale_rules()
    scale: Scale | Scaling = head.scaling if rules.by_column and head.scaling else rules.method
    preprocessing = replace(head.preprocessing, scale=NO_SCALING, axes=head.unscaled.shape[1])
    reader = tasks.ChunkReader(dataset.head.names, selection, preprocessing, dataset.schema, skips_invalid())
    files = len(dataset.chunks)
    staging = staged(folder, files) if isinstance(folder, Path) else staged_objects(folder, files)
    with staging as paths, status.timing("read"), connect.connected(address) as client:
        local_inputs = sorted({str(chunk.place.path) for chunk in dataset.chunks if chunk.place.path})
        connect.check_cluster(client, local_inputs, str(Path(paths[0]).parent) if isinstance(paths[0], str) else None)
        plan = run.partition(client, dataset, reader, scale, in_metres.required_eps())
        if dataset.rows and not plan.points and not exceeds(results.max_noise, dataset.rows, dataset.rows):
            raise DataError(f"{EVERY_ROW_SKIPPED} Leave out --on-invalid skip to see why.")
        with status.timing("cluster"):
            clustered = run.cluster_parts(client, dataset, plan, in_metres)
        with status.timing("write"):
            run.write(client, dataset, clustered, results, paths)

    report: ClusterReport = {
        **first.report(),
        **cast(MethodReport, method.report()),
        **clustered.counts,
        "rows": dataset.rows,
        "skipped": dataset.rows - plan.points,
        "groups": None,
        "parts": len(plan.space.loads),
    }
    warn_of_bad_rows(0, report["skipped"], plan.points)
    if plan.points and (advice := eps_advice(options.summary(report), head, options.method)):
        warn(f"{advice.problem}. Run `dbscan kdist` on one region of the table to find a better --eps.")
    with invocation.writing(report, selection):
        show_summary(invocation, report)
    return report
