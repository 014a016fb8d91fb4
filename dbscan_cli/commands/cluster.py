"""`dbscan cluster`."""

from dataclasses import dataclass, replace
from typing import Annotated

from dbscan_cli.commands.job import Job
from dbscan_cli.commands.labelling import added_columns, write_results
from dbscan_cli.commands.options import (
    KMEANS,
    METHOD,
    OUTPUT,
    RUNNING,
    MinSamples,
    Reading,
    Running,
    Space,
    Tuning,
    count_option,
    option,
)
from dbscan_cli.commands.parameters import DEFAULT_MIN_SAMPLES, base_parameters, check_cluster_count, check_methods
from dbscan_cli.commands.results import Results
from dbscan_cli.engine.run import Engine, Method, Parameters
from dbscan_cli.errors import UsageError
from dbscan_cli.points.points import read_points
from dbscan_cli.points.units import eps_in, parse_eps
from dbscan_cli.results.facts import Counts, count_facts, input_facts, method_facts, parameter_facts
from dbscan_cli.results.labelled import Labelled


@dataclass(frozen=True)
class Choice:
    eps: Annotated[
        str | None,
        option(
            METHOD,
            "--eps",
            "-e",
            metavar="DIST",
            help="How near neighbours are: 0.3, or 50m, 2km, 1mi, 90ft for lat,lon. Default auto. "
            "Larger merges clusters; smaller makes noise.",
        ),
    ] = None
    min_samples: MinSamples = None
    method: Annotated[
        Method, option(METHOD, "--method", metavar="NAME", help="dbscan (default), multi-density or kmeans.")
    ] = Method.DBSCAN
    n_clusters: Annotated[int | None, count_option(KMEANS, "--n-clusters", help="How many clusters to make.")] = None

    def parameters(self, tuning: Tuning, space: Space, seed: int) -> Parameters:
        min_samples = self.min_samples or DEFAULT_MIN_SAMPLES
        if (self.method is Method.KMEANS) != (self.n_clusters is not None):
            raise UsageError("--method kmeans and --n-clusters go together. Give both.")
        check_methods([self.method], tuning, space, bool(self.eps or self.min_samples), [min_samples])
        return replace(
            base_parameters(self.method, tuning, seed), min_samples=min_samples, n_clusters=self.n_clusters or 0
        )


def cluster(
    choice: Choice,
    tuning: Tuning,
    space: Space,
    results: Results,
    reading: Reading,
    running: Running,
    save_model: Annotated[
        str | None, option(OUTPUT, "--save-model", metavar="FILE", help="For `dbscan predict`.")
    ] = None,
    scheduler: Annotated[
        str | None,
        option(
            RUNNING,
            "--scheduler",
            metavar="ADDRESS",
            help="Run on Dask, or on workers here with 'local'. Parquet in, a folder out.",
        ),
    ] = None,
) -> None:
    """Label every row with its cluster and role.

    \b
    dbscan cluster points.csv -o labelled.csv
    dbscan cluster points.csv --eps 0.3 -m 10 --plot clusters.png -o out.parquet
    zcat pings.csv.gz | dbscan cluster --eps 40m --by van > stops.csv

    Writes the input's rows, in order and unchanged, plus cluster (from 0; noise
    is -1) and cluster_role (core, border or noise).
    """
    parameters = choice.parameters(tuning, space, running.seed)
    eps = parse_eps("auto" if choice.eps is None else choice.eps)
    results.check(parameters, bool(space.by))
    if save_model is not None and (space.time is not None or choice.method is Method.MULTI_DENSITY):
        raise UsageError("--save-model does not work with --time or with --method multi-density.")
    job = Job("cluster", reading, running)
    if scheduler is not None:
        from dbscan_cli.commands.scheduled import cluster_on_dask

        cluster_on_dask(job, scheduler, parameters, eps, space, results, reading, saves_model=save_model is not None)
        return

    with job.making({**results.targets, "--save-model": save_model}, results.whole_input) as outputs:
        results.check_outputs(outputs)
        if save_model is not None and outputs["--save-model"].is_terminal:
            raise UsageError("A model is binary. Give --save-model a file.")
        with job.timing("read"):
            table = job.read(space.named)
            selection = job.select(table, space, results.named_columns(table.names), results.label_column)
            results.check_columns(table, selection, parameters)
            parameters = replace(parameters, eps=eps and eps_in(selection.metric, eps))
            points = read_points(table, selection, space.preprocessing(reading.skips_invalid), job.warnings)
            check_cluster_count(points.cloud, parameters.n_clusters)

        with job.timing("cluster"):
            engine = Engine(points.cloud)
            if eps is None and choice.method is not Method.KMEANS and len(points.cloud):
                from dbscan_cli.commands.suggestion import suggest

                parameters = replace(parameters, eps=suggest(engine, parameters.min_samples, job.warnings).eps)
            run = engine.run(parameters)
            job.facts |= input_facts(points) | parameter_facts(parameters, eps_is_auto=eps is None)
            job.facts |= count_facts(Counts.of(run.clustering)) | method_facts(points, run, job.warnings)
            job.warnings += results.advice(job.facts, saves_model=save_model is not None)
            labelled = Labelled(points, run.clustering)
            added = added_columns(results, job, labelled, engine, parameters)
            engine.release()

        with job.timing("write"):
            if save_model is not None:
                from dbscan_cli.model import file as model

                with outputs["--save-model"].writing() as file:
                    model.save_model(file, points, run)
            write_results(results, job, labelled, added)
    results.check_noise(job.facts)
