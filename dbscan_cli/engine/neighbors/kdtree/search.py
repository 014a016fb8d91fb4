"""The tree as a neighbour search: makes the arrays and runs the kernels."""

from copy import copy
from time import perf_counter

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud, Reach
from dbscan_cli.engine.native.runtime import Kernel
from dbscan_cli.engine.neighbors.kdtree import attach, connect
from dbscan_cli.engine.neighbors.kdtree.build import build_tree
from dbscan_cli.engine.neighbors.kdtree.count import count_neighbours
from dbscan_cli.engine.neighbors.kdtree.grow import TreeGrower
from dbscan_cli.engine.neighbors.kdtree.kdist_few import FEW, kth_of_few
from dbscan_cli.engine.neighbors.kdtree.kdist_many import kth_of_many

_PROBED_LEAVES = 96
# Connecting and attaching cost about this much on top of counting.
_WHOLE_RUN_OVER_COUNT = 1.4


def _keeps_few(cloud: Cloud, enough: float) -> bool:
    return cloud.weights is None and enough <= FEW


def is_compiled(cloud: Cloud, reach: Reach | None, min_samples: int) -> bool:
    """Whether DBSCAN can run without a wait, after k-distances if there is no reach yet."""
    last_of_each_stage: list[Kernel[...]] = [count_neighbours, connect.label_cores, attach.list_nearest]
    if reach is None:
        last_of_each_stage.append(kth_of_few if _keeps_few(cloud, min_samples) else kth_of_many)
    return all(kernel.is_compiled for kernel in last_of_each_stage)


class KDTreeSearch:
    def __init__(self, cloud: Cloud, radius: float | None = None) -> None:
        self.cloud = cloud
        self.tree = build_tree(cloud, radius)
        self.rows = self.tree.rows
        self._pieces = len(self.tree.pieces)
        self._nodes = len(self.tree.start)

    def likely_seconds(self, reach: Reach | None, enough: float) -> float:
        """For DBSCAN, or without a reach for k-distances. Timed on a few leaves."""
        leaves = np.flatnonzero(self.tree.after == np.arange(1, self._nodes + 1)).astype(np.int32)
        probe = copy(self)

        def timed(pieces: Ints) -> float:
            probe.tree, probe._pieces = self.tree._replace(pieces=pieces.copy()), len(pieces)
            started = perf_counter()
            probe.k_distances(enough) if reach is None else probe.count(reach, enough)
            return perf_counter() - started

        timed(leaves[:0])  # loads the kernel
        # In short runs, since a leaf finds most of what it needs in the cache from the one before.
        sample = leaves[np.arange(len(leaves)) // 4 % max(1, len(leaves) // _PROBED_LEAVES) == 0]
        return timed(sample) * len(leaves) / len(sample) * (1 if reach is None else _WHOLE_RUN_OVER_COUNT)

    def _per_slot(self) -> Ints:
        return np.empty(len(self.rows), np.int32)

    def count(self, reach: Reach, enough: float) -> Floats:
        counts = np.empty(len(self.rows))
        count_neighbours(self._pieces, self.tree, reach.limit, float(enough), counts)
        return counts

    def connect(self, reach: Reach, core: Flags) -> Ints:
        forest = connect.Forest(
            link=self._per_slot(),
            mates=self._per_slot(),
            cores=np.empty(self._nodes, np.int64),
            member=np.empty(self._nodes, np.int32),
            first_row=self._per_slot(),
        )
        connect.connect_within(self._pieces, self.tree, forest, reach.limit, core)
        connect.connect_across(self._pieces, self.tree, forest, reach.limit)
        connect.find_first_rows(self._pieces, self.tree, forest)
        labels = forest.mates  # no longer needed
        connect.label_cores(self._pieces, self.tree, forest, core, labels)
        return labels

    def _summarised(self, labels: Ints) -> attach.Labels:
        # Nodes above the pieces keep a range that holds every label.
        summary = attach.Labels(
            labels,
            lanes=np.empty(self._nodes, np.int64),
            lowest=np.zeros(self._nodes, np.int32),
            highest=np.full(self._nodes, 2**31 - 1, np.int32),
        )
        attach.summarise_labels(self._pieces, self.tree, summary)
        return summary

    def lowest_label(self, reach: Reach, labels: Ints, seekers: Flags) -> tuple[Ints, Flags]:
        result, contested = labels.copy(), np.zeros(len(labels), bool)
        summary = self._summarised(labels)
        attach.take_lowest_label(self._pieces, self.tree, summary, reach.limit, seekers, result, contested)
        return result, contested

    def nearest(self, reach: Reach, labels: Ints, seekers: Ints) -> tuple[Ints, Ints]:
        summary = self._summarised(labels)

        def list_ties(asking: Ints, room: Ints) -> tuple[Ints, Ints]:
            ties = attach.Ties(
                asking, len(asking), np.append(0, np.cumsum(room)), np.empty(room.sum(), np.int64), room.copy()
            )
            attach.list_nearest(-(-len(asking) // attach.SEEKERS_PER_TASK), self.tree, summary, reach, ties)
            return ties.found, ties.counts

        nearest, counts = list_ties(seekers, np.ones(len(seekers), np.int64))
        alone, tied = counts == 1, counts > 1
        others = list_ties(seekers[tied], counts[tied])[0]
        return np.append(seekers[alone], np.repeat(seekers[tied], counts[tied])), np.append(nearest[alone], others)

    def k_distances(self, enough: float) -> Floats:
        result = np.empty(len(self.rows))
        if _keeps_few(self.cloud, enough):
            kth_of_few(self._pieces, self.tree, int(enough), result)
        else:
            kth_of_many(self._pieces, self.tree, float(enough), result)
        return result

    def grower(self, reach: Reach, counts: Floats) -> TreeGrower:
        return TreeGrower(self.tree, reach.limit, counts)
