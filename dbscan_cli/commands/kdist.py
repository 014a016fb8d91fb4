"""`dbscan kdist`."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from dbscan_cli.commands.job import Job
from dbscan_cli.commands.options import (
    METHOD,
    OUTPUT,
    MinSamples,
    OutputFormat,
    Reading,
    Running,
    Space,
    count_option,
    option,
)
from dbscan_cli.commands.parameters import DEFAULT_MIN_SAMPLES
from dbscan_cli.commands.suggestion import suggest
from dbscan_cli.engine.run import Engine, Parameters
from dbscan_cli.engine.suggest import Histogram, around, count_histogram, distance_histogram, suggest_min_samples
from dbscan_cli.errors import UsageError
from dbscan_cli.points.columns import check_new_columns
from dbscan_cli.points.points import read_points
from dbscan_cli.points.units import eps_in, format_eps, parse_eps
from dbscan_cli.results.facts import Facts, input_facts, outcome_facts
from dbscan_cli.results.labelled import as_table, point_column
from dbscan_cli.tables.outputs import STANDARD_OUTPUT
from dbscan_cli.tables.write import target_for, write_rows

_QUANTILES = {"min": 0, "25%": 0.25, "50%": 0.5, "75%": 0.75, "90%": 0.9, "99%": 0.99, "max": 1}
_CANDIDATES = (0.5, 0.7, 1, 1.4, 2)


@dataclass(frozen=True)
class Asked:
    min_samples: MinSamples = None
    k: Annotated[int | None, count_option(METHOD, "-k", least=0, help="Other neighbours: -k 4 is -m 5.")] = None
    eps: Annotated[
        str | None,
        option(
            METHOD,
            "--eps",
            "-e",
            metavar="DIST",
            help="Also count the neighbours within this distance, and suggest min-samples.",
        ),
    ] = None
    output: Annotated[
        str | None,
        option(
            OUTPUT, "--output", "-o", metavar="FILE", help="Write the rows plus kdist. With -, in place of the number."
        ),
    ] = None
    format: OutputFormat = None
    label_column: Annotated[
        str | None, option(OUTPUT, "--label-column", metavar="NAME", help="In place of 'kdist'.")
    ] = None


def kdist(asked: Asked, space: Space, reading: Reading, running: Running) -> None:
    """Suggest an eps from the k-distance curve.

    \b
    dbscan kdist points.csv -m 8 --plot curve.png
    dbscan cluster points.csv --eps "$(dbscan kdist -q points.csv -m 8)" -m 8

    A row's k-distance is the smallest eps that makes it core. Standard output
    gets the suggested eps alone.
    """
    if asked.k is not None and asked.min_samples is not None:
        raise UsageError("Give either -k or --min-samples: -k 4 is the same as -m 5.")
    if asked.format and asked.output is None:
        raise UsageError("--format is for the rows that -o writes. Pass -o FILE, or -o - for standard output.")
    min_samples = asked.min_samples or (DEFAULT_MIN_SAMPLES if asked.k is None else asked.k + 1)
    given, name = None if asked.eps is None else parse_eps(asked.eps), asked.label_column or "kdist"
    job = Job("kdist", reading, running)
    with job.making({"-o": asked.output}, whole_input="-o") as outputs:
        target = None if asked.output is None else target_for(outputs["-o"], asked.format)
        with job.timing("read"):
            table = job.read(space.named)
            selection = job.select(table, space, (), name)
            check_new_columns(table.names, [name] if target else [])
            eps = given and eps_in(selection.metric, given)
            points = read_points(table, selection, space.preprocessing(reading.skips_invalid), job.warnings)

        if target and not table.rows:
            job.facts |= input_facts(points) | {"eps": None, "min_samples": min_samples}
            write_rows(target, table, as_table({name: point_column(points, np.empty(0))}), None, job.warnings)
            return

        with job.timing("cluster"):
            engine = Engine(points.cloud)
            suggestion = suggest(engine, min_samples, job.warnings)
            job.facts |= input_facts(points) | {
                "eps": suggestion.eps,
                "min_samples": min_samples,
                "knee": suggestion.knee,
            }
            explains = not running.quiet or running.report is not None or running.plot is not None
            distances = engine.k_distances(min_samples) if explains or target else np.empty(0)
            if explains:
                _explain(job, engine, distances, None if asked.eps is None else eps or suggestion.eps)

        with job.timing("write"):
            if target:
                write_rows(target, table, as_table({name: point_column(points, distances)}), None, job.warnings)
    if not outputs.uses_standard_output:
        job.print_result(format_eps(suggestion.eps, selection.metric))


def _explain(job: Job, engine: Engine, distances: np.ndarray, counted_eps: float | None) -> None:
    facts, finite = job.facts, distances[np.isfinite(distances)]
    facts["undefined"] = len(distances) - len(finite)
    facts["quantiles"] = dict(zip(_QUANTILES, np.quantile(finite, list(_QUANTILES.values())).tolist(), strict=True))
    facts["candidates"] = [
        _candidate(engine, eps, facts["min_samples"]) for eps in around(facts["eps"], _CANDIDATES)[::-1]
    ][::-1]
    counts: Histogram | None = None
    if counted_eps is not None:
        neighbours = engine.neighbour_counts(counted_eps)
        facts |= {"counted_eps": counted_eps, "suggested_min_samples": suggest_min_samples(neighbours)}
        counts = count_histogram(neighbours)
    if job.running.quiet and job.running.plot is None:
        return
    from dbscan_cli.display.kdist_summary import kdist_sketches, kdist_summary
    from dbscan_cli.display.projection import Curve

    curve, nearest = Curve.of(finite, [facts["eps"], facts["knee"]]), distance_histogram(engine.nearest_distances())

    def sketches(console: Any) -> Any:
        return kdist_sketches(facts, curve, nearest, counts, console)

    job.summarise(lambda console: kdist_summary(facts, sketches(console)))
    if job.running.quiet and job.running.plot == STANDARD_OUTPUT:
        job.show(sketches)
    label = format_eps(facts["eps"], engine.cloud.metric)
    job.plot(lambda figures: figures.kdist_figure(curve, facts, label, nearest, counts))


def _candidate(engine: Engine, eps: float, min_samples: int) -> Facts:
    return {"eps": eps, **outcome_facts(engine.run(Parameters(eps=eps, min_samples=min_samples)).clustering)}
