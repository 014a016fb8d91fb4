"""Runs the engine's hot loops as machine code.

Kernels are plain Python functions. When the package is built, numba compiles them and they are linked into a shared
library. A run loads that with ctypes, and needs neither numba nor permission to generate code.
"""
