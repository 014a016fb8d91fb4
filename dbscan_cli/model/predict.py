"""Matches a table to a model's columns and groups, and labels its points."""

from dataclasses import replace

import numpy as np

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.engine.predict import by_centres, by_core_points
from dbscan_cli.errors import UsageError, listed, quoted
from dbscan_cli.model.file import Model
from dbscan_cli.points.categories import loose_key
from dbscan_cli.points.columns import ColumnFinder, Selection
from dbscan_cli.points.points import Points
from dbscan_cli.tables.table import Kind, Table


def select_model_columns(table: Table, model: Model) -> Selection:
    finder = ColumnFinder(table.names)

    def find(name: str) -> int:
        if not finder.named(name):
            raise UsageError(f"The model needs a column {quoted(name)}. The input has: {listed(table.names, 30)}.")
        return finder.find(name, "The model")

    columns, by = list(map(find, model.columns)), list(map(find, model.by))
    for column in columns:
        kind = table.declared_kind(column)
        if kind is None:  # text, which is read as whatever the model needs
            continue
        if kind is not model.kind or (kind is Kind.GEOMETRY and table.is_geographic(column) != model.geographic):
            raise UsageError(f"Column {quoted(table.names[column])} is not of the type that the model was made from.")
    return Selection(columns, model.kind, model.metric, model.geographic, by=by, in_degrees=model.in_degrees)


def in_model_groups(points: Points, model: Model) -> tuple[Cloud, list[str]]:
    """Returns the cloud with the model's numbers for its groups, and the names of the groups that the model lacks.

    Those get a number that none of the model's points has.
    """
    if points.groups is None or points.cloud.groups is None:
        return points.cloud, []
    keys, known = points.groups.keys(), model.group_keys
    if any(key not in known for key in keys):
        respelled = {loose_key(key): number for key, number in known.items()}
        known = {key: respelled[loose_key(key)] for key in keys if loose_key(key) in respelled} | known
    unseen = [b"/".join(key).decode("utf-8", "backslashreplace") for key in keys if key not in known]
    numbers = np.array([known.get(key, len(model.group_keys)) for key in keys], np.int32)
    return replace(points.cloud, groups=numbers[points.cloud.groups]), unseen


def predicted(new: Cloud, model: Model) -> Clustering:
    centres, method = model.centres, model.method
    per_cluster = {"centre": centres.coords[centres.labels != NOISE]}
    if isinstance(method, DBSCAN):
        cores = Cloud(
            model.cores.coords,
            model.metric,
            groups=model.cores.groups,
            known_magnitude=model.magnitude,
            sphere_radius=new.sphere_radius,
        )
        labels = by_core_points(cores, model.cores.labels, new, method.eps or 0, method.border)
        return Clustering(labels, model.clusters, np.zeros(len(new), bool), per_cluster)
    labels = np.append(centres.labels, np.int32(NOISE))[by_centres(centres.coords, centres.groups, new)]
    return Clustering(labels, model.clusters, None, per_cluster)
