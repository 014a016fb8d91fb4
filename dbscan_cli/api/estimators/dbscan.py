"""The DBSCAN estimator."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from dbscan_cli.api.estimators.base import Clusterer
from dbscan_cli.api.estimators.validation import as_cloud, as_count, as_distance, as_metric, as_points
from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods import dbscan
from dbscan_cli.errors import either


class DBSCAN(Clusterer):
    """Exact DBSCAN, in place of `sklearn.cluster.DBSCAN`.

    Parameters
    ----------
    eps : how near two points must be to be neighbours. In radians for haversine.
    min_samples : the neighbours, or their weight, that make a point core. The point itself counts.
    metric : euclidean, manhattan, chebyshev, cosine, haversine, or minkowski with a p of 1, 2 or infinity.
    border : where a border point goes. `first` gives scikit-learn's labels, `nearest` does not depend on the order of
        the rows, and `noise` is DBSCAN*.
    algorithm, leaf_size, n_jobs : accepted and ignored.

    Attributes
    ----------
    labels_ : each row's cluster, or -1 for noise.
    core_sample_indices_ : the rows that are core.
    components_ : a copy of those rows.
    """

    core_sample_indices_: Ints
    components_: Floats

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: str = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
        border: Literal["first", "nearest", "noise"] = "first",
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.n_jobs = n_jobs
        self.border = border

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
        points = as_points(X)
        clustering = method.fit(NeighborIndex(as_cloud(points, metric, sample_weight))).clustering
        assert clustering.core is not None
        self._note_features(X, points)
        self.labels_ = clustering.labels.astype(np.intp)
        self.core_sample_indices_ = np.flatnonzero(clustering.core)
        self.components_ = points.take(self.core_sample_indices_, axis=0)
        return self
