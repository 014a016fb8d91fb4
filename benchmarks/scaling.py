"""Every subcommand at four sizes, by file and by pipe."""

import inputs
from measure import DBSCAN, side_by_side, table

SIZES = (1000, 100_000, 1_000_000, 10_000_000)
JOBS = {
    "`cluster`, CSV file": "{dbscan} cluster {csv} {usual} -o ours.csv",
    "`cluster`, CSV pipe": "cat {csv} | {dbscan} cluster {usual} | cat > ours.csv",
    "`cluster`, Parquet file": "{dbscan} cluster {parquet} {usual} -o ours.parquet",
    "`cluster`, Parquet pipe": "cat {parquet} | {dbscan} cluster {usual} --format parquet | cat > ours.parquet",
    "`cluster --save-model`": "{dbscan} cluster {parquet} {usual} --save-model ours.model -o /dev/null",
    "`predict`": "{dbscan} predict ours.model {csv} -o ours.csv",
    "multi-density": "{dbscan} cluster {csv} {usual} --method multi-density -o ours.csv",
    "K-Means": "{dbscan} cluster {csv} --method kmeans --n-clusters 20 -o ours.csv",
    "`kdist`": "{dbscan} kdist {csv} -m 10",
    "`compare`, 2 runs": "{dbscan} compare {csv} {usual},20",
}


def _at(rows):
    names = {"csv": inputs.blobs(rows), "parquet": inputs.blobs(rows, "parquet")}
    usual = f"--eps {inputs.blob_eps(rows)} -m 10"
    return [side_by_side(job.format(dbscan=DBSCAN, usual=usual, **names), budget=1)[0] for job in JOBS.values()]


def _last_step(values):
    return f"{values[-1] / values[-2]:.1f}x"


def run():
    by_job = zip(JOBS, zip(*map(_at, SIZES), strict=True), strict=True)
    rows = [
        [job, *(run.seconds for run in runs), runs[-1].megabytes, *map(_last_step, list(zip(*runs, strict=True))[:2])]
        for job, runs in by_job
    ]
    table(["Job", *(f"{size:,}" for size in SIZES), "MB at the last", "Last step: time", "memory"], rows)
