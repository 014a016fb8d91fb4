"""Estimates how long the wide search takes, to compare it with a k-d tree."""

from functools import partial
from timeit import repeat

import numpy as np

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.threads import serial_blas, thread_count

_SAMPLE, _BLOCK = 512, 1024
# Measured costs, relative to one multiply-add in a float32 matrix product. A pair also costs one for each axis.
_PER_PAIR, _PER_ROW, _PER_VALUE = 16, 80_000, 2000
_PER_EXACT_AXIS = 250


def likely_seconds(cloud: Cloud, unresolved: float) -> float:
    """Estimates the time for one pass over the pairs that groups and time allow, at this machine's speed.

    `unresolved` is the share of them that must be measured again in float64.
    """
    sample, allowed = np.linspace(0, len(cloud) - 1, _SAMPLE).astype(np.intp), np.ones((_SAMPLE, _SAMPLE), bool)
    for values, max_difference in cloud.axis_limits:
        allowed &= np.abs(values[sample, None] - values[sample]) <= max_difference
    pairs_per_row = min(float(allowed.mean()) * len(cloud) + _BLOCK, len(cloud)) / 2
    block = np.ones((_SAMPLE, 64), np.float32)
    with serial_blas():
        unit = min(repeat(partial(np.matmul, block[::2], block.T.copy()), number=1, repeat=4)) / (_SAMPLE**2 * 32)
    per_pair = _PER_PAIR + cloud.dims * (1 + unresolved * _PER_EXACT_AXIS)
    per_row = _PER_ROW + _PER_VALUE * cloud.dims + pairs_per_row * per_pair / thread_count()
    return len(cloud) * per_row * unit
