"""What the charts of `kdist` are drawn from."""

from typing import NamedTuple

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.suggest import Histogram


class KdistCharts(NamedTuple):
    k_distances: Floats  # the finite ones
    nearest: Histogram
    counts: Histogram | None  # with --eps
