"""Runs work on a thread pool. The work is numpy, Arrow and compiled kernels, which all release the GIL.

Several threads may use this module at once, each with its own limit. A forked child gets a new pool.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import islice
from math import ceil
from operator import length_hint
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from dbscan_cli.progress import status

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

Item = TypeVar("Item")
Result = TypeVar("Result")

_POOL_NAME = "dbscan-pool"
_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
register_at_fork = getattr(os, "register_at_fork", lambda **_: None)  # Windows has no fork


@contextmanager
def limit(count: int | None) -> Iterator[None]:
    """Uses `count` threads for the work that this thread starts. None asks for all the cores that it may use."""
    if count is not None and count < 1:
        raise ValueError(f"The number of threads must be at least 1, not {count}.")
    token = _limit.set(count)
    try:
        yield
    finally:
        _limit.reset(token)


def thread_count() -> int:
    """Returns the current limit, or else the number of cores that the process may use."""
    if requested := _limit.get():
        return requested
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, cpu_quota() or cores)


@cache
def cpu_quota(root: Path = Path("/")) -> int | None:
    """Returns the process's cgroup CPU quota in cores, rounded up, or None if it has none."""
    try:
        memberships = os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines()
    except OSError:
        return None
    quotas = []
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if not controllers:  # version 2
            mount, files = root / "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, files = root / "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        # Every ancestor's quota applies too. A container often sees only its own group, at the top of the mount.
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # no such group here, or a quota of "max"
                quota, period = map(int, " ".join((mount / folder / name).read_text() for name in files).split())
                if quota > 0:
                    quotas.append(ceil(quota / period))
    return min(quotas, default=None)


@cache
def _pool(size: int) -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(size, _POOL_NAME)


def is_pool_thread() -> bool:
    """Returns whether the caller is a pool thread. Such a thread must not wait for the pool: it could deadlock."""
    return threading.current_thread().name.startswith(_POOL_NAME)


def submit(function: Callable[..., Result], *args: Any) -> "Future[Result]":
    """Starts the function on the pool, with the caller's context variables, such as its thread limit."""
    return _pool(thread_count()).submit(copy_context().run, lambda: function(*args))


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """A parallel, ordered `map`. It computes only a few results ahead, so a slow consumer does not fill memory."""
    total, waiting = length_hint(items), iter(items)
    if total == 1 or is_pool_thread():
        yield from map(function, waiting)
        return
    running = deque(submit(function, item) for item in islice(waiting, 2 * thread_count()))
    done = 0
    try:
        while running:
            result = running.popleft().result()
            running.extend(submit(function, item) for item in islice(waiting, 1))
            done += 1
            if total:
                status.fraction = done / total
            yield result
    finally:
        for future in running:
            future.cancel()


def for_each(function: Callable[[Item], object], items: Sequence[Item]) -> None:
    """Calls the function on every item, in parallel."""
    deque(in_parallel(function, items), maxlen=0)


def slices(length: int, size: int) -> list[slice]:
    """Cuts `range(length)` into slices of at most `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


class cached_property(Generic[Result]):
    """A lock-free `functools.cached_property`.

    In Python 3.11 the standard one shares a lock among all instances, which stalls threads and can hang a fork.
    """

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, _owner: type | None = None) -> Result:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_blas_lock = threading.RLock()  # the garbage collector may close a generator that is inside `serial_blas`
_blas_users: dict[object, Any] = {}  # every user maps to the first user's limiter, which holds the original setting


@contextmanager
def serial_blas() -> Iterator[None]:
    """Limits BLAS to one thread, since matrix products already run in parallel on the pool.

    The setting is process-wide, so the last caller to leave restores the value that the first one found.
    """
    if os.environ.get("OPENBLAS_NUM_THREADS") == os.environ.get("OMP_NUM_THREADS") == "1":
        yield
        return
    user, blas = object(), _blas()
    with _blas_lock:
        _blas_users[user] = next(iter(_blas_users.values()), None) or blas.limit(limits=1)
    try:
        yield
    finally:
        with _blas_lock:
            limiter = _blas_users.pop(user, None)
            if limiter and not _blas_users:
                limiter.restore_original_limits()


def _reset_in_child() -> None:
    """Forgets the parent's threads, which a fork does not copy."""
    global _blas_lock
    _pool.cache_clear()
    _blas_lock = threading.RLock()
    if _blas_users:
        _blas_users.popitem()[1].restore_original_limits()
        _blas_users.clear()


register_at_fork(after_in_child=_reset_in_child)
