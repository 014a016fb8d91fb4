"""HDBSCAN on a low-dimensional layout of the nearest-neighbour graph, for embeddings and tables of many columns.

The steps are in `engine/manifold/`. They are imported on use, because every run imports this module.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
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
    from dbscan_cli.engine.manifold.prediction import GroupPredictor

MANY_DIMENSIONS = 12  # from which this method is the default, and `compare` includes it


@dataclass(frozen=True, kw_only=True)
class Manifold(Method):
    """The one approximate method. Without `min_cluster_size` or `n_clusters` it chooses how many clusters to make."""

    name = "manifold"
    title = "Manifold"
    supports = frozenset({Capability.ROLES, Capability.HIERARCHY, Capability.LAYOUT})

    n_clusters: int | None = None
    seed: int = 0

    def check(self, cloud: Cloud) -> None:
        if cloud.metric is Metric.HAVERSINE:
            raise UsageError("--method manifold is for many columns, not for places. Use --method hdbscan.")

    def fit(self, index: NeighborIndex) -> Fit:
        from dbscan_cli.engine.manifold.group import fit_group

        cloud = index.cloud
        self.check(cloud)
        groups, labels, count = [], np.empty(len(cloud), np.int32), 0
        for rows in _rows_by_group(cloud.groups, len(cloud)).values():
            group = fit_group(cloud, rows, self.min_cluster_size, self.n_clusters, self.seed)
            labels[rows] = np.where(group.labels == NOISE, NOISE, group.labels + count)[group.points]
            count += int(group.labels.max()) + 1
            groups.append(group)
        return ManifoldFit(self, numbered_by_first_row(Clustering(labels, count, labels != NOISE)), index, groups)

    def predict(self, trained: Trained, new: Cloud) -> Fit:
        """Labels each new point by the vote of the nearest training points, or as noise if it is too far from them."""
        labels, nearest = np.full((2, len(new)), NOISE, np.int32)
        scores = np.full(len(new), np.inf)
        predictors = self._predictors(trained)
        for group, rows in _rows_by_group(new.groups, len(new)).items():
            if group in predictors:
                labels[rows], nearest[rows], scores[rows] = predictors[group].vote(new, rows)
        clustering = trained.clustering(labels, labels != NOISE)
        return ManifoldPrediction(self, clustering, NeighborIndex(new), trained=trained, nearest=nearest, scores=scores)

    def _predictors(self, trained: Trained) -> dict[int, "GroupPredictor"]:
        """Returns a predictor for each group. They are kept, since a stream labels many batches with one model."""
        from dbscan_cli.engine.manifold.prediction import GroupPredictor

        saved, predictors = vars(self).get("_last_predictors", (None, {}))
        if saved is not trained.points:
            groups = _rows_by_group(trained.cloud.groups, len(trained.cloud))
            predictors = {group: GroupPredictor(trained.cloud, trained.points, rows) for group, rows in groups.items()}
            vars(self)["_last_predictors"] = trained.points, predictors  # a cache, so not a field
        return predictors

    def report(self) -> dict[str, Any]:
        return super().report() | {"min_cluster_size": self.min_cluster_size or 1}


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
        """Spreads the labels along the graph. Only points that it does not link to any cluster need a search."""
        labels = self.clustering.labels
        spread = self._by_row([group.spread(labels[group.distinct]) for group in self.groups], labels.copy())
        return np.maximum(spread, super().nearest_clusters(wanted & (spread == NOISE)))

    def probabilities(self) -> Floats:
        """Returns the share of each point's edge weight that stays in its cluster."""
        labels = self.clustering.labels
        shares = [group.shares(labels[group.distinct]) for group in self.groups]
        return np.where(labels == NOISE, 0, self._by_row(shares, np.empty(len(labels))))

    def outlier_scores(self, wanted: Flags) -> Floats:
        """Returns the distance to the nearest different point, over its cluster's reach."""
        cloud = self.index.cloud
        return self._by_row([group.outlier_scores(cloud) for group in self.groups], np.empty(len(cloud)))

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
        per_group = [(group.distinct, group.cells, group.reaches) for group in self.groups]
        points, cells, reaches = map(np.concatenate, zip(*per_group, strict=True))
        return ModelData(points, {"cell": cells, "reach": reaches})

    def advice(self, run: RunSummary, source: SourceRows) -> str | None:
        if doubtful := sum(group.could_be_chance for group in self.groups):
            where = f" in {doubtful:,} of the groups" if len(self.groups) > 1 else ""
            return f"The clusters{where} may be due to chance: the rows are hardly more clustered than random ones."
        if not run.clusters:
            return "No cluster is large enough. Lower --min-cluster-size."
        if run.clusters == 1 and not run.expects_one_cluster and self.method.n_clusters != 1:
            return "The rows do not split into separate clusters, so they all form one."
        return None


@dataclass(frozen=True, eq=False)
class ManifoldPrediction(Prediction):
    trained: Trained = field(kw_only=True)
    nearest: Ints = field(kw_only=True)  # the vote of the neighbours that are in a cluster, however far away
    scores: Floats = field(kw_only=True)

    @cached_property
    def nearest_cores(self) -> NearestCores:
        return NearestCores.in_model(self.trained.cloud, self.trained.points.labels, self.index.cloud)

    def nearest_clusters(self, wanted: Flags) -> Ints:
        return np.maximum(self.nearest, super().nearest_clusters(wanted & (self.nearest == NOISE)))

    def outlier_scores(self, wanted: Flags) -> Floats:
        return self.scores


def _rows_by_group(groups: Ints | None, size: int) -> dict[int, Ints]:
    """Returns the rows of each group that has any."""
    groups = np.zeros(size, np.int8) if groups is None else groups
    order = np.argsort(groups, kind="stable")
    numbers, starts = np.unique(groups[order], return_index=True)
    return dict(zip(numbers.tolist(), np.split(order, starts)[1:], strict=True))
