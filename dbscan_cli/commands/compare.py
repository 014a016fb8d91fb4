"""`dbscan compare`."""

import sys
from dataclasses import dataclass
from typing import Annotated

from dbscan_cli.commands.job import Job
from dbscan_cli.commands.options import (
    OUTPUT,
    LabelColumn,
    OutputFormat,
    Reading,
    Running,
    Space,
    Truth,
    Tuning,
    option,
)
from dbscan_cli.commands.sweep import Sweep
from dbscan_cli.engine.run import Engine
from dbscan_cli.points.columns import check_new_columns, find_column, find_columns
from dbscan_cli.points.points import read_points
from dbscan_cli.results.comparison import Comparison
from dbscan_cli.results.facts import input_facts
from dbscan_cli.results.labelled import as_table, point_column
from dbscan_cli.tables.outputs import STANDARD_OUTPUT
from dbscan_cli.tables.write import target_for, write_rows, write_table

_MOST_PANELS = 36


@dataclass(frozen=True)
class Destinations:
    truth: Truth = None
    output: Annotated[
        str | None,
        option(
            OUTPUT, "--output", "-o", metavar="FILE", help="The results, one row per run, as .csv, .tsv or .parquet."
        ),
    ] = None
    format: OutputFormat = None
    labels_output: Annotated[
        str | None,
        option(
            OUTPUT, "--labels-output", metavar="FILE", help="The input's rows plus cluster_1, cluster_2, ... by run."
        ),
    ] = None
    label_column: LabelColumn = "cluster"


def compare(sweep: Sweep, tuning: Tuning, space: Space, to: Destinations, reading: Reading, running: Running) -> None:
    """Score several methods and parameters side by side.

    \b
    dbscan compare points.csv --plot runs.png
    dbscan compare points.csv -e 0.1,0.2 -m 5,10 --n-clusters 2,3 --truth label

    With no lists it tries DBSCAN around the suggested eps, multi-density, and
    K-Means. The best run is marked: by ARI with --truth, else by DBCV.
    """
    sweep.methods(tuning, space)
    job = Job("compare", reading, running)
    targets = {"-o": STANDARD_OUTPUT if to.output is None else to.output, "--labels-output": to.labels_output}
    with job.making(targets, whole_input="--labels-output") as outputs:
        target = target_for(outputs["-o"], to.format)
        labels_target = None if to.labels_output is None else target_for(outputs["--labels-output"])
        with job.timing("read"):
            table = job.read(space.named)
            truth = None if to.truth is None else find_column(table.names, to.truth, "--truth")
            label_columns = find_columns(table.names, sweep.labels or (), "--labels")
            selection = job.select(table, space, [truth, *label_columns], to.label_column)
            points = read_points(table, selection, space.preprocessing(reading.skips_invalid), job.warnings)

        with job.timing("cluster"):
            engine = Engine(points.cloud)
            plan = sweep.plan(engine, tuning, space, running.seed)
            names = [f"{to.label_column}_{run + 1}" for run in range(len(plan) + len(label_columns))]
            check_new_columns(table.names, names if labels_target else [])
            comparison = Comparison(
                points, truth, label_columns, running.seed, keeps=bool(labels_target or running.plot)
            )
            for parameters in plan:
                comparison.add_run(engine.run(parameters))
            comparison.add_label_columns()
            job.facts |= input_facts(points) | comparison.facts(job.warnings)

        with job.timing("write"):
            if labels_target:
                labels = (point_column(points, clustering.labels) for clustering in comparison.clusterings)
                write_rows(labels_target, table, as_table(dict(zip(names, labels, strict=True))), None, job.warnings)
            shows_table = to.output is None and to.format is None and target.output.is_terminal
            _summarise(job, shows_table)
            if running.plot is not None:
                _plot(job, comparison)
            if not shows_table:
                write_table(target, comparison.table())


def _summarise(job: Job, shows_table: bool) -> None:
    if job.running.quiet and not shows_table:
        return
    from dbscan_cli.display.compare_summary import results_table, verdict
    from dbscan_cli.display.summary import input_lines, lines

    job.summarise(lambda _: lines([*input_lines(job.facts), ("", "")]))
    job.show(lambda console: results_table(job.facts, console), sys.stdout if shows_table else None)
    job.summarise(lambda _: verdict(job.facts))


def _plot(job: Job, comparison: Comparison) -> None:
    from dbscan_cli.display.projection import Projection
    from dbscan_cli.display.sketches import cluster_sketch
    from dbscan_cli.display.summary import headline, run_title

    projection, facts = Projection(comparison.points), job.facts
    runs = sorted(sorted(facts["runs"], key=lambda run: not run["best"])[:_MOST_PANELS], key=lambda run: run["run"])
    if len(runs) < len(facts["runs"]):
        job.warnings.append(f"The plot shows only {_MOST_PANELS} of the runs, the best among them.")
    panels = [
        (
            f"{run['run']}. {run_title(run, facts)}\n{headline(run)}{' (best)' * run['best']}",
            comparison.clusterings[run["run"] - 1],
        )
        for run in runs
    ]
    for title, clustering in panels if job.running.plot == STANDARD_OUTPUT else []:
        job.show(lambda console, t=title, c=clustering: cluster_sketch(projection, c, t, console, height=12))  # type: ignore[misc]
    best = next(place for place, run in enumerate(runs) if run["best"])
    job.plot(lambda figures: figures.comparison_figure(projection, panels, best, comparison.inertias(), facts["elbow"]))
