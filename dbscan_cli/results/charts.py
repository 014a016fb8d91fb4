"""What the charts of `kdist` are drawn from."""

from typing import NamedTuple

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.histograms import Histogram


class EpsChart(NamedTuple):
    """What DBSCAN finds at each eps, on a ladder about 2% apart."""

    eps: Floats
    clusters: Ints
    noise_share: Floats
    is_sampled: bool  # or interpolated


class KdistCharts(NamedTuple):
    k_distances: Floats  # the finite ones
    nearest: Histogram
    counts: Histogram | None  # with --eps
    by_eps: EpsChart
