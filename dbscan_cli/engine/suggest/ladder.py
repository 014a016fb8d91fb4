"""The values of eps that are tried: round numbers about 2% apart. A fixed ladder keeps a suggestion short to type."""

from math import floor, log, log10

import numpy as np

from dbscan_cli.engine.arrays import Floats

_RUNGS_PER_DECADE = 100
STEP = log(10) / _RUNGS_PER_DECADE  # in the logarithm of eps


def _shortest_near(value: float) -> float:
    return next(near for digits in (1, 2, 3) if abs(log((near := float(f"{value:.{digits}g}")) / value)) < STEP / 2)


_RUNGS = [_shortest_near(10 ** (place / _RUNGS_PER_DECADE)) for place in range(_RUNGS_PER_DECADE)]


def ladder(low: float, high: float) -> Floats:
    """Returns the rungs from just below `low` to just above `high`."""
    powers = range(floor(log10(low)) - 1, floor(log10(high)) + 2)
    rungs = np.array([float(f"{rung}e{power}") for power in powers for rung in _RUNGS])
    return rungs[np.searchsorted(rungs, low, side="right") - 1 : np.searchsorted(rungs, high) + 2]


def around(eps: float, factors: tuple[float, ...]) -> list[float]:
    """Returns some multiples of eps, rounded to two digits. The factor 1 gives eps itself."""
    return sorted({eps if factor == 1 else float(f"{eps * factor:.2g}") for factor in factors})
