"""The DBSCAN and HDBSCAN estimators, with scikit-learn's interface."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from dbscan_cli.api.estimator_base import Clusterer, as_cloud, as_count, as_distance, as_metric, as_weights
from dbscan_cli.api.estimator_distances import stores_diagonal
from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.borders import label_by_core_points
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, members_of
from dbscan_cli.engine.graph.components import merged
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods import dbscan, hdbscan
from dbscan_cli.engine.methods.base import Trained
from dbscan_cli.engine.nearest_cores import NearestCores
from dbscan_cli.errors import either
from dbscan_cli.threads import slices

_INFINITE, _MISSING = -2, -3  # scikit-learn's labels for rows with an infinity or a NaN


@dataclass(eq=False, repr=False)
class DBSCAN(Clusterer):
    """Exact DBSCAN, a drop-in replacement for `sklearn.cluster.DBSCAN`.

    Parameters
    ----------
    eps : the largest distance between two neighbours. In radians for haversine.
    min_samples : the number (or total weight) of neighbours that a core point needs, itself included.
    metric : euclidean, manhattan, chebyshev, cosine, haversine, minkowski with a p of 1, 2 or infinity, jaccard or
        hamming for rows of 0 and 1, or a function of two rows. With precomputed, X is a square matrix of distances,
        dense or sparse. With similarity, it holds 1 - distance.
    border : how border points are assigned. `first` gives scikit-learn's labels, `nearest` does not depend on the
        order of the rows, and `noise` is DBSCAN*.
    algorithm, leaf_size, n_jobs : accepted and ignored.

    Attributes
    ----------
    labels_ : each row's cluster, or -1 for noise.
    core_sample_indices_ : the indices of the core points.
    components_ : a copy of those rows.
    """

    eps: float = 0.5
    _: KW_ONLY
    min_samples: int = 5
    metric: str | Callable[..., float] = "euclidean"
    metric_params: Mapping[str, Any] | None = None
    algorithm: str = "auto"
    leaf_size: int = 30
    p: float | None = None
    n_jobs: int | None = None
    border: Literal["first", "nearest", "noise"] = "first"

    core_sample_indices_: Ints = field(init=False)
    components_: Floats = field(init=False)

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Clusters the rows of X. A row counts as `sample_weight` points."""
        metric = as_metric(self.metric, self.metric_params, self.p)
        if self.border not in list(dbscan.Border):
            raise ValueError(f"border must be {either(dbscan.Border)}, not {self.border!r}.")
        method = dbscan.DBSCAN(
            eps=as_distance("eps", self.eps),
            min_samples=as_count("min_samples", self.min_samples),
            border=dbscan.Border(self.border),
        )
        points = self._rows(X)
        cloud = self._cloud_of(points, metric, sample_weight)
        clustering = method.fit(NeighborIndex(cloud)).clustering
        assert clustering.core is not None
        self._record_features(X, points, metric)
        self._fitted_method, self._magnitude = method, cloud.magnitude
        self.labels_ = clustering.labels.astype(np.intp)
        self.core_sample_indices_ = np.flatnonzero(clustering.core)
        self.components_ = points[self.core_sample_indices_]
        return self

    def predict(self, X: ArrayLike) -> Ints:
        """Returns the cluster of a core point within eps of each row, chosen as `border` says, or else -1."""
        points = self._new_points(X)
        core = replace(as_cloud(self.components_, self._metric, None), known_magnitude=self._magnitude)
        labels = self.labels_[self.core_sample_indices_].astype(np.int32)
        nearest_cores = NearestCores.in_model(core, labels, as_cloud(points, self._metric, None))
        method = self._fitted_method
        return label_by_core_points(nearest_cores, method.required_eps(), method.border).astype(np.intp)


