"""`dbscan cluster --scheduler`."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from dbscan_cli.commands.job import Job
from dbscan_cli.commands.labelling import summarise
from dbscan_cli.commands.options import Reading, Space
from dbscan_cli.commands.results import Results
from dbscan_cli.distributed.chunks import open_dataset
from dbscan_cli.distributed.folder import check_folder, staged
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.run import Method, Parameters
from dbscan_cli.errors import DataError, UsageError
from dbscan_cli.points.points import read_points
from dbscan_cli.points.scaling import Scale
from dbscan_cli.points.times import NO_INFERENCE
from dbscan_cli.points.units import Quantity, eps_in
from dbscan_cli.results.facts import input_facts, parameter_facts
from dbscan_cli.results.labelled import Role
from dbscan_cli.tables.outputs import STANDARD_OUTPUT
from dbscan_cli.tables.write import Format

_MANY_COPIES, _OVERLOADED = 2, 1.8


def _refuse_unsupported(job: Job, parameters: Parameters, space: Space, results: Results, saves_model: bool) -> None:
    asked = {
        f"--method {parameters.method}": parameters.method is not Method.DBSCAN,
        "--metric cosine": space.metric is Metric.COSINE,
        "--scale robust": space.scale is Scale.ROBUST,
        "--only representative": Role.REPRESENTATIVE in results.roles,
        f"--format {results.format}": results.format not in (None, Format.PARQUET),
        "--add": results.add,
        "--truth": results.truth,
        "--propagate": results.propagate,
        "--cluster-table": results.cluster_table,
        "--plot": job.running.plot,
        "--save-model": saves_model,
    }
    for name in (name for name, given in asked.items() if given):
        raise UsageError(f"{name} does not work with --scheduler.")


def cluster_on_dask(
    job: Job,
    address: str,
    parameters: Parameters,
    eps: Quantity | None,
    space: Space,
    results: Results,
    reading: Reading,
    saves_model: bool,
) -> None:
    _refuse_unsupported(job, parameters, space, results, saves_model)
    if eps is None:
        raise UsageError("--scheduler needs an --eps. Run `dbscan kdist` on one region of the table to find one.")
    if results.output in (None, STANDARD_OUTPUT):
        raise UsageError("--scheduler writes a folder of Parquet files. Name it with -o FOLDER.")
    inputs = [*(reading.inputs or []), *(str(source.path) for source in job.sources)]
    folder = check_folder(str(results.output), inputs, [job.running.report] if job.running.report else [])
    if not (find_spec("dask") and find_spec("distributed")):
        raise DataError("--scheduler needs the extra dbscan-cli[dask]. In a checkout, run: pip install '.[dask]'")

    with job.making({}, whole_input=None):
        with job.timing("read"):
            dataset = open_dataset(job.sources)
            selection = job.select(dataset.head, space, (), results.label_column)
            results.check_columns(dataset.head, selection, parameters)
            parameters = replace(parameters, eps=(radius := eps_in(selection.metric, eps)))
            preprocessing = replace(
                space.preprocessing(reading.skips_invalid), time_format=space.time_format or NO_INFERENCE
            )
            # The first rows show most mistakes before a worker is started.
            head = read_points(dataset.head, selection, replace(preprocessing, skip_invalid=True), [])
            from dbscan_cli.distributed import connect, run, tasks

        preprocessing = replace(preprocessing, scale=Scale.NONE, axes=head.unscaled.shape[1])
        reader = tasks.Reader(dataset.head.names, selection, preprocessing, dataset.partition_types)
        with staged(folder, len(dataset.chunks)) as paths, job.timing("read"), connect.connected(address) as client:
            connect.check_cluster(client, sorted({chunk.path for chunk in dataset.chunks}), str(Path(paths[0]).parent))
            plan = run.make_plan(client, dataset, reader, space.scale, radius, job.warnings)
            if plan.copies > _MANY_COPIES or plan.overload > _OVERLOADED:
                job.warn_now(
                    f"The table does not split well: a row goes to {plan.copies:.1f} parts on average, "
                    "and the largest part is "
                    f"{plan.overload:.1f} times the usual size. "
                    "Halos are twice eps wide, so try a smaller --eps or fewer columns."
                )
            with job.timing("cluster"):
                clustered = run.cluster_parts(client, dataset, plan, parameters)
            with job.timing("write"):
                writer = tasks.Writer(dataset.partition_types, results.label_column, results.roles)
                run.write_parts(client, dataset, clustered, writer, paths)
        whole = {
            "rows": dataset.rows,
            "skipped": dataset.rows - plan.points,
            "groups": None,
            "parts": len(plan.space.loads),
        }
        job.facts |= input_facts(head) | whole | parameter_facts(parameters) | clustered.facts
        job.warnings += results.advice(job.facts)
        summarise(job)
    results.check_noise(job.facts)
