"""HDBSCAN on a low-dimensional layout of the nearest-neighbour graph, for embeddings and tables of many columns.

The steps are in `engine/manifold/`. They are imported on use, because every run imports this module.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.borders import Border
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering, numbered_by_first_row
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import (
    Capability,
    Fit,
    Method,
    ModelData,
    Prediction,
    RunSummary,
    SourceRows,
    Trained,
)
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.nearest_cores import NearestCores
from dbscan_cli.errors import UsageError
from dbscan_cli.threads import cached_property

if TYPE_CHECKING:
    from dbscan_cli.engine.manifold.group import GroupFit
    from dbscan_cli.engine.manifold.prediction import Answers, Predictor


@dataclass(frozen=True, kw_only=True)
class Manifold(Method):
    """The one approximate method. Without `min_cluster_size` or `n_clusters` it chooses how many clusters to make."""

    name = "manifold"
    title = "Manifold"
    supports = frozenset({Capability.ROLES, Capability.BORDER, Capability.HIERARCHY, Capability.LAYOUT})

    n_clusters: int | None = None
    seed: int = 0
    border: Border = Border.NEAREST

    def check(self, cloud: Cloud) -> None:
        if cloud.metric is Metric.HAVERSINE:
            raise UsageError("--method manifold is for many columns, not for places. Use --method hdbscan.")
        if self.border is Border.FIRST:
            raise UsageError("--border first is for DBSCAN. With the manifold method, --border takes nearest or noise.")

    def fit(self, index: NeighborIndex) -> Fit:
        from dbscan_cli.engine.manifold.group import fit_group
        from dbscan_cli.engine.manifold.sample import Parameters

        cloud, parameters = index.cloud, Parameters(self.min_cluster_size, self.n_clusters, self.seed)
        self.check(cloud)
        groups, labels, is_core, count = [], np.empty(len(cloud), np.int32), np.empty(len(cloud), bool), 0
        for rows in _rows_by_group(cloud.groups, len(cloud)).values():
            group = fit_group(cloud, rows, parameters, has_border=self.border is not Border.NOISE)
            found = group.answers.labels
            labels[rows] = np.where(found == NOISE, NOISE, found + count)[group.points]
            is_core[rows] = group.answers.is_core[group.points]
            count += int(found.max()) + 1
            groups.append(group)
        clustering = Clustering(labels, count, is_core)
        clustering = clustering.only(np.flatnonzero(clustering.sizes))  # all of a cluster's rows may be noise
        return ManifoldFit(self, numbered_by_first_row(clustering), index, groups)

    def predict(self, trained: Trained, new: Cloud) -> Fit:
        """Labels each new point by the vote of the nearest training points, or as noise if it is too far from them."""
        from dbscan_cli.engine.manifold.prediction import Answers

        answers, predictors = Answers.unknown(len(new)), self._predictors(trained)
        for group, rows in _rows_by_group(new.groups, len(new)).items():
            for predictor in predictors.get(group, []):
                far = rows[answers.scores[rows] > 1]
                answers.improve(far, predictor.vote(new, far))
        clustering = trained.clustering(answers.labels, answers.is_core)
        return ManifoldPrediction(self, clustering, NeighborIndex(new), trained=trained, answers=answers)

    def _predictors(self, trained: Trained) -> dict[int, list["Predictor"]]:
        """Returns a predictor for each layer of each group. They are kept, since a stream labels many batches."""
        saved, predictors = vars(self).get("_last_predictors", (None, {}))
        if saved is not trained.points:
            groups = _rows_by_group(trained.cloud.groups, len(trained.cloud))
            predictors = {group: _saved_predictors(trained, rows) for group, rows in groups.items()}
            vars(self)["_last_predictors"] = trained.points, predictors  # a cache, so not a field
        return predictors

    def report(self) -> dict[str, Any]:
        return super().report() | {"border_rule": str(self.border), "min_cluster_size": self.min_cluster_size or 1}


@dataclass(frozen=True, eq=False)
class ManifoldFit(Fit):
    method: Manifold
    groups: list["GroupFit"]

    def _by_row(self, per_group: list[Any], into: Any) -> Any:
        """Copies each group's values from its distinct points to its rows."""
        for group, values in zip(self.groups, per_group, strict=True):
            into[group.rows] = values[group.points]
        return into

    def nearest_clusters(self, wanted: Flags) -> Ints:
        """Asks the fit's own model, so that `predict` assigns the same clusters."""
        cloud, labels, rows = self.index.cloud, self.clustering.labels.copy(), np.flatnonzero(wanted)
        if len(rows):
            data = self.model_data()
            found = self.method.predict(Trained(cloud.take(data.points), *self.saved_rows(data)), cloud.take(rows))
            labels[rows] = found.nearest_clusters(np.ones(len(rows), bool))
        return labels

    def probabilities(self) -> Floats:
        """Returns the share of each point's edge weight that stays in its cluster."""
        shares = self._by_row([group.answers.shares for group in self.groups], np.empty(len(self.index.cloud)))
        return np.where(self.clustering.labels == NOISE, 0, shares)

    def outlier_scores(self, wanted: Flags) -> Floats:
        """Returns the distance to the nearest different point in a cluster, over that cluster's reach."""
        return self._by_row([group.answers.scores for group in self.groups], np.empty(len(self.index.cloud)))

    def layout(self) -> Floats:
        return self._layout

    @cached_property
    def _layout(self) -> Floats:
        """A 2-D layout of the graph. Each group has its own, to the right of the previous one."""
        layouts, left = [], 0.0
        for group in self.groups:
            positions = group.picture(self.method.seed)
            layouts.append(positions - positions.min(axis=0) + [left, 0])
            left += 1.2 * float(np.ptp(positions[:, 0])) + 1
        return self._by_row(layouts, np.empty((len(self.index.cloud), 2)))

    def model_data(self) -> ModelData:
        if not self.groups:
            return ModelData(np.empty(0, np.intp))
        layers = [
            (members.rows, members.cells, members.reaches, members.is_core, np.full(len(members.rows), layer))
            for group in self.groups
            for layer, members in enumerate(group.layers)
        ]
        points, cells, reaches, is_core, numbers = map(np.concatenate, zip(*layers, strict=True))
        return ModelData(
            points, {"cell": cells, "reach": reaches, "is_border": (~is_core).astype(np.int8), "layer": numbers}
        )

    def report(self, source: SourceRows) -> dict[str, Any]:
        """Adds whether the rows form natural groups. If not, each group of --by is one cluster."""
        is_divided = self.method.n_clusters is not None or self.unfiltered.count > len(self.groups)
        return super().report(source) | {"natural_groups": is_divided or not self.clustering.count}

    def advice(self, run: RunSummary, source: SourceRows) -> str | None:
        return None if run.clusters else "No cluster is large enough. Lower --min-cluster-size."


