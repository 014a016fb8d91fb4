"""Scores the default parameters by the adjusted Rand index (ARI) against known labels.

DBSCAN_LABELLED_SETS may name a folder of CSV files with a column `label`, such as a public benchmark's.
"""

import os
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import shapes
from measure import table
from sklearn.metrics import adjusted_rand_score

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.engine.methods.hdbscan import HDBSCAN
from dbscan_cli.engine.suggest import rule

SEEDS = range(1000, 1030)  # none of these was used in making the rule
FAMILIES = {
    "2 to 12-D, 500 to 20,000 rows, 1 to 5% noise": {},
    "2 to 4-D, 30,000 to 200,000 rows, 1 to 5% noise": {"rows": (30_000, 200_000), "dims": (2, 4)},
    "13 to 40-D, 500 to 5,000 rows, 1 to 5% noise": {"rows": (500, 5000), "dims": (13, 40)},
    "2 to 12-D, 500 to 20,000 rows, 10 to 30% noise": {"noise": (0.1, 0.3)},
    "2 to 12-D, 150 to 500 rows, no noise": {"rows": (150, 500), "noise": (0, 0)},
}
SHAPES = [shapes.moons, shapes.rings, shapes.blobs, shapes.close_blobs, shapes.uneven_blobs]
CONSTANTS = ["DIVERSITY_SCALE", "EPS_SCALE", "AS_GOOD", "CHANCE"]
_TRIALS = 20


def by_dbscan(index, truth):
    return adjusted_rand_score(truth, DBSCAN(eps=rule.suggest_eps(index, 5).eps).fit(index).clustering.labels)


def by_hdbscan(index, truth):
    return adjusted_rand_score(truth, HDBSCAN().fit(index).clustering.labels)


def _mean_scores(shape, sizes):
    scores = []
    for seed in SEEDS:
        points, truth = shapes.labelled_set(shape, seed, **sizes)
        index = NeighborIndex(Cloud(points))
        scores.append([by_dbscan(index, truth), by_hdbscan(index, truth)])
    return "{:.2f}, {:.2f}".format(*np.mean(scores, axis=0))


def _steady_share(index, rng):
    """The share of trials in which dropping 1% of the rows moves eps by under a quarter, or to an alternative."""
    whole, steady = rule.suggest_eps(index, 5), 0
    for _ in range(_TRIALS):
        kept = np.sort(rng.permutation(len(index.cloud))[len(index.cloud) // 100 :])
        eps = rule.suggest_eps(NeighborIndex(index.cloud.take(kept)), 5).eps
        steady += any(abs(eps / other.eps - 1) < 0.25 for other in (whole, *whole.alternatives))
    return steady / _TRIALS


def _labelled_rows(folder):
    frames = [pd.read_csv(path) for path in sorted(Path(folder).glob("*.csv"))]
    sets = []
    for frame in frames:
        points = frame.filter(regex="^(?!label)").to_numpy(float)  # also drops label_alt1 etc.
        sets.append((NeighborIndex(Cloud(points)), frame["label"].astype(str)))

    def mean(score):
        return f"{np.mean([score(*labelled) for labelled in sets]):.3f}"

    yield [f"DBSCAN, {len(sets)} sets", mean(by_dbscan)]
    yield ["HDBSCAN", mean(by_hdbscan)]
    for name in CONSTANTS:
        means = []
        for factor in (0.75, 1.25):
            with patch.object(rule, name, getattr(rule, name) * factor):
                means.append(mean(by_dbscan))
        yield [f"DBSCAN with `{name}` a quarter lower, higher", ", ".join(means)]
    shares = [_steady_share(index, np.random.default_rng(0)) for index, _ in sets]
    yield ["Steady trials without 1% of the rows", f"{np.mean(shares):.3f}"]
    yield ["Sets steady in 19 of 20", sum(share >= 0.95 for share in shares)]


def run():
    rows = ([name, *(_mean_scores(shape, sizes) for shape in SHAPES)] for name, sizes in FAMILIES.items())
    table(["DBSCAN, HDBSCAN", *(shape.__name__.replace("_", " ") for shape in SHAPES)], rows)


def run_labelled():
    if folder := os.environ.get("DBSCAN_LABELLED_SETS"):
        table(["Labelled sets", "Mean"], _labelled_rows(folder))
