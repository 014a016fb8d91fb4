"""The manifold method beside EVōC, UMAP with hdbscan, and K-Means: quality, speed and the search's recall.

DBSCAN_TOPIC_SETS names a folder of labelled sets, each with a column `label`: Parquet files with a column
`embedding`, and CSV files of numbers. Each subfolder gets its own table. The peers run where they are installed: in
this interpreter, or in the one that DBSCAN_PEER_PYTHON names, which also needs pyarrow.
"""

import os
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path

import inputs
import numpy as np
import polars as pl
from measure import DATA, DBSCAN, HERE, side_by_side, table
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.manifold.gaps import NEIGHBOURS
from dbscan_cli.engine.manifold.neighbours import InvertedFile, exact_nearest, k_means_cells
from dbscan_cli.engine.manifold.reduce import Reducer, distinct_rows, sample_of
from dbscan_cli.engine.metrics import L2, Metric

PEER_PYTHON = os.environ.get("DBSCAN_PEER_PYTHON", sys.executable)
PEERS = {"EVōC": "evoc", "UMAP + hdbscan": "umap"}
SEEDS = range(5)
_MOST_UMAP_ROWS = 40_000


@cache
def _is_installed(peer):
    return not subprocess.run([PEER_PYTHON, "-c", f"import {peer}, pyarrow"], capture_output=True).returncode


def _peer(peer, source, metric="cosine"):
    return shlex.join([PEER_PYTHON, str(HERE / "topics_peers.py"), peer, metric, str(source), "theirs.parquet"])


def _ours(source, options="--metric cosine"):
    return f"{DBSCAN} cluster {shlex.quote(str(source))} --method manifold {options} -q -o ours.parquet"


def _scores(path):
    """Returns the AMI of each contender on one set, and then of ours with each seed. Noise counts as one label."""
    is_embedding = path.suffix == ".parquet"
    frame = pl.read_parquet(path) if is_embedding else pl.read_csv(path).drop_nulls()
    truth, classes = frame["label"].to_numpy(), frame["label"].n_unique()
    if is_embedding:
        vectors = np.stack(frame["embedding"].to_numpy())  # lists, or arrays of a fixed size
    else:
        vectors = frame.drop("label").to_numpy().astype(float)
        vectors = (vectors - vectors.mean(axis=0)) / np.where(vectors.std(axis=0) > 0, vectors.std(axis=0), 1)
    DATA.mkdir(parents=True, exist_ok=True)
    pl.DataFrame({"embedding": vectors}).write_parquet(DATA / "topics.parquet")
    metric = "cosine" if is_embedding else "euclidean"

    def score(command, output="ours.parquet"):
        (DATA / output).unlink(missing_ok=True)
        subprocess.run(command, shell=True, cwd=DATA, check=True, capture_output=True)
        return adjusted_mutual_info_score(truth, pl.read_parquet(DATA / output)["cluster"])

    def ours(options):
        return score(_ours("topics.parquet", f"--metric {metric} {options}"))

    by_seed = [ours(f"--seed {seed}") for seed in SEEDS]
    peers = [
        score(_peer(peer, "topics.parquet", metric), "theirs.parquet") if _is_installed(peer) else np.nan
        for peer in PEERS.values()
    ]
    k_means = adjusted_mutual_info_score(truth, KMeans(classes, n_init=10, random_state=0).fit_predict(vectors))
    told = ours(f"--n-clusters {classes} --assign-noise")
    return [by_seed[0], ours("--assign-noise"), *peers, told, k_means, *by_seed]


def _quality_rows(paths):
    def row(name, scores):
        by_seed = scores[-len(SEEDS) :]
        cells = ["" if np.isnan(score) else f"{score:.3f}" for score in scores[: -len(SEEDS)]]
        return [name, *cells, f"{min(by_seed):.3f} to {max(by_seed):.3f}"]

    every = []
    for path in paths:
        every.append(_scores(path))
        yield row(path.stem, every[-1])
    yield row("Mean", np.mean(every, axis=0))


def run():
    if not (folder := os.environ.get("DBSCAN_TOPIC_SETS")):
        print("Set DBSCAN_TOPIC_SETS to a folder of labelled sets.\n")
        return
    paths = sorted(path for path in Path(folder).rglob("*") if path.suffix in (".parquet", ".csv"))
    for parent in sorted({path.parent for path in paths}):
        header = [f"AMI, {parent.name}", "Ours", "Noise assigned", *PEERS, "Ours, told K", "K-Means", "Five seeds"]
        table(header, _quality_rows([path for path in paths if path.parent == parent]))


def _recalls(source):
    """Returns the share of the nearest 5, and of all the graph's neighbours, that are found among the projections."""
    cloud = Cloud(pl.read_parquet(DATA / source)["embedding"].to_numpy(), Metric.COSINE)
    rows = distinct_rows(cloud, np.arange(len(cloud)))[0]
    vectors = Reducer.fit(cloud, rows).apply(cloud, rows)
    queries = sample_of(vectors, 1000).copy()
    found = InvertedFile(vectors, k_means_cells(vectors, L2), L2).nearest(queries, NEIGHBOURS + 1).points
    exact = exact_nearest(vectors, queries, NEIGHBOURS + 1, L2).points[:, 1:]  # the first is the query itself
    is_found = (exact[:, :, None] == found[:, None, :]).any(axis=2)
    return float(is_found[:, :5].mean()), float(is_found.mean())


def _speed_row(rows, peers):
    source = inputs.falling_spectrum(rows)
    peers = [peer for peer in peers if _is_installed(peer) and (peer != "umap" or rows <= _MOST_UMAP_ROWS)]
    ours, *theirs = side_by_side(_ours(source), *(_peer(peer, source) for peer in peers))
    seconds = {peer: run.seconds for peer, run in zip(peers, theirs, strict=True)}
    return [rows, ours.seconds, ours.megabytes, *(seconds.get(peer, "") for peer in PEERS.values()), *_recalls(source)]


def _speed_table(sizes, peers):
    _speed_row(20_000, [peer for peer in peers if peer == "evoc"])  # fills the caches of compiled code
    header = ["384-D vectors", "Seconds", "Peak MB", *PEERS, "Recall of 5", f"Recall of {NEIGHBOURS}"]
    table(header, (_speed_row(rows, peers) for rows in sizes))


def run_speed():
    _speed_table([40_000, 200_000], PEERS.values())


def run_million():
    _speed_table([100_000, 1_000_000], [])


def run_tables():
    """Times narrow tables that are fitted on a sample."""

    def row(rows, dims):
        (ours,) = side_by_side(_ours(inputs.blobs(rows, "parquet", dims), ""))
        return [f"{rows:,} x {dims}", ours.seconds, ours.megabytes]

    table(["Table", "Seconds", "Peak MB"], (row(*shape) for shape in [(400_000, 8), (2_000_000, 6)]))
