"""The first run against a later one, and this version against an earlier install."""

import os
import shlex

import inputs
from measure import DBSCAN, side_by_side, table

# The cache can only go to the temporary folder, which starts empty.
NO_CACHE = "rm -rf cold; mkdir cold; env HOME=/dev/null/home XDG_CACHE_HOME=/dev/null/cache TMPDIR=$PWD/cold"


def run_first():
    rows = 100_000
    blobs, usual = inputs.blobs(rows), f"--eps {inputs.blob_eps(rows)} -m 10"
    jobs = {
        "DBSCAN": f"{blobs} {usual}",
        "DBSCAN, no `--eps`": blobs,
        "DBSCAN, 1,000,000 rows": f"{inputs.blobs(10**6)} --eps 0.05 -m 10",
        "HDBSCAN": f"{blobs} --method hdbscan",
        "Multi-density": f"{blobs} {usual} --method multi-density",
        "K-Means": f"{blobs} --method kmeans --n-clusters 20",
        "Stops": f"{inputs.tracks(rows)} --method stops --eps 1 --by van --time seen --min-duration 1min",
        "Manifold, 10,000 vectors": f"{inputs.falling_spectrum(10_000)} --metric cosine -o ours.parquet",
    }

    def row(job, arguments):
        command = f"{DBSCAN} cluster -o ours.csv {arguments}"
        cold, warm = side_by_side(f"{NO_CACHE} {command}", command, budget=1)
        return [job, cold.seconds, warm.seconds, f"{cold.seconds / warm.seconds:.2f}x"]

    table(["100,000 rows", "No cache", "Warm", "Ratio"], map(row, jobs, jobs.values()))


def run_earlier():
    if not (earlier := os.environ.get("DBSCAN_EARLIER")):
        print("Set DBSCAN_EARLIER to the `dbscan` of an earlier version.\n")
        return
    small, large, usual = inputs.blobs(2000), inputs.blobs(10**6), "--eps 0.05 -m 10"
    jobs = {
        "`cluster`, 2,000 rows": f"cluster {small} --eps 1.1 -m 10 -o ours.csv",
        "`cluster`, CSV": f"cluster {large} {usual} -o ours.csv",
        "`cluster`, Parquet": f"cluster {inputs.blobs(10**6, 'parquet')} {usual} -o ours.parquet",
        "`cluster --save-model`": f"cluster {large} {usual} --save-model {{side}}.model -o ours.csv",
        "`predict`": f"predict {{side}}.model {large} -o ours.csv",
        "K-Means": f"cluster {large} --method kmeans --n-clusters 20 -o ours.csv",
        "`kdist`": f"kdist {large} -m 10",
    }

    def row(job, arguments):
        now, then = side_by_side(
            f"{DBSCAN} {arguments.format(side='now')}", f"{shlex.quote(earlier)} {arguments.format(side='then')}"
        )
        return [job, now.seconds, then.seconds, f"{now.seconds / then.seconds:.2f}x"]

    table(["1,000,000 rows", "Now", "Earlier", "Time against it"], map(row, jobs, jobs.values()))
