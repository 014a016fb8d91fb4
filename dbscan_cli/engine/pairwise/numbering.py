"""Numbers millions of ids by their hashes, several times as fast as Arrow's `dictionary_encode`."""

import numpy as np

from dbscan_cli.engine.arrays import Ints, Numbers
from dbscan_cli.native.runtime import Kernel

_MULTIPLIER, _HASH_BITS, _HASH_MASK = 0x1E3779B97F4A7C15, 63, 2**63 - 1


def text_hashes(text: Numbers, offsets: Ints, seed: int) -> Ints:
    """Returns a hash of the bytes between each two offsets. Texts that collide under one seed do not under most."""
    hashes = np.empty(len(offsets) - 1, np.int64)
    _hash(1, len(hashes), text.view(np.int8), offsets, _MULTIPLIER + 2 * seed, hashes)
    return hashes


class HashNumbering:
    """A hash table that numbers hashes from 0, in the order in which they first appear."""

    def __init__(self, most: int) -> None:
        self._known = np.empty(most, np.int64)  # [number]: its hash
        self._count = np.zeros(1, np.int64)
        self._slots = np.empty(0, np.int32)  # a number, or -1

    def add(self, hashes: Ints) -> tuple[Ints, Ints]:
        """Returns the number of each hash, and the places at which the new ones first appear."""
        count = int(self._count[0])
        if len(self._slots) <= 2 * (count + len(hashes)):
            self._slots = np.full(4 << (count + len(hashes)).bit_length(), -1, np.int32)
            self._count[0] = 0
            self.add(self._known[:count])
        numbers, firsts = np.empty((2, len(hashes)), np.int32)
        bits = len(self._slots).bit_length() - 1
        _number(1, len(hashes), hashes, bits, self._slots, self._known, self._count, numbers, firsts)
        return numbers, firsts[: self._count[0] - count]


@Kernel
def _hash(_task: int, size: int, text: Ints, offsets: Ints, multiplier: int, hashes: Ints) -> None:
    for cell in range(size):
        value = 1
        for place in range(offsets[cell], offsets[cell + 1]):
            value = (value ^ text[place]) * multiplier & _HASH_MASK
        hashes[cell] = (value ^ value >> 32) * multiplier & _HASH_MASK


@Kernel
def _number(
    _task: int, size: int, hashes: Ints, bits: int, slots: Ints, known: Ints, count: Ints, numbers: Ints, firsts: Ints
) -> None:
    start = total = count[0]
    for cell in range(size):
        slot = hashes[cell] >> (_HASH_BITS - bits)
        while slots[slot] >= 0 and known[slots[slot]] != hashes[cell]:
            slot = (slot + 1) & ((1 << bits) - 1)
        if slots[slot] < 0:
            slots[slot], known[total], firsts[total - start] = total, hashes[cell], cell
            total += 1
        numbers[cell] = slots[slot]
    count[0] = total
