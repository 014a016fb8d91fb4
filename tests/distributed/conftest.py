import subprocess
import sys
from contextlib import contextmanager

import pytest
from distributed import Client


@contextmanager
def two_workers(folder):
    private = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        "s.json",
    ]
    worker = ["worker", "--nthreads", "1", "--no-nanny", "--local-directory", "spill"]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *command, *private], cwd=folder, stderr=subprocess.DEVNULL)
        for command in (["scheduler", "--port", "0"], worker, worker)
    ]
    try:
        with Client(scheduler_file=str(folder / "s.json"), timeout=90) as client:
            client.wait_for_workers(2, timeout=90)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """A scheduler with two workers, for tests that leave it as it is."""
    with two_workers(tmp_path_factory.mktemp("cluster")) as (client, _):
        yield client


@pytest.fixture
def own_cluster(tmp_path_factory):
    """A client and the processes of two workers, for a test that harms them."""
    with two_workers(tmp_path_factory.mktemp("cluster")) as started:
        yield started
