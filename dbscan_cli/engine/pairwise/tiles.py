"""Finds the near pairs in a tile, which is some points against some others: in a matrix, or among rows of bits."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.graph.components import Edges
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.native.lanes import count_bits
from dbscan_cli.native.runtime import Kernel, inline


class Tile(NamedTuple):
    """Asks for the pairs of a left and a right point that have different keys, and are within the left one's limit."""

    left: Ints
    limits: Floats
    left_keys: Ints
    right: Ints
    floors: Floats  # [right]: a shorter distance to this point counts as this
    right_keys: Ints


def pairs_in_matrix(matrix: Floats, tile: Tile) -> Edges:
    lengths = np.maximum(matrix[np.ix_(tile.left, tile.right)], tile.floors)
    is_wanted = (lengths <= tile.limits[:, None]) & (lengths < np.inf) & (tile.left_keys[:, None] != tile.right_keys)
    rows, columns = np.divmod(np.flatnonzero(is_wanted), len(tile.right))
    return Edges(tile.left[rows], tile.right[columns], lengths[is_wanted])


class PackedBits(NamedTuple):
    """Rows of 0 and 1, as 64-bit words."""

    words: Ints  # [row, word]
    width: int  # even
    # [row, 2]: the words, folded by exclusive or. Two folds differ in no more bits than their rows do.
    folds: Ints
    ones: Ints  # [row]: how many bits are set
    is_jaccard: bool


def packed_bits(cloud: Cloud) -> PackedBits:
    width = 2 * -(-cloud.dims // 128)
    octets = np.zeros((len(cloud), 8 * width), np.uint8)
    for part in cloud.chunks():
        octets[part, : -(-cloud.dims // 8)] = np.packbits(cloud.coords[part] != 0, axis=1)
    words = octets.view(np.int64)
    folds = np.bitwise_xor.reduce(words.reshape(len(cloud), width // 2, 2), axis=1)
    ones = np.bitwise_count(octets.view(np.uint64)).sum(axis=1, dtype=np.int32)
    return PackedBits(words, width, folds, ones, cloud.metric is Metric.JACCARD)


def pairs_in_bits(bits: PackedBits, tile: Tile) -> Edges:
    """Returns Jaccard distances, or for Hamming the numbers of bits that differ."""
    room, count = len(tile.left) * len(tile.right), np.zeros(1, np.int64)
    found = Edges(np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room))
    _scan(1, bits, tile, len(tile.left), len(tile.right), found, count)
    return found.select(np.arange(count[0]))


@inline
def _distance(bits: PackedBits, point: int, other: int) -> float:
    differing = 0
    for word in range(0, bits.width, 2):
        differing += count_bits(bits.words[point, word] ^ bits.words[other, word])
        differing += count_bits(bits.words[point, word + 1] ^ bits.words[other, word + 1])
    if bits.is_jaccard and differing:
        return 2 * differing / (bits.ones[point] + bits.ones[other] + differing)
    return float(differing)


@Kernel
def _scan(_task: int, bits: PackedBits, tile: Tile, lefts: int, rights: int, found: Edges, count: Ints) -> None:
    for row in range(lefts):
        point, limit = tile.left[row], tile.limits[row]
        low, high = bits.folds[point, 0], bits.folds[point, 1]
        # A pair within the limit differs in at most `allowed + per_one * ones[other]` bits. 0.5 allows for rounding.
        per_one = min(limit, 1.0) / (2 - min(limit, 1.0)) if bits.is_jaccard else 0.0
        allowed = 0.5 + (per_one * bits.ones[point] if bits.is_jaccard else limit)
        for column in range(rights):
            other = tile.right[column]
            at_least = count_bits(low ^ bits.folds[other, 0]) + count_bits(high ^ bits.folds[other, 1])
            if at_least > allowed + per_one * bits.ones[other] or tile.left_keys[row] == tile.right_keys[column]:
                continue
            length = max(_distance(bits, point, other), tile.floors[column])
            if length <= limit:
                place = count[0]
                found.first[place], found.second[place], found.lengths[place] = point, other, length
                count[0] = place + 1
