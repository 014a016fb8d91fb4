"""Runs a kernel as plain Python, with the same semantics as its compiled form, but with bounds checks."""

from collections.abc import Callable
from typing import Any

import numpy as np


class CheckedArray:
    """An array as interpreted kernels see it: no index is negative or past the end, and elements are Python numbers."""

    def __init__(self, array: np.ndarray) -> None:
        self._array, self._holds_integers = array, array.dtype.kind == "i"

    def _check(self, index: Any) -> bool:
        """Raises IndexError for bad indices that numpy would accept. Returns whether the index is a slice."""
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


def interpret(function: Callable[..., None], tasks: int, args: tuple[Any, ...]) -> None:
    """Runs the tasks in turn. Raises IndexError where the compiled kernel would access memory out of bounds."""
    checked = _checked(args)
    with np.errstate(all="ignore"):  # lanes past the end of a leaf are garbage
        for task in range(tasks):
            function(task, *checked)


def _checked(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return CheckedArray(value)
    if isinstance(value, tuple):
        fields = [_checked(field) for field in value]
        return tuple(fields) if type(value) is tuple else type(value)(*fields)
    return float(value) if isinstance(value, float) else int(value)
