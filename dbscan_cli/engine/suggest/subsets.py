"""Picks the rows that eps is chosen from: one of each set of duplicates, and a sample where all would be slow."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dbscan_cli.engine.arrays import Flags
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.threads import for_each

SAMPLE_ROWS = 30_000
_SAMPLE_MIN_SAMPLES = 20  # with fewer, a sample's k-distances are too noisy


def without_duplicates(index: NeighborIndex) -> NeighborIndex:
    """Keeps the first row of each set of duplicates, with the largest of their weights.

    Duplicates have the same coordinates and group, and times in the same window of length `time_eps`.
    """
    cloud = index.cloud
    if cloud.metric.is_given:
        return index
    hashes = _row_hashes(cloud)
    ordered = np.sort(hashes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return index
    # Grouping is slow, so a lookup table of the top 20 bits first rules out most rows.
    is_suspect = np.zeros(2**20, bool)
    is_suspect[repeated >> 44] = True
    suspects = np.flatnonzero(is_suspect[hashes >> 44])
    _, firsts, sets = np.unique(hashes[suspects], return_index=True, return_inverse=True)
    is_kept = np.ones(len(cloud), bool)
    is_kept[np.delete(suspects, firsts)] = False
    if cloud.weights is not None:
        weights = cloud.weights.copy()
        np.maximum.at(weights, suspects[firsts[sets]], cloud.weights[suspects])
        cloud = replace(cloud, weights=weights)
    return NeighborIndex(cloud.take(np.flatnonzero(is_kept)))


def _row_hashes(cloud: Cloud) -> NDArray[np.uint64]:
    """Returns 64 bits per row, equal for duplicates. A chance collision only leaves one row out of the estimate."""
    windows = [values // width if width else values for values, width in cloud.axis_limits]
    multipliers = np.random.default_rng(0).integers(2**64, size=cloud.coords.shape[1] + len(windows), dtype=np.uint64)
    hashes = np.empty(len(cloud), np.uint64)

    def hash_chunk(rows: slice) -> None:
        columns = np.vstack([cloud.coords[rows].T, *(values[rows] for values in windows)], dtype=np.float64)
        bits = (columns + 0.0).view(np.uint64)  # adding 0 turns -0.0 into 0.0
        hashes[rows] = (multipliers | 1) @ (bits ^ (bits >> 32))  # round numbers differ only in their high bits

    for_each(hash_chunk, cloud.chunks())
    return hashes


def with_fewer_weightless_rows(index: NeighborIndex) -> NeighborIndex:
    """Samples the rows of weight 0 if they far outnumber the others. This changes no k-distance."""
    cloud = index.cloud
    if cloud.weights is None:
        return index
    weighted = int(np.count_nonzero(cloud.weights))
    wanted = max(SAMPLE_ROWS, 4 * weighted)
    if len(cloud) - weighted < 2 * wanted:
        return index
    is_drawn = draw(len(cloud), wanted / (len(cloud) - weighted))
    return NeighborIndex(cloud.take(np.flatnonzero(is_drawn | (cloud.weights > 0))))


def thinned(index: NeighborIndex, min_samples: int) -> tuple[NeighborIndex, int]:
    """Samples the rows and lowers a large min-samples in proportion, which keeps the k-distances about the same."""
    cloud = index.cloud
    heaviest = 1.0 if cloud.weights is None else max(float(cloud.weights.max()), 1.0)
    share = max(_SAMPLE_MIN_SAMPLES * heaviest / min_samples, SAMPLE_ROWS / len(cloud))
    if share > 0.5:
        return index, min_samples
    fewer = round(share * min_samples)
    return NeighborIndex(cloud.take(np.flatnonzero(draw(len(cloud), fewer / min_samples)))), fewer


def draw(rows: int, share: float) -> Flags:
    """Marks a random share of the rows, the same on every run."""
    return np.random.default_rng(0).random(rows, np.float32) < share
