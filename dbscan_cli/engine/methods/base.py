"""What every method is and returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import ClassVar

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.clustering import Clustering
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.threads import cached_property

DEFAULT_MIN_SAMPLES = 5


class Feature(Enum):
    """What only some methods support. The options are checked against these."""

    FIXED_EPS = auto()  # one eps decides who is a neighbour, and one is suggested if none is given
    ROLES = auto()  # rows are core, border or noise
    CENTRES = auto()  # a row belongs to the nearest centre
    HIERARCHY = auto()  # clusters are chosen from a tree, in which each row has a strength of membership
    TIME = auto()
    DASK = auto()


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """A method with its parameters. Each field is named after the option that sets it."""

    name: ClassVar[str]  # as --method takes it
    title: ClassVar[str]  # as summaries show it
    supports: ClassVar[frozenset[Feature]]

    min_cluster_size: int | None = None

    @abstractmethod
    def fit(self, index: NeighborIndex) -> "Fit":
        """Clusters the index's cloud, which may be empty."""


@dataclass(frozen=True, kw_only=True)
class DensityMethod(Method):
    """A method that counts neighbours."""

    least_min_samples: ClassVar[int] = 1
    # What `compare` runs when it is given no lists: multiples of the suggested eps, at this min-samples.
    compared_eps_factors: ClassVar[tuple[float, ...]] = ()
    compared_min_samples: ClassVar[int] = DEFAULT_MIN_SAMPLES

    eps: float | None = None  # None until it is known
    min_samples: int = DEFAULT_MIN_SAMPLES

    def required_eps(self) -> float:
        if self.eps is None:
            raise ValueError(f"{self.title} needs an eps")
        return self.eps


@dataclass(frozen=True, eq=False)
class Fit:
    """The result of a method. One that has more to tell returns a subclass."""

    method: Method
    unfiltered: Clustering  # with the clusters that were too small or too brief
    weights: Floats | None
    chosen: Ints | None = field(default=None, kw_only=True)  # see `keeping`

    @cached_property
    def kept(self) -> Ints:
        """The cluster of `unfiltered` that each cluster of the result is."""
        if self.chosen is not None:
            return self.chosen
        return self.unfiltered.clusters_from(self.method.min_cluster_size or 1, self.weights)

    @cached_property
    def clustering(self) -> Clustering:
        return self.unfiltered.only(self.kept)

    def keeping(self, clusters: Ints) -> "Fit":
        """Returns the fit with only these of its clusters, numbered in this order."""
        return replace(self, chosen=self.kept[clusters])


def no_points() -> Clustering:
    """Returns what a density method makes of an empty cloud."""
    return Clustering(np.empty(0, np.int32), 0, np.empty(0, bool))
