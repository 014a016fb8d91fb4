"""The interface of a clustering method, and of its result.

A method implements `Method.fit`. It may override `Method.predict` and `Fit.model_data` to say how a saved model labels
new rows, and `report` and `advice` to say more about a run. The other layers use only what is declared here.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, replace
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints, Numbers
from dbscan_cli.engine.borders import Border, label_by_core_points
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering, first_rows
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.nearest_cores import NearestCores
from dbscan_cli.threads import cached_property

DEFAULT_MIN_SAMPLES = 5

Arrays = dict[str, Numbers]  # each is saved in the model's column of that name, which the format must not use


class Capability(Enum):
    """Something that only some methods support. Options that need a missing capability are refused."""

    FIXED_EPS = auto()  # one eps defines the neighbours, and one is suggested if none is given
    ROLES = auto()  # rows are core or noise, so they also have outlier scores
    BORDER = auto()  # a cluster may have rows that are not core
    CENTRES = auto()  # every row belongs to its nearest centre
    HIERARCHY = auto()  # clusters are selected from a tree, which gives each row a membership probability
    TIME = auto()  # --time
    TRACKS = auto()  # the rows are positions along tracks, so --time needs no --time-eps
    K_DISTANCES = auto()  # --add kdist
    LAYOUT = auto()  # `Fit.layout`, for --add layout
    ANY_METRIC = auto()  # it needs only a `Search`, so also Jaccard and given distances, which have no norm
    DASK = auto()  # --scheduler


class SourceRows(Protocol):
    """The table rows behind a cloud's points, for a report that names one."""

    @property
    def unscaled(self) -> Floats: ...

    def rows_of(self, points: Ints) -> Ints: ...


class RunSummary(NamedTuple):
    """The counts of a finished run, on which a method bases its advice."""

    points: int
    clusters: int
    noise: int
    largest: int  # rows in the largest cluster
    is_weighted: bool
    eps_text: str  # as --eps takes it
    expects_noise: bool  # the options show that mostly noise is the intended result
    expects_one_cluster: bool


class ModelData(NamedTuple):
    """What a saved model must keep of a fit. The method's parameters and the clusters' centres are always kept."""

    points: Ints  # the training points to keep
    per_point: Arrays = {}  # noqa: RUF012
    per_cluster: Arrays = {}  # noqa: RUF012 (for the clusters of `Fit.unfiltered`)


class SavedRows(NamedTuple):
    """The training points in a model, or its clusters' centres."""

    coords: Floats
    labels: Ints  # NOISE for those of a cluster that was too small or too brief to keep
    groups: Ints | None
    values: Arrays  # `ModelData.per_point` for the points, and `ModelData.per_cluster` for the centres


class Trained(NamedTuple):
    """A saved model, as `Method.predict` gets it."""

    cloud: Cloud  # the saved `points` as a cloud, with groups and times that are comparable with the new points'
    points: SavedRows
    centres: SavedRows  # in the searched space

    def by_cluster(self, per_centre: Numbers) -> Numbers:
        """Returns the values of the kept clusters' centres, in the order of their labels."""
        labels = self.centres.labels
        return per_centre[np.argsort(labels, kind="stable")[np.count_nonzero(labels == NOISE) :]]

    def clustering(self, labels: Ints, core: Flags | None = None) -> Clustering:
        """Returns new points' labels as a clustering that has the model's clusters and centres."""
        centres = self.by_cluster(self.centres.coords)
        return Clustering(labels, len(centres), core, {"centre": centres})


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """A clustering method. Each field is a parameter, set by the option of the same name and saved in models."""

    name: ClassVar[str]  # as --method takes it
    title: ClassVar[str]  # as summaries show it
    supports: ClassVar[frozenset[Capability]] = frozenset()
    requires: ClassVar[tuple[str, ...]] = ()  # options that must be given, besides the parameters that have no default
    # What `compare` runs when it is given no lists: these multiples of the suggested eps, at this min-samples.
    compared_eps_factors: ClassVar[tuple[float, ...]] = (1,)
    compared_min_samples: ClassVar[int] = DEFAULT_MIN_SAMPLES

    min_cluster_size: int | None = None
    # Every method has these two attributes. One that takes them as parameters declares them again.
    eps: float | None = field(default=None, init=False)
    min_samples: int | None = field(default=None, init=False)
    given: frozenset[str] = field(default=frozenset(), compare=False, metadata={"internal": True})  # set by the user

    @classmethod
    def parameter_names(cls) -> list[str]:
        return [each.name for each in fields(cls) if each.init and not each.metadata.get("internal")]

    @abstractmethod
    def fit(self, index: NeighborIndex) -> "Fit":
        """Clusters the points of `index.cloud`, of which there may be none.

        It must heed the cloud's metric, weights and groups, as the searches of `index` do: no cluster spans two groups.
        """

    def predict(self, trained: Trained, new: Cloud) -> "Fit":
        """Labels new points with a saved model. By default each joins the nearest core point within eps.

        The result is a `Prediction`, whose clustering comes from `trained.clustering`.
        """
        return self._predict_by_core_points(trained, new, Border.NEAREST)

    def _predict_by_core_points(self, trained: Trained, new: Cloud, border: Border) -> "Prediction":
        points = trained.points
        nearest_cores = NearestCores.in_model(trained.cloud, points.labels, new, points.values.get("is_border"))
        labels = label_by_core_points(nearest_cores, self.eps or 0, border)
        return Prediction(self, trained.clustering(labels, np.zeros(len(new), bool)), NeighborIndex(new), nearest_cores)

    def check(self, cloud: Cloud) -> None:  # noqa: B027
        """Raises an error if the parameters cannot work for these points."""

    def report(self) -> dict[str, Any]:
        """Returns the report's keys for the parameters."""
        return {"method": self.name, "eps": self.eps, "min_samples": self.min_samples}

    def advice(self, run: RunSummary) -> str | None:
        """Returns a warning if the result is probably not what the user wanted."""
        return None

    def for_tracking(self) -> Self:
        """Returns the method whose `predict` shows which earlier cluster a new core point continues."""
        return self


