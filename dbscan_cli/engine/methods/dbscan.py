"""DBSCAN: find the core points, connect them, attach the borders."""

from enum import StrEnum

import numpy as np

from dbscan_cli.engine.arrays import Flags, Ints
from dbscan_cli.engine.cloud import Reach
from dbscan_cli.engine.clustering import NOISE, Clustering
from dbscan_cli.engine.neighbors.protocol import Search
from dbscan_cli.progress import status
from dbscan_cli.threads import for_each, slices


class Border(StrEnum):
    NEAREST = "nearest"
    FIRST = "first"
    NOISE = "noise"


def dbscan(search: Search, eps: float, min_samples: int, border: Border = Border.NEAREST) -> Clustering:
    reach = search.cloud.reach(eps)
    status.begin("Finding core points")
    core, seekers = find_cores(search, reach, min_samples)
    status.begin("Connecting core points")
    first_rows = search.connect(reach, core)
    status.begin("Attaching border points")
    first_rows = attach(search, reach, first_rows, seekers, border)
    return _number_clusters(search, first_rows, core)


def find_cores(search: Search, reach: Reach, min_samples: int) -> tuple[Flags, Flags]:
    """The core points, and the others that may have a neighbour."""
    enough = search.cloud.enough(min_samples)
    counts = search.count(reach, enough)
    core, seekers = np.empty(len(counts), bool), np.empty(len(counts), bool)
    # With weights a count cannot tell who is alone: the neighbours may weigh nothing.
    alone = 1 if search.cloud.weights is None else -1

    def sort_out(part: slice) -> None:
        core[part] = counts[part] >= enough
        seekers[part] = ~core[part] & (counts[part] > alone)

    for_each(sort_out, slices(len(counts), 2**18))
    return core, seekers


def attach(search: Search, reach: Reach, labels: Ints, seekers: Flags, border: Border) -> Ints:
    """Gives each seeker the label of a labelled point in its reach, if there is one. All by slot."""
    if border is Border.NOISE:
        return labels
    result, contested = search.lowest_label(reach, labels, seekers)
    if border is Border.NEAREST and contested.any():
        seeker, nearest = search.nearest(reach, labels, np.flatnonzero(contested))
        result[seeker] = labels[nearest]
        undecided = np.isin(seeker, seeker[result[seeker] != labels[nearest]])
        seeker, nearest = seeker[undecided], nearest[undecided]
        order = search.cloud.in_coordinate_order(search.rows[nearest])
        tied, smallest = np.unique(seeker[order], return_index=True)
        result[tied] = labels[nearest[order[smallest]]]
    return result


def _number_clusters(search: Search, first_rows: Ints, core: Flags) -> Clustering:
    rows = search.rows
    leaders = np.sort(rows[first_rows == rows])
    numbers = np.empty(len(rows) + 1, np.int32)
    numbers[leaders], numbers[NOISE] = np.arange(len(leaders)), NOISE
    # Random writes are the cost here, so the role rides along in the label's lowest bit.
    packed = np.empty(len(rows), np.int32)
    core_rows = np.empty(len(rows), bool)

    def scatter(part: slice) -> None:
        packed[rows[part].astype(np.intp)] = numbers.take(first_rows[part]) << 1 | core[part]

    def unpack(part: slice) -> None:
        core_rows[part] = packed[part] & 1
        packed[part] >>= 1

    for step in (scatter, unpack):
        for_each(step, slices(len(rows), 2**17))
    return Clustering(packed, len(leaders), core_rows)
