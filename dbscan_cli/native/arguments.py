"""Packs a kernel's arguments into 64-bit words, and describes their types to the compiler."""

import struct
from typing import Any, TypeAlias

import numpy as np

# `int`, `float`, the name of an array's dtype, or a tuple's class with a list of its fields' signatures.
Signature: TypeAlias = Any

# Places in the block of words that the threads of one call share. A task count of 0 tells them to stop.
NEXT_TASK, TASK_COUNT, ARGUMENTS = 0, 1, 2

_DTYPES = {np.dtype(name): name for name in ("int8", "int16", "int32", "int64", "float32", "float64")}
_DTYPES[np.dtype(bool)] = "int8"


def pack(value: Any, words: list[int]) -> Signature:
    """Appends the value to `words`, and returns its signature. Raises TypeError for what kernels cannot read."""
    if isinstance(value, np.ndarray):
        if value.dtype not in _DTYPES:
            raise TypeError(f"kernels take no arrays of {value.dtype}")
        if value.ndim not in (1, 2) or not value.flags.c_contiguous or not value.flags.aligned:
            raise TypeError("kernels take aligned, C-ordered arrays of one or two dimensions")
        words += value.ctypes.data, value.shape[-1]
        return _DTYPES[value.dtype]
    if isinstance(value, tuple):
        return type(value), [pack(field, words) for field in value]
    if isinstance(value, float):
        words += struct.unpack("q", struct.pack("d", value))
        return float
    if isinstance(value, int | np.integer | np.bool_):
        words.append(int(value))
        return int
    raise TypeError(f"kernels take no {type(value).__name__}")
