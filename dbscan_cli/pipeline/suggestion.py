"""The suggested eps, with words for when there is none or it is doubtful."""

import numpy as np

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.suggest.rule import Doubt, Suggestion, suggest_eps
from dbscan_cli.errors import DataError, UsageError, counted
from dbscan_cli.results.report import Alternative

_DOUBTS = {
    Doubt.NO_CLUSTERS: "No eps gives clusters that last longer than chance gaps do, so the suggested one keeps the "
    "rows together.",
    Doubt.WEAK_CLUSTERS: "The clusters at the suggested eps last little longer than chance gaps do. Check them with "
    "--plot, or raise -m.",
    Doubt.MANY_DENSITIES: "No one eps fits: the dense clusters part only at an eps that loses the sparse ones. "
    "Try --method hdbscan.",
    Doubt.DUPLICATES: "Most rows are duplicates, and core at any eps. Check the suggested one with --plot.",
}


def suggest(index: NeighborIndex, min_samples: int) -> Suggestion:
    cloud = index.cloud
    if min_samples == 1 and cloud.weights is None:
        raise UsageError(
            "At min-samples 1 every row is core at any eps, so none can be suggested. Pass --eps, or -m 2."
        )
    if not len(cloud):
        raise DataError("No eps can be suggested: the table has no valid rows.")
    if len(cloud) < min_samples and cloud.weights is None:
        raise DataError(
            f"No eps can be suggested from {counted(len(cloud), 'row')}, fewer than min-samples ({min_samples}). "
            "Lower -m."
        )
    suggestion = suggest_eps(index, min_samples)
    if suggestion is None:
        if np.isfinite(index.cores(min_samples)).any():
            cause, mend = "every k-distance is 0, as duplicates or weights alone make each row core", "Raise -m"
        else:
            cause, mend = f"no row has {min_samples} neighbours in its group, time and weight at any eps", "Lower -m"
        raise DataError(f"No eps can be suggested: {cause}. {mend}, or give `cluster` an --eps.")
    if suggestion.doubt:
        warn(_DOUBTS[suggestion.doubt])
    return suggestion


def describe_alternatives(suggestion: Suggestion) -> list[Alternative]:
    return [Alternative(eps=scale.eps, clusters=scale.clusters, score=scale.score) for scale in suggestion.alternatives]
