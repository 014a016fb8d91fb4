"""Warnings about points that are probably not what the user intended."""

import numpy as np

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.arrays import Ints
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import counted, quoted
from dbscan_cli.points.names import metric_of_pairs
from dbscan_cli.points.points import Points
from dbscan_cli.points.scaling import Moments

_DOMINANT_SHARE = 0.99  # a column with this share of the variance has ten times the spread of all the others
_SAMPLE_VALUES = 2**16


def warn_of_bad_rows(filled_by_default: int, skipped: int, clustered: int) -> None:
    """Warns of cells that were filled without being asked for, and of skipping most of the rows."""
    if filled_by_default:
        warn(
            f"Filled {counted(filled_by_default, 'missing cell')} with the column's median. "
            "To leave those rows unlabelled, pass --on-invalid skip."
        )
    if skipped > clustered > 0:
        warn(f"Over half of the rows were skipped: {skipped:,} of {skipped + clustered:,}.")


def warn_of_dominant_column(points: Points) -> None:
    """Warns if one unscaled column that the user did not name makes up nearly all of the distance."""
    coords, selection = points.unscaled, points.selection
    if not selection.takes_all_features or points.scaling is not None or not len(coords):
        return
    stride = max(1, len(coords) // max(1000, _SAMPLE_VALUES // coords.shape[1]))
    deviations = Moments.of(coords[::stride], None).deviation
    if np.count_nonzero(deviations) < 2:
        return
    share = 1 / np.square(deviations / deviations.max()).sum()
    if share < _DOMINANT_SHARE:
        return
    warn(
        f"Column {quoted(points.axis_names[deviations.argmax()])} makes up nearly all of the distance, so the others "
        "hardly count. Leave --eps out, give it in sd, or pass --scale standard."
    )


def warn_of_null_island(points: Points, labels: Ints, numbers: Ints) -> None:
    """Warns of the clusters whose rows all lie at latitude and longitude 0,0, as missing positions often do."""
    if not points.selection.geographic:
        return
    latitudes, longitudes = points.unscaled.T
    at_origin = labels[(latitudes == 0) & (longitudes == 0)]
    clusters, counts = np.unique(at_origin[at_origin != NOISE], return_counts=True)
    if not len(clusters):
        return
    only_there = np.bincount(labels[labels != NOISE])[clusters] == counts
    if not only_there.any():
        return
    found = numbers[clusters[only_there]]
    subject = f"Cluster {found[0]} is" if len(found) == 1 else f"{len(found):,} clusters are"
    warn(
        f"{subject} only rows at latitude and longitude 0,0 ({counted(int(counts[only_there].sum()), 'row')}), "
        "which often stands for a missing position. If so, remove those rows."
    )


def warn_of_pairs(names: list[str], metric: Metric | None) -> None:
    """Warns if a table's three columns are named like pairs, but the metric reads them as something else."""
    if len(names) == 3 and (suited := metric_of_pairs(names[2])) and suited != metric:
        warn(f"Column {quoted(names[2])} suggests that the rows are pairs for --metric {suited}.")
