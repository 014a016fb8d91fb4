"""Wide vectors: real sentence embeddings, seeded ones with a falling spectrum, and isotropic ones."""

import json

import descriptions
import inputs
import numpy as np
import polars as pl
from measure import DATA, DBSCAN, best_time, side_by_side, table

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.dbscan import DBSCAN as Method
from dbscan_cli.engine.methods.hdbscan import HDBSCAN
from dbscan_cli.engine.metrics import Metric

MIN_SAMPLES = 5
_CHECKED_ROWS = 200


def _check(vectors, k_distances):
    """Holds some rows' k-distances to the definition."""
    units = vectors / np.linalg.norm(vectors.astype(np.float64), axis=1, keepdims=True)
    rows = np.linspace(0, len(units) - 1, _CHECKED_ROWS).astype(int)
    expected = np.sort(1 - units[rows] @ units.T, axis=1)[:, MIN_SAMPLES - 1]
    assert np.allclose(k_distances[rows], expected, rtol=0, atol=1e-12)


def engine_row(name, source):
    vectors = pl.read_parquet(DATA / source)["embedding"].to_numpy()

    def timed(work):
        return best_time(lambda: work(NeighborIndex(Cloud(vectors, Metric.COSINE))))

    Method(eps=1e-3, min_samples=MIN_SAMPLES).fit(NeighborIndex(Cloud(vectors, Metric.COSINE)))  # compiles
    runs = [timed(Method(eps=eps, min_samples=MIN_SAMPLES).fit)[0] for eps in (0.03, 0.1, 0.25)]
    seconds, k_distances = timed(lambda index: index.k_distances(MIN_SAMPLES))
    _check(vectors, k_distances)
    return [name, len(vectors), *runs, seconds, timed(HDBSCAN(min_samples=MIN_SAMPLES).fit)[0]]


def command_row(name, source, options):
    (run,) = side_by_side(f"{DBSCAN} cluster {source} {options} -o ours.parquet --report -")
    report = json.loads(run.output)
    return [name, f"`{options}`", run.seconds, run.megabytes, report["clusters"], report["noise"]]


def _command_table(cases):
    table(["Vectors", "Options", "Seconds", "Peak MB", "Clusters", "Noise"], (command_row(*case) for case in cases))


def run():
    real, isotropic = descriptions.embeddings(), inputs.embeddings(30_000)
    sources = {
        "package descriptions": real,
        "falling spectrum": inputs.falling_spectrum(60_000),
        "isotropic": isotropic,
    }
    header = ["384-D, cosine", "Rows", "eps 0.03", "eps 0.1", "eps 0.25", "k-distances", "HDBSCAN"]
    table(header, (engine_row(*source) for source in sources.items()))
    _command_table(
        [
            ("package descriptions", real, "--metric cosine --eps 0.1"),
            ("package descriptions", real, "--metric cosine"),
            ("package descriptions", real, "--metric cosine --method hdbscan"),
            ("isotropic", isotropic, "--metric manhattan --eps 8.5"),
        ]
    )


def run_million():
    _command_table([("falling spectrum, 1,000,000 x 384", inputs.falling_spectrum(10**6), "--metric cosine --eps 0.1")])
