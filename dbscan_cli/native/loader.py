"""Loads a kernel's machine code into the process, from the cache or else from the compiler."""

import ctypes
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from dbscan_cli.native import cache as kernel_cache
from dbscan_cli.native import fingerprint
from dbscan_cli.native.arguments import Signature
from dbscan_cli.progress import status
from dbscan_cli.threads import register_at_fork

_addresses: dict[str, int] = {}  # of the kernels that are linked, by symbol
# A fork waits for this lock, so that no child inherits a half-linked kernel or a held LLVM lock.
_linking = threading.Lock()
register_at_fork(before=_linking.acquire, after_in_parent=_linking.release, after_in_child=_linking.release)


@cache
def _processor() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def target_machine() -> Any:
    """Returns LLVM's description of this processor."""
    name, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=2, codemodel="jitdefault", jit=True)


@cache
def _linker() -> Any:
    machine = target_machine()
    return llvm.create_mcjit_compiler(llvm.parse_assembly("", llvm.create_context()), machine)


def load(function: Callable[..., None], signature: Signature) -> Callable[[int], None]:
    """Returns the compiled kernel, which takes the address of a block of packed arguments."""
    with _linking:
        machine = llvm.llvm_version_info, _processor()
    symbol = f"{function.__name__}_{fingerprint.of_function(function)}{fingerprint.of_variant(signature, machine)}"
    code = kernel_cache.fetch(symbol)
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
