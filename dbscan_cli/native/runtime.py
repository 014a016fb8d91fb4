"""Marks functions as kernels, and runs them on the thread pool.

A kernel takes a task number, then what `arguments.py` can pack: numbers, C-ordered arrays, and named tuples of those.
It may index arrays and call `@inline` functions and the primitives of `lanes.py`. It may not allocate or raise.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import numpy as np

from dbscan_cli.native.arguments import NEXT_TASK, TASK_COUNT, Signature, pack
from dbscan_cli.native.loader import load
from dbscan_cli.progress import status
from dbscan_cli.threads import is_pool_thread, submit, thread_count

Parameters = ParamSpec("Parameters")
Function = TypeVar("Function", bound=Callable[..., Any])

COMPILED_FUNCTIONS: set[Callable[..., Any]] = set()
_is_interpreted = ContextVar("is_interpreted", default=False)


def inline(function: Function) -> Function:
    """Marks a helper function that kernels may call. It is inlined into them."""
    COMPILED_FUNCTIONS.add(function)
    return function


@contextmanager
def interpreted() -> Iterator[None]:
    """Runs kernels as plain Python inside the block: slowly, but with bounds checks and without compiling."""
    token = _is_interpreted.set(True)
    try:
        yield
    finally:
        _is_interpreted.reset(token)


class Kernel(Generic[Parameters]):
    """A function that runs as machine code, which is compiled once for each set of argument types."""

    def __init__(self, function: Callable[Concatenate[int, Parameters], None]) -> None:
        self.function = inline(function)
        self._loaded: dict[str, Callable[[int], None]] = {}  # by signature

    def __call__(self, tasks: int, /, *args: Parameters.args, **_: Parameters.kwargs) -> None:
        """Runs the function for each task number below `tasks`, in any order."""
        words = [0, tasks]
        signature = pack(args, words)
        if _is_interpreted.get():
            from dbscan_cli.native.interpreter import interpret

            interpret(self.function, tasks, args)
        else:
            _run(self._entry(signature), np.array(words, np.int64), args)

    def _entry(self, signature: Signature) -> Callable[[int], None]:
        key = repr(signature)
        if key not in self._loaded:
            self._loaded[key] = load(self.function, signature)
        return self._loaded[key]


def _run(entry: Callable[[int], None], block: np.ndarray, args: object) -> None:
    """Runs all tasks on the pool. On Ctrl-C it cancels them, and returns without waiting."""
    from concurrent.futures import wait

    def work(_kept_alive: object) -> None:
        entry(block.ctypes.data)

    if is_pool_thread():
        work(args)
        return
    tasks = int(block[TASK_COUNT])
    try:
        # The calling thread only waits, so that it can handle Ctrl-C and report progress.
        threads = [submit(work, args) for _ in range(min(thread_count(), tasks))]
        while wait(threads, timeout=0.1).not_done:
            status.fraction = max(0, block[NEXT_TASK] - len(threads)) / tasks
    finally:
        block[TASK_COUNT] = 0
