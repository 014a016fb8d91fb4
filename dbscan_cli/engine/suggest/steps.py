"""Finds columns that move in steps, such as ages in years. An eps below the step would make a cluster of each."""

import numpy as np

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.metrics import Metric

_SAMPLE_ROWS, _SAMPLE_VALUES = 20_000, 2**19
_LEAST_LEVELS = 5  # fewer are taken for categories, which may well part clusters
_EVEN_SHARE = 0.7  # of the rows. Among random values, a third have gaps that are as even


def largest_step(cloud: Cloud) -> float:
    """Returns the least eps that reaches from one step to the next in every column, or 0."""
    if cloud.metric is Metric.COSINE:
        return 0.0
    wanted = max(1000, min(_SAMPLE_ROWS, _SAMPLE_VALUES // cloud.dims))
    sample = cloud.coords
    if len(sample) > wanted:
        sample = sample[np.sort(np.random.default_rng(0).choice(len(sample), wanted, replace=False))]
    step = max(map(_step, sample.T))
    return float(np.radians(step) * cloud.sphere_radius) if cloud.metric is Metric.HAVERSINE else step


def _step(values: Floats) -> float:
    """Returns the gap that most rows have to the next value, if the gaps are even or change smoothly, as logs do."""
    levels, counts = np.unique(values, return_counts=True)
    if not _LEAST_LEVELS <= len(levels) <= len(values) / 2:
        return 0.0
    gaps, counts = np.diff(levels.astype(float)), counts[1:-1]
    wider, narrower = np.maximum(gaps[:-1], gaps[1:]), np.minimum(gaps[:-1], gaps[1:])
    is_even = wider < 1.9 * narrower
    if counts[is_even].sum() < _EVEN_SHARE * counts.sum():
        return 0.0
    return float(np.quantile(np.repeat(wider[is_even], counts[is_even]), 0.9, method="lower"))
