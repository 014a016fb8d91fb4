"""Waits for Dask's futures, with progress, and not for ever."""

from collections.abc import Sequence
from contextlib import suppress
from time import monotonic, sleep
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import Client, Future

from dbscan_cli.errors import DataError
from dbscan_cli.progress import status

_RESTART_TIME = "30s"  # in which a worker that died may come back
_FETCH_SECONDS = 60


def results_of(client: Client, futures: Sequence[Future], also_watch: Sequence[Future]) -> list[Any]:
    """Returns the results in order, so that of several bad rows it is the first that is reported."""
    watched = [*also_watch, *futures]
    workers = _WorkerWatch(client)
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
        workers.check()
    return results


class _WorkerWatch:
    """Fails once the cluster has been without workers for a while. Dask's own setting for that is heeded."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._patience = parse_timedelta(dask.config.get("distributed.scheduler.no-workers-timeout") or _RESTART_TIME)
        self._asked = self._seen = monotonic()

    def check(self) -> None:
        if monotonic() - self._asked < 1:
            return
        self._asked = monotonic()
        if self._client.nthreads():
            self._seen = self._asked
        elif self._asked - self._seen > self._patience:
            raise DataError(f"Every worker was lost, and none came back in {self._patience:g} s. See their logs.")
