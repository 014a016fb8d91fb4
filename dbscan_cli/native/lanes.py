"""The SIMD and bit-mask primitives that kernels may call.

A `Lanes` value is a vector of 32 numbers, one per lane. Comparisons return a mask: an integer whose bit i is set if
lane i passed. Lanes also support `+`, `-`, `*` and `/`, with each other or with a number.

The bodies here define each primitive, and run when a kernel is interpreted. `lowering.py` has the compiled versions.
"""

from typing import Any, TypeAlias

import numpy as np

from dbscan_cli.native.interpreter import CheckedArray
from dbscan_cli.native.runtime import inline

LANES = 32
Lanes: TypeAlias = np.ndarray

_LANE_BITS = 1 << np.arange(LANES)


def load(array: np.ndarray, row: int, start: int) -> Lanes:
    """Reads LANES values of a row. Compiled code checks no bounds, so pad such arrays with LANES extra columns."""
    return array[row, start : start + LANES].copy()


def store(array: np.ndarray, row: int, start: int, values: Lanes) -> None:
    array[row, start : start + LANES] = values


def broadcast(value: float) -> Lanes:
    return np.full(LANES, value)


def absolute(values: Lanes) -> Lanes:
    return np.abs(values)


def sqrt(values: Lanes) -> Lanes:
    return np.sqrt(values)


def minimum(first: Lanes, second: Lanes | float) -> Lanes:
    """Returns the smaller in each lane, or `second` where either is NaN."""
    return np.where(first < second, first, second)


def maximum(first: Lanes, second: Lanes | float) -> Lanes:
    """Returns the larger in each lane, or `second` where either is NaN."""
    return np.where(first > second, first, second)


def reduce_min(values: Lanes) -> float:
    return float(values.min())


def reduce_max(values: Lanes) -> float:
    return float(values.max())


def reduce_sum(values: Lanes) -> float:
    return float(values.sum())


def where(mask: int, chosen: Lanes, other: Lanes | float) -> Lanes:
    """Returns `chosen` in the lanes of the mask, and `other` in the rest."""
    return np.where(mask & _LANE_BITS, chosen, other)


def less_equal(values: Lanes, limit: Lanes | float) -> int:
    """Returns the mask of the lanes that are at most `limit`."""
    return int.from_bytes(np.packbits(values <= limit, bitorder="little").tobytes(), "little")


def less(values: Lanes, limit: Lanes | float) -> int:
    """Returns the mask of the lanes that are below `limit`."""
    return int.from_bytes(np.packbits(values < limit, bitorder="little").tobytes(), "little")


@inline
def first_lanes(count: int) -> int:
    """Returns the mask of the first `count` lanes."""
    return (1 << min(count, LANES)) - 1


def count_bits(mask: int) -> int:
    return int(mask).bit_count()


def lowest_bit(mask: int) -> int:
    """Returns the lowest set bit of a non-zero mask. Loops then clear it with `mask &= mask - 1`."""
    return int(mask & -mask).bit_length() - 1


def stack_array(rows: int, columns: int) -> Any:
    """Returns uninitialised float64 on the thread's stack. Both sizes must be constants."""
    return CheckedArray(np.full((rows, columns), np.nan))


def compare_and_swap(array: np.ndarray, index: int, expected: int, value: int) -> bool:
    """Stores `value` in an int32 array if it still holds `expected` there, atomically. Returns whether it did."""
    if array[index] != expected:
        return False
    array[index] = value
    return True


def is_cancelled(argument: tuple[Any, ...]) -> bool:
    """Returns whether the call was cancelled, as by Ctrl-C. Pass any named tuple that the kernel received."""
    return False
