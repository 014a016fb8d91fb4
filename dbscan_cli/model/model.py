"""A model in memory, and how one is made from a run. `file.py` reads and writes it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.clustering import NOISE, numbers_for
from dbscan_cli.engine.methods.base import Arrays, Method, SavedRows
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.io.table import Kind
from dbscan_cli.points.categories import Key
from dbscan_cli.points.features import Learned, column_medians, fillable_axes
from dbscan_cli.points.points import Points
from dbscan_cli.points.scaling import NO_SCALING, ScaleRules, Scaling
from dbscan_cli.points.times import Clock, kind_of_times
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.threads import cached_property


class TimeAxis(NamedTuple):
    """The --time options of a model."""

    columns: list[str]
    eps: str  # as --time-eps takes it
    format: str | None  # as --time-format takes it
    kind: str  # see `kind_of_times`
    unit: str | None  # of the saved times


class AbsentClusters(NamedTuple):
    """Tracked clusters that disappeared in the same run. They keep the settings of the last run that had them."""

    missed_runs: int
    model: "Model"


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    method: Method
    ids: Ints  # of the clusters, in ascending order. The labels in `points` and `centres` are indices into this
    next_id: int  # the lowest that has never been used
    rows: int | None  # how many were clustered; None if an old format does not say

    columns: list[str]
    kind: Kind
    geographic: bool
    crs: str | None
    metric: Metric
    in_degrees: bool
    scale: Scaling | ScaleRules  # rules if there is no scaling, or there were no rows to fit it to
    magnitude: float  # sets the tolerance for ties
    medians: Floats | None  # of the training points, for `--add reason`
    weight: list[str] | None  # the --weight column, if there was one; None if an old format does not say
    by: list[str]
    time: TimeAxis | None
    time_format: str | None  # of --time, of a coordinate that is a time, and of --where
    is_time: bool  # the only coordinate is a time
    clock: Clock | None  # for that time, once there have been rows
    learned: Learned
    fills: bool  # it was made under --on-invalid fill
    assigns_noise: bool
    where: list[str]
    given_crs: str | None  # from --crs

    points: SavedRows  # their times, if any, are the value `time`
    centres: SavedRows
    groups: list[Key]  # the values of the --by columns, for each group of the training table
    per_group: Arrays
    sleeping: Sequence[AbsentClusters] = ()

    @property
    def is_blank(self) -> bool:
        """Whether no run has had any rows yet, so that the columns were guessed from their names alone."""
        return self.rows == 0 and self.next_id == 0

    @property
    def needed_columns(self) -> list[str]:
        """The names of the columns that a new table must have."""
        return [*self.columns, *self.by, *(self.time.columns if self.time else [])]

    @cached_property
    def group_numbers(self) -> dict[Key, int]:
        return {key: number for number, key in enumerate(self.groups)}

    def only(self, kept: Flags) -> "Model":
        """Returns a model of only the flagged clusters and their groups, without any sleeping ones."""
        labels = numbers_for(kept)
        is_used = np.zeros(len(self.groups), bool)
        if self.centres.groups is not None:
            is_used[self.centres.groups[labels[self.centres.labels] != NOISE]] = True

        def part(saved: SavedRows) -> SavedRows:
            rows = np.flatnonzero(labels[saved.labels] != NOISE)
            groups = None if saved.groups is None else numbers_for(is_used)[saved.groups[rows]]
            values = {name: column[rows] for name, column in saved.values.items()}
            return SavedRows(saved.coords[rows], labels[saved.labels[rows]], groups, values)

        return replace(
            self,
            ids=self.ids[kept],
            points=part(self.points),
            centres=part(self.centres),
            groups=[self.groups[group] for group in np.flatnonzero(is_used)],
            per_group={},
            sleeping=(),
        )


def model_of(labelled: Labelled) -> Model:
    """Returns the model of a run."""
    points, fit = labelled.points, labelled.fit
    cloud, selection, names, data = points.cloud, points.selection, points.table.names, fit.model_data()
    saved_points, centres = fit.saved_rows(data)
    return Model(
        method=fit.method,
        ids=labelled.numbers,
        next_id=fit.clustering.count,
        rows=len(cloud),
        columns=[names[column] for column in selection.coordinates],
        kind=selection.kind,
        geographic=selection.geographic,
        crs=points.crs,
        metric=cloud.metric,
        in_degrees=selection.in_degrees,
        scale=_scale_of(points),
        magnitude=cloud.magnitude,
        medians=labelled.medians,
        weight=[] if selection.weight is None else [names[selection.weight]],
        by=[names[column] for column in selection.by],
        time=_time_axis_of(points),
        time_format=points.preprocessing.time_format,
        is_time=selection.is_time,
        clock=points.clock,
        learned=_learned_from(points),
        fills=points.filled is not None,
        assigns_noise=labelled.assigns_noise,
        where=list(filter(None, points.preprocessing.where)),
        given_crs=points.preprocessing.crs,
        points=saved_points,
        centres=centres,
        groups=[] if points.groups is None else points.groups.keys(),
        per_group=data.per_group,
    )


def _scale_of(points: Points) -> Scaling | ScaleRules:
    if isinstance(points.preprocessing.scale, ScaleRules) and not len(points.cloud):
        return points.preprocessing.scale  # for a later tracked run to fit
    return points.scaling or NO_SCALING


def _learned_from(points: Points) -> Learned:
    """Returns the categories and medians. Filling a column in with its median has not changed that."""
    if not len(points.cloud) or not fillable_axes(points.table, points.selection):
        return Learned(points.categories, None)
    return Learned(points.categories, column_medians(points.unscaled, points.cloud.weights))


def _time_axis_of(points: Points) -> TimeAxis | None:
    eps, times = points.preprocessing.time_eps, points.times
    if eps is None or times is None:
        return None
    names = [points.table.names[column] for column in points.selection.time_columns]
    unit = getattr(times.type, "unit", None)
    return TimeAxis(names, "".join(eps), points.preprocessing.time_format, kind_of_times(times.type), unit)
