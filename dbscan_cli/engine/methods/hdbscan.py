"""HDBSCAN* (Campello, Moulavi and Sander): the most stable clusters over every eps."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import WEIGHT_TOLERANCE, Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering, first_rows
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import DensityMethod, Feature, Fit, no_points
from dbscan_cli.engine.search import in_row_order
from dbscan_cli.progress import status

if TYPE_CHECKING:
    from dbscan_cli.engine.graph.condensed_tree import CondensedTree

_LEAST_DEFAULT_SIZE = 5
_EQUAL_STABILITY = 1e-9  # relative, so that the order of adding never decides


class ClusterSelection(StrEnum):
    EOM = "eom"  # excess of mass
    LEAF = "leaf"


@dataclass(frozen=True, eq=False)
class HDBSCANFit(Fit):
    tree: "CondensedTree"  # with its points by row
    branches: Ints  # [cluster of `unfiltered`]: its cluster in the tree
    reaches: Floats  # [the same]: where it was born; for a root under an eps, how far it takes rows in
    min_sizes: Ints  # [group]

    @property
    def selected(self) -> Ints:
        """The cluster of the tree that each cluster of the result is."""
        return self.branches[self.kept]

    def probabilities(self) -> Floats:
        """Returns the share of its cluster's final density that each row stays for; 0 for noise."""
        labels = self.clustering.labels
        deaths = np.append(self.tree.deaths[self.selected], 0).take(labels)
        return np.where(labels == NOISE, 0, _ratio(deaths, self.tree.exits))

    def densest_distances(self) -> Floats:
        """Returns, for each cluster of the tree, the distance at which the last of its descendants vanishes."""
        densest = self.tree.deaths.tolist()
        for cluster, parent in enumerate(self.tree.parents.tolist()):
            if parent >= 0:
                densest[parent] = min(densest[parent], densest[cluster])
        return np.array(densest, np.float64)

    def outlier_scores(self) -> Floats:
        """Returns GLOSH: how far each row's density falls short of the densest place of its last cluster."""
        return glosh(self.densest_by_row(), self.tree.exits)

    def densest_by_row(self) -> Floats:
        return np.append(self.densest_distances(), 0).take(self.tree.last_clusters)


def glosh(densest: Floats, exits: Floats) -> Floats:
    return 1 - _ratio(densest, exits)


def _ratio(least: Floats, distances: Floats) -> Floats:
    """Returns least / distances, and 1 where the distance is no greater."""
    return np.divide(least, distances, out=np.ones(len(distances)), where=distances > least)