@dataclass(frozen=True, eq=False)
class ManifoldPrediction(Prediction):
    trained: Trained = field(kw_only=True)
    answers: "Answers" = field(kw_only=True)

    @cached_property
    def nearest_cores(self) -> NearestCores:
        known, points = self.trained.cloud, self.trained.points
        return NearestCores.in_model(known, points.labels, self.index.cloud, points.values.get("is_border"))

    def nearest_clusters(self, wanted: Flags) -> Ints:
        nearest = self.answers.nearest
        return np.maximum(nearest, super().nearest_clusters(wanted & (nearest == NOISE)))

    def outlier_scores(self, wanted: Flags) -> Floats:
        return self.answers.scores

    def probabilities(self) -> Floats:
        """Returns the share of the vote that went to each point's cluster."""
        return self.answers.shares


def _saved_predictors(trained: Trained, rows: Ints) -> list["Predictor"]:
    """Returns a predictor for each layer of these saved points."""
    from dbscan_cli.engine.manifold.prediction import Members, Predictor

    labels, values = trained.points.labels, trained.points.values

    def members(rows: Ints, is_core: Flags) -> Members:
        return Members(rows, labels[rows], is_core[rows], values["reach"][rows], values["cell"][rows])

    if "layer" not in values:  # format 3 has no border rows
        return [Predictor(trained.cloud, members(rows, labels != NOISE), is_format_3=True)]
    layers = _rows_by_group(values["layer"][rows], len(rows)).values()
    return [Predictor(trained.cloud, members(rows[layer], values["is_border"] == 0)) for layer in layers]


def _rows_by_group(groups: Ints | None, size: int) -> dict[int, Ints]:
    """Returns the rows of each group that has any."""
    groups = np.zeros(size, np.int8) if groups is None else groups
    order = np.argsort(groups, kind="stable")
    numbers, starts = np.unique(groups[order], return_index=True)
    return dict(zip(numbers.tolist(), np.split(order, starts)[1:], strict=True))
