"""The engine shares a process politely: with other callers, across a fork, and within a container's quota."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from searches import lumpy, outcome
from threadpoolctl import threadpool_info, threadpool_limits

from dbscan_cli import threads
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.kdtree.search import KDTreeSearch
from dbscan_cli.engine.methods.dbscan import dbscan
from dbscan_cli.engine.wide.search import WideSearch
from dbscan_cli.progress import Status, reporting, status


def clustered(seed):
    kind = KDTreeSearch if seed % 2 else WideSearch
    return outcome(dbscan(kind(Cloud(lumpy(4000, 3, seed))), 0.4, 5))


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_each_caller_has_its_own_limit_and_status_on_the_pool():
    together = threading.Barrier(2, timeout=60)

    def call(count):
        with threads.limit(count), reporting(Status()):
            status.begin(f"stage {count}")
            together.wait()
            return set(threads.in_parallel(lambda _: (threads.thread_count(), status.stage), range(9)))

    with ThreadPoolExecutor(2) as callers:
        assert list(callers.map(call, [3, 5])) == [{(3, "stage 3")}, {(5, "stage 5")}]


def test_several_callers_at_once():
    with ThreadPoolExecutor(4) as callers:
        assert list(callers.map(clustered, range(8))) == list(map(clustered, range(8)))


def test_blas_is_restored_when_the_last_caller_leaves(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    threads._blas.cache_clear()  # other tests may have loaded another BLAS since
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        first, second = threads.serial_blas(), threads.serial_blas()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() <= {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.posix
def test_a_child_forked_while_another_thread_clusters():
    expected, stop = [clustered(0), clustered(1)], threading.Event()

    def keep_busy():
        while not stop.is_set():
            clustered(0)
            clustered(1)

    with ThreadPoolExecutor(1) as other:
        busy = other.submit(keep_busy)
        try:
            for _ in range(3):
                with multiprocessing.get_context("fork").Pool(1) as child:
                    assert child.map_async(clustered, [0, 1]).get(timeout=120) == expected
        finally:
            stop.set()
        busy.result()


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "20000 100000", "cpu.max": "400000 100000"}, 1),
        ("3:cpu,cpuacct:/docker/1f", {"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ("3:cpu:/\n0::/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_the_quota_of_a_control_group(shell, membership, files, expected):
    shell.write("proc/self/cgroup", membership + "\n")
    for name, content in files.items():
        shell.write(f"sys/fs/cgroup/{name}", content + "\n")
    assert threads.cpu_quota(shell.folder) == expected


def test_the_quota_bounds_only_the_default(monkeypatch):
    monkeypatch.setattr(threads, "cpu_quota", lambda: 1)
    assert threads.thread_count() == 1
    with threads.limit(4):
        assert threads.thread_count() == 4
