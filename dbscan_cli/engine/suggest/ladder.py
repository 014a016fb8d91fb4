"""The candidate values of eps: a fixed ladder of round numbers about 2% apart, and the smallest that suits the data.

Round numbers keep a suggestion short to type.
"""

from math import floor, log, log10

import numpy as np

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.metrics import Metric

_RUNGS_PER_DECADE = 100
LOG_STEP = log(10) / _RUNGS_PER_DECADE  # between two rungs, in the logarithm of eps

_SAMPLE_ROWS, _SAMPLE_VALUES = 20_000, 2**19
_MIN_LEVELS = 5  # a column with fewer values is treated as categories, which may well separate clusters
_EVEN_SHARE = 0.7  # the least share of rows with even gaps on both sides. Random values give a third


def _shortest_near(value: float) -> float:
    roundings = (float(f"{value:.{digits}g}") for digits in (1, 2, 3))
    return next(rounded for rounded in roundings if abs(log(rounded / value)) < LOG_STEP / 2)


_RUNGS = [_shortest_near(10 ** (position / _RUNGS_PER_DECADE)) for position in range(_RUNGS_PER_DECADE)]


def ladder(low: float, high: float) -> Floats:
    """Returns the candidates from just below `low` to just above `high`."""
    powers = range(floor(log10(low)) - 1, floor(log10(high)) + 2)
    rungs = np.array([float(f"{rung}e{power}") for power in powers for rung in _RUNGS])
    return rungs[np.searchsorted(rungs, low, side="right") - 1 : np.searchsorted(rungs, high) + 2]


def around(eps: float, factors: tuple[float, ...]) -> list[float]:
    """Returns eps times each factor, rounded to two digits. The factor 1 gives eps itself."""
    return sorted({eps if factor == 1 else float(f"{eps * factor:.2g}") for factor in factors})


def largest_step(cloud: Cloud) -> float:
    """Returns the largest step of any discrete column, such as ages in years, or 0 if there is none.

    A smaller eps would make a cluster of each value of that column.
    """
    if cloud.metric is Metric.COSINE or not cloud.metric.takes_numbers:
        return 0.0
    wanted = max(1000, min(_SAMPLE_ROWS, _SAMPLE_VALUES // cloud.dims))
    sample = cloud.coords
    if len(sample) > wanted:
        sample = sample[np.sort(np.random.default_rng(0).choice(len(sample), wanted, replace=False))]
    step = max(map(_column_step, sample.T))
    return float(np.radians(step) * cloud.sphere_radius) if cloud.metric is Metric.HAVERSINE else step


def _column_step(values: Floats) -> float:
    """Returns the usual gap between adjacent values, or 0 unless the gaps are even or change smoothly (as logs do)."""
    levels, counts = np.unique(values, return_counts=True)
    if not _MIN_LEVELS <= len(levels) <= len(values) / 2:
        return 0.0
    gaps, counts = np.diff(levels.astype(float)), counts[1:-1]
    wider, narrower = np.maximum(gaps[:-1], gaps[1:]), np.minimum(gaps[:-1], gaps[1:])
    is_even = wider < 1.9 * narrower
    if counts[is_even].sum() < _EVEN_SHARE * counts.sum():
        return 0.0
    return float(np.quantile(np.repeat(wider[is_even], counts[is_even]), 0.9, method="lower"))
