"""What keywords and membership add to a run on a million rows."""

import inputs
import numpy as np
import polars as pl
from measure import DBSCAN, side_by_side, table

ROWS, WORDS, VOCABULARY = 1_000_000, 10, 30_000


def _with_texts(clusters, dims):
    """Returns the name of a file of round clusters, with short texts whose words follow Zipf's law."""

    def make(rng):
        own = rng.integers(clusters, size=ROWS)
        points = rng.uniform(0, 30 * clusters ** (1 / dims), (clusters, dims))[own] + rng.normal(size=(ROWS, dims))
        ranks = (VOCABULARY ** rng.random((WORDS, ROWS))).astype(int)
        ranks[0] = own + VOCABULARY  # the topic
        words = (pl.Series(np.arange(VOCABULARY + clusters)).cast(pl.String) + "w").gather
        texts = pl.select(pl.concat_str([words(each) for each in ranks], separator=" ")).to_series()
        return inputs.frame(points.round(4), text=texts)

    return inputs.saved(f"texts-{clusters}-{dims}d.parquet", make)


def run():
    few, many = f"{_with_texts(10, 2)} --eps 0.3 -m 20", f"{_with_texts(10_000, 2)} --eps 1"
    wide = f"{_with_texts(10, 8)} --method kmeans --n-clusters 10"
    cases = {
        "keywords, 10 clusters": (few, "--aggregate text:keywords"),
        "keywords, 10,000 clusters": (many, "--aggregate text:keywords"),
        "membership, DBSCAN in 2-D": (few, "--add membership"),
        "membership, K-Means in 8-D": (wide, "--add membership"),
    }
    rows = []
    for name, (source, option) in cases.items():
        plain = f"{DBSCAN} cluster {source} -o ours.parquet"
        base, case = side_by_side(plain, f"{plain} {option}", budget=2)
        rows.append([name, base.seconds, case.seconds, f"{case.seconds / base.seconds - 1:.1f}", case.megabytes])
    table(["A million rows", "Plain", "With it", "Added, in plain runs", "MB"], rows)
