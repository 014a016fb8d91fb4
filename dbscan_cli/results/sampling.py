"""Fixed samples of a table's rows, which keep the cost of describing its clusters low."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints


class SampledRows(NamedTuple):
    rows: Ints
    weights: Floats  # they add up to 1 in each segment
    segments: Ints


def sample_segments(rows: Ints, sizes: Ints, most: int | Ints, weights: Floats | None) -> SampledRows:
    """Samples up to `most` rows from each consecutive segment of `rows`.

    A long segment is sampled in proportion to weight, so that no heavy row is missed.
    """
    starts, counts = np.cumsum(sizes) - sizes, np.minimum(sizes, most)
    runs = np.repeat(np.arange(len(sizes)), counts)
    firsts = np.cumsum(counts) - counts
    chosen = rows[starts[runs] + np.arange(len(runs)) - firsts[runs]]
    chosen_weights = np.ones(len(chosen)) if weights is None else weights[chosen]
    # Multiples of the golden ratio spread evenly, and do not alias with periodic patterns in the rows' order.
    spread = np.arange(counts.max(initial=0)) * (5**0.5 - 1) / 2 % 1
    for run in np.flatnonzero(sizes > most).tolist():
        own, target = rows[starts[run] : starts[run] + sizes[run]], slice(firsts[run], firsts[run] + counts[run])
        places = spread[: counts[run]]
        if weights is None or not weights[own].any():
            chosen[target] = own[(places * len(own)).astype(np.intp)]
        else:
            reached = np.cumsum(weights[own])
            chosen[target] = own[np.searchsorted(reached, places * reached[-1], side="right")]
        chosen_weights[target] = 1
    has_weight = np.bincount(runs, chosen_weights, len(sizes)) > 0
    chosen_weights = np.where(has_weight[runs], chosen_weights, 1)
    return SampledRows(chosen, chosen_weights / np.bincount(runs, chosen_weights)[runs], runs)
