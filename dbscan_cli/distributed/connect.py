"""Reaches or starts a Dask cluster, and checks that it can do the work."""

import errno
import logging
import multiprocessing
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager

import dask
from distributed import Client, KilledWorker, LocalCluster
from distributed.comm import CommClosedError

from dbscan_cli import __version__
from dbscan_cli.errors import DataError, UsageError, printable, quoted
from dbscan_cli.interrupts import on_interrupt
from dbscan_cli.progress import status
from dbscan_cli.threads import thread_count

_PATIENCE = 5  # seconds
_LOOPBACK = "127.0.0.1"


@contextmanager
def connected(address: str) -> Iterator[Client]:
    """Yields a client, and turns Dask's failures into messages."""
    status.begin("Starting the workers" if address == "local" else "Reaching the scheduler")
    logging.disable(logging.CRITICAL)
    warnings.simplefilter("ignore")
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"dataframe.convert-string": False}))
        client = stack.enter_context(
            Client(stack.enter_context(_local_cluster())) if address == "local" else _reach(address)
        )
        try:
            yield client
        except KilledWorker as error:
            raise DataError(
                "Workers kept dying on one part, most likely out of memory. Give each more, or lower --eps."
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise DataError(f"Lost the scheduler at {printable(address)}, or one of its workers.") from error
        except OSError as error:
            # The shuffle's own error has no public name, and no number.
            if error.errno != errno.ENOSPC and "disk space" not in str(error):
                raise
            raise DataError(
                "A worker's disk is full. Point TMPDIR, or its --local-directory, to a larger one."
            ) from error


@contextmanager
def _local_cluster() -> Iterator[LocalCluster]:
    """Yields a worker for each thread. Dask shares the memory among them, within a container's limit."""
    os.environ["PYTHONWARNINGS"] = "ignore"  # or, after Ctrl-C, multiprocessing lists what it cleaned up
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


def _reach(address: str) -> Client:
    try:
        client = Client(address, timeout=_PATIENCE)
    except ValueError as error:
        raise UsageError(
            f"--scheduler takes local or an address such as tcp://host:8786, not {quoted(address)}."
        ) from error
    except OSError as error:
        raise DataError(
            f"No Dask scheduler answers at {printable(address)}. Start one, or pass --scheduler local."
        ) from error
    try:
        client.wait_for_workers(1, timeout=_PATIENCE)
    except TimeoutError as error:
        client.close()
        raise DataError(
            f"The scheduler at {printable(address)} has no workers. Start some with `dask worker`."
        ) from error
    return client


def _probe() -> Callable[..., str | None]:
    """Returns a check of one machine. Being nested, it is sent by value and runs where this package is missing."""

    def probe(version: str, inputs: Sequence[str], output: str | None) -> str | None:
        import importlib
        import os

        try:
            installed = importlib.import_module("dbscan_cli").__version__
            importlib.import_module("dbscan_cli.distributed.run")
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

    return probe


def check_cluster(client: Client, inputs: Sequence[str], output: str) -> None:
    """Fails unless every machine has this version, and every worker can reach the files."""
    problems = {
        f"The worker at {name}": found for name, found in client.run(_probe(), __version__, inputs, output).items()
    }
    if not any(problems.values()):
        problems["The scheduler"] = client.run_on_scheduler(_probe(), __version__, (), None)
    for who, problem in problems.items():
        if problem:
            raise DataError(printable(f"{who} {problem}."))
