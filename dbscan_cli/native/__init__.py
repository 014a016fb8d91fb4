"""Runs the engine's hot loops as machine code.

Kernels are plain Python functions. numba compiles each once, and later runs load the stored machine
code with llvmlite alone, because importing numba takes longer than clustering a million points.
"""
