"""Picks the faster search for a cloud. Both give the same answers."""

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.metrics import SQUARES
from dbscan_cli.engine.neighbors.protocol import Search
from dbscan_cli.progress import status

_SMALL = 10_000


def choose_search(cloud: Cloud, eps: float | None, min_samples: int) -> Search:
    """eps and min_samples describe the likely work. The search serves any others too."""
    from dbscan_cli.engine.neighbors.blocks.search import BlockSearch
    from dbscan_cli.engine.neighbors.tree.search import TreeSearch

    status.begin("Indexing")
    if len(cloud) <= _SMALL or (cloud.dims > 24 and cloud.metric.norm == SQUARES):
        return BlockSearch(cloud)
    return TreeSearch(cloud, eps and cloud.reach(eps).radius)
