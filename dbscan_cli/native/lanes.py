"""The primitives that kernels may call. They work on "lanes", 32 numbers at once, and on bit masks of lanes.

The bodies here say what each one means, and run when a kernel is interpreted. `lowering.py` turns them into vector
instructions. Lanes also take `+`, `-`, `*` and `/`, with each other or with a number.
"""

from typing import Any, TypeAlias

import numpy as np

from dbscan_cli.native.runtime import inline

LANES = 32
Lanes: TypeAlias = np.ndarray

_LANE_BITS = 1 << np.arange(LANES)


def load(array: np.ndarray, row: int, start: int) -> Lanes:
    """Reads LANES values of a row. Compiled code checks no bounds, so such arrays end in LANES spare columns."""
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
    """Returns the first lane of a mask that is not empty. `mask &= mask - 1` then removes it."""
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
    """Returns whether the caller has given up, as after Ctrl-C. It takes any named tuple that the kernel was given."""
    return False


class CheckedArray:
    """An array as interpreted kernels see it: no index is negative or past the end, and elements are Python numbers."""

    def __init__(self, array: np.ndarray) -> None:
        self._array, self._holds_integers = array, array.dtype.kind == "i"

    def _check(self, index: Any) -> bool:
        """Raises IndexError for what numpy would let pass. Returns whether the index is of lanes."""
        row, column = index if type(index) is tuple else (0, index)
        is_lanes = type(column) is slice
        first = column.start if is_lanes else column
        if row < 0 or first < 0 or (is_lanes and column.stop > self._array.shape[1]):
            raise IndexError(f"index {index} is outside an array of shape {self._array.shape}")
        return is_lanes

    def __getitem__(self, index: Any) -> Any:
        return self._array[index] if self._check(index) else self._array.item(index)

    def __setitem__(self, index: Any, value: Any) -> None:
        self._check(index)
        # A mask of 32 lanes wraps around in an int32, as it does in machine code.
        self._array[index] = np.int64(value).astype(self._array.dtype) if self._holds_integers else value
