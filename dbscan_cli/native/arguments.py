"""Packs a kernel's arguments into 64-bit words, and describes their types to the compiler."""

import struct
from typing import Any, TypeAlias

import numpy as np

# An argument's type: `int`, `float`, an array's dtype name, or a tuple's class and its fields' signatures.
Signature: TypeAlias = Any

# Indices into the argument block, which all threads of a call share. A task count of 0 cancels the call.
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
