"""Names a kernel's machine code after everything that affects it, so that stale code is never loaded.

The checksums are of source files, not of bytecode, so a wheel's precompiled kernels serve every version of Python.
"""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from dbscan_cli.native.arguments import Signature

_COMPILER = ("arguments.py", "compiler.py", "lanes.py", "lowering.py")


def symbol_of(function: Callable[..., Any], signature: Signature) -> str:
    """Returns the name of the kernel's entry point for these argument types."""
    return f"{function.__name__}_{of_function(function)}{_checksum(signature):08x}"


@cache
def of_function(function: Callable[..., Any]) -> str:
    """Returns a checksum of the function, the functions and constants that it uses, and the compiler's source."""
    compiler = [_of_file(Path(__file__).with_name(name)) for name in _COMPILER]
    return f"{_checksum([function, compiler]):08x}"


def _checksum(value: Any) -> int:
    return zlib.crc32(repr(_describe(value, set())).encode())


@cache
def _of_file(path: str | Path) -> int:
    return zlib.crc32(Path(path).read_bytes())


def _describe(value: Any, seen: set[FunctionType]) -> Any:
    """Returns nested lists whose repr is the same in every process."""
    if isinstance(value, FunctionType):
        if value in seen or value.__module__.startswith(__package__):
            return value.__name__
        seen.add(value)
        names = sorted(value.__code__.co_names)
        used = [value.__globals__[name] for name in names if name in value.__globals__]
        for module in [each for each in used if isinstance(each, ModuleType)]:
            used += [vars(module)[name] for name in names if name in vars(module)]
        return [value.__name__, _of_file(value.__globals__["__file__"]), _describe(used, seen)]
    if isinstance(value, tuple | list):
        return [_describe(item, seen) for item in value]
    if isinstance(value, type):
        return [value.__name__, getattr(value, "_fields", None), getattr(value, "_field_defaults", None)]
    if isinstance(value, ModuleType) or callable(value):
        return value.__name__
    return repr(value)
