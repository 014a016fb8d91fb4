"""scikit-learn's protocol for a clusterer."""

from inspect import signature
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.errors import either


class Clusterer:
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
                raise ValueError(
                    f"Invalid parameter {name!r}. {type(self).__name__} takes {either(self.get_params())}."
                )
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        defaults = signature(type(self)).parameters
        changed = (
            f"{n}={value!r}" for n, value in self.get_params().items() if repr(value) != repr(defaults[n].default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags  # only scikit-learn calls this

        return Tags(estimator_type="clusterer", target_tags=TargetTags(required=False))

    def _note_features(self, X: Any, points: Floats) -> None:
        self.n_features_in_ = points.shape[1]
        vars(self).pop("feature_names_in_", None)
        names = list(getattr(X, "columns", []))
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)
