"""k-distances: for each point, the smallest eps that makes it core."""

import numpy as np

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.threads import for_each, slices


def as_distances(cloud: Cloud, reduced: Floats) -> Floats:
    """Converts reduced distances to the units of eps: each becomes the smallest eps that includes it."""
    distances = np.empty(len(reduced))

    def convert(part: slice) -> None:
        distances[part] = _shortest_decimals(cloud, cloud.metric.reduced_to_length(reduced[part]))

    for_each(convert, slices(len(reduced), 2**14))
    return distances


def _shortest_decimals(cloud: Cloud, lengths: Floats) -> Floats:
    """Converts lengths to distances, rounded to the shortest decimal within the rounding tolerance.

    For example, 0.4 - 0.3 is a little over 0.1 in float64, but is within an eps of 0.1, so it is reported as 0.1.
    """
    distances = cloud.from_length(lengths)
    with np.errstate(all="ignore"):
        slack = cloud.slack(lengths)
        places = np.floor(-np.log10(2 * (cloud.from_length(lengths + slack) - distances)))
        shift = _POWERS_OF_TEN[np.clip(np.nan_to_num(places), 0, len(_POWERS_OF_TEN) - 1).astype(np.intp)]
        rounded = np.rint(distances * shift) / shift
        same = np.abs(cloud.to_length(rounded) - lengths) < slack * (1 - 1e-5)
    return np.where(same, rounded, distances)


_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])  # all that float64 holds exactly
