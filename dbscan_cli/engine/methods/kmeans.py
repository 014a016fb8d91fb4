"""K-Means: greedy k-means++ starts, then Lloyd's iterations."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering, numbered_by_first_row
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import Capability, Fit, Method, Prediction, RunSummary, SourceRows, Trained
from dbscan_cli.errors import DataError, counted
from dbscan_cli.progress import status


@dataclass(frozen=True, eq=False)
class KMeansFit(Fit):
    inertia: float

    def report(self, source: SourceRows) -> dict[str, Any]:
        return self.method.report() | {"inertia": self.inertia if np.isfinite(self.inertia) else None}

    def advice(self, run: RunSummary, source: SourceRows) -> str | None:
        if self.unfiltered.count < self.method.report()["n_clusters"]:
            return f"The distinct points with any weight make only {counted(self.unfiltered.count, 'cluster')}."
        return None


@dataclass(frozen=True, kw_only=True)
class KMeans(Method):
    name = "kmeans"
    title = "K-Means"
    supports = frozenset({Capability.CENTRES})

    n_clusters: int
    n_init: int = 10
    max_iter: int = 300
    seed: int = 0

    def fit(self, index: NeighborIndex) -> KMeansFit:
        """Clusters each group separately. There is at most one cluster per distinct point."""
        from dbscan_cli.engine.methods.kmeans_solver import KMeansSettings, solutions

        status.begin("Running K-Means")
        cloud = index.cloud
        points = cloud.positions(slice(None))
        weights = np.ones(len(cloud)) if cloud.weights is None else cloud.weights
        labels = np.empty(len(cloud), np.int32)
        centres: list[Floats] = [np.empty((0, cloud.dims))]
        count, inertia = 0, 0.0
        settings = KMeansSettings(self.n_clusters, self.n_init, self.max_iter, self.seed)
        for rows, best in solutions(settings, points, weights, cloud.groups):
            labels[rows] = best.labels + count
            centres.append(best.centres)
            count += len(best.centres)
            inertia += best.inertia
        clustering = numbered_by_first_row(Clustering(labels, count, None, {"centre": np.concatenate(centres)}))
        return KMeansFit(self, clustering, index, inertia)

    def predict(self, trained: Trained, new: Cloud) -> Fit:
        """Gives each new point the nearest centre of its own group."""
        from dbscan_cli.engine.methods.kmeans_solver import nearest_centres

        centres = trained.centres
        groups = np.zeros(len(new), np.int32) if new.groups is None else new.groups
        centre_groups = np.zeros(len(centres.coords), np.int32) if centres.groups is None else centres.groups
        nearest = nearest_centres(new.positions(slice(None)), groups, centres.coords, centre_groups)
        labels = np.append(centres.labels, NOISE).astype(np.int32).take(nearest)
        return Prediction(self, trained.clustering(labels), NeighborIndex(new))

    def check(self, cloud: Cloud) -> None:
        if 0 < len(cloud) < self.n_clusters:
            raise DataError(f"--n-clusters {self.n_clusters} is more than the table's {counted(len(cloud), 'row')}.")

    def report(self) -> dict[str, Any]:
        return super().report() | {"n_clusters": self.n_clusters}
