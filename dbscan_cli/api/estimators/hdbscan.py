"""The HDBSCAN estimator."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from dbscan_cli.api.estimators.base import Clusterer
from dbscan_cli.api.estimators.validation import as_cloud, as_count, as_distance, as_metric, as_points, as_weights
from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.choose_search import search_for_many_calls
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods import dbscan, hdbscan
from dbscan_cli.errors import either
from dbscan_cli.threads import slices

_INFINITE, _MISSING = -2, -3


class HDBSCAN(Clusterer):
    """Exact HDBSCAN*, in place of `sklearn.cluster.HDBSCAN`.

    Parameters
    ----------
    min_cluster_size : the fewest points, or the least weight, in a cluster.
    min_samples : the neighbours that make a point core, itself included. By default, min_cluster_size.
    cluster_selection_epsilon : clusters are not split below this distance.
    max_cluster_size : under `eom`, a larger cluster gives way to those inside it.
    metric : as for `DBSCAN`. Minkowski takes its p from metric_params.
    cluster_selection_method : `eom` for the most stable clusters, or `leaf` for the finest.
    allow_single_cluster : whether all of X may be the one cluster.
    store_centers : `centroid`, `medoid` or `both`.
    alpha : only 1 is supported.
    algorithm, leaf_size, n_jobs, copy : accepted and ignored.

    Attributes
    ----------
    labels_ : each row's cluster; -1 for noise, -2 for a row with an infinity, and -3 for one with a NaN.
    probabilities_ : the strength of each row's membership, from 0 to 1.
    outlier_scores_ : GLOSH, from 0 to 1.
    centroids_, medoids_ : with store_centers; weighted by the probabilities.
    """

    probabilities_: Floats
    outlier_scores_: Floats
    centroids_: Floats
    medoids_: Floats

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: str = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = None,
        cluster_selection_method: Literal["eom", "leaf"] = "eom",
        allow_single_cluster: bool = False,
        store_centers: Literal["centroid", "medoid", "both"] | None = None,
        copy: bool | str = "warn",
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.metric_params = metric_params
        self.alpha = alpha
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.store_centers = store_centers
        self.copy = copy

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Clusters the rows of X. A row counts as `sample_weight` points."""
        method, metric, points = self._method(), as_metric(self.metric, self.metric_params, None), as_points(X)
        finite = np.isfinite(points).all(axis=1)
        if sample_weight is not None:
            sample_weight = as_weights(sample_weight, len(points))[finite]
        cloud = as_cloud(points[finite], metric, sample_weight)
        search = search_for_many_calls(cloud, method.min_samples) if len(cloud) else None
        fit = method.fit(NeighborIndex(cloud, search))
        if not isinstance(fit, hdbscan.HDBSCANFit):
            raise ValueError("Every row of X holds a NaN or an infinity.")
        labels = _without_the_roots_fringe(fit) if method.eps is None else fit.clustering.labels
        probabilities = np.where(labels == NOISE, 0, fit.probabilities())

        self._note_features(X, points)
        self._cloud, self._min_samples = cloud, method.min_samples
        self.labels_ = np.where(np.isnan(points).any(axis=1), _MISSING, _INFINITE)
        self.probabilities_ = np.where(self.labels_ == _MISSING, np.nan, 0)
        self.outlier_scores_ = np.full(len(points), np.nan)
        self.labels_[finite], self.probabilities_[finite] = labels, probabilities
        self.outlier_scores_[finite] = fit.outlier_scores()
        if self.store_centers is not None:
            self._store_centers(points[finite], labels, probabilities)
        return self

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Ints:
        """Returns the labels of DBSCAN* at one distance, for the rows that were fitted."""
        method = dbscan.DBSCAN(
            eps=as_distance("cut_distance", cut_distance),
            min_samples=self._min_samples,
            min_cluster_size=as_count("min_cluster_size", min_cluster_size),
            border=dbscan.Border.NOISE,
        )
        labels = self.labels_.copy()
        labels[labels >= NOISE] = method.fit(NeighborIndex(self._cloud)).clustering.labels
        return labels

    def _method(self) -> hdbscan.HDBSCAN:
        if self.alpha != 1:
            raise ValueError(f"alpha={self.alpha!r} is not supported: only 1 is.")
        if self.cluster_selection_method not in list(hdbscan.ClusterSelection):
            raise ValueError(f"cluster_selection_method must be {either(hdbscan.ClusterSelection)}.")
        if self.store_centers not in (None, "centroid", "medoid", "both"):
            raise ValueError("store_centers must be centroid, medoid, both or None.")
        size = as_count("min_cluster_size", self.min_cluster_size, least=2)
        method = hdbscan.HDBSCAN(
            min_cluster_size=size,
            min_samples=size if self.min_samples is None else as_count("min_samples", self.min_samples),
            selection=hdbscan.ClusterSelection(self.cluster_selection_method),
            allow_single_cluster=bool(self.allow_single_cluster),
        )
        if self.cluster_selection_epsilon != 0:
            method = replace(method, eps=as_distance("cluster_selection_epsilon", self.cluster_selection_epsilon))
        if self.max_cluster_size is not None and method.selection is hdbscan.ClusterSelection.EOM:
            method = replace(method, max_cluster_size=as_count("max_cluster_size", self.max_cluster_size))
        return method

    def _store_centers(self, points: Floats, labels: Ints, probabilities: Floats) -> None:
        order = np.argsort(labels, kind="stable")
        clusters = np.split(order, np.searchsorted(labels[order], np.arange(labels.max() + 1)))[1:]
        if self.store_centers != "medoid":
            centroids = [np.average(points[rows], axis=0, weights=probabilities[rows]) for rows in clusters]
            self.centroids_ = np.array(centroids).reshape(-1, points.shape[1])
        if self.store_centers != "centroid":
            self.medoids_ = points[[_medoid(self._cloud, rows, probabilities[rows]) for rows in clusters]]


def _without_the_roots_fringe(fit: hdbscan.HDBSCANFit) -> Ints:
    """Returns the labels, where a root that is the one cluster keeps only the rows that last, as in scikit-learn."""
    labels = fit.clustering.labels
    if len(fit.selected) == 1 and fit.tree.parents[fit.selected[0]] < 0:
        return np.where(fit.tree.exits <= fit.tree.deaths[fit.selected[0]], labels, NOISE)
    return labels


def _medoid(cloud: Cloud, rows: Ints, weights: Floats) -> int:
    """Returns the row with the least weighted sum of distances to the others."""
    sums = np.empty(len(rows))
    for part in slices(len(rows), max(1, 2**20 // len(rows))):
        reduced = cloud.reduced_distances_between(np.repeat(rows[part], len(rows)), np.tile(rows, len(rows[part])))
        sums[part] = cloud.from_length(cloud.metric.reduced_to_length(reduced)).reshape(-1, len(rows)) @ weights
    return int(rows[sums.argmin()])
