"""The one policy for a kernel that cannot be compiled or loaded: warn once, and get the same result without it.

By default the kernel is interpreted. Code that has a faster alternative in numpy says so with `if_compilable`:

    with if_compilable():
        return with_kernels()
    return with_numpy()
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from dbscan_cli.diagnostics import warn
from dbscan_cli.errors import CompileError

_has_alternative = ContextVar("has_alternative", default=False)
_first_reason = ""


@contextmanager
def if_compilable() -> Iterator[None]:
    """Leaves the block early if one of its kernels cannot be compiled, so that the code after it can take over."""
    token = _has_alternative.set(True)
    try:
        with suppress(CompileError):
            yield
    finally:
        _has_alternative.reset(token)


def record_failure(error: Exception) -> None:
    """Remembers why compiling failed. Only the first reason is kept, so that a run's warnings merge into one."""
    global _first_reason
    _first_reason = _first_reason or (error.problem if isinstance(error, CompileError) else str(error))


def fall_back() -> None:
    """Warns, and leaves the enclosing `if_compilable` block. Without one it returns, and the kernel is interpreted."""
    error = CompileError(_first_reason)
    warn(f"{error} This run is slower, with the same results.", urgent=True)
    if _has_alternative.get():
        raise error
