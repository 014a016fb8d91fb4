"""Answers the `Search` protocol as brute force does, but with the kernel in place of matrix products."""

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.graph.edges import Edges
from dbscan_cli.engine.neighbors.brute import boruvka
from dbscan_cli.engine.neighbors.brute.kdist import Reachability
from dbscan_cli.engine.neighbors.brute.search import BruteForceSearch
from dbscan_cli.engine.neighbors.brute.wide.edges import ScannedEdgeLists
from dbscan_cli.engine.neighbors.brute.wide.scanner import Scanner, Shortlists
from dbscan_cli.engine.neighbors.brute.wide.shortlists import Question, k_distances

_FOR_THE_NEAREST = 4  # entries in a list


class WideSearch(BruteForceSearch):
    """Needs at least LANES axes."""

    finder: Scanner

    def __init__(self, cloud: Cloud) -> None:
        super().__init__(cloud, Scanner(cloud))
        self._shortlists: Shortlists | None = None  # of all points, from the last k-distances

    def nearest_distances(self, limit: float, labels: Ints, queries: Flags) -> Floats:
        result = np.full(len(labels), limit, np.float64)
        question = Question(self.finder, (labels >= 0) * 1.0, 1, result)
        for lists, nearest in question.answers(self._slots[queries], _FOR_THE_NEAREST):
            result[lists.slots] = nearest
        return result[queries]

    def next_label(self, reduced_radii: Floats, labels: Ints, slots: Ints, above: Ints) -> Ints:
        none = np.iinfo(np.int32).max
        radii, floors, lowest = np.zeros(len(labels)), np.zeros_like(labels), np.full(len(labels), none, np.int32)
        radii[slots], floors[slots] = reduced_radii, above
        for query, other in self.finder.within(radii, np.sort(slots), self._slots[labels >= 0]):
            wanted = labels[other] > floors[query]
            np.minimum.at(lowest, query[wanted], labels[other[wanted]])
        return np.where(lowest[slots] == none, np.int32(-1), lowest[slots])

    def k_distances(self, min_weight: float) -> Floats:
        result, self._shortlists = k_distances(self.finder, self._weights, min_weight)
        return result

    def spanning_tree(self, cores: Floats) -> Edges:
        return boruvka.spanning_tree(ScannedEdgeLists(self.finder, cores, self._shortlists))

    def reach_distances(self, cores: Floats) -> Floats:
        result = np.full(len(cores), np.inf)
        question = Question(self.finder, np.isfinite(cores) * 1.0, 1, result, Reachability(self._slots, cores))
        if (known := self._shortlists) is None:
            answers = question.answers(self._slots, _FOR_THE_NEAREST)
        else:
            floors = np.where(known.targets == known.slots[:, None], np.inf, cores[known.targets])
            answers = question.answers_from(
                known._replace(lows=np.maximum(known.lows, floors), highs=np.maximum(known.highs, floors))
            )
        for lists, nearest in answers:
            result[lists.slots] = nearest
        return result
