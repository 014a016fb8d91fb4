"""The whole command beside the scripts in peers.py, start-up and files included."""

import json

import inputs
import polars as pl
from measure import DATA, DBSCAN, PEER, side_by_side, table

HEADER = ["Job", "Ours", "MB", "Peer", "MB", "Speed"]


def _row(job, ours, theirs):
    return [
        job,
        ours.seconds,
        ours.megabytes,
        theirs.seconds,
        theirs.megabytes,
        f"{theirs.seconds / ours.seconds:.2f}x",
    ]


def _labels(name):
    return (pl.read_parquet if name.endswith(".parquet") else pl.read_csv)(DATA / name, columns=["cluster"])["cluster"]


def _check_alike(suffix):
    """Border points may go to another cluster, but the clusters and the noise must be the same."""
    ours, theirs = _labels(f"ours.{suffix}"), _labels(f"theirs.{suffix}")
    assert ours.n_unique() == theirs.n_unique()
    assert ((ours < 0) == (theirs < 0)).all()


def plain():
    for rows, suffix in ((3000, "csv"), (10**6, "csv"), (10**6, "parquet"), (10**7, "csv"), (10**7, "parquet")):
        source, eps = inputs.blobs(rows, suffix), inputs.blob_eps(rows)
        runs = side_by_side(
            f"{DBSCAN} cluster {source} --eps {eps} -m 10 -o ours.{suffix}",
            f"{PEER} polars_dbscan {source} theirs.{suffix} {eps} 10",
            budget=20 if rows > 10**6 else 5,
        )
        _check_alike(suffix)
        yield _row(f"`cluster`, {rows:,} rows, {suffix}; polars + PyPI dbscan", *runs)

    source = inputs.blobs(10**6)
    *ours, theirs = side_by_side(
        f"{DBSCAN} kdist -q {source} -m 10", f"{DBSCAN} kdist {source} -m 10", f"{PEER} polars_pykdtree {source} - 10"
    )
    for job, run in zip(("`kdist -q`", "`kdist` with its summary"), ours, strict=True):
        yield _row(f"{job}, 1,000,000 rows; polars + pykdtree", run, theirs)


def other_jobs():
    source = inputs.places()
    runs = side_by_side(
        f"{DBSCAN} cluster {source} --eps 10km -m 10 --border first -o ours.csv",
        f"{PEER} pandas_haversine {source} theirs.csv 10000 10",
    )
    assert _labels("ours.csv").equals(_labels("theirs.csv"))
    yield _row("haversine, 250,000 rows; pandas + scikit-learn", *runs)

    for dims in (2, 16):
        source = inputs.blobs(10**6, dims=dims)
        ours, theirs = side_by_side(
            f"{DBSCAN} cluster {source} --method kmeans --n-clusters 20 -o ours.csv --report -",
            f"{PEER} pandas_kmeans {source} theirs.csv 20",
        )
        assert json.loads(ours.output)["inertia"] <= 1.01 * float(theirs.output)
        yield _row(f"K-Means, 1,000,000 rows, {dims}-D; pandas + scikit-learn", ours, theirs)


def embeddings():
    for rows, copies in ((30_000, 0.0), (30_000, 0.8)):
        source = inputs.embeddings(rows, copies)
        runs = side_by_side(
            f"{DBSCAN} cluster {source} --metric cosine --eps 0.15 -o ours.parquet",
            f"{PEER} polars_cosine {source} theirs.parquet 0.15 5",
        )
        _check_alike("parquet")
        yield _row(f"cosine, {rows:,} x 384, {copies:.0%} duplicates; polars + scikit-learn", *runs)


def run():
    table(HEADER, plain())


def run_jobs():
    table(HEADER, other_jobs())


def run_embeddings():
    table(HEADER, embeddings())
