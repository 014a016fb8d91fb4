"""Loads a kernel's machine code into the process, from the package, else from the cache, else from the compiler."""

import ctypes
import sys
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from dbscan_cli.native import cache as kernel_cache
from dbscan_cli.native import fingerprint
from dbscan_cli.native.arguments import Signature
from dbscan_cli.progress import status
from dbscan_cli.threads import register_at_fork

PRECOMPILED = Path(__file__).with_name("precompiled")  # filled when the package is built
# The standard microarchitecture levels. Level 2 is left out, since the kernels gain little from it.
_LEVEL_3 = "cx16 sahf popcnt sse3 ssse3 sse4.1 sse4.2 avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
_X86_LEVELS = {
    "x86-64-v4": f"{_LEVEL_3} avx512f avx512bw avx512cd avx512dq avx512vl",
    "x86-64-v3": _LEVEL_3,
    "x86-64": "",
}

_addresses: dict[str, int] = {}  # the entry point of each linked kernel, by symbol
# A fork waits for this lock, so that no child inherits a half-linked kernel or a held LLVM lock.
_linking = threading.Lock()
register_at_fork(before=_linking.acquire, after_in_parent=_linking.release, after_in_child=_linking.release)


def _architecture() -> str:
    return llvm.get_process_triple().partition("-")[0]


def cpu_levels() -> dict[str, str]:
    """Returns the CPUs of this family that we compile for, newest first, with the features that each needs."""
    return _X86_LEVELS if _architecture() == "x86_64" else {"generic": ""}


@cache
def host_cpu() -> str:
    """Returns the newest of `cpu_levels` that this processor can run."""
    llvm.initialize_native_target()
    levels = cpu_levels()
    features = llvm.get_host_cpu_features() if len(levels) > 1 else {}
    return next(cpu for cpu, needed in levels.items() if all(map(features.get, needed.split())))


def target_name(cpu: str) -> str:
    return f"{sys.platform}_{_architecture()}_{cpu}".replace("-", "_")


def target_machine(cpu: str) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu, opt=2, codemodel="jitdefault", jit=True)


@cache
def _linker() -> Any:
    machine = target_machine(host_cpu())
    return llvm.create_mcjit_compiler(llvm.parse_assembly("", llvm.create_context()), machine)


def load(function: Callable[..., None], signature: Signature) -> Callable[[int], None]:
    """Returns the compiled kernel, which takes the address of a block of packed arguments."""
    with _linking:
        cpu = host_cpu()
    symbol = fingerprint.symbol_of(function, signature, target_name(cpu))
    precompiled = PRECOMPILED / f"{symbol}.o"
    code = precompiled.read_bytes() if precompiled.exists() else kernel_cache.fetch(symbol)
    if code is None:
        status.on_compile()
        from dbscan_cli.native.compiler_process import compile_kernel

        code = compile_kernel(function, signature, symbol)
        kernel_cache.keep(symbol, code)
    with _linking:
        if symbol not in _addresses:  # another thread may have linked it already
            _linker().add_object_file(llvm.ObjectFileRef.from_data(code))
            _linker().finalize_object()
            _addresses[symbol] = _linker().get_function_address(symbol)
    entry = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(_addresses[symbol])
    # numba's calling convention starts with pointers for the result and for an exception.
    unused = (ctypes.c_void_p * 2)()
    return lambda block: entry(unused, unused, block)
