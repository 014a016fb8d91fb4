"""HDBSCAN* (Campello, Moulavi and Sander): selects the most stable clusters from DBSCAN's clusters at every eps."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints, Numbers
from dbscan_cli.engine.cloud import WEIGHT_TOLERANCE, Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering, first_rows
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import (
    DEFAULT_MIN_SAMPLES,
    Arrays,
    Capability,
    DensityMethod,
    Fit,
    ModelData,
    Prediction,
    RunSummary,
    SourceRows,
    Trained,
    no_points,
)
from dbscan_cli.engine.nearest_cores import NearestCores
from dbscan_cli.engine.search import in_row_order
from dbscan_cli.errors import UsageError
from dbscan_cli.progress import status

if TYPE_CHECKING:
    from dbscan_cli.engine.graph.condensed_tree import CondensedTree

_SMALLEST_DEFAULT_SIZE = 5
_ROOT_REACH = 5  # times the median exit distance. It leaves about 2% of a large 2-D Gaussian blob as noise
_NEW_POINT_REACH = 3  # times the exit distance of the nearest training point
_SHARE_IN_OUTLINE = 0.95  # an outline's margin comes from this share of the rows; the rest may lie far away


class ClusterSelection(StrEnum):
    EOM = "eom"  # excess of mass
    LEAF = "leaf"


@dataclass(frozen=True, kw_only=True)
class HDBSCAN(DensityMethod):
    """HDBSCAN. Its eps is optional, like scikit-learn's `cluster_selection_epsilon`: no cluster is split below it."""

    name = "hdbscan"
    title = "HDBSCAN"
    supports = frozenset(
        {Capability.ROLES, Capability.TIME, Capability.K_DISTANCES, Capability.HIERARCHY, Capability.ANY_METRIC}
    )

    # The two sizes are weights. By default they follow the mean weight, so those of a fit may be fractions.
    min_samples: int | None = None  # type: ignore[assignment]
    selection: ClusterSelection = ClusterSelection.EOM
    max_cluster_size: int | None = None
    allow_single_cluster: bool = False
    n_clusters: int | None = None  # selects the level of the tree that has nearest to this many, in each group
    eps_overrides_max_size: bool = field(default=False, metadata={"internal": True})  # as in scikit-learn

    def check(self, cloud: Cloud) -> None:
        if self.n_clusters is not None and (self.selection is ClusterSelection.LEAF or self.max_cluster_size):
            raise UsageError("--n-clusters selects the clusters, so leave out --selection and --max-cluster-size.")

    def fit(self, index: NeighborIndex) -> Fit:
        from dbscan_cli.engine.graph.condensed_tree import condense
        from dbscan_cli.engine.graph.rounding import tree_allowing_for_rounding
        from dbscan_cli.engine.graph.tree_selection import flat_labels

        cloud = index.cloud
        if not len(cloud):
            return Fit(replace(self, min_samples=self.min_samples or DEFAULT_MIN_SAMPLES), no_points(), index)
        min_samples, min_sizes = self._sizes(cloud)
        spanning = tree_allowing_for_rounding(index, min_samples)
        status.begin("Selecting clusters")
        tree = condense(spanning, min_sizes)
        tree = tree._replace(
            last_clusters=in_row_order(spanning.search, tree.last_clusters),
            exits=in_row_order(spanning.search, tree.exits),
        )
        is_root = _is_root(tree)
        selected, labels = flat_labels(tree, self._chosen_clusters(tree, is_root, cloud))
        reaches = tree.births[selected]
        if is_root[selected].any():
            # A root is born at infinity, so it would hold every outlier.
            limits = np.maximum(self._root_reaches(tree, labels, len(selected), cloud), tree.deaths[selected])
            limits[~is_root[selected]] = np.inf
            labels[tree.exits > np.append(limits, np.inf).take(labels)] = NOISE
            reaches = np.minimum(reaches, limits)
        order = np.argsort(first_rows(labels, len(selected)))
        clustering = Clustering(labels, len(selected), labels != NOISE).only(order)
        size = self.min_cluster_size if cloud.groups is not None else min_sizes[0].item()
        method = replace(self, min_samples=min_samples, min_cluster_size=size)
        every_cluster = np.arange(len(selected))  # the tree holds none that is too small
        return HDBSCANFit(
            method, clustering, index, tree, selected[order], reaches[order], min_sizes, chosen=every_cluster
        )

    def _sizes(self, cloud: Cloud) -> tuple[Any, Numbers]:
        """Returns min-samples and each group's minimum cluster size. The defaults count rows of the mean weight."""
        groups = np.zeros(len(cloud), np.int8) if cloud.groups is None else cloud.groups
        rows = np.bincount(groups, None if cloud.weights is None else cloud.weights > 0)
        sizes = np.rint(np.maximum(np.sqrt(rows), _SMALLEST_DEFAULT_SIZE)).astype(np.int64)
        min_samples = DEFAULT_MIN_SAMPLES
        if cloud.weights is not None and rows.any():
            means = np.bincount(groups, cloud.weights) / np.maximum(rows, 1)
            lightest = means[rows > 0].min().item()  # a heavier group's could turn a light one into noise
            min_samples, sizes = min_samples * lightest, sizes * np.maximum(means, lightest)
        if self.min_cluster_size is not None:
            sizes = np.full(len(sizes), self.min_cluster_size)
        return self.min_samples or min_samples, sizes

    def _root_reaches(self, tree: "CondensedTree", labels: Ints, count: int, cloud: Cloud) -> Floats:
        """Returns, for each selected cluster, the exit distance past which a point is noise if it is a root."""
        reaches = np.full(count, self.eps or 0.0)
        if not self.eps:
            sizes = np.bincount(labels + 1, minlength=count + 1)  # noise comes first
            medians = (np.cumsum(sizes) - sizes // 2 - 1)[1:]
            reaches = _ROOT_REACH * tree.exits[np.lexsort((tree.exits, labels))[medians]]
        lengths = cloud.to_length(reaches)
        return cloud.from_length(lengths + _ROOT_REACH * cloud.slack(lengths))

    def _chosen_clusters(self, tree: "CondensedTree", is_root: Flags, cloud: Cloud) -> Flags:
        """Flags the clusters to select. Where one lies in another, the outer one counts."""
        from dbscan_cli.engine.graph.tree_selection import beats_descendants, child_counts, level_nearest

        allowed = np.ones(len(is_root), bool) if self.allow_single_cluster else ~is_root
        eligible = allowed & (tree.sizes * (1 - WEIGHT_TOLERANCE) <= (self.max_cluster_size or np.inf))
        if self.n_clusters is not None:
            chosen = level_nearest(tree, self.n_clusters)
        elif self.selection is ClusterSelection.LEAF:
            chosen = eligible & (child_counts(tree) == 0)
        else:
            chosen = beats_descendants(tree, eligible)
        parents, is_chosen = tree.parents.tolist(), chosen.tolist()
        if self.eps:
            radius = cloud.radius(self.eps)
            too_close = (cloud.to_length(tree.births) < radius.length - 2 * radius.slack).tolist()
            may_merge = allowed if self.eps_overrides_max_size else eligible
            for cluster, parent in enumerate(parents):
                if is_chosen[cluster] and too_close[cluster] and may_merge[parent]:
                    is_chosen[parent] = True
        return np.array(is_chosen, bool)

    def predict(self, trained: Trained, new: Cloud) -> Fit:
        """Gives each new point the label of the nearest training point, if it is close to that point.

        Close means below the distance at which the cluster was born, and within a few times the point's exit distance.
        """
        from dbscan_cli.engine.graph.rounding import resolution

        nearest_cores = NearestCores.in_model(trained.cloud, trained.points.labels, new)
        cloud, none = nearest_cores.cloud, np.empty(0)  # a model of no rows has no values
        is_trained = np.arange(len(cloud)) < nearest_cores.start
        nearest, distances = nearest_cores.nearest_among(is_trained, np.ones(len(new), bool))
        labels = np.append(trained.points.labels, np.int32(NOISE)).take(nearest)
        distances[distances <= resolution(trained.cloud)] = 0
        lengths = cloud.to_length(distances)
        reaches = cloud.to_length(trained.by_cluster(trained.centres.values.get("birth", none)))
        labels[lengths + cloud.slack(lengths) >= np.append(reaches, 0).take(labels)] = NOISE
        densest, exits = (np.append(trained.points.values.get(name, none), 0)[nearest] for name in ("densest", "exit"))
        labels[lengths > _NEW_POINT_REACH * cloud.to_length(exits) + cloud.slack(lengths)] = NOISE
        exits = np.maximum(exits, distances)
        glosh, deaths = 1 - _ratio(densest, exits), densest  # models before format 4 have only the descendants' deaths
        if "death" in trained.centres.values:
            deaths = np.append(trained.by_cluster(trained.centres.values["death"]), 0).take(labels)
        strengths = np.where(labels == NOISE, 0, _ratio(deaths, exits))
        clustering = trained.clustering(labels, labels != NOISE)
        return HDBSCANPrediction(self, clustering, NeighborIndex(new), nearest_cores, glosh=glosh, strengths=strengths)

    def report(self) -> dict[str, Any]:
        return super().report() | {
            "min_samples": _rounded(self.min_samples or DEFAULT_MIN_SAMPLES),
            "min_cluster_size": _rounded(self.min_cluster_size or 1),
            "selection": str(self.selection),
        }

    def advice(self, run: RunSummary) -> str | None:
        size = "enough" if self.min_cluster_size is None else _rounded(self.min_cluster_size)
        if run.points < (self.min_samples or 0) and not run.is_weighted:
            return super().advice(run._replace(expects_noise=False))
        if not run.clusters:
            return (
                f"No split leaves two clusters of {size} rows. "
                "Lower --min-cluster-size, or pass --allow-single-cluster."
            )
        if run.noise > 0.8 * run.points and not run.expects_noise:
            return (
                f"{run.noise / run.points:.0%} of the rows are in no cluster of {size} rows. "
                "To find smaller ones, lower --min-cluster-size."
            )
        return None


@dataclass(frozen=True, eq=False)
class HDBSCANFit(Fit):
    method: HDBSCAN
    tree: "CondensedTree"  # with its points in row order
    branches: Ints  # for each cluster of `unfiltered`, its index in the tree
    reaches: Floats  # for the same, how far from it `predict` accepts a point
    min_sizes: Numbers  # for each group

    @property
    def selected(self) -> Ints:
        """For each cluster of the result, its index in the tree."""
        return self.branches[self.kept]

    def probabilities(self) -> Floats:
        """Returns the density at which each point leaves its cluster, as a share of that at which the cluster ends."""
        labels = self.clustering.labels
        deaths = np.append(self.tree.deaths[self.selected], 0).take(labels)
        return np.where(labels == NOISE, 0, _ratio(deaths, self.tree.exits))

    def outlier_scores(self, wanted: Flags | None = None) -> Floats:
        """Returns GLOSH: how far each point's density falls short of the highest in the last cluster that held it."""
        return 1 - _ratio(self._densest(), self.tree.exits)

    def _densest(self) -> Floats:
        """Returns, for each point, the distance at which the last descendant of its last cluster vanishes."""
        densest = self.tree.deaths.tolist()
        for cluster, parent in enumerate(self.tree.parents.tolist()):
            if parent >= 0:
                densest[parent] = min(densest[parent], densest[cluster])
        return np.append(densest, 0.0).take(self.tree.last_clusters)

    def neighbour_distances(self) -> Floats:
        return _usual_distances(self, self.tree.exits)

    def model_data(self) -> ModelData:
        per_point: Arrays = {"exit": self.tree.exits, "densest": self._densest()}
        per_cluster: Arrays = {"birth": self.reaches, "death": self.tree.deaths[self.branches]}
        return ModelData(np.arange(len(self.index.cloud)), per_point, per_cluster)

    def report(self, source: SourceRows) -> dict[str, Any]:
        groups = self.index.cloud.groups
        sizes = self.min_sizes if groups is None else self.min_sizes[np.bincount(groups) > 0]
        report = self.method.report() | {"min_cluster_size": _rounded(sizes.max())}
        if sizes.min() < sizes.max():
            report["min_cluster_size_range"] = [_rounded(sizes.min()), _rounded(sizes.max())]
        return report

    def advice(self, run: RunSummary, source: SourceRows) -> str | None:
        wanted = self.method.n_clusters
        if wanted is not None and self.index.cloud.groups is None and 0 < run.clusters < wanted:
            return f"The nearest level has only {run.clusters:,} of the {wanted:,} clusters. Lower --min-cluster-size."
        return super().advice(run, source)


@dataclass(frozen=True, eq=False)
class HDBSCANPrediction(Prediction):
    glosh: Floats = field(kw_only=True)
    strengths: Floats = field(kw_only=True)

    def probabilities(self) -> Floats:
        return self.strengths

    def outlier_scores(self, wanted: Flags) -> Floats:
        return self.glosh

    def neighbour_distances(self) -> Floats:
        # The new points may be too few to show a scale, so the model's count as their neighbours too.
        k_distances = self.nearest_cores.index.k_distances(self.method.min_samples or 1)
        return _usual_distances(self, k_distances[self.nearest_cores.start :])


def _usual_distances(fit: Fit, needed: Floats) -> Floats:
    """Returns, for each cluster, the eps at which nearly all of its points are in it. `needed` is each point's own."""
    ordered = np.append(fit.clustering.sorted_by_cluster(np.where(np.isfinite(needed), needed, 0)), 0)
    sizes = fit.clustering.sizes
    lasts = np.cumsum(sizes) - 1
    usual = ordered[lasts - (sizes * (1 - _SHARE_IN_OUTLINE)).astype(np.int64)]
    return np.maximum(np.where(usual > 0, usual, ordered[lasts]), fit.method.eps or 0)


def _rounded(size: float) -> float:
    """Rounds a size for display: to a whole number, or to three digits if that is more precise."""
    short = float(f"{size:.3g}")
    return round(size) if short.is_integer() else short


def _ratio(least: Floats, distances: Floats) -> Floats:
    """Returns least / distances, and 1 where the distance is no greater."""
    return np.divide(least, distances, out=np.ones(len(distances)), where=distances > least)


def _is_root(tree: "CondensedTree") -> Flags:
    """Flags each cluster that contains all the others of its group. A group that time separates has none."""
    is_top = tree.parents < 0
    return is_top & (np.bincount(tree.groups, is_top)[tree.groups] == 1)
