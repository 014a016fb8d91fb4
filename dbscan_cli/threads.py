"""The one thread pool. Its work is numpy, Arrow and compiled kernels, which all release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from itertools import islice
from operator import length_hint
from threading import current_thread
from typing import TYPE_CHECKING, Any, TypeVar

from dbscan_cli.progress import status

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

Item = TypeVar("Item")
Result = TypeVar("Result")

_POOL_NAME = "dbscan-pool"
_requested: int | None = None


def set_threads(count: int | None) -> None:
    """None asks for all the cores that the process may use."""
    global _requested
    _requested = count


def thread_count() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _requested or allowed or 1


@cache
def _pool(size: int) -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(size, _POOL_NAME)


def submit(function: Callable[..., Result], *args: Any) -> "Future[Result]":
    return _pool(thread_count()).submit(function, *args)


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order. Only a few are computed ahead, so a slow consumer bounds the memory."""
    total, waiting = length_hint(items), iter(items)
    # A pool thread that waited for the pool could wait for ever.
    if total == 1 or current_thread().name.startswith(_POOL_NAME):
        yield from map(function, waiting)
        return
    running = deque(submit(function, item) for item in islice(waiting, 2 * thread_count()))
    done = 0
    while running:
        result = running.popleft().result()
        running.extend(submit(function, item) for item in islice(waiting, 1))
        done += 1
        if total:
            status.fraction = done / total
        yield result


def for_each(function: Callable[[Item], object], items: Sequence[Item]) -> None:
    deque(in_parallel(function, items), maxlen=0)


def slices(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def serial_blas() -> AbstractContextManager[Any]:
    """Matrix products run side by side on the pool; BLAS threads inside each would fight them."""
    already = os.environ.get("OPENBLAS_NUM_THREADS") == os.environ.get("OMP_NUM_THREADS") == "1"
    return nullcontext() if already else _blas().limit(limits=1)
