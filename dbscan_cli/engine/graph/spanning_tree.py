"""The minimum spanning tree under mutual reachability. It holds DBSCAN's core clusters at every eps."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Radius
from dbscan_cli.engine.graph.components import Edges, lowest_in_set, merged
from dbscan_cli.engine.search import Search
from dbscan_cli.progress import status


class SpanningTree(NamedTuple):
    """A tree over the search's slots, with reduced distances as lengths. Groups and time may make it a forest."""

    search: Search
    cores: Floats  # [slot]: the core distances
    edges: Edges

    def cut(self, radius: Radius) -> tuple[Flags, Ints]:
        """Drops edges longer than the radius. Returns the core flags, and each point's component.

        As in `Search.connect`, a component is named by its lowest row, and points that are not core get -1.
        """
        core, kept = self.cores <= radius.reduced, self.edges.select(self.edges.lengths <= radius.reduced)
        roots = merged(np.arange(len(core), dtype=np.int32), kept.first, kept.second)
        return core, np.where(core, lowest_in_set(roots, self.search.rows), np.int32(-1))


def spanning_tree(search: Search, cores: Floats) -> SpanningTree:
    status.begin("Building the spanning tree")
    return SpanningTree(search, cores, search.spanning_tree(cores))
