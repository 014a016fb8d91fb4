"""Given distances and rows of bits, beside the usual libraries. RDKit is optional."""

import json
from importlib.util import find_spec

import numpy as np
import polars as pl
from inputs import saved
from measure import DATA, DBSCAN, PEER, alone, best_time, side_by_side, table
from sklearn.metrics import adjusted_rand_score

_IDS, _PAIRS, _BITS = 1_000_000, 5_000_000, 1024
_RDKIT_QUERIES = 300


def _pairs(rng):
    """A linker's candidates, in random order. Four records share an entity, and most other pairs are far apart."""
    first = rng.integers(_IDS, size=_PAIRS)
    is_match = rng.random(_PAIRS) < 0.4
    second = np.where(is_match, first ^ rng.integers(1, 4, _PAIRS), rng.integers(_IDS, size=_PAIRS))
    distances = np.where(is_match, rng.uniform(0, 0.4, _PAIRS), rng.uniform(0.29, 1, _PAIRS)).round(4)
    ids = "record-" + pl.Series(rng.permutation(_IDS)).cast(pl.String)
    return pl.DataFrame({"left": ids.gather(first), "right": ids.gather(second), "distance": distances})


def _fingerprints(rows):
    """Families of about 20 that share most of their 40 or so bits. As in molecules, some bits are far more common."""

    def make(rng):
        def drawn(count, each):
            return (_BITS * rng.random((count, each)) ** 2).astype(int)

        shared = drawn(rows // 20, 36)[rng.integers(rows // 20, size=rows)]
        is_lost = rng.random(shared.shape) < rng.uniform(0, 0.3, (rows, 1))
        bits = np.zeros((rows, _BITS), bool)
        bits[np.arange(rows)[:, None], np.hstack([np.where(is_lost, drawn(rows, 36), shared), drawn(rows, 4)])] = True
        return pl.DataFrame({"fingerprint": bits.take(rng.permutation(_BITS), axis=1)})

    return saved(f"fingerprints-{rows}.parquet", make)


def _bits(name):
    return pl.read_parquet(DATA / name)["fingerprint"].to_numpy()


def _labels(name):
    return pl.read_csv(DATA / name).sort("item")["cluster"].to_numpy()


def _fit(name, is_ours):
    if is_ours:
        from dbscan_cli import DBSCAN as Estimator
    else:
        from sklearn.cluster import DBSCAN as Estimator
    bits = _bits(name)
    return best_time(lambda: Estimator(0.4, metric="jaccard", n_jobs=-1).fit_predict(bits))


def _rdkit_seconds(name):
    """Returns the time that one thread would need for all pairs, from that of some rows against all."""
    from rdkit import DataStructs

    prints = [DataStructs.CreateFromBinaryText(row.tobytes()) for row in np.packbits(_bits(name), axis=1)]
    queries = prints[:_RDKIT_QUERIES]
    seconds, _ = best_time(lambda: [len(DataStructs.BulkTanimotoSimilarity(query, prints)) for query in queries])
    return seconds / _RDKIT_QUERIES * len(prints) / 2


def _jaccard_command(name):
    (run,) = side_by_side(f"{DBSCAN} cluster {name} --metric jaccard --eps 0.4 -q --report - -o ours.parquet")
    return run


def run():
    name = saved("pairs.csv", _pairs)
    command = f"{DBSCAN} cluster {name} --metric precomputed --eps 0.3 -m 2 -q -o ours.csv"
    ours, theirs = side_by_side(command, f"{PEER} polars_pairs {name} theirs.csv 0.3 2")
    agreement = adjusted_rand_score(_labels("ours.csv"), _labels("theirs.csv"))
    row = [ours.seconds, theirs.seconds, theirs.seconds / ours.seconds, ours.megabytes, theirs.megabytes, agreement]
    header = ["dbscan, s", "polars, SciPy and scikit-learn, s", "Ratio", "Our peak MB", "Theirs", "ARI"]
    table(["CSV to CSV", *header], [["5 million pairs of a million ids", *row]])

    name = _fingerprints(6000)
    (seconds, labels), (their_seconds, their_labels) = (alone(_fit, name, is_ours) for is_ours in (True, False))
    row = [seconds, their_seconds, their_seconds / seconds, "yes" if (labels == their_labels).all() else "no"]
    header = ["Jaccard", "Our fit, s", "scikit-learn's, s", "Ratio", "Same labels", "Our whole command, s"]
    table(header, [["6,000 x 1,024 bits", *row, _jaccard_command(name).seconds]])

    name = _fingerprints(200_000)
    whole = _jaccard_command(name)
    rdkit = alone(_rdkit_seconds, name) if find_spec("rdkit") else "not installed"
    row = [whole.seconds, whole.megabytes, json.loads(whole.output)["clusters"], rdkit]
    header = [
        "Jaccard",
        "Our whole command, s",
        "Peak MB",
        "Clusters",
        "RDKit's bulk Tanimoto, one thread, scaled s",
    ]
    table(header, [["200,000 x 1,024 bits", *row]])
