"""The suggested eps, with words for when there is none or it is doubtful."""

import numpy as np

from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.metrics import SMALLEST_EPS
from dbscan_cli.engine.suggest import Doubt, Suggestion, suggest_eps
from dbscan_cli.errors import DataError, UsageError, counted

_DOUBTS = {
    Doubt.FLAT: "it is nearly flat, so the rows are about equally dense everywhere",
    Doubt.STRAIGHT: "it rises steadily, so the density varies over many scales",
    Doubt.DUPLICATES: "most rows are duplicates, and it rests on the others alone",
}


def suggest(index: NeighborIndex, min_samples: int, warnings: list[str]) -> Suggestion:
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
    suggestion = suggest_eps(index.search(None, min_samples), index.k_distances_by_slot(min_samples))
    if suggestion is None or suggestion.eps < SMALLEST_EPS:
        if np.isfinite(index.k_distances_by_slot(min_samples)).any():
            cause, mend = "every k-distance is 0, as duplicates or weights alone make each row core", "Raise -m"
        else:
            cause, mend = f"no row has {min_samples} neighbours in its group, time and weight at any eps", "Lower -m"
        raise DataError(f"No eps can be suggested: {cause}. {mend}, or give `cluster` an --eps.")
    if suggestion.doubt:
        warnings.append(
            f"The k-distance curve has no clear knee: {_DOUBTS[suggestion.doubt]}. "
            "Check the suggested eps with --plot or `dbscan compare`."
        )
    return suggestion