@dataclass(eq=False, repr=False)
class HDBSCAN(Clusterer):
    """Exact HDBSCAN*, a drop-in replacement for `sklearn.cluster.HDBSCAN`.

    Parameters
    ----------
    min_cluster_size : the fewest points, or the least weight, in a cluster.
    min_samples : the number of neighbours that a core point needs, itself included. By default, min_cluster_size.
    cluster_selection_epsilon : clusters are not split below this distance.
    max_cluster_size : under `eom`, a larger cluster is replaced by its subclusters.
    metric : as for `DBSCAN`. Minkowski takes its p from metric_params.
    cluster_selection_method : `eom` for the most stable clusters, or `leaf` for the finest.
    allow_single_cluster : whether the result may be a single cluster.
    store_centers : `centroid`, `medoid` or `both`.
    alpha : only 1 is supported.
    algorithm, leaf_size, n_jobs, copy : accepted and ignored.
    prediction_data, gen_min_span_tree, approx_min_span_tree, core_dist_n_jobs : the hdbscan package's, also ignored.
        `predict` always works, and the tree is always exact.

    Attributes
    ----------
    labels_ : each row's cluster; -1 for noise, -2 for a row with an infinity, and -3 for one with a NaN.
    probabilities_ : the strength of each row's membership, from 0 to 1.
    outlier_scores_ : GLOSH, from 0 to 1.
    centroids_, medoids_ : with store_centers; weighted by the probabilities.
    """

    min_cluster_size: int = 5
    min_samples: int | None = None
    cluster_selection_epsilon: float = 0.0
    max_cluster_size: int | None = None
    metric: str | Callable[..., float] = "euclidean"
    metric_params: Mapping[str, Any] | None = None
    alpha: float = 1.0
    algorithm: str = "auto"
    leaf_size: int = 40
    n_jobs: int | None = None
    cluster_selection_method: Literal["eom", "leaf"] = "eom"
    allow_single_cluster: bool = False
    store_centers: Literal["centroid", "medoid", "both"] | None = None
    copy: bool | str = "warn"
    _: KW_ONLY
    prediction_data: bool = False
    gen_min_span_tree: bool = False
    approx_min_span_tree: bool = True
    core_dist_n_jobs: int | None = None

    probabilities_: Floats = field(init=False)
    outlier_scores_: Floats = field(init=False)
    centroids_: Floats = field(init=False)
    medoids_: Floats = field(init=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Clusters the rows of X. A row counts as `sample_weight` points."""
        method, metric, points = self._method(), as_metric(self.metric, self.metric_params, None), self._rows(X)
        if metric.is_given and self.store_centers is not None:
            raise ValueError("store_centers needs a metric of coordinates, not precomputed distances or a function.")
        if hasattr(points, "tocsr") and not stores_diagonal(points):
            # scikit-learn counts a row among its own neighbours only if the matrix has that entry.
            method = replace(method, min_samples=(method.min_samples or 1) + 1)
        is_matrix = metric.is_given and not callable(self.metric)
        all_labels = np.full(points.shape[0], NOISE) if is_matrix else _labels_if_not_finite(points)
        finite = all_labels == NOISE
        if sample_weight is not None:
            sample_weight = as_weights(sample_weight, len(finite))[finite]
        cloud = self._cloud_of(points if is_matrix else points[finite], metric, sample_weight)
        fit = method.fit(NeighborIndex(cloud))
        if not isinstance(fit, hdbscan.HDBSCANFit):
            raise ValueError("Every row of X holds a NaN or an infinity.")
        labels = _sklearn_labels(fit, method)
        probabilities = np.where(labels == NOISE, 0, fit.probabilities())

        self._record_features(X, points, metric)
        self._cloud, self._min_samples, self._fitted_method = cloud, method.min_samples or 1, method
        if not metric.is_given:
            saved, centres = fit.saved_rows(fit.model_data())
            saved = saved._replace(coords=cloud.coords, labels=labels)
            self._trained = Trained(replace(cloud, weights=None), saved, centres)
        self.labels_ = all_labels
        self.probabilities_ = np.where(self.labels_ == _MISSING, np.nan, 0)
        self.outlier_scores_ = np.full(len(finite), np.nan)
        self.labels_[finite], self.probabilities_[finite] = labels, probabilities
        self.outlier_scores_[finite] = fit.outlier_scores()
        if self.store_centers is not None:
            self._store_centers(points[finite], labels, probabilities)
        return self

    def predict(self, X: ArrayLike) -> Ints:
        """Returns the cluster of the fitted row that is nearest to each row, or -1 if that is not near enough."""
        points = self._new_points(X)
        labels = _labels_if_not_finite(points)
        finite = labels == NOISE
        new = as_cloud(points[finite], self._cloud.metric, None)
        labels[finite] = self._fitted_method.predict(self._trained, new).clustering.labels
        return labels

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Ints:
        """Returns the labels of DBSCAN* for the fitted rows. As in scikit-learn, `cut_distance` itself is too far."""
        cloud, tree = self._cloud, NeighborIndex(self._cloud).spanning_tree(self._min_samples)
        lengths = cloud.metric.reduced_to_length(tree.edges.lengths)
        edges = tree.edges.select(cloud.from_length(lengths + cloud.slack(lengths)) < cut_distance)
        roots = merged(np.arange(len(cloud)), tree.search.rows[edges.first], tree.search.rows[edges.second])
        is_large = np.bincount(roots, cloud.weights) >= cloud.min_weight(as_count("min_cluster_size", min_cluster_size))
        labels = self.labels_.copy()
        labels[labels >= NOISE] = np.where(is_large, np.cumsum(is_large) - 1, NOISE)[roots]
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
            eps_overrides_max_size=True,
        )
        if self.cluster_selection_epsilon != 0:
            method = replace(method, eps=as_distance("cluster_selection_epsilon", self.cluster_selection_epsilon))
        if self.max_cluster_size is not None and method.selection is hdbscan.ClusterSelection.EOM:
            method = replace(method, max_cluster_size=as_count("max_cluster_size", self.max_cluster_size))
        return method

    def _store_centers(self, points: Floats, labels: Ints, probabilities: Floats) -> None:
        clusters = members_of(labels)
        if self.store_centers != "medoid":
            centroids = [np.average(points[rows], axis=0, weights=probabilities[rows]) for rows in clusters]
            self.centroids_ = np.array(centroids).reshape(-1, points.shape[1])
        if self.store_centers != "centroid":
            self.medoids_ = points[[_medoid(self._cloud, rows, probabilities[rows]) for rows in clusters]]


def _labels_if_not_finite(points: Floats) -> Ints:
    """Returns scikit-learn's labels for the rows that are not finite, and NOISE for the others."""
    return np.select([np.isnan(points).any(axis=1), np.isinf(points).any(axis=1)], [_MISSING, _INFINITE], NOISE)


def _sklearn_labels(fit: hdbscan.HDBSCANFit, method: hdbscan.HDBSCAN) -> Ints:
    """Returns the labels, with scikit-learn's rules for a root that is the only cluster."""
    labels, tree = fit.clustering.labels, fit.tree
    if len(fit.selected) != 1 or tree.parents[fit.selected[0]] >= 0:
        return labels
    if method.selection is hdbscan.ClusterSelection.LEAF and len(tree.parents) == 1:
        return np.full_like(labels, NOISE)  # a root is never a leaf
    cloud = fit.index.cloud
    farthest = cloud.from_length(cloud.radius(method.eps).length) if method.eps else tree.deaths[fit.selected[0]]
    return np.where(tree.exits <= farthest, labels, NOISE)


def _medoid(cloud: Cloud, rows: Ints, weights: Floats) -> int:
    """Returns the row with the least weighted sum of distances to the others."""
    sums = np.empty(len(rows))
    for part in slices(len(rows), max(1, 2**20 // len(rows))):
        reduced = cloud.reduced_distances_between(np.repeat(rows[part], len(rows)), np.tile(rows, len(rows[part])))
        sums[part] = cloud.from_reduced(reduced).reshape(-1, len(rows)) @ weights
    return int(rows[sums.argmin()])
