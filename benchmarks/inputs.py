"""Seeded input files, made once and kept in the data folder."""

import numpy as np
import polars as pl
import workloads
from measure import DATA


def frame(points, **more):
    names = ["x", "y", "z"][: points.shape[1]] if points.shape[1] <= 3 else [f"f{n}" for n in range(points.shape[1])]
    ids = np.arange(len(points))
    tags = pl.Series(["red", "green", "blue"]).gather(ids % 3)
    return pl.DataFrame({"id": ids, **dict(zip(names, points.T, strict=True)), "tag": tags, **more})


def saved(name, make, **options):
    """`make` is given a seeded generator."""
    path = DATA / name
    if not path.exists():
        DATA.mkdir(parents=True, exist_ok=True)
        table, partial = make(np.random.default_rng(0)), DATA / "partial"
        (table.write_parquet if name.endswith(".parquet") else table.write_csv)(partial, **options)
        partial.rename(path)
    return name


def blob_frame(rows, rng, dims=2):
    return frame(workloads.blobs(rows, dims, rng).round(6))


def blobs(rows, suffix="csv", dims=2):
    options = {"row_group_size": 1_000_000} if suffix == "parquet" else {}
    return saved(f"blobs-{dims}d-{rows}.{suffix}", lambda rng: blob_frame(rows, rng, dims), **options)


def blob_eps(rows):
    """Keeps the number of neighbours the same at any size."""
    return float(f"{50 / rows**0.5:.2g}")


def tracks(rows=1_000_000):
    """The blobs with groups of five rows, a fleet of 50, a day of timestamps and weights."""

    def make(rng):
        seen = np.datetime64("2026-01-01", "ms") + rng.integers(86_400, size=rows) * 1000
        return blob_frame(rows, np.random.default_rng(0)).with_columns(
            trip=rng.integers(rows // 5, size=rows),
            van=rng.integers(50, size=rows),
            seen=pl.Series(seen).dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
            w=rng.integers(1, 4, size=rows),
        )

    return saved(f"tracks-{rows}.csv", make)


def embeddings(rows, copies=0.0):
    """`copies` is the share of rows that repeat one of ten others."""

    def make(rng):
        vectors = workloads.unit_vectors(rows, 384, rng).astype(np.float32)
        repeated = np.flatnonzero(rng.random(rows) < copies)
        vectors[repeated] = vectors[rng.integers(10, size=len(repeated))]
        return pl.DataFrame({"id": np.arange(rows), "embedding": vectors})

    return saved(f"embeddings-{rows}-{copies}.parquet", make)


def falling_spectrum(rows):
    def make(rng):
        return pl.DataFrame({"id": np.arange(rows), "embedding": workloads.falling_spectrum(rows, 384, rng)})

    return saved(f"falling-spectrum-{rows}.parquet", make)


def places(rows=250_000):
    """Towns around 3,000 cities all over the globe."""

    def make(rng):
        cities = rng.uniform([-55, -180], [65, 180], (3000, 2))
        points = cities[(rng.random(rows) ** 2 * 3000).astype(int)] + rng.normal(0, 0.5, (rows, 2))
        return frame(points.round(5)).rename({"x": "latitude", "y": "longitude"})

    return saved(f"places-{rows}.csv", make)
