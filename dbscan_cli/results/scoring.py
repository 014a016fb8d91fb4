"""Scores under the names that the report and `compare` use."""

import numpy as np

from dbscan_cli.engine.arrays import Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import Clustering
from dbscan_cli.engine.scores.agreement import Agreement, agreement
from dbscan_cli.engine.scores.dbcv import dbcv
from dbscan_cli.engine.scores.members import EXACT_ROWS
from dbscan_cli.engine.scores.silhouette import mean_silhouette, silhouettes
from dbscan_cli.results.report import Scores


def is_sampled(cloud: Cloud) -> bool:
    return len(cloud) > EXACT_ROWS


def geometry_scores(cloud: Cloud, clustering: Clustering, seed: int) -> Scores:
    if not clustering.count or not len(cloud):
        return dict.fromkeys(["silhouette", "silhouette_with_noise", "dbcv"])
    without_noise, with_noise = map(mean_silhouette, silhouettes(cloud, clustering, seed))
    return {"silhouette": without_noise, "silhouette_with_noise": with_noise, "dbcv": dbcv(cloud, clustering, seed)}


def truth_scores(truth: Ints, labels: Ints) -> Scores:
    """Scores labels against the truth. Rows with no truth, whose code is negative, are left out."""
    known = truth >= 0
    if not np.any(known):
        return dict.fromkeys(Agreement._fields)
    return agreement(truth[known], labels[known])._asdict()
