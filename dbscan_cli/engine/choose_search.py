"""Picks the fastest neighbour search for a cloud. All give the same results, so a wrong pick only costs time."""

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.kdtree.one_hot import find_one_hot, plain_axes
from dbscan_cli.engine.kdtree.search import KDTreeSearch
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.search import Search
from dbscan_cli.progress import status

_FEW_DIMS = 7  # up to this many dimensions, the k-d tree is always fastest
_VERY_WIDE_DIMS = 128  # a k-d tree any wider triples the memory, and seldom prunes
_TINY_ROWS, _TINY_TREE_DIMS = 2500, 31  # a table this small is not timed, and gets the tree up to this width
_MIN_PACKED_BITS = 17  # with fewer, most rows of a large table are duplicates, which a k-d tree counts at once
_FEW_UNRESOLVED = 0.01  # with more pairs that need float64, even a very wide tree may win
_BUILD_SECONDS_PER_VALUE = 8e-9


def choose_search(cloud: Cloud, eps: float | None, min_samples: int) -> Search:
    """Returns a k-d tree, wide or pairwise search over the cloud. Each works for any eps and min_samples.

    The arguments describe its first job, and only guide the choice: DBSCAN, or k-distances if eps is None.
    """
    status.begin("Indexing")
    if not cloud.metric.has_norm or (cloud.metric is Metric.HAMMING and cloud.dims >= _MIN_PACKED_BITS):
        from dbscan_cli.engine.pairwise.dense import pairwise_search

        return pairwise_search(cloud)
    radius = None if eps is None else cloud.radius(eps)
    length = None if radius is None else radius.length
    size, dims = len(cloud), cloud.dims
    if dims <= _FEW_DIMS or (size <= _TINY_ROWS and dims <= _TINY_TREE_DIMS):
        return KDTreeSearch(cloud, length)
    categories = find_one_hot(cloud)
    if len(plain_axes(cloud, categories)) <= max(_FEW_DIMS, dims // 4):
        return KDTreeSearch(cloud, length, categories)

    from dbscan_cli.engine.wide.axes import unresolved_share
    from dbscan_cli.engine.wide.cost import likely_seconds
    from dbscan_cli.engine.wide.search import WideSearch

    unresolved = unresolved_share(cloud, length)
    if unresolved > _FEW_UNRESOLVED or (size > _TINY_ROWS and dims <= _VERY_WIDE_DIMS):
        # The winner depends on the data's intrinsic dimension, so the tree is timed on a sample.
        by_wide_search = likely_seconds(cloud, unresolved)
        if by_wide_search > 2 * _BUILD_SECONDS_PER_VALUE * size * dims:
            tree = KDTreeSearch(cloud, length)
            if tree.likely_seconds(radius, cloud.min_weight(min_samples)) < by_wide_search:
                return tree
    return WideSearch(cloud)
