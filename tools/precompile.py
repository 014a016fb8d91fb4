"""Compiles every kernel, and links the shared libraries. Usage: python -m tools.precompile [FOLDER]

Without a folder, it updates the checkout's library, for this processor alone. With one, it builds a wheel's libraries
in FOLDER/PLATFORM, for every level of processor. PLATFORM is DBSCAN_PLATFORM, or else this machine's.

A kernel's argument types are known only from a call, so the engine is first run on a few points with its kernels
interpreted. `tests/native/test_precompile.py` checks that this reaches every kernel.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import numpy as np

from dbscan_cli.diagnostics import collecting_warnings
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import Clustering
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.kdtree.search import KDTreeSearch
from dbscan_cli.engine.membership import memberships
from dbscan_cli.engine.methods import kmeans_solver
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.engine.methods.hdbscan import HDBSCAN
from dbscan_cli.engine.methods.kmeans import KMeans
from dbscan_cli.engine.methods.manifold import Manifold
from dbscan_cli.engine.methods.multi_density import MultiDensity
from dbscan_cli.engine.methods.stops import Stops
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.nearest import nearest_labels
from dbscan_cli.engine.pairwise.numbering import IdNumbers, Texts, text_hashes
from dbscan_cli.engine.scores.dbcv import dbcv
from dbscan_cli.engine.scores.silhouette import silhouettes
from dbscan_cli.engine.suggest.rule import suggest_eps
from dbscan_cli.engine.wide.search import WideSearch
from dbscan_cli.io.formats.csv.dialect import Dialect
from dbscan_cli.io.formats.csv.kernels import parse_plain_numbers, with_labels
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.native.arguments import pack
from dbscan_cli.native.loader import LIBRARIES, SUFFIXES, host_level
from dbscan_cli.native.runtime import Kernel, interpreted
from dbscan_cli.threads import thread_count
from tools.toolchain import TARGETS, host_tag, link, object_files

MOST_PROCESSES = 4  # each imports numba, and compiles the shared helper functions again


def run_every_kernel():
    random, rows = np.random.default_rng(0), np.arange(60)
    cloud = Cloud(random.random((len(rows), 2)))
    for points in (cloud, replace(cloud, weights=np.ones(len(rows)))):
        index = NeighborIndex(points, KDTreeSearch(points))
        DBSCAN(eps=0.15).fit(index).nearest_cores.nearest_clusters(rows > 0)
        memberships(MultiDensity(eps=0.15).fit(index))
        HDBSCAN().fit(index)
    suggest_eps(index, 5)
    lattice = Cloud(rows[:, None] * 1.0)  # for ties
    nearest_labels(KDTreeSearch(lattice), (rows % 2 - 1).astype(np.int32), rows % 2 == 0, lattice.radius(2))
    halves = Clustering((rows % 2).astype(np.int32), 2)
    silhouettes(cloud, halves, seed=0)
    dbcv(cloud, halves, seed=0)
    with patch.object(kmeans_solver, "_sample_size", lambda _: 29):
        KMeans(n_clusters=1, n_init=1).fit(NeighborIndex(cloud))
    for times in (rows, rows / 2):
        Stops(eps=0.5, min_duration=2).fit(NeighborIndex(replace(cloud, times=times)))
    Manifold().fit(NeighborIndex(Cloud(random.random((30, 3)) + rows[:30, None] % 2 * 9))).layout()
    DBSCAN(eps=0.5).fit(NeighborIndex(Cloud(np.eye(3), Metric.JACCARD)))
    ids = Texts(np.zeros(1, np.int8), np.arange(2))
    IdNumbers().add(ids, ids, np.stack([text_hashes(ids)] * 2))
    WideSearch(Cloud(random.random((40, 32)))).k_distances(5)
    record = Piece(np.frombuffer(b"1\n", np.uint8), np.array([0, 2], np.int32), "", range(1))
    parse_plain_numbers(record, Dialect(), 1, [0], np.empty((1, 1)), 0)
    with_labels(record.data, np.arange(2), ",", np.zeros(1, np.int32), np.zeros(1, np.int8), ["core"])


def kernel_calls():
    """Returns the module, name and argument types of each kernel that the engine calls."""
    calls, call = {}, Kernel.__call__

    def recording(kernel, tasks, *args):
        found = kernel.function.__module__, kernel.function.__name__, pack(args, [])
        calls[repr(found)] = found
        call(kernel, tasks, *args)

    with patch.object(Kernel, "__call__", recording), interpreted(), collecting_warnings():
        run_every_kernel()
    return list(calls.values())


def build(folder, target, levels):
    with ProcessPoolExecutor(min(thread_count(), MOST_PROCESSES), get_context("spawn")) as pool:
        jobs = [pool.submit(object_files, *call, target, levels) for call in kernel_calls()]
        objects = [job.result() for job in jobs]
    suffix = SUFFIXES[target.system]
    for earlier in folder.glob(f"*{suffix}"):
        earlier.unlink()
    for level in levels:
        link([paths[level] for paths in objects], target, folder / f"kernels-{level}{suffix}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        tag = os.environ.get("DBSCAN_PLATFORM") or host_tag()
        build(Path(sys.argv[1], tag), TARGETS[tag], TARGETS[tag].levels)
    else:
        build(LIBRARIES, TARGETS[host_tag()], [host_level()])
