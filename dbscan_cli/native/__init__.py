"""Runs the engine's hot loops as machine code.

Kernels are plain Python functions. numba compiles them when the package is built, and a run loads the machine code
with llvmlite alone, because importing numba takes longer than clustering a million points.
"""
