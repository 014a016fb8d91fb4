"""Connects to a Dask cluster or starts a local one, checks its machines, and waits for results."""

import errno
import logging
import multiprocessing
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from time import monotonic, sleep
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import Client, Future, KilledWorker, LocalCluster
from distributed.comm import CommClosedError

from dbscan_cli import __version__
from dbscan_cli.errors import DataError, UsageError, printable, quoted
from dbscan_cli.interrupts import on_interrupt
from dbscan_cli.progress import status
from dbscan_cli.threads import thread_count

_CONNECT_SECONDS, _FETCH_SECONDS = 5, 60
_NO_WORKERS_TIMEOUT = "30s"  # time for a worker that died to restart
_LOOPBACK = "127.0.0.1"


@contextmanager
def connected(address: str) -> Iterator[Client]:
    """Yields a client, and turns Dask's failures into messages."""
    status.begin("Starting the workers" if address == "local" else "Connecting to the scheduler")
    logging.disable(logging.CRITICAL)
    warnings.simplefilter("ignore")
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"dataframe.convert-string": False}))
        local = stack.enter_context(_local_cluster()) if address == "local" else None
        client = stack.enter_context(_connect(address) if local is None else Client(local))
        try:
            yield client
        except KilledWorker as error:
            raise DataError(
                "Workers kept dying on one part, most likely out of memory. Give each more, or lower --eps."
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise DataError(f"Lost the scheduler at {printable(address)}, or one of its workers.") from error
        except OSError as error:
            # The shuffle's error for a full disk is a private class, and has no errno.
            if error.errno != errno.ENOSPC and type(error).__name__ != "P2POutOfDiskError":
                raise
            raise DataError(
                "A worker's disk is full. Point TMPDIR, or its --local-directory, to a larger one."
            ) from error


@contextmanager
def _local_cluster() -> Iterator[LocalCluster]:
    """Starts a cluster with a worker per thread. Dask divides the memory among them, within a container's limit."""
    os.environ["PYTHONWARNINGS"] = "ignore"  # otherwise, after Ctrl-C, multiprocessing lists what it cleaned up
    scratch = tempfile.mkdtemp(prefix="dbscan-dask-")

    def clean_up() -> None:
        for worker in multiprocessing.active_children():
            worker.kill()
            worker.join(0.2)
        shutil.rmtree(scratch, ignore_errors=True)

    try:
        with on_interrupt(clean_up), dask.config.set({"temporary-directory": scratch}):
            cluster = LocalCluster(
                n_workers=thread_count(),
                threads_per_worker=1,
                host=_LOOPBACK,
                dashboard_address=None,
                # The scheduler serves a few plain pages even without a dashboard.
                scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
                silence_logs=logging.CRITICAL,
            )
            with cluster:
                yield cluster
    finally:
        clean_up()


def _connect(address: str) -> Client:
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except ValueError as error:
        problem = f"--scheduler takes local or an address such as tcp://host:8786, not {quoted(address)}."
        raise UsageError(problem) from error
    except OSError as error:
        problem = f"No Dask scheduler answers at {printable(address)}. Start one, or pass --scheduler local."
        raise DataError(problem) from error
    try:
        client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
    except TimeoutError as error:
        client.close()
        problem = f"The scheduler at {printable(address)} has no workers. Start some with `dask worker`."
        raise DataError(problem) from error
    return client


def check_cluster(client: Client, inputs: Sequence[str], output: str | None) -> None:
    """Fails unless every machine has this version, and every worker can access the files that are not in S3."""

    # A nested function is pickled by value, so it also runs where this package is missing.
    def probe(version: str, inputs: Sequence[str], output: str | None) -> str | None:
        try:
            installed = import_module("dbscan_cli").__version__
            import_module("dbscan_cli.distributed.run")
        except ImportError as error:
            return f"lacks the package {error.name}. Install dbscan-cli[dask] there"
        if installed != version:
            return f"has dbscan-cli {installed}, not {version}. Install the same version there"
        for path in inputs:
            if not os.access(path, os.R_OK):
                return f"cannot read {path}. All machines need the files at the same path"
        if output and not os.access(output, os.W_OK):
            return f"cannot write beside the output, in {output}. All machines need that folder at the same path"
        return None

    for name, problem in client.run(probe, __version__, inputs, output).items():
        if problem:
            raise DataError(printable(f"The worker at {name} {problem}."))
    if problem := client.run_on_scheduler(probe, __version__, (), None):
        raise DataError(printable(f"The scheduler {problem}."))


def wait_for_results(client: Client, futures: Sequence[Future], also_watch: Sequence[Future]) -> list[Any]:
    """Shows progress until the futures are done, and fails if the cluster has no workers for too long.

    Results are collected in order, so that the first bad row of the table is the one reported.
    """
    timeout = parse_timedelta(dask.config.get("distributed.scheduler.no-workers-timeout") or _NO_WORKERS_TIMEOUT)
    last_check = last_seen = monotonic()
    watched = [*also_watch, *futures]
    results: list[Any] = []
    while len(results) < len(futures):
        future = futures[len(results)]
        if future.status == "error":
            raise future.exception()
        if future.done():
            with suppress(TimeoutError):  # the worker that held it may have died
                results.append(future.result(_FETCH_SECONDS))
        else:
            status.fraction = sum(other.done() for other in watched) / len(watched)
            sleep(0.03)
        if monotonic() - last_check >= 1:
            last_check = monotonic()
            if client.nthreads():
                last_seen = last_check
            elif last_check - last_seen > timeout:
                raise DataError(f"Every worker was lost, and none came back in {timeout:g} s. See their logs.")
    return results
