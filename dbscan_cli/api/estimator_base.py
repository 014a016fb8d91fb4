"""scikit-learn's estimator protocol and input validation. Its estimator checks expect some of these messages."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from inspect import signature
from numbers import Integral, Real
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from dbscan_cli.api.estimator_distances import given_distances, measured
from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.metrics import LARGEST_COORDINATE, SMALLEST_EPS, Metric
from dbscan_cli.errors import either

_METRICS = {
    **{str(metric): metric for metric in Metric},
    "l2": Metric.EUCLIDEAN,
    "l1": Metric.MANHATTAN,
    "cityblock": Metric.MANHATTAN,
    "infinity": Metric.CHEBYSHEV,
}
_MINKOWSKI = {1: Metric.MANHATTAN, 2: Metric.EUCLIDEAN, np.inf: Metric.CHEBYSHEV}


class Clusterer:
    """Replaces scikit-learn's BaseEstimator and ClusterMixin, so that scikit-learn need not be installed."""

    metric: Any
    metric_params: Mapping[str, Any] | None
    labels_: Ints
    n_features_in_: int
    feature_names_in_: np.ndarray

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        raise NotImplementedError

    def fit_predict(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Ints:
        """Clusters X, and returns each row's cluster. Noise is -1."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in sorted(signature(type(self)).parameters)}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            if name not in self.get_params():
                raise ValueError(f"Invalid parameter {name!r} for {self!r}. Use {either(self.get_params())}.")
            setattr(self, name, value)
        return self

    def get_metadata_routing(self) -> Any:
        """Returns the metadata that scikit-learn's meta-estimators should pass to `fit`."""
        from sklearn.utils.metadata_routing import MetadataRequest

        if hasattr(self, "_metadata_request"):  # scikit-learn's `clone` copies the attribute of this name
            return self._metadata_request
        request: Any = MetadataRequest(owner=type(self).__name__)
        request.fit.add_request(param="sample_weight", alias=None)
        return request

    def set_fit_request(self, *, sample_weight: bool | str | None) -> Self:
        """Sets whether, or under which name, meta-estimators pass `sample_weight` to `fit`."""
        self._metadata_request: Any = self.get_metadata_routing()
        self._metadata_request.fit.add_request(param="sample_weight", alias=sample_weight)
        return self

    def __repr__(self) -> str:
        defaults = signature(type(self)).parameters
        params = self.get_params().items()
        changed = [f"{name}={value!r}" for name, value in params if repr(value) != repr(defaults[name].default)]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags  # only scikit-learn calls this

        tags = Tags(estimator_type="clusterer", target_tags=TargetTags(required=False))
        tags.input_tags.pairwise = tags.input_tags.sparse = self.metric in (Metric.PRECOMPUTED, Metric.SIMILARITY)
        return tags

    def _rows(self, X: Any) -> Any:
        """Returns X as an array of floats, or a sparse matrix of distances in CSR form."""
        if hasattr(X, "tocsr") and self.metric in (Metric.PRECOMPUTED, Metric.SIMILARITY):
            return X.tocsr()
        is_bits = self.metric in (Metric.JACCARD, Metric.HAMMING) and getattr(X, "dtype", None) in (bool, np.uint8)
        return as_points(X, keeps_type=is_bits)

    def _cloud_of(self, rows: Any, metric: Metric, sample_weight: ArrayLike | None) -> Cloud:
        if not metric.is_given:
            return as_cloud(rows, metric, sample_weight)
        if callable(self.metric):
            rows = measured(rows, partial(self.metric, **(self.metric_params or {})))
        weights = None if sample_weight is None else as_weights(sample_weight, rows.shape[0])
        return replace(given_distances(rows, metric), weights=weights)

    def _record_features(self, X: Any, points: Floats, metric: Metric) -> None:
        self._metric = metric
        self.n_features_in_ = points.shape[1]
        vars(self).pop("feature_names_in_", None)
        names = list(getattr(X, "columns", []))
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)

    def _new_points(self, X: Any) -> Floats:
        """Returns X for `predict`, which needs the features that `fit` had."""
        name = type(self).__name__
        if not hasattr(self, "labels_"):
            raise _not_fitted(f"This {name} instance is not fitted yet. Call fit first.")
        if self._metric.is_given:
            raise ValueError("predict needs a metric of coordinates, not precomputed distances or a function.")
        fitted_names, names = list(getattr(self, "feature_names_in_", [])), list(getattr(X, "columns", []))
        if fitted_names and names and names != fitted_names:
            raise ValueError(f"The feature names should match those that were passed during fit: {fitted_names}.")
        points = as_points(X)
        if (count := points.shape[1]) != self.n_features_in_:
            raise ValueError(
                f"X has {count} features, but {name} is expecting {self.n_features_in_} features as input."
            )
        return points


