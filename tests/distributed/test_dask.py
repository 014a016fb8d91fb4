"""The run on Dask gives one machine's labels."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from command import BIN, DBSCAN
from distributed import Client
from hypothesis import given
from hypothesis import strategies as st
from problems import cloud_of, problems

from dbscan_cli.distributed import parts
from dbscan_cli.distributed.space import cut_space, route
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.methods.dbscan import Border
from dbscan_cli.engine.run import Engine, Parameters


def in_parts(cloud, parameters, most):
    """All but Dask itself. Returns the labels, the core flags and the number of parts."""
    gates = [(cloud.groups, 0), (cloud.times, 2 * cloud.time_eps)]
    placed = np.array([*cloud.positions(slice(None)).T, *(values for values, _ in gates if values is not None)], float)
    halos = [2 * cloud.reach(parameters.eps).radius] * cloud.dims + [
        halo for values, halo in gates if values is not None
    ]
    routed = list(route(cut_space(placed, np.array(halos, float), most), placed))
    shared = np.bincount(np.concatenate([rows for _, rows, _ in routed])) > 1
    # A shuffle keeps no order.
    found = [
        parts.cluster_part(parts.Part(cloud.take(rows[::-1]), rows[::-1], owned[::-1], shared[rows[::-1]]), parameters)
        for _, rows, owned in routed
    ]
    merge = parts.merge_seams([local.seam for local in found])
    numbering = parts.number_clusters(
        [parts.tally(local, merge) for local in found], merge, parameters.min_cluster_size
    )
    labels, core = np.full(len(cloud), -9), np.zeros(len(cloud), bool)
    for local in found:
        labels[local.rows], core[local.rows] = numbering.numbers[parts.resolve(local, merge)], local.core
    return labels.tolist(), (core & (labels >= 0)).tolist(), len(routed)


def assert_as_one_machine(cloud, parameters, most):
    whole = Engine(cloud).run(parameters).clustering
    labels, core, count = in_parts(cloud, parameters, most)
    assert (labels, core) == (whole.labels.tolist(), whole.core.tolist())
    return count


@given(problems(), st.sampled_from(Border), st.sampled_from([1, 6]), st.integers(2, 12))
def test_tiny_parts(problem, border, min_cluster_size, most):
    assert_as_one_machine(
        cloud_of(problem),
        Parameters(
            eps=float(problem.eps), min_samples=problem.min_samples, border=border, min_cluster_size=min_cluster_size
        ),
        most,
    )


@pytest.mark.parametrize("border", Border)
def test_snakes_ties_and_contested_borders_on_the_cuts(border):
    rng = np.random.default_rng(0)
    snake = [(x, y) for y in range(41) for x in range(40) if y % 4 == 0 or x == (39 if y % 8 < 4 else 0)]
    lattice = rng.integers(45, size=(1700, 2)) + np.array([60, 0])
    cloud = Cloud(rng.permutation(np.concatenate([snake, snake, lattice])) / 10)
    parameters = Parameters(eps=0.1, min_samples=5, border=border)
    assert assert_as_one_machine(cloud, parameters, 30) > 60
    assert assert_as_one_machine(cloud, replace(parameters, min_cluster_size=12), 300) > 8


def write_tracks(shell, rows=30_000):
    rng = np.random.default_rng(0)
    for day in (1, 2, 3):
        table = {
            "lat": rng.uniform(-0.1, 0.1, rows),
            "lon": (rng.uniform(179.9, 180.1, rows) + 180) % 360 - 180,
            "t": pa.array(rng.integers(10**7, size=rows), pa.timestamp("ms")),
            "van": rng.choice(["a", "b"], rows),
            "w": pa.array(rng.integers(3, size=rows), mask=rng.random(rows) < 0.01),
        }
        shell.write(f"tracks/day={day}/part.parquet", table)


def assert_same_output(shell, options, folder):
    alone = shell(f"cluster tracks {options} -o alone.parquet --report -").json
    assert shell.parquet(folder).equals(shell.parquet("alone.parquet"))
    spread = json.loads((shell / "r.json").read_text())
    assert alone["clusters"] > 10 and spread["parts"] > 1
    assert all(
        spread[key] == alone[key] for key in ("rows", "clusters", "core", "border", "noise", "skipped", "largest")
    )


def test_local_workers_with_every_option(shell):
    write_tracks(shell)
    options = (
        "--eps 250m --by van --time t --time-eps 30min --weight w --on-invalid skip --border first --min-cluster-size 9"
    )
    shell.write("out/part-0000009.parquet", "of an earlier run")
    shell.write("out/_DBSCAN_CLI", "part-0000009.parquet\n")
    shell(f"cluster tracks {options} --scheduler local -j 2 -o out --report r.json")
    assert_same_output(shell, options, "out")


@contextmanager
def two_workers(shell):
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
        subprocess.Popen([BIN / "dask", *command, *private], cwd=shell.folder, stderr=subprocess.DEVNULL)
        for command in (["scheduler", "--port", "0"], worker, worker)
    ]
    try:
        with Client(scheduler_file=str(shell / "s.json"), timeout=90) as client:
            client.wait_for_workers(2, timeout=90)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_real_scheduler_survives_a_killed_worker(shell):
    write_tracks(shell, 200_000)
    options = "--eps 0.002 --metric chebyshev --scale standard -m 350"
    with two_workers(shell) as (client, workers):
        line = f"cluster tracks {options} --scheduler {client.scheduler.address} -o out --report r.json"
        process = subprocess.Popen([DBSCAN, *line.split()], cwd=shell.folder, stderr=subprocess.PIPE)
        while not any(str(key).startswith("cluster") for keys in client.has_what().values() for key in keys):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        workers[0].kill()
        assert process.poll() is None
        assert process.wait(180) == 0, process.stderr.read()
        assert_same_output(shell, options, "out")

        shell.write("bad.parquet", {"x": [1.0] * 2000 + [None]})
        shell.fails(f"cluster bad.parquet --eps 1 --scheduler {client.scheduler.address} -o out", "", 1, "row 2001")
        client.run(lambda: sys.modules["dbscan_cli"].__dict__.update(__version__="0.0.1"))
        shell.fails(line, "", 1, "has dbscan-cli 0.0.1")


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("in.parquet -o out", 2, ["--eps"]),
        ("in.parquet --eps 1", 2, ["-o FOLDER"]),
        ("in.parquet --eps 1 -o out --metric cosine", 2, ["cosine"]),
        ("in.parquet --eps 1 -o out --add size", 2, ["--add"]),
        ("sample_data/moons.csv --eps 1 -o out", 2, ["only Parquet"]),
        ("in.parquet --eps 1 -o out --time t --time-eps 1d", 1, ["--time-format"]),
        ("in.parquet --eps 1 -o mine", 2, ["no earlier run wrote"]),
        ("in.parquet --eps 1 -o .", 2, ["overlaps the input"]),
        ("in.parquet --eps 1 -o out --scheduler tcp://127.0.0.1:1", 1, ["No Dask scheduler"]),
    ],
)
def test_refusals(shell, options, code, words):
    shell.write("in.parquet", {"x": [1.0], "t": ["13/01/2024"]})
    shell.write("mine/notes.txt", "keep")
    shell.fails(f"cluster --scheduler local {options}", "", code, *words)


def test_a_missing_extra(shell):
    shell.write("in.parquet", {"x": [1.0]})
    script = "import sys; sys.modules['dask'] = None; from dbscan_cli.__main__ import main; main()"
    assert (
        "[dask]" in shell.bash(f'python -c "{script}" cluster in.parquet --eps 1 --scheduler local -o out', code=1).err
    )