@dataclass(frozen=True, kw_only=True)
class DensityMethod(Method):
    """A method that counts neighbours."""

    eps: float | None = None  # None until it is known
    min_samples: int = DEFAULT_MIN_SAMPLES

    def required_eps(self) -> float:
        if self.eps is None:
            raise ValueError(f"{self.title} needs an eps")
        return self.eps

    def report(self) -> dict[str, Any]:
        own = {"eps_auto": False, "border_rule": None, "min_cluster_size": self.min_cluster_size or 1}
        return super().report() | own

    def advice(self, run: RunSummary) -> str | None:
        if run.points < self.min_samples and not run.is_weighted and not run.expects_noise:
            return f"There are fewer rows than min-samples ({self.min_samples}), so all are noise. Lower -m."
        return None


@dataclass(frozen=True, eq=False)
class Fit:
    """The result of a method. A method that has more to report or to save returns a subclass."""

    method: Method
    unfiltered: Clustering  # still with the clusters that are too small or too brief
    index: NeighborIndex
    chosen: Ints | None = field(default=None, kw_only=True)  # if set, the value of `kept`

    @cached_property
    def kept(self) -> Ints:
        """For each cluster of the result, its number in `unfiltered`."""
        if self.chosen is not None:
            return self.chosen
        return self.unfiltered.clusters_from(self.method.min_cluster_size or 1, self.index.cloud.weights)

    @cached_property
    def clustering(self) -> Clustering:
        return self.unfiltered.only(self.kept)

    def keeping(self, clusters: Ints) -> Self:
        """Returns the fit with only these of its clusters, numbered in this order. The others become noise."""
        return replace(self, chosen=self.kept[clusters])

    @cached_property
    def nearest_cores(self) -> NearestCores:
        """Finds each point's nearest core point or cluster. Only for a method with roles."""
        assert self.clustering.core is not None
        return NearestCores(self.index, self.clustering.labels, self.clustering.core)

    def nearest_clusters(self, wanted: Flags) -> Ints:
        """Returns the cluster that --assign-noise gives each wanted point: by default, that of the nearest point."""
        return self.nearest_cores.nearest_clusters(wanted)

    def layout(self) -> Floats | None:
        """Returns a 2-D position for each point, or None if the method has no layout."""
        return None

    def outlier_scores(self, wanted: Flags) -> Floats:
        """Returns the wanted points' outlier scores: by default, the distance to the nearest core point over eps."""
        core = self.clustering.core
        assert core is not None
        scores = self.nearest_cores.core_distances(wanted & ~core)
        scores[core] = 0
        with np.errstate(over="ignore"):
            scores /= self.method.eps or 1
        # A border point may lie beyond eps by the tolerance for ties.
        return np.minimum(scores, 1, out=scores, where=self.clustering.labels != NOISE)

    def probabilities(self) -> Floats:
        """Returns how strongly each point belongs to its cluster, from 0 to 1."""
        return (self.clustering.labels != NOISE).astype(np.float64)

    def neighbour_distances(self) -> Floats | None:
        """Returns how far apart neighbours lie in each cluster, for its outline. None if the method cannot say."""
        return None if self.method.eps is None else np.full(self.clustering.count, self.method.eps)

    def model_data(self) -> ModelData:
        """Returns what `Method.predict` will need: by default, the core points."""
        core = self.unfiltered.core
        return ModelData(np.empty(0, np.intp) if core is None else np.flatnonzero(core))

    def saved_rows(self, data: ModelData) -> tuple[SavedRows, SavedRows]:
        """Returns the training points and the clusters' centres, as a model keeps them."""
        from dbscan_cli.engine.shapes import Shapes

        cloud = self.index.cloud

        def saved(rows: Ints, coords: Floats, values: Arrays) -> SavedRows:
            groups = None if cloud.groups is None else cloud.groups[rows]
            return SavedRows(coords, self.clustering.labels[rows], groups, values)

        times = {} if cloud.times is None else {"time": cloud.times[data.points]}
        points = saved(data.points, cloud.coords.take(data.points, axis=0), times | data.per_point)
        # Clusters that were too small or too brief stay in the model as noise, so that their rows join no other.
        one_per_cluster = first_rows(self.unfiltered.labels, self.unfiltered.count)
        return points, saved(one_per_cluster, Shapes(cloud, self.unfiltered).means, data.per_cluster)

    def report(self, source: SourceRows) -> dict[str, Any]:
        """Returns the report's keys for the parameters, and for what only this method finds."""
        return self.method.report()

    def advice(self, run: RunSummary, source: SourceRows) -> str | None:
        """Returns a warning if the result is probably not what the user wanted."""
        return self.method.advice(run)


@dataclass(frozen=True, eq=False)
class Prediction(Fit):
    """New points as a model labelled them. Their nearest core points are the model's."""

    in_model: NearestCores | None = None

    @cached_property
    def kept(self) -> Ints:
        return np.arange(self.unfiltered.count)  # the model's clusters stay, however few new rows they get

    @cached_property
    def nearest_cores(self) -> NearestCores:
        assert self.in_model is not None
        return self.in_model


def no_points() -> Clustering:
    """Returns the clustering of an empty cloud, for a method with roles."""
    return Clustering(np.empty(0, np.int32), 0, np.empty(0, bool))
