"""`dbscan predict`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from dbscan_cli.commands.job import Job
from dbscan_cli.commands.labelling import added_columns, write_results
from dbscan_cli.commands.options import Reading, Running
from dbscan_cli.commands.results import Extra, Results
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering
from dbscan_cli.engine.predict import by_centres, by_core_points
from dbscan_cli.engine.run import Engine, Method
from dbscan_cli.errors import UsageError, counted, listed, quoted
from dbscan_cli.model.file import Model, load_model
from dbscan_cli.points.categories import Key
from dbscan_cli.points.columns import Selection, find_column, named
from dbscan_cli.points.points import Points, Preprocessing, read_points
from dbscan_cli.points.scaling import Scale
from dbscan_cli.results.facts import Counts, count_facts, input_facts, parameter_facts
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.tables.sources import Source
from dbscan_cli.tables.table import Kind, Table

_GROUPS_REPORTED = 100


def predict(
    model_path: Annotated[
        str, typer.Argument(metavar="MODEL", show_default=False, help="From `dbscan cluster --save-model`.")
    ],
    results: Results,
    reading: Reading,
    running: Running,
) -> None:
    """Label new rows with a saved model.

    \b
    dbscan cluster normal.csv --scale robust --save-model normal.model
    dbscan predict normal.model latest.csv --only noise --max-noise 2% -q

    A row takes the cluster of the nearest core point within eps, with the role
    border, or else is noise. With K-Means it takes the nearest centre.
    """
    if {Extra.NEIGHBORS, Extra.KDIST} & set(results.extras):
        raise UsageError(
            "--add neighbors and kdist need all the training rows, and a model keeps only the core points."
        )
    source = Source(Path(model_path))
    model = load_model(source)
    results.check(model.parameters, bool(model.by))
    job = Job("predict", reading, running)
    with job.making(results.targets, results.whole_input, also_read=[source]) as outputs:
        results.check_outputs(outputs)
        with job.timing("read"):
            table = job.read(model.columns)
            selection = _selection(table, model)
            results.named_columns(table.names)
            results.check_columns(table, selection, model.parameters)
            preprocessing = Preprocessing(
                model.scaling or Scale.NONE, reading.skips_invalid, axes=model.cores.coords.shape[1]
            )
            points = read_points(table, selection, preprocessing, job.warnings)

        with job.timing("cluster"):
            labelled = Labelled(points, _predicted(_in_the_models_groups(points, model, job), model))
            job.facts |= {"model": model_path} | input_facts(points) | parameter_facts(model.parameters)
            job.facts |= count_facts(Counts.of(labelled.clustering))
            added = added_columns(results, job, labelled, Engine(points.cloud), model.parameters)

        with job.timing("write"):
            write_results(results, job, labelled, added)
    results.check_noise(job.facts)


def _selection(table: Table, model: Model) -> Selection:
    for name in (*model.columns, *model.by):
        if not named(table.names, name):
            raise UsageError(f"The model needs a column {quoted(name)}. The input has: {listed(table.names, 30)}.")
    columns, by = (
        [find_column(table.names, name, "The model") for name in names] for names in (model.columns, model.by)
    )
    for column in columns:
        kind = table.declared_kind(column) or Kind.NUMBER
        if kind is not model.kind or (kind is Kind.GEOMETRY and table.is_geographic(column) != model.geographic):
            raise UsageError(f"Column {quoted(table.names[column])} is not of the type that the model was made from.")
    return Selection(columns, model.kind, model.metric, model.geographic, by=by)


def _loosely(key: Key) -> Key:
    """CSV writers spell 1 as 1.0, true as True, and midnight as a bare date."""
    return tuple(
        re.sub(rb"(?<=\d)(?: 00:00:00(?:\.0+)?|\.0)$", b"", {b"True": b"true", b"False": b"false"}.get(part, part))
        for part in key
    )


def _in_the_models_groups(points: Points, model: Model, job: Job) -> Cloud:
    """A group that the model has not seen gets a number that none of its points has."""
    if points.groups is None or points.cloud.groups is None:
        return points.cloud
    keys, known = points.groups.keys(), model.group_keys
    if any(key not in known for key in keys):
        loosely = {_loosely(key): number for key, number in known.items()}
        known = {key: loosely[_loosely(key)] for key in keys if _loosely(key) in loosely} | known
    unseen = [b"/".join(key).decode("utf-8", "backslashreplace") for key in keys if key not in known]
    job.facts["unseen_groups"] = unseen[:_GROUPS_REPORTED]
    if unseen:
        names = listed((name or "(empty)" for name in unseen), 8)
        job.warnings.append(f"The model has not seen {counted(len(unseen), 'group')}, whose rows are noise: {names}.")
    numbers = np.array([known.get(key, len(model.group_keys)) for key in keys], np.int32)
    return replace(points.cloud, groups=numbers[points.cloud.groups])


def _predicted(new: Cloud, model: Model) -> Clustering:
    centres, eps = model.centres, model.parameters.eps
    if model.parameters.method is Method.KMEANS:
        labels, core = np.append(centres.labels, np.int32(NOISE))[by_centres(centres.coords, centres.groups, new)], None
    else:
        cores = Cloud(model.cores.coords, model.metric, groups=model.cores.groups, known_magnitude=model.magnitude)
        labels, core = by_core_points(cores, model.cores.labels, new, eps or 0), np.zeros(len(new), bool)
    return Clustering(labels, model.parameters.n_clusters, core, {"centre": centres.coords[centres.labels != NOISE]})
