"""Answers the `Search` protocol with the k-d tree: makes the arrays and runs the kernels."""

from copy import copy
from math import ceil
from time import perf_counter

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud, Radius
from dbscan_cli.engine.graph.edges import Edges
from dbscan_cli.engine.kdtree import attach, boruvka, connect, nearest
from dbscan_cli.engine.kdtree.build import build_tree
from dbscan_cli.engine.kdtree.count import count_neighbours
from dbscan_cli.engine.kdtree.kdist_few import FEW, kth_of_few
from dbscan_cli.engine.kdtree.kdist_many import kth_of_many
from dbscan_cli.native.runtime import Kernel

_PROBED_LEAVES = 96
# Connecting and attaching cost about this much on top of counting.
_WHOLE_RUN_OVER_COUNT = 1.4


def _keeps_few(cloud: Cloud, min_weight: float) -> bool:
    return cloud.weights is None and min_weight <= FEW


def is_compiled(cloud: Cloud, radius: Radius | None, min_samples: int) -> bool:
    """Returns whether DBSCAN can run without a compile, after k-distances if there is no radius yet."""
    last_of_each_stage: list[Kernel[...]] = [count_neighbours, connect.label_cores, nearest.find_next_labels]
    if radius is None:
        last_of_each_stage.append(kth_of_few if _keeps_few(cloud, min_samples) else kth_of_many)
        last_of_each_stage.append(boruvka.join_components)
    return all(kernel.is_compiled for kernel in last_of_each_stage)


class KDTreeSearch:
    def __init__(self, cloud: Cloud, typical_radius: float | None = None) -> None:
        self.cloud = cloud
        self.tree = build_tree(cloud, typical_radius)
        self.rows = self.tree.rows
        self._tasks = len(self.tree.task_roots)
        self._nodes = len(self.tree.start)

    def likely_seconds(self, radius: Radius | None, min_weight: float) -> float:
        """Estimates the time for DBSCAN, or without a radius for k-distances, by timing a few leaves."""
        leaves = np.flatnonzero(self.tree.subtree_end == np.arange(1, self._nodes + 1)).astype(np.int32)
        probe = copy(self)

        def timed(task_roots: Ints) -> float:
            probe.tree, probe._tasks = self.tree._replace(task_roots=task_roots.copy()), len(task_roots)
            started = perf_counter()
            if radius is None:
                probe.k_distances(min_weight)
            else:
                probe.count(radius, min_weight)
            return perf_counter() - started

        timed(leaves[:0])  # loads the kernel
        # In short runs, since a leaf finds most of what it needs in the cache from the one before.
        sample = leaves[np.arange(len(leaves)) // 4 % max(1, len(leaves) // _PROBED_LEAVES) == 0]
        return timed(sample) * len(leaves) / len(sample) * (1 if radius is None else _WHOLE_RUN_OVER_COUNT)

    def _per_slot(self) -> Ints:
        return np.empty(len(self.rows), np.int32)

    def count(self, radius: Radius, min_weight: float) -> Floats:
        counts = np.empty(len(self.rows))
        count_neighbours(self._tasks, self.tree, radius.reduced, float(min_weight), counts)
        return counts

    def connect(self, radius: Radius, core: Flags) -> Ints:
        sets = connect.UnionFind(
            parents=self._per_slot(),
            leaf_component_mask=self._per_slot(),
            cores=np.empty(self._nodes, np.int64),
            representative=np.empty(self._nodes, np.int32),
            first_row=self._per_slot(),
        )
        connect.connect_within(self._tasks, self.tree, sets, radius.reduced, core)
        connect.connect_across(self._tasks, self.tree, sets, radius.reduced)
        connect.find_first_rows(self._tasks, self.tree, sets)
        labels = sets.leaf_component_mask  # no longer needed
        connect.label_cores(self._tasks, self.tree, sets, core, labels)
        return labels

    def _summarised(self, labels: Ints) -> attach.Labels:
        # Nodes above the tasks' subtrees keep a range that holds every label.
        summary = attach.Labels(
            labels,
            lanes=np.empty(self._nodes, np.int64),
            lowest=np.zeros(self._nodes, np.int32),
            highest=np.full(self._nodes, attach.NO_LABEL, np.int32),
        )
        attach.summarise_labels(self._tasks, self.tree, summary)
        return summary

    def lowest_label(self, radius: Radius, labels: Ints, border_candidates: Flags) -> tuple[Ints, Flags]:
        result, contested = labels.copy(), np.zeros(len(labels), bool)
        summary = self._summarised(labels)
        attach.take_lowest_label(self._tasks, self.tree, summary, radius.reduced, border_candidates, result, contested)
        return result, contested

    def nearest_distances(self, limit: float, labels: Ints, queries: Flags) -> Floats:
        result = np.empty(len(labels))
        nearest.find_nearest_distances(self._tasks, self.tree, self._summarised(labels), limit, queries, result)
        return result[queries]

    def next_label(self, reduced_radii: Floats, labels: Ints, slots: Ints, above: Ints) -> Ints:
        queries = nearest.Queries(len(slots), slots, reduced_radii, above, np.empty(len(slots), np.int32))
        tasks = ceil(len(slots) / nearest.QUERIES_PER_TASK)
        nearest.find_next_labels(tasks, self.tree, self._summarised(labels), queries)
        return queries.result

    def k_distances(self, min_weight: float) -> Floats:
        result = np.empty(len(self.rows))
        if _keeps_few(self.cloud, min_weight):
            kth_of_few(self._tasks, self.tree, int(min_weight), result)
        else:
            kth_of_many(self._tasks, self.tree, float(min_weight), result)
        return result

    def spanning_tree(self, cores: Floats) -> Edges:
        return boruvka.spanning_tree(self.tree, cores)

    def reach_distances(self, cores: Floats) -> Floats:
        return boruvka.reach_distances(self.tree, cores)
