"""Computes cache keys from everything that affects a kernel's machine code, so stale code is never loaded."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from dbscan_cli.native.arguments import Signature


@cache
def of_function(function: Callable[..., Any]) -> str:
    """Returns a checksum of the function, the functions and constants that it uses, and the compiler's source."""
    return f"{zlib.crc32(repr(_describe(function, set())).encode(), _of_compiler()):08x}"


def of_variant(signature: Signature, machine: object) -> str:
    """Returns a checksum of the arguments' types and of the machine."""
    return f"{zlib.crc32(repr((_describe(signature, set()), machine)).encode()):08x}"


@cache
def _of_compiler() -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def _describe(value: Any, seen: set[FunctionType]) -> Any:
    """Returns nested lists whose repr is the same in every process."""
    if isinstance(value, FunctionType):
        if value in seen or value.__module__.startswith(__package__):  # native/ is hashed as source
            return value.__name__
        seen.add(value)
        names = value.__code__.co_names
        used = [value.__globals__[name] for name in names if name in value.__globals__]
        for module in [each for each in used if isinstance(each, ModuleType)]:
            used += [vars(module)[name] for name in names if name in vars(module)]
        return _describe([value.__code__, value.__defaults__, used], seen)
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, _describe(value.co_consts, seen)]
    if isinstance(value, tuple | list):
        return [_describe(item, seen) for item in value]
    if isinstance(value, type):
        return [value.__name__, getattr(value, "_fields", None), getattr(value, "_field_defaults", None)]
    if isinstance(value, ModuleType):
        return value.__name__
    return repr(value)