@dataclass(frozen=True, kw_only=True)
class HDBSCAN(DensityMethod):
    """Selects clusters from the hierarchy. Its eps is optional: clusters are not split below it."""

    name = "hdbscan"
    title = "HDBSCAN"
    supports = frozenset({Feature.ROLES, Feature.TIME, Feature.HIERARCHY})

    selection: ClusterSelection = ClusterSelection.EOM
    max_cluster_size: int | None = None
    allow_single_cluster: bool = False
    earlier_min_sizes: Ints | None = None  # [group]: those above 0 take the place of the default

    def fit(self, index: NeighborIndex) -> Fit:
        from dbscan_cli.engine.graph.condensed_tree import condense

        cloud = index.cloud
        if not len(cloud):
            return Fit(self, no_points(), None)
        spanning, min_sizes = index.spanning_tree(self.min_samples), self._min_sizes(cloud)
        status.begin("Selecting clusters")
        tree = condense(spanning, min_sizes)
        tree = tree._replace(
            last_clusters=in_row_order(spanning.search, tree.last_clusters),
            exits=in_row_order(spanning.search, tree.exits),
        )
        is_root = _is_root(tree)
        owners = self._owners(tree, is_root, cloud)
        selected = np.flatnonzero(owners == np.arange(len(owners)))
        labels = np.append(np.where(owners < 0, NOISE, np.searchsorted(selected, owners)), NOISE).astype(np.int32)
        labels = labels.take(tree.last_clusters)
        reaches = tree.births[selected]
        if self.eps and is_root[selected].any():
            # A root is born at infinity, so it would hold every outlier.
            farthest = cloud.from_length(cloud.radius(self.eps).length)
            limits = np.where(is_root[selected], np.maximum(farthest, tree.deaths[selected]), np.inf)
            labels[tree.exits > np.append(limits, np.inf).take(labels)] = NOISE
            reaches = np.minimum(reaches, limits)
        order = np.argsort(first_rows(labels, len(selected)))
        clustering = Clustering(labels, len(selected), labels != NOISE).only(order)
        every_cluster = np.arange(len(selected))  # the tree holds none that is too small
        return HDBSCANFit(
            self, clustering, cloud.weights, tree, selected[order], reaches[order], min_sizes, chosen=every_cluster
        )

    def _min_sizes(self, cloud: Cloud) -> Ints:
        """Returns the least size of a cluster in each group: by default, the square root of the group's weight."""
        groups = np.zeros(len(cloud), np.int8) if cloud.groups is None else cloud.groups
        if self.min_cluster_size is not None:
            return np.full(int(groups.max()) + 1, self.min_cluster_size)
        roots = np.sqrt(np.bincount(groups, cloud.weights))
        sizes = np.rint(np.clip(roots, _LEAST_DEFAULT_SIZE, 2.0**62)).astype(np.int64)
        if self.earlier_min_sizes is None:
            return sizes
        earlier = self.earlier_min_sizes[: len(sizes)]
        return np.where(earlier > 0, earlier, sizes)

    def _owners(self, tree: "CondensedTree", is_root: Flags, cloud: Cloud) -> Ints:
        """Returns, for each cluster of the tree, the selected one that it is or lies in; -1 if there is none."""
        allowed = np.ones(len(is_root), bool) if self.allow_single_cluster else ~is_root
        fits = allowed & (tree.sizes * (1 - WEIGHT_TOLERANCE) <= (self.max_cluster_size or np.inf))
        if self.selection is ClusterSelection.LEAF:
            chosen = fits & ~np.isin(np.arange(len(fits)), tree.parents)
        else:
            chosen = _beats_descendants(tree, fits)
        parents, is_chosen = tree.parents.tolist(), chosen.tolist()
        if self.eps:
            radius = cloud.radius(self.eps)
            too_close = (cloud.to_length(tree.births) < radius.length - 2 * radius.slack).tolist()
            for cluster, parent in enumerate(parents):
                if is_chosen[cluster] and too_close[cluster] and allowed[parent]:
                    is_chosen[parent] = True
        owners = [-1] * (len(parents) + 1)
        for cluster in reversed(range(len(parents))):
            inherited = owners[parents[cluster]]
            owners[cluster] = cluster if inherited < 0 and is_chosen[cluster] else inherited
        return np.array(owners[:-1], np.intp)


def _is_root(tree: "CondensedTree") -> Flags:
    """Returns the clusters that hold all of their group's others. Where time parts a group, it has no such cluster."""
    is_top = tree.parents < 0
    return is_top & (np.bincount(tree.groups, is_top)[tree.groups] == 1)


def _beats_descendants(tree: "CondensedTree", fits: Flags) -> Flags:
    """Returns the clusters that are at least as stable as the best choice among their descendants."""
    best_below, beats = [0.0] * (len(fits) + 1), fits.tolist()
    for cluster, (parent, stability) in enumerate(zip(tree.parents.tolist(), tree.stabilities.tolist(), strict=True)):
        beats[cluster] = beats[cluster] and stability >= best_below[cluster] * (1 - _EQUAL_STABILITY)
        best_below[parent] += stability if beats[cluster] else best_below[cluster]
    return np.array(beats, bool)
