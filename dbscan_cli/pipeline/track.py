"""--track: what a run takes over from the one before."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.arrays import Ints
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.methods.base import DensityMethod, Fit, Method
from dbscan_cli.engine.methods.dbscan import Border
from dbscan_cli.engine.methods.hdbscan import HDBSCAN
from dbscan_cli.engine.metrics import LARGEST_COORDINATE, Metric
from dbscan_cli.errors import UsageError, listed
from dbscan_cli.io.table import Table
from dbscan_cli.model.ids import describe_changes, handed_on, overlaps
from dbscan_cli.model.matching import (
    check_comparable,
    comparable_clouds,
    coordinate_names,
    model_groups,
    select_model_columns,
)
from dbscan_cli.model.model import Model
from dbscan_cli.model.predict import predicted
from dbscan_cli.options.method import MethodOptions
from dbscan_cli.points.columns import Selection
from dbscan_cli.points.names import folded
from dbscan_cli.points.points import Points, Preprocessing
from dbscan_cli.points.scaling import Scale, Scaling
from dbscan_cli.progress import status
from dbscan_cli.results.report import Changes


class Followed(NamedTuple):
    fit: Fit  # with its clusters in the order of their ids
    ids: Ints
    next_id: int
    changes: Changes


def first_run(fit: Fit) -> Followed:
    ids = np.arange(fit.clustering.count)
    return Followed(fit, ids, len(ids), Changes(new=ids.tolist(), gone=[], merged=[], split=[]))


def _unit(metric: Metric, scale: Scaling | Scale | None) -> str:
    """Returns words for the unit of distances. Divisors keep that of the other columns."""
    method = scale.method if isinstance(scale, Scaling) else scale
    if method in (None, Scale.NONE, Scale.DIVIDE):
        return f"unscaled {metric} distance"
    return f"{metric} distance after --scale {method}"


@dataclass(frozen=True, eq=False)
class Track:
    """The model that an earlier run left in a file."""

    name: str
    model: Model

    def _check_same(self, what: str, earlier: str, now: str) -> None:
        if earlier != now:
            raise self._mismatch(what, earlier, now)

    def _mismatch(self, what: str, earlier: str, now: str) -> UsageError:
        return UsageError(
            f"{self.name} was made with {what} {earlier}, and this run has {now}. "
            "Give the same, or start another --track file."
        )

    def _check_columns(
        self, what: str, earlier: list[str], table: Table, columns: list[int], in_order: bool = False
    ) -> None:
        names = [table.names[column] for column in columns]
        before, now = list(map(folded, earlier)), list(map(folded, names))
        if not in_order:
            before, now = sorted(before), sorted(now)
        if before != now:
            raise self._mismatch(what, listed(earlier) or "not given", listed(names) or "none")

    def check_method(self, method: Method) -> None:
        self._check_same("--method", self.model.method.name, method.name)

    def selection(self, table: Table, chosen: Selection, given: MethodOptions) -> Selection:
        """Returns the chosen columns in the model's order, or fails if they are others."""
        model = self.model
        if model.is_blank:
            return replace(chosen, in_degrees=model.in_degrees) if given.eps is None else chosen
        if table.rows:  # without rows, the coordinates may have been guessed wrongly
            earlier = coordinate_names(table, model)
            self._check_columns("the columns", earlier, table, chosen.coordinates, in_order=model.geographic)
        self._check_columns("--by", model.by, table, chosen.by)
        self._check_columns("--time", model.time.columns if model.time else [], table, chosen.time_columns)
        if table.rows:
            self._check_same("--metric", model.metric, chosen.metric)
            if (model.kind, model.geographic) != (chosen.kind, chosen.geographic):
                raise self._mismatch("the columns", listed(model.columns), "them as another kind of coordinates")
        own = select_model_columns(table, model)
        in_degrees = own.in_degrees if given.eps is None else chosen.in_degrees
        return replace(
            own, weight=chosen.weight, guessed=chosen.guessed, in_degrees=in_degrees, unit_metres=chosen.unit_metres
        )

    def preprocessing(self, given: Preprocessing, keeps_scaling: bool) -> Preprocessing:
        """Returns how to read the points. Once clusters have been seen, vectors must keep their length."""
        model = self.model
        if isinstance(model.scale, Scaling) or len(model.centres.coords):
            given = replace(given, axes=model.points.coords.shape[1])
        return replace(given, scale=model.scale) if keeps_scaling else given

    def checked(self, points: Points) -> Points:
        """Refuses points that cannot be compared with the model's. Under its scaling, they get its slack for ties."""
        model, cloud = self.model, points.cloud
        check_comparable(points, model)
        if points.scaling is model.scale and points.scaling.method is not Scale.DIVIDE:
            if points.selection.unit_metres:
                raise UsageError(f"{self.name} keeps a scaling, which has no unit. Give a bare --eps, or --scale none.")
            return replace(points, cloud=replace(cloud, known_magnitude=max(model.magnitude, cloud.extent)))
        return points

    def method(self, method: Method, given: MethodOptions, points: Points) -> Method:
        """Returns the method, with the earlier eps and minimum sizes unless they are given."""
        model, earlier = self.model, self.model.method
        if isinstance(method, DensityMethod) and isinstance(earlier, DensityMethod):
            if given.eps is None and earlier.eps is not None:
                self._check_unit_of_eps(points)
            method = replace(
                method,
                eps=earlier.eps if given.eps is None else method.eps,
                min_samples=given.min_samples or earlier.min_samples,
            )
        if method.min_cluster_size is not None:
            return method
        if isinstance(method, HDBSCAN) and points.groups is not None and earlier.min_cluster_size is None:
            return replace(method, earlier_min_sizes=np.append(model.min_sizes, 0)[model_groups(points, model)[0]])
        if earlier.min_cluster_size is None and model.time is None and (model.centres.labels == NOISE).any():
            warn(f"{self.name} left out small clusters, but does not say below which --min-cluster-size.")
        return replace(method, min_cluster_size=earlier.min_cluster_size)

    def _check_unit_of_eps(self, points: Points) -> None:
        """Refuses to carry eps over to a run that measures distances in another unit."""
        earlier, now = _unit(self.model.metric, self.model.scale), _unit(points.cloud.metric, points.scaling)
        if earlier != now:
            raise UsageError(f"The eps in {self.name} is for {earlier}, and this run has {now}. Give a new --eps.")

    def follow(self, points: Points, fit: Fit) -> Followed:
        """Gives the clusters their ids."""
        status.begin("Matching clusters")
        model, clustering = self.model, fit.clustering
        voters = np.flatnonzero(clustering.labels != NOISE if clustering.core is None else clustering.core)
        voters, earlier = self._earlier_labels(points, voters)
        pairs = overlaps(points.cloud, clustering, voters, earlier, model.ids)
        ids = handed_on(pairs, clustering.count, model.next_id)
        order, next_id = np.argsort(ids), max(model.next_id, int(ids.max(initial=-1)) + 1)
        return Followed(fit.keeping(order), ids[order], next_id, describe_changes(pairs, ids, model.ids))

    def _earlier_labels(self, points: Points, voters: Ints) -> tuple[Ints, Ints]:
        """Returns those of the points that the earlier model can measure, and its labels for them."""
        model = self.model
        if not len(model.ids) or not len(voters):
            return voters[:0], voters[:0]
        coords = points.unscaled.take(voters, axis=0)
        if isinstance(model.scale, Scaling):
            coords = model.scale.apply(coords)
        if model.scale is not points.preprocessing.scale:
            largest = np.abs(coords).max(axis=1)
            is_measurable = (largest <= LARGEST_COORDINATE) & ((largest > 0) | (model.metric is not Metric.COSINE))
            voters, coords = voters[is_measurable], coords[is_measurable]
        new = points.cloud.take(voters, coords)
        known, new = comparable_clouds(model, new, model_groups(points, model)[0], points.times)
        # Whatever the border rule, a core point continues the cluster that it lies nearest to.
        return voters, predicted(model, known, new, Border.NEAREST).clustering.labels
