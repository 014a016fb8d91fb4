"""The primitives that kernels may call: 32 numbers at a time, and sets of them as bit masks.

The bodies here say what each one means. `lowering.py` turns them into vector instructions.
Lanes also take `+`, `-`, `*` and `/`, with each other or with a number.
"""

from typing import Any, TypeAlias

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.native.runtime import inline

LANES = 32
Lanes: TypeAlias = Floats


def load(array: Floats, row: int, start: int) -> Lanes:
    """There is no bounds check: arrays read this way end in LANES spare columns."""
    return array[row, start : start + LANES].copy()


def store(array: Floats, row: int, start: int, values: Lanes) -> None:
    array[row, start : start + LANES] = values


def broadcast(value: float) -> Lanes:
    return np.full(LANES, value)


def absolute(values: Lanes) -> Lanes:
    return np.abs(values)


def sqrt(values: Lanes) -> Lanes:
    return np.sqrt(values)


def minimum(first: Lanes, second: Lanes | float) -> Lanes:
    return np.minimum(first, second)


def maximum(first: Lanes, second: Lanes | float) -> Lanes:
    return np.maximum(first, second)


def reduce_min(values: Lanes) -> float:
    return float(values.min())


def reduce_max(values: Lanes) -> float:
    return float(values.max())


def reduce_sum(values: Lanes) -> float:
    return float(values.sum())


def where(mask: int, chosen: Lanes, other: Lanes | float) -> Lanes:
    return np.where((mask >> np.arange(LANES)) & 1, chosen, other)


def less_equal(values: Lanes, limit: Lanes | float) -> int:
    return int((values <= limit) @ (1 << np.arange(LANES)))


def less(values: Lanes, limit: Lanes | float) -> int:
    return int((values < limit) @ (1 << np.arange(LANES)))


@inline
def first_lanes(count: int) -> int:
    return (1 << min(count, LANES)) - 1


def count_bits(mask: int) -> int:
    return int(mask).bit_count()


def lowest_bit(mask: int) -> int:
    return int(mask & -mask).bit_length() - 1


def stack_array(rows: int, columns: int) -> Any:
    """Uninitialised float64 on the thread's stack. Both sizes must be constants."""
    return np.empty((rows, columns))


def compare_and_swap(array: Ints, index: int, expected: int, value: int) -> bool:
    """An atomic compare-and-swap."""
    if array[index] != expected:
        return False
    array[index] = value
    return True
