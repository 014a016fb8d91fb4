"""Finds a kernel's machine code in the shared library that was built for this processor."""

import ctypes
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from dbscan_cli.errors import Failure
from dbscan_cli.native import fingerprint
from dbscan_cli.native.arguments import Signature

LIBRARIES = Path(__file__).with_name("precompiled")  # filled when the package is built
SUFFIXES = {"win32": ".dll", "darwin": ".dylib", "linux": ".so"}
_ROOT = Path(__file__).parents[2]


@cache
def host_level() -> str:
    """Returns the newest level of instructions that this processor can run, among those that we compile for."""
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    features = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    # numpy names whole levels from version 2.4 on, and single features before that.
    if features & {"X86_V4", "AVX512_SKX"}:
        return "x86-64-v4"
    if "X86_V3" in features or features >= {"AVX2", "FMA3"}:
        return "x86-64-v3"
    return "baseline"


def library_path(name: str = "kernels") -> Path:
    return LIBRARIES / f"{name}-{host_level()}{SUFFIXES[sys.platform]}"


@cache
def _open(path: Path) -> ctypes.CDLL:
    return ctypes.CDLL(str(path))


def load(function: Callable[..., None], signature: Signature) -> Callable[[int], None]:
    """Returns the compiled kernel, which takes the address of a block of packed arguments."""
    symbol, path = fingerprint.symbol_of(function, signature), library_path()
    if not path.exists() or not hasattr(_open(path), symbol):
        path = _compile_in_checkout(function, signature, symbol)
    entry = _open(path)[symbol]
    entry.argtypes, entry.restype = [ctypes.c_void_p] * 3, None
    # numba's calling convention starts with pointers for the result and for an exception.
    unused = (ctypes.c_void_p * 2)()
    return lambda block: entry(unused, unused, block)


def _compile_in_checkout(function: Callable[..., None], signature: Signature, symbol: str) -> Path:
    """Returns a library of one kernel that was written or edited after the build."""
    import os
    import pickle
    import subprocess

    if not (_ROOT / "tools" / "compile_edited.py").exists():
        raise Failure(f"{library_path()} lacks the kernel {symbol}. Install dbscan-cli again, for this platform.")
    if not library_path(symbol).exists():
        request = pickle.dumps((function.__module__, function.__name__, signature, symbol))
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        command = [sys.executable, "-m", "tools.compile_edited"]
        done = subprocess.run(command, input=request, cwd=_ROOT, env=environment, capture_output=True)
        if done.returncode:
            problem = f"Cannot compile the edited kernel {function.__name__}, which needs the extra [kernels]"
            raise Failure(f"{problem}:\n{done.stderr.decode(errors='replace')}")
    return library_path(symbol)
