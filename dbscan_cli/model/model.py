"""A model in memory, and how one is made from a run. `file.py` reads and writes it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints, Numbers
from dbscan_cli.engine.clustering import NOISE, Clustering, numbers_for
from dbscan_cli.engine.methods.base import Fit, Method, ModelData, SavedRows
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.io.table import Kind
from dbscan_cli.points.categories import Key
from dbscan_cli.points.features import Learned, column_medians, fillable_axes
from dbscan_cli.points.points import Points
from dbscan_cli.points.scaling import NO_SCALING, Scale, ScaleRules, Scaling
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


class EarlierRun(NamedTuple):
    """What a tracked model keeps of a run before the last: its settings, and the clusters whose ids may return."""

    model: "Model"
    missed_runs: int
    is_whole: bool  # it has all of its clusters, not only those that have been absent since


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
    scale_rows: int | None  # of the table for which the scaling was chosen, if that was automatic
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
    fills_by_default: bool  # it was made with no --on-invalid, by a run that fills gaps
    assigns_noise: bool
    where: list[str]
    given_crs: str | None  # from --crs

    points: SavedRows  # their times, if any, are the value `time`
    centres: SavedRows
    groups: list[Key]  # the values of the --by columns, for each group that had points
    sleeping: Sequence[EarlierRun] = ()

    @property
    def is_blank(self) -> bool:
        """Whether no run has had any rows yet, so that the columns were guessed from their names alone."""
        return self.rows == 0 and self.next_id == 0

    @property
    def is_scaled_automatically(self) -> bool:
        return self.scale.is_automatic if isinstance(self.scale, Scaling) else self.scale.method is Scale.AUTO

    @property
    def needed_columns(self) -> list[str]:
        """The names of the columns that a new table must have."""
        return [*self.columns, *self.by, *(self.time.columns if self.time else [])]

    @cached_property
    def group_numbers(self) -> dict[Key, int]:
        return {key: number for number, key in enumerate(self.groups)}

    @cached_property
    def core_sizes(self) -> Numbers:
        """How many of `core_points` each cluster had. Before format 4, the saved points must stand in for them."""
        if "core_size" not in self.centres.values:
            return np.bincount(self.points.labels + 1, minlength=len(self.ids) + 1)[1:]
        return np.bincount(self.centres.labels + 1, self.centres.values["core_size"], len(self.ids) + 1)[1:]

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
            sleeping=(),
        )


def model_of(labelled: Labelled) -> Model:
    """Returns the model of a run."""
    points, fit = labelled.points, labelled.fit
    cloud, selection, names, groups = points.cloud, points.selection, points.table.names, groups_of(points)
    saved_points, centres = (
        rows._replace(groups=None if rows.groups is None else np.searchsorted(list(groups), rows.groups))
        for rows in fit.saved_rows(_model_data(fit, labelled.assigns_noise))
    )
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
        scale_rows=points.preprocessing.scale_rows,
        magnitude=cloud.magnitude,
        medians=labelled.medians,
        weight=[] if selection.weight is None else [names[selection.weight]],
        by=[names[column] for column in selection.by],
        time=_time_axis_of(points),
        time_format=points.preprocessing.time_format,
        is_time=selection.is_time,
        clock=points.clock,
        learned=_learned_from(points),
        fills=points.gaps is not None and not points.preprocessing.fills_by_default,
        fills_by_default=points.preprocessing.fills_by_default,
        assigns_noise=labelled.assigns_noise,
        where=list(filter(None, points.preprocessing.where)),
        given_crs=points.preprocessing.crs,
        points=saved_points,
        centres=centres,
        groups=list(groups.values()),
    )


def core_points(clustering: Clustering) -> Ints:
    """Returns the core points, or the clustered points of a method that has no roles."""
    return np.flatnonzero(clustering.labels != NOISE if clustering.core is None else clustering.core)


def groups_of(points: Points) -> dict[int, Key]:
    """Returns the groups that have points, by ascending code. Those of excluded and skipped rows must not be shown."""
    if points.groups is None or points.cloud.groups is None:
        return {}
    keys = points.groups.keys()
    return {code: keys[code] for code in np.flatnonzero(np.bincount(points.cloud.groups)).tolist()}


def _model_data(fit: Fit, assigns_noise: bool) -> ModelData:
    """Returns what the method keeps, and what --track and --assign-noise need besides."""
    data, found = fit.model_data(), fit.unfiltered
    sizes = np.bincount(found.labels[core_points(found)], minlength=found.count)
    data = data._replace(per_cluster=data.per_cluster | {"core_size": sizes})
    if not assigns_noise or data.per_point:
        return data
    # The method keeps only its core points, but a noise row may be nearest to a border point.
    borders = np.setdiff1d(np.flatnonzero(fit.clustering.labels != NOISE), data.points, assume_unique=True)
    is_border = np.repeat(np.array([0, 1], np.int8), [len(data.points), len(borders)])
    return data._replace(points=np.append(data.points, borders), per_point={"is_border": is_border})


def _scale_of(points: Points) -> Scaling | ScaleRules:
    if isinstance(points.preprocessing.scale, ScaleRules) and not len(points.cloud):
        return points.preprocessing.scale  # for a later tracked run to fit
    return points.scaling or NO_SCALING


def _learned_from(points: Points) -> Learned:
    """Returns the categories, and the value that a missing number takes in each column."""
    if not len(points.cloud) or not fillable_axes(points.table, points.selection):
        return Learned(points.categories, None)
    medians = column_medians(points.unscaled, points.cloud.weights)
    if points.gaps is not None:  # filling a column may have moved its weighted median
        axes = np.flatnonzero(points.gaps.any(axis=0))
        medians[axes] = points.unscaled[points.gaps.argmax(axis=0)[axes], axes]
    return Learned(points.categories, medians)


def _time_axis_of(points: Points) -> TimeAxis | None:
    eps, times = points.preprocessing.time_eps, points.times
    if eps is None or times is None:
        return None
    names = [points.table.names[column] for column in points.selection.time_columns]
    unit = getattr(times.type, "unit", None)
    return TimeAxis(names, "".join(eps), points.preprocessing.time_format, kind_of_times(times.type), unit)
