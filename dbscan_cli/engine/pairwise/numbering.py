"""Numbers millions of ids in a hash table, several times as fast as Arrow's `dictionary_encode`."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Ints
from dbscan_cli.native.runtime import Kernel, inline

_MULTIPLIER, _LOW_BITS = 0x61C88647, 2**32 - 1  # their product fits in int64, which a kernel must not overflow
_READ_AHEAD = 128  # pairs


class Texts(NamedTuple):
    """Texts that lie end to end."""

    data: Ints  # int8
    offsets: Ints  # where each starts, and where the last one ends


class _HashTable(NamedTuple):
    slots: Ints  # 0, or an id's hash in the low 32 bits and its number plus 1 above them
    mask: int  # turns a hash into a slot
    known: Texts  # by number, with spare room
    size: Ints  # [0]: how many ids are known


def text_hashes(texts: Texts) -> Ints:
    hashes = np.empty(len(texts.offsets) - 1, np.int64)
    _hash(1, len(hashes), texts, hashes)
    return hashes


class IdNumbers:
    """Numbers ids from 0, in the order in which they first appear."""

    def __init__(self) -> None:
        known = Texts(np.empty(0, np.int8), np.zeros(1, np.int64))
        self._table = _HashTable(np.zeros(1, np.int64), 0, known, np.zeros(1, np.int64))

    @property
    def ids(self) -> Texts:
        (data, offsets), size = self._table.known, self._table.size[0]
        return Texts(data[: offsets[size]], offsets[: size + 1])

    def add(self, left: Texts, right: Texts, hashes: Ints) -> Ints:
        """Returns the numbers of the ids of some pairs. They and the hashes are by [side, pair]."""
        table, most = self._table, int(self._table.size[0]) + hashes.size
        data = _with_room(table.known.data, len(self.ids.data) + len(left.data) + len(right.data))
        table = table._replace(known=Texts(data, _with_room(table.known.offsets, most)))
        if 1.5 * most > table.mask:
            entries, size = table.slots[table.slots != 0], 2 << most.bit_length()
            table = table._replace(slots=np.zeros(size, np.int64), mask=size - 1)
            _refill(1, len(entries), entries, table)
        self._table, numbers = table, np.empty(hashes.shape, np.int32)
        _number(1, hashes.shape[1], table, left, right, hashes, numbers)
        return numbers


def _with_room(values: Ints, last: int) -> Ints:
    return values if last < len(values) else np.pad(values, (0, last + 1))


@Kernel
def _hash(_task: int, size: int, texts: Texts, hashes: Ints) -> None:
    for cell in range(size):
        value = 1
        for place in range(texts.offsets[cell], texts.offsets[cell + 1]):
            value = (value ^ (texts.data[place] & 0xFF)) * _MULTIPLIER & _LOW_BITS
        hashes[cell] = (value ^ (value >> 16)) * _MULTIPLIER >> 16 & _LOW_BITS


@inline
def _probe(table: _HashTable, value: int, slot: int) -> int:
    """Returns the first slot, from this one on, that is free or holds this hash."""
    while table.slots[slot & table.mask] and table.slots[slot & table.mask] & _LOW_BITS != value:
        slot += 1
    return slot & table.mask


@inline
def _number_in(table: _HashTable, slot: int) -> int:
    return (table.slots[slot] >> 32) - 1


@Kernel
def _refill(_task: int, size: int, entries: Ints, table: _HashTable) -> None:
    for entry in range(size):
        table.slots[_probe(table, -1, entries[entry])] = entries[entry]  # no hash is -1


@inline
def _is_same(known: Texts, number: int, texts: Texts, cell: int) -> bool:
    start, other_start = known.offsets[number], texts.offsets[cell]
    length = known.offsets[number + 1] - start
    differences = length ^ (texts.offsets[cell + 1] - other_start)
    for place in range(0 if differences else length):
        differences |= known.data[start + place] ^ texts.data[other_start + place]
    return differences == 0


@inline
def _number_of(table: _HashTable, texts: Texts, cell: int, value: int) -> int:
    known, slot = table.known, _probe(table, value, value)
    while table.slots[slot]:
        if _is_same(known, _number_in(table, slot), texts, cell):
            return _number_in(table, slot)
        slot = _probe(table, value, slot + 1)
    number, start, length = table.size[0], texts.offsets[cell], texts.offsets[cell + 1] - texts.offsets[cell]
    for place in range(length):
        known.data[known.offsets[number] + place] = texts.data[start + place]
    known.offsets[number + 1] = known.offsets[number] + length
    table.slots[slot], table.size[0] = (number + 1) << 32 | value, number + 1
    return number


@inline
def _read_ahead(table: _HashTable, hashes: Ints, start: int, stop: int, scratch: Ints) -> None:
    """Brings what some look-ups will need into the cache. In loops this short, many reads wait for memory at once."""
    data, offsets = table.known.data, table.known.offsets
    for side in range(2):
        for pair in range(start, stop):
            scratch[side, pair] = table.slots[hashes[side, pair] & table.mask] >> 32
        for pair in range(start, stop):
            scratch[side, pair] = max(_number_in(table, _probe(table, hashes[side, pair], hashes[side, pair])), 0)
        for pair in range(start, stop):
            number = scratch[side, pair]
            scratch[side, pair] = data[offsets[number]] ^ data[offsets[number + 1]]


@Kernel
def _number(_task: int, pairs: int, table: _HashTable, left: Texts, right: Texts, hashes: Ints, numbers: Ints) -> None:
    for start in range(0, pairs, _READ_AHEAD):
        stop = min(start + _READ_AHEAD, pairs)
        _read_ahead(table, hashes, start, stop, numbers)
        for pair in range(start, stop):
            numbers[0, pair] = _number_of(table, left, pair, hashes[0, pair])
            numbers[1, pair] = _number_of(table, right, pair, hashes[1, pair])
