"""Marks functions as kernels, and runs them on the thread pool.

A kernel takes a task number, then numbers, C-ordered arrays, and named tuples of those. It may index
arrays and call `@inline` functions and the primitives of `lanes.py`. It may not allocate or raise.
"""

import ctypes
import struct
import threading
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import numpy as np

from dbscan_cli.engine.native import cache as kernel_cache
from dbscan_cli.progress import status
from dbscan_cli.threads import submit, thread_count

Parameters = ParamSpec("Parameters")
Function = TypeVar("Function", bound=Callable[..., Any])

# Places in the block of 64-bit words that the threads of one call share.
NEXT_TASK, TASK_COUNT, ARGUMENTS = 0, 1, 2

COMPILED_FUNCTIONS: set[Callable[..., Any]] = set()
_loading = threading.Lock()


def inline(function: Function) -> Function:
    """Lets kernels call the function."""
    COMPILED_FUNCTIONS.add(function)
    return function


class Kernel(Generic[Parameters]):
    def __init__(self, function: Callable[Concatenate[int, Parameters], None]) -> None:
        self.function = inline(function)
        self._loaded: dict[str, Callable[[int], None]] = {}

    def __call__(self, tasks: int, /, *args: Parameters.args, **_: Parameters.kwargs) -> None:
        """Runs the function for each task number below `tasks`, in any order."""
        from concurrent.futures import wait

        words = [0, tasks]
        entry = self._entry(_flatten(args, words))
        block = np.array(words, np.int64)

        def work(_alive: object = args) -> None:
            entry(block.ctypes.data)

        # The calling thread only waits, so it is free to take Ctrl-C and to show progress.
        threads = [submit(work) for _ in range(min(thread_count(), tasks))]
        try:
            while wait(threads, timeout=0.1).not_done:
                status.fraction = max(0, block[NEXT_TASK] - len(threads)) / tasks
        finally:
            block[TASK_COUNT] = 0

    @property
    def is_compiled(self) -> bool:
        return bool(self._loaded) or kernel_cache.holds(f"{self.function.__name__}_{_source_stamp()}")

    def _entry(self, shape: Any) -> Callable[[int], None]:
        key = repr(shape)
        with _loading:
            if key not in self._loaded:
                self._loaded[key] = _load(self.function, shape)
        return self._loaded[key]


def _flatten(value: Any, words: list[int]) -> Any:
    """Appends the value to `words`, and returns its shape: all that the compiler needs to know of it."""
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise TypeError("kernels take C-ordered arrays")
        words += value.ctypes.data, value.shape[-1]
        return "int8" if value.dtype == bool else value.dtype.name
    if isinstance(value, tuple):
        return type(value), [_flatten(field, words) for field in value]
    if isinstance(value, float):
        words += struct.unpack("q", struct.pack("d", value))
        return float
    words.append(int(value))
    return int


@cache
def _processor() -> tuple[str, str]:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def target_machine() -> Any:
    import llvmlite.binding as llvm

    name, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=2, codemodel="jitdefault", jit=True)


@cache
def _linker() -> Any:
    import llvmlite.binding as llvm

    machine = target_machine()
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)


@cache
def _source_stamp() -> str:
    """Covers the whole engine's source, since a kernel takes in functions from many files."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    return f"{zlib.crc32(b''.join(sources)):08x}"


def _load(function: Callable[..., None], shape: Any) -> Callable[[int], None]:
    import llvmlite.binding as llvm

    variant = repr((shape, llvm.llvm_version_info, _processor()))
    symbol = f"{function.__name__}_{_source_stamp()}{zlib.crc32(variant.encode()):08x}"
    code = kernel_cache.fetch(symbol)
    if code is None:
        status.on_compile()
        from dbscan_cli.engine.native.compiler import compile_kernel

        code = compile_kernel(function, shape, symbol)
        kernel_cache.keep(symbol, code)
    _linker().add_object_file(llvm.ObjectFileRef.from_data(code))
    _linker().finalize_object()
    entry = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(_linker().get_function_address(symbol))
    # numba's calling convention starts with a place for the result and one for an exception.
    unused = (ctypes.c_void_p * 2)()
    return lambda block: entry(unused, unused, block)
