"""Implements the `Search` protocol with the k-d tree: allocates the arrays and runs the kernels."""

from math import ceil
from time import perf_counter

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud, Radius
from dbscan_cli.engine.graph.components import Edges
from dbscan_cli.engine.kdtree import boruvka, connect
from dbscan_cli.engine.kdtree.build import build_tree
from dbscan_cli.engine.kdtree.count import count_neighbours
from dbscan_cli.engine.kdtree.kdist import MAX_SMALL_K, k_distances_by_lists, k_distances_by_rings
from dbscan_cli.engine.kdtree.labels import (
    NO_LABEL,
    QUERIES_PER_TASK,
    LabelQueries,
    LabelSummary,
    find_nearest_points,
    find_next_labels,
    summarise_labels,
    take_lowest_label,
)
from dbscan_cli.engine.kdtree.nodes import Bits, KDTree, as_bits
from dbscan_cli.engine.kdtree.one_hot import OneHot
from dbscan_cli.engine.search import Nearest

_PROBED_LEAVES = 96
# Measured: a whole run of DBSCAN against the probe of its first step, whose few leaves are slower than the rest.
_WHOLE_RUN_OVER_PROBE = 0.8


def _flags(tree: KDTree, chosen: Flags | None) -> Bits:
    return np.full(len(tree.rows) // 32 + 2, 2**32 - 1) if chosen is None else as_bits(chosen)


def _counts(tree: KDTree, radius: Radius, min_weight: float, chosen: Flags | None = None) -> Floats:
    counts = np.empty(len(tree.rows))
    count_neighbours(len(tree.task_roots), tree, radius.reduced, float(min_weight), _flags(tree, chosen), counts)
    return counts if chosen is None else counts[chosen]


def _k_distances(tree: KDTree, min_weight: float, chosen: Flags | None = None) -> Floats:
    result = np.empty(len(tree.rows))
    if not tree.weighted and min_weight <= MAX_SMALL_K:
        k_distances_by_lists(len(tree.task_roots), tree, int(min_weight), _flags(tree, chosen), result)
    else:
        k_distances_by_rings(len(tree.task_roots), tree, float(min_weight), _flags(tree, chosen), result)
    return result if chosen is None else result[chosen]


class KDTreeSearch:
    """A `Search` over a k-d tree. `typical_radius` only tunes how time is scaled against space."""

    is_tree = True

    def __init__(
        self, cloud: Cloud, typical_radius: float | None = None, categories: list[OneHot] | None = None
    ) -> None:
        self.cloud = cloud
        self.tree = build_tree(cloud, typical_radius, categories or [])
        self.rows = self.tree.rows
        self._tasks = len(self.tree.task_roots)
        self._nodes = len(self.tree.start)

    def likely_seconds(self, radius: Radius | None, min_weight: float) -> float:
        """Estimates the time for DBSCAN, or without a radius for k-distances, by timing a few leaves."""
        leaves = np.flatnonzero(self.tree.subtree_end == np.arange(1, self._nodes + 1)).astype(np.int32)

        def timed(task_roots: Ints) -> float:
            tree = self.tree._replace(task_roots=task_roots.copy())
            started = perf_counter()
            if radius is None:
                _k_distances(tree, min_weight)
            else:
                _counts(tree, radius, min_weight)
            return perf_counter() - started

        timed(leaves[:0])  # loads the kernel
        # Sample runs of 4 adjacent leaves, because in a real run each leaf reuses the CPU cache of the one before.
        sample = leaves[np.arange(len(leaves)) // 4 % max(1, len(leaves) // _PROBED_LEAVES) == 0]
        return timed(sample) * len(leaves) / len(sample) * (1 if radius is None else _WHOLE_RUN_OVER_PROBE)

    def _per_slot(self) -> Ints:
        return np.empty(len(self.rows), np.int32)

    def count(self, radius: Radius, min_weight: float, chosen: Flags | None = None) -> Floats:
        return _counts(self.tree, radius, min_weight, chosen)

    def connect(self, radius: Radius, core: Flags) -> Ints:
        parents, masks, first_rows = np.empty((3, len(core)), np.int32)  # one large block gets huge pages sooner
        sets = connect.UnionFind(
            parents=parents,
            leaf_component_mask=masks,
            core_mask=np.empty(self._nodes, np.int64),
            representative=np.empty(self._nodes, np.int32),
            first_row=first_rows,
        )
        connect.connect_within(self._tasks, self.tree, sets, radius.reduced, as_bits(core))
        connect.connect_across(self._tasks, self.tree, sets, radius.reduced)
        connect.find_first_rows(self._tasks, self.tree, sets)
        labels = self._per_slot()
        connect.label_cores(self._tasks, self.tree, sets, labels)
        return labels

    def _summarised(self, labels: Ints) -> LabelSummary:
        # Nodes above the tasks' subtrees keep the widest range, so they are never pruned.
        summary = LabelSummary(
            labels,
            lanes=np.empty(self._nodes, np.int64),
            extreme_lanes=np.empty((self._nodes, 2), np.int64),
            lowest=np.zeros(self._nodes, np.int32),
            highest=np.full(self._nodes, NO_LABEL, np.int32),
        )
        summarise_labels(self._tasks, self.tree, summary)
        return summary

    def lowest_label(self, radius: Radius, labels: Ints, border_candidates: Flags) -> tuple[Ints, Flags]:
        result, contested = self._per_slot(), np.zeros(len(labels), bool)
        summary = self._summarised(labels)
        take_lowest_label(
            self._tasks, self.tree, summary, radius.reduced, as_bits(border_candidates), result, contested
        )
        return result, contested

    def nearest_points(self, limit: float, labels: Ints, queries: Flags) -> Nearest:
        slots = np.flatnonzero(queries)
        result = Nearest(slots, np.empty(len(slots)), np.empty(len(slots), np.int32), np.empty(len(slots)))
        firsts = np.searchsorted(slots, self.tree.start[self.tree.task_roots])
        find_nearest_points(self._tasks, self.tree, self._summarised(labels), limit, as_bits(queries), firsts, result)
        return result

    def next_label(self, reduced_radii: Floats, labels: Ints, slots: Ints, above: Ints) -> Ints:
        queries = LabelQueries(len(slots), slots, reduced_radii, above, np.empty(len(slots), np.int32))
        tasks = ceil(len(slots) / QUERIES_PER_TASK)
        find_next_labels(tasks, self.tree, self._summarised(labels), queries)
        return queries.result

    def k_distances(self, min_weight: float, chosen: Flags | None = None) -> Floats:
        return _k_distances(self.tree, min_weight, chosen)

    def spanning_tree(self, core_dists: Floats) -> Edges:
        return boruvka.spanning_tree(self.tree, core_dists)

    def reach_distances(self, core_dists: Floats) -> Floats:
        return boruvka.reach_distances(self.tree, core_dists)