def _not_fitted(message: str) -> Exception:
    """Returns scikit-learn's NotFittedError, or a ValueError (its base class) where scikit-learn is not installed."""
    if find_spec("sklearn") is None:
        return ValueError(message)
    from sklearn.exceptions import NotFittedError

    return cast(Exception, NotFittedError(message))


def as_count(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def as_metric(name: Any, metric_params: Mapping[str, Any] | None, p: float | None) -> Metric:
    """Returns the metric. A function gives precomputed distances."""
    params = dict(metric_params or {})
    if callable(name):
        return Metric.PRECOMPUTED
    if name in ("minkowski", "p"):
        power = params.pop("p", 2 if p is None else p)
        metric = _MINKOWSKI.get(power)
        if metric is None:
            raise ValueError(f"p must be 1, 2 or infinity, not {power!r}.")
    elif isinstance(name, str) and name in _METRICS:
        metric = _METRICS[name]
    else:
        raise ValueError(f"metric={name!r} is not supported. Use {either([*Metric, 'minkowski'])}.")
    if params:
        raise ValueError(f"metric_params {sorted(params)} are not supported.")
    return metric


def as_distance(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not SMALLEST_EPS <= float(value) < np.inf:
        raise ValueError(f"{name} must be a finite number of at least {SMALLEST_EPS:g}, not {value!r}.")
    return min(float(value), 1e300)


def as_points(X: Any, keeps_type: bool = False) -> Floats:
    """Returns X as a matrix of floats, without a copy if it is one. `keeps_type` spares bits the conversion."""
    if hasattr(X, "toarray"):
        raise ValueError("Sparse input is not supported. Pass X.toarray().")
    if np.ma.is_masked(X):
        raise ValueError("X has masked values. Leave those rows out.")
    given = np.asarray(X)
    if given.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if given.dtype.kind not in "fiubO":
        raise ValueError(f"X must hold numbers, not {given.dtype}.")
    if given.ndim != 2:
        raise ValueError(f"X must be a 2D array, not {given.ndim}D. Reshape your data, for one feature with (-1, 1).")
    for size, noun in zip(given.shape, ("sample", "feature"), strict=True):
        if not size:
            raise ValueError(f"Found array with 0 {noun}(s) (shape={given.shape}) while a minimum of 1 is required.")
    points = given if keeps_type or given.dtype in (np.float32, np.float64) else given.astype(np.float64)
    may_round = given.dtype.kind in "iu" and np.abs(points).max() >= 2**53
    if may_round and (points.astype(object) != given.astype(object)).any():
        raise ValueError("X has whole numbers past 2**53, which float64 would round. Subtract their minimum first.")
    return points


def as_cloud(points: Floats, metric: Metric, sample_weight: ArrayLike | None) -> Cloud:
    weights = None if sample_weight is None else as_weights(sample_weight, len(points))
    if metric.is_binary and (is_wrong := (points != 0) & (points != 1)).any():
        row, column = np.argwhere(is_wrong)[0]
        raise ValueError(f"metric='{metric}' takes only 0 and 1, but X[{row}, {column}] is {points[row, column]:g}.")
    if metric is not Metric.HAVERSINE:
        return Cloud(points, metric, weights)
    if points.shape[1] != 2:
        raise ValueError("metric='haversine' takes two columns: latitude and longitude, in radians.")
    if np.abs(points).max(initial=0) > 2 * np.pi * (1 + 1e-6):
        raise ValueError("metric='haversine' takes radians, and X looks like degrees. Pass numpy.radians(X).")
    return Cloud(np.degrees(points, dtype=np.float64), metric, weights, sphere_radius=1.0)


def as_weights(sample_weight: ArrayLike, rows: int) -> Floats:
    weights = np.asarray(sample_weight, np.float64)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight must have the shape {(rows,)}, not {weights.shape}.")
    if not ((weights >= 0) & (weights <= LARGEST_COORDINATE)).all():
        raise ValueError(f"sample_weight must be from 0 to {LARGEST_COORDINATE:g}: not negative, NaN or infinite.")
    if not weights.any():
        raise ValueError("sample_weight must contain at least one weight that is not zero.")
    return weights
