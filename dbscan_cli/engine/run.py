"""Runs any method on one cloud. Runs share the neighbour search and the k-distances."""

from dataclasses import dataclass, replace
from enum import StrEnum
from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import Clustering
from dbscan_cli.engine.kdist import k_distances
from dbscan_cli.engine.methods.dbscan import Border, dbscan
from dbscan_cli.engine.neighbors.choose import choose_search
from dbscan_cli.engine.neighbors.protocol import Search, in_row_order
from dbscan_cli.progress import status

if TYPE_CHECKING:
    from dbscan_cli.engine.suggest import Suggestion

THRESHOLD_FLOOR = 4  # of the multi-density method


class Method(StrEnum):
    DBSCAN = "dbscan"
    MULTI_DENSITY = "multi-density"
    KMEANS = "kmeans"


@dataclass(frozen=True)
class Parameters:
    method: Method = Method.DBSCAN
    eps: float | None = None  # None for K-Means, and where there are no points to suggest one from
    min_samples: int = 5
    border: Border = Border.NEAREST
    min_cluster_size: int = 1
    n_clusters: int = 0
    n_init: int = 10
    max_iter: int = 300
    seed: int = 0


class Densest(NamedTuple):
    row: int
    neighbours: float


class Run(NamedTuple):
    parameters: Parameters
    whole: Clustering  # before small clusters are dropped
    clustering: Clustering
    seconds: float
    inertia: float | None = None
    densest: Densest | None = None


class Engine:
    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        self._search: Search | None = None
        self._k_distances: dict[int, Floats] = {}

    def search(self, eps: float | None, min_samples: int) -> Search:
        if self._search is None:
            self._search = choose_search(self.cloud, eps, min_samples)
        return self._search

    def release(self) -> None:
        """Frees the search's memory."""
        self._search, self._k_distances = None, {}

    def _k_distances_by_slot(self, min_samples: int) -> Floats:
        if min_samples not in self._k_distances:
            self._k_distances = {min_samples: k_distances(self.search(None, min_samples), min_samples)}
        return self._k_distances[min_samples]

    def k_distances(self, min_samples: int) -> Floats:
        if not len(self.cloud):
            return np.empty(0)
        return in_row_order(self.search(None, min_samples), self._k_distances_by_slot(min_samples))

    def nearest_distances(self) -> Floats:
        """To the nearest other row, whatever it weighs."""
        engine = self if self.cloud.weights is None else Engine(replace(self.cloud, weights=None))
        return engine._k_distances_by_slot(2)

    def neighbour_counts(self, eps: float) -> Floats:
        if not len(self.cloud):
            return np.empty(0)
        search = self.search(eps, len(self.cloud))
        status.begin("Counting neighbours")
        return in_row_order(search, search.count(self.cloud.radius(eps), np.inf))

    def suggest_eps(self, min_samples: int) -> "Suggestion | None":
        from dbscan_cli.engine.suggest import suggest_eps

        if not len(self.cloud):
            return None
        return suggest_eps(self.search(None, min_samples), self._k_distances_by_slot(min_samples))

    def run(self, parameters: Parameters) -> Run:
        started = perf_counter()
        whole, inertia, densest = self._cluster(parameters)
        clustering = whole.without_clusters_below(parameters.min_cluster_size, self.cloud.weights)
        return Run(parameters, whole, clustering, perf_counter() - started, inertia, densest)

    def _cluster(self, parameters: Parameters) -> tuple[Clustering, float | None, Densest | None]:
        eps, min_samples = parameters.eps, parameters.min_samples
        if not len(self.cloud):
            nothing = Clustering(np.empty(0, np.int32), 0, np.empty(0, bool))
            centres = {"centre": np.empty((0, self.cloud.dims))}
            return replace(nothing, core=None, per_cluster=centres) if parameters.n_clusters else nothing, None, None
        if parameters.method is Method.KMEANS or eps is None:
            from dbscan_cli.engine.methods.kmeans import Settings, kmeans

            settings = Settings(parameters.n_clusters, parameters.n_init, parameters.max_iter, parameters.seed)
            return *kmeans(self.cloud, settings), None
        if parameters.method is Method.MULTI_DENSITY:
            from dbscan_cli.engine.methods.multi_density import multi_density

            clustering, densest = multi_density(self.search(eps, len(self.cloud)), eps, min_samples)
            return clustering, None, densest
        return dbscan(self.search(eps, min_samples), eps, min_samples, parameters.border), None, None
